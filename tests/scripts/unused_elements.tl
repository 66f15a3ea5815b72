# What may fail is checked even where the result needs none of its elements.

shared table = arange(6).reshape(2, 3)
shared nothing = zeros(0, i64)

def replaced(row) {
  row[:] = [7, 8, 9]
  return row
}
def summed_in_loop(row) = scan(lambda total, _: (total + sum(row[:0]) + 1, None), 0, length=20)[0]
uses = [
  (lambda row: sum(row[:0]), 0),
  (lambda row: prod(row[:, None] * nothing, axis=1), [1, 1, 1]),
  (lambda row: all(row[:0] > 0), True),
  (lambda row: sum(row[0] + nothing), 0),
  (lambda row: row[:0] @ nothing, 0),
  (lambda row: (row[:0, None].T @ zeros((0, 2), i64))[0] + 1, [1, 1]),
  (lambda row: concatenate([row[:0], [4]]), [4]),
  (lambda row: cumsum(row[:0]), []),
  (replaced, [7, 8, 9]),
  (summed_in_loop, 20),
]
for number, (use_of, expected) in enumerate(uses) {
  fn picked(i: i64) = use_of(table[i])
  fn divided(i: i64) = use_of(table[0] // i)
  assert array_equal(picked(1), expected) and array_equal(divided(1), expected), f"use {number}"
  assert "out of range" in str(fails(lambda: picked(2))), f"use {number}"
  assert "division by zero" in str(fails(lambda: divided(0))), f"use {number}"
}

fn each_step(picks: i64[n]) = scan(lambda total, i: (total + sum(table[i, :0]), total), 1, picks)[1]
fn each_lane(picks: i64[n]) = vmap(lambda i: sum(table[i, :0]) + 1)(picks)
for f in [each_step, each_lane] {
  assert array_equal(f([0, 1] * 20), [1] * 40)
  assert "out of range" in str(fails(lambda: f([0, 1] * 20 + [2])))
}

fn no_classes(label: i64) = cross_entropy(cast(nothing, f64), label)
assert "labels must be" in str(fails(lambda: no_classes(2)))
