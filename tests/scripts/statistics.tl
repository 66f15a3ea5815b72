# Statistics and signals at their corners. The answers are NumPy's.

def same(found, expected) {
  assert found.shape == array(expected).shape and allclose(found, expected, equal_nan=True), f"{found} is not {expected}"
}

fn convolved(a: f64[?], v: f64[?]) = convolve(a, v)
gap = [1, 2, 3, nan, 5, 6, 7]
for f in [convolve, convolved] {
  same(f([1, 1], gap), [1, 3, 5, nan, nan, 11, 13, 7])
  same(f(gap, [1, 1]), [1, 3, 5, nan, nan, 11, 13, 7])
  same(f([1, 2, 3], [inf, 1]), [inf, inf, inf, 3])
}

times = array([1700000000, 1700000060])
level = interp(times[:1] + 30, times, array([0, 1], f32))
assert level.dtype == f32
same(level, [0.5])

for method, expected in [("linear", 2.8), ("lower", 2), ("higher", 4), ("nearest", 2), ("midpoint", 3)] {
  same(quantile([1, 2, 4, 8, 9], 0.35, method=method), expected)
}
same(quantile([-inf, 2, inf], [0, 0.5, 1]), [-inf, 2, inf])
same(quantile([-inf, 2], 1), 2)

same(nanvar([1, 3, nan], ddof=2), nan)
same(nanstd([[1, 3, nan], [1, 2, 3]], 1, ddof=2), [nan, sqrt(2)])
same(nanargmax([[nan, -inf], [3, 3]], 1), [1, 0])
assert "every element is NaN" in fails(lambda: nanargmin([[nan], [1]], 1))
assert "too narrow" in fails(lambda: histogram([1e16, 1e16 + 2], 10))

cube, weights = arange(24).reshape(2, 3, 4), arange(6).reshape(3, 2)
found, total = average(cube, (1, 0), weights, True)
same(found, sum(cube * weights.T[..., None], (0, 1)) / 15)
same(total, [15] * 4)

same(diff([1, 4], prepend=0, append=[9, 16]), [1, 3, 5, 7])
same(diff(ones(3), n=10 ** 9), [])
same(pad([[1, 2], [4, 9]], 1, "maximum"), [[9, 4, 9, 9], [2, 1, 2, 2], [9, 4, 9, 9], [9, 4, 9, 9]])
same(pad([1, 2], (1, 2), "mean"), [2, 1, 2, 2, 2])
