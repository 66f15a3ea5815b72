# What Tallow takes from Python. Up to the last section, Python gives the same results.

def refused(f) = fails(f) is not None

# Strings are indexed and measured in characters.
s = "héllo wörld"
assert len(s) == 11 and s[1] == "é" and s[-4] == "ö"
assert s[1:4] == "éll" and s[::-1] == "dlröw olléh" and s[8:2:-2] == "rwo" and s[20:] == ""
assert "abcdef"[::2] == "ace" and "abc"[-9:9] == "abc" and ""[::-1] == ""
assert s.find("w") == 6 and s.rfind("l") == 9 and s.find("l", 4) == 9 and s.find("l", 4, -2) == -1
assert s.index("ö") == 7 and s.count("l") == 3 and "abc".count("") == 4 and "abc".find("", 4) == -1
assert "ab" * 2 == 2 * "ab" == "abab" and "ab" * -1 == "" and "a" + "b" == "ab"
assert "ll" in s and "x" not in s and "" in ""
assert "a" < "ab" < "b" and "Z" < "a"
assert refused(lambda: s[11]) and refused(lambda: s[-12]) and refused(lambda: s[1.0])
assert refused(lambda: "a" + 1) and refused(lambda: "a" * 2.0) and refused(lambda: 1 in "a")
assert refused(lambda: s.index("z")) and refused(lambda: s[::0])

# Splitting and joining
assert " a  b\tc\n".split() == ["a", "b", "c"] and "".split() == [] and "".split(",") == [""]
assert "a,b,,c".split(",") == ["a", "b", "", "c"] and "a,b,c".split(",", 1) == ["a", "b,c"]
assert " a b  c ".split(maxsplit=1) == ["a", "b  c "]
assert " a b  c ".rsplit(None, 1) == [" a b", "c"] and "a.b.c".rsplit(".", 1) == ["a.b", "c"]
assert "a\nb\r\n\nc\n".splitlines() == ["a", "b", "", "c"]
assert "a\r\nb".splitlines(True) == ["a\r\n", "b"]
assert "-".join("abc") == "a-b-c" and ", ".join([]) == ""
assert "a=b=c".partition("=") == ("a", "=", "b=c") and "a=b=c".rpartition("=") == ("a=b", "=", "c")
assert "a".partition("=") == ("a", "", "") and "a".rpartition("=") == ("", "", "a")
assert refused(lambda: "a".split("")) and refused(lambda: ",".join([1]))

# Trimming, padding and case
assert " a ".strip() == "a" and "xyaxy".lstrip("yx") == "axy" and "xyaxy".rstrip("yx") == "xya"
assert "a.tl".removesuffix(".tl") == "a" and "a.tl".removeprefix("b") == "a.tl"
assert "abc".startswith(("x", "ab")) and "abc".endswith("b", 0, 2) and not "abc".startswith("b")
assert "aaa".replace("a", "bc", 2) == "bcbca" and "ab".replace("", "-") == "-a-b-"
assert "é".ljust(3, ".") == "é.." and "é".rjust(2) == " é" and "-5".zfill(4) == "-005"
assert "ab".center(5, "*") == "**ab*" and "a".center(4, "*") == "*a**"
assert "it's a b2b".title() == "It'S A B2B" and "aB cD".capitalize() == "Ab cd"
assert "aß".upper() == "ASS" and "ÉA".lower() == "éa" and "aB".swapcase() == "Ab"
assert "12".isdigit() and not "".isdigit() and not "1.2".isdigit() and "aé".isalpha()
assert "a1".isalnum() and " \n".isspace() and "a1".islower() and not "1".isupper()
assert refused(lambda: "a".upper(1)) and refused(lambda: "a".center(3, "ab"))

# Text of values
assert str([1, 2.0, "a", None, True, (1,), ()]) == "[1, 2.0, 'a', None, True, (1,), ()]"
assert str(dict(a=1, b=["x"])) == "{'a': 1, 'b': ['x']}" and str() == ""
assert repr("it's") == "\"it's\"" and repr("a\n") == "'a\\n'"
assert str(0.1 + 0.2) == "0.30000000000000004" and str(1e16) == "1e+16" and str(1e-5) == "1e-05"
assert str(range(3)) == "range(0, 3)" and str(slice(2)) == "slice(None, 2, None)"

