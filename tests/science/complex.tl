# Complex numbers, Fourier transforms and `eig`. NumPy's values are in oracles/cases/complex.tl.

#-- Complex numbers and Fourier transforms
assert (1 + 2j) * (3 - 1j) == 5 + 5j and allclose(fft([1, 2, 3, 4]), [10, -2 + 2j, -2, -2 - 2j])
shared x = normal(15)
assert allclose(irfft(rfft(x), 15), x) and allclose(grad(sum(abs(fft(x)) ** 2), x), 30 * x)

#-- They are written as Python and NumPy write them
assert str([1j, -1j, 1.5e3J, 1 + 0j, complex(nan, -inf), c64(0.1 + 1j)]) == "[1j, (-0-1j), 1500j, (1+0j), (nan-infj), (0.1+1j)]"
assert str(array([1.5 + 10j, -2 - 0.25j])) == "[ 1.5+10.j   -2.  -0.25j]"
assert repr(array([1e-9 + 1j, 1])) == "[1.e-09+1.j, 1.e+00+0.j]" and str(zeros(0, complex)) == "[]"
assert f"{1 - 2j:.2f}|{1j:>5}|{0.5 + 1j:*<+12.1f}|" == "1.00-2.00j|   1j|+0.5+1.0j***|"
assert array([[1j], [2]]).tolist() == [[1j], [2]] and array([3j]).item() == 3j

#-- Promotion keeps a c64 graph c64
x, z = ones(2, f32), ones(2, complex64)
assert [a.dtype for a in (x * 1j, z * 2.5, z * arange(2), z ** [1j, 2], exp(z), fft(x), ones(2, f16) + 1j)] == [c64] * 7
assert [a.dtype for a in (z * ones(2), arange(2) * 1j, fft([1, 2]), array([1j]), z.astype(complex), zeros(1, "complex128"))] == [c128] * 6
assert abs(z).dtype == f32 and z.dtype.kind == "c" and c128.itemsize == 16 and z.dtype != f32 and z.dtype == "complex64"
config(floatx=f32)
assert array([1j]).dtype == fft([1, 2]).dtype == zeros(1, complex).dtype == eigvals(eye(2)).dtype == c64

#-- Python's habits
z = array([1j, 2, 0])
assert len(z) == 3 and list(z) == [1j, 2, 0] and 1j in z and 3j not in z and 2 in [1j, 2 + 0j]
assert [bool(w) for w in z] == [True, True, False] and max([1j, -3, 2j], key=abs) == -3
assert sum([1j, 2]) == 2 + 1j and sum([z, z], 0)[0] == 2j and sum(z, 0) == 2 + 1j and sum([1, 2], 1j) == 3 + 1j
assert [1j] * 2 == [1j, 1j] and (3).imag == 0 and 2.5.real == 2.5 and complex(1j, 1j) == -1 + 1j
assert array_equal(linspace(0, 2j, 3), [0, 1j, 2j]) and array_equal(z * [1j, 1, 1], [-1, 2, 0])
total = 0
for w in z { total += w }
assert total == 2 + 1j and z.conj()[0] == -1j and z != None

#-- Writes change a copy, and keep the dtype
z = zeros((2, 2), c64)
old = z
z[0] = [1j, 2]
z[1][0] = 3
z[:, 0] *= 1j
z[[1, 1], 1] += 1j
z /= 2
z -= ones(2)
assert z.dtype == c64 and array_equal(2 * (z + 1), [[-1, 2], [3j, 2j]]) and not any(old)
assert array_equal(inc_subtensor(old[0], 1j), [[1j, 1j], [0, 0]])
fn placed(x: f64) { z = zeros(2, c128); z[1] = x; z[0] += 1j * x; return z }
assert array_equal(placed(2), [2j, 2])
def fill(z) { z[0] = 1j }
assert "is lost" in fails(lambda: fill(old))

