# Spellings that would overflow or cancel are computed, and differentiated, without doing so.

def same(found, expected, rtol=1e-12) {
  found, expected = value(array(found)), array(expected)
  assert found.shape == expected.shape and allclose(found, expected, rtol, 0), f"{found} is not {expected}"
}

# Checks `sum(f(x))` and its gradient on a variable, and in a `fn` whose length is left to the call.
def stable(f, point, total, slope) {
  shared fixed = array(point, f64)
  fn open(x: f64[?]) = (sum(f(x)), grad(sum(f(x)), x))
  for found in [(sum(f(fixed)), grad(sum(f(fixed)), fixed)), open(point)] {
    same(found[0], total)
    same(found[1], slope)
  }
}

# Each form, with `between` standing between any two of its operations.
def all_forms(between) {
  b = between
  stable(lambda x: log(b(1 + x)), [1e-20], 1e-20, [1])
  stable(lambda x: log(b(x + 1)), [1e-20], 1e-20, [1])
  stable(lambda x: b(exp(x)) - 1, [1e-20], 1e-20, [1])
  stable(lambda x: log(b(sigmoid(x))), [-800], -800, [1])
  stable(lambda x: log(b(sigmoid(x))), [50], -exp(-50), [exp(-50)])
  stable(lambda x: log(b(1 - b(sigmoid(x)))), [800], -800, [-1])
  stable(lambda x: log(b(1 - b(sigmoid(x)))), [-50], -exp(-50), [-exp(-50)])
  stable(lambda x: log(b(1 + b(exp(x)))), [800], 800, [1])
  stable(lambda x: log(b(b(exp(x)) + 1)), [-50], exp(-50), [exp(-50)])
  stable(lambda x: log(b(softmax(x))), [800, -800], -1600, [-1, 1])
  stable(lambda x: log(sum(b(exp(x)))), [800, 800], 800 + log(2), [0.5, 0.5])
  stable(lambda x: log(b(sum(b(exp(x)), keepdims=True))), [-800, -800], log(2) - 800, [0.5, 0.5])
}
all_forms(lambda x: x)
all_forms(lambda x: x.reshape(-1, 1))
all_forms(lambda x: x[None].T)
all_forms(lambda x: x[::-1])
all_forms(lambda x: x[arange(len(x))])
all_forms(lambda x: x[full(x.shape, True)])
all_forms(ravel)
all_forms(lambda x: squeeze(expand_dims(x, 0), 0))
all_forms(lambda x: swapaxes(x[None], 0, 1)[:, 0])
all_forms(lambda x: take(x, arange(len(x))))
all_forms(lambda x: take_along_axis(x, arange(len(x)), 0))

# Classification losses as people write them.
stable(lambda x: -mean(log(softmax(x.reshape(2, 2))[arange(2), [1, 0]])), [800, 0, 0, 0], 400 + log(2) / 2, [0.5, -0.5, -0.25, 0.25])
stable(lambda x: log(softmax(x.reshape(2, 2), axis=0))[1, 0], [800, 0, 0, 0], -800, [-1, 0, 1, 0])
stable(lambda x: -([1, 0] * log(sigmoid(x)) + [0, 1] * log(1 - sigmoid(x))), [-800, 800], 1600, [-1, 1])
stable(lambda x: log(sum(exp(x.reshape(2, 2)), axis=1)), [800, 0, -800, -1600], 0, [1, 0, 1, 0])
stable(lambda x: cross_entropy(x[None], [1]), [800, 0], 800, [1, -1])
stable(lambda x: log_softmax(x)[1], [800, 0], -800, [-1, 1])
stable(softplus, [800, -800], 800, [1, 0])
stable(sigmoid, [800, -800], 1, [0, 0])
stable(tanh, [800, -800], 0, [0, 0])
stable(gelu, [800, -800], 800, [1, 0])
stable(lambda x: logaddexp(x, 0), [800, -800], 800, [1, 0])

# Infinities, as masks make them.
stable(lambda x: log(sum(exp(x))), [-inf, 3], 3, [0, 1])
stable(logsumexp, [-inf, 3], 3, [0, 1])
stable(lambda x: log(softmax(x))[1], [-inf, 3, 3], -log(2), [0, 0.5, -0.5])
stable(lambda x: cross_entropy(x[None], [1]), [-inf, 3, 3], log(2), [0, -0.5, 0.5])
stable(lambda x: log(1 + exp(x)), [-inf], 0, [0])
stable(lambda x: log(sigmoid(x)), [inf], 0, [0])
input x: f64[n]
total = log(sum(exp(x)))
same([total given (x = [-inf, -inf]), total given (x = [inf, 0]), total given (x = zeros(0))], [-inf, inf, -inf])

