"""What ONNX's node tests leave out, against ONNX Runtime: older opsets, windows and loops."""

import itertools
import random
from typing import Any

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper

from driver import Tallow
from models import Array, Case, assert_agreement

onnxruntime.set_default_logger_severity(4)

RANDOM = np.random.default_rng(0)


def floats(*shape: int) -> Array:
    return np.asarray(RANDOM.normal(size=shape), np.float32)


def case(tallow: Tallow, model: onnx.ModelProto, x: Array) -> Case:
    file = f"{model.graph.node[-1].op_type}-{len(list(tallow.folder.iterdir()))}.onnx"
    model.ir_version = 10
    onnx.save(model, tallow.folder / file)
    expected = onnxruntime.InferenceSession(tallow.folder / file).run(None, {"x": x})
    return Case(file, [x], expected)


def one_node(
    tallow: Tallow, opset: int, operator: str, x: Array, *held: Array, results: int = 1, **more: Any
) -> list[Case]:
    """An operator on an input and some initializers: with fixed lengths, and with open ones."""
    weights = [numpy_helper.from_array(array, f"w{k}") for k, array in enumerate(held)]
    names = [f"y{k}" for k in range(results)]
    node = helper.make_node(operator, ["x", *[w.name for w in weights]], names, **more)
    outputs = [helper.make_empty_tensor_value_info(name) for name in names]
    cases = []
    for shape in (list(x.shape), [None] * x.ndim):
        given = helper.make_tensor_value_info("x", helper.np_dtype_to_tensor_dtype(x.dtype), shape)
        graph = helper.make_graph([node], operator, [given], outputs, weights)
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)])
        cases.append(case(tallow, model, x))
    return cases


def check_older_opsets(tallow: Tallow) -> str:
    x, channel, ints = floats(2, 3, 4), abs(floats(3)), np.array
    cases = []
    for opset in (9, 10, 11, 12):
        for operator in ("Softmax", "LogSoftmax", "Flatten", "ArgMax", "ReduceSum", "Dropout"):
            cases += one_node(tallow, opset, operator, x)
        for operator in ("ReduceSum", "ReduceL2", "ReduceLogSumExp", "Unsqueeze"):
            cases += one_node(tallow, opset, operator, x, axes=[0, 2])
        cases += one_node(tallow, opset, "Softmax", x, axis=0)
        cases += one_node(tallow, opset, "Squeeze", x[:, :1], axes=[1])
        cases += one_node(tallow, opset, "Split", x, results=2, axis=2, split=[1, 3])
        cases += one_node(tallow, opset, "BatchNormalization", x, *[channel] * 4)
    cases += one_node(tallow, 9, "Slice", x, starts=[1, -3], ends=[100, -1], axes=[0, 2])
    cases += one_node(tallow, 9, "Pad", x, pads=[0, 1, -1, 0, 2, 1], value=1.5)
    cases += one_node(tallow, 9, "Pad", x, pads=[0, 1, -1, 0, 2, 1], mode="edge")
    cases += one_node(tallow, 9, "Clip", x, max=0.5)
    cases += one_node(tallow, 9, "TopK", x.round(), results=2, k=2, axis=1)
    cases += one_node(tallow, 9, "Scatter", x, ints([[[1, 0]]]), floats(1, 1, 2), axis=1)
    cases += one_node(tallow, 9, "OneHot", ints([[0, 2, 5]]), ints([3]), floats(2), axis=1)
    cases += one_node(tallow, 10, "Slice", x, ints([-9]), ints([-9]), ints([2]), ints([-1]))
    cases += one_node(tallow, 10, "Slice", x, ints([9]), ints([-(2**63)]), ints([2]), ints([-3]))
    return assert_agreement(tallow, cases)


