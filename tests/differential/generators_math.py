"""Elementwise operators, casts, reductions, normalisations and signals."""

import numpy as np
from onnx import TensorProto

from node_case import case_generator


def insert_special_value(c, values):
    if c.is_float() and values.size > 0 and c.next_int(0, 3) == 0:
        values.flat[c.next_int(0, values.size - 1)] = c.choose_one(np.nan, np.inf, -np.inf, 0, 0.5, 2.5, 100, -100)
    return values


@case_generator(
    "Abs Acos Acosh Asin Asinh Atan Atanh BitwiseNot Ceil Cos Cosh Erf Exp Floor HardSwish IsInf IsNaN Log Mish"
)
@case_generator("Neg Not Reciprocal Relu Round Sigmoid Sign Sin Sinh Softplus Softsign Sqrt Tan Tanh Gelu")
def generate_unary(c):
    c.set_operands(
        insert_special_value(c, np.array(c.draw_tensor(c.draw_shape()))), approximate=c.choose_one("none", "tanh")
    )
    c.set_operands(**c.draw_flags("detect_negative detect_positive"))


@case_generator("Celu Elu HardSigmoid LeakyRelu Selu Shrink Swish ThresholdedRelu")
def generate_activation(c):
    c.set_operands(
        c.draw_tensor(c.draw_shape()), **{name: c.choose_one(0.25, 1.5, None) for name in ("alpha", "beta", "gamma")}
    )
    c.set_operands(lambd=c.choose_one(1, 1.5), bias=c.choose_one(0, 1))


@case_generator(
    "Add And BitShift BitwiseAnd BitwiseOr BitwiseXor Div Equal Greater GreaterOrEqual Less LessOrEqual Mod Mul"
)
@case_generator("Or Pow Sub Xor")
def generate_binary(c):
    shape = c.draw_shape(1 if c.has_operand("broadcast") else 0)
    shapes = c.random.sample(
        [c.choose_one(shape, c.draw_broadcastable_shape(shape)), c.draw_broadcastable_shape(shape)], 2
    )
    if c.has_operand("broadcast"):
        first = c.next_int(0, len(shape) - 1)
        last = c.next_int(first + 1, len(shape))
        shapes = [shape, shape[first:last]]
        c.set_operands(broadcast=1, axis=first)
    a = c.draw_tensor(shapes[0], 0.5 if c.op == "Pow" else -9, 3 if c.op == "Pow" else 9)
    b = c.draw_tensor(shapes[1], 0 if c.op in ("Pow", "BitShift") else -4, 4, i=1)
    if c.op in ("Div", "Mod"):
        b = np.where(b == 0, 3, b)
    c.set_operands(a, b, direction=c.choose_one("LEFT", "RIGHT"), fmod=1 if c.is_float() else c.next_int(0, 1))
    if c.has_operand("broadcast"):
        c.oracle_operands = {c.input_names[1]: b.reshape(shapes[1] + [1] * (len(shape) - last))}


@case_generator("Max Mean Min Sum")
def generate_variadic(c):
    shape = c.draw_shape()
    c.set_operands(
        tuple(
            c.draw_tensor(c.draw_broadcastable_shape(shape) if c.version >= 8 else shape)
            for _ in range(c.next_int(1, 7))
        )
    )


@case_generator("PRelu")
def generate_prelu(c):
    shape = c.draw_shape()
    c.set_operands(c.draw_tensor(shape), c.draw_tensor(c.draw_broadcastable_shape(shape) if c.version >= 7 else shape))


@case_generator("Where")
def generate_where(c):
    shape = c.draw_shape()
    c.set_operands(*(c.draw_tensor(c.draw_broadcastable_shape(shape), i=i) for i in range(3)))


@case_generator("Clip")
def generate_clip(c):
    c.set_operands(
        c.draw_tensor(c.draw_shape()),
        min=c.choose_or_omit(c.draw_tensor([], -2, 1)),
        max=c.choose_or_omit(c.draw_tensor([], 0, 2)),
    )


