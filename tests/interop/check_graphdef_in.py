"""Graphs that TensorFlow writes, binary and text, load and give TensorFlow's results."""

from collections.abc import Callable, Sequence
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

from driver import Tallow
from models import RATE, Array, Case, assert_agreement, assert_same_step

Function = Callable[..., Any]

tf.get_logger().setLevel("ERROR")

RANDOM = np.random.default_rng(0)


def floats(*shape: int) -> Array:
    return np.asarray(RANDOM.normal(size=shape), np.float32)


def integers(*shape: int, low: int = -9, high: int = 10) -> Array:
    return np.asarray(RANDOM.integers(low, high, size=shape), np.int32)


def unconsumed(graph: Any) -> list[str]:
    """Besides its results, a traced function may leave nodes that it never used."""
    consumed = {name.lstrip("^").split(":")[0] for node in graph.node for name in node.input}
    computed = [node.name for node in graph.node if node.op not in ("Const", "Placeholder")]
    return [name for name in computed if name not in consumed]


def written(tallow: Tallow, name: str, function: Function, inputs: Sequence[Array]) -> list[Case]:
    """The function with fixed lengths as text, and frozen with an open batch length as binary."""
    results = tf.nest.flatten(function(*map(tf.constant, inputs)))
    expected = [np.asarray(result) for result in results]
    cases = []
    for file, skipped in ((f"{name}.pbtxt", 0), (f"{name}.pb", 1)):
        shapes = [[None] * min(skipped, x.ndim) + list(x.shape[skipped:]) for x in inputs]
        specs = [tf.TensorSpec(shape, x.dtype) for shape, x in zip(shapes, inputs, strict=True)]
        concrete = tf.function(function, autograph=False).get_concrete_function(*specs)
        if concrete.variables:
            concrete = convert_variables_to_constants_v2(concrete, lower_control_flow=False)
        graph = concrete.graph.as_graph_def(add_shapes=not skipped)
        content = graph.SerializeToString() if skipped else str(graph).encode()
        (tallow.folder / file).write_bytes(content)
        names = [output.op.name for output in concrete.outputs]
        picked = None if unconsumed(graph) == names else names
        cases.append(Case(file, inputs, expected, outputs=picked))
    return cases


def compare(tallow: Tallow, functions: dict[str, Function], *inputs: Array) -> str:
    cases = [case for item in functions.items() for case in written(tallow, *item, inputs)]
    return assert_agreement(tallow, cases)


def each(*functions: Function) -> Function:
    return lambda *xs: [function(*xs) for function in functions]


def check_elementwise(tallow: Tallow) -> str:
    m, nn = tf.math, tf.nn
    total = "abs negative sign square exp expm1 sin cos tan atan sinh cosh tanh asinh erf erfc"
    rounding = "floor ceil rint round is_nan is_inf is_finite"
    partial = "sqrt rsqrt log log1p asin acos acosh atanh lgamma digamma reciprocal"
    binary = """add subtract multiply divide floordiv floormod pow maximum minimum atan2 equal
        not_equal less less_equal greater greater_equal squared_difference divide_no_nan
        multiply_no_nan xdivy xlogy xlog1py"""
    unary = [getattr(m, name) for name in f"{total} {rounding} {partial}".split()]
    activations = [nn.relu, nn.relu6, nn.leaky_relu, nn.elu, nn.selu, nn.softsign, nn.softplus]
    activations += [nn.sigmoid, nn.silu, nn.gelu, nn.softmax, nn.log_softmax, nn.l2_loss]
    functions: dict[str, Function] = {
        "unary": lambda x, y: each(*unary)(x),
        "activations": lambda x, y: each(*activations)(4 * x),
        "binary": each(*[getattr(m, name) for name in binary.split()]),
        "choices": each(
            lambda x, y: tf.where((x > 0) & ~(y > 1) | (x > y), x, y),
            lambda x, y: tf.compat.v1.where(x[:, 0] > 0, x, y),
            lambda x, y: tf.clip_by_value(x, -0.5, 0.5) + tf.add_n([x, y, tf.stop_gradient(x)]),
            lambda x, y: tf.debugging.check_numerics(tf.ensure_shape(x, [None, 4]), "x"),
            lambda x, y: tf.truncatemod(x, y) + tf.truncatediv(x, y),
        ),
        "casts": lambda x, y: [
            tf.cast(9 * abs(x), dtype)
            for dtype in (tf.bool, tf.uint8, tf.int8, tf.int64, tf.half, tf.bfloat16, tf.double)
        ],
    }
    return compare(tallow, functions, floats(3, 4), floats(3, 4))