# Higher derivatives, far out and at zero.
input s, t: f64
def orders(y) = [grad(y, s), grad(grad(y, s), s), grad(grad(grad(y, s), s), s)]
same(orders(log(1 + exp(s))) given (s = 800), [1, 0, 0])
same(orders(log(1 + exp(s))) given (s = 0), [0.5, 0.25, 0])
same(orders(log(sigmoid(s))) given (s = -800), [1, 0, 0])
same(orders(log(1 - sigmoid(s))) given (s = 0), [-0.5, -0.25, 0])
same(hessian(total, x) given (x = [800, 800]), [[0.25, -0.25], [-0.25, 0.25]])
same(jacobian(log(softmax(x)), x) given (x = [800, 0]), [[0, 0], [-1, 1]])
same(jvp(log(softmax(x)), x, [1, 0]) given (x = [800, 0]), [0, -1])

# A form that `given` or an inlined call completes, and one whose inner node has other uses.
same(log(t) given (t = sigmoid(s)) given (s = -800), -800)
same(grad(log(t) given (t = sigmoid(s)), s) given (s = -800), 1)
fn predict(s) = sigmoid(s)
same([log(predict(t)), grad(log(predict(t)), t)] given (t = -800), [-800, 1])
p = sigmoid(s)
same([p, log(p), grad(log(p) + p, s)] given (s = -800), [0, -800, 1])
same(log(p) given (p = 0.5), log(0.5))
same(grad(log(p), p) given (s = 0), 2)
same(grad(log(p), [p, s]) given (s = 0), [2, 0.5])

# In loops and branches.
stable(vmap(lambda a: log(sigmoid(a))), [-800], -800, [1])
stable(lambda x: scan(lambda c, a: (log(1 + exp(c + a)), None), 0.0, x)[0], [800, 800], 1600, [1, 1])
stable(lambda x: cond(x[0] > 0, log(1 + exp(x)), x), [800], 800, [1])
stable(lambda x: scan(lambda c, k: (c + log(softmax(x)[k]), None), 0.0, [1])[0], [0, -800], -800, [-1, 1])
stable(lambda x: scan(lambda c, k: (c + log(softmax(x * c)[k]), None), 1.0, [1])[0], [0, -800], -799, [-1, 1])

# Narrow floats overflow sooner, and keep their dtype.
for dtype in [f32, f16, bf16] {
  shared h = array([96, -96], dtype)
  for y, expected, slope in [(log(1 + exp(h))[0], 96, [1, 0]), (log(sigmoid(h))[1], -96, [0, 1]), (log(softmax(h))[1], -192, [-1, 1]), (log(sum(exp(h))), 96, [1, 0])] {
    assert y.dtype == dtype and y == expected and array_equal(grad(y, h), slope), f"{dtype}: {value(y)}, {value(grad(y, h))}"
  }
}

# What only looks like a form is left alone.
same(log(2 + s) given (s = 1), log(3))
same((1 - exp(s)) given (s = 1), 1 - e)
same(log(1 + exp(x)[[0, 0]] * 2) given (x = [0]), [log(3), log(3)])
same(log(ones((2, 1)) + x) given (x = [1]), [[log(2)], [log(2)]])
same((exp(x) - ones((2, 1))) given (x = [0]), [[0], [0]])

# Infinite terms share the gradient of a log-sum as ties do, and huge ones lose none of it.
input terms: f64[?]
for total in [logsumexp(terms), log(sum(exp(terms)))] {
  fn weights(terms) = grad(total, terms)
  assert array_equal(weights([inf, 0, inf]), [0.5, 0, 0.5])
  assert array_equal(weights([-inf, -inf]), [0.5, 0.5])
  assert array_equal(weights([1e300, 1e300]), [0.5, 0.5])
  assert weights(zeros(0)).shape == (0,)
}

# The logistic function is `sigmoid` however it is spelled.
for logistic in [lambda x: 1 / (1 + exp(-x)), lambda x: 1 / (exp(-x)[::-1] + 1)[::-1], lambda x: exp(x) / (1 + exp(x))] {
  stable(logistic, [800, -800], 1, [0, 0])
  stable(lambda x: -([1, 0] * log(logistic(x)) + [0, 1] * log(1 - logistic(x))), [-800, 800], 1600, [-1, 1])
  assert check_grad(lambda x: logistic(x) + log(logistic(x)) * log(1 - logistic(x)), [0.3, -2])
}
