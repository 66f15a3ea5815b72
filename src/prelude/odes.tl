# Differential equations

# The solution of `dy/dt = f(y, t, *args)` at the times `ts`, stacked, from `y0` at `ts[0]`. `y0` is an array or
# a tree. Steps are those of Dormand and Prince's method of order 5, each within `atol + rtol * abs(y)`
# (by default 1.5e-8, or 1e-5 in `f32`) and no longer than `max_step`. Needing over `max_steps` between two
# times, as a stiff equation may, is an error, or NaN from there on with `check=False`.
# >>> shared k = 1.0
# >>> ys = odeint(lambda y, t: -k * y, 1.0, [0, 1, 2])
# >>> round(ys, 5), round(grad(ys[2], k), 5)
# ([1.     , 0.36788, 0.13534], -0.27067)
def odeint(f, y0, ts, *args, rtol=None, atol=None, max_step=None, max_steps=100000, check=True) {
  start, tree, vector = _raveled(y0, "`y0`")
  clock = _float_type(start, _operand(ts))
  ts = asarray(ts, f64)
  assert ts.ndim == 1, f"the times of `odeint` must be a vector, not an array of rank {ts.ndim}"
  ts = _require(ts, ts.shape[0] > 0, "`odeint` needs at least the time of the start")
  gaps = ts[1:] - ts[:-1]
  ts = _require(ts, all(isfinite(ts)) & (all(gaps >= 0) | all(gaps <= 0)), "the times of `odeint` must be finite, and all rise or all fall")
  usual = 1.5e-8 if start.dtype == f64 else 1e-5
  longest = _setting(inf if max_step is None else max_step, "`max_step`")
  limits = {
    "rtol": cast(_setting(usual if rtol is None else rtol, "`rtol`"), start.dtype),
    "atol": maximum(cast(_setting(usual if atol is None else atol, "`atol`"), start.dtype), finfo(start.dtype).tiny),
    "step": _require(longest, longest > 0, "`max_step` must be positive"),
    "steps": _count(max_steps, "`max_steps`"),
  }
  limits = tree_map(stop_gradient, limits)
  call, parameters = _closed(lambda y, t: vector(f(tree(y), cast(t, clock), *args), "what `f` gives"), start, ts[0])
  def solved(slopes, starts, ts) {
    paths, is_done = _dormand_prince(slopes, starts, ts, limits)
    message = "`odeint` could not go on: the equation may be stiff or its solution unbounded, or need a larger `max_steps` (`check=False` gives NaN)"
    return [_require(path, is_done, message) for path in paths] if _shaping(check, "check") else paths
  }
  # Steps that suit the solution need not suit its derivatives, as at an equilibrium. So those are taken
  # of a solution whose steps also follow how it would move with all of its parameters.
  def backward(g, *arguments) {
    start, ts, *own = [distinct(x if _is_expression(x) else _literal(x)) for x in arguments]
    count = start.size + sum([p.size for p in own])
    is_small = not _is_expression(count) and 0 < count <= 16 and all([p.dtype == start.dtype and p.dtype.kind == "f" for p in [start, *own]])
    return (_by_sensitivities if is_small else _through_steps)(call, solved, g, start, ts, own)
  }
  return tree(custom_grad(lambda start, ts, *own: solved(lambda y, t: (call(own, y[0], t),), (start,), ts)[0], backward)(start, ts, *parameters))
}

# The slope of a shift of the state, as the parameters move too.
def _shift_slope(call, own, y, t, shift, moves) {
  y, own = distinct(y), [distinct(p) for p in own]
  return jvp(call(own, y, t), [y, *own], [shift, *moves], "zero")
}

# The gradients for the start, the times and the parameters, by going back through the steps.
def _through_steps(call, solved, g, start, ts, own) {
  moves = [_scale(p) * _pattern(p, k + 1) for k, p in enumerate(own)]
  def slopes(state, t) = (call(own, state[0], t), stop_gradient(_shift_slope(call, own, state[0], t, state[1], moves)))
  ys = solved(slopes, (start, _pattern(start)), ts)[0]
  # It is NaN if the cost reads a time that was not reached, and otherwise zero.
  unknown = sum(primitive("scale", g, where(isnan(ys), ys, zeros_like(ys))))
  return tuple([share + cast(unknown, share.dtype) for share in vjp(ys, [start, ts, *own], g, "zero")])
}

# The same for few unknowns, from a shift for each of them.
def _by_sensitivities(call, solved, g, start, ts, own) {
  flat, parts, _ = _raveled((start, *own), "the unknowns")
  sizes = _scale(flat)
  first, *moves = parts(eye(flat.size, dtype=flat.dtype) * sizes)
  def slopes(state, t) {
    each = vmap(lambda shift, *moves: _shift_slope(call, own, state[0], t, shift, moves))
    return call(own, state[0], t), each(state[1].T, *moves).T
  }
  ys, shifts = solved(slopes, (start, first.T), ts)
  # A time that the cost does not read adds nothing, even if it was not reached.
  def along(x) = primitive("scale", broadcast_to(g, x.shape), x)
  for_start, *for_own = parts(sum(along(moveaxis(shifts, 2, 0)), (1, 2)) / sizes)
  speeds = vmap(lambda y, t: call(own, y, t))(ys, ts)
  for_ts = inc_subtensor(sum(along(speeds), 1)[0], -sum(primitive("scale", speeds[0], for_start)))
  return (for_start, cast(for_ts, f64), *for_own)
}

