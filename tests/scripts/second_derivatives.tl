# Where the pieces of a function meet, its second derivative is right or NaN.

def derivatives(f, point) {
  shared p = array(point, f64)
  cost = sum(f(p))
  slope = grad(cost, p)
  columns = [jvp(slope, p, one) for one in eye(p.size).reshape(-1, *p.shape)]
  rows = [vjp(slope, p, one, "zero") for one in eye(p.size).reshape(-1, *p.shape)]
  tangents = [jvp(cost, p, one) for one in eye(p.size).reshape(-1, *p.shape)]
  mixed = [grad(tangent, p, "zero") for tangent in tangents]
  forward = [jvp(tangent, p, one, "zero") for tangent in tangents for one in eye(p.size).reshape(-1, *p.shape)]
  fn open(x: f64[?]) = hessian(sum(f(x.reshape(p.shape))), x)
  return [value(h).reshape(p.size, p.size) for h in (hessian(cost, p), stack(columns), stack(rows), stack(mixed), stack(forward), open(ravel(value(p))))]
}

# The Hessian is this, by every route.
def right(f, point, expected) {
  for route, h in enumerate(derivatives(f, point)) {
    assert allclose(h, expected, 1e-9, 1e-12), f"route {route} at {point}: {h} is not {expected}"
  }
}

# Each element is right or NaN. An expected NaN says that there is no derivative.
def honest(f, point, expected) {
  for route, h in enumerate(derivatives(f, point)) {
    assert all(isnan(h) | isclose(h, expected, 1e-9, 1e-12)), f"route {route} at {point}: {h} is not {expected}"
  }
}

# The Hessian of a function that is smooth here matches differences of its values.
def smooth(f, point) {
  point = array(point, f64)
  steps = 1e-4 * eye(point.size).reshape(-1, *point.shape)
  def at(x) = sum(f(x))
  measured = array([[at(point + a + b) - at(point + a - b) - at(point - a + b) + at(point - a - b) for a in steps] for b in steps]) / 4e-8
  for route, h in enumerate(derivatives(f, point)) {
    assert allclose(h, measured, 1e-4, 1e-3), f"route {route} at {point}: {h} is not {measured}"
  }
}

def length(p) = hypot(p[0], p[1])
euclidean = [length, norm, lambda p: norm(p, 2), lambda p: norm(p[None], axis=1), lambda p: norm(p[None], "fro", keepdims=True)]
euclidean += [lambda p: sqrt(sum(p ** 2)), lambda p: sqrt(p @ p), lambda p: sum(p * p) ** 0.5, lambda p: sqrt(2) * sqrt(mean(square(p)))]
for f in euclidean {
  right(f, [1, 0], [[0, 0], [0, 1]])
  right(f, [0, -2], [[0.5, 0], [0, 0]])
  right(f, [1, 1], array([[1, -1], [-1, 1]]) / sqrt(8))
  honest(lambda p: cos(f(p)), [0, 0], -eye(2))
  honest(lambda p: where(f(p) < 1, cos(f(p)), 0), [0, 0], -eye(2))
  honest(f, [0, 0], nan)
  right(lambda p: f(p) ** 2, [0, 0], 2 * eye(2))
  right(lambda p: where(f(p) > 0, f(p), sum(p ** 2)), [0, 0], 2 * eye(2))
  shared origin = zeros(2)
  assert array_equal(grad(sum(f(origin)), origin), [0, 0]) and jvp(sum(f(origin)), origin, [1, 2]) == 0
}
for f in [std, nanstd, lambda p: norm(p, 3), lambda p: norm(p, 1.5)] { honest(f, [0, 0], nan) }
honest(lambda p: cos(2 * std(p)), [3, 3], [[-1, 1], [1, -1]])
honest(lambda p: cos(2 * sqrt(var(p))), [3, 3], [[-1, 1], [1, -1]])
right(lambda p: std(p) ** 2, [3, 3], [[0.5, -0.5], [-0.5, 0.5]])
right(lambda p: norm(p, 3), [2, 0], zeros((2, 2)))
right(lambda p: norm(p, 4), [0, -2], zeros((2, 2)))
shared origin = zeros(2)
assert array_equal(hessian(norm(origin) ** 3, origin), zeros((2, 2)))
shared narrow = zeros(2, bf16)
assert all(isnan(diagonal(hessian(cos(norm(narrow)), narrow))))

