# What is not needed is not computed: by a side that is not taken, a loop of no steps, or an idle lane.

# What a step does not vary cannot fail or hang from a side that is not taken, or from no steps.
def scaled(a, k) = sum(vmap(lambda t: t * a[k])(a))
fn guarded(a: f64[3], k: i64, xs: f64[n]) = scan(lambda c, x: (cond(x > 0, scaled(a, k), c), None), 0.0, xs)[0]
assert guarded([1, 2, 3], 9, -ones(4)) == 0 and guarded([1, 2, 3], 1, ones(4)) == 12
assert "a[k]" in fails(lambda: guarded([1, 2, 3], 9, ones(4)))
fn stepless(a: f64[3], k: i64, xs: f64[n]) = scan(lambda c, x: (scaled(a, k), None), 0.0, xs)[0]
assert stepless([1, 2, 3], 9, zeros(0)) == 0
fn twice(a: f64[3], k: i64, xs: f64[n]) = sum([vmap(lambda x: cond(x > j, scaled(a, k), x))(xs) for j in [0, 1]])
assert twice([1, 2, 3], 9, -ones(20)) == -40
def named(a, k) { e = [a[k]]; return scan(lambda c, t: (c + t * e[0], None), 0.0, a)[0] }
fn held(a: f64[3], k: i64, xs: f64[n]) = sum([vmap(lambda x: x * j + named(a, k))(xs) for j in [2, 3]])
assert held([1, 2, 3], 9, zeros(0)) == 0 and held([1, 2, 3], 1, ones(1)) == 29
fn endless(a: f64, xs: f64[n]) = vmap(lambda x: cond(x > 0, x + while_loop(lambda c: c < 1, lambda c: c * 2, a), x))(xs)
assert all(endless(0, -ones(20)) == -1) and all(endless(0.25, ones(20)) == 2) and len(endless(0, zeros(0))) == 0
fn backward(k: i64, xs: f64[n]) = vmap(lambda x: cond(x > 0, scan(lambda c, _: (c * 2, None), 1.0, length=k)[0], x))(xs)
assert all(backward(-1, -ones(20)) == -1) and all(backward(3, ones(20)) == 8)
fn unfit(x: f64[n], y: f64[m], ps: f64[k]) = scan(lambda c, p: (cond(p > 0, c + x @ y, c), None), 0.0, ps)[0]
assert unfit(ones(3), ones(4), -ones(20)) == 0 and unfit(ones(3), ones(3), ones(20)) == 60
assert "x @ y" in fails(lambda: unfit(ones(3), ones(4), ones(20)))

# Nor is a value computed that only two sides share, where the second's condition needs the first.
def shared_by_two(s, c) { a = cond(c, s, 1.0); return cond(a > 5, s * 2, 0.0) }
for make in [lambda x, y: x @ y, lambda x, y: sum(x * y), lambda x, y: sum(x.reshape(len(y), -1)), lambda x, y: sum(x.reshape(2, 3))] {
  fn neither(x: f64[n], y: f64[m], c: bool) = shared_by_two(make(x, y), c)
  assert neither(ones(3), ones(4), False) == 0 and neither(ones(6), ones(6), True) == 12
  assert fails(lambda: neither(ones(3), ones(4), True)) is not None
}
fn costly(x: f64[n], c: bool) = shared_by_two(sum(cumsum(x[:, None] * x, 0)), c)
assert costly(ones(500000), False) == 0 and costly(ones(2), True) == 12

# Lanes go one by one through a side, or steps that end apart, with much to do.
fn heavy_side(x: f64[n], w: f64[64, 64]) = vmap(lambda t: cond(t > 2, sum(tanh(w * t)), t))(x)
assert allclose(heavy_side(arange(10.0), ones((64, 64))), [4096 * tanh(t) if t > 2 else t for t in range(10)])
fn heavy_step(ks: i64[n], w: f64[32, 32]) = vmap(lambda k: scan(lambda c, _: (w @ c, None), ones(32), length=k)[0][0])(ks)
assert array_equal(heavy_step(arange(10), 2 * eye(32)), 2 ** arange(10))

# A nest of loops with unknown counts is planned once at each depth.
def nest(depth, x, n) = sin(x) if depth == 0 else scan(lambda c, _: ((nest(depth - 1, c[0], n), c[1] + sum(c[0] * ones(3))), None), (x, x), length=n)[0][1]
fn deep(x: f64, n: i64) = nest(24, x, n)
assert deep(1, 1) == 4

# A last carry that is not used spoils nothing, even through an infinite factor.
for reverse in [False, True] {
  shared start = 2.0
  factors = array([1.0] * 19 + [inf])[::-1 if reverse else 1]
  assert grad(sum(scan(lambda h, k: (h * k, h), start, factors, reverse=reverse)[1]), start) == 20
}

# Nor does a step whose factor is infinite, after which the cost no longer changes.
shared one = 1.0
def slope(step, xs) = grad(sum(scan(step, one, xs)[1]), one)
assert isclose(slope(lambda h, _: (h * h + 1, 1 / h), zeros(20)), -1.94744645845179)
assert isclose(slope(lambda h, x: (h * x, tanh(h)), array([1, 2, inf, 2, 3])), 2 / cosh(1) ** 2 + 2 / cosh(2) ** 2)
assert slope(lambda h, _: (h * (one * inf), h), zeros(1)) == 1
