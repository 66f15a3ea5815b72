# Gathers, scatters, parts of sorts and repeated solves in a `fn`, against the same work on values.

def agree(f, *arrays) {
  held = []
  for one in arrays { shared own = one; held.append(own) }
  fn compiled() = f(*held)
  got, want = compiled(), f(*arrays)
  assert got.shape == want.shape and got.dtype == want.dtype
  assert allclose(cast(got, f64), cast(want, f64), rtol=1e-5, atol=1e-5, equal_nan=True), source(compiled)
}

def indices(shape, length) = cast(floor(uniform(shape) * 2 * length), i64) - length

for dtype in [f32, f64, f16, u8, i32, i64, bool] {
  table = cast(floor(uniform((23, 19)) * 3), dtype)
  for count in [1, 3, 37, 5000] {
    i, j = indices((count,), 23), indices((count,), 19)
    agree(lambda t, i, j: t[i, j], table, i, j)
    agree(lambda t, i, j: t[::-1].T[j, i] == t[i, 4], table, i, j)
    agree(lambda t, i: max(t[i], axis=1), table, i)
    agree(lambda t, j: where(t[:, j] > 0, 1.5, t[2][j]), table, j)
  }
}
cube, i, j = normal((7, 9, 11)), indices((13, 1), 7), indices((17,), 11)
agree(lambda c, i, j: c[i, :, j] * 2, cube, i, j)
agree(lambda c, i, j: softmax(c[:, 3][i, j] * c[i[:, 0], 0, 0][:, None], axis=1), cube, i, j)
agree(lambda v, to: sum(v[to] * 0.5, axis=-1), normal(50), indices((40, 3), 50))
agree(lambda v, i: v[v.size - 1 - abs(i[i % 30]) % 50] + roll(v, 3)[i[0]], normal(600), indices((30,), 50))

# An index is checked wherever it lies, also if its element is left out later.
shared line = normal(40)
shared rows = normal((40, 16))
for count in [1, 5, 64, 3001] {
  for bad in [40, -41, 2 ** 62, -2 ** 63] {
    shared at = set_subtensor(zeros(count, i64)[count - 1], bad)
    fn element() = sum(exp(line[at]))
    fn row() = sum(rows[at] * 2)
    fn first() = (line[at] * 2)[0]
    fn added() = inc_subtensor((line * 2)[at], 1.0)
    for call in [element, row, first, added] { assert f"index {bad} " in fails(call) }
  }
}

# A step that reads an array by indices and then writes to it sees the old elements.
def swapped(v, i) {
  def step(c, k) {
    old = c[i]
    c = set_subtensor(c[k], 100.0 + k)
    return set_subtensor(c[:5], old * 0.5 + c[k]), None
  }
  return scan(step, v, arange(20))[0]
}
want = start = normal(600)
for k in range(20) {
  old = want[[3, 0, 19, 7, -1]]
  want = set_subtensor(want[k], 100.0 + k)
  want = set_subtensor(want[:5], old * 0.5 + want[k])
}
shared begin = start
assert allclose(value(swapped(begin, array([3, 0, 19, 7, -1]))), want)

for dtype in [f32, f64, i64] {
  agree(lambda v, i, x: inc_subtensor((v * 2)[i], x), ones(9, dtype), indices((300,), 9), cast(arange(300), dtype))
  agree(lambda v, i: inc_subtensor((v * 2)[i], 1), ones(9, dtype), indices((20, 15), 9))
}

tied = floor(normal((3, 700)) * 20)
tied[1, [5, 600]] = nan
for x in [tied, -sort(tied), cast(sort(tied[::2]), i32)] {
  for order in [sort, argsort] {
    agree(lambda x: order(x)[:, :7], x)
    agree(lambda x: order(x)[:, -9:], x)
    agree(lambda x: order(x.T, axis=0)[::-1][:5], x)
    agree(lambda x: order(x)[:, 2:6] + order(x)[:, -4:], x)
    agree(lambda x: order(x)[:1], x)
  }
}

# The factors of a matrix serve the next solve only if it has the same one.
def stepped(a, b, change) {
  for k in range(9) { b = solve(a + change * (k // 3) * eye(70)[::-1], b) * 70 }
  return b
}
a, b = normal((70, 70)) + 70 * eye(70), normal(70)
for m in [a, (a + a.T) / 2] {
  for change in [0.0, 1.0] {
    shared matrix = m
    fn looped() = scan(lambda b, k: (solve(matrix + change * (k // 3) * eye(70)[::-1], b) * 70, None), b, arange(9))[0]
    assert allclose(looped(), stepped(m, b, change))
    set matrix = 2 * m
    assert allclose(looped(), stepped(2 * m, b, change))
  }
  agree(lambda a, b: solve(a, b) + solve(a.T, b) + solve(a, 2 * b), m, b)
}

# Short rows are added where one or two indices say, whatever the layouts.
for dtype in [f32, f64, i64] {
  for row in [(), (1,), (2,), (3,), (2, 3), (8,)] {
    table, rows = [cast(floor(uniform(shape) * 9), dtype) for shape in [(5, 4, *row), (50, 2, *row)]]
    i, j = indices((50, 2), 5), indices((50, 2), 4)
    agree(lambda t, i, j, v: inc_subtensor(t[i, j], v), table, i, j, rows)
    agree(lambda t, i, j, v: inc_subtensor(t[i[::-1, 1], j[:, 0]], v[:, 1]), table, i, j, rows)
    agree(lambda t, i, v: inc_subtensor(t[i[:, 0]], v[0, 0]), table[:, 0], i, rows)
    agree(lambda t, i, v: inc_subtensor(t[i], v[:, :1]), table[:, 0], i, rows)
  }
}

# Computed indices that follow each other, in all of a vector or in part of one.
for dtype in [f32, f64, u8, bool] {
  for count in [8, 37, 2001] {
    table = cast(floor(uniform(count) * 3), dtype)
    for shift in [0, 3, 19] {
      agree(lambda t, k: t[maximum(arange(count) - k, 0)], table, array(shift))
      agree(lambda t, k: t[(arange(count) + k) % count - count], table, array(shift))
    }
  }
}

# Neighbouring points of a depthwise convolution share their filters, with the channels last.
for channels, size, stride, reach in [(144, 9, 1, 3), (20, 15, 2, 3), (33, 12, 1, 5)] {
  def filtered(x, w) = transpose(relu(conv2d(transpose(x, (0, 3, 1, 2)), w, stride, reach // 2, groups=channels)), (0, 2, 3, 1))
  agree(filtered, normal((2, size, size, channels), dtype=f32), normal((channels, 1, reach, reach), dtype=f32))
}

# Results that are halves of one array stay apart when either is written to.
shared whole = normal((2, 5000)); shared upper = zeros(5000); shared lower = zeros(5000)
fn parted() { both = cumsum(whole, 1); update upper = both[0]; update lower = both[1]; return both[1], both }
fn scribbled() { update upper[7] = 1; update lower[8] = 2 }
half, both = parted()
scribbled()
assert array_equal(both, cumsum(value(whole), 1)) and array_equal(half, both[1])
assert array_equal(upper, set_subtensor(both[0][7], 1)) and array_equal(lower, set_subtensor(both[1][8], 2))