# The three kinds of template
x, name, width = 3.14159, "pi", 7
assert f"{name}={x:.2f}" == "pi=3.14" and f"{name!r:>6}|{{}}" == "  'pi'|{}"
assert f"{x:{width}.1f}" == "    3.1" and f"{1234567:,}" == "1,234,567" and f"{x=}" == "x=3.14159"
assert f"{True} {True:d} {255:#x} {0.5:.0%} {[1, 'a']}" == "True 1 0xff 50% [1, 'a']"
assert f"{'é'!a}" == "'\\xe9'" and format(5, "03d") == "005"
assert "{} {}".format(1, "a") == "1 a" and "{1}{0}{1}".format("a", "b") == "bab"
assert "{a!r:>4}{{{:{}}}}".format(1, 3, a="x") == " 'x'{  1}"
assert "%d%% of %s, %r" % (50.9, "a", "a") == "50% of a, 'a'" and "%s" % [1] == "[1]"
assert "%5.2f|%-4d|%04d|%+.1e|%#x" % (x, 7, -7, 1500, 255) == " 3.14|7   |-007|+1.5e+03|0xff"
assert "%3s|%-3s|%.2s|%c%c" % ("a", "b", "xyz", 65, "b") == "  a|b  |xy|Ab"
assert "%6.3d|%#.3x" % (-7, 10) == "  -007|0x00a"
assert "%(a)s-%(b)03d" % dict(a="x", b=5) == "x-005"
assert refused(lambda: "{} {}".format(1)) and refused(lambda: "{0} {}".format(1, 2))
assert refused(lambda: "{".format()) and refused(lambda: "}".format())
assert refused(lambda: "%d" % "a") and refused(lambda: "%d" % (1, 2)) and refused(lambda: "%" % 1)
assert refused(lambda: f"{name:d}") and refused(lambda: f"{x:d}")

# A list is shared by its names.
xs = [3, 1]
ys = xs
xs.append(2)
xs += (5,)
assert ys == [3, 1, 2, 5] and ys is xs and xs.copy() is not xs and xs[:] == xs
xs.insert(-1, 4)
xs.insert(99, 6)
assert xs.pop() == 6 and xs.pop(0) == 3 and xs == [1, 2, 4, 5]
xs.extend(xs)
xs.remove(2)
xs.reverse()
assert xs == [5, 4, 2, 1, 5, 4, 1] and xs.count(4) == 2 and xs.index(5, 1) == 4
xs.sort(reverse=True)
assert ys == [5, 5, 4, 4, 2, 1, 1]
xs[1:6] = "ab"
xs[-1] += 1
xs[3:1] = [0]
assert xs == [5, "a", "b", 0, 2]
xs[::-2] = range(3)
xs[:] = xs + xs[:1]
assert ys == [2, "a", 1, 0, 0, 2]
xs.clear()
assert ys == [] and not ys
assert [0] * max([1, 2]) == [0, 0] and len(sum([1, 2]) * (7,)) == 3
rows = [[0] * 2] * 2
rows[0][1] = 7
assert rows == [[0, 7], [0, 7]]
assert (1,) + (2,) == (1, 2) and 2 * (1,) == (1, 1) and [1] * 0 == [] and [1] != (1,)
assert [1, 2] < [1, 3] and (1,) < (1, 0) and [1, [2.0]] == [True, [2]] and (2, "a") > (1, "b")
assert 2.0 in [1, 2] and None not in [0] and [1] in [[1]] and (1, 2).index(2) == 1
assert refused(lambda: [].pop()) and refused(lambda: [1][1]) and refused(lambda: [1].remove(2))
assert refused(lambda: [1] + (2,)) and refused(lambda: [1] < ["a"]) and refused(lambda: [].append())

def assign(target, index, item) {
  target[index] = item
}
assert refused(lambda: assign((1,), 0, 2)) and refused(lambda: assign("a", 0, "b"))
assert refused(lambda: assign([1, 2, 3], slice(None, None, 2), [0]))

# Dicts
d = dict([("b", 1), (2, "two")], a=3)
d[(1, "k")] = None
d[2.0] = "again"
assert list(d) == ["b", 2, "a", (1, "k")] and d[2] == "again" and len(d) == 4
assert (1, "k") in d and "z" not in d and d.get("z") is None and d.get("z", 0) == 0
assert d.pop("b") == 1 and d.pop("b", None) is None and d.setdefault("a", 9) == 3
d.setdefault("list", []).append(1)
d.update(dict(a=4), c=5)
assert list(d.values()) == ["again", 4, None, [1], 5] and list(d.items())[0] == (2, "again")
assert dict(a=1, b=2) == dict(b=2, a=1) != dict(a=1) and d.copy() == d and not dict()
assert dict(zip("ab", range(2))) == dict(a=0, b=1)
assert refused(lambda: d["z"]) and refused(lambda: d.pop("z")) and refused(lambda: d[[1]])

def grow_while_looping() {
  for key in d {
    d[str(key) + "!"] = 0
  }
}
assert refused(grow_while_looping)

