# What the cost leaves out sends zero back, through products and decompositions too.

def same(found, expected) {
  found, expected = value(array(found)), value(array(expected))
  assert found.shape == expected.shape and allclose(found, expected, 1e-5, 1e-5, True), f"{found} is not {expected}"
}

# `f(data, w)` has a row for each of the data's. With some spoiled and left out, the gradient, a
# product with the Hessian, and a step of descent are those of the other rows alone.
def ignores(f, data, start) {
  kept = arange(len(data)) % 3 != 1
  shared w = start
  def results(cost) = [grad(cost, w), grad(sum(grad(cost, w) * start), w), w - 0.5 * grad(cost, w)]
  expected = [value(x) for x in results(sum(sin(f(data[kept], w))))]
  for bad in [nan, -inf] {
    spoiled = data
    spoiled[~kept, ..., 0] = bad
    y = sin(f(spoiled, w))
    mask = kept.reshape(-1, *[1] * (y.ndim - 1))
    for cost in [sum(where(mask, y, 0)), sum(y[kept])] {
      fn found() = results(cost)
      for got, wanted in zip(found(), expected) { same(got, wanted) }
    }
  }
}

ignores(matmul, normal((3, 2)), normal(2))
ignores(matmul, normal((3, 2)), normal((2, 4)))
ignores(matmul, normal((300, 9)), normal((9, 270), std=0.1))
ignores(lambda x, w: (w @ x.T).T, normal((300, 9)), normal((270, 9), std=0.1))
ignores(lambda x, w: (w @ x.T).T, normal((4, 3), dtype=f32), normal(3, dtype=f32))
ignores(matmul, normal((4, 2, 3)), normal((3, 2)))
ignores(lambda x, w: w @ x, normal((4, 3, 2)), normal((2, 3)))
ignores(dot, normal((4, 3)), normal((2, 3, 2)))
ignores(lambda x, w: outer(x[:, 0], w), normal((4, 3)), normal(2))
ignores(lambda x, w: einsum("bij,jk,ik->b", x, w, w), normal((4, 3, 3)), normal((3, 2)))
ignores(lambda x, w: stack([row @ w for row in x]), normal((3, 2)), normal(2))
ignores(lambda x, w: tanh(x @ w) @ w, normal((4, 3)), normal((3, 3)))
for filters in [2, 8] { ignores(conv2d, normal((3, 2, 4, 4)), normal((filters, 2, 3, 3))) }
for lanes in [3, 30] {
  ignores(lambda x, w: vmap(lambda row: row @ w)(x), normal((lanes, 2)), normal(2))
  ignores(lambda x, w: vmap(lambda row: row @ w)(x), normal((lanes, 3)), normal((3, 2)))
  ignores(lambda x, w: vmap(lambda rows: rows @ w)(x), normal((lanes, 2, 3)), normal(3))
  ignores(lambda x, w: vmap(lambda rows: w @ rows)(x), normal((lanes, 3, 2)), normal((2, 3)))
}
for width in [2, 20] {
  ignores(lambda x, w: scan(lambda h, _: (tanh(h @ w), None), x, length=12)[0], normal((4, width)), normal((width, width), std=0.3))
}

# An infinity that the cost does meet comes back, beside those that it does not.
shared w = ones((2, 2))
data = array([[inf, 1], [-inf, nan], [2, 3]])
same(grad(sum(where([[True, False], [False, False], [True, True]], data @ w, 0)), w), [[inf, 2], [4, 3]])
same(grad(sum(where([[True, False], [True, False], [True, True]], data @ w, 0)), w), [[nan, 2], [nan, 3]])
shared kernel = [1.0, 1.0]
same(grad(nansum(convolve([1, nan, 2, 4], kernel, "valid")), kernel), [4, 2])

# A matrix of a batch that is left out may be singular, or have results that overflow.
good = array([[2.0, 1, 0], [1, 3, 1], [0, 1, 5]])
singular, huge, tiny = ones((3, 3)), 1e200 * eye(3), 1e-310 * eye(3)
for f, others in [
  (det, [singular, huge]), (lambda a: slogdet(a)[1], [singular]), (lambda a: log(det(a)), [singular]), (inv, [tiny]),
  (lambda a: solve(a, ones(3)), [tiny]), (cholesky, [huge]), (eigvalsh, [singular]), (lambda a: eigh(a)[1], [eye(3)]),
] {
  shared alone = good
  for other in others {
    shared batch = stack([good, other])
    first, wanted = grad(sum(sin(f(batch)[0])), batch), grad(sum(sin(f(alone))), alone)
    same(first, [wanted, zeros((3, 3))])
    same(grad(sum(first * good), batch), [grad(sum(wanted * good), alone), zeros((3, 3))])
  }
}

# Padding takes no share of a tie.
shared image = full((1, 3, 3), -inf)
same(grad(sum(max_pool2d(image, 3, 2, 1)), image)[0], outer([0.5, 1, 0.5], [0.5, 1, 0.5]))
fn open(x: f16[?, ?, ?]) = grad(sum(max_pool2d(x, 2, 2, 1)), x)
same(open(image)[0], outer([1, 0.5, 0.5], [1, 0.5, 0.5]))
shared gaps = [-inf, nan, -inf]
same(grad(nanmax(gaps), gaps), [0.5, 0, 0.5])
same(grad(nanmin(-gaps), gaps), [-0.5, 0, -0.5])
same(grad(max(pad(gaps[::2], 3, constant_values=-inf)), gaps), [0.5, 0, 0.5])

# A symmetric matrix has a symmetric gradient. One that only holds a triangle has it there.
shared a = [[2.0, 1], [1, 3]]
for f in [lambda a: 2 * log(diagonal(cholesky(a))), lambda a: 2 * log(diagonal(cholesky(a, upper=True))), lambda a: log(eigvalsh(a)), lambda a: log(eigh(a, "U")[0])] {
  same(grad(sum(f(a)), a), [[0.6, -0.2], [-0.2, 0.4]])
}
vectors = grad(eigh(a)[1][0, 0], a)
same(vectors, vectors.T)
same(grad(2 * sum(log(diagonal(cholesky(tril(a))))), a), [[0.6, 0], [-0.4, 0.4]])
