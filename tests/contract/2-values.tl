# A value is computed at once, and never changes.
a = array([1, 2]); b = a + 1
a[0] = 9
assert array_equal(b, [2, 3])
a[5]
#! 5

# Each kind of leaf makes an expression of whatever it meets.
input x: f64
shared w = 1.0
for leaf in [x, w, constant(1.0), normal((), fresh=True)] { assert "tanh" in dump(tanh(leaf + 1)) }

# Lists and tuples are Python's, until an array is needed.
xs = [1] + [2]
xs.append(3)
assert xs == [1, 2, 3] and (1,) + (2,) == (1, 2) and sum(xs) == 6
shared w = [1.0, 2.0]
assert array_equal(tanh([w, 2 * w]), tanh(array([[1, 2], [2, 4]]))) and array_equal(w * (1, 2), [1, 4])

# Strings, None, dtypes and functions can be held and passed, as in a dict.
d = dict(a=1, text="s", none=None, dtype=f32, f=tanh)
assert d["a"] == d.a == 1 and d.f(0) == 0 and zeros(1, d.dtype).dtype == f32 and d.none is None

# Equal structure is one node under any name, and the order of operands is part of it.
input a, b: f64
p = a + b; q = a + b
assert dump(p * q).count("add") == 1 and dump(p * (b + a)).count("add") == 2

# `distinct` keeps a node apart.
input x: f64
one = distinct(x * 2)
assert ((one + x * 2) given (one = 0) given (x = 1)) == 2
assert dump(distinct(x) + distinct(x)).count("distinct") == 2

# An expression follows its variables, and is evaluated wherever a value is needed.
shared w = 1
twice = w * 2
set w = 2
twice
print(twice)
#> 4
#> 4
shared copied = twice; shared stored = 0
set stored = twice
a = zeros(1); a[0] = twice
save("twice.npy", twice)
snapshot = value(twice)
seen = [int(twice), float(twice), len(range(twice)), json(twice), twice and 7, (twice - 4) or 8, not twice]
if twice { set w = 0 }
while twice < 2 { set w += 1 }
assert twice == 2
assert seen == [4, 4, 4, "4", 7, 8, False]
assert array_equal([copied, stored, a[0], load("twice.npy"), snapshot], [4] * 5)

# With an unbound input it shows a type and a formula, and cannot be evaluated.
input left, right: f32[n]
tanh(left) + right
#> f32[n] = tanh(left) + right
value(left + right)
#! `left`
#! `right`

# Three uses of a live expression that wanted a snapshot are errors.
shared w = 1.0
history = []
for i in range(2) { set w += 1; history.append(w * 2) }
#! value(
old = w; set w += 1; w - old
#! value(
set w = old
#! value(

# Assigning to an element, or augmenting, moves the name to a changed copy.
a = zeros(2); b = a; held = [a]
a[0] = 1; a += 1
assert array_equal(a, [2, 1]) and array_equal(b, [0, 0]) and array_equal(held[0], [0, 0])

# Array functions are methods, on values and on expressions.
shared w = [[1.0, 2.0, 3.0]]
for x in [w, value(w)] {
  assert array_equal(x.sum(axis=0), [1, 2, 3]) and x.reshape(3, 1).shape == (3, 1) and x.astype(f32).dtype == f32
  assert array_equal(x.relu().softmax().argmax(), 2) and x.clip(0, 2).norm() == 3
  assert (x.shape, x.ndim, x.size, x.dtype, x.T.shape) == ((1, 3), 2, 3, f64, (3, 1))
}

# A length that is not known yet is an integer expression.
input x: f32[n, 2]
assert x.shape[0].dtype == i64 and (x.size given (x = zeros((3, 2)))) == 6 and x.shape[1] == 2

# The eight dtypes, and their longer names.
pairs = [(bool, "bool"), (u8, "uint8"), (i32, "int32"), (i64, "int64"), (f16, "float16"),
  (bf16, "bfloat16"), (f32, "float32"), (f64, "float64")]