#-- No imaginary part is dropped, and what is not defined is an error
z, x = array([1j, 2]), zeros(2)
shared w = x
fn real_only(v: f64[2]) = v
def stored() { y = zeros(2); y[0] = 1j; return y }
def added() { y = zeros(2); y += z; return y }
def written() { set w = z }
for f in (stored, added, written, lambda: real_only(z), lambda: max(z), lambda: floor(z), lambda: sort(z), lambda: plot(z),
    lambda: maximum(z, 0), lambda: x[1j], lambda: (w + 1) given (w = z), lambda: save("z.safetensors", dict(z=z))) {
  assert "real numbers are needed" in fails(f)
}
for f in (lambda: cast(z, f64), lambda: array([1j], float), lambda: z.sum(dtype=f32)) { assert "imaginary part" in fails(f) }
for f in (median, cov, softmax, corrcoef, lambda z: cov([1j, 2]), lambda z: normal(2, dtype=c64)) {
  assert "does not take complex" in fails(lambda: f(z))
}
assert "no order" in fails(lambda: z < 1) and "not defined on complex" in fails(lambda: z % 2)
assert "a complex number" in fails(lambda: float(1j)) and "JSON" in fails(lambda: json(z))
assert "for real numbers" in fails(lambda: rfft(z))
assert "at least one point" in fails(lambda: fft([])) and "at least one point" in fails(lambda: irfft(z, 0))
assert "needs `n`" in fails(lambda: irfft([1])) and "`norm`" in fails(lambda: fft(z, norm="none"))
assert "out of range" in fails(lambda: fft(1)) and "square" in fails(lambda: inv(ones((2, 3), c128)))
fn turned(z: c128[n]) = z * 1j
assert "complex inputs and results" in fails(lambda: source(turned))
assert "complex inputs and results" in fails(lambda: save("f.onnx", turned))
fn power(x: f64[4]) = abs(fft(x))
assert "cannot express `fft`" in fails(lambda: save("f.onnx", power))

#-- Variables
shared z = [1j, 2]
shared grown: c64[?] = [1, 2]
set z *= 1j
set z[0] += 3j
set z.real[1] = 5
set grown = [1j, 2j, 3j]
assert array_equal(z, [-1 + 3j, 5 + 2j]) and grown.dtype == c64 and array_equal(grown[1:], [2j, 3j])
fn step(by: c128) { update z += 1; update z /= by; update grown[0] = 7; return updated(z) }
assert array_equal(step(1j), [3, 2 - 6j]) and grown[0] == 7
def assigned() { z[0] = 1; return z }
shared p = {"z": 1j, "rest": {"x": [1.0], "zs": [1j, 2]}}
set p += 1
assert p.z == 1 + 1j and array_equal(p.rest.zs, [1 + 1j, 3]) and len(leaves(p)) == 3
def scaled() { set p *= 1j }
assert "write the new value out" in fails(scaled)

#-- A complex expression is live, under the rules for any other
shared z = 1j
twice = 2 * z
before = value(twice)
set z = 2
assert twice == 4 and before == 2j
def history() { kept = []; for k in range(3) { set z += 1j; kept.append(twice) }; return value(kept) }
def total() { all = 0; for k in range(3) { set z += 1j; all += twice }; return value(all) }
def change() { old = z * z; set z += 1; new = z * z; return value(new - old) }
def undone() { old = z; set z = 0; set z = old }
for f in history, total, change, undone { assert "value(" in fails(f) }

#-- A fn goes stale with its complex numbers and variables
k = 1j
shared z = 2j
fn f() = k * z
k = 1j
assert f() == -2
k = 2j
assert "`k` has changed" in fails(f)
fn g() = z + 1
shared z = 3j
assert "`z`" in fails(g)

