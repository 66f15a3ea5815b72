"""More kinds of case: statistics, curves, and the functions that assemble arrays from others."""

from draft import ALL, NUMBERS, Draft, Unusable
from families import Family, one_axis, reduced_axes
from oracle import names

# Where NumPy's arithmetic has many steps, or its promotion is not ours.
WIDE = ("i32", "i64", "f64")
EXACT = ("i64", "f64")


def with_gaps(d: Draft, shape: tuple[int, ...]) -> str:
    array = d.elements(shape, d.pick("f32", "f64"), special=False)
    for k in range(array.size):
        if d.chance(0.3):
            array.flat[k] = float("nan")
    return d.name(array)


def statistics(d: Draft) -> str:
    d.rounds = True
    shape = d.shape(1, 3)
    rank, axes = len(shape), reduced_axes(d, len(shape))
    match d.pick(*names("masked masked gaps gaps middle middle average cov histogram other")):
        case "masked":
            name = d.pick(*names("sum prod max min any all mean var std"))
            a = d.array(shape, WIDE, special=False)
            mask = d.maybe(f", where={d.array(d.broadcastable(shape), ('bool',))}", 0.8)
            has_start = name in names("sum prod max min")
            return f"{name}({a}{axes}{mask}{d.maybe(', initial=2', 0.8 * has_start)})"
        case "gaps":
            return f"nan{d.pick(*names('sum mean var std max min'))}({with_gaps(d, shape)}{axes})"
        case "middle":
            if 0 in shape or "axis=()" in axes:
                raise Unusable
            is_whole = d.pick(True, False)
            a = d.array(shape, WIDE, False) if is_whole else f"cast({with_gaps(d, shape)}, f64)"
            form = d.pick(
                "median({}", "quantile({}, 0.3", "quantile({}, [1, 0.5]", "percentile({}, 80"
            )
            return f"{d.maybe('nan')}{form.format(a)}{axes})"
        case "average":
            a, axis = d.array(shape, WIDE, False), d.axis(rank)
            lengths = (shape[axis],) if -rank <= axis < rank and d.chance(0.5) else shape
            return f"average({a}, {d.pick(axis, axis, None)}, {d.integers(lengths, 0, 3)})"
        case "cov":
            d.needs_lengths = True
            lengths = d.pick((4,), (2, 3), (3, 2))
            other = d.maybe(f", {d.array(lengths, WIDE, False)}")
            options = d.maybe(", rowvar=False") + d.pick("", ", bias=True", ", ddof=0")
            if d.chance(0.3):
                return f"corrcoef({d.array(lengths, WIDE, False)}{other})"
            return f"cov({d.array(lengths, WIDE, False)}{other}{options})"
        case "histogram":
            bins = d.pick("2", "4", "4, (-1, 1)", "[-2, 0, 0.5, 2]")
            weights = d.maybe(f", weights={d.array(shape, ('f64',), False)}", 0.3)
            a = d.array(shape, WIDE, False)
            return f"histogram({a}, {bins}{weights}{d.maybe(', density=True')})[{d.pick(0, 0, 1)}]"
        case _:
            a = d.array(shape, ("f32", "f64", "i64"))
            return d.pick(
                f"ptp({a}{axes})",
                f"nan_to_num({a}{d.maybe(', nan=3, neginf=-7')})",
                f"digitize({a}, [-1, 0, 0, 2]{d.maybe(', right=True')})",
                f"trunc({a})",
            )


def curves(d: Draft) -> str:
    d.rounds = True
    shape = d.shape(1, 3)
    rank, length = len(shape), d.between(1, 5)

    def vector(n: int) -> str:
        return d.array((n,), EXACT, False)

    match d.pick(*names("interp polyval convolve trapezoid diff hypot other")):
        case "interp":
            ends = d.maybe(", left=7, right=-7")
            places = f"cumsum({d.integers((length,), 1, 2)}) - 3"
            return f"interp({d.array(shape, ('f64',))}, {places}, {vector(length)}{ends})"
        case "polyval":
            d.needs_lengths = True
            return f"polyval({vector(length)}, {d.array(shape, EXACT, False)})"
        case "convolve":
            mode = d.pick("full", "same", "valid")
            return f'convolve({vector(length)}, {vector(d.between(0, 5))}, "{mode}")'
        case "trapezoid":
            axis = d.between(-rank, rank - 1) if rank else 0
            spacing = d.pick("dx=0.5", f"x={vector(shape[axis] if rank else 1)}")
            return f"trapezoid({d.array(shape, EXACT, False)}, {spacing}, axis={axis})"
        case "diff":
            return f"diff({d.array(shape)}{d.pick('', ', 2', ', n=3')}{one_axis(d, rank)})"
        case "hypot":
            return f"hypot({d.array(shape)}, {d.pick(d.weak(), d.array(d.broadcastable(shape)))})"
        case _:
            a = d.array(shape, ("f32", "f64"))
            return f"{d.pick('exp2', 'deg2rad', 'rad2deg')}({a})"


def assembling(d: Draft) -> str:
    shape = d.shape(1, 2)
    rank, length = len(shape), d.length()
    match d.pick(*names("products power join split grid delete isin places order rows")):
        case "products":
            name = d.pick("inner", "kron", "cross")
            shape = (*shape[:-1], 3) if name == "cross" else shape
            other = d.shape(0, 2) if name == "kron" else shape[-1:]
            return f"{name}({d.array(shape, EXACT, False)}, {d.array(other, EXACT, False)})"
        case "power":
            a = d.array((*shape[:1], length, length + d.chance(0.1)), EXACT, False)
            return d.pick(f"matrix_power({a}, {d.between(0, 5)})", f"matrix_rank({a})")
        case "join":
            a, b = d.array(shape), d.array(shape[:1])
            return d.pick(f"column_stack([{a}, {b}])", f"atleast_1d({a})", f"atleast_2d({a})")
        case "split":
            count = d.between(1, 4)
            parts = f"array_split({d.array(shape)}, {count}{one_axis(d, rank)})"
            return f"{parts}[{d.between(0, count - 1)}]"
        case "grid":
            vectors = [d.array((d.length(),)) for _ in range(d.between(1, 3))]
            indexing = d.maybe(', indexing="ij"')
            return f"meshgrid({', '.join(vectors)}{indexing})[{d.between(0, len(vectors) - 1)}]"
        case "delete":
            where = d.pick(d.index(d.between(-2, 2)), "[0, 0, -1]", "slice(1, None, 2)")
            return f"delete({d.array(shape)}, {where}{one_axis(d, rank)})"
        case "isin":
            dtype = (d.pick(*NUMBERS),)
            a, among = d.array(shape, dtype), d.array(d.shape(), dtype)
            return f"isin({a}, {among}{d.maybe(', invert=True')})"
        case "places":
            places = f"unravel_index({d.integers(shape, 0, 12)}, (2, {d.index(3)}, 2))"
            flat = f"{places}[{d.between(0, 2)}]"
            return d.pick(f"argwhere({d.array(shape or (2,))})", flat)
        case "order":
            a = d.array(d.shape(1, 3), ALL)
            return d.pick(f'ravel({a}, "F")', f'reshape({a}, (2, -1), order="F")')
        case _:
            d.needs_lengths = True
            a = d.integers((d.between(1, 5), d.between(1, 3)), 0, 1)
            return f"unique({a}, True, True, True, axis={d.pick(0, 1)})[{d.between(0, 3)}]"


ANALYSES: dict[str, Family] = {
    family.__name__: family for family in (statistics, curves, assembling)
}