@case_generator("Cast CastLike")
def generate_cast(c):
    to = TensorProto.DataType.Name(c.get_output_type())
    source = TensorProto.DataType.Name(c.get_input_type())
    narrow = to.startswith("U") or to[-1] in "24" and "INT" in to or "E8M0" in to
    values = c.draw_tensor(
        c.draw_shape(), 1 if "E8M0" in to else 0 if narrow else -9, 1 if "INT2" in to else 7 if narrow else 9
    )
    c.set_operands(values, to=to if c.version < 6 else c.get_output_type(), target_type=[0], **c.draw_flags("saturate"))
    c.set_operands(round_mode=c.choose_one("up", "down", "nearest"))
    c.oracle_operands = {"to": c.get_output_type()}
    # The number of digits in a number's string form is not specified.
    c.is_compared = to != "STRING" and (source != "STRING" or to != "BOOL")


@case_generator("BitCast", is_compared=False)
def generate_bit_cast(c):
    c.set_operands(c.draw_tensor(c.draw_shape()), to=c.get_input_type())


@case_generator("ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceProd ReduceSum")
@case_generator("ReduceSumSquare")
def generate_reduce(c):
    shape = c.draw_shape(0, 5, allow_empty=c.is_float() and c.op != "ReduceMean")
    bounds = (1, 3) if c.op == "ReduceLogSum" else (-1.2, 1.2) if c.op == "ReduceProd" else (-3, 3)
    c.set_operands(c.draw_tensor(shape, *bounds), axes=c.choose_or_omit(c.draw_axes(len(shape))) if shape else None)
    c.set_operands(**c.draw_flags("keepdims noop_with_empty_axes"))
    # ONNX Runtime truncates each term.
    c.is_compared = c.is_float() or c.op != "ReduceLogSumExp"


@case_generator("ArgMax ArgMin CumProd CumSum Hardmax LogSoftmax LpNormalization Softmax")
def generate_axis_operator(c):
    shape = c.draw_shape(1, allow_empty=False)
    c.set_operands(
        c.draw_tensor(shape, *((-1.2, 1.2) if c.op == "CumProd" else (-3, 3))),
        axis=c.draw_axis(len(shape)),
        p=c.next_int(1, 2),
    )
    c.set_operands(**c.draw_flags("keepdims select_last_index exclusive reverse"))


@case_generator("TopK")
def generate_top_k(c):
    shape = c.draw_shape(1, allow_empty=False)
    axis = c.draw_axis(len(shape))
    k = [c.next_int(1, shape[axis])]
    c.set_operands(
        c.draw_tensor(shape, -20, 20), axis=axis, k=k, K=k, sorted=c.choose_or_omit(1), **c.draw_flags("largest")
    )


@case_generator("BatchNormalization InstanceNormalization")
def generate_channel_normalization(c):
    shape = c.draw_shape(3, 5, allow_empty=False)
    shape[-1] += 2
    c.set_operands(
        c.draw_tensor(shape),
        *(c.draw_tensor(shape[1], 0.5, 2) for _ in range(4)),
        epsilon=c.choose_or_omit(0.01),
        is_test=1,
    )
    if c.has_operand("training_mode") and c.next_int(0, 1):
        c.set_operands(training_mode=1, momentum=0.75)
        c.output_count = 3


@case_generator("GroupNormalization")
def generate_group_normalization(c):
    groups = c.next_int(1, 3)
    shape = [c.next_int(1, 2), groups * c.next_int(1, 3), *c.draw_ints(c.next_int(1, 3), 3, 5)]
    size = shape[1] if c.version >= 21 else groups
    c.set_operands(
        c.draw_tensor(shape),
        c.draw_tensor(size),
        c.draw_tensor(size),
        num_groups=groups,
        epsilon=c.choose_or_omit(0.01),
    )


@case_generator("LayerNormalization RMSNormalization")
def generate_layer_normalization(c):
    shape = c.draw_shape(1, allow_empty=False)
    shape[-1] += 2
    axis = c.draw_axis(len(shape))
    tail = c.choose_one(shape[axis:], c.draw_broadcastable_shape(shape[axis:]) or [1])
    c.set_operands(
        c.draw_tensor(shape),
        c.draw_tensor(tail),
        c.choose_or_omit(c.draw_tensor(tail)),
        axis=axis,
        epsilon=c.choose_or_omit(0.01),
    )
    if c.op == "LayerNormalization":
        c.set_operands(stash_type=c.get_output_type(1))
        c.output_count = c.next_int(1, 3)


