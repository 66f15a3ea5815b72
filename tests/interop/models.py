"""Loads many models in one run of the program, and compares the results with another library's."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from driver import Tallow

Array = NDArray[Any]

DTYPES = {
    "bool": "bool",
    "uint8": "u8",
    "int32": "i32",
    "int64": "i64",
    "float16": "f16",
    "bfloat16": "bf16",
    "float32": "f32",
    "float64": "f64",
}
WIDENED = {"int8": "i32", "int16": "i32", "uint16": "i32", "uint32": "i64", "uint64": "i64"}

RUNNER = """
def run(file, picked, name, count) {
  model, arrays = load(file, outputs=picked), load(f"{name}.npz")
  results = model(*[arrays[f"arr_{k}"] for k in range(count)])
  if len(outputs(model)) == 1 { results = [results] }
  wide = [cast(y, f32) if y.dtype == bf16 else y for y in results]
  save(f"{name}.out.npz", dict([(f"{k} {y.dtype}", wide[k]) for k, y in enumerate(results)]))
}
def attempt(file, picked, name, count) {
  error = fails(lambda: run(file, picked, name, count))
  if error is not None { save(f"{name}.txt", error) }
}
"""


@dataclass(frozen=True)
class Case:
    """A call of the model in `file`, and what it must give."""

    file: str
    inputs: Sequence[Array]
    expected: Sequence[Array]
    rtol: float = 1e-4
    atol: float = 1e-5
    outputs: list[str] | None = None


@dataclass
class Outcomes:
    """By file: the errors that Tallow gave, and how its answers were wrong."""

    refused: dict[str, str] = field(default_factory=dict)
    wrong: dict[str, str] = field(default_factory=dict)


def storable(array: Array) -> Array:
    return array.astype(np.float32) if array.dtype.name == "bfloat16" else array


def difference(case: Case, found: dict[str, Array]) -> str | None:
    if len(found) != len(case.expected):
        return f"{len(found)} results for {len(case.expected)}"
    for (key, ours), theirs in zip(found.items(), case.expected, strict=True):
        dtype = (DTYPES | WIDENED).get(theirs.dtype.name)
        if key.split()[1] != dtype or ours.shape != theirs.shape:
            return f"result {key}{ours.shape} for {dtype}{theirs.shape}"
        least = {"f16": 2e-3, "bf16": 2e-2}.get(dtype, 0.0)
        if ours.dtype.kind == "f":
            rtol, atol = max(case.rtol, least), max(case.atol, least / 10)
            agree = np.allclose(ours, storable(theirs), rtol, atol, equal_nan=True)
        else:
            agree = np.array_equal(ours, theirs)
        if not agree:
            return f"result {key} is {ours.ravel()[:12]}, not {theirs.ravel()[:12]}"
    return None


def outcomes(tallow: Tallow, cases: Sequence[Case], *flags: str) -> Outcomes:
    lines = [RUNNER]
    for number, case in enumerate(cases):
        np.savez(tallow.folder / f"{number}.npz", *map(storable, case.inputs))
        (tallow.folder / f"{number}.txt").unlink(missing_ok=True)
        lines.append(f'attempt("{case.file}", {case.outputs}, {number}, {len(case.inputs)})')
    tallow.run("\n".join(lines), *flags)
    seen = Outcomes()
    for number, case in enumerate(cases):
        error = tallow.folder / f"{number}.txt"
        if error.exists():
            seen.refused[case.file] = error.read_text(encoding="utf-8").splitlines()[0]
            continue
        with np.load(tallow.folder / f"{number}.out.npz") as found:
            if how := difference(case, dict(found)):
                seen.wrong[case.file] = how
    return seen


def listing(problems: dict[str, str]) -> str:
    return "".join(f"\n  {file}: {problem}" for file, problem in problems.items())


def assert_agreement(tallow: Tallow, cases: Sequence[Case]) -> str:
    """Every case must give its results, on both engines."""
    for engine in ("fused", "candle"):
        seen = outcomes(tallow, cases, "--engine", engine)
        assert not seen.refused and not seen.wrong, engine + listing(seen.refused | seen.wrong)
    return f"{len(cases)} calls of {len({case.file for case in cases})} files"


RATE = 0.05


def assert_same_step(tallow: Tallow, file: str, x: Array, expected: Array) -> None:
    """After a step of descent on the mean square of its result, the model must give `expected`."""
    np.savez(tallow.folder / "step.npz", x=x, expected=expected)
    tallow.run(f"""
        f, data = load("{file}"), load("step.npz")
        fn train() {{ sgd(mean(f(data.x) ** 2), variables(f), {RATE}) }}
        assert not allclose(f(data.x), data.expected, atol=1e-3)
        train()
        assert allclose(f(data.x), data.expected, atol=1e-4), "{file}"
    """)