# Ranges, also at the ends of the integers
top = 9223372036854775807
assert list(range(5, 0, -2)) == [5, 3, 1] and len(range(3, 3)) == 0 and range(10)[-1] == 9
assert range(10)[::-3] == range(9, -1, -3) and range(0) == range(4, 2) and range(3) != [0, 1, 2]
assert 4 in range(0, 10, 2) and 5 not in range(0, 10, 2) and 10 not in range(10)
assert list(range(top - 1, top, 5)) == [top - 1] and range(-top, top)[-1] == top - 1
assert list(range(-top, top, top)) == [-top, 0] and top - 1 in range(top)
assert refused(lambda: range(1, 2, 0)) and refused(lambda: range(1.5))
assert refused(lambda: len(range(-top, top)))

# Built-in functions
assert list(zip("ab", range(top), [5, 6, 7])) == [("a", 0, 5), ("b", 1, 6)] and list(zip()) == []
assert list(zip(*[(1, 2), (3, 4)])) == [(1, 3), (2, 4)]
assert list(enumerate("ab", 1)) == [(1, "a"), (2, "b")] and list(reversed("ab")) == ["b", "a"]
assert sorted([3, 1.5, 2, -1, 9, 0, 4]) == [-1, 0, 1.5, 2, 3, 4, 9]
assert sorted(["bb", "a", "aa", "b"], key=len, reverse=True) == ["bb", "aa", "a", "b"]
assert len(sorted([float("nan") if i % 3 else i for i in range(100)])) == 100
assert int(" -1_000 ") == -1000 and int("0xff", 16) == int("0b11111111", 0) == 255
assert int(-2.7) == -2 and int(True) == 1 and int("z", 36) == 35 and int() == 0
assert float("1_0.5e1") == 105 and float(" -Inf") < -1e308 and str(float(2)) == "2.0"
assert ord("é") == 233 and chr(0x1F600) == "😀" and divmod(-7, 2) == (-4, 1)
assert refused(lambda: list(zip("a", "ab", strict=True))) and refused(lambda: sorted([1, "a"]))
assert refused(lambda: int("1.5")) and refused(lambda: int("1__0")) and refused(lambda: int("--1"))
assert refused(lambda: int(float("nan"))) and refused(lambda: float("x")) and refused(lambda: len(1))
assert refused(lambda: ord("ab")) and refused(lambda: chr(-1)) and refused(lambda: list(3))

# Operators
assert -7 // 2 == -4 and -7 % 3 == 2 and 7 / 2 == 3.5 and -2 ** 2 == -4 and 2 ** 3 ** 2 == 512
assert (0 or "a") == "a" and ([] and 1) == [] and (1 if "" else 2) == 2 and not 1 < 2 > 3
assert 1 | 2 ^ 3 & 4 == 3 and 1 << 3 >> 1 == 4 and ~5 == -6

# Unpacking
a, (b, c) = 1, "xy"
a, b = b, a
first, *middle, last = range(5)
assert (a, b, c) == ("x", 1, "y") and (first, middle, last) == (0, [1, 2, 3], 4)
assert [*"ab", *(1,), 2] == ["a", "b", 1, 2]

def pair(items) {
  left, right = items
  return left
}
assert refused(lambda: pair([1])) and refused(lambda: pair([1, 2, 3]))

# Calls
def collect(a, b=2, *rest, c=3, **more) = (a, b, rest, c, more)
assert collect(1) == (1, 2, (), 3, dict()) and collect(b=0, a=1)[:2] == (1, 0)
assert collect(*range(4), c=0, z=1) == (0, 1, (2, 3), 0, dict(z=1))
assert collect(**dict(a=5))[0] == 5
assert refused(lambda: collect()) and refused(lambda: collect(1, a=1)) and refused(lambda: pair(1, 2))

def remember(item, seen=[]) {
  seen.append(item)
  return len(seen)
}
assert [remember(0), remember(0)] == [1, 2]

def factorial(n) = 1 if n < 2 else n * factorial(n - 1)
def endless(n) = endless(n + 1)
assert factorial(20) == 2432902008176640000 and refused(lambda: endless(0))

# A closure sees its names as they are when it is called.
level = "top"
def shadow() {
  level = "first"
  read = lambda: level
  level = "second"
  return read
}
assert shadow()() == "second" and level == "top"
assert [f() for f in [lambda: i for i in range(3)]] == [2, 2, 2]
assert [f() for f in [lambda i=i: i for i in range(3)]] == [0, 1, 2]
def adder(n) = lambda m: lambda k: n + m + k
assert adder(1)(10)(100) == 111

def read_too_early() {
  copy = level
  level = copy
}
assert refused(read_too_early)

