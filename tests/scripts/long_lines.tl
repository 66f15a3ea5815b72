# Lines that are long enough to be taken in stretches, between looks at Ctrl-C.

n = 2 ** 20 + 7
rising = arange(n)
falling = n - 1 - rising
assert array_equal(sort(falling), rising) and array_equal(argsort(falling), falling)
assert array_equal(cumsum(ones(n, i64)), rising + 1)
assert array_equal(nonzero(rising % 70001 == 3)[0], arange(3, n, 70001))

pairs = stack([falling, rising], 1)[:150000] / 2
assert array_equal(sort(pairs, 0), stack([pairs[::-1, 0], pairs[:, 1]], 1))
assert array_equal(pairs.T.ravel(), concatenate([pairs[:, 0], pairs[:, 1]]))
assert array_equal(argmax(pairs, 0), [0, 149999])
pairs[[70000, 140000], 0] = nan
assert array_equal(argmin(pairs, 0), [70000, 0])

# Huge results go around the caches, in whole lines and in the parts that are left.
for shape in [(3_200_003,), (2001, 1600), (2001, 1601)] {
  shared huge = reshape(arange(prod(shape), dtype=f64), shape)
  fn written() = (huge * 2 + huge[..., :1], cast(huge[1:], f32))
  wide, narrow = written()
  assert array_equal(wide, value(huge) * 2 + value(huge)[..., :1]) and array_equal(narrow, cast(value(huge)[1:], f32))
}
