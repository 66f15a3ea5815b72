"""Evaluates a Tallow expression with NumPy, changed only where the language says that it differs.

Weak numbers are Python's numbers and lists. Operands are converted by Tallow's rules of promotion,
and then NumPy does the work.
"""

import ast
from collections.abc import Callable
from typing import Any

import numpy as np

Function = Callable[..., Any]

DTYPES = {
    "bool": np.dtype("bool"),
    "u8": np.dtype("uint8"),
    "i32": np.dtype("int32"),
    "i64": np.dtype("int64"),
    "f16": np.dtype("float16"),
    "f32": np.dtype("float32"),
    "f64": np.dtype("float64"),
}
I64, F16, F32, F64 = (DTYPES[name] for name in ("i64", "f16", "f32", "f64"))


def names(text: str) -> list[str]:
    return text.split()


FLOAT_UNARY = names(
    "sqrt exp expm1 log log1p log2 log10 sin cos tan arcsin arccos arctan sinh cosh tanh "
    "arcsinh arccosh arctanh rint"
)
EXACT_UNARY = names("negative abs sign square invert floor ceil isnan isinf isfinite logical_not")
FLOAT_BINARY = names("divide arctan2 logaddexp")
COMPARISONS = names("equal not_equal less less_equal greater greater_equal")
EXACT_BINARY = names(
    "add subtract multiply floor_divide mod power maximum minimum bitwise_and bitwise_or "
    "bitwise_xor left_shift right_shift"
)
OPERATORS: dict[type[ast.AST], str] = {
    ast.Add: "add",
    ast.Sub: "subtract",
    ast.Mult: "multiply",
    ast.Div: "divide",
    ast.FloorDiv: "floor_divide",
    ast.Mod: "mod",
    ast.Pow: "power",
    ast.MatMult: "matmul",
    ast.BitAnd: "bitwise_and",
    ast.BitOr: "bitwise_or",
    ast.BitXor: "bitwise_xor",
    ast.LShift: "left_shift",
    ast.RShift: "right_shift",
    ast.Eq: "equal",
    ast.NotEq: "not_equal",
    ast.Lt: "less",
    ast.LtE: "less_equal",
    ast.Gt: "greater",
    ast.GtE: "greater_equal",
}


def is_weak(x: Any) -> bool:
    return not isinstance(x, np.ndarray | np.generic)


def promoted(*operands: Any) -> np.dtype[Any]:
    strong = [x.dtype for x in operands if not is_weak(x)]
    floats = [dtype for dtype in strong if dtype.kind == "f"]
    weak = [np.asarray(x) for x in operands if is_weak(x)]
    dtype = np.result_type(*(floats or strong), *(x.dtype.type(0).item() for x in weak))
    if dtype == F16 and any(other.kind in "iu" for other in strong):
        return F32
    if dtype.kind in "iu" and any(x.ndim > 0 and x.dtype == I64 for x in weak):
        return I64
    return dtype


def is_spoiled_by_half(x: Any) -> bool:
    exact = np.asarray(x)
    half = exact.astype(F16)
    return bool(np.any((half != exact) & ((exact.dtype == I64) | (half == 0) | np.isinf(half))))


def promoting(
    function: Function, convert: Callable[[np.dtype[Any]], np.dtype[Any]] = lambda dtype: dtype
) -> Function:
    """`function` on positional operands that have all been converted to one dtype."""

    def call(*operands: Any, **options: Any) -> Any:
        dtype = convert(promoted(*operands))
        if dtype == F16 and any(is_weak(x) and is_spoiled_by_half(x) for x in operands):
            result = function(*(np.asarray(x, F32) for x in operands), **options)
            return result.astype(F16) if result.dtype == F32 else result
        return function(*(np.asarray(x, dtype) for x in operands), **options)

    return call


def to_float(dtype: np.dtype[Any]) -> np.dtype[Any]:
    return dtype if dtype.kind == "f" else F64


