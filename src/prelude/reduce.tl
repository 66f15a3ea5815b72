# Reducing, sorting and counting

# The total of all elements, or along an axis or a tuple of axes. Booleans and integers give `i64`.
# `keepdims` leaves each reduced axis in place, with length 1. The total starts from `initial`, and
# takes only the elements at which `where` holds. With `start`, it is Python's: the items are added to
# that one by one. After a list, a second argument that cannot be its axis is `start`.
# >>> sum([[1, 2], [3, 4]], axis=0)
# [4, 6]
# >>> sum([[1, 2], [3]], [])
# [1, 2, 3]
def sum(a, axis=None, dtype=None, keepdims=False, initial=None, where=None, *, start=None) = native

# The product of all elements, or along axes. Booleans and integers give `i64`.
# >>> prod([[1, 2], [3, 4]], axis=1)
# [ 2, 12]
def prod(a, axis=None, dtype=None, keepdims=False, initial=None, where=None) = native

# The largest element, of all or along axes; NaN if there is one. Given several scalars, it is the
# largest of them. With `key`, or of strings, tuples or several lists, it is Python's. `default` is the
# answer for no items.
# >>> max([[1, 5], [3, 4]], axis=1)
# [5, 4]
# >>> max(2, 7)
# 7
def max(a, axis=None, *more, keepdims=False, initial=None, where=None, key=None, default=...) = native

# The smallest element, of all or along axes; NaN if there is one. Given several scalars, it is the
# smallest of them. The rest is as for `max`.
# >>> min([[1, 5], [3, 4]], axis=1)
# [1, 3]
# >>> min(2, 7)
# 2
def min(a, axis=None, *more, keepdims=False, initial=None, where=None, key=None, default=...) = native

# Whether some element is nonzero, of all or along axes.
# >>> any([[0, 0], [0, 3]], axis=1)
# [False,  True]
def any(a, axis=None, keepdims=False, *, where=None) = native

# Whether every element is nonzero, of all or along axes.
# >>> all([[1, 2], [0, 3]], axis=1)
# [ True, False]
def all(a, axis=None, keepdims=False, *, where=None) = native

# The index of the first largest element, in the flattened array or along an axis. NaN is largest.
# >>> argmax([3, 9, 9, 1])
# 1
def argmax(a, axis=None, keepdims=False) = native

# The index of the first smallest element, in the flattened array or along an axis. NaN is smallest.
# >>> argmin([3, 1, 9, 1])
# 1
def argmin(a, axis=None, keepdims=False) = native

# Running totals, of the flattened array or along an axis.
# >>> cumsum([1, 2, 3])
# [1, 3, 6]
def cumsum(a, axis=None, dtype=None) = native

# Running products, of the flattened array or along an axis.
# >>> cumprod([2, 3, 4])
# [ 2,  6, 24]
def cumprod(a, axis=None, dtype=None) = native

# `cumsum` along an axis, which only a vector need not name. With `include_initial` it starts from 0.
# >>> cumulative_sum([1, 2, 3], include_initial=True)
# [0, 1, 3, 6]
def cumulative_sum(x, *, axis=None, dtype=None, include_initial=False) = _cumulative(cumsum, 0, x, axis, dtype, include_initial)

# `cumprod` along an axis, which only a vector need not name. With `include_initial` it starts from 1.
# >>> cumulative_prod([2, 3], include_initial=True)
# [1, 2, 6]
def cumulative_prod(x, *, axis=None, dtype=None, include_initial=False) = _cumulative(cumprod, 1, x, axis, dtype, include_initial)

# The elements in rising order along an axis, NaN last; or with `descending`, the other way round.
# >>> sort([3, 1, 2])
# [1, 2, 3]
def sort(a, axis=-1, kind=None, *, stable=None, descending=False) = native

# The indices that sort an array along an axis. Equal elements keep their order.
# >>> argsort([30, 10, 20, 10])
# [1, 3, 2, 0]
def argsort(a, axis=-1, kind=None, *, stable=None, descending=False) = native

# The `k` largest elements along an axis, from the largest down, and their indices; or the smallest,
# from the smallest up. Of equal ones the earlier comes first, and NaN is the largest.
# >>> topk([1, 9, 4, 9, 7], 3)
# ([9, 9, 7], [1, 3, 4])
def topk(x, k, axis=-1, largest=True) {
  plain = _plain_top(x, k, axis, largest)
  if plain is not None { return plain }
  x, k = asarray(x), _integer(k, "`k`")
  assert x.ndim > 0, "`topk` needs an axis to work along, and this is a scalar"
  assert not _is_expression(largest), "`largest` must be True or False, not an expression"
  axis = _axis(axis, x.ndim)
  k = _require(k, (k >= 0) & (k <= x.shape[axis]), "`k` must be from 0 to the length of the axis")
  return _top(x, k, axis, largest)
}