for dtype, name in pairs { assert zeros(1, name).dtype == dtype }
assert [uint8, int32, int64, float16, bfloat16, float32, float64] == [u8, i32, i64, f16, bf16, f32, f64]
input x: float32[2]
assert x.dtype == f32

# `floatx` is f64 until it is changed.
assert floatx == f64 and zeros(1).dtype == f64
config(floatx=f32)
input x: floatx[2]
assert floatx == f32 and x.dtype == f32 and array([1.5]).dtype == f32 and normal(1).dtype == f32
#= command_line.rs floatx_chooses_the_default_float

# In a shape, `?` is free, a name of an integer is that integer, and any other name must agree.
k = 2
fn f(s: f32, a: f32[n, k], b: f32[n, ?], c: f32[?]) = s
assert f(1, zeros((3, 2)), zeros((3, 7)), zeros(9)) == 1
f(1, zeros((3, 5)), zeros((3, 7)), zeros(9))
#! f32[n, 2]
f(1, zeros((3, 2)), zeros((4, 7)), zeros(9))
#! `n`
f([1], zeros((3, 2)), zeros((3, 7)), zeros(9))
#! `s`

# Promotion is otherwise NumPy's.
#= numpy.rs

# Weak numbers take the other operand's precision, also when named.
input x: f32[n]
named = 1 / sqrt(2)
weak = [2.5, [1.5], pi, e, inf, nan, x.shape[0], len(x), ones(2).size, range(3)[1], int(array(2)),
  float(array(2.0)), param("p", 0.5), named, exp(1) * maximum(1, 2), sqrt(x.shape[0]), logaddexp(1, 2),
  clip(1.5, 0, 1), round(1.25, 1), where(True, 1.5, 2), sigmoid(1), relu(1.5), softplus(1), gelu(1), erf(1)]
for number in weak { assert (x * number).dtype == f32 }
assert (x * array(2.0)).dtype == f64 and (ones(1, u8) + 1).dtype == u8

# They are held in 64 bits whatever `floatx` is.
config(floatx=f32)
tenth = 0.1
assert json(tenth * ones(1, f64)) == "[0.1]" and 2 ** 40 + 1 == 1099511627777

# Integers meet half floats in f32, as the two half floats meet, and widen no other float.
for t in [f16, bf16, f32] { assert (ones(1, t) + ones(1, i64)).dtype == f32 and (ones(1, bool) * ones(1, t)).dtype == t }
assert (ones(1, f16) + ones(1, bf16)).dtype == f32

# An integer that has to become a float becomes `floatx`.
for t in [f32, f64] {
  config(floatx=t)
  for n in [ones(2, u8), ones(2, i64), ones(2, bool)] { assert (n / n).dtype == mean(n).dtype == exp(n).dtype == t }
}

# Arrays of integers wrap, and plain integers do not.
assert array(9223372036854775807) + 1 == -9223372036854775807 - 1 and array(255, u8) + 1 == 0
fn f(i: i32) = i * i
assert f(65536) == 0
9223372036854775807 + 1
#! i64

# Dividing an integer by zero, a literal that is too large, and too much memory are errors.
1 // 0
#! zero
fn f(i: i64) = 5 % i
f(0)
#! zero
9223372036854775808
#! i64
zeros(10 ** 15)
#! memory
[0] * 10 ** 15
#! memory

# Broadcasting, with its gradient, also for a length that is 1 only at the call.
fn f(a: f64[?, ?], b: f64[?]) = (a * b, grad(sum(a * b), [a, b]))
product, (da, db) = f([[1], [2]], [1, 10, 100])
assert array_equal(product, [[1, 10, 100], [2, 20, 200]]) and array_equal(da, [[111], [111]]) and array_equal(db, [3, 3, 3])

