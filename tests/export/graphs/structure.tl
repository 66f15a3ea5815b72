# Layers, indices, writes and linear algebra. `case` is as in numbers.tl.

def wave(*shape) = sin(arange(prod(array(shape))) * 1.3).reshape(shape)

for t in [f32, f64] {
  shared w = cast(wave(4, 2, 3, 2), t)
  fn f(x: t[n, 2, h, 6]) = (conv2d(x, w), conv2d(x, w, 2, (1, 2)), conv2d(x, w, padding="same", dilation=(2, 1)), conv2d(x, w[:, :1], groups=2), conv2d(x[0], w))
  case(f"convolutions of {t}", f, cast(wave(2, 2, 7, 6), t))
  fn f(x: t[n, 2, 6, 6]) = grad(sum(avg_pool2d(max_pool2d(tanh(conv2d(x, w, padding=1)), 2), 2, 1) ** 2), [x, w])
  case(f"a convolution's gradient in {t}", f, cast(wave(3, 2, 6, 6), t))
}

shared table: f64[?, 3] = wave(5, 3)
fn f(ids: i64[n, m]) = (table[ids], grad(sum(table[ids] ** 2), table))
case("embeddings", f, [[0, -1, 4], [2, 0, 0]])
case("no embeddings", f, zeros((0, 2), i64))

fn f(x: f64[n], start: i64, stop: i64, step: i64) = (x[start:stop:step], x[start::step], x[:stop:step], x[start:stop:-1], x[::-2])
for bounds in [(1, 4, 2), (-9, 9, 1), (-9, -20, -1), (9, -9, -2), (3, 2 ** 63 - 1, -1), (-2, 0, -1)] {
  case(f"slices {bounds}", f, wave(5), *bounds)
}
case("slices of nothing", f, zeros(0), 0, -1, -1)

fn f(x: f64[n, 3], at: i64[k], v: f64[k]) {
  y, z = x * 1, x * 1
  y[at, 1] *= v
  z[1:, ::-2] /= 3
  return set_subtensor(x[at, 0], v), set_subtensor(x[at], v[:, None]), inc_subtensor(x.T[2, at], v), y, z
}
case("repeated indices", f, wave(4, 3), [1, -3, 0, 1, 3, 0], wave(6) + 2)
case("no indices", f, wave(4, 3), zeros(0, i64), zeros(0))

fn f(x: f64[m, n]) = (x[x > 0], unique(rint(2 * x)), set_subtensor(x[x < 0], 7), bincount(cast(ravel(x) * 2 + 2, i64)))
case("lengths that depend on data", f, wave(3, 4))
case("a mask that takes nothing", f, zeros((2, 2)))
fn f(x: f64[m, n]) = nonzero(x)
case("nothing divided by a length of zero", f, zeros((2, 0)))

fn f(a: f64[?, ?], b: f64[?, ?]) = grad(sum(sin(a * b)), [a, b])
for shapes in [[(2, 3), (2, 3)], [(1, 3), (2, 1)], [(0, 1), (1, 3)]] {
  case(f"broadcasts {shapes} undone", f, wave(*shapes[0]), wave(*shapes[1]))
}

fn f(x: f64[n]) = broadcast_to(x[:, None, None], (2, 1, 2, x.shape[0], 2, 3))
case("six axes", f, wave(2))

fn f(a: f64[b, n, n], y: f64[n]) {
  square = a @ swapaxes(a, 1, 2) + eye(y.shape[0])
  return solve(a, y), inv(a), det(a), *slogdet(a), cholesky(square)
}
case("linear algebra", f, [[[0, 2, 1], [1, 0, -3], [4, 1, 1]], [[2, 1, 0], [1, 3, 1], [0, -1, 1]]], [1, 2, 3])
fn f(a: f64[3, 3]) = (det(a), grad(det(a), a))
case("a regular determinant", f, [[0, 2, 1], [1, 0, -3], [4, 1, 1]])
case("a singular determinant", f, [[1, 2, 3], [2, 4, 6], [1, 0, 1]])

shared count = 3
fn f(x: f64, unused: i32[2]) = (x, x, count, array(2.5), stop_gradient(x))
case("results that are leaves", f, 1.5, [1, 2])

fn f(x: f16[n], flags: bool[n]) = (x * stop_gradient(x), ~flags, cast(stop_gradient(cast(x, bf16)), f32))
case("narrow types through a check and a stopped gradient", f, [1, 2], [True, False])
