# TensorFlow's operations that make, rearrange and pick elements.

def Shape(x, *, out_type=i32) = shape_vector(x.shape, out_type)

def ShapeN(*xs, out_type=i32) = [shape_vector(x.shape, out_type) for x in xs]

def Size(x, *, out_type=i32) = cast(product(x.shape), out_type)

def Rank(x) = i32(x.ndim)

def EnsureShape(x, *, shape) {
  if shape is None { return x }
  assert len(shape) == x.ndim, f"the array must have rank {len(shape)}, not {x.ndim}"
  for k, n in enumerate(shape) {
    if n is not None { x = _same_length(x, k, n) }
  }
  return x
}

def Fill(shape, x, *, index_type=i32) = filled(integers(shape), scalar(x))

def ZerosLike(x) = filled(x.shape, array(0, x.dtype))

def OnesLike(x) = filled(x.shape, array(1, x.dtype))

def Range(start, limit, delta) {
  start, limit, delta = scalar(start), scalar(limit), scalar(delta)
  limit = checked(limit, where(delta < 0, limit <= start, limit >= start), "the step of a range leads away from its end")
  return range_of(start, limit, delta, start.dtype, start.dtype)
}

# Draws come from Tallow's generator, whatever the seeds are.
def RandomUniform(shape, *, dtype, seed=0, seed2=0) = uniform(integers(shape), dtype=dtype)

def RandomStandardNormal(shape, *, dtype, seed=0, seed2=0) = normal(integers(shape), dtype=dtype)

def OneHot(indices, depth, on, off, *, axis=-1) = hot(cast(indices, i64), integer(depth, "the depth"), on, off, axis)

def Reshape(x, shape) = reshape(x, integers(shape))

def Transpose(x, order) = transpose(x, fixed(order, "the order of the axes"))

def ExpandDims(x, axis) = expand_dims(x, fixed_axis(axis, x.ndim + 1))

def Squeeze(x, *, squeeze_dims=()) = squeeze(x, squeeze_dims if len(squeeze_dims) > 0 else None)

def BroadcastTo(x, shape) = broadcast_to(x, integers(shape))

def BroadcastArgs(a, b) = shape_vector(common_shape(integers(a), integers(b)), a.dtype)

Tile = tiled

def ReverseV2(x, axes) = flip(x, fixed(axes, "the axes"))

def Roll(x, shifts, axes) = roll(x, integers(shifts), fixed(axes, "the axes"))

def Concat(axis, *xs) = concatenate(xs, fixed_axis(axis, xs[0].ndim))

def ConcatV2(*inputs) = Concat(inputs[-1], *inputs[:-1])

def Pack(*xs, axis=0) = stack(xs, axis)

def part_count(n) {
  assert 0 <= n <= 10000, f"it cannot make {n} parts: the most is 10000"
  return n
}

def Unpack(x, *, num, axis=0) {
  axis = _axis(axis, x.ndim)
  x = _same_length(x, axis, num)
  return [x[_at(axis, k)] for k in range(part_count(num))]
}

