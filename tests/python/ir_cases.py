"""Uses of OpenVINO's layers that ONNX's conformance cases do not become, each with its value from NumPy in float64."""

import math

import numpy as np
import openvino
from openvino import opset1, opset8, opset11
from openvino import opset15 as ops
from openvino.utils.node_factory import NodeFactory

RNG = np.random.default_rng(0)


def normal(*shape):
    return RNG.normal(size=shape).astype(np.float32)


def ints(*values):
    return ops.constant(np.array(values, np.int64))


def scalar(value, dtype=np.int64):
    return ops.constant(np.array(value, dtype))


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def softmax(x):
    return np.exp(x) / np.exp(x).sum(-1, keepdims=True)


INPUTS = {"image": normal(2, 4, 5, 6), "rows": normal(2, 3, 4), "whole": RNG.integers(-9, 9, (3, 4))}
X, ROWS, WHOLE = INPUTS["image"].astype("f8"), INPUTS["rows"].astype("f8"), INPUTS["whole"]


def elementwise(x, rows, whole):
    slope, one = normal(4), np.float32
    yield ops.prelu(x, slope), np.where(X < 0, X * slope[:, None, None], X)
    yield ops.swish(x, scalar(1.5, one)), X * sigmoid(1.5 * X)
    yield ops.hsigmoid(x), np.clip(X + 3, 0, 6) / 6
    yield ops.clamp(x, -0.5, 0.25), np.clip(X, -0.5, 0.25)
    yield ops.clamp(whole, -2.5, 3.5), np.clip(WHOLE, -2, 3)
    yield ops.divide(whole, scalar(4)), WHOLE // 4
    yield ops.floor_mod(x, scalar(-0.75, one)), X % -0.75
    yield ops.floor_mod(whole, scalar(4)), WHOLE % 4
    yield ops.floor(whole), WHOLE
    yield ops.not_equal(whole, scalar(2)), WHOLE != 2
    yield ops.squared_difference(rows, slope), (ROWS - slope) ** 2
    yield ops.is_finite(ops.log(x)), X > 0
    halves = ops.multiply(ops.convert(whole, one), scalar(0.5, one))
    yield ops.round(halves, "half_away_from_zero"), np.sign(WHOLE) * np.ceil(np.abs(WHOLE) / 2)
    limits = [scalar(limit, one) for limit in (-1, 1, 0, 30)]
    yield ops.fake_quantize(x, *limits, 16), np.round((np.clip(X, -1, 1) + 1) * 7.5) * 2


def movement(x, rows, whole):
    def strided(begin, end, stride, **masks):
        unset = dict.fromkeys(["begin_mask", "end_mask"], [0] * len(begin))
        return ops.strided_slice(x, ints(*begin), ints(*end), ints(*stride), **(unset | masks))

    yield strided([1, 3, -1], [2, 0, 0], [1, -1, -2], end_mask=[0, 0, 1]), X[1:2, 3:0:-1, -1::-2]
    yield strided([0, 1], [0, 5], [1, 2], ellipsis_mask=[1, 0]), X[..., 1:5:2]
    yield strided([-1, 9], [0, 2], [1, 1], shrink_axis_mask=[1, 0], begin_mask=[0, 1]), X[-1, :2]
    yield strided([1, 0, 1], [2, 0, 3], [1, 1, 1], new_axis_mask=[0, 1, 0]), X[1:2, None, 1:3]
    yield ops.slice(x, ints(4, 1), ints(0, 9), ints(-2, 1), ints(3, 1)), X[:, 1:9, :, 4:0:-2]
    picks = np.array([[3, 0], [-1, 1]])
    yield ops.gather(rows, picks, 2, 1), np.stack([ROWS[i][:, picks[i]] for i in range(2)])
    yield opset8.gather(rows, ints(7, 1), 1), np.stack([0 * ROWS[:, 0], ROWS[:, 1]], 1)
    yield ops.broadcast(whole, ints(3, 2, 4), ints(0, 2), "EXPLICIT"), np.repeat(WHOLE[:, None], 2, 1)
    yield ops.pad(rows, ints(0, 2, 1), ints(1, 0, 4), "symmetric"), np.pad(ROWS, [(0, 1), (2, 0), (1, 4)], "symmetric")
    yield ops.roll(x, ints(2, -7), ints(1, 3)), np.roll(X, (2, -7), (1, 3))
    yield ops.shuffle_channels(x, 3, 2), X.reshape(2, 4, 5, 2, 3).swapaxes(3, 4).reshape(X.shape)
    yield ops.tile(whole, ints(2, 1, 2)), np.tile(WHOLE, (2, 1, 2))
    yield ops.reshape(x, ints(0, -1), True), X.reshape(2, -1)
    yield ops.variadic_split(x, scalar(3), ints(1, -1, 2)).output(1), X[..., 1:4]
    yield ops.range(scalar(5), scalar(-2), scalar(-3), "f32"), np.arange(5, -2, -3)
    updates, changed = normal(2, 2, 4), ROWS.copy()
    changed[:, [2, 0]] = updates
    yield ops.scatter_update(rows, ints(2, 0), updates, scalar(1)), changed
    yield ops.slice_scatter(rows, updates, ints(2), ints(-9), ints(-2), ints(1)), changed
    on, off = scalar(2, np.float32), scalar(-1, np.float32)
    yield ops.one_hot(ops.abs(whole), scalar(5), on, off, -1), np.where(abs(WHOLE)[..., None] == np.arange(5), 2, -1)
    order = np.sort(np.argsort(ROWS)[..., :2])
    yield ops.topk(rows, scalar(2), 2, "min", "index").output(0), np.take_along_axis(ROWS, order, 2)