# The average of all elements, or along axes. Integers give `floatx`, and no elements give NaN.
# >>> mean([[1, 2], [3, 5]], axis=0)
# [2. , 3.5]
# @node
def mean(a, axis=None, dtype=None, keepdims=False, *, where=None) {
  plain = _plain_mean(a, axis, keepdims) if dtype is None and where is None else None
  if plain is not None { return plain }
  a = asarray(a, dtype)
  x, count = _widen(_float(a)), _count_along(a, axis, keepdims, where)
  average = _in_range(lambda x: sum(x, axis, None, keepdims, None, where) / count, x, 1)
  return _narrow(average, a) if dtype is None else cast(average, dtype)
}

# The variance: the squared distances from the mean, summed, over their number less `ddof`, which is
# also called `correction`.
# >>> var([1, 2, 3, 4])
# 1.25
# @node
def var(a, axis=None, dtype=None, ddof=0, keepdims=False, *, where=None, correction=None) {
  a, ddof = _float(asarray(a, None if dtype is None else _float_only(dtype, "a variance"))), _corrected(ddof, correction)
  x = _widen(a)
  def spread(d) = sum(square(d), axis, keepdims=keepdims) / _freedom(x, axis, ddof, keepdims, where)
  return _narrow(_in_range(spread, _deviations(x, axis, where), 2), a)
}

# The standard deviation: the square root of `var`. `ddof=1` gives that of a sample.
# >>> std([[1, 3], [2, 8]], axis=1)
# [1., 3.]
# @node
def std(a, axis=None, dtype=None, ddof=0, keepdims=False, *, where=None, correction=None) {
  a, ddof = _float(asarray(a, None if dtype is None else _float_only(dtype, "a standard deviation"))), _corrected(ddof, correction)
  x = _widen(a)
  count = _freedom(x, axis, ddof, True, where)
  return _narrow(_root_of_squares(_deviations(x, axis, where), _axes(axis, a.ndim), keepdims, count), a)
}

# How many elements are nonzero, of all or along axes.
# >>> count_nonzero([0, 3, 0, 4])
# 2
# @node
def count_nonzero(a, axis=None, keepdims=False) = sum(_truth(a), axis, keepdims=keepdims)

# The different elements, sorted; all NaNs count as one. On request the result is a tuple that also
# has where each first occurs, the indices that rebuild `ar` from them, and how often each occurs.
# With an axis, it is the different slices along that, such as rows. Of a list of strings, it is a list.
# >>> items, counts = unique([5, 1, 5, 2], return_counts=True)
# >>> print(items, counts)
# [1 2 5] [1 1 2]
# >>> unique(["sun", "fog", "sun"], return_inverse=True)
# (['fog', 'sun'], [1, 0, 1])
def unique(ar, return_index=False, return_inverse=False, return_counts=False, axis=None) {
  if _is_sequence(ar) and len(ar) > 0 and _is_text(ar[0]) {
    words = {word: None for word in ar}
    assert all([_is_text(word) for word in words]), "`unique` takes numbers or strings, and this list has both"
    words = sorted(words)
    if not (return_index or return_inverse or return_counts) { return words }
    numbers = {word: k for k, word in enumerate(words)}
    return (words, *unique([numbers[word] for word in ar], return_index, return_inverse, return_counts, axis)[1:])
  }
  ar = asarray(ar)
  if axis is not None {
    axis = _axis(axis, ar.ndim)
    _, first, inverse, counts = unique(_row_ranks(moveaxis(ar, axis, 0)), True, True, True)
    extras = [x for x, wanted in zip((first, inverse, counts), (return_index, return_inverse, return_counts)) if wanted]
    return (take(ar, first, axis), *extras) if extras else take(ar, first, axis)
  }
  return _unique(ar, return_index, return_inverse, return_counts, True)
}

# The different elements, sorted. Unlike `unique`, this and the next three count each NaN by itself.
# >>> unique_values([5, nan, 5, nan])
# [ 5., nan, nan]
def unique_values(x) = _unique_apart(x, False, False, False)

# The different elements, and how often each occurs.
# >>> unique_counts([5, 1, 5])
# ([1, 5], [1, 2])
def unique_counts(x) = _unique_apart(x, False, False, True)

# The different elements, and the indices that rebuild `x` from them.
# >>> unique_inverse([5, 1, 5])
# ([1, 5], [1, 0, 1])
def unique_inverse(x) = _unique_apart(x, False, True, False)

