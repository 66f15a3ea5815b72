# Loops over a batch that is large enough to be cut into bands of rows, against the same steps on values.

def stepwise(step, carry, xs, reverse) {
  ys = []
  for x in reversed(list(xs)) if reverse else xs { carry, y = step(carry, x); ys.append(y) }
  return carry, stack(ys[::-1] if reverse else ys)
}

def agree(step, init, xs, is_cut, reverse=False) {
  shared start = init
  shared inputs = xs
  fn looped() = scan(step, start, inputs, reverse=reverse)
  for got, want in zip(looped(), stepwise(step, init, xs, reverse)) { assert allclose(got, want) }
  plan = dump(looped, stage="plan")
  # Only the fused engine cuts bands. CUDA has kernels too, and gives the name of each.
  is_fused = ("before each run" in plan or "kernel" in plan) and "  as " not in plan
  assert ("bands of rows" in plan) == (is_cut and is_fused), plan
}

def twice(h) = (h, h)

w = normal((48, 48), std=0.2)
for rows in [32, 37, 131] {
  h, xs = normal((rows, 48)), normal((19, rows, 48))
  each_row, across = normal((rows, 1)), normal((rows, rows), std=0.1)
  for reverse in [False, True] {
    agree(lambda h, x: twice(tanh(h @ w + x)), h, xs, True, reverse)
  }
  agree(lambda h, x: twice(softmax(h @ w * each_row + x)), h, xs, True)
  agree(lambda h, x: twice(concatenate([tanh(h @ w)[:, 8:], x[:, :8]], axis=1)), h, xs, True)
  agree(lambda h, x: twice(tanh(h @ w + mean(x, axis=0))), h, xs, True)

  # In these a row needs the others.
  agree(lambda h, x: twice(tanh(h @ w - mean(h, axis=0) + x)), h, xs, False)
  agree(lambda h, x: twice(tanh(h[::-1] @ w + x)), h, xs, False)
  agree(lambda h, x: twice(tanh(across @ h + x)), h, xs, False)
  agree(lambda h, x: twice(tanh(h @ w + h[0] + x)), h, xs, False)
}

# The loop that a derivative adds is cut too.
shared v = w
xs = normal((12, 37, 48))
def cell(h, x) = twice(tanh(h @ v + x))
looped, unrolled = scan(cell, xs[0], xs)[1], stepwise(cell, xs[0], xs, False)[1]
assert allclose(grad(sum(looped ** 2), v), grad(sum(unrolled ** 2), v))

# A failure in one band is reported at its line, and changes nothing.
shared counts = ones((64, 512), i64)
fn divide(by: i64[?, 64, 512]) {
  update counts = scan(lambda c, d: ((c * 3 + 1) // d, None), counts, by)[0]
}
by = ones((12, 64, 512), i64)
by[7, 60, 3] = 0
assert "// d" in fails(lambda: divide(by))
assert all(counts == 1)
