# The session in `session.ckpt`, which has every word that version 2 of the format added. That file
# is never written again: each later Tallow must restore it, and then pass `check.tl`.

def linear(start) {
  shared w = start
  calls = 0
  def apply(x) { nonlocal calls; calls += 1; return x * w }
  return (apply, lambda: calls)
}
model, counted = linear(1.0)
def recursive() {
  def factorial(n) = 1 if n < 2 else n * factorial(n - 1)
  return factorial
}
factorial = recursive()
mapped = vmap(model)
steep = custom_grad(lambda a: a, lambda g, a: 7 * g)
log = [1]
add = log.append

options = dict(rate=param("rate", 0.25), step=0)
shared b = 1.0
fn train() { sgd(model(b), variables(model(b)), options.rate) }
k = 1
fn outdated() = k
k = 2
train();
