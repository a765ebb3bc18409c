"""Small networks of the common families, with seeded weights. Between them they hold the operators that ship."""

import numpy as np
import onnx
from graph_builder import GraphBuilder


class Network(GraphBuilder):
    def __init__(self, seed):
        super().__init__(opset=20)
        self.rng = np.random.default_rng(seed)
        self.feed = {}

    def data(self, name, *shape):
        self.feed[name] = self.rng.normal(size=shape).astype(np.float32)
        return self.input(name, shape)

    def random(self, *shape, scale=1.0, mean=0.0):
        return self.weight(self.rng.normal(mean, scale, shape))

    def ints(self, *values):
        return self.weight(values, np.int64)

    def conv(self, x, channels, filters, size=3, stride=1, group=1, rank=2):
        terms = channels // group * size**rank
        kernel = self.random(filters, channels // group, *[size] * rank, scale=(2 / terms) ** 0.5)
        window = {"kernel_shape": [size] * rank, "pads": [size // 2] * 2 * rank, "strides": [stride] * rank}
        return self.node("Conv", x, kernel, self.random(filters, scale=0.3), group=group, **window)

    def dense(self, x, width, results):
        product = self.node("MatMul", x, self.random(width, results, scale=width**-0.5))
        return self.node("Add", product, self.random(results, scale=0.3))

    def silu(self, x):
        return self.node("Mul", x, self.node("Sigmoid", x))

    def affine(self, width):
        return self.random(width, scale=0.2, mean=1), self.random(width, scale=0.2)

    def finish(self, *outputs):
        return onnx.shape_inference.infer_shapes(self.model(*outputs)), self.feed


def detector(seed=0):
    g = Network(seed)
    x = g.silu(g.conv(g.data("image", 1, 3, 48, 48), 3, 16, stride=2))
    fine = g.node("Add", x, g.silu(g.conv(g.silu(g.conv(x, 16, 16)), 16, 16)))
    coarse = g.silu(g.conv(fine, 16, 32, stride=2))
    pooled = g.node("MaxPool", coarse, kernel_shape=[5, 5], pads=[2] * 4)
    coarse = g.silu(g.conv(g.node("Concat", coarse, pooled, axis=1), 64, 16, size=1))
    grown = g.node("Resize", coarse, "", g.weight([1, 1, 2, 2]), mode="nearest")
    x = g.silu(g.conv(g.node("Concat", grown, fine, axis=1), 32, 32))
    bins = g.node("Softmax", g.node("Reshape", g.conv(x, 32, 32, size=1), g.ints(1, 8, 4, 576)), axis=1)
    sides = g.node("Conv", bins, g.weight(np.arange(8).reshape(1, 8, 1, 1)), kernel_shape=[1, 1])
    boxes = g.node("Mul", g.node("Add", sides, g.weight(np.arange(576) % 24 + 0.5)), g.weight(8), out="boxes")
    logits = g.node("Sub", g.conv(x, 32, 8, size=1), g.weight(4))
    return g.finish(boxes, g.node("Sigmoid", logits, out="scores"))


def mobile(seed=0):
    g = Network(seed)
    x = g.node("HardSwish", g.conv(g.data("image", 1, 3, 32, 32), 3, 32, stride=2))
    for size in (3, 5):
        wide = g.node("Clip", g.conv(x, 32, 96, size=1), g.weight(0), g.weight(6))
        statistics = g.random(96, scale=0.3), g.weight(g.rng.uniform(0.5, 2, 96))
        wide = g.node(
            "BatchNormalization", g.conv(wide, 96, 96, size, group=96), *g.affine(96), *statistics, epsilon=1e-3
        )
        wide = g.node("HardSwish", wide)
        gate = g.node("Relu", g.conv(g.node("GlobalAveragePool", wide), 96, 24, size=1))
        gate = g.node("HardSigmoid", g.conv(gate, 24, 96, size=1), alpha=1 / 6)
        x = g.node("Add", x, g.conv(g.node("Mul", wide, gate), 96, 32, size=1))
    x = g.node("AveragePool", x, kernel_shape=[2, 2], strides=[2, 2])
    x = g.node("Flatten", g.node("GlobalAveragePool", g.node("Relu", g.conv(x, 32, 128, size=1))))
    logits = g.node("Gemm", x, g.random(100, 128, scale=0.05), g.random(100, scale=0.3), transB=1)
    return g.finish(g.node("Softmax", logits, out="classes"))


def decoder(seed=0):
    g = Network(seed)
    length, width, heads = 24, 128, 4

    def rms_norm(x):
        square = g.node("ReduceMean", g.node("Pow", x, g.weight(2)), g.ints(-1))
        scale = g.node("Reciprocal", g.node("Sqrt", g.node("Add", square, g.weight(1e-4))))
        return g.node("Mul", g.node("Mul", x, scale), g.affine(width)[0])

    def split(x, order):
        return g.node(
            "Transpose", g.node("Reshape", g.dense(x, width, width), g.ints(1, length, heads, -1)), perm=order
        )

    def attend(x):
        scores = g.node("Mul", g.node("MatMul", split(x, [0, 2, 1, 3]), split(x, [0, 2, 3, 1])), g.weight(0.35))
        weights = g.node("Softmax", g.node("Add", scores, g.weight(np.triu(np.full((length, length), -1e4), 1))))
        mixed = g.node("Transpose", g.node("MatMul", weights, split(x, [0, 2, 1, 3])), perm=[0, 2, 1, 3])
        return g.dense(g.node("Reshape", mixed, g.ints(1, length, width)), width, width)

    def tanh_gelu(x):
        cubic = g.node("Add", x, g.node("Mul", g.node("Pow", x, g.weight(3)), g.weight(0.044715)))
        gate = g.node("Add", g.node("Tanh", g.node("Mul", cubic, g.weight(0.7978846))), g.weight(1))
        return g.node("Mul", g.node("Mul", x, g.weight(0.5)), gate)

    def erf_gelu(x):
        gate = g.node("Add", g.node("Erf", g.node("Div", x, g.weight(2**0.5))), g.weight(1))
        return g.node("Mul", g.node("Mul", x, gate), g.weight(0.5))

    def layer_norm(x):
        return g.node("LayerNormalization", x, *g.affine(width))

    x = g.data("tokens", 1, length, width)
    for norm, activation in ((rms_norm, g.silu), (layer_norm, tanh_gelu), (layer_norm, erf_gelu)):
        x = g.node("Add", x, attend(norm(x)))
        x = g.node("Add", x, g.dense(activation(g.dense(norm(x), width, 256)), 256, width))
    return g.finish(g.node("LogSoftmax", g.dense(layer_norm(x), width, 200), out="odds"))


def generator(seed=0):
    g = Network(seed)
    x = g.data("image", 1, 8, 16, 16)
    for activation in ("LeakyRelu", "Elu", "Gelu"):
        x = g.node(activation, g.node("InstanceNormalization", g.conv(x, 8, 8), *g.affine(8)))
    x = g.node("ConvTranspose", x, g.random(8, 8, 4, 4, scale=0.2), strides=[2, 2], pads=[1] * 4, kernel_shape=[4, 4])
    x = g.node("PRelu", x, g.random(8, 1, 1, scale=0.1, mean=0.2))
    x = g.conv(g.node("Resize", x, "", g.weight([1, 1, 2, 2]), mode="linear"), 8, 4)
    return g.finish(g.node("Tanh", x, out="picture"))


def speech(seed=0):
    g = Network(seed)
    wave = g.data("wave", 1, 32, 64)
    power = g.node("Add", g.node("Mul", g.node("Sin", wave), g.node("Sin", wave)), g.weight(0.1))
    x = g.node("Concat", g.node("Log", power), g.node("Cos", wave), axis=1)
    x = g.node("Gelu", g.conv(x, 64, 64, rank=1))
    x = g.node("Gelu", g.conv(x, 64, 64, stride=2, rank=1), approximate="tanh")
    gate = g.node("Softplus", g.conv(x, 64, 64, size=1, rank=1))
    x = g.node("Mul", x, g.node("Exp", g.node("Neg", gate)))
    pooled = g.node("ReduceSum", x, g.ints(2), keepdims=0)
    return g.finish(g.node("Div", pooled, g.node("ReduceL2", pooled, g.ints(1)), out="voice"))


NETWORKS = [detector, mobile, decoder, generator, speech]