# The different elements, where each first occurs, the indices that rebuild `x`, and how often each occurs.
# >>> unique_all([5, 1, 5])
# ([1, 5], [1, 0], [1, 0, 1], [1, 2])
def unique_all(x) = _unique_apart(x, True, True, True)

# How often each of 0, 1, 2 and so on occurs in a vector, or the total of its `weights`. The result
# has at least `minlength` bins.
# >>> bincount([1, 3, 1])
# [0, 2, 0, 1]
# @node
def bincount(x, weights=None, minlength=0) {
  x = _integers(x, "what `bincount` counts")
  assert x.ndim == 1, f"`bincount` takes a vector, not an array of rank {x.ndim}"
  x = _require(x, all(x >= 0), "`bincount` cannot count negative numbers")
  length = max(concatenate([x + 1, full(1, _count(minlength, "`minlength`"), i64)]))
  if weights is None {
    counts = zeros(length, i64)
    return inc_subtensor(counts[x], 1)
  }
  weights = _float(asarray(weights))
  assert weights.ndim == 1, f"the weights must be a vector, not an array of rank {weights.ndim}"
  wide = _same_length(_widen(weights), 0, x.shape[0])
  totals = zeros(length, wide.dtype)
  return _narrow(inc_subtensor(totals[x], wide), weights)
}

# Where each element of `v` would go in the sorted vector `a`: before those equal to it, or with
# `side="right"` after them. `sorter` is the `argsort` of an `a` that is not sorted.
# >>> searchsorted([10, 20, 30], [5, 20, 35])
# [0, 1, 3]
# @node
def searchsorted(a, v, side="left", sorter=None) {
  a, v = _alike([a, v], floats_only=True)
  assert a.ndim == 1, f"`searchsorted` looks in a vector, not in an array of rank {a.ndim}"
  assert side in ("left", "right"), f"`side` is 'left' or 'right', not {side!r}"
  n = a.shape[0]
  if sorter is not None { a = a[_same_length(_integers(sorter, "`sorter`"), 0, n)] }
  most = n
  if _is_expression(n) {
    # The search must suit any length, and find something to read in an empty vector.
    most = 2 ** 40 - 1
    a = concatenate([a, zeros(1, a.dtype)])
  }
  step = 1
  while step <= most { step *= 2 }
  found = _follow(zeros(v.shape, i64), [a, v])
  while step > 1 {
    step //= 2
    probe = found + step
    item = a[minimum(probe, n) - 1]
    passed = ~(item >= v) & (item == item) if side == "left" else (item <= v) | (v != v)
    found = where(passed & (probe <= n), probe, found)
  }
  return found
}

def _unique(ar, return_index, return_inverse, return_counts, equal_nan) {
  flat = ravel(ar)
  order = argsort(flat) if return_index or return_inverse else None
  rising = sort(flat) if order is None else flat[order]
  previous = roll(rising, 1)
  is_first = (_iota(ar.size) == 0) | ((rising != previous) & (previous == previous) if equal_nan else rising != previous)
  starts = nonzero(is_first)[0]
  results = [rising[starts]]
  if return_index { results.append(order[starts]) }
  if return_inverse {
    blank = zeros_like(order)
    results.append(reshape(set_subtensor(blank[order], cumsum(is_first) - 1), ar.shape))
  }
  if return_counts { results.append(concatenate([starts, full(1, ar.size, i64)])[1:] - starts) }
  return results[0] if len(results) == 1 else tuple(results)
}

def _unique_apart(x, *wanted) = unique(x, *wanted) if _is_sequence(x) and len(x) > 0 and _is_text(x[0]) else _unique(asarray(x), *wanted, False)

# The indices of the first `k` in rising or falling order. Equal elements keep theirs in both.
def _first_in_order(x, k, axis, descending) {
  if not descending { return argsort(x, axis)[_at(axis, slice(None, k))] }
  return x.shape[axis] - 1 - flip(argsort(flip(x, axis), axis), axis)[_at(axis, slice(None, k))]
}

def _top(x, k, axis, descending) {
  order = _first_in_order(x, k, axis, descending)
  return take_along_axis(x, order, axis), order
}

def _descending(a, axis, gives_indices) {
  a, axis = _flat_or_axis(a, axis)
  return _first_in_order(a, None, axis, True) if gives_indices else flip(sort(flip(a, axis), axis), axis)
}

