# Half floats are added up in `f32`, in derivatives and in scatters, and so do not stall.

N = 4096
for dtype in [f16, bf16] {
  def total(found, expected) {
    assert found.dtype == dtype and all(found == expected), f"{dtype}: {value(found)} is not {expected}"
  }
  shared w = array(1, dtype)
  shared table = zeros((3, 2), dtype)
  units, rows = ones(N, dtype), zeros(N, i64)

  # Loops, and chains of shares.
  total(grad(sum(vmap(lambda v: v * w)(units)), w), N)
  total(grad(scan(lambda c, v: (c + v * w, None), w * 0, units)[0], w), N)
  total(grad(sum(scan(lambda c, v: (c, c * v), w, units)[1]), w), N)
  total(grad(sum(vmap(lambda i: table[i, 0])(rows)), table)[0, 0], N)
  total(grad(sum(vmap(lambda v: cond(v > 0, v * w, v))(units)), w), N)
  total(grad(sum(vmap(custom_grad(lambda v, k: v * k, lambda g, v, k: (g * k, g * v)), (0, None))(units, w)), w), N)
  total(grad(grad(sum(vmap(lambda v: v * w * w)(units)), w), w), 2 * N)
  shared small = full(256, 2.0 ** -11, dtype)
  chain = w
  for k in range(256) { chain = chain + small[k] * w }
  total(grad(chain, w), 1.125)

  # Indices and windows.
  total(grad(sum(table[rows]), table)[0], N)
  total(grad(sum(table[rows, rows]), table)[0, 0], N)
  total(grad(sum(repeat(table[0], [N, N])), table)[0], N)
  total(grad(sum(pad(table[0], (N - 1, 0), "edge")), table)[0, 0], N)
  shared signal = zeros(2 * N, dtype)
  total(grad(sum(convolve(signal, units, "valid")), signal)[N], N)
  shared image = zeros((1, 63, 63), dtype)
  total(grad(sum(conv2d(image, ones((1, 1, 32, 32), dtype))), image)[0, 31, 31], 1024)
  total(grad(sum(avg_pool2d(image, 32, 1)), image)[0, 31, 31], 1)
  total(grad(sum(max_pool2d(image, 32, 1)), image)[0, 31, 31], 1)

  # Writes to values, graphs and variables.
  a = zeros((3, 200), dtype)
  a[rows] += 1
  a[rows + 1, 1:] -= units[:, None]
  a[:, rows - 1] += 2
  total(a[0, :-1], N)
  total(a[1, 1:-1], -N)
  total(a[2, -1], 2 * N)
  total(inc_subtensor(table[rows], 1)[0], N)
  set table[rows] += 1
  total(table[0], N)
  fn fill(i: i64[n]) { update table[i, 1] += 1 }
  fill(arange(2 * N) % 2 + 1)
  total(table[:, 1], N)
  fn train(i: i64[n]) { sgd(sum(table[i]), table, 0.5) }
  train(rows)
  total(table[0], N / 2)
}

# An operand that a half float cannot hold is not rounded before it is combined with one.
for dtype in [f16, bf16] {
  def small() = full(3, 2.0 ** -10, dtype)
  def near(found, expected) {
    assert found.dtype == dtype and allclose(cast(found, f64), expected, 1e-2), f"{dtype}: {value(found)} is not {expected}"
  }
  tiny, big, counts = 2.0 ** -10, 102400, array([102400, 1024, 1])
  a = small()
  a[0] *= big
  a[1:] *= counts[:2]
  near(a, [100, 100, 1])
  a[[0, 0, 1]] /= array([102400, 2, 102400])
  near(a, [tiny / 2, tiny, 1])
  shared h = small()
  set h *= counts
  near(h, [100, 1, tiny])
  set h[2] *= 102400.0
  near(h, [100, 1, 100])
  fn scale(k: i64[3]) { update h /= k; update h[0] *= k[0]; update h[[2, 2]] /= k[1:] }
  scale(counts)
  near(h, [100, tiny, 100 * tiny])
  fn as_in_source(k: i64) { update h[0] /= cast(k, f32); update h[0] *= array(2 * big, f32) }
  as_in_source(big)
  near(h[0], 200)
  b = array([-2048, 0], dtype)
  b[0] += 2049
  near(b, [1, 0])

  # What only integers have widened goes back into a half float.
  set h = small()
  fn grow(k: i64[3]) { update h = h * k }
  grow(counts)
  near(h, [100, 1, tiny])
  fn share(k: i64[3]) { update h -= h / sum(k) }
  share([1, 1, 0])
  near(h, [50, 0.5, tiny / 2])
  near(scan(lambda c, i: (c + i * arange(2), None), ones(2, dtype), arange(3))[0], [1, 4])
  shared wide = ones(3, f32)
  def mixed() { fn f() { update h = h * wide * counts } }
  assert "f32" in fails(mixed)
}
