# Dumps at each stage, identity of structure, and the counters.

def lists(g, *lines, stage="graph") {
  assert dump(g, stage=stage) == "\n".join(lines), dump(g, stage=stage)
}

input x: f64[n, 4]
shared w = zeros((4, 5))
hidden = tanh(x @ w)

# A dump is in the user's terms, with no name of theirs but named lengths.
lists(hidden,
  "%0 = input() : f64[n, 4]",
  "%1 = shared() : f64[4, 5]",
  "%2 = matmul(%0, %1) : f64[n, 5]",
  "%3 = tanh(%2) : f64[n, 5]",
  "return %3")
lists([relu(w) * 2, cast(sum(w, axis=0), f32)],
  "%0 = shared() : f64[4, 5]",
  "%1 = relu(%0) : f64[4, 5]",
  "%2 = multiply(%1, 2.0) : f64[4, 5]",
  "%3 = sum(%0, axis=0) : f64[5]",
  "%4 = cast(%3, f32) : f32[5]",
  "return %2, %4")
lists([1.0, -2, 3], "%0 = constant([1., -2., 3.]) : f64[3]", "return %0")
lists(arange(600).reshape(20, 30), "%0 = constant([[0, 1, 2, ..., 597, 598, 599]]) : i64[20, 30]", "return %0")
assert "# hidden, " in dump(hidden, names=True) and "inspect.tl:9\n" in dump(hidden, names=True)

# Parameters come first, used or not.
fn shift(unused: f32, i: i64) { update w[:, i] += 1 }
lists(shift,
  "%0 = input() : f32",
  "%1 = input() : i64",
  "%2 = shared() : f64[4, 5]",
  "%3 = index(%2, [:, %1]) : f64[4]",
  "update %3 += 1.0",
  "return")

lists(x * (constant(2.0) + 3), "%0 = input() : f64[n, 4]", "%1 = multiply(%0, 5.0) : f64[n, 4]", "return %1", stage="optimized")

# A plan says which lengths it is for, and making one changes nothing.
fn layer(x) = hidden
before = stats()
assert dump(layer, stage="plan").startswith("plan for (f64[8, 4]), with stand-ins")
assert "in place" in dump(shift, stage="plan")
assert (stats().compiles, stats().cache_hits) == (before.compiles, before.cache_hits)
assert not any(w)
layer(ones((3, 4)));
assert stats().compiles == before.compiles + 1
assert dump(layer, stage="plan").startswith("plan for (f64[3, 4]), the lengths of the last call")
layer(ones((3, 4)));
assert (stats().compiles, stats().cache_hits) == (before.compiles + 1, before.cache_hits + 1)

fn fitted(left: f64[?], right: f64[?]) = left @ w @ right
assert dump(fitted, stage="plan").startswith("plan for (f64[4], f64[5])")
fn strided(step: i64) = w[::step]
assert dump(strided, stage="plan").startswith("plan for (i64)\n")
assert dump(w[w > 0], stage="plan").startswith("plan for ()\n")

assert "no format" in fails(lambda: dump(hidden, format="png"))
assert "no stage" in fails(lambda: dump(hidden, stage="late"))
assert "has no graph" in fails(lambda: dump(lists))
assert "a string" in fails(lambda: fingerprint("hidden"))

def alike(a, b) { assert same_graph(a, b) and fingerprint(a) == fingerprint(b), dump(a) + "\n" + dump(b) }
def differ(a, b) { assert not same_graph(a, b) and fingerprint(a) != fingerprint(b), dump(a) }

input a, b: f64[k]
input p, q: f64[m]
input single: f32[k]
shared other = ones((4, 5))
alike(a * b + a, q * p + q)
alike(hidden, tanh(x @ other))
alike(shift, shift given (w = other))
differ(a * b + a, a * b + b)
differ(a + b, a + p)
differ(exp(a), exp(single))
differ(exp(a) - a, a - exp(a))
differ(a + 1, a + 2)
differ(a * 0.0, a * -0.0)
differ(w + w, w + other)
differ([a, exp(a)], [exp(a), a])
differ(softmax(w, axis=0), softmax(w, axis=1))
differ(distinct(a) + distinct(a), distinct(a) * 2)
alike(distinct(a) + distinct(a), distinct(b) + distinct(b))