def check_integers(tallow: Tallow) -> str:
    bits = tf.bitwise
    functions: dict[str, Function] = {
        "division": each(tf.truncatediv, tf.truncatemod, tf.math.floordiv, tf.math.floormod),
        "bits": each(bits.bitwise_and, bits.bitwise_or, bits.bitwise_xor),
        "totals": lambda a, b: each(tf.reduce_sum, tf.reduce_mean, tf.cumsum, tf.argmax)(a),
        "overflow": lambda a, b: (tf.cast(a, tf.int8) * tf.cast(50 * b, tf.int8)) // 3,
        "unsigned": lambda a, b: tf.cast(a, tf.uint32) + tf.cast(b, tf.uint32),
    }
    return compare(tallow, functions, integers(5, 4), integers(5, 4, low=1))


def check_reductions(tallow: Tallow) -> str:
    kinds = [tf.reduce_sum, tf.reduce_prod, tf.reduce_mean, tf.reduce_max, tf.reduce_min]
    kinds += [tf.reduce_logsumexp, tf.math.reduce_std, tf.math.reduce_euclidean_norm]
    axes = [None, 0, -1, (0, 2), ()]
    functions: dict[str, Function] = {
        "axes": lambda x: [kind(x, axis) for kind in kinds for axis in axes],
        "kept": lambda x: [kind(x, 1, keepdims=True) for kind in kinds],
        "truth": lambda x: (tf.reduce_any(x > 1, 1), tf.reduce_all(x > -1, (0, 1))),
        "search": lambda x: (tf.argmax(x, 1), tf.argmin(x, -1, tf.int32), tf.where(x > 0)),
        "running": lambda x: [
            run(x, 1, exclusive, reverse)
            for run in (tf.cumsum, tf.math.cumprod)
            for exclusive in (False, True)
            for reverse in (False, True)
        ],
        "order": lambda x: (*tf.math.top_k(x, 2), tf.sort(x, 1), tf.argsort(x)),
        "moments": lambda x: (*tf.nn.moments(x, [0, 1]), tf.nn.l2_normalize(x, -1), tf.norm(x)),
        "empty": lambda x: (tf.reduce_max(x[:, :0], 1), tf.reduce_sum(x[:, :0], 1)),
    }
    return compare(tallow, functions, floats(3, 4, 5))


def check_float_ranges(tallow: Tallow) -> str:
    cases = []
    for dtype in (np.float32, np.float64):
        starts, steps = RANDOM.uniform(-3, 3, 40).round(1), RANDOM.choice([0.01, 0.3, -0.1], 40)
        ends = np.stack([starts, starts + steps * RANDOM.integers(300, size=40), steps], 1)
        cases += written(
            tallow,
            dtype.__name__,
            lambda ends: [tf.range(*tf.unstack(ends[k])) for k in range(41)],
            [np.vstack([ends, [0, 1, 0.01]]).astype(dtype)],
        )
    return assert_agreement(tallow, cases)


def check_what_tensorflow_refuses(tallow: Tallow) -> None:
    def asserted(x: Any) -> Any:
        tf.debugging.assert_positive(x, "a message of ours")
        return 2 * x

    functions: dict[str, Function] = {
        "a message of ours": asserted,
        "negative": lambda x: tf.gather(x, tf.cast(x, tf.int32)),
        "leads away": lambda x: tf.range(x[0], x[1]),
    }
    good, bad = np.array([1, 1.5], np.float32), np.array([1, -1], np.float32)
    for number, (words, function) in enumerate(functions.items()):
        with np.testing.assert_raises(tf.errors.InvalidArgumentError):
            function(tf.constant(bad))
        cases = written(tallow, f"f{number}", function, [good])
        assert_agreement(tallow, cases)
        for case in cases:
            assert words in tallow.error(f'load("{case.file}", outputs={case.outputs})([1, -1])')


