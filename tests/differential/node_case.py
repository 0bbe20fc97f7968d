"""A random model of one node, for any version and dtypes of its schema."""

import random

import numpy as np
from onnx import AttributeProto, TensorProto, helper, numpy_helper

CASE_GENERATORS = {}


def case_generator(names, is_compared=True):
    """Registers a function that sets the operands of a NodeCase. Unless `is_compared`, its outputs are not checked."""

    def register(function):
        CASE_GENERATORS.update({name: (function, is_compared) for name in names.split()})
        return function

    return register


def parse_element_type(type_string):
    """Returns the TensorProto type within a string such as "seq(tensor(float))"."""
    return TensorProto.DataType.Value(type_string.rstrip(")").split("(")[-1].upper())


def cast_to_type(values, code):
    values = np.asarray(values)
    if code == TensorProto.STRING:
        return values.astype(str).astype(object)
    with np.errstate(all="ignore"):
        return values.astype(helper.tensor_dtype_to_np_dtype(code))


def make_value_info(name, value):
    if isinstance(value, list):
        return helper.make_tensor_sequence_value_info(name, numpy_helper.from_array(value[0]).data_type, None)
    return helper.make_tensor_value_info(name, numpy_helper.from_array(value).data_type, value.shape)


class NodeCase:
    def __init__(self, schema, types, seed):
        self.schema = schema
        self.op = schema.name
        self.version = schema.since_version
        self.types = types
        self.random = random.Random(seed)
        self.numpy_rng = np.random.default_rng(self.random.getrandbits(32))
        self.input_names = [formal.name for formal in schema.inputs]
        self.operands = {}
        self.output_count = schema.min_output
        self.is_compared = True
        # These oracles must not be run on this case.
        self.excluded_oracles = []
        # If the oracles lack this form of the node, they receive these operands, and their outputs are mapped back.
        self.oracle_operands = {}
        self.map_oracle_outputs = lambda outputs: outputs

    # Random choices

    def next_int(self, min_value, max_value):
        return self.random.randint(min_value, max_value)

    def choose_one(self, *options):
        return self.random.choice(options)

    def choose_or_omit(self, value):
        return self.choose_one(value, None)

    def draw_flags(self, names):
        return {name: self.choose_one(0, 1, None) for name in names.split()}

    def draw_ints(self, count, min_value, max_value):
        return [self.next_int(min_value, max_value) for _ in range(count)]

    def draw_shape(self, min_rank=0, max_rank=4, allow_empty=True):
        shape = self.draw_ints(self.next_int(min_rank, max_rank), 1, 4)
        if shape and self.next_int(0, 2) == 0:
            shape[self.next_int(0, len(shape) - 1)] = self.next_int(5, 37)
        if shape and allow_empty and self.next_int(0, 15) == 0:
            shape[self.next_int(0, len(shape) - 1)] = 0
        return shape

    def draw_broadcastable_shape(self, shape):
        return [self.choose_one(extent, extent, 1) for extent in shape[self.next_int(0, len(shape)) :]]

    def randomize_axis_sign(self, axis, rank):
        return axis - rank if self.version >= 11 and self.next_int(0, 1) else axis

    def draw_axis(self, rank):
        return self.randomize_axis_sign(self.next_int(0, rank - 1), rank)

    def draw_axes(self, rank):
        return [
            self.randomize_axis_sign(axis, rank) for axis in self.random.sample(range(rank), self.next_int(1, rank))
        ]

    # Types and values

    def has_operand(self, name):
        return name in self.input_names or name in self.schema.attributes

    def get_type_string(self, formal):
        return self.types.get(formal.type_str, formal.type_str)

    def get_input_type(self, i=0):
        return parse_element_type(self.get_type_string(self.schema.inputs[i]))

    def get_output_type(self, k=0):
        return parse_element_type(self.get_type_string(self.schema.outputs[k]))

    def is_float(self, i=0):
        return (
            "FLOAT" in TensorProto.DataType.Name(self.get_input_type(i)) or self.get_input_type(i) == TensorProto.DOUBLE
        )

    def is_float32(self):
        """Cases that onnx.reference computes incorrectly are drawn only in float32, which ONNX Runtime supports."""
        return self.get_input_type() == TensorProto.FLOAT

    def draw_tensor(self, shape, low=-3, high=3, i=0):
        """Returns random values between `low` and `high` that are valid for the dtype of input `i`."""
        name = TensorProto.DataType.Name(self.get_input_type(i))
        if name == "FLOAT8E8M0":
            return 2.0 ** self.numpy_rng.integers(-3, 3, shape)
        if name.startswith("COMPLEX"):
            return self.numpy_rng.uniform(low, high, shape) + 1j * self.numpy_rng.uniform(low, high, shape)
        if self.is_float(i):
            return self.numpy_rng.uniform(low, high, shape)
        low = max(low, 0) if name.startswith("U") or name == "BOOL" else low
        return self.numpy_rng.integers(np.ceil(low), 1 if name == "BOOL" else high, shape, endpoint=True)

    def set_operands(self, *inputs, **named):
        """Sets `inputs` by position and `named` inputs or attributes by name. Names not in the schema are ignored."""
        self.operands.update(zip(self.input_names, inputs))
        self.operands.update({name: value for name, value in named.items() if self.has_operand(name)})

    def get_attributes(self):
        provided = {name: value for name, value in self.operands.items() if value is not None}
        return {name: value for name, value in provided.items() if name in self.schema.attributes}

    def add_default_attributes(self):
        for name, attribute in self.schema.attributes.items():
            if name == "consumed_inputs":
                self.operands[name] = [0]
            elif name not in self.operands and attribute.default_value.type and self.next_int(0, 1):
                self.operands[name] = helper.get_attribute_value(attribute.default_value)

    def corrupt_operand(self):
        """Gives one operand a value or a shape that is probably invalid."""
        name = self.choose_one(*self.operands, None)
        value = self.operands.get(name)
        if isinstance(value, tuple):
            self.operands[name] = (self._corrupt_value(value[0], False), *value[1:])
        else:
            self.operands[name] = self._corrupt_value(value, name in self.schema.attributes)

    def _corrupt_value(self, value, is_attribute):
        if (
            not isinstance(value, (int, float, list, np.ndarray, np.generic))
            or np.asarray(value).dtype.kind not in "if"
        ):
            return None
        value = np.array(value)
        if value.size > 0 and (is_attribute and value.ndim == 0 or self.next_int(0, 1)):
            extremes = [0, -1, -2, 7, 2**40, -(2**40), 2**62, 2**63 - 1, -(2**63)]
            extremes += [np.nan, np.inf, -np.inf, 1e30, 1e-30] if value.dtype.kind == "f" and not is_attribute else []
            value.flat[self.choose_one(slice(None), self.next_int(0, value.size - 1))] = self.choose_one(*extremes)
            return value
        shape = list(value.shape) or [1]
        shape[self.next_int(0, len(shape) - 1)] = self.choose_one(0, 0, 1, 2, 5)
        return np.resize(value, shape if is_attribute else self.choose_one(shape, shape, shape[1:], [1, *shape], []))

    # Models

    def make_node(self, schema, operands, retype=lambda value: value):
        """Returns the node for `schema` and its input values. A tuple in `operands` is a variadic input."""
        names, values = [], {}
        for formal in schema.inputs:
            provided = None if formal.name in schema.attributes else operands.get(formal.name)
            own_formal = next((other for other in self.schema.inputs if other.name == formal.name), None)
            type_string = (
                self.get_type_string(own_formal) if own_formal else formal.type_str if "(" in formal.type_str else None
            )
            for value in provided if isinstance(provided, tuple) else [provided]:
                names.append("" if value is None else f"x{len(names)}")
                if isinstance(value, TypedOperand):
                    values[names[-1]] = value.value
                elif value is not None:
                    value = (
                        cast_to_type(value, parse_element_type(type_string))
                        if type_string
                        else make_untyped_array(value)
                    )
                    values[names[-1]] = retype(value)
        while names and not names[-1]:
            names.pop()
        node = helper.make_node(self.op, names, [f"y{k}" for k in range(self.output_count)])
        for name, attribute in schema.attributes.items():
            if (value := operands.get(name)) is not None:
                node.attribute.append(make_attribute(name, value, int(attribute.type)))
        return node, values

    def make_model(self, nodes, feeds, constants, opset):
        initializers = [numpy_helper.from_array(value, name) for name, value in constants.items()]
        inputs = [make_value_info(name, value) for name, value in feeds.items()]
        outputs = [helper.make_empty_tensor_value_info(name) for name in nodes[-1].output]
        graph = helper.make_graph(nodes, self.op, inputs, outputs, initializers)
        return helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)], ir_version=10)

    def make_model_with_mixed_inputs(self):
        """Returns the model and its feeds, with some inputs as constants and some as transposed views."""
        node, values = self.make_node(self.schema, self.operands)
        nodes, feeds, constants = [], {}, {}
        for name, value in values.items():
            input_kind = "fed" if isinstance(value, list) else self.choose_one("fed", "constant", "view")
            if input_kind == "view" and value.ndim > 1:
                order = self.numpy_rng.permutation(value.ndim)
                nodes.append(helper.make_node("Transpose", [f"{name}_stored"], [name], perm=np.argsort(order).tolist()))
                feeds[f"{name}_stored"] = value.transpose(order).copy()
            else:
                (constants if input_kind == "constant" else feeds)[name] = value
        return self.make_model([*nodes, node], feeds, constants, self.version), feeds


class TypedOperand:
    """An operand, such as a sequence, that already has its dtype."""

    def __init__(self, value):
        self.value = value


def make_untyped_array(value):
    value = np.asarray(value)
    return value.astype(np.float32) if value.dtype == np.float64 else value


def make_attribute(name, value, kind):
    convert = {
        AttributeProto.FLOAT: float,
        AttributeProto.INT: lambda number: int(np.ravel(number)[0]),
        AttributeProto.FLOATS: lambda numbers: [float(number) for number in numbers],
        AttributeProto.INTS: lambda numbers: [int(number) for number in numbers],
    }
    return helper.make_attribute(name, convert.get(kind, lambda same: same)(value), attr_type=kind)
