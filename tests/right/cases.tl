# Ordinary programs, each of which must give the right result or the error that its title names.

#-- The best loss so far follows each improvement, or an error that says `value(`
shared w = 4.0
loss = w * w
best, count = inf, 0
for i in range(3) { set w *= 0.5; if loss < best { best = loss; count += 1 } }
assert count == 3

#-- A running total adds each step's loss, or an error that says `value(`
shared w = 0.0
loss = w * w
total = 0
for i in range(3) { set w = i; total += loss }
assert total == 5

#-- A history keeps each step's loss, or an error that says `value(`
shared w = 0.0
history = dict()
for i in range(3) { set w = i; history[i] = w * w }
assert [float(v) for v in history.values()] == [0, 1, 4]

#-- A swap through a temporary swaps, or an error that says `value(`
shared w = [1, 2]
t = w[0]
set w[0] = w[1]
set w[1] = t
assert array_equal(w, [2, 1])

#-- Old weights come back, or an error that says `value(`
shared w = ones(2)
old = w
set w += 1
set w = old
assert all(w == 1)

#-- A write to a loop's name is not lost, or an error that says `p`
params = [ones(2)]
for p in params { p -= 0.5 }
assert params[0][0] == 0.5

#-- A write to a parameter is not lost, or an error that says `return`
def fill(x) { x[0] = 7 }
a = zeros(2)
fill(a)
assert a[0] == 7

#-- Sorting as a statement sorts, or an error that says `sort`
def smallest(z) { z.sort(); return z[0] }
assert smallest(array([3, 1, 2])) == 1

#-- Training reaches the variable that the name now holds, or an error that says `train`
shared w = zeros(2)
params = [w]
loss = sum((w - 3) ** 2)
fn train() { sgd(loss, params, rate=0.5) }
shared w = zeros(2)
train()
assert all(w == 3)

#-- A changed setting is not ignored, or an error that says `settings`
settings = dict(rate=2)
fn f(x: f64) = x * settings.rate
settings["rate"] = 3
assert f(1) == 3

#-- An edited helper is not ignored, or an error that says `act`
def act(x) = tanh(x)
fn f(x: f64) = act(x)
def act(x) = relu(x)
assert f(2) == 2

#-- Whole numbers do not wrap, or an error that says `i64`
assert isclose(6 * 10 ** 23 / 1e23, 6)

#-- A draw in NumPy's order is NumPy's, or an error that says `mean=`
assert len(normal(100, 15, 1000)) == 1000

#-- Dice in NumPy's order are NumPy's, or an error that says `low=`
assert len(randint(1, 7, 10)) == 10

#-- A list of integers does not make pixels wrap
p = array([200, 200], dtype=u8)
assert convolve(p, [1, 1])[1] == 400 and p @ [1, 1] == 400

#-- The largest of pairs is a pair, or an error that says `key=`
assert str(max([(0.5, 7), (0.9, 0)])) == "(0.9, 0)"

#-- An axis is not a second number, or an error that says `axis`
assert max(-3.0, axis=0) == -3

#-- Integers are not rounded to half precision first
assert allclose(array([100000]) * array([0.001], dtype=f16), 100, rtol=0.01)

#-- A pair of a given has an effect, or an error that says `a1`
input x: f64
a1 = relu(x); p2 = a1 - 3; a2 = relu(p2)
y = a2 given (a1 = tanh(x), a2 = tanh(p2))
assert isclose(y given (x = 2.0), tanh(tanh(2) - 3))

#-- A gradient counts only the node that was named, or an error that says `distinct`
input x: f64
a = 2 * x; b = 2 * x
assert (grad(3 * a + 5 * b, a) given (x = 1.0)) == 3

#-- Three steps in one call are three steps, or an error that says `sgd`
shared w = 1.0
fn f() { for i in range(3) { sgd(w * w, w, 0.1) } }
f()
assert isclose(w, 0.512)

#-- Weights tied after the step was built take one step on their summed gradient, or an error that says `given`
shared a = [1.0, 2.0]; shared b = [5.0, 5.0]
fn loose() { adam(3 * sum(a) - sum(b), [a, b], 0.1) }
(loose given (b = a))()
assert allclose(a, [0.9, 1.9])

#-- A cost that cannot be computed trains nothing
shared w = ones(3)
fn step(x: f64[n], y: f64[m]) { sgd(sum(w) + sum(x * y), w, 1) }
assert fails(lambda: step(ones(2), ones(3))) is not None and all(w == 1)

