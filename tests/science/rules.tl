# `custom_grad` and `remat`.

#-- A rule may call its own function
def newton(a) = while_loop(lambda x: abs(x * x - a) > 1e-12, lambda x: (x + a / x) / 2, a)
surd = custom_grad(newton, lambda g, a: g / (2 * surd(a)))
shared a = 4.0
assert isclose(grad(surd(a), a), 0.25) and isclose(grad(grad(surd(a), a), a), -0.03125)
f, expected = surd, 2
for order in range(6) {
  f, expected = grad(f), expected * (0.5 - order) / 4
  assert isclose(f(4.0), expected)
}
assert isclose(jvp(grad(surd(a), a), a, 1.0), -0.03125) and allclose(vmap(hessian(surd))([4.0, 1.0]), [-0.03125, -0.25])
input x: f64
assert isclose(grad(grad(surd(a) given (a = x), x), x) given (x = 1), -0.25)
assert isclose(grad(grad(rewrite(surd(sin(a)), sin, square), a), a), 0, atol=1e-12)

#-- Rules may call each other
sine = custom_grad(lambda x: stop_gradient(sin(x)), lambda g, x: g * cosine(x))
cosine = custom_grad(lambda x: stop_gradient(cos(x)), lambda g, x: -g * sine(x))
f = sine
for order in range(1, 7) {
  f = grad(f)
  assert isclose(f(1.0), sin(1 + order * pi / 2))
}

#-- A rule may call its function on other arguments
def iterated(a, b) = while_loop(lambda x: max(abs(a @ x - b)) > 1e-13, lambda x: x + 0.25 * (b - a @ x), zeros_like(b))
def backward(g, a, b) {
  back = solved(a.T, g)
  return -outer(back, solved(a, b)), back
}
solved = custom_grad(iterated, backward)
a, b = array([[4.0, 1], [0.5, 3]]), array([1.0, 2])
def along(solver) = lambda t: sum(sin(solver(a + t * a.T, b * cos(t))))
ours, exact = along(solved), along(solve)
for order in range(3) {
  assert isclose(jvp(ours, (0.1,), (1.0,))[1], grad(exact)(0.1))
  ours, exact = grad(ours), grad(exact)
  assert isclose(ours(0.1), exact(0.1))
}
assert allclose(hessian(lambda b: sum(solved(a, b) ** 3))(b), hessian(lambda b: sum(solve(a, b) ** 3))(b))
def lanes(solver) = grad(lambda a: sum(vmap(solver, (None, 0))(a, stack([b, 2 * b])) ** 2))(a)
assert allclose(lanes(solved), lanes(solve))

#-- A rule may make its function anew, or call it in a loop
def grown(rate) = custom_grad(lambda x: stop_gradient(exp(rate * x)), lambda g, x: g * rate * grown(rate)(x))
assert grad(grad(grad(grad(grad(grad(grown(2)))))))(0.0) == 64
e = custom_grad(lambda x: stop_gradient(exp(x)), lambda g, x: scan(lambda c, share: (c * e(x * share), None), g, [0.25, 0.75])[0])
assert isclose(grad(grad(grad(grad(e))))(0.5), exp(0.5))

#-- A rule that never repeats a call has some orders, and then an error
def power(x, n) = custom_grad(lambda x, n: stop_gradient(x ** n), lambda g, x, n: (g * n * power(x, n - 1), None))(x, n)
third = grad(grad(grad(lambda x: power(x, 9))))
assert third(1.0) == 9 * 8 * 7 and "deeper than was recorded" in fails(lambda: grad(grad(third))(1.0))

