"""Random small image graphs, which combine views, in-place steps, shared buffers and rewrites. Each must give ONNX
Runtime's results with optimisation on and off."""

import sys

import numpy as np
from onnx import TensorProto, helper

import graph_case

OPSET = 19


class RandomGraph(graph_case.GraphCase):
    """The values that later nodes may read are all of rank 4."""

    def __init__(self, seed):
        super().__init__(seed)
        self.runtime_parameters = {}
        # Only large tensors are written directly into a Concat, and only larger ones are streamed through layers.
        side = self.choose_one(6, 9, 14, 14, 28, 28, 40, 40, 40, 150)
        self.image_shape = [
            self.choose_one(1, 1, 2),
            self.choose_one(1, 3, 3, 8, 16, 19),
            side,
            side + self.next_int(-3, 3),
        ]
        x = self.add_input()
        builders = [self.add_conv] * 6 + [
            self.add_activation,
            self.add_arithmetic,
            self.add_concat,
            self.add_binary_merge,
        ] * 2
        builders += [
            self.add_batch_norm,
            self.add_pad,
            self.add_pool,
            self.add_transpose,
            self.add_slice,
            self.add_resize,
            self.add_reshape,
        ]
        builders += [
            self.add_split,
            self.add_parallel_convs,
            self.add_bottleneck,
            self.add_squeeze_excitation,
            self.add_dynamic_reshape,
            self.add_control_flow,
            self.add_axis_reduction,
        ]
        for _ in range(self.next_int(2, 12)):
            x = self.choose_one(*builders)(self.choose_one(x, x, x, self.choose_one(*self.shapes)))
            if np.prod(self.shapes[x]) > 1_500_000:
                break
        consumed = {name for node in self.nodes for name in node.input}
        self.outputs = [
            name for name in self.shapes if name == x or self.next_int(0, 12 if name in consumed else 1) == 0
        ]

    def add_weights(self, shape, low=-1, high=1):
        return self.add_constant(self.numpy_rng.uniform(low, high, shape))

    def add_runtime_parameter(self, value):
        """Adds a graph input with `value`, which is unknown at plan time, and returns its name."""
        self.runtime_parameters[name := f"setting{len(self.runtime_parameters)}"] = np.asarray(value)
        return name

    def add_input(self):
        n, c, h, w = self.image_shape
        code, channels_last = (
            self.choose_one(TensorProto.FLOAT, TensorProto.FLOAT, TensorProto.UINT8),
            self.next_int(0, 2) == 0,
        )
        shape = [n, h, w, c] if channels_last else self.image_shape
        self.inputs.append(helper.make_tensor_value_info(x := "image", code, shape))
        if code == TensorProto.UINT8:
            x = self.add_node("Cast", [x], None, to=TensorProto.FLOAT)
            x = self.add_node("Sub", [x, self.add_weights([c] if channels_last else [c, 1, 1], 100, 150)], None)
            x = self.add_node("Div", [x, self.add_constant(128)], None)
        if channels_last:
            x = self.add_node("Transpose", [x], None, perm=[0, 3, 1, 2])
        self.shapes[x] = self.image_shape
        return x

    def draw_window(self, x, kernel, keeps_size):
        size = self.shapes[x][2:]
        strides = [1, 1] if keeps_size else self.choose_one([1, 1], [1, 1], [2, 2], [1, 2])
        pads = [k // 2 for k in kernel * 2]
        if not keeps_size and min(size) >= 5:
            pads = self.choose_one(pads, pads, [0] * 4, [self.next_int(0, k - 1) for k in kernel * 2])
        output = [(size[i] + pads[i] + pads[i + 2] - kernel[i]) // strides[i] + 1 for i in range(2)]
        return output, dict(kernel_shape=kernel, strides=strides, pads=pads)

    def add_conv(self, x, filters=None, depthwise=None):
        n, c = self.shapes[x][:2]
        keeps_size = filters is not None
        depthwise = not keeps_size and self.next_int(0, 3) == 0 if depthwise is None else depthwise
        filters = c if depthwise else filters or self.choose_one(c, 3, 8, 16, 16, 24, 32, 37)
        groups = c if depthwise else self.choose_one(1, 1, 1, 2) if c % 2 == filters % 2 == 0 else 1
        kernel = self.choose_one([1, 1], [1, 1], [3, 3], [3, 3], [3, 3], [5, 5], [1, 3])
        size, attributes = self.draw_window(x, kernel, keeps_size)
        weights = self.numpy_rng.normal(
            0, (c // groups * kernel[0] * kernel[1]) ** -0.5, [filters, c // groups, *kernel]
        )
        if self.next_int(0, 3) == 0:
            weights[self.numpy_rng.random(filters) < 0.6] = 0
        inputs = [x, self.add_constant(weights), self.add_weights(filters)][: self.choose_one(2, 3, 3)]
        return self.add_node("Conv", inputs, [n, filters, *size], group=groups, **attributes)

    def add_activation(self, x):
        op_type = self.choose_one(
            "Relu", "Relu", "Relu", "LeakyRelu", "Clip", "HardSwish", "Sigmoid", "PRelu", "Neg", "Identity"
        )
        extra_inputs = [self.add_constant(-0.25), self.add_constant(0.75)] if op_type == "Clip" else []
        extra_inputs += [self.add_weights([self.choose_one(1, self.shapes[x][1]), 1, 1])] if op_type == "PRelu" else []
        return self.add_node(op_type, [x, *extra_inputs], self.shapes[x])

    def add_batch_norm(self, x):
        parameters = [self.add_weights(self.shapes[x][1], low) for low in (-1, -1, -1, 0.5)]
        return self.add_node("BatchNormalization", [x, *parameters], self.shapes[x])

    def add_arithmetic(self, x):
        _, c, h, w = self.shapes[x]
        op_type = self.choose_one("Add", "Sub", "Mul", "Div")
        operands = [x, self.add_weights(self.choose_one([], [c, 1, 1], [1, c, 1, 1], [w], [h, 1]), 0.5, 1.5)]
        return self.add_node(op_type, operands if op_type == "Div" else self.random.sample(operands, 2), self.shapes[x])

    def add_binary_merge(self, x):
        shape = self.shapes[x]
        compatible = [name for name, other in self.shapes.items() if all(a in (1, b) for a, b in zip(other, shape))]
        other = self.choose_one(*compatible) if self.next_int(0, 1) else self.add_conv(x, shape[1])
        return self.add_node(
            self.choose_one("Add", "Add", "Add", "Sum", "Sub", "Max"), self.random.sample([x, other], 2), shape
        )

    def add_concat_node(self, parts, axis):
        shape = self.shapes[parts[0]].copy()
        shape[axis] = sum(self.shapes[part][axis] for part in parts)
        return self.add_node("Concat", parts, shape, axis=axis)

    def add_concat(self, x):
        axis = self.choose_one(1, 1, 1, 1, 0, 2, 3)
        get_other_extents = lambda name: self.shapes[name][:axis] + self.shapes[name][axis + 1 :]
        compatible = [name for name in self.shapes if get_other_extents(name) == get_other_extents(x)]
        parts = [x, *self.random.choices(compatible, k=self.next_int(0, 2))]
        return self.add_concat_node(self.random.sample(parts, len(parts)), axis)

    def add_parallel_convs(self, x):
        parts = [self.add_conv(x, self.choose_one(8, 16, 17, 32)) for _ in range(self.next_int(2, 3))]
        return self.add_activation(
            self.add_concat_node(
                [self.choose_one(self.add_activation, self.add_batch_norm, str, str)(part) for part in parts], 1
            )
        )

    def add_bottleneck(self, x):
        inner = self.add_activation(self.add_conv(x, self.choose_one(16, 24, 32)))
        inner = self.add_activation(self.add_conv(inner, depthwise=True)) if self.next_int(0, 1) else inner
        return self.add_binary_merge(self.add_conv(inner, self.shapes[x][1]))

    def add_squeeze_excitation(self, x):
        pooled = self.add_node(self.choose_one("GlobalAveragePool", "GlobalMaxPool"), [x], self.shapes[x][:2] + [1, 1])
        return self.add_node(
            self.choose_one("Mul", "Add"), [x, self.add_conv(pooled, self.shapes[x][1])], self.shapes[x]
        )

    def add_pad(self, x):
        shape = self.shapes[x]
        mode = self.choose_one("constant", "constant", "edge", "reflect" if min(shape[2:]) > 2 else "edge")
        pads = [
            0,
            self.choose_one(0, 0, 0, 3) if mode == "constant" else 0,
            *self.numpy_rng.integers(0, 3, 2),
            0,
            0,
            1,
            1,
        ]
        inputs = [x, self.add_int64_constant(pads), self.add_constant(self.choose_one(0, 0, 0.5))]
        padded = self.add_node("Pad", inputs, [shape[i] + pads[i] + pads[i + 4] for i in range(4)], mode=mode)
        return self.choose_one(self.add_conv, self.add_pool, str)(padded)

    def add_pool(self, x):
        size, attributes = self.draw_window(x, self.choose_one([2, 2], [3, 3]), False)
        if self.next_int(0, 1):
            return self.add_node("MaxPool", [x], self.shapes[x][:2] + size, **attributes)
        return self.add_node(
            "AveragePool", [x], self.shapes[x][:2] + size, count_include_pad=self.next_int(0, 1), **attributes
        )

    def add_transpose(self, x):
        order = self.choose_one([0, 2, 3, 1], [0, 3, 1, 2], [0, 1, 3, 2], [0, 2, 1, 3])
        transposed = self.add_node("Transpose", [x], [self.shapes[x][axis] for axis in order], perm=order)
        if self.next_int(0, 3) == 0:
            return transposed
        changed = self.choose_one(self.add_activation, self.add_arithmetic, self.add_concat, str)(transposed)
        inverse_order = np.argsort(order).tolist()
        return self.add_node(
            "Transpose", [changed], [self.shapes[changed][axis] for axis in inverse_order], perm=inverse_order
        )

    def add_slice(self, x):
        shape, axis, step = self.shapes[x].copy(), self.next_int(0, 3), self.choose_one(1, 1, 2, -1)
        start = self.next_int(0, shape[axis] // 2) if step > 0 else -1
        end = self.next_int(start + 1, shape[axis]) if step > 0 else -9999
        shape[axis] = len(range(shape[axis])[start:end:step])
        return self.add_node(
            "Slice", [x, *(self.add_int64_constant([value]) for value in (start, end, axis, step))], shape
        )

    def add_split(self, x):
        n, c, h, w = self.shapes[x]
        if c < 2:
            return x
        first = self.add_node("Split", [x, self.add_int64_constant([c // 2, c - c // 2])], [n, c // 2, h, w], axis=1)
        self.nodes[-1].output.append(second := f"{first}b")
        self.shapes[second] = [n, c - c // 2, h, w]
        return self.add_concat_node(
            [first, self.choose_one(self.add_activation, lambda part: self.add_conv(part, 16))(second)], 1
        )

    def add_resize(self, x):
        n, c, h, w = self.shapes[x]
        factor = 2 if max(h, w) < 50 else 0.5 if min(h, w) > 1 else 1
        inputs = [x, "", self.add_constant([1, 1, factor, factor])]
        attributes = dict(
            mode=self.choose_one("nearest", "linear"), coordinate_transformation_mode="asymmetric", nearest_mode="floor"
        )
        return self.add_node("Resize", inputs, [n, c, int(h * factor), int(w * factor)], **attributes)

    def add_reshape(self, x):
        n, c, h, w = self.shapes[x]
        if c % 4 == 0 and self.next_int(0, 1):
            return self.add_node(
                "DepthToSpace", [x], [n, c // 4, 2 * h, 2 * w], blocksize=2, mode=self.choose_one("DCR", "CRD")
            )
        if c % 2 == 0 and self.next_int(0, 1):
            x = self.add_node("Reshape", [x, self.add_int64_constant([n, 2, c // 2, h, w])], None)
            x = self.add_node("Transpose", [x], None, perm=[0, 2, 1, 3, 4])
        shape = self.choose_one([n, c, h, w], [n, c, w, h])
        return self.add_node("Reshape", [x, self.add_int64_constant(shape)], shape)

    def add_axis_reduction(self, x):
        shape, axis = self.shapes[x], self.next_int(1, 3)
        if self.next_int(0, 1):
            return self.add_node("Softmax", [x], shape, axis=axis)
        reduced = self.add_node(
            "ReduceMean", [x, self.add_int64_constant([axis])], [*shape[:axis], 1, *shape[axis + 1 :]]
        )
        return self.add_node("Expand", [reduced, self.add_int64_constant(shape)], shape)

    def add_dynamic_reshape(self, x):
        return self.add_node("Reshape", [x, self.add_runtime_parameter(self.shapes[x])], self.shapes[x])

    def add_control_flow(self, x):
        name = f"inner{len(self.nodes)}"
        declare = lambda suffix, code=TensorProto.FLOAT, shape=None: helper.make_tensor_value_info(
            name + suffix, code, shape
        )
        if self.next_int(0, 1):
            branch = lambda op: helper.make_graph([helper.make_node(op, [x], [name + op])], op, [], [declare(op)])
            attributes = dict(then_branch=branch("Relu"), else_branch=branch("Identity"))
            return self.add_node(
                "If", [self.add_runtime_parameter(self.choose_one(True, False))], self.shapes[x], **attributes
            )
        condition = declare("going", TensorProto.BOOL, [])
        step = helper.make_node("Add", [name + "state", x], [name + "next"])
        body = helper.make_graph(
            [step],
            name,
            [declare("i", TensorProto.INT64, []), condition, declare("state")],
            [condition, declare("next")],
        )
        return self.add_node(
            "Loop", [self.add_runtime_parameter(self.next_int(0, 3)), "", x], self.shapes[x], body=body
        )

    def make_model(self):
        parameters = [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(value.dtype), value.shape)
            for name, value in self.runtime_parameters.items()
        ]
        outputs = [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in self.outputs]
        graph = helper.make_graph(self.nodes, "random", self.inputs + parameters, outputs, self.constants)
        return helper.make_model(graph, opset_imports=[helper.make_opsetid("", OPSET)], ir_version=10)

    def make_feeds(self, data_set_index):
        declared = self.inputs[0].type.tensor_type
        shape = [dimension.dim_value for dimension in declared.shape.dim]
        if declared.elem_type == TensorProto.UINT8:
            return {"image": self.numpy_rng.integers(0, 256, shape, np.uint8), **self.runtime_parameters}
        return {"image": self.numpy_rng.standard_normal(shape, np.float32), **self.runtime_parameters}


if __name__ == "__main__":
    sys.exit(graph_case.main(RandomGraph, __doc__))