def _cumulative(accumulate, initial, x, axis, dtype, include_initial) {
  x = atleast_1d(x)
  assert axis is not None or x.ndim == 1, f"an array of rank {x.ndim} needs an `axis`"
  axis = _axis(0 if axis is None else axis, x.ndim)
  totals = accumulate(x, axis, dtype)
  if not _shaping(include_initial, "include_initial") { return totals }
  return pad(totals, [(int(k == axis), 0) for k in range(x.ndim)], constant_values=initial)
}

def _corrected(ddof, correction) {
  assert correction is None or _is_exactly(ddof, 0), "`ddof` and `correction` are one thing: give only one"
  return ddof if correction is None else correction
}

# A number for each row, which orders the rows as words are ordered, and is equal for equal ones.
def _row_ranks(a) {
  width = _size_along(a, range(1, a.ndim))
  assert not _is_expression(width), "`unique` along an axis needs the other lengths to be known"
  rows, ranks = reshape(a, (len(a), width)), zeros(len(a), i64)
  for k in range(width) {
    places = unique(rows[:, k], return_inverse=True)[1]
    ranks = unique(ranks * len(a) + places, return_inverse=True)[1]
  }
  return ranks
}

# `f(x)`, for an average `f` that is homogeneous of this degree. A value whose total overflows is
# taken again in a larger unit. A graph's terms are scaled when it is lowered, which takes no second pass.
def _in_range(f, x, degree) {
  found = f(x)
  if _is_expression(found) or all(abs(found) < inf) { return found }
  return where(isfinite(found), found, f(x * 2.0 ** (-64 // degree)) * 2.0 ** 64)
}

def _deviations(x, axis, mask) = _picked(x - mean(x, axis, keepdims=True, where=mask), mask, 0)

# The degrees of freedom of a variance.
def _freedom(x, axis, ddof, keepdims, mask) = cast(maximum(_count_along(x, axis, keepdims, mask) - ddof, 0), x.dtype)

# `sqrt(sum(square(x)) / count)`, also where the squares are out of range. Derivatives know this
# spelling, and `hypot`'s, as a root whose scale makes no difference.
def _root_of_squares(x, axes, keepdims, count=None) {
  def root(total) = sqrt(total if count is None else total / count)
  total = sum(square(x), axes, keepdims=True)
  low, high = _safe_squares(total)
  if not _is_expression(total) and all((total >= low) & (total <= high)) {
    size = root(total)
  } else {
    scale = _rescaling(total)
    size = root(sum(square(x * scale), axes, keepdims=True)) / scale
  }
  return size if _shaping(keepdims, "keepdims") else sum(size, axes)
}

# What a native reduction becomes when it is given `initial` or `where`.
def _reduce_from(name, a, axis, dtype, keepdims, initial, mask) {
  a, reduce = asarray(a, dtype), builtin(name)
  if name in ("any", "all") { return reduce(_picked(_truth(a), mask, name == "all"), axis, keepdims) }
  if name in ("sum", "prod") {
    result = reduce(_picked(a, mask, name == "prod"), axis, dtype, keepdims)
    return result if initial is None else (add if name == "sum" else multiply)(result, _initial(initial, result))
  }
  assert initial is not None, f"`where` may pick nothing, so `{name}` needs `initial` with it"
  start = _initial(initial, a)
  # Copies of the start would take shares of the gradient at a tie.
  fill = start if a.dtype.kind != "f" else -inf if name == "max" else inf
  result = reduce(_never_empty(_picked(a, mask, fill), _axes(axis, a.ndim), fill), axis, keepdims=keepdims)
  return (maximum if name == "max" else minimum)(result, start)
}

def _initial(start, like) {
  start = _scalar(start, "`initial`")
  assert like.dtype.kind == "f" or start.dtype.kind != "f", f"`initial` cannot be a float for an array of {like.dtype}"
  return asarray(start, like.dtype)
}

# The array with `fill` wherever the mask, if there is one, does not hold.
def _picked(a, mask, fill) = a if mask is None else where(broadcast_to(_truth(mask), a.shape), a, asarray(fill, a.dtype))

def _count_along(a, axis, keepdims, mask) {
  return _size_along(a, axis) if mask is None else sum(broadcast_to(_truth(mask), a.shape), axis, keepdims=keepdims)
}

# The array with one `fill` along each of these axes that is empty, so that it has a `max`.
def _never_empty(a, axes, fill) {
  widths = [(0, maximum(1 - a.shape[k], 0) if k in axes else 0) for k in range(a.ndim)]
  return a if all([_is_exactly(after, 0) for _, after in widths]) else pad(a, widths, constant_values=fill)
}

# How many elements a reduction along these axes combines.
def _size_along(a, axis) = native

def _plain_mean(a, axis, keepdims) = native

def _plain_top(x, k, axis, largest) = native