# A mismatch is found when it is built if it can be, and otherwise at the call, whatever is optimised away.
input two: f64[2]; input three: f64[3]
two + three
#! two + three
input a: f64[?]; input b: f64[?]
s = a + b
hidden = [s * 0, s - s, s ** 0, s[:0], where(True, a, b), zeros_like(s), ones_like(s), s.shape[0], len(s),
  grad(sum(s), a), (a @ b) * 0, stop_gradient(s), s.size]
for y in hidden {
  fn f(a, b) = y
  assert fails(lambda: f([1, 2], [1, 2, 3])) is not None, dump(y)
}

# That holds where the other operand's length makes the result's known.
input a: f64[?]; input b: f64[3]
for y in [zeros_like(a + b), ones_like(tanh(a * b)[:2]), full_like(a @ b, 7), zeros_like(stack([a, b])), grad(sum(a + b), b),
  grad(mean(a - b), b), zeros_like(a.reshape(3))] {
  fn f(a, b) = y
  assert fails(lambda: f([1, 2], [1, 2, 3])) is not None and f([1, 2, 3], [1, 2, 3]).shape == y.shape, dump(y)
}
shared memory = zeros_like(grad(sum(a * b), b))

# A stored value is converted, unless it is a float for an integer or does not fit.
shared w = zeros(1, f32); shared small = zeros(1, u8)
input x: u8
fn f(x) = x
set w = array([0.1]); set small = array(255)
assert w[0] == f32(0.1) and f(array(7)).dtype == u8 and (x given (x = 3)).dtype == u8
for bad in [2.0, array(1.0), 256, array(-1)] {
  def store() { set small = bad }
  assert None not in [fails(store), fails(lambda: f(bad)), fails(lambda: x given (x = bad))]
}

# A stored expression is only widened, and the error shows where it became too wide.
shared narrow = zeros(1, f32); shared wide = ones(1)
fn up() { update wide = narrow }
input x: f32[1]
mixed = narrow * wide
#>
fn down() { update narrow = tanh(mixed) }
#! narrow * wide
x given (x = mixed + 1)
#! narrow * wide

# Every form of NumPy's indexing, with expressions for positions and bounds.
shared m = arange(12).reshape(3, 4); shared i = 1
assert array_equal(m[-1, ::-2], [11, 9]) and m[None, ..., 0].shape == (1, 3) and array_equal(m[[0, 2], [1, 3]], [1, 11])
assert array_equal(m[m > 9], [10, 11]) and array_equal(m[i, i:i + 2], [5, 6]) and array_equal(m[0, ::i + 1], [0, 2])
#= numpy.rs

# Bounds clamp, and a position out of range is reported with the length.
fn f(v: i64[n], i: i64) = v[i]
assert array_equal(arange(3)[-9:9], [0, 1, 2])
f(arange(13), 77)
#! 77
#! 13
arange(13)[[0, -77]]
#! -77
#! 13

# A new position compiles nothing.
fn f(v: i64[n], i: i64, at: i64[2]) = sum(v[i:i + 2]) + v[i] + sum(v[at])
for i in range(5) { f(arange(9), i, [i, 0]) }
assert stats().compiles == 1

# Of repeated positions, `=` keeps the last, and only that has a gradient. The others apply each.
shared v = [1.0, 2.0]
a = ones(2)
assert array_equal(set_subtensor(a[[0, 0]], v), [2, 1]) and array_equal(grad(sum(set_subtensor(a[[0, 0]], v)), v), [0, 1])
a[[1, 1]] *= 3; a[[1, 1]] -= 1; a[[0, 0]] /= 2
assert array_equal(a, [0.25, 7])

# `set_subtensor` and `inc_subtensor` give the whole array, and leave the original.
a = zeros((2, 2))
assert array_equal(set_subtensor(a[0], 1), [[1, 1], [0, 0]]) and array_equal(inc_subtensor(a[[1, 1], 0], 2), [[0, 0], [4, 0]])
assert not any(a)
