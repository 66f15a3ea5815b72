# Layers on sequences

# `softmax(q @ k.mT * scale) @ v`, for queries `q[..., queries, depth]`, keys `k[..., keys, depth]` and
# values `v[..., keys, width]`. `scale` is by default `1 / sqrt(depth)`. `mask` broadcasts against
# `[..., queries, keys]`: booleans say which keys a query sees, and floats are added to the scores. With
# `causal`, query `i` sees no key after key `i`. A query that sees none gives zeros.
# >>> attention(zeros((3, 2)), zeros((3, 2)), [[2], [4], [9]], causal=True).T
# [[2., 3., 5.]]
# >>> attention(zeros((2, 1)), zeros((2, 1)), [[2], [4]], mask=[[False, True], [False, False]]).T
# [[4., 0.]]
def attention(q, k, v, mask=None, *, causal=False, scale=None) {
  q, k, v = [_float(x) for x in _alike([q, k, v])]
  assert min(q.ndim, k.ndim, v.ndim) >= 2, f"`attention` takes arrays of rank 2 or more, not {q.ndim}, {k.ndim} and {v.ndim}"
  assert not _is_expression(causal), "`causal` must be True or False, not an expression"
  k = _require(k, q.shape[-1] == k.shape[-1], f"the queries have a depth of {_spelled(q.shape[-1])}, and the keys of {_spelled(k.shape[-1])}")
  v = _require(v, k.shape[-2] == v.shape[-2], f"there are {_spelled(k.shape[-2])} keys, and {_spelled(v.shape[-2])} values")
  dtype = _result_type(q, k, v)
  q, k, v = _widen(q), _widen(k), _widen(v)
  scale = 1 / sqrt(maximum(q.shape[-1], 1)) if scale is None else cast(_scalar(scale, "`scale`"), _result_type(q, k))
  operands = [q, k, v]
  if mask is not None {
    mask = _with_rank(asarray(mask), 2)
    assert mask.dtype.kind in "bf", "`mask` holds booleans, or floats to add to the scores: for ones and zeros, write `mask == 1`"
    for axis, length in [(-2, q.shape[-2]), (-1, k.shape[-2])] {
      mask = _require(mask, (mask.shape[axis] == 1) | (mask.shape[axis] == length), "the last axes of `mask` are the queries and the keys, or have length 1")
    }
    operands.append(mask)
  }
  def attend(first, q, k, v, mask=None) = _attended(q @ matrix_transpose(k) * scale, v, mask, first if causal else None)
  # Parts of fewer queries would make products that are too thin to be quick.
  if any([_is_expression(n) or n == 0 for x in operands for n in x.shape]) or q.shape[-2] < 384 { return cast(attend(0, *operands), dtype) }
  scores = prod([*broadcast_shapes(*[x.shape[:-2] for x in operands]), q.shape[-2], k.shape[-2]])
  def work(first, operands) = attend(first, *operands) if scores < 2 ** 24 else _in_blocks(attend, first, operands)
  return cast(_in_quarters(work, *operands) if causal else work(0, operands), dtype)
}

# Earlier queries are not even multiplied with the keys that they cannot see.
def _in_quarters(work, q, k, v, *masks) {
  rows, parts = -(-q.shape[-2] // 4), []
  for first in range(0, q.shape[-2], rows) {
    own, seen = slice(first, first + rows), slice(first + rows)
    cut = [x[..., own if x.shape[-2] > 1 else slice(None), seen] for x in masks]
    parts.append(work(first, [q[..., own, :], k[..., seen, :], v[..., seen, :], *cut]))
  }
  return concatenate(parts, -2)
}

# `first` is the number of the first query, if none sees later keys.
def _attended(scores, v, mask, first) {
  sees = None if first is None else _diagonal_numbers(scores) <= first
  if mask is None { return softmax(scores if sees is None else where(sees, scores, -inf)) @ v }
  if mask.dtype != bool {
    mask = cast(mask, scores.dtype)
    scores, mask = scores + where(mask == -inf, 0, mask), mask != -inf
  }
  sees = mask if sees is None else mask & sees
  sees_any = any(sees, -1, keepdims=True)
  weights = softmax(where(sees, scores, where(sees_any, array(-inf, scores.dtype), 0)))
  return where(sees_any, weights @ v, 0)
}

# A head at a time, and then as many queries as have scores that fit the second cache. A derivative
# computes each block's scores again, and never holds them all.
def _in_blocks(attend, first, operands) {
  rank = max([x.ndim for x in operands])
  if rank > 2 {
    operands = [x[0] if x.ndim == rank and len(x) == 1 else x for x in operands]
    axes = tuple([0 if x.ndim == rank else None for x in operands])
    if 0 not in axes { return _in_blocks(attend, first, operands)[None] }
    return vmap(lambda *own: _in_blocks(attend, first, own), in_axes=axes)(*operands)
  }
  queries = len(operands[0])
  count = -(-queries // max(2 ** 17 // len(operands[1]), 128))
  rows = -(-queries // count)
  axes = [0 if at == 0 or (at == 3 and len(x) > 1) else None for at, x in enumerate(operands)]
  blocks = [x if axis is None else reshape(pad(x, [(0, count * rows - queries), (0, 0)]), (count, rows, -1)) for x, axis in zip(operands, axes)]
  return reshape(vmap(attend, in_axes=(0, *axes))(first + arange(count) * rows, *blocks), (count * rows, -1))[:queries]
}

# Slides filters `w[filters, channels / groups, width]`, unflipped, over signals
# `x[batch, channels, length]`, or over one without the batch axis. The rest is as for `conv2d`, with one
# number where that takes a pair.
# >>> conv1d([[1, 2, 3, 4]], [[[1, 10]]], stride=2)
# [[21, 43]]
def conv1d(x, w, stride=1, padding=0, dilation=1, groups=1) {
  x, w = _alike([x, w])
  assert x.ndim in (2, 3), f"`conv1d` takes [batch, channels, length], not an array of rank {x.ndim}"
  assert w.ndim == 3, f"the filters of `conv1d` are [filters, channels, width], not of rank {w.ndim}"
  def pair(idle, number, what) {
    assert not _is_text(number) and len(_items(number)) == 1, f"{what} must be one number"
    return idle, _items(number)[0]
  }
  if not _is_text(padding) { padding = pair(0, padding, "`padding`") }
  planes = conv2d(x[..., None, :], w[:, :, None], pair(1, stride, "`stride`"), padding, pair(1, dilation, "`dilation`"), groups)
  return planes[..., 0, :]
}
