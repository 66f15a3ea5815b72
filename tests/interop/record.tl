# Saves functions with arguments and our results, for check_export.py. The script that uses this
# sets `extension`, and `tolerance` where results are sensitive to rounding.

saved = []
tolerance = 1

# Prints a line of JSON: a number that names the files, a label, and why saving failed if it did.
def record(label, f, arguments, results) {
  number = len(saved)
  saved.append(label)
  refusal = fails(lambda: save(f"{number}.{extension}", f))
  arrays = dict()
  for k, leaf in enumerate(inputs(f)) { arrays[f"input_{k}"] = array(arguments[k], leaf.dtype) }
  for k, result in enumerate(results) { arrays[f"output_{k}"] = array(result) }
  save(f"{number}.npz", arrays)
  print(json(dict(number=number, label=label, refusal=refusal, tolerance=tolerance)))
}

def case(label, f, *arguments) {
  results = f(*arguments)
  record(label, f, arguments, results if len(outputs(f)) > 1 else [results])
}

# As `case`, for a call that is an error. It has no results.
def failing(label, f, *arguments) {
  assert fails(lambda: f(*arguments)) is not None, f"{label} is no error"
  record(label, f, arguments, [])
}