def to_comparable(dtype: np.dtype[Any]) -> np.dtype[Any]:
    return dtype if dtype.kind == "f" else I64


def keeping_weakness(function: Function) -> Function:
    def call(*operands: Any, **options: Any) -> Any:
        result = function(*operands, **options)
        return result.tolist() if all(map(is_weak, operands)) else result

    return call


def refusing_zero(function: Function) -> Function:
    def call(x: Any, y: Any) -> Any:
        with np.errstate(divide="ignore" if x.dtype.kind == "f" else "raise"):
            return function(x, y)

    return call


def signed(function: Function) -> Function:
    """Tallow has no `u64` for the sums of `u8`."""

    def call(*operands: Any, **options: Any) -> Any:
        result = function(*operands, **options)
        return result.astype(I64) if result.dtype == np.uint64 else result

    return call


def joining(function: Function) -> Function:
    return lambda parts, **options: promoting(lambda *same: function(same, **options))(*parts)


def sigmoid(x: Any) -> Any:
    return np.exp(-np.logaddexp(0, -x.astype(F64))).astype(x.dtype)


def softmax(x: Any, axis: int = -1) -> Any:
    weights = np.exp(x.astype(F64) - x.max(axis, keepdims=True, initial=-np.inf))
    return (weights / weights.sum(axis, keepdims=True)).astype(x.dtype)


def bincount(x: Any, weights: Any = None, minlength: int = 0) -> Any:
    totals = np.bincount(x, weights, minlength)
    return totals if weights is None else totals.astype(to_float(weights.dtype))


def library() -> dict[str, Any]:
    own: dict[str, Any] = {name: getattr(np, name) for name in np.__all__} | DTYPES
    for name in ("floor_divide", "mod"):
        own[name] = refusing_zero(own[name])
    for name in EXACT_UNARY + EXACT_BINARY:
        own[name] = keeping_weakness(promoting(own[name]))
    for name in FLOAT_UNARY + FLOAT_BINARY:
        own[name] = keeping_weakness(promoting(own[name], to_float))
    for name in COMPARISONS:
        own[name] = keeping_weakness(promoting(own[name], to_comparable))
    for name in names("matmul dot outer clip"):
        own[name] = promoting(own[name])
    for name in names("sum prod cumsum cumprod trace"):
        own[name] = signed(own[name])
    for name in names("concatenate stack hstack vstack column_stack"):
        own[name] = joining(own[name])
    return own | {
        "where": lambda test, x, y: promoting(lambda p, q: np.where(test, p, q))(x, y),
        "sort": lambda a, axis=-1: np.sort(a, axis, kind="stable"),
        "argsort": lambda a, axis=-1: np.argsort(a, axis, kind="stable"),
        "cast": lambda x, dtype: np.asarray(x).astype(dtype),
        "relu": lambda x: own["maximum"](x, 0),
        "sigmoid": promoting(sigmoid, to_float),
        "softmax": promoting(softmax, to_float),
        "bincount": bincount,
        "hypot": promoting(np.hypot, to_float),
        "matrix_power": np.linalg.matrix_power,
        "matrix_rank": np.linalg.matrix_rank,
    }


LIBRARY = library()


class OperatorsAsCalls(ast.NodeTransformer):
    def call(self, operator: ast.AST, *operands: ast.expr) -> ast.Call:
        function = ast.Name(OPERATORS[type(operator)], ast.Load())
        return ast.Call(function, [self.visit(operand) for operand in operands], [])

    def visit_BinOp(self, node: ast.BinOp) -> ast.Call:
        return self.call(node.op, node.left, node.right)

    def visit_Compare(self, node: ast.Compare) -> ast.Call:
        return self.call(node.ops[0], node.left, *node.comparators)


def evaluate(code: str, operands: dict[str, Any]) -> Any:
    tree = ast.fix_missing_locations(OperatorsAsCalls().visit(ast.parse(code, mode="eval")))
    return eval(compile(tree, code, "eval"), LIBRARY | operands)
