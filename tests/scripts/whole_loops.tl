# Loops that are compiled, split or rewritten give what their operations give apart.

def same(a, b) = a.dtype == b.dtype and json(a) == json(b)
# A GPU's functions may differ from the host's in the last digit.
def rounded_alike(a, b) = same(a, b) or stats().launches > 0 and a.dtype == b.dtype and allclose(a, b, 4 * finfo(a.dtype).eps, 0, True)

# Each result is carried and depends on a carry, so a step must compute it.
def stepwise(f, a, b) {
  shared left = a
  shared right = b
  def step(carry, _) = ((carry[0] + 1, f(left[carry[0] % len(a)], right[carry[0] % len(a)])), carry[1])
  return value(scan(step, (0, f(a[0], b[0])), length=len(a) + 1)[1][1:])
}
def agree(fs, numbers, dtype, allowed=lambda b: b == b or True, alike=None) {
  pairs = [(a, b) for a in numbers for b in numbers if allowed(b)]
  a, b = [cast(array(own), dtype) for own in zip(*pairs)]
  for at, f in enumerate(fs) { assert (same if alike is None else alike)(stepwise(f, a, b), f(a, b)), f"operation {at} on {dtype}" }
}

ordering = [maximum, minimum, equal, not_equal, less, less_equal, greater, greater_equal]
arithmetic = [add, subtract, multiply, lambda a, b: -a, lambda a, b: abs(a), lambda a, b: a * a, lambda a, b: sign(a)]
bits = [lambda a, b: a & b, lambda a, b: a | b, lambda a, b: a ^ b, lambda a, b: ~a]
def caster(dtype) = lambda a, b: cast(a, dtype)
casts = [caster(dtype) for dtype in (bool, u8, i32, i64, f32, f64)]
for dtype in (f32, f64) {
  floats = [divide, mod, lambda a, b: sqrt(a), lambda a, b: where(a < b, a, -b)]
  numbers = [0.0, -0.0, 1.5, -2.5, 3e20, inf, -inf, nan]
  agree(ordering + arithmetic + casts + floats, numbers, dtype)
  agree([power, lambda a, b: tanh(a)], numbers, dtype, alike=rounded_alike)
}
for dtype in (u8, i32, i64) {
  numbers = [0, 1, -1, 7, -3, 31, 64, 200, -(1 << 31), -9223372036854775807 - 1]
  agree(ordering + arithmetic + bits + casts + [lambda a, b: a << b, lambda a, b: a >> b], numbers, dtype)
  agree([floor_divide, mod], numbers[1:-2] + [-127], dtype)
}
agree([floor_divide, mod], [-1, 3, -9223372036854775807 - 1], i64)
agree(ordering + bits + casts, [0, 1], bool)

# A branch of a few operations is taken both ways.
shared start = 27
def collatz(state) = (state[0] // 2 if state[0] % 2 == 0 else 3 * state[0] + 1, state[1] + 1)
assert while_loop(lambda state: state[0] != 1, collatz, (start, 0))[1] == 111
shared divisor = 0
assert cond(divisor == 0, -1, start // divisor) == -1

# More steps than machine code takes at once, with a write into a carry.
shared counts = zeros(7, dtype=i64)
def tally(carry, _) = ((inc_subtensor(carry[0][carry[1] % 7 - 7], 1), carry[1] + 1), None)
assert array_equal(scan(tally, (counts, 0), length=140007)[0][0], full(7, 20001))
assert all(counts == 0)

# The first step to fail gives the error, whether it was compiled or taken with others.
shared table = arange(20.0)
assert "20" in fails(lambda: value(scan(lambda c, _: ((c[0] + 1, c[1] + table[c[0]]), None), (0, 0.0), length=50)[0][1]))
assert "21" in fails(lambda: value(scan(lambda c, i: (c, table[i]), 0, arange(50) * 3)[1]))
assert "by zero" in fails(lambda: value(scan(lambda c, _: ((c[0] - 1, c[1] + 100 // c[0]), None), (start, 0), length=50)[0][1]))

# Several runs of steps, the last of them short, in both directions.
shared rows = reshape(sin(arange(10001 * 3.0)), (10001, 3))
for reverse in (False, True) {
  total, doubled = value(scan(lambda c, x: (c + exp(x), 2 * c), zeros(3), rows, reverse=reverse))
  order = -1 if reverse else 1
  sums = cumsum(exp(value(rows))[::order], 0)
  assert allclose(total, sums[-1]) and allclose(doubled[::order][1:], 2 * sums[:-1])
}

# A step on the gradient of some rows writes just those.
shared vectors = reshape(arange(12000.0), (4000, 3))
shared picked = [5, 7, 5]
fn train() { sgd(sum(vectors[picked] ** 2) + sum(vectors[:2]), [vectors], rate=0.25) }
expected = value(vectors - 0.25 * value(grad(sum(vectors[picked] ** 2) + sum(vectors[:2]), vectors)))
train()
assert array_equal(vectors, expected)
assert "into part of" in dump(train, stage="plan") and "4000, 3" not in dump(train, stage="plan")

# It gives what the whole gradient would: a row's terms are added up first, and NaN reaches every row.
shared ones32 = ones(30000, dtype=f32)
fn nudge(rows: i64[n], rate: f32) { update ones32 -= rate * grad(mean(ones32[rows]), ones32) }
nudge(tile([0, -30000], 5000), 1e-4)
assert abs(ones32[0] - 0.9999) < 1e-6 and all(ones32[1:] == 1)
nudge([3, 1, 3, 2], 1)
assert array_equal(ones32[1:5], [0.75, 0.75, 0.5, 1])
assert "30000" in fails(lambda: nudge([1, 30000], 1)) and ones32[1] == 0.75
nudge([1], nan)
assert all(isnan(ones32))

# A new index finds the same plan, even in a new function.
before = stats().compiles
for k in range(5, 10) {
  fn part() = table[k] * sum(table[k:k + 2])
  assert part() == k * (2 * k + 1)
}
assert stats().compiles == before + 1

# A term that uses one product very many times.
shared square = eye(2)
def doubling(total, x) {
  term = x @ square
  for i in range(40) { term = term + term.T }
  return (total + term, None)
}
assert all(scan(doubling, zeros((2, 2)), ones((9, 2, 2)))[0] == 9 * 2.0 ** 40)