def check_shapes_and_slices(tallow: Tallow) -> str:
    widths = [[0, 0], [1, 2], [2, 0]]
    functions: dict[str, Function] = {
        "lengths": each(tf.shape, tf.size, tf.rank, tf.zeros_like, tf.ones_like, tf.transpose),
        "reshapes": each(
            lambda x: tf.reshape(x, [tf.shape(x)[0], -1]),
            lambda x: tf.reshape(x, tf.concat([[-1], tf.shape(x)[2:]], 0)),
            lambda x: tf.reshape(x, [tf.reduce_prod(tf.shape(x)[:2]), 5]),
            lambda x: tf.squeeze(tf.expand_dims(x, -2), 2),
            lambda x: tf.broadcast_to(x[:, :1], tf.shape(x)),
            lambda x: tf.tile(x, [1, 2, tf.shape(x)[0]]),
            lambda x: tf.fill(tf.shape(x)[:2], 1.5),
            lambda x: tf.range(tf.shape(x)[0]),
            lambda x: tf.range(1.0, tf.reduce_max(x) + 4, 0.5),
            lambda x: tf.eye(tf.shape(x)[0]),
            lambda x: tf.eye(2, 3) + tf.transpose(tf.eye(3, 2)),
            lambda x: tf.linalg.diag(tf.linalg.diag_part(x)),
            lambda x: tf.repeat(x, 2, axis=1),
        ),
        "joins": lambda x: [
            tf.concat([x, 2 * x], -1),
            tf.stack([x, -x], 2),
            *tf.unstack(x, axis=1),
            *tf.split(x, 2, 1),
            *tf.split(x, [1, -1, 2], 2),
        ],
        "slices": lambda x: [
            x[1],
            x[-1, 1:3, ::2],
            x[..., None, -2],
            x[:, ::-1, 3:0:-2],
            x[None, 1:100, ..., :-1],
            x[: tf.shape(x)[0] - 1, tf.argmax(x[0, :, 0], output_type=tf.int32)],
            tf.slice(x, [1, 0, 2], [-1, 2, 3]),
            tf.reverse(x, [0, 2]),
            tf.roll(x, 2, 1),
            tf.boolean_mask(x, x[:, 0, 0] > 0),
        ],
        "pads": lambda x: [
            tf.pad(x, widths, constant_values=7),
            *[tf.pad(x, widths, mode) for mode in ("CONSTANT", "REFLECT", "SYMMETRIC")],
        ],
        "gathers": lambda x: [
            tf.gather(x, [[2, 0]], axis=1),
            tf.gather(x, tf.argsort(x), batch_dims=2),
            tf.gather(x, tf.argsort(x[:, 0])[:, :2], axis=2, batch_dims=1),
            tf.gather_nd(x, [[0, 1], [2, 3]]),
            tf.one_hot(tf.argmax(x, 2) - 1, 3, axis=1),
            tf.linalg.band_part(x, 1, -1),
            tf.linalg.band_part(x, -1, 0),
        ],
        "scatters": lambda x: [
            tf.tensor_scatter_nd_update(x, [[0, 1]], x[1, :1]),
            tf.tensor_scatter_nd_add(x, [[0], [0]], x[1:]),
            tf.tensor_scatter_nd_max(x, [[0], [0]], x[1:]),
            tf.tensor_scatter_nd_min(x, [[2], [2]], x[:2]),
            tf.scatter_nd([[3], [1], [3]], x[0, :3], [4, 5]),
        ],
    }
    return compare(tallow, functions, floats(3, 4, 5))


def check_algebra(tallow: Tallow) -> str:
    w, bias = floats(4, 5), floats(5)
    functions: dict[str, Function] = {
        "dense": lambda x: tf.nn.softmax(tf.nn.bias_add(x[:, 0] @ w, bias)),
        "products": lambda x: [
            tf.matmul(x, x, transpose_b=True),
            tf.matmul(x[0], w, transpose_a=True),
            tf.tensordot(x, w, 1),
            tf.einsum("bij,jk->bki", x, w),
            tf.linalg.matvec(x, x[:, 0]),
        ],
        "square": lambda x: [
            tf.linalg.det(x),
            tf.linalg.inv(x + 5 * np.eye(4, dtype=np.float32)),
            tf.linalg.solve(x + 5 * np.eye(4, dtype=np.float32), x, adjoint=True),
            tf.linalg.cholesky(tf.matmul(x, x, adjoint_b=True) + np.eye(4, dtype=np.float32)),
        ],
        "losses": lambda x: [
            tf.nn.softmax_cross_entropy_with_logits(tf.nn.softmax(x[:, 1]), x[:, 0]),
            tf.nn.sparse_softmax_cross_entropy_with_logits(tf.argmin(x[:, 1], 1), x[:, 0]),
            tf.nn.sigmoid_cross_entropy_with_logits(tf.sigmoid(x), x),
        ],
    }
    return compare(tallow, functions, floats(3, 4, 4))