# How far a parameter is moved. That has a least size, since a small number may have as large a derivative as any.
def _scale(x) = stop_gradient(where(isfinite(x), maximum(abs(x), 1), 1))

# The states at `ts`, and whether all were reached. A state is a tuple: the solution, and perhaps a shift of it
# or a column for each of several. While shifts are finite, their error is kept within ten times the tolerance.
def _dormand_prince(f, starts, ts, limits) {
  start, dtype = starts[0], starts[0].dtype
  end = stop_gradient(ts[-1])
  way = where(end < stop_gradient(ts[0]), -1.0, 1.0)
  def squared(error, size) = sum(square(error / (limits.atol + limits.rtol * size))) / maximum(start.size, 1)
  def step(c) {
    left = way * (end - stop_gradient(c.t))
    h = way * minimum(minimum(c.h, limits.step), left)
    y, ks = _stages(lambda y, i: f(y, c.t + h * _stage_times()[i]), c.y, c.k, cast(h, dtype))
    size = maximum(abs(c.y[0]), abs(y[0]))
    misses = [cast(h, dtype) * miss for miss in _mix(_error_weights(), ks)]
    error = squared(misses[0], size)
    if len(y) > 1 {
      others = square(misses[1] / (10 * (limits.atol + limits.rtol * maximum(abs(c.y[1]), abs(y[1])))))
      error = maximum(error, sum(where(isfinite(others), others, 0)) / maximum(others.size, 1))
    }
    error = stop_gradient(error)
    is_good = (error <= 1) & all(isfinite(y[0]))
    growth = where(is_good | (error > 1), cast(clip(0.9 * exp(-0.1 * log(cast(error, f32))), 0.2, 10), f64), 0.2)
    # The last step ends on the last time, whatever the rounding.
    t = where(abs(h) == left, end + (c.t - stop_gradient(c.t)), c.t + h)
    new = _pick(is_good, {"t": t, "y": y, "k": ks[6]}, {"t": c.t, "y": c.y, "k": c.k})
    return dict(new, h=abs(h) * growth, steps=c.steps + 1, last=(h, c.y, c.k, _mix(_dense_weights(), ks)))
  }
  def interval(carry, target) {
    c, is_alive = carry
    def is_short(c) = way * (target - c.t) > 0
    c = while_loop(lambda c: is_short(c) & is_alive & (c.steps < limits.steps) & (c.t + way * c.h != c.t), step, dict(c, steps=0))
    is_alive = is_alive & ~is_short(c)
    h, *before = c.last
    return (c, is_alive), tuple([where(is_alive, _within_step(target, c.t, h, *part), nan) for part in zip(c.y, c.k, *before)])
  }
  ks = f(starts, ts[0])
  span, size, speed = abs(end - ts[0]), squared(start, abs(start)), squared(ks[0], abs(start))
  h = stop_gradient(where((size > 1e-10) & (speed > 1e-10), minimum(0.01 * sqrt(cast(size / speed, f64)), 0.01 * span), 1e-6 * span))
  h = maximum(h, 1e-14 * abs(stop_gradient(ts[0])))
  last = (array(1, f64), tree_map(subtract, starts, ks), ks, tree_map(zeros_like, ks))
  (_, is_alive), paths = scan(interval, ({"t": ts[0], "y": starts, "k": ks, "h": h, "steps": 0, "last": last}, True), ts)
  return paths, is_alive
}

# The state after a step, and the slopes of its seven stages.
def _stages(f, y, k, h) {
  rows = [
    [1 / 5],
    [3 / 40, 9 / 40],
    [44 / 45, -56 / 15, 32 / 9],
    [19372 / 6561, -25360 / 2187, 64448 / 6561, -212 / 729],
    [9017 / 3168, -355 / 33, 46732 / 5247, 49 / 176, -5103 / 18656],
    [35 / 384, 0, 500 / 1113, 125 / 192, -2187 / 6784, 11 / 84],
  ]
  ks = [k]
  for row in rows {
    state = tree_map(lambda part, rise: part + h * rise, y, _mix(row, ks))
    ks.append(f(state, len(ks)))
  }
  return state, ks
}

def _stage_times() = [0, 1 / 5, 3 / 10, 4 / 5, 8 / 9, 1, 1]

def _error_weights() = [71 / 57600, 0, -71 / 16695, 71 / 1920, -17253 / 339200, 22 / 525, -1 / 40]

def _dense_weights() = [
  -12715105075 / 11282082432, 0, 87487479700 / 32700410799, -10690763975 / 1880347072,
  701980252875 / 199316789632, -1453857185 / 822651844, 69997945 / 29380423,
]

def _mix(weights, ks) {
  def mixed(*parts) {
    total = weights[0] * parts[0]
    for i in range(1, len(weights)) { if weights[i] != 0 { total = total + weights[i] * parts[i] } }
    return total
  }
  return tree_map(mixed, *ks)
}

# The state at a time within the step that ended at `t`, by a polynomial of degree 4.
def _within_step(target, t, h, y, k, y_before, k_before, bulge) {
  back, h = cast((t - target) / h, y.dtype), cast(h, y.dtype)
  rise = y - y_before
  bend = h * k_before - rise
  curve = bend + (1 - back) * (rise - h * k - bend + back * h * bulge)
  return y - back * (rise - (1 - back) * curve)
}
