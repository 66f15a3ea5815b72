# A variable's dtype and shape come from its value and are fixed. `set` broadcasts, and takes an operator.
input a, b: f32[n, 4]
shared w = zeros((4, 5), dtype=f32)
set w = 0.5; set w += 1.5; set w -= 1; set w *= 6; set w /= 2
set w[:, 0] += 1
assert w.dtype == a.dtype == b.dtype == f32 and array_equal(w[0], [4, 3, 3, 3, 3])
set w = zeros((5, 5))
#! (4, 5)

# A whole write of the same rank may change a `?`.
shared m: f64[?, ?] = zeros((3, 2))
set m = ones((1, 4))
fn grow() { update m = concatenate([m, m]) }
grow()
set m = 2
assert array_equal(m, full((2, 4), 2))

# Each declaration is a new leaf.
shared w = 1; first = w
shared w = 1
set w = 2
input x: f64; earlier = x
input x: f64
assert first == 1 and len(inputs(x + earlier)) == 2

# Assigning to a variable's name only moves the name, and warns.
shared w = 1.0; kept = w
w = w - 1
#? set w
assert kept == 1

# So is ending a loop over variables by assigning to its name, unless something could read that.
shared a = 1.0; shared b = 2.0
for p in [a, b] { p = p - 1 }
#! set p
fn step() { for p, g in zip([a, b], [1, 2]) { for i in range(2) { }; p -= g } }
#! update p
for p in [a, b] { p = p - 1; kept = p }
assert a == 1 and kept == 1

# Outside a graph, changing a variable or its view by assignment is an error that suggests `set`.
shared w = zeros(2); row = w[:1]
w -= 1
#! set w -=
w[0] = 1
#! set w[0] =
row += 1
#! set row +=
def inside(p) { p -= 1 }
inside(w)
#! set p -=

# A write goes through any chain of views, and the other elements keep their bits.
shared w = full((2, 3), 0.1)
view = cast(w.T, f32).reshape(6)[::2]
set view[0] = 1
fn f() { update cast(w, f16)[1].reshape(3, 1).T[0, 2] = 2 }
f()
assert array_equal(w, [[1, 0.1, 0.1], [0.1, 0.1, 2]])

# Through a cast, `=` rounds to the view's dtype, and `+=` works in the variable's.
shared w = [0.1, 0.1]
set cast(w, f32)[0] = 0.3
set cast(w, f32)[1] += 0.2
assert array_equal(w, [float(f32(0.3)), 0.1 + 0.2])

# Naming a view as its variable was named gives no warning.
shared words = [[1.0, 2.0], [3.0, 4.0]]
words = cast(words, f32)
fn zero_row(z: f32[?]) { update words[0, :] = z }
zero_row([0, 0])
assert array_equal(words, [[0, 0], [3, 4]])

# Any other target is an error that shows where it stopped being a variable.
shared w = ones(2)
doubled = w * 2
whole = cast(w, i32)
#>
set doubled[0] = 0
#! doubled = w * 2
fn f() { update whole = 0 }
#! whole = cast(w, i32)

# Declaring from a cast makes a variable of its own.
shared words = [0.1]; old = words
shared words = cast(words, f32)
set words = 1
assert variables(words)[0].dtype == f32 and old[0] == 0.1
