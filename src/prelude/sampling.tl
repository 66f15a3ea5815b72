# Sampling from a posterior

# Draws from the density `exp(logp(q))` by the No-U-Turn sampler. Each chain starts at `init`, an array or a
# tree, and tunes its step and its mass during `warmup`. The result is a dict: `draws` is a tree like
# `init`, with axes of chains and draws in front; `divergences` counts the draws whose path broke off, and
# `diverging`, `logp` and `steps` tell of each draw; `step_size` is each chain's.
# >>> fit = nuts(lambda q: -sum((q.x - [1, 5]) ** 2) / 2, {"x": zeros(2)}, draws=500, warmup=200, chains=2)
# >>> fit.draws.x.shape, round(mean(fit.draws.x, (0, 1)))
# ((2, 500, 2), [1., 5.])
def nuts(logp, init, *, draws=1000, warmup=1000, chains=4, target_accept=0.8, max_depth=10) {
  start, tree, vector = _raveled(init, "`init`")
  draws, chains = _count(draws, "`draws`"), _count(chains, "`chains`")
  warmup, max_depth = [_shaping(_count(n, f"`{name}`"), name) for n, name in [(warmup, "warmup"), (max_depth, "max_depth")]]
  assert 1 <= max_depth <= 30, "`max_depth` must be from 1 to 30"
  target = _scalar(target_accept, "`target_accept`")
  target = _require(cast(target, f64), (target > 0) & (target < 1), "`target_accept` must lie between 0 and 1")
  density = _with_slope(lambda x: _float(_scalar(logp(tree(x)), "what `logp` gives")), start)
  def point(x, is_checked=False) {
    level, slope = density(x)
    if not is_checked { level, slope = _unchecked((level, slope)) }
    return {"x": x, "logp": cast(level, f64), "slope": slope}
  }
  def chain(_) {
    first = point(start, True)
    first["x"] = _require(start, isfinite(first.logp) & all(isfinite(first.slope)), "`logp` and its gradient must be finite at `init`")
    return _chain(point, first, draws, int(warmup), target, int(max_depth))
  }
  xs, levels, steps, diverging, step_size = _without_derivative(vmap(chain)(arange(chains)))
  divergences = sum(diverging)
  if not _is_expression(divergences) and divergences > 0 {
    _warn(f"{divergences} of {diverging.size} draws diverged, which can bias them: raise `target_accept`, or give the model other parameters")
  }
  return {"draws": tree(xs), "divergences": divergences, "diverging": diverging, "logp": levels, "steps": steps, "step_size": step_size}
}

# How far chains are from agreeing: near 1 if they do, and over 1.01 if not. It is the split R-hat of the
# ranks, or of the distances from the median if that is larger. The axes are chains, draws and any others.
# >>> rhat(normal((4, 1000))) < 1.01, rhat(normal((4, 1000)) + [[0], [0], [0], [3]]) < 1.01
# (True, False)
def rhat(draws) = _of_each_quantity(lambda x: maximum(_spread_ratio(_normal_scores(x)), _spread_ratio(_normal_scores(abs(x - median(x))))), draws, "rhat")

# The number of independent draws that would tell as much of the bulk of the distribution: the
# effective sample size of the ranks. The axes are chains, draws and any others.
# >>> round(ess(normal((4, 1000))) / 4000), round(ess(repeat(normal((4, 100)), 10, axis=1)) / 400)
# (1.0, 1.0)
def ess(draws) = _of_each_quantity(lambda x: _effective_size(_normal_scores(x)), draws, "ess")

def _warn(message) = native

# These expressions, in which whatever has a `check=False` gives NaN where it would fail.
def _unchecked(expressions) = native

def _without_derivative(results) {
  def refuse(g, x) = _require(g, any(isnan(g)) & False, "the draws of `nuts` have no derivative: wrap them in `stop_gradient`")
  return [custom_grad(lambda x: x, refuse)(x) if x.dtype.kind == "f" else x for x in results]
}