def check_corners(tallow: Tallow) -> str:
    x, ints, cases = floats(2, 3, 4), np.array, []
    for spatial, shape in ((1, (3,)), (0, (3, 4))):
        held = [abs(floats(*shape)) for _ in range(4)]
        cases += one_node(tallow, 7, "BatchNormalization", x, *held, spatial=spatial)
    gaps = np.where(x > 0.5, np.nan, x.round()).astype(np.float32)
    for k, axis, largest in itertools.product((1, 3), (1, 2), (0, 1)):
        cases += one_node(
            tallow, 18, "TopK", gaps, ints([k]), results=2, axis=axis, largest=largest
        )
    for start, end in itertools.product((-1, 2, -9), (2**31 - 1, 2**31, 2**63 - 2, 2**63 - 1)):
        cases += one_node(tallow, 18, "Slice", x, *[ints([n]) for n in (start, end, 2, -1)])
    for start, limit, delta in ((0, 1, 0.01), (0, 0.3, 0.1), (2, 1, -0.1), (2, 1, 1)):
        ends = [ints(n, np.float32) for n in (start, limit, delta)]
        cases += one_node(tallow, 18, "Range", *ends)
    for dtype in ("int8", "int16", "uint16", "uint32", "uint64"):
        values = ints([0.9, 300, 70000, 2e9, 1 if dtype == "uint64" else -1.5])
        to = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
        cases += one_node(tallow, 18, "Cast", values, to=to)
    return assert_agreement(tallow, cases)


def check_random_windows(tallow: Tallow) -> str:
    choose, cases = random.Random(0), []
    for _ in range(40):
        rank, groups = choose.choice([1, 2, 2, 3]), choose.choice([1, 2])
        x = floats(2, 4, *choose.choices(range(5, 9), k=rank))
        kernel = choose.choices([1, 2, 3], k=rank)
        window: dict[str, Any] = {"strides": [choose.randint(1, n) for n in kernel]}
        if choose.random() < 0.3:
            window["auto_pad"] = choose.choice(["SAME_UPPER", "SAME_LOWER", "VALID"])
        else:
            window["pads"] = [choose.randrange(n) for n in kernel * 2]
            window["dilations"] = choose.choices([1, 1, 2], k=rank)
        w, turned = floats(6, 4 // groups, *kernel), floats(4, 6 // groups, *kernel)
        cases += one_node(tallow, 19, "Conv", x, w, floats(6), group=groups, **window)
        cases += one_node(tallow, 19, "ConvTranspose", x, turned, group=groups, **window)
        window |= {"kernel_shape": kernel, "ceil_mode": choose.randrange(2) * ("pads" in window)}
        cases += one_node(tallow, 19, "MaxPool", x, results=choose.choice([1, 2]), **window)
        window.pop("dilations", None)
        counts = choose.randrange(2)
        cases += one_node(tallow, 19, "AveragePool", x, count_include_pad=counts, **window)
    return assert_agreement(tallow, cases)


LOOP = """
<ir_version: 10, opset_import: ["" : 18]>
looping (float[n] x) => (float[n] last, float[?] totals) {{
  count = Constant <value_int = {count}> ()
  yes = Constant <value = bool {{1}}> ()
  last, totals = Loop ({head}, x) <body = step (int64 i, bool going, float[n] y)
      => (bool again, float[n] next, float total) {{
    number = Cast <to = 1> (i)
    grown = Add (y, number)
    next = Add (grown, x)
    total = ReduceSum <keepdims = 0> (next)
    limit = Constant <value_float = 40.0> ()
    again = {test}
  }}>
}}
"""


def check_loops(tallow: Tallow) -> str:
    early, never = "Less (total, limit)", "Identity (going)"
    forms = [(9, "count, yes", early), (2, "count, yes", early), (0, '"", yes', early)]
    forms += [(3, "count, yes", never), (3, 'count, ""', never)]
    forms += [(9, 'count, ""', early), (2**63 - 1, 'count, ""', early), (0, '"", ""', early)]
    texts = [LOOP.format(count=count, head=head, test=test) for count, head, test in forms]
    x = abs(floats(3))
    return assert_agreement(tallow, [case(tallow, onnx.parser.parse_model(t), x) for t in texts])