@case_generator("MeanVarianceNormalization")
def generate_mean_variance_normalization(c):
    c.set_operands(c.draw_tensor(c.draw_ints(4, 3, 5)), axes=c.choose_or_omit(c.draw_axes(4)))


@case_generator("LRN")
def generate_lrn(c):
    size, channels = c.next_int(1, 5), c.next_int(1, 9)
    # ONNX Runtime refuses even sizes, and onnx.reference takes the batch size for the number of channels.
    batch = c.next_int(1, 2) if size % 2 else channels
    c.set_operands(
        c.draw_tensor([batch, channels, *c.draw_ints(2, 1, 5)]),
        size=size,
        alpha=0.5,
        beta=c.choose_or_omit(0.6),
        bias=2,
    )


@case_generator("NegativeLogLikelihoodLoss SoftmaxCrossEntropyLoss")
def generate_loss(c):
    batch, classes, rest = c.next_int(1, 4), c.next_int(2, 5), c.draw_ints(c.next_int(0, 2), 1, 3)
    targets = c.draw_tensor([batch, *rest], 0, classes - 1, i=1)
    c.set_operands(c.draw_tensor([batch, classes, *rest]), targets, c.choose_or_omit(c.draw_tensor(classes, 0.5, 2)))
    c.set_operands(
        reduction=c.choose_one("none", "sum", "mean"), ignore_index=c.choose_or_omit(int(targets.flat[0] + 1) % classes)
    )
    c.output_count = c.next_int(1, c.schema.max_output)


@case_generator("Det")
def generate_det(c):
    c.set_operands(c.draw_tensor(c.draw_ints(c.next_int(0, 2), 1, 3) + [c.next_int(1, 5)] * 2))


@case_generator("BlackmanWindow HammingWindow HannWindow")
def generate_window(c):
    c.set_operands(c.next_int(2, 20), output_datatype=c.get_output_type(), **c.draw_flags("periodic"))
    c.is_compared = c.get_output_type() in (TensorProto.FLOAT, TensorProto.DOUBLE)


@case_generator("MelWeightMatrix")
def generate_mel_weight_matrix(c):
    c.set_operands(
        c.next_int(2, 8),
        c.choose_one(16, 32, 50),
        8192,
        c.choose_one(0, 128),
        c.choose_one(3072, 4096),
        output_datatype=c.get_output_type(),
    )
    c.is_compared = c.get_output_type() in (TensorProto.FLOAT, TensorProto.DOUBLE)


@case_generator("DFT")
def generate_dft(c):
    shape = [c.next_int(1, 2), *c.draw_ints(c.next_int(1, 2), 2, 19), c.next_int(1, 2)]
    inverse = c.next_int(0, 1)
    c.set_operands(
        c.draw_tensor(shape), c.choose_or_omit(c.next_int(2, 24)), axis=c.next_int(1, len(shape) - 2), inverse=inverse
    )
    c.set_operands(onesided=c.next_int(0, 1) if shape[-1] == 1 + inverse else 0)


@case_generator("STFT")
def generate_stft(c):
    length = c.next_int(2, 12)
    c.set_operands(
        c.draw_tensor([c.next_int(1, 2), c.next_int(12, 40), 1]),
        c.next_int(1, 5),
        c.choose_or_omit(c.draw_tensor(length)),
        length,
        **c.draw_flags("onesided"),
    )


@case_generator(
    "Bernoulli Multinomial RandomNormal RandomNormalLike RandomUniform RandomUniformLike", is_compared=False
)
def generate_random(c):
    c.set_operands(
        c.draw_tensor([2, 3], 0, 1) if c.input_names else None,
        shape=c.draw_shape(),
        dtype=c.get_output_type(),
        seed=c.choose_or_omit(1),
    )


@case_generator("Dropout")
def generate_dropout(c):
    c.set_operands(
        c.draw_tensor(c.draw_shape()),
        ratio=c.choose_or_omit(0.25),
        training_mode=c.choose_or_omit(False),
        is_test=1,
        seed=c.choose_or_omit(1),
    )
    c.output_count = c.next_int(1, 2 if c.version >= 12 else 1)