#-- Arguments and results may be trees
def forward(p, k) = {"sum": p.a + p.b[0], "both": (p.a * k, k + 1)}
f = custom_grad(forward, lambda g, p, k: ({"a": 10 * g.sum + g.both[0], "b": (100 * sum(g.sum),)}, None))
fn slopes(a: f64[n], b: f32) {
  y = f({"a": a, "b": (b,)}, 2)
  return grad(sum(y.sum) + y.both[1] * y.both[0][0], [a, b]), jvp(y.sum, b, 1.0)
}
(da, db), moved = slopes([1, 2], 3)
assert array_equal(da, [13, 10]) and db == 200 and array_equal(moved, [100, 100])
pair = custom_grad(lambda x: (stop_gradient(sin(x)), stop_gradient(cos(x))), lambda g, x: g[0] * pair(x)[1] - g[1] * pair(x)[0])
assert isclose(grad(grad(grad(lambda x: pair(x)[0])))(1.0), -cos(1))
assert grad(custom_grad(lambda ab: ab[0] * ab[1], lambda g, ab: (g, 2 * g)))((1.0, 1.0)) == (1, 2)

#-- In a loop, a function may compute on an argument that no step changes, and on nothing else
shared w = 2.0
scaled = custom_grad(lambda x, k: x * exp(k), lambda g, x, k: (g, 7 * g))
assert grad(sum(vmap(scaled, (0, None))(ones(3), w)), w) == 21
hidden = custom_grad(lambda x: x * exp(w), lambda g, x: g)
for f in hidden, remat(hidden) {
  assert "through its arguments" in fails(lambda: grad(sum(vmap(f)(ones(3) * w)), w))
  assert "through its arguments" in fails(lambda: jvp(vmap(f)(ones(3)), w, 1.0))
}

#-- A rule that iterates on its gradient has no forward mode
def series(g) = while_loop(lambda c: max(abs(c[1])) > 1e-14, lambda c: (c[0] + c[1], c[1] / 2), (0 * g, g))[0]
doubled = custom_grad(lambda x: x * [2, 2, 2], lambda g, x: sum(series(g)))
assert "linear" in fails(lambda: jvp(doubled, (1.0,), (1.0,)))
assert allclose(jacobian(doubled)(1.0), 2)

#-- Rematerialising changes no gradient
shared w = normal((4, 4))
def block(h) = h + tanh(h @ w)
def cost(f) = sum(f(f(f(ones(4)))))
assert allclose(grad(cost(remat(block)), w), grad(cost(block), w))
for f in remat(block), remat(lambda h: remat(block)(h)) {
  assert allclose(hessian(cost(f), w), hessian(cost(block), w)) and allclose(jvp(cost(f), w, w), jvp(cost(block), w, w))
}
assert array_equal(remat(tanh)([0, 1]), tanh([0, 1]))

#-- Rematerialising a step, a side, and a function of trees
shared p = {"w": normal((3, 3)), "b": normal(3)}
def cell(state, x, gain=1) {
  h = tanh(state.h @ p.w + x + p.b) * gain
  return {"h": h, "c": cond(h[0] > 0, state.c * h, state.c), "n": state.n + 1}, log(1 + exp(sum(h)))
}
def cost(cell, xs) {
  state, ys = scan(cell, {"h": zeros(3), "c": p.b, "n": 0}, xs)
  return sum(ys) + cond(ys[0] > 0.5, sum(cell(state, p.b, gain=2)[0].c), state.n)
}
fn both(xs: f64[n, 3]) = [leaves(grad(cost(f, xs), (p, xs))) for f in (cell, remat(cell))]
for scale in 1, -1 {
  for found, expected in zip(*both(scale * ones((9, 3)))) { assert allclose(found, expected, 1e-12) }
}

#-- What is computed again draws the same numbers, and is planned after its gradient
fn f(x: f64[n]) {
  y = remat(lambda x: exp(x) * normal(x.shape))(x)
  return y, grad(sum(y), x)
}
assert allclose(*f([1, 2, 3]))
shared h = ones((64, 64))
def products(block) = sum(["matmul" in line for line in dump(grad(sum(block(block(h)) ** 2), h), stage="plan").split("\n")])
def block(h) = tanh(h @ h)
assert products(remat(block)) == products(block) + 2