noise = normal((3,), fresh=True)
alike(noise, normal((3,), fresh=True))
differ(noise + noise, noise + normal((3,), fresh=True))

# A dump shortens a large constant, but identity reads all of it.
large = zeros(100000)
changed = set_subtensor(large[54321], 1)
assert dump(large) == dump(changed)
differ(large, changed)

fn minus(a, b) = a - b
fn swapped(b, a) = a - b
differ(minus, swapped)
fn lower(unused: f32, i: i64) { update w[:, i] -= 1 }
differ(shift, lower)

# A fingerprint may be stored: it is the same in every run.
assert fingerprint(hidden) == "47b9b1f544d0a80c9ccfb437e527477e", fingerprint(hidden)

assert len(inputs(hidden)) == 1 and len(inputs(shift)) == 2 and len(inputs(w)) == 0
assert value(inputs(b - a)[0] given (a = [7.0]))[0] == 7
assert [float(v[0, 0]) for v in variables(other + w)] == [0, 1]
assert len(variables(shift)) == 1 and outputs(shift) == []
alike(outputs(layer), hidden)

# A formula has the parentheses that it needs, and no others.
assert "(a - (b - a)) * -b + (-a) ** (a + b)" in repr((a - (b - a)) * (-b) + (-a) ** (a + b))
assert "tanh(x @ w)[n - 1, ::2]" in repr(hidden[x.shape[0] - 1, ::2])
doubled = a
for i in range(200) { doubled = doubled + doubled }
assert len(repr(doubled)) < 130

# Depth is no limit.
deep = a
for i in range(50000) { deep = tanh(deep) + b }
assert dump(deep, names=True).endswith("return %100001")
differ(deep, tanh(deep))
assert len(str(deep)) < 130
assert stats().nodes > 100000 and stats().bytes >= 2 * 4 * 5 * 8

# A plan tells its slots apart, and what is returned from what is stored.
shared total = zeros(3)
fn add_up(v: f64[3]) { update total += v * [1, 2, 3]; return sum(v) }
plan = dump(add_up, stage="plan")
for line in ["arguments: s", "variables: s", "constants: s", "results: output 0\n"] { assert line in plan, plan }
drawn = dump(add_up, format="json", stage="plan")
for kind in ["input", "variable", "constant"] { assert drawn.count(f'"kind":"{kind}"') == 1, drawn }
assert "," not in drawn.split('"results"')[1], drawn

# Planning does not wait for a loop that never ends on stand-ins.
fn doubling(start: f64) = while_loop(lambda c: c < 10, lambda c: c * 2, start)
plan = dump(doubling, stage="plan")
assert "= loop(" in plan and ("each step" in plan or "on the host" in plan), plan

# A check's message may hold the name of a parameter, so a dump leaves it out.
fn descend(rate: f64) { sgd(sum(total), [total], rate) }
assert "rate" not in dump(descend)

# At zero these are -inf, inf and NaN. Only the one that reaches the result is blamed.
input z: f64[1]
low, high, lost = log(z), 1 / z, sqrt(z - 1)
def blames(result, operation) {
  report = watch(result, [0])
  assert f"It began in `{operation}`" in report, report
}
blames(maximum(low, high), "divide")
blames(minimum(high, low), "log")
blames(max(concatenate([low, high])), "divide")
blames(max(concatenate([low, high, lost])), "sqrt")
blames(sort(concatenate([lost, high, low]))[:1], "log")
blames(sort(concatenate([lost, low, high]))[1], "divide")
blames(cumsum(concatenate([high, lost]))[0], "divide")
blames(cumsum(stack([low, high], axis=1), axis=0)[0, 1], "divide")

# Long constants that differ only where a dump leaves elements out.
dented = arange(100.0)
dented[50] = 0
lines = diff(z + arange(100.0), z + dented).split("\n")
assert lines[0].endswith("# element 50 is 50.0") and lines[1].endswith("# element 50 is 0.0"), lines