def _chain(point, first, draws, warmup, target, max_depth) {
  dtype = first.x.dtype
  def iterate(c, flags) {
    path = _trajectory(point, c.at, c.scale, cast(exp(c.tuning.log_step), dtype), max_depth)
    is_warm, is_last, ends_window = flags[0], flags[1], flags[2]
    tuning = _tuned(c.tuning, path.acceptance, target)
    moments = _with_draw(c.moments, stack([path.chosen.x, path.chosen.slope]))
    tuning["log_step"] = where(is_last, tuning.mean_log_step, tuning.log_step)
    new = {
      "scale": cond(ends_window, _adapted_scale(moments, c.scale), c.scale),
      "tuning": _pick(ends_window, _new_tuning(0.5), tuning),
      "moments": _pick(ends_window, _no_moments(first.x), moments),
    }
    return dict(cond(is_warm, new, {name: c[name] for name in new}), at=path.chosen), (path.chosen.x, path.chosen.logp, path.steps, path.has_diverged)
  }
  start = {"at": first, "scale": eye(first.x.size, dtype=dtype) if _is_dense(first.x) else ones_like(first.x), "tuning": _new_tuning(0.1), "moments": _no_moments(first.x)}
  last, rows = scan(iterate, start, concatenate([_warmup_flags(warmup), zeros((draws, 3), bool)]))
  return (*[row[warmup:] for row in rows], exp(last.tuning.log_step))
}

def _pick(is_first, first, second) = tree_map(lambda a, b: where(is_first, a, b), first, second)