# The distance of a point from itself is no kink.
points = [[0, 0], [3, 4], [1, -1]]
smooth(lambda p: norm(p[:, None] - p, axis=-1), points)
smooth(lambda p: exp(-sqrt(sum((p[:, None] - p) ** 2, -1))), points)
smooth(lambda p: triu(1 / norm(p[:, None] - p, axis=-1), 1), points)
smooth(lambda p: cos(norm(p, axis=1))[1:], points)

# However long the way from a kink to the cost is, only the kink is marked.
def far(y) {
  for k in range(120) { y = sin(y) }
  return y
}
for f in [norm, lambda p: sqrt(sum(p * p))] { smooth(lambda p: far(f(p)), [1, 2]) }

# `abs` has no curvature of its own, but what is built on it may.
right(lambda x: abs(x) + x ** 2, [0], 2)
right(lambda x: abs(x) ** 3, [0], 0)
right(lambda x: abs(x) ** 2.5, [0], 0)
right(lambda x: where(abs(x) < 1, 0.5 * x ** 2, abs(x) - 0.5) * (1 + x), [0], 1)
honest(lambda x: cos(abs(x)), [0], -1)
honest(lambda x: cos(abs(x))[0], [0], -1)
honest(lambda x: vmap(cos)(vmap(abs)(x)), [0], -1)
honest(lambda x: (1 + abs(x)) * exp(-abs(x)), [0], -1)
right(lambda x: maximum(x, 0) + log1p(exp(-abs(x))), [0], 0.25)
right(lambda p: maximum(p[0], p[1]) + log(1 + exp(-abs(p[0] - p[1]))), [2, 2], [[0.25, -0.25], [-0.25, 0.25]])
honest(lambda x: minimum(abs(x), 1) ** 2 / 2, [0], 1)

# Powers of zero.
right(lambda p: p[0] ** p[1], [0, 2], [[2, 0], [0, 0]])
honest(lambda p: p[0] ** p[1], [0, 1], [[0, nan], [nan, 0]])

# Functions that are spelled in pieces, and are smooth.
for f in [sigmoid, softplus, gelu, silu, exp2, lambda x: gelu(x, "tanh"), lambda x: log(sigmoid(x)), lambda x: log(cosh(x)), lambda x: log(1 - tanh(x) ** 2)] {
  smooth(f, [0, 1, -3])
}
for f in [logsumexp, softmax, log_softmax, prod, cumprod, var, lambda p: logaddexp(p[0], p[1]), lambda p: cross_entropy(p, 1), lambda p: polyval(p, p)] {
  for point in [[0, 0, 0], [1, 1, 0], [0, 2, 3]] { smooth(lambda p: sin(f(p)), point) }
}
for f in [lambda p: arctan2(p[0], p[1]), lambda p: p / norm(p), length] {
  for point in [[0, 1], [1, 0], [-1, 0], [1, 1]] { smooth(f, point) }
}
smooth(log1mexp, [-log(2), -3])
smooth(lambda p: corrcoef(p, [1, 2, 4])[0, 1], [1, 2, 4])
smooth(lambda p: corrcoef(p, [1, 2, 4])[0, 1], [-0.1, -0.2, -0.4])

# Equal eigenvalues matter only if the cost depends on them.
symmetric = lambda a: (a + a.T) / 2
for values in [eigvalsh, lambda a: eigh(a)[0]] {
  honest(lambda a: (values(symmetric(a)) - 1) ** 2, eye(2), [[2, 0, 0, 0], [0, 1, 1, 0], [0, 1, 1, 0], [0, 0, 0, 2]])
  smooth(lambda a: values(symmetric(a))[-1] ** 2, diag([1, 1, 3]))
}

# Equal neighbours share a quantile's gradient as unequal ones do.
shared tied = [2.0, 2.0]
assert array_equal(grad(median(tied), tied), [0.5, 0.5])

