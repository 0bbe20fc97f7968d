"""Writes the fuzzers' seed corpora to DIRECTORY/model and DIRECTORY/tensor, from the cases of the other tests.

usage: seeds.py DIRECTORY
"""

import copy
import io
import itertools
import sys
from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

sys.path += [str(Path(__file__).parent.parent / directory) for directory in ("differential", "support")]
import graphs  # noqa: E402
import operators  # noqa: E402
import patterns  # noqa: E402
from command_line import make_constant_model, parse_model  # noqa: E402

MAX_SEED_BYTES = 16384


def embed_feeds(model, feeds):
    """Returns `model` with `feeds` as initializers. Each large tensor is replaced by an Expand of its first row."""
    graph = model.graph
    for name, value in feeds.items():
        graph.initializer.append(numpy_helper.from_array(value[0] if isinstance(value, list) else value, name))
    for tensor in list(graph.initializer):
        if tensor.ByteSize() > 1500 and len(tensor.dims) > 1:
            name, value = tensor.name, numpy_helper.to_array(tensor)
            tensor.CopyFrom(numpy_helper.from_array(value[(0,) * (value.ndim - 1)], f"{name}_row"))
            graph.initializer.append(numpy_helper.from_array(np.int64(value.shape), f"{name}_shape"))
            graph.node.append(helper.make_node("Expand", [f"{name}_row", f"{name}_shape"], [name]))
            for declared in graph.input:
                declared.name = tensor.name if declared.name == name else declared.name
    # Declared types would reject most mutated tensors.
    for declared in [*graph.input, *graph.output]:
        if declared.type.HasField("tensor_type"):
            declared.ClearField("type")
    graph.ClearField("value_info")
    return model


def generate_omitted_input_variants(model):
    """Yields a copy of `model` with each node input omitted in turn, which random mutation rarely produces."""
    for node in model.graph.node:
        for index, name in enumerate(list(node.input)):
            node.input[index] = ""
            yield copy.deepcopy(model)
            node.input[index] = name


def load_stored_cases(directory):
    for path in sorted(Path(directory).glob("**/model.onnx")):
        if path.stat().st_size > MAX_SEED_BYTES or "_expanded" in path.parent.name:
            continue
        model = onnx.load(path, load_external_data=False)
        constants = {tensor.name for tensor in model.graph.initializer}
        required_inputs = [declared for declared in model.graph.input if declared.name not in constants]
        files = sorted(path.parent.glob("test_data_set_0/input_*.pb"))
        feeds = {}
        for declared, file in zip(required_inputs, files):
            if declared.type.HasField("tensor_type"):
                tensor = onnx.load_tensor(file)
                feeds[tensor.name or declared.name] = numpy_helper.to_array(tensor)
            else:
                feeds[declared.name] = np.float32([1, 2])
        yield embed_feeds(model, feeds)


def generate_models():
    for schema in onnx.defs.get_all_schemas_with_history():
        if not schema.domain and schema.name in operators.CASE_GENERATORS and not schema.deprecated:
            is_latest = onnx.defs.get_schema(schema.name).since_version == schema.since_version
            for _, case in itertools.islice(operators.generate_cases(schema, 0, 1), 8 if is_latest else 1):
                model = embed_feeds(*case.make_model_with_mixed_inputs())
                yield model
                yield from generate_omitted_input_variants(model)
    for case in [*map(graphs.RandomGraph, range(80)), *map(patterns.RandomPattern, range(150))]:
        yield embed_feeds(case.make_model(), case.make_feeds(0))
    yield from load_stored_cases(Path(onnx.__file__).parent / "backend/test/data/node")
    external = TensorProto(data_type=TensorProto.FLOAT, dims=[3], data_location=TensorProto.EXTERNAL)
    for key, value in {"location": "weights", "offset": "4", "length": "12"}.items():
        external.external_data.add(key=key, value=value)
    yield make_constant_model(external)
    values, indices = numpy_helper.from_array(np.float32([5, 7])), numpy_helper.from_array(np.int64([1, 5]))
    yield make_constant_model(helper.make_sparse_tensor(values, indices, [2, 3]))
    header = '<domain: "local", opset_import: ["" : 25, "local" : 1]>'
    yield parse_model(f"""g () => (y) <float[2] x = {{-1, 2}}> {{ y = local.Outer <k = 0.5> (x) }}
        {header} Outer <k> (x) => (a) {{ b = local.Inner <slope: float = @k> (x)  a = Neg(b) }}
        {header} Inner <slope: float = 0.25> (a) => (x) {{ x = LeakyRelu <alpha: float = @slope> (a) }}""")


def generate_tensor_files():
    values = np.arange(1, 7).reshape(2, 3)
    for code in sorted(helper.get_all_tensor_dtypes()):
        typed = values.astype(str if code == TensorProto.STRING else helper.tensor_dtype_to_np_dtype(code))
        yield helper.make_tensor("x", code, typed.shape, typed.ravel()).SerializeToString()
        yield numpy_helper.from_array(typed).SerializeToString()
    for message in [numpy_helper.from_list([values, values]), numpy_helper.from_optional(values)]:
        yield message.SerializeToString()
    yield numpy_helper.from_optional([values]).SerializeToString()
    for code, version in zip("b1 i1 u2 i4 u8 f2 f4 f8 c8 c16".split(), itertools.cycle([1, 2, 3])):
        for stored in [values.astype(code), np.asfortranarray(values.astype(">" + code))]:
            file = io.BytesIO()
            np.lib.format.write_array(file, stored, (version, 0))
            yield file.getvalue()


def write_seeds(directory, contents):
    directory.mkdir(parents=True, exist_ok=True)
    for index, content in enumerate(contents):
        if len(content) <= MAX_SEED_BYTES:
            (directory / f"seed-{index}").write_bytes(content)


if __name__ == "__main__":
    write_seeds(Path(sys.argv[1], "tensor"), generate_tensor_files())
    write_seeds(Path(sys.argv[1], "model"), (model.SerializeToString() for model in generate_models()))
