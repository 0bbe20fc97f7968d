"""The workloads of operator_sweep.py: every operator but the six core ones, in the forms that models use."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import onnx.parser
from onnx import TensorProto, helper, numpy_helper

OPSET = 23
rng = np.random.default_rng(0)


class Size(NamedTuple):
    """Each workload's cost is linear in the channels, in the area of an image, in the tokens and in their width."""

    channels: int
    side: int
    tokens: int
    width: int


class Weight:
    """An input that is stored in the model rather than fed."""

    def __init__(self, values, dtype=None):
        self.array = np.asarray(values, dtype)


@dataclass
class Case:
    """One node of the operator that `name` starts with, or else `nodes`. Inputs are x0, x1... and outputs y0, y1..."""

    name: str
    inputs: list
    attributes: dict = field(default_factory=dict)
    outputs: int = 1
    nodes: list | None = None
    opset: int = OPSET

    def make_feeds(self):
        return {f"x{i}": x for i, x in enumerate(self.inputs) if isinstance(x, np.ndarray)}

    def make_model(self):
        names = ["" if x is None else f"x{i}" for i, x in enumerate(self.inputs)]
        results = [f"y{k}" for k in range(self.outputs)]
        graph = helper.make_graph(
            self.nodes or [helper.make_node(self.name.split("_")[0], names, results, **self.attributes)], self.name,
            [helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
             for name, x in self.make_feeds().items()],
            [helper.make_empty_tensor_value_info(name) for name in results],
            [numpy_helper.from_array(x.array, name) for name, x in zip(names, self.inputs) if isinstance(x, Weight)])
        return helper.make_model(graph, ir_version=10, opset_imports=[helper.make_opsetid("", self.opset)])


def parse_graph_case(name, inputs, text, outputs=1, opset=OPSET):
    return Case(name, inputs, outputs=outputs, nodes=list(onnx.parser.parse_graph(f"g () => () {{ {text} }}").node),
                opset=opset)


def draw_floats(*shape, low=-3.0, high=3.0):
    return rng.uniform(low, high, shape).astype(np.float32)


def draw_integers(high, *shape, dtype=np.int64):
    return rng.integers(0, high, shape).astype(dtype)


def make_ints_weight(*values):
    return Weight(values, np.int64)


def make_int_weight(value):
    return Weight(value, np.int64)


def make_float_weight(value):
    return Weight(value, np.float32)


def make_fed_input(value, dtype=np.int64):
    """Returns `value` as a graph input, so that neither runtime folds the node into a constant."""
    return np.array(value, dtype)


def make_cases(operators, *arguments, form="", **options):
    return (Case(op + form, *arguments, **options) for op in operators.split())