# Where pieces touch and do not cross, the curvature of what they are built on picks the piece.
pieces = [abs, relu, leaky_relu, lambda u: maximum(u, -u), lambda u: minimum(0, u), lambda u: clip(u, 0, 1), lambda u: abs(relu(abs(u)))]
pieces += [lambda u: max(stack([u, 2 * u, -9 * u]), 0), lambda u: min(stack([u, -u])), lambda u: sort(concatenate([u, -u, 3 * u])) * [1, 2, 7]]
pieces += [lambda u: norm(u, 1), lambda u: norm(u, inf), lambda u: median(concatenate([u, 5 * u, 2 * u])), lambda u: ptp(concatenate([u, -u]))]
pieces += [lambda u: interp(u, [-1, 0, 1], [3, 0, 1]), lambda u: interp(u, [0, 1], [0, 1]), lambda u: interp(u, [-1, 0], [2, 0])]
for f in pieces {
  smooth(lambda p: f(p ** 2), [0])
  smooth(lambda p: exp(f(cos(p) - 1)), [0])
}
right(lambda p: maximum(p + p ** 2, p - p ** 2), [0], 2)
right(lambda p: clip(cos(p), -1, 1), [0, 0], -eye(2))
right(lambda p: abs(p @ p), [0, 0], 2 * eye(2))
right(lambda p: vmap(lambda x: relu(x * x))(p), [0, 0], 2 * eye(2))
right(lambda p: abs(p[0] ** 2) + abs(p[1]), [0, 0], [[2, 0], [0, 0]])
for f in [norm, lambda u: norm(u, 3), lambda u: hypot(u, 0), lambda u: sqrt(sum(u * u)), lambda u: std(concatenate([u, -u])), lambda u: relu(norm(u))] {
  honest(lambda p: f(p ** 2), [0], 2)
  right(lambda p: f(p ** 4) + p ** 2, [0], 2)
}
honest(lambda p: eigvalsh(diag(concatenate([p ** 2, -2 * p ** 2])))[-1], [0], 2)
smooth(lambda p: eigvalsh(diag(concatenate([p ** 2, [0], 1 - p ** 2])))[-1], [0])

# A touch is seen through a loop's rows, captures and carries, and through a product.
for f in [abs, relu, lambda u: max(stack([u, 3 * u, -u]), 0)] {
  smooth(lambda p: vmap(f)(p ** 2), [0, 0, 1])
  smooth(lambda p: vmap(lambda k: f(k * sum(p ** 2)))(array([1.0, -2])), [0, 0])
  smooth(lambda p: vmap(vmap(f))(stack([p ** 2, cos(p) - 1])), [0, 0])
  smooth(lambda p: vmap(f)(vmap(cos)(p) - 1), [0])
  smooth(lambda p: vmap(lambda a, b: f(a * b))(p, -p), [0])
  smooth(lambda p: scan(lambda h, x: (2 * h + x, f(h)), p[0] ** 2, zeros(2))[1], [0])
  smooth(lambda p: f(outer(p, p) @ ones(1)), [0])
  smooth(lambda p: f(reshape(p, (1, 1)) @ p), [0])
  smooth(lambda p: f(sin(p)[None] @ -p), [0, 0])
  smooth(lambda p: f(p[None] @ diag([1.0, 3]) @ p), [0, 0])
}

# Pieces that cross where the cost is level may hide a curvature, or have two.
honest(lambda x: cos(maximum(x, -x)), [0], -1)
honest(lambda x: cos(max(concatenate([x, -x]))), [0], -1)
honest(lambda x: cos(hypot(x, -x)), [0], -2)
honest(lambda x: relu(x) ** 2 + relu(-x) ** 2, [0], 2)
for f in [relu, lambda x: maximum(0, x), lambda x: clip(x, 0, 1), lambda x: clip(x, -1, 0)] { honest(lambda x: f(x) ** 2, [0], nan) }
right(lambda x: relu(x) ** 2, [-1, 2], [[0, 0], [0, 2]])

# A unit on its kink keeps the slope that the first derivative gave it, however its layer is spelled.
row, inputs = array([[2.0, 1]]), linspace(-1, 1, 5)
right(lambda b: mean((relu(inputs[:, None] * [1.0, -2] + b) @ row[0] - sin(inputs)) ** 2), [0, 0], [[3.2, 0], [0, 0.8]])
right(lambda p: [1.0, 0] * (relu(p[::-1]) @ row[0] - 1) ** 2, [[0, 0], [1, 2]], pad(2 * row.T @ row, (2, 0)))

# A shift that cancels is no kink, though every element ties for it.
smooth(lambda p: (exp(p - max(p)) / sum(exp(p - max(p))) @ row.T) ** 2, [0, 0])

# A first derivative keeps its conventions inside a second.
shared blank = zeros(2)
slope = grad(sum(relu(blank)[:, None] @ row) + sum(blank ** 2 + blank), blank)
assert array_equal(grad(sum(slope ** 2), blank), [4, 4])

# Dead units, zero inputs and equal neighbours leave a network's curvature finite.
shared first = [[1.0, -1], [2, -3]]; shared second = [[1.0, -2], [3, 1]]; shared bias = zeros(2)
weights = [first, second, bias]
hidden = relu(relu(array([[0.0, 0], [1, 1], [1, 1]]) @ first + bias) @ second + bias)
slopes = grad(sum((hidden @ second) ** 2) + sum(hidden ** 2) + sum(max(tanh(hidden), 0) ** 2), weights)
for product in grad(sum([sum(slope) for slope in slopes]), weights) { assert all(isfinite(product)) and any(product != 0) }

