# Networks and their training. PyTorch's answers on random cases are in tests/oracles.

#-- Clipping is by the norm of the whole tree, at any size
for size, dtype in ((1e-300, f64), (1, f64), (1e300, f64), (1e37, f32), (1e4, f16)) {
  clipped = clip_by_norm({"a": array([3 * size, 0], dtype), "b": (array(-4 * size, dtype),)}, min(size, 1))
  assert clipped.a.dtype == dtype and allclose(cast([clipped.a[0], clipped.b[0]], f64) / min(size, 1), [0.6, -0.8], rtol=1e-3)
}
assert array_equal(clip_by_norm([3, 4], 5.5), [3, 4]) and array_equal(clip_by_norm([3, 4], inf), [3, 4])
shared w = zeros(2)
assert array_equal(clip_by_norm(w, 0), [0, 0]) and array_equal(grad(sum(clip_by_norm(w, 1)), w), [1, 1])
assert all(isnan(clip_by_norm((nan, 1), 1))) and "`limit`" in fails(lambda: clip_by_norm(w, -1))
assert check_grad(lambda a, b: clip_by_norm((a, b), 1)[0], [3.0, 1], [2.0])

#-- Without decay, AdamW is Adam
shared a = [1.0, -2.0]
shared b = [1.0, -2.0]
fn train() { adam(sum(a ** 4), a, 0.1); adamw(sum(b ** 4), b, 0.1, weight_decay=0) }
for _ in range(3) { train() }
assert array_equal(a, b)

#-- Batch normalisation keeps running statistics, for each use of the layer
shared m = zeros(2)
shared v = ones(2)
shared gain = ones(2)
def layer(x, training) = batch_norm(x, m, v, gain, training=training, momentum=0.5)
fn train(x: f64[n, 2]) { y = layer(x, True); sgd(sum(y * x), gain, 0); return y }
fn predict(x: f64[n, 2]) = layer(x, False)
fn twice(x: f64[n, 2]) = layer(x, True) + layer(2 * x, True)
x = array([[1.0, 0], [5, 2]])
assert allclose(train(x), [[-1, -1], [1, 1]], atol=1e-4) and allclose([m, v], [[1.5, 0.5], [4.5, 1.5]])
assert allclose(predict(x), (x - [1.5, 0.5]) / sqrt([4.5, 1.5]), atol=1e-4) and allclose(m, [1.5, 0.5])
twice(x);
assert allclose(m, [4.125, 1.375]) and len(nodes(train, op="batch_norm")) == 1
assert "more than one element" in fails(lambda: train(x[:1])) and allclose(m, [4.125, 1.375])
assert "shared vectors" in fails(lambda: batch_norm(x, zeros(2), ones(2), training=True))
assert "`fn`" in fails(lambda: layer(x, True)) and "by name" in fails(lambda: batch_norm(x, m, v, None, None, True))

#-- A query that sees no key gives zeros, and so do its derivatives
shared q = normal((2, 3))
shared k = normal((4, 3))
sees = array([[True, False, True, False], [False] * 4])
for mask in (sees, where(sees, 0, -inf)) {
  y = attention(q, k, k, mask)
  assert allclose(y[0], attention(q[:1], k[::2], k[::2])[0]) and array_equal(y[1], zeros(3))
  gq, gk = grad(sum(sin(y)), [q, k])
  assert array_equal(gq[1], zeros(3)) and array_equal(gk[1], zeros(3)) and all(isfinite(hessian(sum(sin(y)), q)))
}
assert array_equal(attention(q, k, k, [False, True, True, True], causal=True)[0], zeros(3))
assert attention(ones((2, 3), f16), ones((4, 3), f16), ones((4, 1), f16), zeros(4)).dtype == f16
assert "mask == 1" in fails(lambda: attention(q, k, k, [1, 0, 1, 0]))
assert "depth of 3" in fails(lambda: attention(q, k[:, :2], k))

#-- The few largest of a long line are those of its sort
x = round(normal((3, 2000)), 1)
x[1, 5] = nan
fn top(x: f64[3, n], k: i64) = topk(x, k)
order = argsort(x, descending=True)
for values, indices in (topk(x, 7), top(x, 7)) {
  assert array_equal(indices, order[:, :7]) and array_equal(values, sort(x, descending=True)[:, :7], equal_nan=True)
}
assert order[1, 0] == 5 and array_equal(topk(x.T, 7, 0, False)[1].T, argsort(x)[:, :7])
assert array_equal(vmap(lambda row: topk(row, 2)[1])(x), order[:, :2]) and topk(x, 0)[0].shape == (3, 0)
assert "`k` must be" in fails(lambda: top(x, 2001))

#-- The first few of a value are those of its whole order, for any count, axis and dtype
for dtype in [f32, f64, bf16, i32, u8, bool] {
  x = cast(abs(round(normal((2, 600, 3)) * 9)), dtype)[:, ::-1]
  for k in [1, 2, 16, 17, 37, 38, 600] { for largest in [True, False] {
    values, indices = topk(x, k, -2, largest)
    assert array_equal(indices, argsort(x, 1, descending=largest)[:, :k]) and array_equal(values, take_along_axis(x, indices, 1))
  } }
}
assert "`k` must be" in fails(lambda: topk(x, 4)) and "axis" in fails(lambda: topk(x, 1, 3))

#-- Ignored labels take no part in the loss or its derivatives
shared z = [[1.0, 2, 3], [nan, 0, 0], [0, 5, 1]]
fn f(labels: i64[n]) { loss = cross_entropy(z, labels, ignore_index=-100); return loss, grad(loss, z) }
loss, g = f([2, -100, 0])
assert isclose(loss, cross_entropy(z[::2], [2, 0])) and allclose(g, grad(cross_entropy(z[::2], [2, 0]), z))
loss, g = f([-100] * 3)
assert isnan(loss) and array_equal(g, zeros((3, 3))) and "labels must be" in fails(lambda: f([0, -1, 0]))

#-- A gradient does not stop silently at the first few of a finished call's result
shared w = [1.0, 3.0, 2.0]
fn squares() = w * w
assert "stop silently" in fails(lambda: grad(sum(topk(squares(), 2)[0]) + sum(w), w))

#-- Long sequences go in blocks, and give what the whole formula does
def whole_formula(q, k, v, sees) = where(any(sees, -1, keepdims=True), softmax(where(sees, q @ matrix_transpose(k) / 2, -1e300)) @ v, 0)
for heads, queries, keys in [(2, 385, 390), (1, 500, 100), (3, 2501, 2300)] {
  shared q = normal((1, heads, queries, 4)); shared k = normal((heads, keys, 4)); shared v = normal((1, keys, 3))
  for causal, mask in [(True, uniform((queries, keys)) < 0.01), (False, None), (True, uniform((heads, 1, keys)) < 0.5)][:1 if queries > 2000 else 3] {
    sees = (arange(keys) <= arange(queries)[:, None] if causal else True) & (True if mask is None else mask)
    found, expected = attention(q, k, v, mask, causal=causal), whole_formula(q, k, v, sees)
    for a, b in zip([found, *grad(sum(sin(found)), [q, k, v])], [expected, *grad(sum(sin(expected)), [q, k, v])]) {
      assert a.shape == b.shape and allclose(a, b, 1e-9, 1e-10)
    }
  }
}
