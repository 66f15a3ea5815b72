# Calls that are errors, and so must fail or give NaN from a saved file. Whoever runs this defines
# `failing(label, f, *arguments)`.

fn f(logits: f32[n, 3], labels: i64[n]) = cross_entropy(logits, labels)
for label in [3, -1] { failing(f"the label {label}", f, ones((2, 3)), [0, label]) }
failing("one label for two rows", f, ones((2, 3)), [0])
fn f(logits: f32[?, 3], labels: i64[?]) = cross_entropy(logits, labels)
failing("one label for two rows of any number", f, ones((2, 3)), [0])
fn f(logits: f32[n, 3], labels: i64[n]) = grad(cross_entropy(logits, labels), logits)
failing("a gradient at a wrong label", f, ones((2, 3)), [0, 3])
fn f(labels: i64[n]) = one_hot(labels, 3, i64)
failing("a wrong label, with no float in the result", f, [3])
fn f(labels: i64[n]) = scan(lambda total, label: (total + one_hot(label, 3), None), zeros(3), labels)[0]
failing("a wrong label in a loop", f, [0, 7, 1])
fn f(label: i64, flag: bool) = cond(flag, one_hot(label, 3), zeros(3))
failing("a wrong label in a branch", f, 3, True)

fn f(a: f32[n], b: f32[n]) = a * b
failing("two lengths of one name", f, [1], [1, 2, 3])
fn f(a: f32[?], b: f32[?]) = average(a, 0, b)
failing("one weight for three", f, [1, 2, 3], [1])
fn f(a: f32[?], b: f32[?]) = scan(lambda c, rows: (c + rows[0] * rows[1], None), f32(0), (a, b))[0]
failing("a loop over two lengths", f, [1], [1, 2, 3])
fn f(x: f32[?], n: i64) = broadcast_to(x, (n,))
failing("a broadcast that shortens", f, [1, 2, 3], 1)
fn f(x: f32[?, 2]) = squeeze(x, 0)
failing("squeezing a longer axis", f, ones((2, 2)))
fn f(x: f32[n]) = split(x, 2)[0]
failing("uneven parts", f, [1, 2, 3])
fn f(n: i64) = ones(n)
failing("a negative length", f, -1)
fn f(n: i64) = scan(lambda c, _: (c + 1, None), 0, length=n)[0]
failing("a negative number of steps", f, -1)

for reduce in [max, min, argmax] {
  fn f(x: f32[n]) = reduce(x)
  failing(f"{reduce} of nothing", f, zeros(0))
}
fn f(x: f32[n], i: i64) = x[i]
for i in [3, -4] { failing(f"the index {i}", f, [1, 2, 3], i) }
fn f(x: f32[n], at: i64[k]) = set_subtensor(x[at], 0)
failing("a write out of range", f, [1, 2, 3], [3])
fn f(x: f32[n], v: f32[k]) = set_subtensor(x[:1], v)
failing("a write of too many", f, [1, 2, 3], [4, 5])
fn f(x: f32[n], step: i64) = x[::step]
failing("a step of zero", f, [1, 2, 3], 0)
fn f(a: i64[n], b: i64[n]) = a ** b
failing("a negative power", f, [2, 2], [1, -1])
for divide in [floor_divide, mod] {
  fn f(a: i64[n], b: i64[n]) = divide(a, b)
  failing(f"{divide} by zero", f, [2], [0])
}

for t in [f32, f64] {
  fn f(x: t[1, c, h, w]) = conv2d(x, ones((2, 1, 3, 3), t), 2)
  failing(f"small images of {t}", f, ones((1, 1, 2, 2)))
  failing(f"spare channels of {t}", f, ones((1, 2, 3, 3)))
  for pool in [max_pool2d, avg_pool2d] {
    fn f(x: t[1, 1, h, w]) = pool(x, 3)
    failing(f"{pool} of small images of {t}", f, ones((1, 1, 2, 2)))
  }
}

fn f(a: f64[2, 2]) = cholesky(a)[0, 0]
failing("a matrix that is not positive", f, [[1, 2], [2, 1]])
fn f(a: f64[2, 2]) = inv(a)[0, 0]
failing("a singular matrix", f, [[1, 2], [2, 4]])
fn f(x: f32[n], rate: f32) = dropout(x, rate)
failing("a rate above 1", f, [1, 2], 1.5)
fn f(x: i64[n]) = bincount(x)
failing("counting a negative number", f, [2, -1])
fn f(x: f64[n], q: f64) = quantile(x, q)
failing("a quantile below 0", f, [1, 2, 3], -0.5)
