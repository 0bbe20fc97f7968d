"""Convolutions, pools, products, recurrent layers, attention and quantisation."""

import math

import numpy as np
from onnx import TensorProto

from node_case import TypedOperand, cast_to_type, case_generator


def set_window_attributes(c, auto_pad=True, min_rank=1):
    """Sets the window's attributes. Returns the extents of the kernel, the input, and the output with explicit pads."""
    rank = c.choose_one(min_rank, 2, 2, 2, 3)
    kernel = c.choose_one([3] * rank, [1] * rank, c.draw_ints(rank, 1, 3))
    strides = c.choose_one([1] * rank, c.draw_ints(rank, 1, 3))
    padding = c.choose_one("NOTSET", "NOTSET", "NOTSET", "SAME_UPPER", "SAME_LOWER", "VALID") if auto_pad else "NOTSET"
    dilations = (
        c.choose_one([1] * rank, c.draw_ints(rank, 1, 2))
        if c.has_operand("dilations") and padding == "NOTSET"
        else [1] * rank
    )
    if padding.startswith("SAME"):
        # With longer strides the oracles crop, and then differ from onnx's shape inference.
        strides = [min(stride, extent + (c.op == "Conv")) for stride, extent in zip(strides, kernel)]
    pads = [c.next_int(0, extent - 1) for extent in kernel * 2]
    spans = [(extent - 1) * dilation + 1 for extent, dilation in zip(kernel, dilations)]
    image = [span + c.next_int(0, 3 if rank == 3 else 7) for span in spans]
    c.set_operands(kernel_shape=kernel, strides=strides, dilations=dilations, auto_pad=padding)
    c.set_operands(pads=pads if padding == "NOTSET" else None)
    return kernel, image, [(image[i] + pads[i] + pads[rank + i] - spans[i]) // strides[i] + 1 for i in range(rank)]


def draw_convolution_shapes(c, **window):
    kernel, image, output = set_window_attributes(c, **window)
    groups, inputs, outputs = c.choose_one(
        (1, c.next_int(1, 19), c.next_int(1, 19)), (c.next_int(2, 19), 1, 1), c.draw_ints(3, 1, 3)
    )
    c.set_operands(group=groups)
    return [c.next_int(1, 2), groups * inputs, *image], [groups * outputs, inputs, *kernel], output


@case_generator("Conv")
def generate_conv(c):
    image, weights, _ = draw_convolution_shapes(c)
    c.set_operands(c.draw_tensor(image), c.draw_tensor(weights), c.choose_or_omit(c.draw_tensor(weights[0])))


@case_generator("ConvTranspose")
def generate_conv_transpose(c):
    image, (filters, _, *kernel), _ = draw_convolution_shapes(c)
    c.set_operands(
        c.draw_tensor(image),
        c.draw_tensor([image[1], filters // c.operands["group"], *kernel]),
        c.choose_or_omit(c.draw_tensor(filters)),
    )
    strides, dilations = c.operands["strides"], c.operands["dilations"]
    c.set_operands(output_padding=c.choose_or_omit([c.next_int(0, stride - 1) for stride in strides]))
    if c.operands["auto_pad"] == "NOTSET" and c.next_int(0, 2) == 0:
        full = [s * (n - 1) + d * (k - 1) + 1 for s, n, d, k in zip(strides, image[2:], dilations, kernel)]
        c.set_operands(pads=None, output_shape=[max(extent - c.next_int(0, 2), 1) for extent in full])


@case_generator("DeformConv")
def generate_deform_conv(c):
    kernel, image, output = set_window_attributes(c, auto_pad=False, min_rank=2)
    batch, groups, offset_groups = c.draw_ints(3, 1, 2)
    masks = offset_groups * math.prod(kernel)
    c.set_operands(
        c.draw_tensor([batch, 2 * groups, *image]),
        c.draw_tensor([groups, 2, *kernel]),
        c.draw_tensor([batch, masks * len(kernel), *output]),
    )
    c.set_operands(
        B=c.choose_or_omit(c.draw_tensor(groups)),
        mask=c.choose_or_omit(c.draw_tensor([batch, masks, *output])),
        group=groups,
        offset_group=offset_groups,
    )


@case_generator("Col2Im")
def generate_col2im(c):
    kernel, image, output = set_window_attributes(c, auto_pad=False, min_rank=2)
    c.set_operands(
        c.draw_tensor([c.next_int(1, 2), c.next_int(1, 2) * math.prod(kernel), math.prod(output)]), image, kernel
    )
    c.is_compared = c.get_input_type() not in (TensorProto.STRING, TensorProto.BOOL)


@case_generator("AveragePool LpPool MaxPool")
def generate_pool(c):
    _, image, _ = set_window_attributes(c)
    c.set_operands(
        c.draw_tensor([c.next_int(1, 2), c.next_int(1, 18), *image], -20, 20),
        p=c.next_int(1, 3),
        **c.draw_flags("count_include_pad storage_order"),
    )
    c.set_operands(ceil_mode=c.next_int(0, 1) if c.operands["auto_pad"] == "NOTSET" else 0)
    c.output_count = c.next_int(1, c.schema.max_output)


@case_generator("GlobalAveragePool GlobalLpPool GlobalMaxPool")
def generate_global_pool(c):
    c.set_operands(c.draw_tensor(c.draw_shape(3, 5, allow_empty=False)), p=c.next_int(1, 3))


@case_generator("MaxUnpool")
def generate_max_unpool(c):
    shape = c.draw_ints(c.next_int(3, 5), 1, 3)
    rank = len(shape) - 2
    size = math.prod(shape)
    c.set_operands(
        c.draw_tensor(shape), c.numpy_rng.choice(size, shape, replace=False), kernel_shape=c.draw_ints(rank, 2, 3)
    )
    c.set_operands(strides=c.draw_ints(rank, 1, 3), pads=c.draw_ints(rank, 0, 1) + [0] * rank)
    if c.next_int(0, 1):
        # The oracles count indices within the shape that the attributes imply, so they get attributes that imply this.
        kernel = c.draw_ints(rank, 2, 5)
        c.set_operands(output_shape=shape[:2] + [(extent - 1) * 3 + k for extent, k in zip(shape[2:], kernel)])
        c.oracle_operands = {
            "output_shape": None,
            "kernel_shape": kernel,
            "strides": [3] * rank,
            "pads": [0] * 2 * rank,
        }


def draw_matmul_shapes(c):
    stack = c.draw_ints(c.next_int(0, 2), 1, 3)
    rows, depth, columns = (c.choose_one(1, c.next_int(1, 9), c.next_int(1, 40)) for _ in range(3))
    left, right = (
        c.draw_broadcastable_shape(stack) + [rows, depth],
        c.draw_broadcastable_shape(stack) + [depth, columns],
    )
    return c.choose_one(left, left, left, [depth]), c.choose_one(right, right, right, [depth])


@case_generator("MatMul")
def generate_matmul(c):
    c.set_operands(*map(c.draw_tensor, draw_matmul_shapes(c)))


@case_generator("Gemm")
def generate_gemm(c):
    rows, depth, columns = c.draw_ints(3, 1, 20)
    transpose_a, transpose_b = c.draw_ints(2, 0, 1)
    addend = c.draw_tensor(c.draw_broadcastable_shape([rows, columns]))
    c.set_operands(
        c.draw_tensor([rows, depth][:: 1 - 2 * transpose_a]), c.draw_tensor([depth, columns][:: 1 - 2 * transpose_b])
    )
    c.set_operands(
        C=c.choose_or_omit(addend) if c.version >= 11 else addend, transA=transpose_a, transB=transpose_b, broadcast=1
    )
    c.set_operands(alpha=c.choose_one(1, 2), beta=c.choose_one(1, 0, 3))


@case_generator("Einsum")
def generate_einsum(c):
    extents = dict(zip("abcd", c.draw_ints(4, 1, 5)))
    terms = ["".join(c.random.choices("abcd", k=c.next_int(0 if i else 1, 3))) for i in range(c.next_int(1, 3))]
    letters = sorted(set("".join(terms)))
    ellipsis, stack = c.choose_one(("", []), ("...", c.draw_ints(c.next_int(0, 2), 1, 3)))
    result = c.choose_one("", "->" + ellipsis + "".join(c.random.sample(letters, c.next_int(0, len(letters)))))
    c.set_operands(tuple(c.draw_tensor(stack + [extents[letter] for letter in term], -2, 2) for term in terms))
    c.set_operands(equation=",".join(ellipsis + term for term in terms) + result)


@case_generator("GRU LSTM RNN")
def generate_recurrent(c):
    gates, functions = {"RNN": (1, 1), "GRU": (3, 2), "LSTM": (4, 3)}[c.op]
    length, batch, inputs, hidden = c.next_int(1, 4), c.next_int(1, 3), c.next_int(1, 9), c.next_int(1, 9)
    direction = c.choose_one("forward", "reverse", "bidirectional")
    direction_count = 2 if direction == "bidirectional" else 1
    layout = c.next_int(0, 1) if c.has_operand("layout") else 0
    order = slice(None, None, 1 - 2 * layout)
    draw_small_tensor = lambda *shape: c.draw_tensor(shape, -0.7, 0.7)
    c.set_operands(
        draw_small_tensor(*[length, batch][order], inputs),
        draw_small_tensor(direction_count, gates * hidden, inputs),
        draw_small_tensor(direction_count, gates * hidden, hidden),
    )
    c.set_operands(
        B=c.choose_or_omit(draw_small_tensor(direction_count, 2 * gates * hidden)),
        hidden_size=hidden,
        direction=direction,
        layout=layout,
    )
    c.set_operands(
        **{
            name: c.choose_or_omit(draw_small_tensor(*[direction_count, batch][order], hidden))
            for name in ("initial_h", "initial_c")
        }
    )
    c.set_operands(
        P=c.choose_or_omit(draw_small_tensor(direction_count, 3 * hidden)),
        output_sequence=1,
        activations=None,
        **c.draw_flags("linear_before_reset"),
    )
    c.output_count = c.next_int(1, c.schema.max_output)
    if layout:
        batched = [name for name in ("X", "initial_h", "initial_c") if c.operands.get(name) is not None]
        c.oracle_operands = {"layout": 0, **{name: c.operands[name].swapaxes(0, 1) for name in batched}}
        c.map_oracle_outputs = lambda outputs: [np.moveaxis(output, -2, 0) for output in outputs]
    if c.next_int(0, 1):
        names = c.random.choices(["Sigmoid", "Tanh", "Relu", "Softsign", "HardSigmoid"], k=direction_count * functions)
        c.set_operands(activations=names, activation_alpha=[0.25] * len(names), activation_beta=[0.5] * len(names))
        c.set_operands(
            sequence_lens=c.choose_or_omit(c.draw_ints(batch, 1, length)),
            clip=c.choose_or_omit(0.5),
            **c.draw_flags("input_forget"),
        )


def decompose_causal_offset(c, score_shape):
    """The oracles predate the causal offset `nonpad_kv_seqlen - query count`, so they get it as a mask."""
    _, _, query_count, key_count = score_shape
    offsets = np.reshape(c.operands["nonpad_kv_seqlen"], [-1, 1, 1, 1]) - query_count
    visible = np.broadcast_to(np.arange(key_count) <= np.arange(query_count)[:, None] + offsets, score_shape)
    mask = c.operands["attn_mask"]
    if mask is not None and c.get_input_type(3) == TensorProto.BOOL:
        visible, mask = visible & (mask != 0), None
    bias = np.where(visible, 0 if mask is None else mask, -np.inf)
    c.oracle_operands = {
        "is_causal": 0,
        "nonpad_kv_seqlen": None,
        "attn_mask": TypedOperand(cast_to_type(bias, c.get_input_type())),
    }
    # A query without a visible key gives zeros, where the oracles give NaN.
    c.map_oracle_outputs = lambda outputs: [np.where(np.isnan(output), 0, output) for output in outputs]


@case_generator("Attention")
def generate_attention(c):
    batch, groups, queries, keys, width, value_width = c.next_int(1, 2), c.next_int(1, 2), *c.draw_ints(4, 1, 9)
    heads, past = groups * c.next_int(1, 2), c.choose_one(0, c.next_int(1, 3))
    shapes = [(heads, queries, width), (groups, keys, width), (groups, keys, value_width)]
    if c.next_int(0, 1):
        c.set_operands(*(c.draw_tensor([batch, rows, count * columns], -1, 1) for count, rows, columns in shapes))
        c.set_operands(q_num_heads=heads, kv_num_heads=groups)
    else:
        c.set_operands(*(c.draw_tensor([batch, *shape], -1, 1) for shape in shapes))
    mask = c.draw_tensor(c.draw_broadcastable_shape([batch, heads]) + [queries, past + keys], i=3)
    mask[..., 0] = 1
    c.set_operands(
        attn_mask=c.choose_or_omit(mask),
        scale=c.choose_or_omit(0.5),
        softcap=c.choose_or_omit(1.5),
        softmax_precision=c.choose_or_omit(1),
    )
    c.set_operands(qk_matmul_output_mode=c.next_int(0, 3), **c.draw_flags("is_causal"))
    if past:
        c.set_operands(
            past_key=c.draw_tensor([batch, groups, past, width]),
            past_value=c.draw_tensor([batch, groups, past, value_width]),
        )
        c.output_count = c.next_int(3, 4)
    elif batch == 1 or c.operands["softcap"] is None:
        # ONNX Runtime caps the scores of padding too, and onnx.reference takes padding only in a batch of one.
        c.set_operands(nonpad_kv_seqlen=c.choose_or_omit(c.draw_ints(batch, 1, keys)))
        if c.operands["is_causal"] and c.operands.get("nonpad_kv_seqlen") is not None:
            decompose_causal_offset(c, [batch, heads, queries, keys])
    # What an integer mask, or one of another float type, means is not specified.
    c.is_compared = c.operands["attn_mask"] is None or c.get_input_type(3) in (c.get_input_type(), TensorProto.BOOL)


@case_generator("RotaryEmbedding")
def generate_rotary_embedding(c):
    batch, heads, length, half = c.draw_ints(4, 1, 4)
    rotated = c.next_int(1, half)
    positions = c.choose_or_omit(c.numpy_rng.integers(0, 6, [batch, length]))
    cache = [batch, length, rotated] if positions is None else [6, rotated]
    shape = c.choose_one([batch, heads, length, 2 * half], [batch, length, heads * 2 * half])
    c.set_operands(
        c.draw_tensor(shape),
        c.draw_tensor(cache),
        c.draw_tensor(cache),
        positions,
        num_heads=heads,
        **c.draw_flags("interleaved"),
    )
    c.set_operands(rotary_embedding_dim=c.choose_one(0, 2 * half) if rotated == half else 2 * rotated)


@case_generator("CausalConvWithState")
def generate_causal_conv(c):
    batch, channels, length, taps = c.draw_ints(4, 2, 4)
    c.set_operands(
        c.draw_tensor([batch, channels, length]),
        c.draw_tensor([channels, 1, taps]),
        c.choose_or_omit(c.draw_tensor(channels)),
    )
    c.set_operands(
        past_state=c.choose_or_omit(c.draw_tensor([batch, channels, taps - 1])), activation=c.choose_one("none", "silu")
    )


@case_generator("LinearAttention")
def generate_linear_attention(c):
    batch, length, groups, width, value_width = c.draw_ints(5, 1, 3)
    heads, rule = groups * c.next_int(1, 2), c.choose_one("linear", "gated", "delta", "gated_delta")
    c.set_operands(
        *(c.draw_tensor([batch, length, size], -1, 1) for size in (heads * width, groups * width, groups * value_width))
    )
    c.set_operands(
        past_state=c.choose_or_omit(c.draw_tensor([batch, groups, width, value_width])),
        q_num_heads=heads,
        kv_num_heads=groups,
    )
    c.is_compared = c.operands["past_state"] is not None or c.get_output_type(1) == c.get_input_type()
    c.set_operands(decay=c.draw_tensor([batch, length, groups], -1, 0) if "gated" in rule else None, update_rule=rule)
    c.set_operands(beta=c.draw_tensor([batch, length, groups], 0, 1) if "delta" in rule else None)


@case_generator("DequantizeLinear QuantizeLinear")
def generate_linear_quantization(c):
    shape = c.draw_shape(1, allow_empty=False)
    axis = c.draw_axis(len(shape))
    block = c.choose_one(0, c.next_int(1, 4)) if c.has_operand("block_size") else 0
    scales = c.choose_one([], [shape[axis]]) if c.has_operand("axis") else []
    if block:
        scales = shape.copy()
        scales[axis] = -(-shape[axis] // block)
    zero = c.draw_tensor(scales, 0, 1, i=2) * (0 if c.is_float(2) or c.get_input_type(2) == TensorProto.INT32 else 1)
    # The quotients are exact at any precision.
    c.set_operands(
        np.round(c.draw_tensor(shape, -6, 6) * 16) / 16,
        2.0 ** c.numpy_rng.integers(-3 if c.is_float(1) else 0, 2, scales),
        zero,
    )
    c.set_operands(axis=axis, block_size=block, output_dtype=c.get_output_type(), **c.draw_flags("saturate"))


@case_generator("DynamicQuantizeLinear")
def generate_dynamic_quantization(c):
    c.set_operands(c.draw_tensor(c.draw_shape(1, allow_empty=False), c.choose_one(-3, 1), 3))


@case_generator("ConvInteger MatMulInteger")
def generate_integer_product(c):
    left, right = draw_convolution_shapes(c)[:2] if c.op == "ConvInteger" else draw_matmul_shapes(c)
    c.set_operands(
        c.draw_tensor(left, -128, 127),
        c.draw_tensor(right, -60, 60, i=1),
        c.choose_or_omit(c.draw_tensor([], i=2)),
        c.choose_or_omit(c.draw_tensor([], i=3)),
    )


@case_generator("QLinearConv QLinearMatMul")
def generate_quantized_product(c):
    left, right = draw_convolution_shapes(c)[:2] if c.op == "QLinearConv" else draw_matmul_shapes(c)
    per_filter = c.choose_one([], right[:1]) if c.op == "QLinearConv" else []
    zero = lambda shape, i: c.draw_tensor(shape, i=i) * (0 if c.is_float(i) else 1)
    # An odd divisor keeps every result far from a tie.
    c.set_operands(
        c.draw_tensor(left, -20, 20),
        0.5,
        zero([], 2),
        c.draw_tensor(right, -9, 9, i=3),
        np.full(per_filter, 2.0),
        # ONNX Runtime requires one zero point for all filters, and onnx.reference takes several only for images.
        zero(per_filter, 5) if len(left) == 4 else np.full(per_filter, zero([], 5)),
        37,
        zero([], 7),
    )
    c.set_operands(B=c.choose_or_omit(c.numpy_rng.integers(-99, 99, right[0])))
    # ONNX Runtime supports no other dtype combinations, and the convolutions of onnx.reference are incorrect.
    has_oracle = c.get_input_type() == c.get_input_type(7) and c.get_input_type(3) in (
        c.get_input_type(),
        TensorProto.INT8,
    )
    c.is_compared = not any(c.is_float(i) for i in (0, 3, 7)) and (has_oracle or c.op == "QLinearMatMul")