def Split(axis, x, *, num_split) {
  axis = fixed_axis(axis, x.ndim)
  return parts(x, axis, [x.shape[axis] // part_count(num_split)] * num_split)
}

# One length may be -1, for what the others leave.
def SplitV(x, lengths, axis, *, num_split) {
  axis, lengths = fixed_axis(axis, x.ndim), integers(lengths)
  assert len(lengths) == num_split, f"there are {len(lengths)} lengths for {num_split} parts"
  rest = x.shape[axis] - joined(add, lengths) - 1
  return parts(x, axis, [_settled(where(n == -1, rest, n)) for n in lengths])
}

def Slice(x, starts, lengths) {
  starts, lengths = integers(starts), integers(lengths)
  assert len(starts) == len(lengths) == x.ndim, f"it needs a start and a size for each of the {x.ndim} axes"
  for k, (start, length, n) in enumerate(zip(starts, lengths, x.shape)) {
    if _is_exactly(start, 0) and _is_exactly(length, -1) { continue }
    length = _settled(where(length == -1, n - start, length))
    x = checked(x, (start >= 0) & (length >= 0) & (length <= n - start), f"the slice goes beyond axis {k}")
    x = with_length(x[_at(k, span(start, start + length, 1))], k, length)
  }
  return x
}

def StridedSlice(x, starts, stops, steps, *, begin_mask=0, end_mask=0, ellipsis_mask=0,
                 new_axis_mask=0, shrink_axis_mask=0) {
  starts, stops, steps = integers(starts), integers(stops), integers(steps)
  assert len(starts) == len(stops) == len(steps), "the starts, ends and strides differ in number"
  index = []
  for k, (start, stop, step) in enumerate(zip(starts, stops, steps)) {
    if ellipsis_mask >> k & 1 {
      index.append(...)
    } elif new_axis_mask >> k & 1 {
      index.append(None)
    } elif shrink_axis_mask >> k & 1 {
      index.append(start)
    } else {
      index.append(span(None if begin_mask >> k & 1 else start, None if end_mask >> k & 1 else stop, step))
    }
  }
  return x[tuple(index)]
}

def pairs_of(table, count) {
  widths = integers(table)
  assert len(widths) == 2 * count, f"it needs a pair of widths for each of {count} axes"
  widths = [checked(width, width >= 0, "a width cannot be negative") for width in widths]
  return list(zip(widths[::2], widths[1::2]))
}

def Pad(x, widths) = padded(x, pairs_of(widths, x.ndim))

def PadV2(x, widths, fill) = padded(x, pairs_of(widths, x.ndim), scalar(fill))

def MirrorPad(x, widths, *, mode) {
  return padded(x, pairs_of(widths, x.ndim), mode=one_of(mode, ("REFLECT", "SYMMETRIC"), "the mode").lower())
}

# TensorFlow counts from the end only in slices.
def from_start(indices) {
  indices = _integers(indices, "the indices")
  return checked(indices, all(indices >= 0), "an index cannot be negative in TensorFlow")
}

def Gather(x, indices, *, validate_indices=True) = x[from_start(indices)]

def GatherV2(x, indices, axis, *, batch_dims=0) {
  axis, indices = fixed_axis(axis, x.ndim), from_start(indices)
  batch = batch_dims + indices.ndim if batch_dims < 0 else batch_dims
  if batch == 0 { return x[_at(axis, indices)] }
  assert 0 < batch <= min(axis, indices.ndim), f"`batch_dims` cannot be {batch_dims} with these ranks and this axis"
  picked = moveaxis(x, axis, batch)[(*places(indices, batch, indices.ndim), indices)]
  return moveaxis(picked, range(indices.ndim, indices.ndim + axis - batch), range(batch, axis))
}

# A bad index is always an error, as it is by default on a CPU.
def strict(policy) = one_of(policy or "DEFAULT", ("DEFAULT", "ERROR"), "`bad_indices_policy`")

def GatherNd(x, indices, *, bad_indices_policy="") {
  strict(bad_indices_policy)
  return gathered_lines(x, from_start(indices))
}

def scattering(how) {
  def Scatter(x, indices, updates, *, bad_indices_policy="") {
    strict(bad_indices_policy)
    return scattered_lines(x, from_start(indices[:, None] if indices.ndim == 1 else indices), updates, how)
  }
  return Scatter
}

TensorScatterUpdate = scattering("none")
TensorScatterAdd = scattering("add")
TensorScatterMax = scattering("max")
TensorScatterMin = scattering("min")

def ScatterNd(indices, updates, shape, *, bad_indices_policy="") {
  blank = filled(integers(shape), array(0, updates.dtype))
  return TensorScatterAdd(blank, indices, updates, bad_indices_policy=bad_indices_policy)
}

# The main diagonal has nothing to align.
def check_main_diagonal(k) {
  assert all([n == 0 for n in fixed(k, "`k`")]), "only the main diagonal is supported"
}

def MatrixDiagV3(x, k, rows, columns, fill, *, align="RIGHT_LEFT") {
  check_main_diagonal(k)
  n = x.shape[-1]
  rows, columns = [_settled(maximum(integer(count, "a matrix's length"), n)) for count in (rows, columns)]
  return where(counting(rows)[:, None] == counting(columns), padded(x, [(0, rows - n)])[..., None], fill)
}

def MatrixSetDiagV3(x, values, k, *, align="RIGHT_LEFT") {
  check_main_diagonal(k)
  along = counting(_settled(minimum(x.shape[-2], x.shape[-1])))
  return set_subtensor(x[..., along, along], values)
}

def MatrixDiagPartV3(x, k, fill, *, align="RIGHT_LEFT") {
  check_main_diagonal(k)
  return diagonal(x, 0, -2, -1)
}

# A negative count keeps the whole triangle.
def MatrixBandPart(x, below, above) {
  below, above = integer(below, "`num_lower`"), integer(above, "`num_upper`")
  if not surely(below < 0) { x = triu(x, _settled(where(below < 0, -x.shape[-2], -below))) }
  return x if surely(above < 0) else tril(x, _settled(where(above < 0, x.shape[-1], above)))
}

# TensorFlow writes a dilated convolution as a plain one between these two.
def SpaceToBatchND(x, blocks, widths) {
  blocks = [_at_least(n, 1, "a block's length") for n in fixed(blocks, "the block shape")]
  rank, rest = len(blocks), x.shape[1 + len(blocks):]
  x = padded(x, pairs_of(widths, rank) + [(0, 0)] * len(rest))
  counts = [n // block for n, block in zip(x.shape[1:], blocks)]
  split_up = reshape(x, (x.shape[0], *[n for pair in zip(counts, blocks) for n in pair], *rest))
  blocks_first = moveaxis(split_up, range(2, 2 * rank + 1, 2), range(rank))
  return reshape(blocks_first, (product([*blocks, x.shape[0]]), *counts, *rest))
}

def BatchToSpaceND(x, blocks, crops) {
  blocks = [_at_least(n, 1, "a block's length") for n in fixed(blocks, "the block shape")]
  rank, rest, batch = len(blocks), x.shape[1 + len(blocks):], x.shape[0] // product(blocks)
  spread = moveaxis(reshape(x, (*blocks, batch, *x.shape[1:])), range(rank), range(2, 2 * rank + 1, 2))
  whole = reshape(spread, (batch, *[n * block for n, block in zip(x.shape[1:], blocks)], *rest))
  return padded(whole, [(-before, -after) for before, after in pairs_of(crops, rank)] + [(0, 0)] * len(rest))
}