def attended(scores):
    return softmax(scores) @ ROWS


def sums(x, rows, whole):
    weights, mask = normal(5, 4), normal(3, 3)
    yield ops.matmul(rows, weights, False, True), ROWS @ weights.T
    yield ops.matmul(rows, rows, True, False), ROWS.swapaxes(1, 2) @ ROWS
    centred = X - X.mean((1, 3), keepdims=True)
    yield ops.mvn(x, ints(1, -1), True, 0.25, "outside_sqrt"), centred / (X.std((1, 3), keepdims=True) + 0.25)
    yield ops.mvn(x, ints(1, 3), False, 0.25, "inside_sqrt"), centred
    squares = (X**2).sum(1, keepdims=True)
    # The Python function loses its eps_mode.
    floored = NodeFactory("opset1").create("NormalizeL2", [x, ints(1)], {"eps": 2.0, "eps_mode": "max"})
    yield floored, X / np.sqrt(np.maximum(squares, 2))
    yield ops.normalize_l2(x, ints(1), 2, "add"), X / np.sqrt(squares + 2)
    yield ops.reduce_logical_or(ops.greater(whole, scalar(5)), ints(1)), (WHOLE > 5).any(1)
    scores, seen = ROWS @ ROWS.swapaxes(1, 2), np.tri(3, dtype=bool)
    attention = ops.scaled_dot_product_attention
    yield attention(rows, rows, rows, causal=True), attended(np.where(seen, scores / 2, -np.inf))
    yield attention(rows, rows, rows, ops.constant(seen.T.copy())), attended(np.where(seen.T, scores / 2, -np.inf))
    yield attention(rows, rows, rows, ops.constant(mask), scalar(0.25, np.float32)), attended(scores / 4 + mask)

    filters, full = normal(4, 3, 3, 3), np.zeros((2, 3, 11, 13))
    for i, j in np.ndindex(3, 3):
        full[:, :, i : i + 9 : 2, j : j + 11 : 2] += np.einsum("ncyx,co->noyx", X, filters[:, :, i, j])
    yield ops.convolution_backprop_data(x, filters, [2, 2], ints(10, 11), auto_pad="same_upper"), full[..., 1:, 1:-1]
    yield ops.convolution_backprop_data(x, filters, [2, 2], ints(10, 11), auto_pad="same_lower"), full[..., :-1, 1:-1]


def lstm_step(x, hidden, memory, w, r, b):
    forget, admit, candidate, show = np.split(x @ w.T + hidden @ r.T + b, 4, -1)
    memory = sigmoid(forget) * memory + sigmoid(admit) * np.tanh(candidate)
    return sigmoid(show) * np.tanh(memory), memory


