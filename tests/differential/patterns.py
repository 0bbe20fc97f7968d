"""The patterns that rewrites match, and their near misses: other ranks, dtypes and opsets, operands that broadcast
or that an input overrides, and values that an output or a subgraph reads too. Each must give ONNX Runtime's results
with optimisation on and off. If ONNX Runtime lacks the dtype or rejects the graph, the optimised run is compared with
the unoptimised run, and the case counts as having no oracle."""

import math
import sys

import numpy as np
from onnx import TensorProto, helper, numpy_helper

import graph_case


class RandomPattern(graph_case.GraphCase):
    def __init__(self, seed):
        super().__init__(seed)
        self.opset = self.choose_one(7, 10, 11, 13, 17, 19)
        self.dtype = self.choose_one(*[np.float32] * 8, np.float64, np.float16)
        self.element_type = helper.np_dtype_to_tensor_dtype(np.dtype(self.dtype))
        self.input_values, self.overrides = {}, {}
        extent = lambda: self.choose_one(1, 2, 3, 3, 3, 4, 5, 8, 17)
        shape = [self.choose_one(1, 1, 2, 3), *(extent() for _ in range(self.choose_one(0, 1, 2, 3, 3, 3, 3, 4)))]
        self.uses_onnxruntime = self.dtype == np.float32
        self.tolerance = 2e-2 if self.dtype == np.float16 else 1e-4
        x = self.add_input(self.numpy_rng.standard_normal(shape).astype(self.dtype))
        for _ in range(self.next_int(1, 3)):
            patterns = [self.add_layer_norm, self.add_gelu, self.add_matmul, self.add_transpose_pair]
            if 3 <= len(self.shapes[x]) <= 5:
                patterns += [self.add_conv_block] * 3 + [
                    self.add_hard_swish,
                    self.add_padded_layer,
                    self.add_prunable_convs,
                    self.add_stem,
                ]
            # A rounding difference could change a quantised value, so this pattern must read the graph input.
            if not self.nodes and len(shape) >= 3 and self.opset >= 11 and self.dtype == np.float32:
                patterns += [self.add_dynamically_quantized_conv] * 2
            x = self.choose_one(*patterns)(x)
        intermediates = [node.output[0] for node in self.nodes if node.output[0] in self.shapes and node.output[0] != x]
        self.outputs = [x] + [
            self.choose_one(str, self.add_capturing_if)(name) for name in intermediates if self.next_int(0, 15) == 0
        ]

    def add_input(self, values):
        self.input_values[name := f"x{len(self.input_values)}"] = values
        self.declare_input(name, values)
        self.shapes[name] = list(values.shape)
        return name

    def declare_input(self, name, values):
        code = helper.np_dtype_to_tensor_dtype(values.dtype)
        self.inputs.append(helper.make_tensor_value_info(name, code, values.shape))

    def add_operand(self, values):
        """Adds `values`, usually as an initializer, and otherwise as an input, a Constant or an Identity output."""
        values = np.asarray(values, self.dtype)
        form = self.next_int(0, 30)
        if form == 0:
            return self.add_input(values)
        if form == 1:
            return self.add_node("Constant", [], values.shape, value=numpy_helper.from_array(values))
        self.shapes[name := self.add_constant(values, self.dtype)] = list(values.shape)
        if form == 2:
            self.declare_input(name, values)
            self.overrides[name] = np.asarray(values + np.sign(values), self.dtype)
        return self.add_elementwise("Identity", name) if form == 3 else name

    def add_scalar(self, value):
        """Adds the scalar `value`. Occasionally it has a higher rank, or is multiplied by 1.25."""
        return self.add_operand(
            np.full([1] * self.choose_one(*[0] * 16, 1, 2, 5), value * self.choose_one(*[1] * 24, 1.25))
        )

    def add_uniform_operand(self, shape, low=0.5, high=1.5):
        return self.add_operand(self.numpy_rng.uniform(low, high, shape))

    def draw_broadcast_shape(self, x, axis):
        """Returns a shape that broadcasts with `x`. Usually only its extent at `axis` differs from 1."""
        shape = self.shapes[x]
        axis_shape = [shape[axis]] + [1] * (len(shape) - 1 - axis % len(shape))
        masked = [self.choose_one(1, extent) for extent in shape]
        wider = [2 if extent == 1 else self.choose_one(1, extent) for extent in shape]
        higher = [self.choose_one(1, 2), *masked] if len(shape) < 5 else masked
        return self.choose_one(
            *[axis_shape] * 6, [], shape, masked, masked[self.next_int(0, len(shape)) :], wider, higher
        )

    def add_elementwise(self, op_type, *inputs, **attributes):
        shape = np.broadcast_shapes(*(self.shapes[name] for name in inputs))
        if op_type in ("Add", "Mul"):
            inputs = self.random.sample(inputs, 2)
        return self.add_node(op_type, inputs, shape, **attributes)

    def add_capturing_if(self, x):
        name = f"inner{len(self.nodes)}"
        branch = lambda op: helper.make_graph(
            [helper.make_node(op, [x], [name + op])],
            op,
            [],
            [helper.make_tensor_value_info(name + op, self.element_type, None)],
        )
        condition = self.add_input(np.array(True))
        return self.add_node("If", [condition], self.shapes[x], then_branch=branch("Neg"), else_branch=branch("Abs"))

    def add_mean(self, x, axis):
        shape = self.shapes[x].copy()
        shape[axis] = 1
        if self.opset >= 18:
            return self.add_node("ReduceMean", [x, self.add_int64_constant([axis])], shape)
        return self.add_node("ReduceMean", [x], shape, axes=[axis])

    def add_layer_norm(self, x):
        axis = lambda: self.choose_one(*[-1] * 12, 0, len(self.shapes[x]) - 1)
        deviation = self.add_elementwise("Sub", x, self.add_mean(x, axis()))
        square = self.add_elementwise("Pow", deviation, self.add_constant_of_rank(2, self.choose_one(0, 0, 0, 0, 1)))
        standard_deviation = self.add_elementwise(
            "Sqrt", self.add_elementwise("Add", self.add_mean(square, axis()), self.add_scalar(0.1))
        )
        result = self.add_elementwise("Div", self.choose_one(*[deviation] * 9, x), standard_deviation)
        result = self.add_elementwise("Mul", result, self.add_uniform_operand(self.draw_broadcast_shape(result, -1)))
        return self.add_elementwise("Add", result, self.add_uniform_operand(self.draw_broadcast_shape(result, -1)))

    def add_constant_of_rank(self, value, rank):
        self.shapes[name := self.add_constant(np.full([1] * rank, value), self.dtype)] = [1] * rank
        return name

    def add_gelu(self, x):
        multiply = lambda value, factor: self.add_elementwise("Mul", value, self.add_scalar(factor))
        if self.opset >= 9 and self.next_int(0, 1):
            argument = (
                multiply(x, 0.5**0.5)
                if self.next_int(0, 1)
                else self.add_elementwise("Div", x, self.add_scalar(2**0.5))
            )
            curve = self.add_elementwise("Erf", argument)
        else:
            if self.next_int(0, 1):
                cube = self.add_elementwise("Pow", x, self.add_constant_of_rank(3, 0))
            else:
                cube = self.add_elementwise("Mul", self.add_elementwise("Mul", x, x), x)
            curve = self.add_elementwise(
                "Tanh", multiply(self.add_elementwise("Add", x, multiply(cube, 0.044715)), (2 / math.pi) ** 0.5)
            )
        gate = self.add_elementwise("Add", curve, self.add_scalar(1))
        return self.choose_one(
            lambda: multiply(self.add_elementwise("Mul", x, gate), 0.5),
            lambda: self.add_elementwise("Mul", multiply(x, 0.5), gate),
            lambda: self.add_elementwise("Mul", multiply(gate, 0.5), x),
        )()

    def add_matmul(self, x):
        shape = self.shapes[x]
        columns = self.choose_one(1, 3, 20)
        other = self.choose_one(*[[shape[-1], columns]] * 3, [shape[-1]], [*shape[:-2], shape[-1], columns])
        if len(shape) == len(other) == 1:
            other = [shape[-1], columns]
        bound = shape[-1] ** -0.5
        result = (np.zeros(shape) @ np.zeros(other)).shape
        product = self.add_node("MatMul", [x, self.add_uniform_operand(other, -bound, bound)], result)
        return self.add_elementwise("Add", product, self.draw_addend(product, -1))

    def draw_addend(self, x, axis):
        """Returns a constant, an input, or an earlier value, which may be an ancestor of `x`."""
        is_compatible = lambda shape: all(a == b or 1 in (a, b) for a, b in zip(shape[::-1], self.shapes[x][::-1]))
        earlier = [node.output[0] for node in self.nodes if node.op_type != "Constant"]
        earlier = [name for name in ["x0", *earlier] if name in self.shapes and is_compatible(self.shapes[name])]
        if self.next_int(0, 2) == 0:
            return self.choose_one(*earlier)
        values = self.numpy_rng.standard_normal(self.draw_broadcast_shape(x, axis))
        return self.add_operand(values) if self.next_int(0, 1) else self.add_input(values.astype(self.dtype))

    def add_transpose(self, x, order):
        return self.add_node("Transpose", [x], [self.shapes[x][axis] for axis in order], perm=order)

    def add_transpose_pair(self, x):
        draw_permutation = lambda rank: self.random.sample(range(rank), rank)
        order = draw_permutation(len(self.shapes[x]))
        transposed = self.add_transpose(x, order)
        for _ in range(self.next_int(1, 3)):
            merged = lambda value: self.add_elementwise(
                "Sub", value, self.add_transpose(self.add_elementwise("Abs", x), order)
            )
            transposed = self.choose_one(self.add_arithmetic, self.add_activation, merged)(transposed)
        rank = len(self.shapes[transposed])
        return self.add_transpose(
            transposed, np.argsort(order).tolist() if rank == len(order) else draw_permutation(rank)
        )

    def add_arithmetic(self, x):
        operand = self.add_uniform_operand(self.draw_broadcast_shape(x, min(1, len(self.shapes[x]) - 1)))
        op_type = self.choose_one("Add", "Sub", "Mul", "Div")
        return self.add_elementwise(
            op_type, *([operand, x] if op_type == "Sub" and self.next_int(0, 1) else [x, operand])
        )

    def add_clip(self, x, low, high):
        if self.opset < 11:
            return self.add_elementwise(
                "Clip", x, **{k: float(v) for k, v in (("min", low), ("max", high)) if v is not None}
            )
        return self.add_node(
            "Clip", [x, *("" if v is None else self.add_operand(v) for v in (low, high))], self.shapes[x]
        )

    def add_activation(self, x):
        shape = self.shapes[x]
        kind = self.choose_one("Relu", "LeakyRelu", "Clip", "PRelu", "HardSwish" if self.opset >= 14 else "HardSigmoid")
        if kind == "Clip":
            return self.add_clip(x, self.choose_one(-0.5, 0, None), self.choose_one(0.5, 6, None))
        if kind == "PRelu":
            slopes = self.choose_one([], shape[1:2] + [1] * (len(shape) - 2), shape[-1:], shape)
            return self.add_node(kind, [x, self.add_uniform_operand(slopes, -2, 2)], shape)
        return self.add_elementwise(
            kind, x, **(dict(alpha=self.choose_one(-1.5, 0.1, 2.0)) if kind == "LeakyRelu" else {})
        )

    def draw_window(self, x):
        """Returns the output extents and the attributes of a window over `x` with strides of 1."""
        size = self.shapes[x][2:]
        auto_pad = self.choose_one("NOTSET", "NOTSET", "NOTSET", "SAME_UPPER", "SAME_LOWER", "VALID")
        kernel = [self.choose_one(1, min(2, extent), min(3, extent)) for extent in size]
        if auto_pad.startswith("SAME"):
            return size, dict(kernel_shape=kernel, auto_pad=auto_pad)
        pads = [self.next_int(0, k - 1) if auto_pad == "NOTSET" else 0 for k in kernel * 2]
        size = [extent + pads[i] + pads[i + len(size)] - kernel[i] + 1 for i, extent in enumerate(size)]
        return size, dict(kernel_shape=kernel, **(dict(pads=pads) if auto_pad == "NOTSET" else dict(auto_pad="VALID")))

    def add_conv(self, x, filters=None, groups=1, dead_axis=None):
        n, channels = self.shapes[x][:2]
        filters = filters or self.choose_one(channels, 1, 3, 16)
        size, attributes = self.draw_window(x)
        shape = [filters, channels // groups, *attributes["kernel_shape"]]
        weights = self.numpy_rng.normal(0, math.prod(shape[1:]) ** -0.5, shape)
        if dead_axis is not None:
            weights.swapaxes(0, dead_axis)[self.numpy_rng.random(shape[dead_axis]) < 0.7] = 0
        bias = [self.add_uniform_operand([filters], -1, 1)] if self.next_int(0, 2) else []
        return self.add_node(
            "Conv", [x, self.add_operand(weights), *bias], [n, filters, *size], group=groups, **attributes
        )

    def add_batch_norm(self, x):
        parameters = [self.add_uniform_operand(self.shapes[x][1:2], low) for low in (-1, -1, -1, 0.5)]
        return self.add_node("BatchNormalization", [x, *parameters], self.shapes[x], epsilon=self.choose_one(1e-5, 0.5))

    def add_residual(self, x):
        return self.add_elementwise(
            self.choose_one("Add", "Add", "Sum" if self.opset >= 8 else "Add"), x, self.draw_addend(x, 1)
        )

    def add_conv_block(self, x):
        channels = self.shapes[x][1]
        x = self.add_conv(x, channels, channels) if self.next_int(0, 3) == 0 else self.add_conv(x)
        for _ in range(self.next_int(1, 3)):
            x = self.choose_one(self.add_arithmetic, self.add_batch_norm, self.add_residual, self.add_activation)(x)
        return x

    def add_hard_swish(self, x):
        x = self.choose_one(str, str, self.add_residual)(self.add_conv(x))
        if self.next_int(0, 2) == 0:
            return self.add_elementwise(
                "Mul", x, self.add_elementwise("HardSigmoid", x, alpha=self.choose_one(1 / 6, 1 / 6, 0.2))
            )
        gate = self.add_clip(self.add_elementwise("Add", x, self.add_scalar(3)), 0, self.choose_one(6, 6, 6, 3.5))
        if self.next_int(0, 1):
            return self.add_elementwise("Div", self.add_elementwise("Mul", x, gate), self.add_scalar(6))
        return self.add_elementwise("Mul", x, self.add_elementwise("Mul", gate, self.add_scalar(1 / 6)))

    def add_padded_layer(self, x):
        shape = self.shapes[x]
        pads = [
            self.next_int(0, 2) if axis >= 2 or self.next_int(0, 9) == 0 else 0 for axis in [*range(len(shape))] * 2
        ]
        shape = [extent + pads[i] + pads[i + len(shape)] for i, extent in enumerate(shape)]
        value = self.choose_one(0.0, 0.0, 0.0, 0.5)
        if self.opset < 11:
            x = self.add_node("Pad", [x], shape, pads=pads, value=value)
        else:
            x = self.add_node(
                "Pad", [x, self.add_int64_constant(pads), self.add_operand(value)][: self.choose_one(2, 3)], shape
            )
        if self.next_int(0, 1):
            return self.add_conv(x)
        size, attributes = self.draw_window(x)
        return self.add_node("AveragePool", [x], shape[:2] + size, count_include_pad=self.next_int(0, 1), **attributes)

    def add_prunable_convs(self, x):
        activate = lambda value: self.choose_one(str, self.add_activation, self.add_activation)(value)
        channels = self.choose_one(12, 24)
        x = activate(self.add_conv(x, channels, dead_axis=self.choose_one(0, 0, None)))
        if self.next_int(0, 1):
            x = activate(self.add_conv(x, channels, channels, self.choose_one(0, None)))
        return self.add_conv(x, dead_axis=self.choose_one(1, None))

    def add_stem(self, x):
        for _ in range(self.next_int(1, 3)):
            rank = len(self.shapes[x])
            transposed = lambda value: self.add_transpose(value, [0, rank - 1, *range(1, rank - 1)])
            x = self.choose_one(
                self.add_arithmetic,
                self.add_arithmetic,
                transposed,
                lambda v: self.add_elementwise("Cast", v, to=self.element_type),
            )(x)
        return self.add_conv(x)

    def add_dynamically_quantized_conv(self, x):
        quantized = self.add_node("DynamicQuantizeLinear", [x], None)
        self.nodes[-1].output.extend([scale := f"{quantized}s", zero := f"{quantized}z"])
        self.shapes[scale] = []
        filters = self.choose_one(1, 3, 16, 19)
        size, attributes = self.draw_window(x)
        weights = self.numpy_rng.integers(0, 128, [filters, self.shapes[x][1], *attributes["kernel_shape"]])
        inputs = [quantized, self.add_constant(weights, np.uint8), zero, self.add_constant(64, np.uint8)]
        sums = self.add_node("ConvInteger", inputs, None, **attributes)
        real = self.add_node("Cast", [sums], [self.shapes[x][0], filters, *size], to=TensorProto.FLOAT)
        scales = self.add_uniform_operand(self.choose_one([], self.draw_broadcast_shape(real, 1)), 0.002, 0.004)
        x = self.add_elementwise("Mul", real, self.add_elementwise("Mul", scale, scales))
        x = (
            self.add_elementwise("Add", x, self.add_uniform_operand(self.draw_broadcast_shape(x, 1)))
            if self.next_int(0, 3)
            else x
        )
        return self.add_activation(x)

    def make_model(self):
        outputs = [helper.make_tensor_value_info(name, self.element_type, None) for name in self.outputs]
        graph = helper.make_graph(self.nodes, "pattern", self.inputs, outputs, self.constants)
        return helper.make_model(graph, opset_imports=[helper.make_opsetid("", self.opset)], ir_version=10)

    def make_feeds(self, data_set_index):
        if data_set_index == 0:
            return self.input_values
        return {**self.input_values, **self.overrides, "x0": -self.input_values["x0"]}


if __name__ == "__main__":
    sys.exit(graph_case.main(RandomPattern, __doc__))
