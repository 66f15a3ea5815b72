# Differential equations.

#-- A solution has derivatives for its parameters, its start and its times
shared m = 1.0
shared y0 = 2.0
shared ts = [0.0, 1.0, 3.0]
ys = odeint(lambda y, t: -m * y, y0, ts)
last = 2 * exp(-3)
assert allclose(ys, 2 * exp(-ts), rtol=1e-6) and allclose(ys given (m = 2), 2 * exp(-2 * ts))
by_m, by_start, by_times = grad(ys[2], [m, y0, ts])
assert allclose([by_m, by_start], [-3 * last, last / 2]) and allclose(by_times, [last, 0, -last])
assert isclose(grad(by_m, m), 9 * last) and allclose(jvp(ys, m, 1.0), -ts * ys)

#-- Derivatives are right where the solution itself needs no steps
shared y0 = 0.0
shared force = 0.0
end = odeint(lambda y, t: -y + force * sin(20 * t), y0, [0, 5])[1]
assert allclose(grad(end, [y0, force]), [exp(-5), (sin(100) - 20 * cos(100) + 20 * exp(-5)) / 401], rtol=1e-4)

#-- Times may be dense, repeated or falling, and the state a tree
ts = linspace(0, 10, 500)
assert allclose(odeint(lambda y, t: [y[1], -y[0]], [0, 1], ts)[:, 0], sin(ts), atol=1e-6)
assert allclose(odeint(lambda y, t, k: k * t, 1, [2, 2, 1, 0], 2), [1, 1, -2, -3])
path = odeint(lambda s, t: {"q": s.p, "p": -s.q}, {"q": [1, 2], "p": [0, 0]}, [0, pi])
assert allclose(path.q, [[1, 2], [-1, -2]]) and array_equal(odeint(lambda y, t: y, 3, [1]), [3])

#-- The equation is not evaluated past the last time, and a bound on the step finds a pulse
assert isclose(odeint(lambda y, t: sqrt(1 - t), 0, [0, 1])[1], 2 / 3)
assert isclose(odeint(lambda y, t: exp(-((t - 70) * 10) ** 2), 0, [0, 100], max_step=0.1)[1], sqrt(pi) / 10)

#-- It works in f32, in a fn and under vmap
fn ends(rates: f32[n]) {
  ys = vmap(lambda k: odeint(lambda y, t: -k * y, f32(1), [0, 1])[1])(rates)
  return ys, grad(sum(ys), rates)
}
ys, slopes = ends([0.1, 1, 3])
assert ys.dtype == f32 and allclose(ys, exp([-0.1, -1, -3]), rtol=1e-3) and allclose(slopes, -ys, rtol=1e-3)

#-- What cannot be followed is an error, or NaN from there on
assert "could not go on" in fails(lambda: odeint(lambda y, t: y * y, 1, [0, 2]))
assert "stiff" in fails(lambda: odeint(lambda y, t: -1e9 * (y - cos(t)), 0, [0, 1], max_steps=200))
assert allclose(odeint(lambda y, t: y * y, 1, [0, 0.5, 2, 3], check=False), [1, 2, nan, nan], equal_nan=True)
assert "rise or all fall" in fails(lambda: odeint(lambda y, t: y, 1, [0, 2, 1]))

#-- Roots, minima and differential equations have derivatives
shared m = 1.0
e = root(lambda e: e - 0.5 * sin(e) - m, 1.0)
assert isclose(e, 1.4987011335) and isclose(grad(e, m), 1 / (1 - 0.5 * cos(e)))
best = minimize(lambda v: (v[0] - m) ** 2 + 100 * (v[1] - v[0] ** 2) ** 2, zeros(2))
assert allclose(best, [1, 1], atol=1e-5) and isclose(grad(best[1], m), 2, rtol=1e-4)
ys = odeint(lambda y, t: -m * y, 2.0, [0.0, 1.0, 3.0])
assert allclose(ys, 2 * exp([0, -1, -3]), rtol=1e-5) and isclose(grad(ys[2], m), -6 * exp(-3), rtol=1e-4)

#-- Derivatives are right for a small parameter or start, and a setting has none
shared k = 1e-6
shared y0 = 1e-12
shared end = 1.0
assert isclose(grad(odeint(lambda y, t: k * sin(20 * t), 1.0, [0, 5])[1], k), (1 - cos(100)) / 20, rtol=1e-4)
assert isclose(grad(odeint(lambda y, t: -y, y0, [0, 10])[1], y0), exp(-10), rtol=1e-3)
assert isclose(grad(odeint(lambda y, t: -y, 1.0, [0, end], max_step=end / 10)[1], end), -exp(-1))
assert odeint(lambda y, t: y, zeros(0), [0, 1]).shape == (2, 0)
assert "must be positive" in fails(lambda: odeint(lambda y, t: y, 1.0, [0, 1], max_step=0))
assert "must be complex too" in fails(lambda: odeint(lambda y, t: -1j * y, 1.0, [0, 1]))

#-- Few unknowns and many give the same derivatives
for n in [1, 3, 12] {
  shared rates = linspace(0.5, 2, n)
  shared y0 = zeros(n)
  shared ts = [0.5, 1.0, 3.0]
  ys = odeint(lambda y, t: rates * (1 - y), y0, ts)
  left = exp(-2.5 * rates)
  by_rates, by_start, by_times = grad(sum(ys[2]), [rates, y0, ts])
  assert allclose(by_rates, 2.5 * left) and allclose(by_start, left) and allclose(by_times, sum(rates * left) * array([-1, 0, 1]))
  assert allclose(hessian(sum(ys[2]), rates), diag(-6.25 * left), atol=1e-6) and allclose(jvp(ys[2], rates, ones(n)), 2.5 * left)
}

#-- A derivative that does not exist spoils no other, and nor does a time that is not reached
shared rate = 2.0
shared still = 0.0
end = odeint(lambda y, t: -rate * y + sqrt(still), 1.0, [0, 1])[1]
assert isclose(grad(end, rate), -exp(-2))
ys = odeint(lambda y, t: rate * y * y, 1.0, [0, 0.25, 2], check=False)
assert isnan(ys[2]) and isclose(grad(ys[1], rate), 1)

#-- Derivatives are right beside a large state or an infinite parameter, and NaN at a time that is not reached
for n in [1, 20] {
  shared k = 0.0
  for start in [full(n, 1e6), full(n, 300, f32)] {
    assert isclose(grad(odeint(lambda y, t: cast(k, y.dtype) * cos(30 * t), start, [0, 1])[-1, 0], k), sin(30) / 30, rtol=1e-2)
  }
  shared p = [0.5, inf]
  assert allclose(grad(odeint(lambda y, t: -p[0] * y * (1 - y / p[1]), ones(n), [0, 1])[-1, 0], p), [-exp(-0.5), 0])
  ys = odeint(lambda y, t: p[0] * y * y, ones(n), [0, 1, 3], check=False)
  assert isnan(grad(ys[2, 0], p)[0]) and isnan(jvp(ys, p, [1, 0])[2, 0]) and isclose(grad(ys[1, 0], p)[0], 4)
}