def check_convolutions_and_pools(tallow: Tallow) -> str:
    nn, w, channel = tf.nn, floats(3, 2, 4, 6), abs(floats(4))
    line, cube, grouped = floats(3, 4, 2), floats(2, 2, 3, 1, 2), floats(3, 3, 2, 6)
    windows = [(stride, padding) for stride in (1, 2, (3, 1)) for padding in ("SAME", "VALID")]
    functions: dict[str, Function] = {
        "conv2d": lambda x: [nn.conv2d(x, w, *window) for window in windows],
        "others": lambda x: [
            nn.conv2d(x, w, 2, [[0, 0], [1, 2], [0, 1], [0, 0]]),
            nn.conv2d(x, w, 1, "SAME", dilations=2),
            nn.conv2d(x, grouped, 1, "SAME"),
            nn.atrous_conv2d(x, w, 2, "SAME"),
            nn.depthwise_conv2d(x, w, [1, 2, 2, 1], "SAME"),
            nn.conv1d(x[:, 0], line, 2, "SAME"),
            nn.conv3d(x[..., None], cube, [1, 2, 1, 1, 1], "SAME"),
            nn.conv2d_transpose(x, tf.transpose(w, [0, 1, 3, 2]), [2, 13, 16, 6], 2, "SAME"),
            nn.conv2d_transpose(x, tf.transpose(w, [0, 1, 3, 2]), [2, 16, 17, 6], 2, "VALID"),
        ],
        "pools": lambda x: [
            pool(x, (3, 2), *window)
            for pool in (nn.max_pool2d, nn.avg_pool2d)
            for window in windows
        ],
        "pools3d": lambda x: [
            pool(x[..., None], 2, 2, "SAME") for pool in (nn.max_pool3d, nn.avg_pool3d)
        ],
        "blocks": lambda x: [nn.depth_to_space(x, 2), nn.space_to_depth(x[:, :6], 2)],
        "batch_norm": lambda x: [
            tf.compat.v1.nn.fused_batch_norm(
                x, channel, -channel, *moments, is_training=not moments
            )[0]
            for moments in ((), (channel, channel))
        ],
    }
    return compare(tallow, functions, floats(2, 7, 8, 4))


def check_channels_first(tallow: Tallow) -> str:
    w, channel, x = floats(3, 2, 4, 6), floats(4), floats(2, 4, 7, 8)
    functions: dict[str, Function] = {
        "bias": lambda x: tf.nn.bias_add(x, channel, "NCHW"),
        "conv2d": lambda x: tf.nn.conv2d(x, w, (1, 2), "SAME", "NCHW"),
        "max_pool2d": lambda x: tf.nn.max_pool2d(x, (3, 2), 2, "SAME", "NCHW"),
    }
    # Without oneDNN, TensorFlow has no CPU kernel for some of these, and so no answer to compare.
    skipped = []
    for name, function in list(functions.items()):
        try:
            function(tf.constant(x))
        except (tf.errors.UnimplementedError, tf.errors.InvalidArgumentError) as refusal:
            if "NHWC" not in refusal.message:
                raise
            del functions[name]
            skipped.append(f"; SKIPPED {name}, which TensorFlow refuses in NCHW on this CPU")
    return compare(tallow, functions, x) + "".join(skipped)


def check_calls_branches_and_loops(tallow: Tallow) -> str:
    inner = tf.function(lambda x: (tf.math.top_k(x, 2).indices, 2 * x), autograph=False)
    functions: dict[str, Function] = {
        "call": lambda x: inner(inner(x)[1]),
        "branches": lambda x: [
            tf.cond(sign * x[0, 0] > 0, lambda: x + 1, lambda: tf.exp(x)) for sign in (1, -1)
        ],
        "loop": lambda x: tf.while_loop(lambda i, _: i < 3, lambda i, y: (i + 1, y * x), (0, x)),
        "map": lambda x: tf.map_fn(tf.cumsum, x),
        "scan": lambda x: tf.scan(lambda total, row: tf.tanh(total) + row, x),
    }
    return compare(tallow, functions, floats(3, 4))