def generate_elementwise_cases(c, s, t, w):
    tokens, positive, unit = draw_floats(t, w), draw_floats(t, w, low=0.1), draw_floats(t, w, low=-0.9, high=0.9)
    image, pixels = draw_floats(1, c, s, s), draw_integers(256, 1, 2 * s, 2 * s, 3, dtype=np.uint8)
    mask, ids, words = tokens > 0, draw_integers(1000, t, w), draw_integers(1000, t, w, dtype=np.int32)
    halves = [tokens.astype(np.float16), positive.astype(np.float16)]
    yield from make_cases("Relu LeakyRelu ThresholdedRelu Sigmoid Tanh Exp Erf Gelu Elu Selu Celu HardSigmoid HardSwish Mish "
                    "Softplus Softsign Shrink Abs Neg Sign Floor Ceil Round Sin Cos Tan Atan Sinh Cosh Asinh IsNaN "
                    "IsInf Identity Dropout", [tokens])
    yield Case("Swish", [tokens], opset=24)
    yield Case("Gelu_tanh", [tokens], {"approximate": "tanh"})
    yield from make_cases("Log Sqrt Reciprocal", [positive])
    yield from make_cases("Asin Acos Atanh", [unit])
    yield Case("Acosh", [positive + 1])
    yield from make_cases("Add Sub Mul Div Max Min Less LessOrEqual Greater GreaterOrEqual Equal", [tokens, positive])
    yield from make_cases("Sum Mean", [tokens, positive, unit])
    yield from make_cases("And Or Xor", [mask, unit > 0])
    yield Case("Not", [mask])
    yield from make_cases("BitwiseAnd BitwiseOr BitwiseXor", [words, words + 1])
    yield Case("BitwiseNot", [words])
    yield Case("BitShift", [words.astype(np.uint32), Weight(3, np.uint32)], {"direction": "RIGHT"})
    yield from make_cases("Add Mul Max Less Equal", [ids, ids[::-1].copy()], form="_int64")
    yield from make_cases("Div Mod Equal Mul", [ids, make_int_weight(7)], form="_int64_scalar")
    yield from make_cases("Add Mul Div Max", halves, form="_float16")
    yield from make_cases("Relu Sigmoid", halves[:1], form="_float16")
    yield Case("Add_float64", [tokens.astype(np.float64), positive.astype(np.float64)])
    yield Case("Add_row", [tokens, Weight(draw_floats(w))])
    yield Case("Add_outer", [draw_floats(t, 1), draw_floats(1, w)])
    yield Case("Sub_column", [tokens, draw_floats(t, 1)])
    yield Case("Sub_rgb", [pixels.astype(np.float32), Weight(draw_floats(3))])
    yield Case("Mul_boxes", [tokens.reshape(-1, 4), draw_floats(t * w // 4, 1)])
    yield Case("Sub_all_pairs", [draw_floats(t, 1, 2), draw_floats(1, w // 2, 2)])
    yield from make_cases("Mul Div Greater", [tokens, make_float_weight(0.5)], form="_scalar")
    yield Case("Mul_channel", [image, draw_floats(1, c, 1, 1)])
    yield Case("Mul_small_planes", [draw_floats(t, w // 48, 7, 7), draw_floats(t, w // 48, 1, 1)])
    yield Case("Pow", [positive, tokens])
    yield Case("Pow_square", [tokens, make_float_weight(2)])
    yield Case("Pow_scalar", [positive, make_float_weight(0.3)])
    yield Case("Mod", [tokens, positive], {"fmod": 1})
    yield Case("Clip", [tokens, make_float_weight(0), make_float_weight(2)])
    yield Case("Clip_int64", [ids, make_int_weight(100), make_int_weight(500)])
    yield Case("PRelu", [image, Weight(draw_floats(c, 1, 1))])
    yield Case("Where", [mask, tokens, unit])
    yield Case("Where_scalar", [mask[:1], tokens, make_float_weight(-1e9)])
    yield Case("Where_int64", [mask, ids, make_int_weight(0)])

    sources = {"uint8": pixels, "float": positive, "float16": halves[0], "int64": ids, "int32": words, "bool": mask,
               "double": tokens.astype(np.float64)}
    for source, targets in {"uint8": "float int32", "float": "uint8 float16 int64 int32 bool double",
                            "float16": "float", "int64": "float int32 bool float16", "int32": "float int64",
                            "bool": "float int64", "double": "float"}.items():
        for target in targets.split():
            yield Case(f"Cast_{source}_{target}", [sources[source]], {"to": getattr(TensorProto, target.upper())})
    yield Case("CastLike", [words, make_float_weight(0)])
    yield Case("BitCast", [tokens], {"to": TensorProto.INT32}, opset=26)


def generate_reduction_cases(c, s, t, w):
    tokens, positive, ids = draw_floats(t, w), draw_floats(t, w, low=0.1), draw_integers(1000, t, w)
    image, pixels, pairs = draw_floats(1, c, s, s, low=0), draw_floats(1, 2 * s, 2 * s, 3, low=0), draw_floats(t * w // 16, 2)
    per_channel, per_column, halves = Weight(draw_floats(c, low=0.5)), Weight(draw_floats(w)), positive.astype(np.float16)
    for form, inputs in {"all": [positive], "first": [positive, make_ints_weight(0)], "last": [positive, make_ints_weight(1)],
                         "pairs": [pairs, make_ints_weight(1)], "middle": [positive.reshape(-1, 12, 4), make_ints_weight(1)],
                         "int64": [ids, make_ints_weight(1)]}.items():
        yield from make_cases("ReduceSum ReduceMax", inputs, form=f"_{form}")
    yield Case("ReduceMean_channels", [image, make_ints_weight(1)])
    yield Case("ReduceMean_rgb", [pixels, make_ints_weight(1, 2)])
    yield Case("ReduceMean_float16", [halves, make_ints_weight(1)])
    yield from make_cases("ReduceMean ReduceMin ReduceL1 ReduceL2 ReduceSumSquare ReduceLogSum ReduceLogSumExp",
                    [positive, make_ints_weight(1)])
    yield Case("ReduceProd", [draw_floats(t, w, low=0.99, high=1.01), make_ints_weight(1)])
    yield from make_cases("ArgMax ArgMin", [tokens], {"axis": 1})
    yield Case("ArgMax_channels", [image], {"axis": 1})
    yield Case("ArgMax_pairs", [pairs], {"axis": 1})
    yield Case("ArgMax_int32", [ids.astype(np.int32)], {"axis": 1})
    yield Case("CumSum", [positive, make_int_weight(1)])
    yield Case("CumSum_first", [positive, make_int_weight(0)])
    yield Case("CumSum_int64", [ids, make_int_weight(1)])
    yield Case("CumProd", [draw_floats(t, w, low=0.99, high=1.01), make_int_weight(1)], opset=26)
    yield from make_cases("GlobalAveragePool GlobalMaxPool", [image])
    yield Case("GlobalLpPool", [image], opset=21)

    yield from make_cases("Softmax LogSoftmax Hardmax LpNormalization", [tokens])
    yield Case("Softmax_channels", [image], {"axis": 1})
    yield Case("Softmax_pairs", [pairs])
    yield Case("Softmax_short", [tokens.reshape(-1, 16)])
    yield Case("Softmax_middle", [tokens.reshape(-1, 12, 4)], {"axis": 1})
    yield Case("Softmax_float16", [halves])
    yield Case("LayerNormalization", [tokens, per_column, per_column])
    yield Case("LayerNormalization_short", [tokens.reshape(-1, 24), *[Weight(draw_floats(24))] * 2])
    yield Case("LayerNormalization_float16", [halves, *[Weight(draw_floats(w), np.float16)] * 2])
    yield Case("RMSNormalization", [tokens, per_column])
    yield Case("BatchNormalization", [image, *[per_channel] * 4])
    yield Case("InstanceNormalization", [image, per_channel, per_channel])
    yield Case("GroupNormalization", [image, per_channel, per_channel], {"num_groups": 8})
    yield Case("MeanVarianceNormalization", [image])
    yield Case("LRN", [image], {"size": 5})
    yield from make_cases("NegativeLogLikelihoodLoss SoftmaxCrossEntropyLoss", [positive, draw_integers(w, t)])


def generate_movement_cases(c, s, t, w):
    tokens, image, ids = draw_floats(t, w), draw_floats(1, c, s, s), draw_integers(1000, t * w // 16)
    yield Case("Transpose_matrix", [tokens])
    yield Case("Transpose_channels_last", [image], {"perm": [0, 2, 3, 1]})
    yield Case("Transpose_rgb", [draw_integers(256, 1, 2 * s, 2 * s, 3, dtype=np.uint8)], {"perm": [0, 3, 1, 2]})
    yield Case("Transpose_heads", [tokens.reshape(t, -1, 64)], {"perm": [1, 0, 2]})
    yield Case("Transpose_float16", [tokens.astype(np.float16)])
    yield Case("Slice_half", [tokens, make_ints_weight(0), make_ints_weight(w // 2), make_ints_weight(1)])
    yield Case("Slice_step", [image, make_ints_weight(0, 0), make_ints_weight(s, s), make_ints_weight(2, 3), make_ints_weight(2, 2)])
    yield Case("Slice_reversed", [tokens, make_ints_weight(-1), make_ints_weight(-w - 1), make_ints_weight(1), make_ints_weight(-1)])
    yield Case("Split", [tokens], {"axis": 1, "num_outputs": 3}, 3)
    yield Case("Split_boxes", [tokens.reshape(-1, 4)], {"axis": 1, "num_outputs": 2}, 2)
    yield Case("Expand", [draw_floats(t, 1), make_ints_weight(t, w)])
    yield Case("Expand_rows", [draw_floats(1, w), make_ints_weight(t, w)])
    yield Case("Tile", [draw_floats(t, w // 4), make_ints_weight(1, 4)])
    yield from make_cases("Flatten Squeeze", [image])
    yield Case("Unsqueeze", [tokens, make_ints_weight(0)])
    yield from make_cases("Shape Size", [image])
    yield from make_cases("DepthToSpace SpaceToDepth", [image], {"blocksize": 2})
    yield Case("DepthToSpace_crd", [image], {"blocksize": 2, "mode": "CRD"})
    yield Case("CenterCropPad", [image, make_ints_weight(s - 4, s + 4)], {"axes": [2, 3]})
    yield from make_cases("Trilu EyeLike", [tokens])
    yield Case("ConstantOfShape", [make_fed_input([t, w])])
    yield Case("Range", [make_fed_input(0), make_int_weight(t * w), make_int_weight(1)])
    yield Case("OneHot", [draw_integers(w, t), make_int_weight(w), Weight([0, 1], np.float32)])
    yield Case("ReverseSequence", [tokens.reshape(t, -1, 64), draw_integers(t, w // 64) + 1])
    yield Case("Compress", [tokens, draw_floats(t) > 0], {"axis": 0})
    yield Case("Compress_elements", [tokens, draw_floats(t * w) > 0])
    yield Case("NonZero", [tokens > 2])
    yield Case("GatherElements", [tokens, draw_integers(w, t, w)], {"axis": 1})
    yield Case("GatherElements_first", [tokens, draw_integers(t, t, w)])
    yield Case("GatherElements_boxes", [tokens.reshape(1, -1, 4), np.repeat(ids % t, 4).reshape(1, -1, 4)], {"axis": 1})
    yield Case("GatherND", [tokens, draw_integers(min(t, w), t * w // 16, 2)])
    yield Case("GatherND_rows", [tokens, draw_integers(t, t, 1)])
    updates = [tokens, np.argsort(tokens)[:, ::4].copy(), draw_floats(t, w // 4)]
    yield Case("ScatterElements", updates, {"axis": 1})
    yield Case("ScatterElements_add", updates, {"axis": 1, "reduction": "add"})
    yield Case("Scatter", updates, {"axis": 1}, opset=10)
    yield Case("TensorScatter", [tokens.reshape(1, t, w), draw_floats(1, 2, w), make_fed_input([3])], opset=24)
    yield Case("TopK", [tokens, make_ints_weight(10)], outputs=2)
    yield Case("TopK_one", [tokens, make_ints_weight(1)], outputs=2)
    yield Case("TopK_sort", [tokens[:t // 8], make_ints_weight(w)], outputs=2)
    yield Case("TopK_flat", [tokens.ravel(), make_ints_weight(300)], outputs=2)
    yield Case("TopK_ascending", [np.arange(t * w // 8, dtype=np.float32), make_ints_weight(100)], outputs=2)
    yield Case("Unique", [ids], outputs=4)
    yield Case("Unique_rows", [ids.reshape(-1, 4) % 8], {"axis": 0}, 4)


def generate_layer_cases(c, s, t, w):
    tokens, image, plane = draw_floats(t, w), draw_floats(1, c, s, s), draw_floats(1, 16, s, s)
    window, scale, zero = {"kernel_shape": [2, 2], "strides": [2, 2]}, make_float_weight(0.03), Weight(128, np.uint8)
    levels, weights = draw_integers(256, t, w, dtype=np.uint8), Weight(draw_integers(64, w, 64), np.int8)
    pixels, filters = draw_integers(256, 1, c, s, s, dtype=np.uint8), Weight(draw_integers(64, 16, c, 3, 3), np.int8)
    requantize = [scale, Weight(0, np.int8), make_float_weight(50), zero]
    yield Case("Conv", [image, Weight(draw_floats(16, c, 3, 3))], {"pads": [1] * 4})
    yield Case("ConvTranspose", [image, Weight(draw_floats(c, 8, 4, 4))], {"strides": [2, 2], "pads": [1] * 4})
    yield Case("DeformConv", [plane, Weight(draw_floats(16, 16, 3, 3)), draw_floats(1, 18, s, s)], {"pads": [1] * 4})
    yield from make_cases("MaxPool AveragePool LpPool", [image], window)
    yield Case("MaxUnpool", [plane, 4 * np.arange(plane.size).reshape(plane.shape)], window)
    yield from make_cases("MatMul Gemm", [tokens, Weight(draw_floats(w, 64))])
    yield Case("Einsum", [draw_floats(4, t, 64), draw_floats(4, w // 4, 64)], {"equation": "bid,bjd->bij"})
    yield Case("Det", [draw_floats(t * w // 192, 3, 3)])
    for op, gates in {"RNN": 1, "GRU": 3, "LSTM": 4}.items():
        yield Case(op, [draw_floats(t, 1, 64), *[Weight(draw_floats(1, gates * 64, 64) / 50)] * 2], {"hidden_size": 64})
    yield Case("Attention", [draw_floats(1, 4, t, 64), *[draw_floats(1, 4, w // 12, 64)] * 2])
    yield Case("RotaryEmbedding", [tokens.reshape(1, -1, t, 64), *[Weight(draw_floats(t, 32))] * 2, np.arange(t)[None]])
    yield Case("QuantizeLinear", [tokens, scale, zero])
    yield Case("DequantizeLinear", [levels, scale, zero])
    yield Case("DynamicQuantizeLinear", [tokens], outputs=3)
    yield Case("MatMulInteger", [levels, weights, zero])
    yield Case("QLinearMatMul", [levels, scale, zero, weights, *requantize])
    yield Case("ConvInteger", [pixels, filters, zero])
    yield Case("QLinearConv", [pixels, scale, zero, filters, *requantize])


def generate_vision_and_signal_cases(c, s, t, w):
    tokens, image, n = draw_floats(t, w), draw_floats(1, c, s, s), 8 * t
    corners, spread = draw_floats(1, n, 2, low=0, high=100), draw_floats(1, n, 2, low=0, high=10 * n**0.5)
    yield Case("NonMaxSuppression", [np.concatenate([corners, corners + 10], 2), draw_floats(1, 4, n), make_ints_weight(100), make_float_weight(0.5)])
    yield Case("NonMaxSuppression_unlimited",
               [np.concatenate([spread, spread + 10], 2), draw_floats(1, 1, n), make_ints_weight(n), make_float_weight(0.5)])
    grid = draw_floats(1, s, s, 2, low=-1, high=1)
    yield Case("GridSample", [image, grid])
    yield Case("GridSample_nearest", [image, grid], {"mode": "nearest"})
    yield Case("GridSample_rgb", [draw_floats(1, 3, s, s), grid])
    yield Case("AffineGrid", [draw_floats(1, 2, 3), make_ints_weight(1, 3, 2 * s, 2 * s)])
    starts = draw_floats(t // 8, 2, low=0, high=s - 9)
    regions = np.concatenate([starts, starts + 8], 1)
    yield Case("RoiAlign", [image, regions, np.zeros(t // 8, np.int64)],
               {"output_height": 7, "output_width": 7, "sampling_ratio": 2}, opset=21)
    yield Case("MaxRoiPool", [image, np.pad(regions, [(0, 0), (1, 0)])], {"pooled_shape": [7, 7]}, opset=21)
    yield Case("Col2Im", [draw_floats(1, c // 4 * 9, s * s), make_ints_weight(s, s), make_ints_weight(3, 3)], {"pads": [1] * 4})
    yield Case("DFT", [draw_floats(t, w // 6, 1)])
    yield Case("STFT", [draw_floats(1, 160 * t, 1), make_int_weight(160), Weight(np.hanning(512), np.float32)])
    yield Case("STFT_400", [draw_floats(1, 160 * (t // 4), 1), make_int_weight(160), Weight(np.hanning(400), np.float32)])
    yield from make_cases("HannWindow HammingWindow BlackmanWindow", [make_fed_input(8 * t)])
    yield Case("MelWeightMatrix", [make_fed_input(80), make_int_weight(8 * t), make_int_weight(16000), make_float_weight(20), make_float_weight(7600)])
    yield from make_cases("RandomNormal RandomUniform", [], {"shape": [t, w // 8]}, opset=21)
    yield from make_cases("RandomNormalLike RandomUniformLike Bernoulli", [draw_floats(t, w // 8, low=0, high=1)], opset=21)
    yield Case("Multinomial", [tokens], {"sample_size": 4}, opset=21)


def generate_string_cases(_c, _s, t, w):
    """ONNX Runtime binds no strings, so both runtimes gather them from a table first."""
    table = Weight([f"Word{i} and {i * i}" for i in range(500)], object)
    inputs, gather = [table, draw_integers(500, t * w // 64)], "words = Gather(x0, x1)"
    yield parse_graph_case("StringConcat", inputs, f"{gather} y0 = StringConcat(words, words)")
    yield parse_graph_case("StringSplit", inputs, f"{gather} y0, y1 = StringSplit(words)", 2)
    yield parse_graph_case("StringNormalizer", inputs, f"""{gather}
        y0 = StringNormalizer<case_change_action = "LOWER", locale = "C", stopwords = ["word1 and 1"]>(words)""")
    yield parse_graph_case("RegexFullMatch", inputs, f'{gather} y0 = RegexFullMatch<pattern = "W.*[0-4]">(words)')
    yield parse_graph_case("Equal_strings", inputs, f"{gather} y0 = Equal(words, words)")
    yield parse_graph_case("Unique_strings", inputs, f"{gather} y0 = Unique(words)")
    yield parse_graph_case("Cast_strings", [draw_integers(10**6, t * w // 64)], "words = Cast<to = 8>(x0) y0 = Cast<to = 1>(words)")
    pool = np.concatenate([np.arange(w), np.arange(2 * w)]).tolist()
    yield Case("TfIdfVectorizer", [draw_integers(2 * w, t, w // 8)],
               {"mode": "TF", "min_gram_length": 1, "max_gram_length": 2, "max_skip_count": 0, "pool_int64s": pool,
                "ngram_counts": [0, w], "ngram_indexes": list(range(2 * w))})


def generate_control_flow_cases(_c, _s, t, w):
    """A sequence or an optional is constructed and unpacked in the graph, so that only tensors are bound."""
    tokens, row, trips = draw_floats(t, w), draw_floats(w), make_fed_input(4 * t)
    split, join = "parts = SplitToSequence(x0)", "y0 = ConcatFromSequence<axis = 0>"

    def format_loop(states, body, results):
        return f"Loop<body = b (int64 i, bool go, {states}) => (bool more, {results}) {{ more = Identity(go) {body} }}>"

    yield parse_graph_case("If", [tokens, make_fed_input(True, bool)], """y0 = If<then_branch = a () => (float[?, ?] p) { p = Relu(x0) },
        else_branch = b () => (float[?, ?] q) { q = Neg(x0) }>(x1)""")
    yield parse_graph_case("Loop", [row, trips], "y0, y1 = " + format_loop(
        "float[?] sum", "next = Add(sum, x0) shown = Neg(sum)", "float[?] next, float[?] shown") + '(x1, "", x0)', 2)
    yield parse_graph_case("Scan", [row, tokens], """y0, y1 = Scan<num_scan_inputs = 1, body = b (float[?] sum, float[?] x) =>
        (float[?] next, float[?] shown) { next = Add(sum, x) shown = Neg(next) }>(x0, x1)""", 2)
    yield parse_graph_case("SplitToSequence", [tokens], f"{split} {join}(parts)")
    yield parse_graph_case("SequenceConstruct", [tokens, tokens], f"parts = SequenceConstruct(x0, x1) {join}(parts)")
    yield parse_graph_case("SequenceMap", [tokens], f"""{split}
        mapped = SequenceMap<body = b (float[?, ?] x) => (float[?, ?] y) {{ y = Relu(x) }}>(parts) {join}(mapped)""")
    yield parse_graph_case("SequenceInsert", [row, trips], "empty = SequenceEmpty() parts = " + format_loop(
        "seq(float[?]) list", "x = Neg(x0) longer = SequenceInsert(list, x)", "seq(float[?]) longer")
        + f'(x1, "", empty) {join}(parts)')
    yield parse_graph_case("SequenceAt", [tokens, row[None]], f"{split} n = SequenceLength(parts) y0 = " + format_loop(
        "float[?, ?] sum", "x = SequenceAt(parts, i) next = Add(sum, x)", "float[?, ?] next") + '(n, "", x1)')
    for form, position in {"": -1, "_first": 0}.items():
        yield parse_graph_case(f"SequenceErase{form}", [tokens, make_fed_input(t - 1), make_int_weight(position)], f"{split} rest = " + format_loop(
            "seq(float[?, ?]) list", "shorter = SequenceErase(list, x2)", "seq(float[?, ?]) shorter")
            + f'(x1, "", parts) {join}(rest)')
    yield parse_graph_case("Optional", [tokens], "maybe = Optional(x0) y0 = OptionalGetElement(maybe) y1 = OptionalHasElement(maybe)",
                2)


def generate_operator_cases(size):
    for generate_cases in (
        generate_elementwise_cases,
        generate_reduction_cases,
        generate_movement_cases,
        generate_layer_cases,
        generate_vision_and_signal_cases,
        generate_string_cases,
        generate_control_flow_cases,
    ):
        yield from generate_cases(*size)


def generate_graph_cases(size):
    """Yields graphs of ten nodes or more for each token, whose loading and planning must be linear too."""
    n, x, image = 10 * size.tokens, draw_floats(4, 4), draw_floats(1, 4, 4, 4)

    def make_chain_case(name, inputs, link):
        links = " ".join(link.format(i=i, x=f"v{i}", y=f"v{i + 1}") for i in range(n))
        return parse_graph_case(f"graph_{name}", inputs, f"v0 = Neg(x0) {links} y0 = Neg(v{n})")

    def make_fan_out_case(name, inputs, branch, join):
        branches = " ".join(branch.format(i=i, y=f"v{i}") for i in range(n))
        return parse_graph_case(f"graph_{name}", inputs, f"{branches} y0 = {join}({', '.join(f'v{i}' for i in range(n))})")

    yield make_chain_case("chain", [x], "{y} = Tanh({x})")
    yield make_chain_case("identities", [x], "{y} = Identity({x})")
    yield make_chain_case("transposes", [x], "t{i} = Transpose<perm = [1, 0]>({x}) {y} = Relu(t{i})")
    yield make_chain_case("shared_weight", [image, Weight(draw_floats(4, 4, 1, 1) / 8), make_float_weight(0.5)],
                "c{i} = Conv({x}, x1) m{i} = Mul(c{i}, x2) {y} = Relu(m{i})")
    yield make_chain_case("constants", [x, make_float_weight(1)], "k{i} = Neg(x1) {y} = Add({x}, k{i})")
    yield make_chain_case("shapes", [x], "s{i} = Shape({x}) {y} = Reshape({x}, s{i})")
    yield make_chain_case("sequence", [x], "s{i} = SequenceConstruct({x}) {y} = ConcatFromSequence<axis = 0>(s{i})")
    yield make_fan_out_case("sum", [x], "{y} = Tanh(x0)", "Sum")
    yield make_fan_out_case("concat", [x], "{y} = Tanh(x0)", "Concat<axis = 0>")
    yield make_fan_out_case("concat_identities", [x], "{y} = Identity(x0)", "Concat<axis = 0>")
    yield make_fan_out_case("concat_inputs", [x] * n, "{y} = Tanh(x{i})", "Concat<axis = 0>")
    yield parse_graph_case("graph_outputs", [x], " ".join(f"y{i} = Tanh(x0)" for i in range(n)), n)
    yield parse_graph_case("graph_split", [draw_floats(n, 4)], f"{', '.join(f'y{i}' for i in range(n))} = Split<num_outputs = {n}>(x0)", n)