#-- Parameters, results and given
fn f(z: c128[n], k: c128 = 1j, *, x: f64 = 0) = dict(product=z * k + x, size=abs(z))
assert array_equal(f([1, 2j]).product, [1j, -2]) and array_equal(f(k=2, z=[3j], x=1).product, [1 + 6j])
assert "2 arguments by position" in fails(lambda: f([1], 2, 3))
assert array_equal((f given (k = -1))([1j]).product, [-1j])
assert str(f) == "fn f(z: c128[n], k: c128, x: f64) -> (c128[n], f64[n])"
input u: c64[n]
fn g(u) = f(u, u[0]).product
assert array_equal(g([1j, 2]), [-1, 2j]) and array_equal(value(real(u) given (u = [1 + 2j])), [1])
shared a = [1j]
shared b = [2j]
fn doubled() { update a *= 2 }
(doubled given (a = b))()
assert a[0] == 1j and b[0] == 4j
turned = conj(a)
assert "distinct" in fails(lambda: (turned + a) given (turned = [0]))

#-- Loops, lanes and branches
def escape(c) = while_loop(lambda s: (abs(s[0]) <= 2) & (s[1] < 20), lambda s: (s[0] ** 2 + c, s[1] + 1), (0j, 0))[1]
assert array_equal(vmap(escape)([0, 1, 1j, 0.5 + 0.5j]), [20, 3, 20, 5])
last, all = scan(lambda z, w: (z * w, z), 1 + 0j, full(3, 1j, c64))
assert last == -1j and all.dtype == c64 and array_equal(all, [1, 1j, -1])
assert "adding `0j`" in fails(lambda: scan(lambda z, w: (z + w, None), 0, [1j]))
fn root(x: f64) = (sqrt(x), 1) if x >= 0 else (1j * sqrt(-x), 2)
assert root(4) == (2, 1) and root(-4) == (2j, 2)
z = complex(normal((3, 6, 2)), normal((3, 6, 2)))
assert allclose(vmap(lambda m: fft(m, axis=0), in_axes=1, out_axes=1)(z), fft(z, axis=0))
assert allclose(vmap(vmap(lambda v: irfft(rfft(v.real) * v[0], 2)))(z), irfft(rfft(z.real) * z[..., :1], 2))
assert allclose(vmap(lambda x: ifft(complex(x, z[0].imag)))(z.real), ifft(complex(z.real, z[0].imag)))

#-- A spectral solver, for any number of points
fn diffused(u: f64[n], rate: f64) {
  decay = exp(-rate * (rfftfreq(n=len(u)) * len(u)) ** 2 / 50)
  last = scan(lambda u, _: (irfft(rfft(u) * decay, len(u)), None), u, length=50)[0]
  return last, grad(sum(last ** 2), rate)
}
for n in 16, 9 {
  wave = sin(2 * arange(n) * (2 * pi / n))
  last, slope = diffused(wave, 0.1)
  assert allclose(last, wave * exp(-0.4)) and isclose(slope, -4 * n * exp(-0.8))
}

