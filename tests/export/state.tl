# Draws, updates and checks, which only StableHLO keeps as they are. Whoever runs this defines
# `case(label, f, *arguments)` and `failing`, and makes so many `calls` of each.

calls = 2
for t in [f16, f32, f64] {
  fn f() = uniform((3, 5), dtype=t), normal((3, 5), dtype=t), normal((), dtype=t)
  case(f"draws of {t}", f)
}
fn f() = cast(uniform(7, dtype=bf16), f32), randint(9, -5, 2 ** 40), permutation(6)
case("other draws", f)
fn f(x: f64[n, 3]) = vmap(lambda row: vmap(lambda v: v + normal(3))(row) * uniform(()))(x)
case("draws in lanes", f, ones((2, 3)))
case("draws in many lanes", f, ones((9, 3)))
fn f(x: f64[n]) = grad(sum(scan(lambda c, v: (sin(c * v + uniform(())), c), 1.0, x)[1]), x)
case("a draw that a loop and its derivative share", f, [1, 2, 3])
fn f(limit: f64) = while_loop(lambda c: c < limit, lambda c: c + uniform(()), 0.0)
case("draws until a test fails", f, 3)
fn f(flag: bool) = cond(flag, normal(2), zeros(2))
case("a draw that is not taken", f, False)

for t in [u8, i32, f16, f32] {
  shared w = arange(12).reshape(3, 4).astype(t)
  fn f(at: i64[k], i: i64) {
    update w[at, 1::2] += 1
    update w[::-2, i] = 7
    update w[at, at] *= 2
  }
  case(f"writes of {t}", f, [0, -1, 0], -3)
  failing(f"a write of {t} out of range", f, [0, 3], 0)
}
shared seen = zeros(4, bool)
shared counts = [8, 9, 10]
fn f(at: i64[k], by: i64) { update seen[at] = True; update counts[1:] = counts[1:] // by }
case("booleans and integers", f, [1, 1, 3], -2)
failing("a division by zero in an update", f, [0], 0)

shared data = sin(arange(24.0)).reshape(12, 2)
shared w = [1.0, -1.0]
shared step = 0
fn f() {
  adam(mean((data[step * 4:(step + 1) * 4] @ w) ** 2), [w])
  update step += 1
}
case("a minibatch that slides", f)
fn f(x: f64[n]) = scan(lambda c, t: (c, x[t:t + 4:2]), 0.0, arange(3))[1]
case("windows that slide in a loop", f, arange(6.0))
fn f(logits: f64[n, 2], labels: i64[n]) { sgd(cross_entropy(logits * w, labels), [w], 0.1) }
failing("a wrong label of a loss that is not returned", f, ones((2, 2)), [0, 2])

shared filters = cos(arange(36.0)).reshape(2, 2, 3, 3)
fn f(x: f64[n, 2, 7, 7]) {
  loss = sum(sin(max_pool2d(conv2d(x, filters, 2, 1), 2)))
  sgd(loss, [filters], 0.1)
  return grad(loss, x)
}
case("a convolution", f, sin(arange(196.0)).reshape(2, 2, 7, 7))
fn f(x: f64[n, 2]) = grad(sum(where(isfinite(x[:, 0]), x @ w, 0)), w)
case("a masked product", f, [[1, 2], [inf, 3]])

fn f(x: f64[n], i: i64) = while_loop(lambda i: x[i] > 0, lambda i: i + 1, i)
case("a test that reads", f, [1, 1, 0], 0)
failing("a test that fails, and would never end", f, [1, 1, 1], 0)
fn f(n: i64) = scan(lambda c, _: (2 * c, None), 1, length=n)[0]
case("steps that an argument counts", f, 5)
fn f(x: f64[n], at: i64[k]) = vmap(lambda i: cond(i < len(x), x[i], -1.0))(at)
case("lanes that are guarded", f, [1, 2], [1, 5, 0])
fn f(a: f64[3, 3], b: f64[3]) = solve(a, b)
case("a matrix in odd units", f, [[1e-20, 2e-20, 1e-50], [3, 1, 1e-30], [1, 0, 2e-30]], [1e-20, 2, 3])
failing("a matrix that is singular but for rounding", f, arange(1, 10).reshape(3, 3) / 10, [1, 2, 3])
failing("a matrix with a NaN", f, eye(3) * nan, [1, 2, 3])

calls = 1
for t in [f32, f64] {
  for norm in ["backward", "ortho", "forward"] {
    fn f(x: t[n, 5, 6]) {
      z = complex(x, cos(x))
      all = [fft(z, axis=1, norm=norm), ifft(z, axis=0, norm=norm), fft(x, norm=norm), ifft(x, norm=norm), rfft(x, axis=1, norm=norm)]
      return [real(it) for it in all] + [imag(it) for it in all] + [irfft(z, norm=norm), irfft(z, 9, axis=1, norm=norm)]
    }
    case(f"transforms of {t}, {norm}", f, sin(arange(90.0)).reshape(3, 5, 6))
  }
}
fn f(x: f64[n, 6]) = vmap(lambda row: grad(sum(abs(rfft(row)) ** 3 + imag(fft(row))[:4]), row))(x)
case("the derivative of a transform, in lanes", f, sin(arange(18.0)).reshape(3, 6))
fn f(a: f64[n, 3, 3], b: f64[n, 3, 2]) = [solve_triangular(a, b, lower=it, check=False) for it in (True, False)]
for corner in [3, 0, inf] {
  case(f"triangles that end in {corner}", f, [[[1, 2, 3], [4, 5, 6], [7, 8, corner]], eye(3) + 1], ones((2, 3, 2)))
}
fn f(a: f64[n, 2, 2]) = solve(a, a + 1, check=False), inv(a, check=False), cholesky(a, check=False)
case("matrices that give NaN", f, [[[2, 1], [1, 3]], [[0.1, 0.3], [0.3, 0.8999999999999999]], [[1, 2], [2, 1]], [[inf, 0], [0, 1]]])
fn f(a: f64[2, 2]) = solve_triangular(a, [1, 2])
failing("a triangle with a zero on its diagonal", f, [[1, 2], [3, 0]])
fn f() = exponential(3), lognormal(3), cauchy(3), multivariate_normal(2, [0, 1], [[2, 1], [1, 2]]), choice(3, a=5, p=ones(5) / 5)
case("draws that are made of others", f)

tolerance = 1000
def doubled(x) = while_loop(lambda c: sum(c) < 20, lambda c: 2 * c + sin(c), x)
fn f(x: f64[n]) = grad(sum(doubled(x) ** 2), x), jvp(doubled(x), x, cos(x))
case("derivatives of a while_loop", f, [0.5, 1])
fn f(x: f64[n]) = grad(sum(remat(lambda v: tanh(v * normal(2)))(x) ** 2), x)
case("a draw that is made again", f, [0.5, 1])
fn f(a: f64[n]) = grad(sum(root(lambda x: x ** 3 + x - a, ones(2))), a), minimize(lambda x: sum(cosh(x - a)), zeros(2))
case("solvers", f, [0.5, 3])
fn f(k: f64) = grad(sum(odeint(lambda y, t: -k * y, ones(2), [0, 0.5, 1])), k)
case("the derivative of an ODE's solution", f, 0.7)
