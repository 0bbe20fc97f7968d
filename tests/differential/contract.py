"""Checks the numerical contract on masks, constant regions, large dynamic ranges, fill values, NaN and infinity.
Where the plain graph's arithmetic is exact, the optimised run must equal it. Elsewhere, each element must be within a
fraction of the terms that it sums, whatever the other elements are."""

import itertools
import os
import pathlib
import shutil
import subprocess
import sys
import tempfile

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

import harness
from contract_graph import DIRECT_RELATIVE_ERROR, WINOGRAD_RELATIVE_ERROR, ContractGraph

# The input shape, kernel shape, pads and stride of layers that are large enough for Winograd.
WINOGRAD_LAYERS = [
    ((1, 32, 20, 22), (3, 3), (1, 1), 1),
    ((1, 96, 31, 32), (3, 3), (1, 1), 2),
    ((1, 32, 300), (3,), (2, 0), 1),
    ((1, 40, 260), (7,), (3, 3), 1),
]
SMALL_LAYERS = [
    ((2, 3, 12, 13), (3, 3), (1, 1), 1),
    ((1, 1, 16, 16), (5, 5), (0, 0), 1),
    ((1, 8, 9, 9), (1, 1), (0, 0), 1),
]
IMAGE_KINDS = ["normal", "zero_regions", "constant_regions", "dynamic_range", "fill_value", "nan", "infinity"]


