# A `case` that saves a function, loads it and compares the two. Whoever runs it sets `extension`.

def agrees_closely(got, want) {
  if got.dtype != want.dtype or got.shape != want.shape { return False }
  if want.dtype.kind != "f" { return all(got == want) }
  tolerance = 4e-3 if want.dtype == f16 else 2e-4 if want.dtype == f32 else 1e-9
  return all(isclose(cast(got, f64), cast(want, f64), tolerance, tolerance, equal_nan=True))
}

def compare_loaded(f, arguments) {
  save(f"case.{extension}", f)
  loaded = load(f"case.{extension}")
  assert len(outputs(loaded)) == len(outputs(f)), f"it has {len(outputs(loaded))} results"
  got, want = loaded(*arguments), f(*arguments)
  pairs = zip(got, want) if len(outputs(f)) > 1 else [(got, want)]
  for k, (a, b) in enumerate(pairs) {
    assert agrees_closely(array(a), array(b)), f"result {k} is {a!r}, not {b!r}"
  }
}

# It prints only what goes wrong.
def case(label, f, *arguments) {
  problem = fails(lambda: compare_loaded(f, arguments))
  if problem is not None { print(f"{label}: {problem}") }
}

def failing(label, f, *arguments) {
  assert fails(lambda: f(*arguments)) is not None, f"{label} is no error"
  save(f"case.{extension}", f)
  loaded = load(f"case.{extension}")
  if fails(lambda: loaded(*arguments)) is None and not all(isnan(loaded(*arguments))) { print(f"{label}: it has an answer") }
}
