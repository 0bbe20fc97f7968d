"""Builds graphs for tests of the numerical contract, with a float64 reference and per-element error bounds."""

import dataclasses

import numpy as np
from onnx import helper, numpy_helper

# The error that one node may add, as a fraction of the magnitudes of the terms that it sums.
DIRECT_RELATIVE_ERROR = 2.0**-19
# The documented bound of a guarded Winograd tile.
WINOGRAD_RELATIVE_ERROR = 2.0**-10
# The spacing of subnormal float32 values, which is the absolute error of a result that underflows.
UNDERFLOW_ERROR = 2.0**-149


@dataclasses.dataclass
class Reference:
    """The graph value `name` must be within `max_error` of `expected`, and non-finite exactly where that is."""

    name: str
    expected: np.ndarray
    max_error: np.ndarray


def convolve(x, weights, pads, stride, group):
    """Computes Conv in float64, with `pads` as (begin, end) on every spatial axis."""
    rank = x.ndim - 2
    padded = np.pad(x, [(0, 0), (0, 0)] + [pads] * rank)
    windows = np.lib.stride_tricks.sliding_window_view(padded, weights.shape[2:], range(2, x.ndim))
    windows = windows[(slice(None), slice(None), *[slice(None, None, stride)] * rank)]
    spatial_shape = windows.shape[2 : x.ndim]
    windows = windows.reshape(len(x), group, weights.shape[1], int(np.prod(spatial_shape)), -1)
    filters = weights.reshape(group, len(weights) // group, weights.shape[1], -1)
    return np.einsum("ngcpt,gfct->ngfp", windows, filters).reshape(len(x), len(weights), *spatial_shape)


def reshape_per_channel(values, rank):
    return np.asarray(values, np.float32).astype(np.float64).reshape(-1, *[1] * (rank - 2))


class ContractGraph:
    """Each name in `exact_outputs` must equal the unoptimised result. Each of `references` must meet its bound."""

    def __init__(self, seed):
        self.generator = np.random.default_rng(seed)
        self.nodes, self.constants, self.feeds = [], [], {}
        self.exact_outputs, self.references = [], []

    def choose_one(self, *options):
        return options[self.generator.integers(len(options))]

    def add_input(self, values, dtype=np.float32):
        self.feeds[name := f"x{len(self.feeds)}"] = np.asarray(values, dtype)
        return name

    def add_constant(self, values, dtype=np.float32):
        self.constants.append(numpy_helper.from_array(np.asarray(values, dtype), f"c{len(self.constants)}"))
        return self.constants[-1].name

    def add_node(self, op_type, *inputs, **attributes):
        """An input that is not a name becomes a float32 constant."""
        names = [value if isinstance(value, str) else self.add_constant(value) for value in inputs]
        self.nodes.append(helper.make_node(op_type, names, [f"v{len(self.nodes)}"], **attributes))
        return self.nodes[-1].output[0]

    def add_conv(self, x, weights, *bias, pads=(0, 0), stride=1, group=1):
        rank = np.ndim(weights) - 2
        all_pads = [pads[0]] * rank + [pads[1]] * rank
        return self.add_node("Conv", x, weights, *bias, pads=all_pads, strides=[stride] * rank, group=group)

    def add_tracked_input(self, values):
        name = self.add_input(values)
        return Reference(name, self.feeds[name].astype(np.float64), np.zeros(np.shape(values)))

    def add_tracked_conv(
        self, x, weights, bias=None, pads=(0, 0), stride=1, group=1, relative_error=DIRECT_RELATIVE_ERROR
    ):
        weights = np.asarray(weights, np.float32).astype(np.float64)
        name = self.add_conv(x.name, weights, *([] if bias is None else [bias]), pads=pads, stride=stride, group=group)
        offset = reshape_per_channel(0 if bias is None else bias, weights.ndim)
        expected = convolve(x.expected, weights, pads, stride, group) + offset
        max_error = convolve(x.max_error + relative_error * abs(x.expected), abs(weights), pads, stride, group)
        underflow_error = (max_error > 0) * weights[0].size * UNDERFLOW_ERROR
        return Reference(name, expected, max_error + relative_error * abs(offset) + underflow_error)

    def add_tracked_arithmetic(self, op_type, x, operand):
        """Computes `x` Add, Sub, Mul or Div a constant that broadcasts."""
        operand = np.asarray(operand, np.float32).astype(np.float64)
        function = {"Add": np.add, "Sub": np.subtract, "Mul": np.multiply, "Div": np.divide}[op_type]
        expected = function(x.expected, operand)
        inherited_error = x.max_error if op_type in ("Add", "Sub") else function(x.max_error, abs(operand))
        max_error = inherited_error + DIRECT_RELATIVE_ERROR * abs(expected) + (expected != 0) * UNDERFLOW_ERROR
        return Reference(self.add_node(op_type, x.name, operand), expected, max_error)

    def add_tracked_batch_norm(self, x, scale, bias, mean, variance):
        name = self.add_node("BatchNormalization", x.name, scale, bias, mean, variance)
        scale, bias, mean, variance = (reshape_per_channel(v, x.expected.ndim) for v in (scale, bias, mean, variance))
        factor = scale / np.sqrt(variance + 1e-5)
        terms = (abs(x.expected) + abs(mean)) * abs(factor) + abs(bias)
        max_error = x.max_error * abs(factor) + DIRECT_RELATIVE_ERROR * terms + (terms > 0) * UNDERFLOW_ERROR
        return Reference(name, (x.expected - mean) * factor + bias, max_error)

    def add_tracked_clip(self, x, max_value=np.inf):
        """Computes Relu, or Clip to [0, max_value]."""
        name = self.add_node("Relu", x.name) if max_value == np.inf else self.add_node("Clip", x.name, 0, max_value)
        return Reference(name, np.clip(x.expected, 0, max_value), np.where(np.isinf(x.expected), 0, x.max_error))

    def make_model(self):
        inputs = [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(values.dtype), values.shape)
            for name, values in self.feeds.items()
        ]
        names = self.exact_outputs + [reference.name for reference in self.references]
        outputs = [helper.make_empty_tensor_value_info(name) for name in names]
        graph = helper.make_graph(self.nodes, "contract", inputs, outputs, self.constants)
        return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 21)], ir_version=10)