# A comprehension keeps its names to itself, and a loop does not.
i = "kept"
assert [(i, j) for i in range(3) if i for j in range(i)] == [(1, 0), (2, 0), (2, 1)] and i == "kept"
seen = []
for i in range(10) {
  if i % 2 {
    continue
  } elif i > 5 {
    break
  } else {
    seen.append(i)
  }
}
assert seen == [0, 2, 4] and i == 6

# A loop sees what is appended on the way.
queue = [3]
for n in queue {
  if n {
    queue.append(n - 1)
  }
}
assert queue == [3, 2, 1, 0]

def collatz_steps(n) {
  steps = 0
  while True {
    if n == 1 {
      return steps
    }
    n = 3 * n + 1 if n % 2 else n // 2
    steps += 1
  }
}
assert collatz_steps(27) == 111

# Beyond Python: arrays, expressions and limits.
m = arange(4).reshape(2, 2)
assert m.tolist() == [[0, 1], [2, 3]] and m[1, 1].item() == 3 and [r[0] for r in m] == [0, 2]
assert 3 in m and 4 not in m and "abc"[m[0, 1]] == "b" and "a" * m[1, 0] == "aa"
assert str(m) == "[[0 1]\n [2 3]]" and str([m]) == "[[[0, 1],\n  [2, 3]]]"
assert f"{cast(0.1, f32)} {m.sum():03d}" == "0.1 006" and m != None
assert ([1, 2] * 2.0).tolist() == [2, 4] and ([1, 1] + m[1]).tolist() == [3, 4]
assert dict(rate=0.5).rate == 0.5 and f32 == "float32" and f32 != "f64"
assert json([m, nan, -inf, None, True]) == "[[[0, 1], [2, 3]], NaN, -Infinity, null, true]"
assert json(dict(a="é\"\n", b=cast(0.1, f32))) == '{"a": "\\u00e9\\"\\n", "b": 0.10000000149011612}'
assert refused(lambda: m.item()) and refused(lambda: int(m)) and refused(lambda: json(len))

input rows_in: f64[count, 4]
shared w = [1, 2]
shared twin = [1, 2]
assert str(rows_in.shape) == "(count, 4)" and str(tanh(rows_in)) == "f64[count, 4] = tanh(rows_in)"
assert str(w) == "[1 2]" and str([w + 1, rows_in.shape]) == "[[2, 3], (count, 4)]"
assert refused(lambda: [0] * rows_in.shape[0])
assert w in [twin, w] and w not in [twin] and [w] == [w] and [int(k) for k in w] == [1, 2]

cycle = []
cycle.append(cycle)
assert refused(lambda: str(cycle)) and refused(lambda: json(cycle)) and refused(lambda: int(1e19))
for large in [
  lambda: [0] * top,
  lambda: "ab" * top,
  lambda: "a".ljust(top),
  lambda: list(range(top)),
  lambda: enumerate(range(top)),
  lambda: json(range(top)),
] {
  assert "memory" in fails(large)
}

# What the right side writes to an array in a list or a dict is kept.
held = [zeros(2)]
def writes_beside() { held[0][1] = 5; return 1 }
held[0][0] += writes_beside()
assert array_equal(held[0], [1, 5])
assert "one sequence" in fails(lambda: max(3, 4, default=0))
assert max([(0.5, 7), (0.9, 0)], key=tuple) == (0.9, 0)

# A string, a list, a dict and an array change in place only for their sole holder.
text = "a"; same = text; held = dict(text=text, numbers=zeros(1000))
numbers = held.numbers
for i in range(2) { text += "b"; text += text; held["text"] += "c"; held["numbers"][i] = 1 }
assert (text, same, held.text) == ("ababbababb", "a", "acc") and sum(numbers) == 0 and sum(held.numbers) == 2
def beyond() { held["numbers"][1000] = 1 }
assert fails(beyond) is not None and sum(held.numbers) == 2
grid, rows = zeros((40, 100)), []
for i in range(1, 40) { rows.append(grid[i - 1]); grid[i] = rows[-1] + 1; grid[i - 1] = -1 }
assert [row[0] for row in rows] == list(range(39)) and grid[-1, 0] == 39

queue, table = list(range(10)), dict([(i, i * i) for i in range(10)])
for i in [0, 1, 0, 5, 0, 0, 0] { table.pop(queue.pop(i)) }
assert queue == [6, 7, 9] and table.items() == [(6, 36), (7, 49), (9, 81)]
queue.pop(0); queue.insert(0, 1); queue[1:2] = [2, 3]; queue += [4]; table.pop(7); table[7] = 0
assert queue == [1, 2, 3, 9, 4] and [key for key in table] == [6, 9, 7] and len(table.copy()) == 3
