"""Writes Tallow scripts that check random expressions against NumPy's answers.

    python tests/numpy/generate.py                          # the scripts that are committed
    python tests/numpy/generate.py --seed 7 --count 5000 --out /tmp/cases
    TALLOW_NUMPY_CASES=/tmp/cases cargo test --test numpy

It needs Python 3.12 and NumPy 2.3, or later ones. Running the scripts needs neither.
"""

import argparse
import os
import random
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from analysis import ANALYSES
from draft import ALL, FLOATS, MAX_SIZE, NUMBERS, Draft, Unusable
from families import EXPRESSIONS, Family, index_items, view
from oracle import DTYPES, evaluate

HERE = Path(__file__).resolve().parent
NAMES = {dtype: name for name, dtype in DTYPES.items()}
REFUSALS = (ArithmeticError, IndexError, TypeError, ValueError)
# The share of the cases that NumPy refuses that is kept, so that they do not crowd out the rest.
REFUSALS_KEPT = 0.5
# Some kinds of case span more functions than others, and get more of the count.
SHARES = {"elementwise": 3.0, "shapes": 1.6, "reductions": 1.6, "indexing": 1.6, "algebra": 0.5}
SHARES |= {"statistics": 0.6, "curves": 0.3, "assembling": 0.4}


def literal(array: NDArray[Any]) -> str:
    if array.dtype not in NAMES or array.size > 2 * MAX_SIZE:
        raise Unusable
    numbers = array.astype(int) if array.dtype == bool else array
    items = ",".join(str(x).removesuffix(".0") for x in numbers.flat)
    return f"A({NAMES[array.dtype]},[{','.join(map(str, array.shape))}],[{items}])"


def answer(d: Draft, compute: Callable[[], Any]) -> str:
    """NumPy's result as code, or `None` if it raises."""
    try:
        return literal(np.asarray(compute()))
    except REFUSALS:
        if d.chance(REFUSALS_KEPT):
            return "None"
        raise Unusable from None


def arguments(d: Draft, code: str, want: str) -> str:
    """What each function of `check.tl` takes after the line number."""
    function = f"lambda {', '.join([*d.arrays, *d.indices])}".strip() + f": {code}"
    arrays = ", ".join(map(literal, d.arrays.values()))
    options = ", rounds=True" * d.rounds + ", needs_lengths=True" * d.needs_lengths
    return f"{function}, [{arrays}], {list(d.indices.values())}, {want}{options}"


def expression(family: Family, d: Draft) -> tuple[str, str]:
    code = family(d)
    return "check", arguments(d, code, answer(d, lambda: d.value(code)))


def write(through_view: bool, d: Draft) -> tuple[str, str]:
    """A write to part of `a`: at an index, or through a chain of views."""
    shape = d.shape(1, 3)
    operator = d.pick("=", "=", "+=", "+=", "*=", "-=")
    dtype = d.pick(*(ALL if operator == "=" else NUMBERS))
    a = d.name(d.elements(shape, dtype, special=False))

    def places(code: str) -> Any:
        numbered = np.arange(d.arrays[a].size).reshape(shape)
        return evaluate(code, {**d.arrays, **d.indices, a: numbered})

    if through_view:
        part = view(d, a, shape)
        if d.chance(0.6):
            part += f"[{', '.join(index_items(d, np.shape(places(part)), d.chance(0.5)))}]"
        target = part
    else:
        target = f"({', '.join(index_items(d, shape, d.chance(0.65), as_calls=True))},)"
        part = f"{a}[{target}]"
    try:
        room = np.shape(places(part))
    except REFUSALS:
        room = ()
    if d.chance(0.2):
        stored = "True" if dtype == "bool" else d.pick("2", "0.5" if dtype in FLOATS else "3")
    else:
        lengths = d.broadcastable(room)
        # A whole variable whose lengths are `?` would take those of the value.
        if through_view and len(lengths) == len(shape):
            lengths = lengths[1:]
        stored = d.array(lengths, (dtype,), special=False)
    d.rounds = operator == "*="

    def written() -> Any:
        result = d.arrays[a].copy()
        if operator != "=":
            combine = {"+=": np.add, "-=": np.subtract, "*=": np.multiply}[operator]
            at, by = np.broadcast_arrays(places(part), np.asarray(d.value(stored), result.dtype))
            if at.shape != room:
                raise ValueError("the value is larger than the target")
            combine.at(result.reshape(-1), at, by)
        elif through_view:
            result.reshape(-1)[np.ravel(places(part))] = np.broadcast_to(d.value(stored), room).flat
        else:
            result[d.value(target)] = d.value(stored)
        return result

    function = "check_view" if through_view else "check_write"
    return function, arguments(d, f'({target}, "{operator}", {stored})', answer(d, written))


def script(
    kind: str, draw: Callable[[Draft], tuple[str, str]], seed: int, count: int, out: Path
) -> str:
    source = random.Random(f"{kind} {seed}")
    helper = Path(os.path.relpath(HERE / "check.tl", out.resolve())).as_posix()
    lines = [f"# Written by generate.py: seed {seed}, NumPy {np.__version__}.", f'use "{helper}"']
    while len(lines) < count + 2:
        try:
            function, rest = draw(Draft(source))
        except (Unusable, DeprecationWarning, *REFUSALS):
            continue
        lines.append(f"{function}({len(lines) + 1}, {rest})")
    return "\n".join([*lines, "finish()", ""])


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--count", type=int, default=250, help="cases in a typical script")
    parser.add_argument("--out", type=Path, default=HERE / "cases")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    warnings.simplefilter("error", DeprecationWarning)
    kinds = {name: partial(expression, family) for name, family in (EXPRESSIONS | ANALYSES).items()}
    kinds |= {"writes": partial(write, False), "writable_views": partial(write, True)}
    options.out.mkdir(parents=True, exist_ok=True)
    for kind, draw in kinds.items():
        count = round(options.count * SHARES.get(kind, 1))
        text = script(kind, draw, options.seed, count, options.out)
        (options.out / f"{kind}.tl").write_text(text)


if __name__ == "__main__":
    main()