def make_regions(graph, shape, values):
    """Returns square regions that each hold one of `values` in all channels."""
    side = 7
    regions = graph.generator.choice(values, [shape[0], 1, *(-(-extent // side) for extent in shape[2:])])
    for axis in range(2, len(shape)):
        regions = regions.repeat(side, axis).take(range(shape[axis]), axis)
    return np.broadcast_to(regions, shape).astype(np.float64)


def make_image(graph, shape, kind):
    image = graph.generator.standard_normal(shape)
    if kind == "zero_regions":
        return image * make_regions(graph, shape, [0, 1])
    if kind == "constant_regions":
        return make_regions(graph, shape, [0, 0.3, -7, 255])
    if kind == "dynamic_range":
        return image * make_regions(graph, shape, [1e-12, 1e-4, 1, 1e5, 1e12])
    outliers = {"normal": [], "fill_value": [1e20, -1e9], "nan": [np.nan], "infinity": [np.inf, -np.inf]}[kind]
    for outlier in outliers * 2:
        image[tuple(graph.generator.integers(shape))] = outlier
    return image


def make_learned_weights(graph, shape):
    return graph.generator.normal(0, np.prod(shape[1:]) ** -0.5, shape)


def make_designed_weights(graph, shape, kind):
    if kind == "box":
        return np.ones(shape)
    if kind == "dyadic":
        return graph.generator.choice([1, 4, 6, 16, 24, 36], shape) / 256
    return graph.generator.integers(-2, 3, shape) * graph.choose_one(1, 1, 29)


def add_discontinuity(graph, x):
    return graph.choose_one(
        lambda: graph.add_node("Greater", x, 0),
        lambda: graph.add_node("Equal", x, 1),
        lambda: graph.add_node("Floor", x),
        lambda: graph.add_node("Cast", x, to=TensorProto.INT32),
        lambda: graph.add_node("Sqrt", x),
    )()


def build_designed_filter(graph, layer, kind):
    """Builds exact sums, followed by arithmetic that a pass could fold."""
    shape, kernel, pads, stride = layer
    group = graph.choose_one(1, 1, shape[1])
    weights = make_designed_weights(graph, (shape[1], shape[1] // group, *kernel), kind)
    divisor = graph.choose_one(abs(weights[0]).sum() or 1, 3, 41, 255)
    per_channel = np.ones(shape[1])
    x = graph.add_input(make_regions(graph, shape, graph.choose_one([0, 1], [0, 255, 77])))
    for add_consumer in (
        lambda sums: sums,
        lambda sums: graph.add_node("Div", sums, divisor),
        lambda sums: graph.add_node("Div", sums, (divisor * per_channel).reshape(-1, *[1] * len(kernel))),
        lambda sums: graph.add_node("Sub", graph.add_node("Mul", sums, 0.1), 0.9),
        lambda sums: graph.add_node("Add", sums, 1e-8),
        lambda sums: graph.add_node("BatchNormalization", sums, *np.outer([1, 0, 0, 81], per_channel), epsilon=0.0),
        lambda sums: graph.add_node(
            "Div", graph.add_node("Mul", sums, graph.add_node("Clip", graph.add_node("Add", sums, 3), 0, 6)), 6
        ),
    ):
        result = add_consumer(graph.add_conv(x, weights, pads=pads, stride=stride, group=group))
        graph.exact_outputs += [result, add_discontinuity(graph, result)]


def build_designed_stem(graph, dtype, steps):
    """Builds an exact input normalisation, followed by a hand-designed filter."""
    x = graph.add_input(make_regions(graph, (1, 3, 20, 20), [0, 41, 82, 123, 246]), dtype)
    x = graph.add_node("Cast", x, to=TensorProto.FLOAT)
    for op_type, operand in steps:
        x = graph.add_node(op_type, x, operand)
    graph.exact_outputs.append(graph.add_conv(x, make_designed_weights(graph, (8, 3, 3, 3), "integer"), pads=(1, 1)))


def build_learned_stem(graph, divisor):
    """Pixels at and near the mean have tiny terms, however large the mean is."""
    mean = graph.choose_one(104, 127.5, 200)
    x = graph.add_tracked_input(mean + make_regions(graph, (1, 3, 20, 20), [0, 2.0**-10, 50]))
    x = graph.add_tracked_arithmetic("Div", graph.add_tracked_arithmetic("Sub", x, mean), divisor)
    graph.references.append(graph.add_tracked_conv(x, make_learned_weights(graph, (8, 3, 3, 3)), pads=(1, 1)))


def build_learned_layer(graph, layer, kind):
    shape, kernel, pads, stride = layer
    relative_error = WINOGRAD_RELATIVE_ERROR if layer in WINOGRAD_LAYERS else DIRECT_RELATIVE_ERROR
    x = graph.add_tracked_input(make_image(graph, shape, kind))
    weights = make_learned_weights(graph, (max(shape[1], 8), shape[1], *kernel))
    add_conv = lambda filters: graph.add_tracked_conv(
        x, filters, pads=pads, stride=stride, relative_error=relative_error
    )
    normalized = graph.add_tracked_batch_norm(add_conv(weights), *graph.generator.uniform(0.5, 2, (4, len(weights))))
    graph.references += [
        add_conv(weights),
        add_conv(abs(weights)),
        graph.add_tracked_clip(normalized, graph.choose_one(6, np.inf)),
        graph.add_tracked_arithmetic("Div", add_conv(weights), graph.choose_one(-3, 255)),
    ]


def build_extreme_scale(graph, input_scale, weight_scale, op_type, operand):
    """The result is in range, but a weight is not, before or after the scale is folded into it."""
    x = graph.add_tracked_input(graph.generator.standard_normal((1, 8, 5, 5)) * input_scale)
    weights = make_learned_weights(graph, (16, 8, 1, 1))
    weights[: graph.choose_one(12, 16)] *= weight_scale
    graph.references.append(graph.add_tracked_arithmetic(op_type, graph.add_tracked_conv(x, weights), operand))


def build_amplified_subnormals(graph, consumer_kind):
    """The next layer reads only the channels with subnormal weights."""
    x = graph.add_tracked_input(graph.generator.standard_normal((1, 8, 5, 5)) * 1e10)
    first_weights = make_learned_weights(graph, (32, 8, 1, 1))
    first_weights[8:] *= 1e-39
    hidden = graph.add_tracked_clip(graph.add_tracked_conv(x, first_weights))
    if consumer_kind == "amplifying":
        last_weights = make_learned_weights(graph, (4, 32, 1, 1))
        last_weights[:, 8:] *= 1e38
    else:
        last_weights = np.eye(32)[10:14].reshape(4, 32, 1, 1)
    graph.references.append(graph.add_tracked_conv(hidden, last_weights))


def build_dead_channels(graph, kind, dead_layer, max_value):
    """NaN and infinity pass through zero weights as NaN."""
    x = graph.add_tracked_input(make_image(graph, (1, 4, 9, 9), kind))
    weights = [make_learned_weights(graph, shape) for shape in ((32, 4, 1, 1), (32, 1, 3, 3), (5, 32, 1, 1))]
    (weights[2].swapaxes(0, 1) if dead_layer == 2 else weights[dead_layer])[8:] = 0
    for layer_weights, pads, group in zip(weights[:2], ((0, 0), (1, 1)), (1, 32)):
        x = graph.add_tracked_conv(x, layer_weights, graph.generator.uniform(-1, 0, 32), pads, group=group)
        x = graph.add_tracked_clip(x, max_value)
    graph.references.append(graph.add_tracked_conv(x, weights[2]))


def build_padding(graph, kind, group):
    x = graph.add_input(make_image(graph, (1, 16, 9, 9), kind).round())
    padded = graph.add_node("Pad", x, graph.add_constant([0, 0, 1, 3, 0, 0, 2, 1], np.int64))
    weights = make_designed_weights(graph, (16, 16 // group, 3, 3), "integer").astype(np.float32)
    graph.exact_outputs.append(graph.add_conv(padded, weights.copy(), group=group))
    weights[0, 0, 0, 0] = np.inf
    graph.exact_outputs.append(graph.add_conv(padded, weights, group=group))
    graph.exact_outputs.append(graph.add_node("AveragePool", padded, kernel_shape=[2, 2]))


def build_inexact_gelu(graph, one, half):
    """Constants that are close to Gelu's give other limits than 0 and x."""
    x = graph.add_input([-np.inf, -1e30, -1e6, -20, 0, 20, 1e6, 1e30, np.inf, np.nan])
    gate = graph.add_node("Add", graph.add_node("Erf", graph.add_node("Div", x, 2**0.5)), one)
    graph.exact_outputs.append(graph.add_node("Mul", graph.add_node("Mul", x, half), gate))


def build_exact_layer_norm(graph, epsilon):
    magnitudes = np.arange(1, 129) if epsilon == 0 else np.zeros(4)
    x = graph.add_input(np.outer(magnitudes, [1, -1] * 4) + 1000)
    add_mean = lambda value: graph.add_node("ReduceMean", value, graph.add_constant([-1], np.int64))
    deviation = graph.add_node("Sub", x, add_mean(x))
    variance = graph.add_node("Add", add_mean(graph.add_node("Pow", deviation, 2)), epsilon)
    normalized = graph.add_node("Div", deviation, graph.add_node("Sqrt", variance))
    graph.exact_outputs.append(graph.add_node("Add", graph.add_node("Mul", normalized, np.ones(8)), np.zeros(8)))


def build_half_consumers(graph, dtype_code, consumer_kind):
    """A product near 1 has a consumer that sees its 16 bits, and one that could compute in float32."""
    dtype = helper.tensor_dtype_to_np_dtype(dtype_code)
    factors = graph.generator.uniform(0.5, 2, 512)
    product = graph.add_node("Mul", graph.add_input(factors, dtype), graph.add_input(1 / factors, dtype))
    one = graph.add_constant(1, dtype)
    difference = graph.add_node("Sub", one, product)
    make_branch = lambda name: helper.make_graph(
        [helper.make_node("Identity", [product], [name])], name, [], [helper.make_empty_tensor_value_info(name)]
    )
    add_observer = {
        "output": lambda: product,
        "comparison": lambda: graph.add_node("LessOrEqual", product, one),
        "comparison_of_abs": lambda: graph.add_node("LessOrEqual", graph.add_node("Abs", product), one),
        "view": lambda: graph.add_node("Flatten", graph.add_node("Neg", product)),
        "floor": lambda: graph.add_node("Floor", product),
        "cast": lambda: graph.add_node("Cast", product, to=TensorProto.FLOAT),
        "capture": lambda: graph.add_node(
            "If", graph.add_input(True, bool), then_branch=make_branch("then"), else_branch=make_branch("else")
        ),
        "sqrt": lambda: graph.add_node("Sqrt", graph.add_node("Sub", product, one)),
    }[consumer_kind]
    graph.exact_outputs += [difference, add_observer()]


def build_half_rounding(graph, dtype_code, magic_number):
    """Builds a graph that relies on 16-bit rounding and overflow."""
    dtype = helper.tensor_dtype_to_np_dtype(dtype_code)
    x = graph.add_input(graph.generator.uniform(-60, 60, 512), dtype)
    apply = lambda op_type, value, operand: graph.add_node(op_type, value, graph.add_constant(operand, dtype))
    graph.exact_outputs += [
        apply("Sub", apply("Add", apply("Mul", x, 0.7), magic_number), magic_number),
        graph.add_node("Floor", apply("Mul", apply("Div", graph.add_node("Round", x), 7), 7)),
        graph.add_node("IsInf", apply("Div", apply("Mul", x, 2000), 2000)),
        graph.add_node("Cast", apply("Mul", x, 2000), to=TensorProto.FLOAT),
    ]


def make_quantization(graph, scale):
    """Returns the constants of a scale and a random zero point, and the dtype."""
    dtype = graph.choose_one(np.uint8, np.int8)
    zero_point = graph.generator.integers(np.iinfo(dtype).min, np.iinfo(dtype).max + 1)
    return (graph.add_constant(scale), graph.add_constant(zero_point, dtype)), dtype


def add_dequantized_input(graph, quantized_values, scale):
    parameters, dtype = make_quantization(graph, scale)
    return graph.add_node(
        "DequantizeLinear", graph.add_input(quantized_values + np.iinfo(dtype).min, dtype), *parameters
    )


def add_quantized_outputs(graph, add_value, scale):
    for add_activation in (
        lambda value: value,
        lambda value: graph.add_node("Relu", value),
        lambda value: graph.add_node("Clip", value, -2.5 * scale, 40.5 * scale),
    ):
        parameters, _ = make_quantization(graph, scale)
        graph.exact_outputs.append(graph.add_node("QuantizeLinear", add_activation(add_value()), *parameters))


def build_quantized_sum(graph, op_type, scales):
    """Combines every pair of 8-bit values, which includes ties and saturation."""
    a = add_dequantized_input(graph, np.arange(256)[:, None], scales[0])
    b = add_dequantized_input(graph, np.arange(256), scales[1])
    add_quantized_outputs(graph, lambda: graph.add_node(op_type, a, b) if op_type else a, scales[2])


def build_quantized_product(graph, op_type, output_scale):
    """Builds exact sums, some of which are ties once they are divided by `output_scale`."""
    shape, weight_shape = ((1, 2, 40, 40), (8, 2, 3, 3)) if op_type == "Conv" else ((999, 18), (18, 8))
    x = add_dequantized_input(graph, graph.generator.integers(0, 256, shape), 0.5)
    quantized_weights = graph.add_constant(graph.generator.integers(-2, 3, weight_shape), np.int8)
    weights = graph.add_node("DequantizeLinear", quantized_weights, 2)
    add_quantized_outputs(graph, lambda: graph.add_node(op_type, x, weights), output_scale)


def list_cases():
    """Yields each function that builds a graph, with its arguments."""
    layers = SMALL_LAYERS + WINOGRAD_LAYERS
    half_consumers = ["output", "comparison", "comparison_of_abs", "view", "floor", "cast", "capture", "sqrt"]
    stem_steps = [[("Div", 41)], [("Sub", 123), ("Div", 41)], [("Div", 41), ("Sub", 3)], [("Sub", 123)], [("Mul", 3)]]
    sum_scales = [(0.5, 0.5, 1), (1, 3, 14), (0.1, 0.1, 0.2), (0.0123, 0.0771, 0.0345), (1000, 1, 2), (7, 7, 82)]
    extreme_scales = [
        (1e30, 1e-2, "Div", 1e38),
        (1e-30, 1e5, "Mul", 1e36),
        (1e30, 1e-40, "Mul", 0.3),
        (1e30, 1e-40, "Add", 0),
    ]
    for build, argument_lists in {
        build_designed_filter: itertools.product(layers, ["box", "dyadic", "integer"]),
        build_designed_stem: itertools.product([np.uint8, np.float32], stem_steps),
        build_learned_stem: [(58.4,), (127.5,), (0.003,)],
        build_learned_layer: itertools.product(layers, IMAGE_KINDS),
        build_extreme_scale: extreme_scales * 2,
        build_amplified_subnormals: [("amplifying",), ("selecting",)],
        build_dead_channels: itertools.product(["normal", "nan", "infinity"], range(3), [6, np.inf]),
        build_padding: itertools.product(["normal", "nan", "infinity"], [1, 16]),
        build_inexact_gelu: [(1, 0.5), (1.000002, 0.5), (1, 0.500001)],
        build_exact_layer_norm: [(0,), (1e-5,)],
        build_half_consumers: itertools.product([TensorProto.FLOAT16, TensorProto.BFLOAT16], half_consumers),
        build_half_rounding: [(TensorProto.FLOAT16, 1536), (TensorProto.BFLOAT16, 192)],
        build_quantized_sum: itertools.product(["Add", "Sub", None], sum_scales),
        build_quantized_product: itertools.product(["Conv", "MatMul"], [2, 6, 14, 22, 82]),
    }.items():
        for arguments in argument_lists:
            yield build, arguments


def run_model(program, directory, output_count, max_isa, *options):
    output_directory = directory / "outputs"
    command = [program, "run", directory / "model.onnx", "--input-dir", directory, "--output-dir", output_directory]
    environment = {**os.environ, "ONNXHL_MAX_ISA": max_isa}
    subprocess.run([*command, "--format", "pb", *options], check=True, stdout=subprocess.DEVNULL, env=environment)
    tensors = (onnx.load_tensor(output_directory / f"output_{index}.pb") for index in range(output_count))
    return [numpy_helper.to_array(tensor).astype(np.float64) for tensor in tensors]


def describe_mismatch(actual, expected, max_error):
    """Returns an empty string if every element of `actual` is within `max_error` of `expected`."""
    if actual.shape != expected.shape:
        return f"the shape is {actual.shape}, expected {expected.shape}"
    is_close = np.isfinite(expected) & np.isfinite(actual) & (abs(actual - expected) <= max_error)
    mismatches = np.argwhere(~(is_close | (actual == expected) | (np.isnan(actual) & np.isnan(expected))))
    if len(mismatches) == 0:
        return ""
    index = tuple(mismatches[0].tolist())
    return f"{len(mismatches)} of {actual.size} elements differ: {index} is {actual[index]}, expected {expected[index]}"


def check_graph(program, graph, directory, instruction_sets):
    """Returns a description of each output that breaks the contract."""
    model = graph.make_model()
    onnx.save(model, directory / "model.onnx")
    for index, (name, values) in enumerate(graph.feeds.items()):
        onnx.save_tensor(numpy_helper.from_array(values, name), directory / f"input_{index}.pb")
    problems = []
    for max_isa in instruction_sets:
        bounds = [(reference.expected, reference.max_error) for reference in graph.references]
        if graph.exact_outputs:
            plain_outputs = run_model(program, directory, len(graph.exact_outputs), max_isa, "--no-optimize")
            bounds = [(expected, 0) for expected in plain_outputs] + bounds
        actual_outputs = run_model(program, directory, len(bounds), max_isa)
        for output, actual, bound in zip(model.graph.output, actual_outputs, bounds):
            if mismatch := describe_mismatch(actual, *bound):
                problems.append(f"{output.name} on {max_isa}: {mismatch}")
    return problems


def main():
    parser = harness.make_argument_parser(__doc__)
    parser.add_argument("--filter", default="", help="run only the cases whose description contains this text")
    parser.add_argument("--isa", nargs="+", default=["baseline", "avx2", "avx512"], help="the values of ONNXHL_MAX_ISA")
    arguments = parser.parse_args()
    passed_count = failed_count = 0
    for case_index, (build, build_arguments) in enumerate(list_cases()):
        description = f"{case_index} {build.__name__}{build_arguments}"
        if arguments.filter not in description:
            continue
        with tempfile.TemporaryDirectory(prefix="onnxhl-contract-") as directory, np.errstate(all="ignore"):
            graph = ContractGraph([arguments.seed, case_index])
            build(graph, *build_arguments)
            problems = check_graph(arguments.onnxhl, graph, pathlib.Path(directory), arguments.isa)
            if problems and arguments.keep:
                shutil.copytree(directory, arguments.keep / f"contract-{case_index}", dirs_exist_ok=True)
        if problems:
            print(f"FAIL {description}: {problems[0]} (and {len(problems) - 1} more)")
        failed_count += bool(problems)
        passed_count += not problems
    print(f"{passed_count} passed, {failed_count} failed")
    return failed_count > 0 or passed_count == 0


if __name__ == "__main__":
    sys.exit(main())