def recurrent(x, rows, whole):
    hidden, memory, w, r, b = normal(2, 2, 5), normal(2, 2, 5), normal(2, 20, 4), normal(2, 20, 5), normal(2, 20)
    history = np.zeros((2, 2, 3, 5))
    for way, times in enumerate([(0, 1, 2), (2, 1, 0)]):
        state = hidden[:, way], memory[:, way]
        for time in times:
            state = lstm_step(ROWS[:, time], *state, w[way], r[way], b[way])
            history[:, way, time] = state[0]
    yield ops.lstm_sequence(rows, hidden, memory, ints(3, 3), w, r, b, 5, "bidirectional").output(0), history
    first = ops.gather(rows, scalar(0), 1)
    operands = [np.ascontiguousarray(operand) for operand in (hidden[:, 0], memory[:, 0], w[0], r[0], b[0])]
    yield ops.lstm_cell(first, *operands, 5).output(1), lstm_step(ROWS[:, 0], *operands)[1]

    state, w, r, b = operands[0], normal(15, 4), normal(15, 5), normal(20)
    fed, recalled = np.split(ROWS[:, 0] @ w.T + b[:15], 3, -1), np.split(state @ r.T.astype("f8"), 3, -1)
    kept, reset = sigmoid(fed[0] + recalled[0]), sigmoid(fed[1] + recalled[1])
    stepped = (1 - kept) * np.tanh(fed[2] + reset * (recalled[2] + b[15:])) + kept * state
    yield ops.gru_cell(first, state, w, r, b, 5, linear_before_reset=True), stepped


def sampled(values, places):
    """Linear interpolation along the last axis."""
    return np.apply_along_axis(lambda line: np.interp(places, np.arange(len(line)), line), -1, values)


def images(x, rows, whole):
    def pooled(pool, row_spans, column_spans):
        cells = [[pool(X[..., a:b, c:d], (2, 3)) for c, d in column_spans] for a, b in row_spans]
        return np.moveaxis(np.array(cells), (0, 1), (2, 3))

    spans = [
        [(i * length // count, math.ceil((i + 1) * length / count)) for i in range(count)]
        for length, count in [(5, 3), (6, 4)]
    ]
    yield ops.adaptive_avg_pool(x, ints(3, 4)), pooled(np.mean, *spans)
    yield ops.adaptive_max_pool(x, ints(3, 4), "i32").output(0), pooled(np.max, *spans)
    pairs = [(0, 2), (2, 4), (4, 6)]
    yield ops.avg_pool(x, [2, 2], [0, 0], [0, 0], [2, 2], True, "ceil"), pooled(np.mean, pairs, pairs)
    yield ops.max_pool(x, [2, 2], [1, 1], [0, 0], [0, 0], [2, 2], "ceil_torch").output(0), pooled(np.max, pairs, pairs)
    yield (
        ops.max_pool(x, [1, 1], [1, 1], [0, 0], [0, 0], [5, 6], index_element_type="i32", axis=2).output(1),
        X.reshape(2, 4, 1, 1, -1).argmax(-1),
    )

    centres = (np.arange(9) + 0.5) / 1.5 - 0.5
    yield opset11.interpolate(x, ints(5, 9), "linear_onnx", "sizes", axes=ints(2, 3)), sampled(X, centres)
    scales = ops.constant(np.float32([1.5]))
    attributes = {"mode": "linear", "shape_calculation_mode": "scales"}
    yield NodeFactory("opset4").create("Interpolate", [x, ints(9), scales, ints(3)], attributes), sampled(X, centres)
    attributes = {"axes": [2, 3], "mode": "linear", "align_corners": True, "pads_begin": [0], "pads_end": [0]}
    yield opset1.interpolate(x, ints(5, 11), attributes), sampled(X, np.arange(11) / 2)
    options = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "simple", "axes": ints(2, 3)}
    padded = np.pad(X, [(0, 0), (0, 0), (1, 0), (0, 0)])
    nearest = opset11.interpolate(x, ints(12, 4), "nearest", "sizes", [0, 0, 1, 0], [0, 0, 0, 0], **options)
    yield nearest, padded.repeat(2, 2)[..., [0, 2, 3, 5]]
    tents = np.maximum(1 - abs(np.arange(6)[:, None] - [0.5, 2.5, 4.5]) / 2, 0)
    yield opset11.interpolate(x, ints(5, 3), "bilinear_pillow", "sizes", axes=ints(2, 3)), X @ (tents / tents.sum(0))


FAMILIES = [elementwise, movement, sums, recurrent, images]


def model_of(family):
    """The model, and the values of its outputs by name."""
    parameters = [ops.parameter(value.shape, value.dtype, name=name) for name, value in INPUTS.items()]
    outputs, expected = [], {}
    for number, (result, value) in enumerate(family(*parameters)):
        outputs.append(result.output(0) if isinstance(result, openvino.Node) else result)
        name = f"{outputs[-1].get_node().get_type_name()}_{number}"
        outputs[-1].set_names({name})
        expected[name] = value
    return openvino.Model(outputs, parameters), expected
