# Loops and branches. `case` is as in numbers.tl.

def wave(*shape) = sin(arange(prod(array(shape))) * 1.3).reshape(shape)

shared u = wave(3, 3)
fn f(xs: f64[t, b, 3], h: f64[b, 3]) {
  last, all_states = scan(lambda h, x: (tanh(h @ u + x), h), h, xs)
  return last, sum(all_states), *grad(sum(last) + sum(all_states ** 2), [u, h])
}
case("a recurrent network", f, wave(4, 2, 3), wave(2, 3))
case("an empty batch", f, wave(4, 0, 3), wave(0, 3))

fn f(x: f64[n, 2]) = scan(lambda c, r: (c + r, c * r), ones(2), x, reverse=True)
for count in [0, 1, 3] { case(f"{count} steps backward", f, wave(count, 2)) }

fn f(n: i64) = scan(lambda c, _: ((c[1], c[0] + c[1]), c[0]), (0, 1), length=n)[1]
for count in [0, 10] { case(f"{count} steps without an array", f, count) }

fn f(n: i64) = while_loop(lambda c: c[0] != 1, lambda c: (cond(c[0] % 2 == 0, c[0] // 2, 3 * c[0] + 1), c[1] + 1), (n, 0))
for count in [1, 27] { case(f"Collatz from {count}", f, count) }

fn f(x: f64[n, 3]) = vmap(lambda r: while_loop(lambda c: sum(scan(lambda s, v: (s + v * v, s), 0.0, c)[1]) < 9, lambda c: c * 2, r))(x)
case("a loop in the test of a loop in a map", f, wave(3, 3) + 2)

fn f(x: f64[n], i: i64) {
  y = cond(i < x.shape[0], x[i] ** 2, 0.0)
  return y, grad(y, x), cond(i != 0, 12 // i, -1)
}
for i in [0, 2, 99] { case(f"a guard at {i}", f, wave(3), i) }

fn f(x: f64[n], steps: i64[k], i: i64) = scan(lambda c, s: (c + x[i] + cond(s > 0, x[i + 9], 1.0), None), 0.0, steps)[0]
case("what no step reads", f, wave(2), zeros(0, i64), 50)
case("what no branch of a step reads", f, wave(2), [0, 0], 1)

fn f(x: f64[n], flag: bool) = cond(flag, x[1:], concatenate([x, x]))
for flag in [True, False] { case(f"sides of two lengths, {flag}", f, wave(3), flag) }

fn f(x: f64, k: i64) {
  y = x
  for i in range(60) { y = cond(k == i, x * i, y) }
  return y
}
for key in [3, 59, 70] { case(f"a long chain of branches at {key}", f, 1.5, key) }

fn f(x: f64) {
  for i in range(40) { x = cond(x > 0, sin(x) - 0.5, x + 1) }
  return x
}
case("branches in a row", f, 0.3)

fn f(x: f64[3]) = (hessian(sum(scan(lambda c, v: (sin(c * v), c), 1.0, x)[1]), x), jacobian(cumsum(x) * x, x))
case("second derivatives of a loop", f, wave(3) + 1)

fn f(x: f64[3]) = vmap(lambda t: scan(lambda d, u: (d + u, u * exp(x[0])), t, x)[0])(x)
case("an output that is not read", f, wave(3))

fn f(labels: i64[n], flag: bool) = cond(flag, scan(lambda c, k: (c + one_hot(k, 3), None), zeros(3), labels)[0], ones(3))
case("checks that hold", f, [0, 2, 2], True)
case("checks that are not reached", f, [0, 7], False)

clipped = custom_grad(lambda x: x, lambda g, x: clip(g, -1, 1))
fn f(x: f64[n], i: i64) = custom_grad(lambda x: 2 * x, lambda g, x: g * x[i])(clipped(x))
case("rules that a call does not run", f, wave(3), 99)
fn f(x: f64[n]) = custom_grad(lambda x: x > 0, lambda g, x: g)(x)
case("a rule for a result that has no derivative", f, wave(3))
