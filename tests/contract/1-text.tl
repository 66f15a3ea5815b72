# A script may open with a byte-order mark, and end its lines in CRLF.
#= command_line.rs a_byte_order_mark_and_crlf_change_nothing

# Names may be in any script, and a comment runs to the end of its line.
größe = 2; θ = 3; 速度 = 4   # print("unseen")
größe * θ * 速度
#> 24

# A no-break space separates words as a plain one does.
 x = 1 + 2
x
#> 3

# Typographic punctuation is refused by name.
print(“a”)
#! “
#! quot
x = ‘a’
#! ‘
1 − 2
#! minus

# A newline or a semicolon ends a statement, but not inside round or square brackets.
a = 1; b = (2 +
  3)
c = [a,
  b]
if a { print(c) }
#> [1, 5]
d = 1 +
2
#! expected

# `else`, `elif` and `given` may open a line.
if False { print(1) }
elif False { print(2) }
else { print(3) }
input x: f64
fn f() { return x }
given (x = 4)
f()
#> 3
#> 4.0

# Numbers and strings are spelled as in Python.
assert [1_000, 0x1f, 0o17, 0b101, 1e3, .5, 5.] == [1000, 31, 15, 5, 1000, 0.5, 5]
assert 'a' "b" == """ab""" and r"\n" == "\\n" and "\x41\u00e9\t" == "Aé" + chr(9)
assert True + True == 2 and not False and None is None

# Strings have Python's common methods.
s = " a,b "
assert s.strip().split(",") == ["a", "b"] and s.lstrip() == "a,b " and s.rstrip() == " a,b"
assert "-".join(["a", "b"]).upper().lower().replace("-", "+") == "a+b"
assert "abc".startswith("a") and "abc".endswith(("x", "c")) and "abc".find("z") == -1
assert "aba".count("a") == 2 and "aba".index("b") == 1 and "a\nb".splitlines() == ["a", "b"]
assert "{} {x:.1f}".format(1, x=2) == "1 2.0" and "%d %s" % (1, "a") == "1 a"
assert "12".isdigit() and "a".isalpha() and " ".isspace() and "7".zfill(3) == "007"
assert "a".ljust(2) + "b".rjust(2) + "c".center(3) == "a  b c " and "abc"[::-1] * 2 == "cbacba"

# An f-string takes format specs, conversions and nested widths.
x, width = 1234.5, 9
print(f"{x:,.2f}|{x:>{width}.1e}|{7:03d}|{0.25:.0%}|{'a'!r}|{width=}|{255:#x}|{{}}")
#> 1,234.50|  1.2e+03|007|25%|'a'|width=9|0xff|{}

# Operators bind as Python's do.
assert -2 ** 2 == -4 and 2 ** 3 ** 2 == 512 and 2.0 ** -1 == 0.5 and 1 + 2 * 3 % 4 == 3
assert 1 | 2 ^ 3 & 4 == 3 and 1 << 2 + 1 == 8 and ~5 == -6 and -7 // 2 == -4 and -7 % 3 == 2
assert 1 < 2 <= 2 != 3 and not 1 > 2 > 1 // 0 and (0 or "a") == "a" and (1 and []) == []
assert 2 in [1, 2] and "c" not in "ab" and [] is not [] and 1 + [1, 2] @ [3, 4] == 12
assert (1 if True else 1 // 0) == 1

# Calls take keywords, defaults and stars.
def f(a, b=2, *rest, last=0) = (a, b, rest, last)
assert f(1) == (1, 2, (), 0) and f(b=3, a=4) == (4, 3, (), 0)
assert f(*[1, 2], *(3, 4), last=5) == (1, 2, (3, 4), 5)
assert [0, *range(1, 3)] == [0, 1, 2] and (lambda x, y=1: x + y)(2) == 3

# Comprehensions, unpacking and augmented assignment.
assert [(i, j) for i in range(3) if i for j in range(i)] == [(1, 0), (2, 0), (2, 1)]
a, (b, c), *d = 1, (2, 3), 4, 5
a += 9; a -= 1; a *= 2; a //= 4; a **= 2; a %= 9; a <<= 2; a >>= 1; a |= 1; a &= 13; a ^= 1; a /= 8
assert (a, b, c, d) == (1.5, 2, 3, [4, 5])
assert False, "why"
#! why

# Operands are evaluated in Python's order: a value before its target, but an augmented target first.
order = []
def noted(x) { order.append(x); return x }
xs = [1, 2]
xs[noted(0)] = noted(5)
xs[noted(1)] += noted(6)
assert order == [5, 0, 1, 6]
def spoil() { xs[0] = 100; return 1 }
xs[0] += spoil()
assert xs[0] == 6
d = dict(k=1)
def reset() { d.k = 100; return 1 }
d.k += reset()
assert d.k == 2

# Loops and their exits.
def first_odd_square_above(n) {
  i = 0
  while True {
    i += 1
    if i % 2 == 0 { continue } elif i * i > n { break }
  }
  for x in [i] { return x * x }
}
first_odd_square_above(30)
#> 49

# Scopes are Python's: assignment makes a name local, and a closure sees later changes.
x = 1
def shadow() { x = 2; return x }
def late() { fs = [lambda: i for i in range(2)]; k = 1; g = lambda: k; k = 2; return fs[0](), g() }
assert shadow() == 2 and x == 1 and late() == (1, 2)
assert [x for x in [5]] == [5] and x == 1
def early() { print(x); x = 3 }
early()
#! `x`

# Tallow's own keywords are still free as names.
update = sigmoid(0); input = 1; shared = 2; fn = 3; set = [4]; use = 5
set[0] += 1
update + input + shared + fn + set[0] + use
#> 16.5

# `use` runs a file in the scope that names it.
save("used.tl", "made = known + 1")
known = 1
use "used.tl"
made
#> 2
def inner(known) { use "used.tl"; return made }
inner(10), made
#> (11, 2)

# Relative paths start at the script's folder, and without a script at the working folder.
#= command_line.rs use_starts_at_the_scripts_folder
#= command_line.rs files_are_found_from_the_script_or_else_from_the_working_folder

# Only an expression outside any block shows, and not if it is None or ends in a semicolon.
1
2;
None
if True { 3 }
#> 1
#= command_line.rs a_script_comes_from_a_file_a_flag_or_a_pipe

# A habit from Python is answered with the spelling here.
import numpy
#! built in
np.sum([1])
#! sum(
T.matrix()
#! input
def f(): return 1
#! {
shared w = 0; w.set_value(1)
#! set w =