#-- Long, prime and strided transforms agree with the sums that define them
for rows, n in (1, 4099), (19, 64), (35, 30), (2, 1000) {
  z, picked = complex(normal((rows, n)), normal((rows, n))), array([0, 1, n // 2, n - 1])
  waves = exp(-2j * pi * (outer(arange(n), picked) % n) / n)
  assert allclose(fft(z)[:, picked], z @ waves) and allclose(fft(z.real)[:, picked], z.real @ waves)
  assert array_equal(fft(z.T, axis=0).T, fft(z)) and array_equal(rfft(z.imag.T, axis=0).T, rfft(z.imag))
  assert allclose(ifft(fft(c64(z))), z, atol=1e-4) and allclose(irfft(rfft(z.real[::-1]).T, n, 0), z.real[::-1].T)
}
assert fft(zeros((0, 3))).shape == (0, 3) and fft([2j]) == 2j

#-- A step against the gradient descends
shared z = [1 + 1j, 2]
assert array_equal(grad(sum(real(z * conj(z))), z), 2 * z) and array_equal(grad(sum(imag(z)), z), [1j, 1j])
assert grad(real(z[0] * 3j), z)[0] == -3j and array_equal(vjp(z * 1j, z, [1, 1j]), [-1j, 1])
assert allclose(jvp(z * z, z, [1j, 1]), 2 * z * [1j, 1])
assert "must be real" in fails(lambda: grad(sum(z), z))
shifted = z + 1
assert "distinct" in fails(lambda: grad(sum(abs(shifted)) + sum(z.imag), shifted))
shifted = distinct(z + 1)
assert allclose(grad(sum(abs(shifted)) + sum(z.imag), shifted), sign(shifted))
shared gain = 1.0
cost = sum(abs(z - [3j, -1]) ** 2) + (gain - 2) ** 2
fn descend() { sgd(cost, [z, gain], 0.5) }
descend()
assert allclose(z, [3j, -1]) and gain == 2
fn nudge() { adam(sum(abs(z) ** 2), z, rate=0.5) }
nudge()
assert allclose(z, [2.5j, -0.5])

#-- First and second derivatives match differences
def check(f, z) {
  def cost(re, im) {
    y = ravel(f(complex(re, im)))
    return sum(sin(y.real + arange(y.size)) + cos(y.imag + 1))
  }
  def with_slopes(re, im) = hstack([cost(re, im), *[ravel(g) for g in grad(cost(re, im), [re, im], "zero")]])
  assert check_grad(with_slopes, z.real, z.imag, rtol=1e-4, atol=1e-6)
}
z = array([0.3 + 0.4j, -1.2 + 0.7j, 0.5j, 0.6, 0.9 - 1.1j])
for f in sqrt, exp, expm1, log, log1p, sin, cosh, tanh, arcsin, arccos, arctanh, abs, angle, sign, cumprod, norm, std { check(f, z) }
check(lambda z: z[::-1] / z, z)
check(lambda z: z ** z[0], z)
check(lambda z: (z - 0.6) ** 2, z)
check(lambda z: solve(reshape(z[:4], (2, 2)), z[3:]), z)
for f in fft, ifft, irfft, lambda z: irfft(z, 7, norm="ortho"), lambda z: ifft(z.real), lambda z: rfft(z.real), lambda z: rfft(z.imag, 6) { check(f, z) }
check(lambda z: irfft2(rfft2(outer(z, z[:2]).real.T) * 1j, axes=(1, 0)), z)

#-- Eigenvalues and eigenvectors of any matrix
def holds(a) {
  w, v = eig(a)
  return allclose(a @ v, v * w[..., None, :], atol=1e-9) and allclose(norm(v, axis=-2), 1) and allclose(sum(eigvals(a), -1), trace(a, 0, -2, -1))
}
for a in normal((3, 4, 4)), normal((40, 40)), eye(3), zeros((2, 2)), array([[2.0, 1], [0, 2]]), ones((4, 4)), roll(eye(5), 1, 0), array([[7.0]]) { assert holds(a) }
for a in complex(normal((2, 5, 5)), normal((2, 5, 5))), 1j * eye(3), array([[1j, 1], [0, 1j]]), zeros((2, 2), c128) { assert holds(a) }
for a in [[3, -2], [2, -1]], [[-1, 2], [-2, 3]], [[0, 1], [-1, -2]], [[0, 1], [-9, -6]] { assert holds(array(a, f64)) }
spins = kron(eye(2), [[0, -1j], [1j, 0]])
w, v = eigh(spins + triu(ones((4, 4)), 1))
assert allclose(w, [-1, -1, 1, 1]) and allclose(v * w @ conj(v).T, spins) and allclose(conj(v).T @ v, eye(4))
assert allclose(expm(0.3j * spins), cos(0.3) * eye(4) + 1j * sin(0.3) * spins)
assert allclose(sort(eigvals([[0, 0, 6], [1, 0, -11], [0, 1, 6]]).real), [1, 2, 3]) and eig(zeros((0, 0)))[1].shape == (0, 0)
assert allclose(sort(eigvals([[1, 1e12], [1e-12, 1]]).real), [0, 2]) and "finite" in fails(lambda: eig([[nan]]))
fn radius(a: f32[n, n]) = max(abs(eigvals(a)))
assert isclose(radius([[0, -4], [1, 0]]), 2) and radius(eye(3)).dtype == f32

#-- They have derivatives
def cost(a) {
  w, v = eig(a)
  return sum(sin(w.real) * cos(w.imag)) + sum(sin(v.real + 2 * v.imag + arange(3)[:, None]))
}
a = array([[0.3, -1.2, 0.5], [0.9, 0.1, -0.4], [0.2, 0.7, 1.5]])
assert check_grad(cost, a) and check_grad(lambda a: grad(cost(a), a), a, rtol=1e-4)
assert check_grad(lambda a: sum(abs(eigvals(a)) ** 3), stack([a, a.T + 1]))
assert check_grad(lambda x, y: cost(complex(x, y)), a, a.T ** 2)
def hermitian(x, y) { w, v = eigh(complex(x, y)); return sum(sin(w)) + sum(sin(v.real + 2 * v.imag)) }
assert check_grad(hermitian, a, a.T ** 2)
shared same = eye(2)
assert allclose(grad(sum(eigvals(same)).real, same), eye(2))

#-- A derivative that equal eigenvalues hide is NaN, and not a number without meaning
def slopes(f, x) { fn both(p: f64) = grad(f(p), p), jvp(f(p), p, 1.0), grad(grad(f(p), p), p); return both(x) }
squares = lambda rows: sum(eigvals(rows) ** 2).real
assert all(isnan(slopes(lambda p: squares([[1, 1], [p, 1]]), 0))) and all(isnan(slopes(lambda p: squares([[0, 1], [p, 0]]), 0)))
assert allclose(slopes(lambda p: squares([[1, 1], [p, 1]]), 1e-6), [2, 2, 0], atol=0.01)
assert array_equal(slopes(lambda p: squares([[1, p], [p, 1]]), 0), [0, 0, nan], equal_nan=True)
assert array_equal(slopes(lambda p: sum(eigvalsh([[1, 0], [p * 1j, 1]]) ** 2), 0), [0, 0, nan], equal_nan=True)
assert allclose(slopes(lambda p: squares([[1, p], [p, 2]]), 0), [0, 0, 4])
assert allclose(slopes(lambda p: det([[1j, 1], [p, 1j]]).real, 0), [-1, -1, 0])

#-- Complex matrices have factors, at any rank and with unknown lengths
def draw(*shape) = complex(normal(shape), normal(shape))
adjoint = lambda a: conj(a).mT
is_unitary = lambda q: allclose(adjoint(q) @ q, eye(q.shape[-1]))
def factors(a) = svd(a), svd(a, False), qr(a), qr(a, "complete")
fn compiled(a: c128[?, ?, ?]) = factors(a)
for a in draw(2, 4, 2), draw(1, 2, 4), draw(1, 4, 1) * draw(1, 1, 3), zeros((1, 2, 2), c128), draw(1, 0, 2) {
  m, n = a.shape[1:]
  for whole, thin, reduced, complete in factors(a), compiled(a) {
    for u, s, vh in whole, thin {
      k = s.shape[-1]
      assert allclose(u[..., :k] * s[:, None] @ vh[:, :k], a) and is_unitary(u) and is_unitary(adjoint(vh))
    }
    for q, r in reduced, complete { assert allclose(q @ r, a) and is_unitary(q) and array_equal(r, triu(r)) }
    assert whole[0].shape[1:] == complete[0].shape[1:] == (m, m) and whole[2].shape[1:] == (n, n)
  }
}
a, b = draw(2, 3, 3) + 3 * eye(3), draw(3, 2)
for trans, turned in (0, tril(a)), ("T", tril(a).mT), ("C", adjoint(tril(a))) { assert allclose(turned @ solve_triangular(a, b, trans, True), b) }
assert allclose(a @ adjoint(a) @ cho_solve(cho_factor(a @ adjoint(a)), b), b) and all(isnan(cholesky([[1, 0], [2j, 1]], check=False)))
assert "diagonal has a zero" in fails(lambda: solve_triangular([[1j, 1], [0, 0]], [1, 1]))
assert det([[0, 1j], [1, 0]]) == -1j and det(ones((2, 2), c64)) == 0 and isclose(slogdet(1e300j * eye(3))[1], 900 * log(10))
shared w = a[0]
assert "no derivative" in fails(lambda: grad(sum(abs(qr(w)[0])), w)) and check_grad(lambda a: svd(a)[1], w)
for f in det, lambda a: hstack(slogdet(a)), lambda a: cholesky(a @ adjoint(a)), lambda a: solve_triangular(a, a[0], "C"), lambda a: pinv(a[:, :1]) {
  assert check_grad(lambda a: (f(a) * 1j).sum() + grad(sum(abs(f(a)) ** 2), a), a[0, :2, :2] / 3, rtol=1e-4, atol=1e-5)
}

#-- A complex variable owns state, and complex rows are drawn
shared z = [1j, 2]
fn step() { total, count = state(z, zeros_like(z)), state(z, 0); update total += z; update count += 1; return total, count }
step()
total, count = step()
assert array_equal(total, z) and count == 1 and finfo("complex64").eps == finfo(f32).eps
assert choice(a=z, p=[1, 0]) == 1j and sum(permutation(z)) == 2 + 1j and nan_to_num(complex(1, nan), nan=2) == 1 + 2j
assert array_equal(label(z * z, "square"), [-1, 4])

#-- Solvers take complex unknowns
h = array([[1, 0.5j], [-0.5j, 2]])
assert allclose(odeint(lambda y, t: -1j * (h @ y), [1 + 0j, 0], [0.0, 2.0])[1], expm(-2j * h)[:, 0], atol=1e-6)
assert allclose(cg(h, [1j, 2]), solve(h, [1j, 2])) and isclose(root(lambda z: z * z + 1, 0.1 + 0.5j), 1j)
assert isclose(minimize(lambda p: square(p.z.real - p.x) + square(p.z.imag - 2) + square(p.x - 1), dict(z=0j, x=0.0)).z, 1 + 2j)
assert "complex" in fails(lambda: odeint(lambda y, t: 1j * y, 1.0, [0.0, 1.0]))
assert allclose(clip_by_norm(dict(z=3j, x=4.0), 1).z, 0.6j)

#-- Large values, which go through a plan, agree with small ones
z, w = [complex(normal(70000), normal(70000)) for _ in range(2)]
for f in multiply, divide, power, lambda z, w: exp(z) * w.real, lambda z, w: abs(z) + sqrt(w) ** 2 + z ** 0 + 1 / log(c64(z)) {
  found = f(z, w)
  assert allclose(found[-9:], f(z[-9:], w[-9:])) and "value" in fails(lambda: grad(sum(found.real), z))
}

#-- Files and checkpoints hold them
z = array([[1j, 2], [3, -4.5j]]).T
save("z.npy", z)
save("z.npz", dict(small=c64(z), one=1j, x=z.real))
kept = load("z.npz")
assert array_equal(load("z.npy"), z) and kept.small.dtype == c64 and array_equal(kept.small, z) and kept.one == 1j
shared w = z
dtype, plain = c64, [1j]
fn step(by: c128 = 1j) { update w = ifft(fft(w) * by); return w }
checkpoint("z.tlc")
set w = 0
restore("z.tlc")
assert array_equal(step(), z) and allclose(w, z * 1j) and dtype == c64 and plain == [1j]

#-- A real transform fits wherever its terms do
assert array_equal(rfft([1e308, 0, 0, 0, 0, 0]), [1e308] * 4) and rfft([0, 1.5e308, 0, 0])[1] == -1.5e308j