# So does a recurrent network's, from a state of zeros.
states = scan(lambda h, x: (relu(h @ second + x @ first + bias), h), zeros(2), array([[0.0, 0], [1, 1], [0, 0], [1, 1]]))[1]
slopes = grad(sum(states ** 2), weights)
for product in grad(sum([sum(slope) for slope in slopes]), weights) { assert all(isfinite(product)) and any(product != 0) }

# A touch is seen through layers, through any number of earlier kinks, and through every kind of loop.
def again(f, count, u) = u if count == 0 else again(f, count - 1, 2 * f(u))
for f in [abs, relu, lambda u: max(stack([u, 3 * u, -u]), 0)] {
  smooth(lambda p: f(sin(p[None] @ [[1.0, 0], [0, 2]]) @ tanh(array([[3.0, 0], [0, 1]]) @ p)), [0, 0])
  smooth(lambda p: again(f, 6, p ** 2), [0])
  smooth(lambda p: f(vmap(f)(p ** 2)), [0, 0, 1])
  smooth(lambda p: vmap(f)(vmap(f)(p ** 2) * 2), [0, 1])
  smooth(lambda p: scan(lambda h, _: (2 * f(h), h), p ** 2, length=5)[1], [0])
  smooth(lambda p: scan(lambda h, _: (f(h @ [[1.0, 2], [3, 1]]), None), p ** 2, length=3, reverse=True)[0], [0, 0])
  smooth(lambda p: scan(lambda h, k: (set_subtensor(h[k + 1], f(2 * h[k])), None), pad(p ** 2, (0, 2000)), arange(3))[0], [0])
  smooth(lambda p: while_loop(lambda c: c[1] < 3, lambda c: (2 * f(c[0]), c[1] + 1), (p ** 2, 0))[0], [0])
  smooth(lambda p: while_loop(lambda c: c[1] < 3, lambda c: (f(eye(2) @ c[0]) + c[0], c[1] + 1), (p ** 2, 0))[0], [0, 1])
  smooth(lambda p: vmap(lambda k: cond(k < 1, f((eye(1) @ p)[k] ** 2), 0.0))(arange(2)), [0])
}

# So it is where a step takes the first derivative. Here that is of `a * abs(q)` where `q` is `p ** 2`.
def stepped(p) = scan(lambda h, _: (h + grad(lambda a: sum(abs(a ** 2)))(h), None), p, length=2)[0]
shared start = [0.0]
assert grad(sum(stepped(start)), start) == 9

# Kinks within kinks, of unknown lengths; beside a solver; and with slopes that agree only to rounding.
for f in [lambda u: clip(u, 0, 1), lambda u: relu(relu(u)), lambda u: abs(abs(u) + 1)] { smooth(lambda p: f(p ** 2), [0, 0]) }
smooth(lambda p: while_loop(lambda c: c[1] < 3, lambda c: (abs(c[0]), c[1] + 1), (p ** 2, 0))[0], [0, 0])
right(lambda p: abs(p ** 2) + relu(root(lambda x: x ** 3 - 1 - p[0], 1.0)), [0], 16 / 9)
right(lambda p: abs(mean(p ** 2) - mean(p) ** 2), ones(5), 0.4 * eye(5) - 0.08)
def from_here(u) = u - stop_gradient(u)
right(lambda p: relu(from_here(-mean(log_softmax(p)))), zeros(4), eye(4) / 4 - 1 / 16)
right(lambda p: maximum((1 + p / 5) ** 5, 1 + p), zeros(8), 0.8 * eye(8))
right(lambda p: max(stack([(1 + p / 5) ** 5, 1 + p]), 0), zeros(8), 0.8 * eye(8))
right(lambda p: sum(topk(p ** 2 * [1, 2, 4], 2)[0]), [0], 12)
right(lambda p: sum(topk(p ** 2 * [4, 2, 1], 1, largest=False)[0]), [0], 2)
honest(lambda p: odeint(lambda y, t: p[0] ** 2 - abs(y), 0.0, [0, 1], max_step=0.01)[-1], [0], 2 - 2 / e)
honest(lambda p: ptp(p) ** 2, [0, 0], [[2, -2], [-2, 2]])
honest(lambda p: max(p) * min(p), [0, 0], [[0, 1], [1, 0]])
honest(lambda p: maximum(p[0], p[1]) * minimum(p[0], p[1]), [0, 0], [[0, 1], [1, 0]])
honest(lambda p: sqrt(abs(p)) ** 4, [0], 2)