def check_frozen_keras_models(tallow: Tallow) -> str:
    layers = keras.layers
    keras.utils.set_random_seed(0)
    stacks = {
        "mlp": [layers.Flatten(), layers.Dense(8, "relu"), layers.Dropout(0.5), layers.Dense(3)],
        "convnet": [
            layers.Conv2D(4, 3, padding="same", activation="relu"),
            layers.BatchNormalization(),
            layers.MaxPooling2D(),
            layers.SeparableConv2D(4, 2, dilation_rate=2),
            layers.Conv2DTranspose(2, 3, strides=2),
            layers.ZeroPadding2D(),
            layers.UpSampling2D(),
            layers.GlobalAveragePooling2D(),
            layers.Dense(3, "softmax"),
        ],
        "tokens": [layers.Reshape((16, 12)), layers.LayerNormalization(), layers.Conv1D(4, 3)],
    }
    models: dict[str, Function] = {name: keras.Sequential(own) for name, own in stacks.items()}
    attention = layers.MultiHeadAttention(2, 4)
    models["attention"] = lambda x: attention(x[:, 0], x[:, 1], use_causal_mask=True)
    return compare(tallow, models, floats(2, 8, 8, 3))


def check_a_step_moves_only_the_weights_of_keras(tallow: Tallow) -> None:
    layers, x = keras.layers, floats(5, 3)
    keras.utils.set_random_seed(0)
    model = keras.Sequential(
        [
            layers.Normalization(mean=[1.0, 2, 3], variance=[2.0, 2, 3]),
            layers.Rescaling([1.0, 2, 3]),
            layers.Dense(4),
            layers.BatchNormalization(momentum=0.5),
            layers.LayerNormalization(),
            layers.BatchNormalization(momentum=0.5, scale=False),
            layers.BatchNormalization(momentum=0.5, scale=False, center=False),
        ]
    )
    model(floats(8, 3), training=True)
    # The weights of a function that is called, as a SavedModel's is, have no names of their own.
    files = [
        written(tallow, "direct", model, [x]),
        written(tallow, "call", tf.function(model), [x]),
    ]
    with tf.GradientTape() as tape:
        loss = tf.reduce_mean(model(x) ** 2)
    weights = model.trainable_variables
    keras.optimizers.SGD(RATE).apply(tape.gradient(loss, weights), weights)
    for case in files[0] + files[1]:
        assert_same_step(tallow, case.file, x, np.asarray(model(x)))


def check_a_version_1_graph_with_its_training_part(tallow: Tallow) -> None:
    v1, x = tf.compat.v1, floats(3, 4)
    with tf.Graph().as_default() as graph, v1.Session() as session:
        images = v1.placeholder(tf.float32, name="images")
        w = v1.get_variable("w", initializer=floats(4, 2), use_resource=False)
        logits = tf.add(tf.matmul(images, w), 1.0, name="logits")
        v1.train.GradientDescentOptimizer(0.1).minimize(tf.reduce_sum(logits))
        session.run(v1.global_variables_initializer())
        expected = session.run(logits, {images: x})
        whole = graph.as_graph_def()
        frozen = v1.graph_util.convert_variables_to_constants(session, whole, ["logits"])
    (tallow.folder / "whole.pb").write_bytes(whole.SerializeToString())
    (tallow.folder / "frozen.pb").write_bytes(frozen.SerializeToString())
    np.savez(tallow.folder / "data.npz", x=x, y=expected)
    refusal = tallow.error('load("whole.pb")')
    assert "`ApplyGradientDescent`" in refusal and "`VariableV2`" in refusal, refusal
    assert "does not state its rank" in tallow.error('load("frozen.pb")')
    tallow.run("""
        data = load("data.npz")
        f = load("frozen.pb", shapes=dict(images=(None, 4)))
        assert allclose(f(images=data.x), data.y, atol=1e-6) and len(variables(f)) == 1
    """)


def check_a_graph_that_is_not_frozen(tallow: Tallow) -> None:
    w = tf.Variable(floats(4))
    graph = tf.function(lambda x: x * w).get_concrete_function(floats(4)).graph.as_graph_def()
    (tallow.folder / "live.pbtxt").write_text(str(graph), encoding="utf-8")
    assert "convert_variables_to_constants_v2" in tallow.error('load("live.pbtxt")')
