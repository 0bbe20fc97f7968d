import io
import unittest

import numpy as np
import onnx
from command_line import CommandLineTestCase, make_constant_model, parse_model
from onnx import TensorProto, helper, numpy_helper

IDENTITY_MODEL = "g (x) => (y) { y = Identity(x) }"


def make_sparse_tensor(values, indices, dims):
    return helper.make_sparse_tensor(numpy_helper.from_array(values), numpy_helper.from_array(np.int64(indices)), dims)


class Protobuf(CommandLineTestCase):
    def test_every_dtype_as_raw_data_and_in_its_typed_field(self):
        for dtype_code in helper.get_all_tensor_dtypes() - {TensorProto.STRING}:
            dtype = helper.tensor_dtype_to_np_dtype(dtype_code)
            values = np.array([1, 2, 1, 0.5, 2] if dtype_code == TensorProto.FLOAT8E8M0 else [1, -2, 0, -1, 1]).astype(dtype)
            for tensor in [numpy_helper.from_array(values), helper.make_tensor("", dtype_code, [5], values)]:
                with self.subTest(dtype=dtype, raw=tensor.HasField("raw_data")):
                    self.assert_array_equal(self.run_model(make_constant_model(tensor))[0], values)

    def test_large_tensors_in_initializers_attributes_and_inputs(self):
        model = parse_model("""g (x, bool c) => (y, w0, w1, w2, w3, x) {
            y = If (c) <then_branch = t () => (r) { r = Constant <value = float {0}> () }, else_branch = e () => (x) {}> }""")
        arrays = [np.arange(400_000 + index).astype(dtype) for index, dtype in enumerate(["f4", "f4", "f8", "i8"])]
        for index, values in enumerate(arrays):
            dtype_code = helper.np_dtype_to_tensor_dtype(values.dtype)
            model.graph.initializer.append(helper.make_tensor(f"w{index}", dtype_code, values.shape, values, raw=index == 0))
        model.graph.node[0].attribute[0].g.node[0].attribute[0].t.CopyFrom(numpy_helper.from_array(-arrays[0]))
        actual = self.run_model(model, x=arrays[2], c=np.array(True))
        for output, expected in zip(actual, [-arrays[0], *arrays, arrays[2]], strict=True):
            self.assert_array_equal(output, expected)
        serialized = model.SerializeToString()
        for size in [1_100_000, len(serialized) // 2, len(serialized) - 100]:
            self.assert_rejected("truncated", serialized[:size])

    def test_a_large_inline_tensor_is_in_memory_once(self):
        def measure_peak_mib(count, field):
            tensor = TensorProto(data_type=TensorProto.FLOAT, dims=[count])
            # Field 9 is raw_data and field 4 is float_data, whose packed encodings differ only in the tag.
            encoded = TensorProto(raw_data=bytes(4 * count)).SerializeToString()
            tensor.MergeFromString(bytes([field << 3 | 2]) + encoded[1:])
            model = parse_model("g () => (y) { y = Shape(w) }")
            tensor.name = "w"
            model.graph.initializer.append(tensor)
            return self.run_cli_json("bench", self.get_model_path(model), "--seconds", 0)["peak_rss_mb"]

        for field in [9, 4]:
            self.assertLess(measure_peak_mib(16 << 20, field) - measure_peak_mib(1, field), 1.3 * 64)

    def test_packed_integers_are_sign_extended(self):
        model = make_constant_model(TensorProto(data_type=TensorProto.INT4, dims=[3], raw_data=b"\x78\x0f"))
        self.assertIn("-8 7 -1", self.run_cli("run", self.get_model_path(model)).stdout)

    def test_strings_scalars_and_empty_tensors(self):
        for values in [np.array([["a", "é"]], object), np.array(7, np.int64), np.zeros((2, 0), np.float32)]:
            self.assert_array_equal(self.run_model(IDENTITY_MODEL, x=values)[0], values)

    def test_bool_bytes_become_0_or_1(self):
        for field in [{"raw_data": b"\x00\x02\xff"}, {"int32_data": [0, 256, -1]}]:
            (actual,) = self.run_model(make_constant_model(TensorProto(data_type=TensorProto.BOOL, dims=[3], **field)))
            self.assertEqual(actual.tobytes(), b"\x00\x01\x01")

    def test_sparse_initializers_and_attributes(self):
        expected = np.float32([[0, 5, 0], [0, 0, 7]])
        for indices in [[1, 5], [[0, 1], [1, 2]]]:
            tensor = make_sparse_tensor(np.float32([5, 7]), indices, [2, 3])
            model = parse_model("g () => (y) {}")
            model.graph.node.append(helper.make_node("Constant", [], ["y"], sparse_value=tensor))
            self.assert_array_equal(self.run_model(model)[0], expected)
            self.assert_array_equal(self.run_model(make_constant_model(tensor))[0], expected)

    def test_invalid_inputs_are_rejected(self):
        one = np.float32([1])
        for expected_message, tensor in [
            ("holds 3 bytes", TensorProto(data_type=1, dims=[1 << 40], raw_data=b"abc")),
            ("holds 1 values", TensorProto(data_type=1, dims=[1 << 40], float_data=[1])),
            ("holds 0 values", TensorProto(data_type=TensorProto.STRING, dims=[2])),
            ("negative", TensorProto(data_type=1, dims=[-1, -1], float_data=[1])),
            ("too large", TensorProto(data_type=1, dims=[1 << 62, 4])),
            ("Limits::rank", TensorProto(data_type=1, dims=[1] * 65, float_data=[1])),
            ("element type 99", TensorProto(data_type=99)),
            ("index 6 is outside", make_sparse_tensor(one, [6], [2, 3])),
            ("index -1 is outside", make_sparse_tensor(one, [[0, -1]], [2, 3])),
            ("must be int64[1] or int64[1,2]", make_sparse_tensor(one, [0, 1], [2, 3])),
            ("Limits::folded_bytes", make_sparse_tensor(one, [0], [1 << 26])),
        ]:
            with self.subTest(expected_message):
                self.assert_rejected(expected_message, make_constant_model(tensor))

    def test_sequences_and_optionals_bind_by_name_in_any_order(self):
        model = """g (float[1] t, seq(float[N]) s, optional(float[1]) o) => (seq(float[N]) s2, optional(float[1]) o2)
                   { s2 = SequenceInsert(s, t)  o2 = Identity(o) }"""
        self.write_file("in/input_0.pb", numpy_helper.from_list([np.float32([1, 2])], "s"))
        self.write_file("in/input_1.pb", numpy_helper.from_optional(None, "o"))
        self.write_file("in/input_2.pb", numpy_helper.from_array(np.float32([3]), "t"))
        self.run_cli("run", self.get_model_path(model), "--input-dir", self.directory / "in", "--output-dir", self.directory)
        sequence = onnx.SequenceProto.FromString((self.directory / "output_0.pb").read_bytes())
        self.assertEqual([item.tolist() for item in numpy_helper.to_list(sequence)], [[1, 2], [3]])
        self.assertIsNone(numpy_helper.to_optional(onnx.OptionalProto.FromString((self.directory / "output_1.pb").read_bytes())))


def serialize_npy(array, version=None):
    file = io.BytesIO()
    np.lib.format.write_array(file, array, version)
    return file.getvalue()


class Npy(CommandLineTestCase):
    def round_trip(self, content):
        source = self.write_file("x.npy", content)
        self.run_cli("run", self.get_model_path(IDENTITY_MODEL), "--input", f"x={source}", "--output-dir", self.directory)
        return np.load(self.directory / "output_0.npy")

    def test_dtypes_in_both_byte_orders_and_both_memory_orders(self):
        for dtype_code in "b1 i1 u1 i2 u2 i4 u4 i8 u8 f2 f4 f8 c8 c16".split():
            values = np.arange(24).reshape(2, 3, 4).astype(dtype_code)
            for stored in [values, np.asfortranarray(values.astype(">" + dtype_code))]:
                with self.subTest(stored.dtype):
                    self.assert_array_equal(self.round_trip(stored), values)

    def test_versions_and_ranks(self):
        for version, shape in [(1, ()), (2, (3,)), (3, (0, 2))]:
            values = np.ones(shape, np.float32)
            self.assert_array_equal(self.round_trip(serialize_npy(values, (version, 0))), values)

    def test_invalid_inputs_are_rejected(self):
        valid_file = serialize_npy(np.zeros(3, np.float32))
        for expected_message, content in [
            ("holds 11 bytes", valid_file[:-1]),
            ("truncated", valid_file[:40]),
            ("version 9", valid_file.replace(b"NUMPY\x01", b"NUMPY\x09")),
            ("shape is malformed", valid_file.replace(b"(3,)", b"(x,)")),
            ("negative", valid_file.replace(b"(3,)", b"(-3)")),
            ("lacks 'descr'", valid_file.replace(b"descr", b"other")),
            ("'|O'", serialize_npy(np.array([None]))),
            ("structured", serialize_npy(np.zeros(1, [("a", "f4")]))),
            ("zip archive", b"PK\x03\x04" + valid_file),
        ]:
            with self.subTest(expected_message):
                self.assert_rejected(expected_message, IDENTITY_MODEL, "--input", f"x={self.write_file('x.npy', content)}")


unittest.main()
