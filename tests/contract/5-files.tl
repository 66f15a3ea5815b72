# The extension, in any letter case, says what a file holds.
m = array([[1.5, 2], [3, 4]])
for name in ["a.npy", "a.CSV", "a.tsv"] { save(name, m); assert array_equal(load(name), m) }
for name in ["a.NPZ", "a.safetensors"] { save(name, dict(m=m)); assert array_equal(load(name).m, m) }
for name in ["a.txt", "a.tl", "a.Dot", "a.svg"] { save(name, "text\n"); assert load(name) == "text\n" }

# A model is a function of the file's inputs, under their names, with its float arrays as variables.
shared w = [1.0, 2.0]
fn f(second: f64[2], first: f64) = (second * w * 3, first + 1)
for name in ["m.onnx", "m.pb", "m.pbtxt"] {
  save(name, f)
  model = load(name)
  assert array_equal(model([1, 1], 5)[0], [3, 6]) and model(first=5, second=[1, 1])[1] == 6
  assert len(variables(model)) == 1 and load(name, outputs=["output_1"])([1, 1], 5) == 6
}

# What a format cannot hold is an error that names the operation.
input m: f64[2, 2]
save("q.onnx", qr(m)[0])
#! qr

# Other integer types are widened.
#= files/arrays.rs
#= import/onnx.rs

# A table's dialect is detected, its columns are picked by name, and its gaps are NaN.
save("t.csv", "A title\n\nname;mass;count\nelm;1.204,5;\noak;NA;3\n", format="txt")
assert array_equal(load("t.csv", columns=["count", "mass"]), [[nan, 1204.5], [3, nan]], equal_nan=True)
save("u.csv", 'a,b\n"1,204.5",2\n', format="txt")
assert array_equal(load("u.csv"), [[1204.5, 2]])
#= files/tables.rs

# A checkpoint keeps data, graphs, functions, closures, variables and the random state.
data = dict(xs=[1, "a"]); shared w = 1.0; y = w * 2
fn f() { update w += 1 }
def twice(x) = 2 * x
def adder(k) = lambda x: x + k
closure = adder(1)
checkpoint("all.ckpt")
next = uniform(); save("next.npy", next)
:reset
restore("all.ckpt"); f()
assert data.xs == [1, "a"] and y == 4 and twice(2) == 4 and closure(1) == 2 and uniform() == load("next.npy")