# For each draw of the warm-up: that it is one, that it is the last, and that it ends a window from which
# the mass is estimated. Windows double, and the last stretch tunes only the step.
def _warmup_flags(warmup) {
  flags = zeros((warmup, 3), bool)
  flags[:, 0] = True
  flags[-1:, 1] = True
  stop = warmup - max([warmup // 8, 20])
  end, width = 0, 10
  while end + width <= stop {
    end = stop if end + 3 * width > stop else end + width
    flags[end - 1, 2] = True
    width *= 2
  }
  return flags
}

def _new_tuning(step) = tree_map(lambda x: array(x, f64), {"count": 0, "shortfall": 0, "log_step": log(step), "mean_log_step": log(step), "centre": log(2 * step)})

# Nesterov's dual averaging, with Hoffman and Gelman's constants.
def _tuned(tuning, acceptance, target) {
  count = tuning.count + 1
  shortfall = tuning.shortfall + (target - acceptance - tuning.shortfall) / (count + 10)
  log_step = tuning.centre - 20 * sqrt(count) * shortfall
  mean_log_step = tuning.mean_log_step + (log_step - tuning.mean_log_step) / sqrt(count * sqrt(count))
  return dict(tuning, count=count, shortfall=shortfall, log_step=log_step, mean_log_step=mean_log_step)
}

# Whether the mass is a full matrix. With more parameters it would cost more than a gradient, and need a longer warm-up.
def _is_dense(x) = not _is_expression(x.size) and 1 < x.size <= 24

# The count, the means and the sums of products, of draws and of their gradients.
def _no_moments(x) = (array(0, x.dtype), zeros((2, x.size), x.dtype), zeros((2, x.size, x.size) if _is_dense(x) else (2, x.size), x.dtype))

def _with_draw(moments, x) {
  count, middle, squares = moments
  moved = middle + (x - middle) / (count + 1)
  products = (x - middle) * (x - moved) if squares.ndim == 2 else (x - middle)[:, :, None] * (x - moved)[:, None]
  return count + 1, moved, squares + products
}

# A factor of the inverse mass. For a normal density, the geometric mean of the draws' covariance and the
# inverse of the gradients' is the true covariance, however few they are.
def _adapted_scale(moments, old) {
  count, _, products = moments
  squares = products if old.ndim == 1 else diagonal(products, 0, 1, 2)
  scale = where(squares[1] > 0, sqrt(sqrt(squares[0]) / sqrt(squares[1])), sqrt(squares[0] / (count - 1)))
  if old.ndim == 1 { return where((scale > 0) & isfinite(scale), scale, old) }
  # Where the draws have not gone, both covariances are only this, and the scale stays diagonal.
  ridge, units = eye(len(scale), dtype=f64) * (0.1 * len(scale) / count), cast(outer(scale, scale), f64)
  # The arithmetic and the harmonic mean close in on the geometric one.
  def closer(pair, _) = (((pair[0] + inv(pair[1], check=False)) / 2, (pair[1] + inv(pair[0], check=False)) / 2), None)
  mean = scan(closer, (products[0] / count / units + ridge, products[1] / count * units + ridge), length=20)[0][0]
  factor = scale[:, None] * cast(cholesky(mean, check=False), scale.dtype)
  return where(all(isfinite(factor)) & all(scale > 0), factor, old)
}

# One draw. The path doubles until it turns back, and each point is chosen by its probability.
# Momenta are in units of `scale`, a vector or a matrix. `trees` holds, for each level, the momenta at both ends of a finished
# subtree and their sum; at the top level that is the whole path so far.
def _trajectory(point, at, scale, step, max_depth) {
  momentum = normal(at.x.shape, dtype=at.x.dtype)
  energy = _kinetic(momentum) - at.logp
  def pulled(end) = dict(end, pull=end.slope @ scale if scale.ndim == 2 else scale * end.slope)
  def leap(s, way) {
    half = s.p + way / 2 * s.end.pull
    end = point(s.end.x + way * (scale @ half if scale.ndim == 2 else scale * half))
    next = pulled(end)
    p = half + way / 2 * next.pull
    change = energy - (_kinetic(p) - end.logp)
    has_diverged = ~(abs(change) < inf) | (change < -1000)
    # Only a chain that is still far from the bulk can gain so much.
    own = where(has_diverged, 0, exp(minimum(change, 600)))
    weight = s.weight + own
    merged = _merged(s.trees, p, s.count)
    luck, coin = _tossed(s.luck)
    return {
      "end": next, "p": p, "count": s.count + 1, "weight": weight, "turned": merged.turned,
      "chosen": _pick(coin * weight < own, end, s.chosen), "trees": merged.trees, "luck": luck,
      "acceptance": s.acceptance + minimum(own, 1), "has_diverged": has_diverged,
    }
  }
  def double(c) {
    luck, side = _tossed(c.luck)
    luck, coin = _tossed(luck)
    flips = side < 0.5
    way, whole = where(flips, -c.way, c.way), c.trees[c.depth]
    (end, p), other = _pick(flips, (c.other, (c.end, c.p)), ((c.end, c.p), c.other))
    first = {
      "end": end, "p": p, "count": c.count, "weight": array(0, f64), "turned": -1, "chosen": c.chosen, "luck": luck,
      "trees": set_subtensor(c.trees[c.depth], stack([other[1], p, whole[2]])), "acceptance": c.acceptance, "has_diverged": False,
    }
    s = while_loop(lambda s: (s.count < 2 * c.count) & (s.turned < 0) & ~s.has_diverged, lambda s: leap(s, way), first)
    # A turn within the new half rules it out. One of the whole path only ends the doubling.
    is_sound = ~s.has_diverged & ((s.turned < 0) | (s.turned == c.depth))
    return {
      "end": s.end, "p": s.p, "other": other, "way": way, "count": s.count, "depth": c.depth + 1, "luck": s.luck,
      "chosen": _pick(is_sound & (coin * c.weight < s.weight), s.chosen, c.chosen), "trees": s.trees,
      "weight": c.weight + s.weight, "acceptance": s.acceptance,
      "has_diverged": s.has_diverged, "is_over": s.has_diverged | (s.turned >= 0),
    }
  }
  first = {
    "end": pulled(at), "p": momentum, "other": (pulled(at), momentum), "way": step, "count": 1, "depth": 0, "chosen": at,
    "trees": broadcast_to(momentum, (max_depth + 1, 3, at.x.size)), "weight": array(1, f64),
    "acceptance": array(0, f64), "has_diverged": False, "is_over": False, "luck": cast(uniform(dtype=f64) * 2 ** 53, i64),
  }
  c = while_loop(lambda c: ~c.is_over & (c.depth < max_depth), double, first)
  return {"chosen": c.chosen, "acceptance": c.acceptance / (c.count - 1), "steps": c.count - 1, "has_diverged": c.has_diverged}
}

# The next state of Knuth's 64-bit congruential generator, and a uniform number from its high bits. One draw
# seeds it for a whole path, since a draw at each step would cost as much as a small model's gradient.
def _tossed(state) {
  state = state * 6364136223846793005 + 1442695040888963407
  return state, cast(state >> 11, f64) / 2 ** 53 + 0.5
}

def _kinetic(p) = cast(sum(p * p), f64) / 2

# Adds the point with this number to the subtrees that it completes, as a binary counter carries.
# `turned` is the level of the halves whose union turns back, or -1.
def _merged(trees, p, number) {
  def turns(a, b, total) = (sum(a * total) <= 0) | (sum(b * total) <= 0)
  def merge(c) {
    first, last, total = [trees[c.level, k] for k in range(3)]
    has_turned = turns(first, p, total + c.total) | turns(first, c.first, total + c.first) | turns(last, p, last + c.total)
    return {"first": first, "total": total + c.total, "level": c.level + 1, "bits": c.bits >> 1, "turned": where(has_turned, c.level, -1)}
  }
  c = while_loop(lambda c: ((c.bits & 1) == 1) & (c.turned < 0), merge, {"first": p, "total": p, "level": 0, "bits": number, "turned": -1})
  return {"trees": set_subtensor(trees[c.level], stack([c.first, p, c.total])), "turned": c.turned}
}

# `measure` of the draws of each element of each leaf, with each chain cut in two. NaN if a draw is NaN.
def _of_each_quantity(measure, draws, name) {
  def of_leaf(x) {
    x = asarray(x, f64)
    assert x.ndim > 0, f"`{name}` needs axes of chains and draws, and this is a scalar"
    if x.ndim == 1 { x = x[None] }
    half = x.shape[1] // 2
    x = _require(x, half >= 2, f"`{name}` needs at least 4 draws in each chain, along the second axis")
    halves = reshape(concatenate([x[:, :half], x[:, x.shape[1] - half:]]), (2 * x.shape[0], half, -1))
    return reshape(vmap(lambda x: where(any(isnan(x)), nan, measure(x)), in_axes=2)(halves), x.shape[2:])
  }
  return tree_map(of_leaf, draws)
}

# The normal quantile of each draw's rank. Ties share theirs.
def _normal_scores(x) {
  ordered = sort(ravel(x))
  ranks = cast(searchsorted(ordered, x, "left") + searchsorted(ordered, x, "right") + 1, f64) / 2
  return ndtri((ranks - 0.375) / (x.size + 0.25))
}

def _variances(x) {
  within = mean(var(x, 1, ddof=1))
  return within, within * (x.shape[1] - 1) / x.shape[1] + var(mean(x, 1), ddof=1)
}

def _spread_ratio(x) {
  within, overall = _variances(x)
  return sqrt(overall / within)
}

# Geyer's estimate: sums of pairs of autocorrelations count while they are positive, and may not rise.
def _effective_size(x) {
  n = x.shape[1]
  spectrum = rfft(x - mean(x, 1, keepdims=True), 2 * n)
  covariances = irfft(mean(square(real(spectrum)) + square(imag(spectrum)), 0), 2 * n)[:n] / n
  within, overall = _variances(x)
  correlations = set_subtensor((1 - (within - covariances) / overall)[0], 1)
  pairs = reshape(correlations[:n - n % 2], (-1, 2))
  def add(c, pair) {
    least = minimum(c[0], maximum(pair[0] + pair[1], 0))
    # Of the first pair that is left out, the even lag still counts once.
    return (least, c[1] + where(least > 0, 2 * least, where(c[0] > 0, maximum(pair[0], 0), 0))), None
  }
  time = scan(add, (array(inf, f64), array(-1, f64)), pairs)[0][1]
  return where(overall > 0, x.size / maximum(time, 1 / log10(x.size)), nan)
}