#-- The Hessian of hypot on an axis
shared p = [1.0, 0.0]
assert allclose(hessian(hypot(p[0], p[1]), p), [[0, 0], [0, 1]])

#-- A second derivative at a norm's zero is right or NaN
shared z = zeros(2)
h = hessian(cos(norm(z)), z)[0, 0]
assert isnan(h) or h == -1

#-- A gradient through cholesky is symmetric
shared a = [[2.0, 1], [1, 3]]
assert allclose(grad(2 * sum(log(diagonal(cholesky(a)))), a), [[0.6, -0.2], [-0.2, 0.4]])

#-- A norm that fits is given, with its gradient
shared v = array([3e19, 4e19], dtype=f32)
assert isclose(norm(v), 5e19) and allclose(grad(norm(v), v), [0.6, 0.8])

#-- A row that is left out of a product sends no NaN back
data = array([[1, 2], [nan, 1], [3, 4]])
shared w = ones(2)
assert allclose(grad(nansum(data @ w), w), [4, 6])

#-- Half-precision gradients do not stall as they add up
shared w = array(1, dtype=bf16)
shared table = zeros((2, 1), dtype=bf16)
assert isclose(grad(sum(vmap(lambda v: v * w)(full(8192, 0.5, dtype=bf16))), w), 4096, rtol=0.01)
assert isclose(grad(sum(table[zeros(8192, dtype=i64)]), table)[0, 0], 8192, rtol=0.01)

#-- A uniform draw stays below its top
assert all(uniform(200000, low=1, high=2, dtype=bf16) < 2)

#-- Padding takes no share of a pool's gradient
shared x = full((1, 3, 3), -inf)
assert isclose(sum(grad(sum(max_pool2d(x, 3, 2, 1)), x)), 4)

#-- Sums of exponentials in log space
shared x = 1e-20; shared y = -800.0
assert isclose(log(1 - exp(-x)), -46.0517019) and isclose(log(exp(y) + exp(y - 1)), -799.6867383)

#-- A layer that is a closure comes back trained
def linear() { shared w = 1.0; return lambda x: x * w }
model = linear()
fn train() { sgd(model(1.0), variables(model(1.0)), 0.25) }
train()
checkpoint("a.ckpt")
model = linear()
restore("a.ckpt")
assert model(1.0) == 0.75

#-- A saved loop has no stray result
fn f(x: f64[3]) = vmap(lambda t: scan(lambda d, u: (d + u, u * exp(x[0])), t, x)[0])(x)
save("f.pb", f)
assert len(outputs(load("f.pb"))) == 1

#-- A stopped gradient stays stopped in a saved model
fn f(x: f32[n]) = x * stop_gradient(x)
save("f.onnx", f)
input z: f32[n]
assert (grad(sum(load("f.onnx")(z)), z) given (z = [3]))[0] == 3

#-- An input that only lends its fixed shape is not needed
input w: f64[2, 2]; input x, v: f64[2]
fn f(v, x) = vjp(x @ w, w, v)
assert array_equal(f([2, 2], [0, 1]), [[0, 0], [2, 2]])

#-- Still works: a formula stays live through a loop, and a sweep declares anew on each pass
finals, steps = [], []
for rate in [0.25, 0.5] {
  shared w = 1.0
  loss = w * w
  for i in range(2) { set w -= rate * grad(loss, w) }
  finals.append(loss)
  fn step() { update w += rate }
  steps.append(step)
}
assert allclose(finals, [0.0625, 0])
steps[0]()
assert allclose(finals, [0.25, 0])

#-- Still works: a model built in a loop over shared data is trained afterwards, and names are reused
shared data = ones((3, 2))
h, ws = data, []
for layer in range(3) { shared w = eye(2); ws.append(w); h = tanh(h @ w) }
loss = sum(h ** 2)
fn first() { sgd(loss, ws, 0.1); return loss }
loss = sum(h)
fn second() = loss
before = value(sum(h))
for i in range(5) { first() }
assert second() < before and second() == sum(h)

#-- Still works: arrays of integers wrap as NumPy's do, and draws with the shape first
assert (array([2 ** 62]) * 4)[0] == 0
assert len(randint(10, 0, 5)) == 10 and normal((2, 3), 1, 2).shape == (2, 3) and len(normal(5, 0, 1)) == 5
