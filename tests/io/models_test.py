import os
import unittest

import numpy as np
from command_line import CommandLineTestCase, make_constant_model, parse_model
from onnx import TensorProto, helper

X = np.float32([[-2, 4]])


def make_function(text, opset=25, extra_fields=""):
    return f'\n<domain: "local", {extra_fields} opset_import: ["" : {opset}, "local" : 1]>\n{text}'


class Files(CommandLineTestCase):
    def test_errors_identify_the_actual_file_type(self):
        model = make_constant_model(helper.make_tensor("", 1, [100], range(100)))
        serialized = model.SerializeToString()
        model.ClearField("opset_import")
        for expected_message, content in [
            ("empty", b""),
            ("Git LFS", b"version https://git-lfs.github.com/spec/v1\noid sha256:0\n"),
            ("HTML", b"\n\n<!DOCTYPE html><html></html>"),
            ("JSON", b'{"error": "not found"}'),
            ("zip archive", b"PK\x03\x04archive/data.pkl"),
            ("truncated, with 200 bytes", serialized[:200]),
            ("without an opset", model),
            ("without a graph", serialized[:2]),
        ]:
            with self.subTest(expected_message):
                self.assert_rejected(expected_message, content)

    def test_paths_that_are_not_regular_files_are_rejected(self):
        os.mkfifo(self.directory / "pipe")
        self.assert_rejected("not a regular file", self.directory / "pipe")
        self.assert_rejected("No such file", self.directory / "missing.onnx")
        self.assert_rejected("directory", self.directory)

    def test_maps_are_rejected_with_the_unknown_operators(self):
        model = "g (float[1,2] x) => (seq(map(int64, float)) labels) { labels = ai.onnx.ml.ZipMap(x) }"
        self.assert_rejected("output 'labels': sequences of maps are not supported", model)
        self.assert_rejected("ai.onnx.ml.ZipMap", model)

    def test_subgraphs_nest_up_to_the_limit(self):
        def make_nested_model(depth):
            model = parse_model("g () => (y0) <bool c = {1}, float x = {3}> {}")
            graph = model.graph
            for level in range(depth):
                else_branch = helper.make_graph([], "else", [], [helper.make_empty_tensor_value_info("x")])
                node = graph.node.add(op_type="If", input=["c"], output=[f"y{level}"])
                node.attribute.append(helper.make_attribute("else_branch", else_branch))
                graph = node.attribute.add(name="then_branch", type=5).g
                graph.output.append(helper.make_tensor_value_info(f"y{level + 1}", 1, []))
            graph.node.add(op_type="Identity", input=["x"], output=[f"y{depth}"])
            return model

        self.assertEqual(self.run_model(make_nested_model(32)), [3])
        self.assert_rejected("Limits::depth", make_nested_model(33))


class ExternalData(CommandLineTestCase):
    WEIGHTS = np.float32([1, 2, 3])

    def write_model(self, location, name="home/model.onnx", **entries):
        tensor = TensorProto(data_type=1, dims=[3], data_location=TensorProto.EXTERNAL)
        for key, value in {"location": location, **entries}.items():
            tensor.external_data.add(key=key, value=str(value))
        return self.write_file(name, make_constant_model(tensor))

    def create_symlink(self, name, target):
        (self.directory / name).parent.mkdir(parents=True, exist_ok=True)
        (self.directory / name).symlink_to(target)
        return self.directory / name

    def test_aligned_and_unaligned_offsets_in_a_subdirectory(self):
        for offset in [0, 3, 4]:
            self.write_file("home/données/w.bin", bytes(offset) + self.WEIGHTS.tobytes() + b"rest")
            self.assert_array_equal(self.run_model(self.write_model("données/w.bin", offset=offset))[0], self.WEIGHTS)

    def test_the_hugging_face_cache(self):
        self.write_model("w.bin", "blobs/1")
        self.write_file("blobs/2", self.WEIGHTS.tobytes())
        self.create_symlink("snapshot/w.bin", "../blobs/2")
        self.assert_array_equal(self.run_model(self.create_symlink("snapshot/model.onnx", "../blobs/1"))[0], self.WEIGHTS)

    def test_the_hugging_face_cache_with_a_shared_store(self):
        for index, (model_blob, data_blob) in enumerate([("blobs/aa/1", "blobs/bb/2"), ("repo/blobs/m", "blobs/bb/2"),
                                                         ("blobs/aa/1", "repo/blobs/w"), ("repo/blobs/m", "repo/blobs/w")]):
            with self.subTest(model=model_blob, data=data_blob):
                cache = f"cache{index}"
                self.write_model("w.bin", f"{cache}/{model_blob}")
                self.write_file(f"{cache}/{data_blob}", self.WEIGHTS.tobytes())
                for name, etag, blob in [("model.onnx", "m", model_blob), ("w.bin", "w", data_blob)]:
                    if blob.startswith("blobs"):
                        self.create_symlink(f"{cache}/repo/blobs/{etag}", f"../../{blob}")
                    self.create_symlink(f"{cache}/repo/snapshots/main/onnx/{name}", f"../../../blobs/{etag}")
                model = self.directory / cache / "repo/snapshots/main/onnx/model.onnx"
                for path in [model, self.create_symlink(f"project{index}/model.onnx", model)]:
                    self.assert_array_equal(self.run_model(path)[0], self.WEIGHTS)

    def test_links_that_leave_the_hugging_face_repository_are_rejected(self):
        for name in ["token", "cache/token", "cache/other/blobs/w", "cache/blobs/bb/2", "elsewhere/blobs/bb/2"]:
            self.write_file(name, self.WEIGHTS.tobytes())
        targets = ["../../../other/blobs/w", "../../../blobs/bb/2"]
        for index, name in enumerate(["token", "cache/token", "cache/other/blobs/w", "elsewhere/blobs/bb/2"]):
            targets.append(self.create_symlink(f"cache/repo/blobs/{index}", self.directory / name))
        model = self.create_symlink("cache/repo/snapshots/main/model.onnx", "../../blobs/m")
        for index, target in enumerate(targets):
            with self.subTest(target):
                self.write_model(f"{index}.bin", "cache/repo/blobs/m")
                self.create_symlink(f"cache/repo/snapshots/main/{index}.bin", target)
                self.assert_rejected("outside the model's directory", model)

    def test_external_data_is_found_beside_the_target_of_a_symlinked_model(self):
        self.write_file("home/w.bin", self.WEIGHTS.tobytes())
        self.assert_array_equal(self.run_model(self.create_symlink("other/model.onnx", self.write_model("w.bin")))[0], self.WEIGHTS)

    def test_nothing_outside_the_model_directory_is_read(self):
        outside = self.write_file("home2/w.bin", self.WEIGHTS.tobytes())
        self.create_symlink("home/file", outside)
        self.create_symlink("home/directory", outside.parent)
        for location in [outside, "../home2/w.bin", "a/../../home2/w.bin", "file", "directory/w.bin"]:
            with self.subTest(location):
                self.assert_rejected("outside the model's directory", self.write_model(location))

    def test_invalid_ranges_and_locations_are_rejected(self):
        self.write_file("home/w.bin", self.WEIGHTS.tobytes())
        self.assert_rejected("has only 12", self.write_model("w.bin", offset=4))
        self.assert_rejected("has only 12", self.write_model("w.bin", offset=2**63 - 1, length=2**63 - 1))
        self.assert_rejected("holds 8 bytes", self.write_model("w.bin", length=8))
        self.assert_rejected("'-4'", self.write_model("w.bin", offset=-4))
        self.assert_rejected("not a file name", self.write_model("w.bin\0x"))


class Precision(CommandLineTestCase):
    """Tests the attributes that select the floating-point type of a computation."""

    def run_attention(self, precision, keys, values):
        model = f"""g (float[1,1,1,2] q, float[1,1,2,2] k, float[1,1,2,1] v) => (y) {{
            y = Attention <scale = 1.0, softmax_precision = {precision}> (q, k, v) }}"""
        make_operand = lambda rows: np.float32(rows).reshape(1, 1, len(rows), -1)
        return self.run_model(model, q=make_operand([[1, 1]]), k=make_operand(keys), v=make_operand(values))[0].item()

    def test_a_16_bit_softmax_rounds_its_scores_and_weights(self):
        self.assertEqual(self.run_attention(TensorProto.FLOAT16, [[2048, 1], [2048, 0]], [1, 0]), 0.5)
        self.assertEqual(self.run_attention(TensorProto.BFLOAT16, [[0, 1], [0, 0]], [1, 0]), 187 / 256)

    def test_a_float64_softmax_distinguishes_scores_that_are_equal_in_float32(self):
        keys = [[2**25, 1], [2**25, 0]]
        self.assertEqual(self.run_attention(TensorProto.FLOAT, keys, [1, 0]), 0.5)
        self.assertEqual(self.run_attention(TensorProto.DOUBLE, keys, [1, 0]), np.float32(1 / (1 + np.exp(-1))))

    def test_a_float64_stash_holds_squares_that_overflow_float32(self):
        node = "GroupNormalization <num_groups = 1, stash_type = 11> (x, one, zero)"
        model = f"g (float[1,2] x) => (y) <float[2] one = {{1, 1}}, float[2] zero = {{0, 0}}> {{ y = {node} }}"
        self.assert_array_equal(self.run_model(model, x=np.float32([[1e30, -1e30]]))[0], np.float32([[1, -1]]))


class Functions(CommandLineTestCase):
    def check_outputs(self, model, *expected):
        self.assertEqual([output.tolist() for output in self.run_model(model, x=X)], [[row] for row in expected])

    def test_attributes_are_forwarded_and_have_defaults(self):
        model = "g (x) => (a, b) { a = local.Outer <k = 0.5> (x)  b = local.Outer (x) }"
        model += make_function("Outer <k> (x) => (a) { b = local.Inner <slope: float = @k> (x)  a = Neg(b) }")
        model += make_function("Inner <slope: float = 0.25> (a) => (x) { x = LeakyRelu <alpha: float = @slope> (a) }")
        self.check_outputs(model, [1, -4], [0.5, -4])

    def test_overloads(self):
        model = "g (x) => (a, b) { a = local.F:neg (x)  b = local.F:abs (x) }"
        model += make_function("F (x) => (y) { y = Neg(x) }", extra_fields='overload: "neg",')
        model += make_function("F (x) => (y) { y = Abs(x) }", extra_fields='overload: "abs",')
        self.check_outputs(model, [2, -4], [2, 4])

    def test_a_body_has_its_own_opset(self):
        body = make_function("F (x) => (y) { y = Clip <max = 1.0> (x) }", opset=6)
        self.check_outputs("g (x) => (y) { y = local.F (x) }" + body, [-2, 1])

    def test_omitted_and_returned_operands(self):
        body = make_function("F (x, low) => (t, x, y, y) { t = Neg(x)  y = Clip(t, low) }")
        self.check_outputs('g (x) => (a, b, c) { "", a, b, c = local.F (x) }' + body, [-2, 4], [2, -4], [2, -4])

    def test_subgraphs_and_tensors_in_a_body_called_twice(self):
        body = """F (p) => (q) { c = Constant <value = bool {1}> ()
                  q = If (c) <then_branch = t () => (x) { x = Add(p, p) }, else_branch = e () => (x) { x = Neg(p) }> }"""
        self.check_outputs("g (x) => (y) { t = local.F (x)  y = local.F (t) }" + make_function(body), [-8, 16])

    def test_invalid_inputs_are_rejected(self):
        def make_call_chain(length, body):
            functions = [make_function(f"F{i} (x) => (y) {{ {body.replace('NEXT', f'local.F{i + 1}')} }}") for i in range(length)]
            return "g (x) => (y) { y = local.F0 (x) }" + "".join(functions)

        self.assert_rejected("cycle", make_call_chain(1, "y = NEXT (x)") + make_function("F1 (x) => (y) { y = local.F0 (x) }"))
        self.assert_rejected("Limits::depth", make_call_chain(40, "y = NEXT (x)"))
        self.assert_rejected("Limits::expanded_nodes", make_call_chain(30, "t = NEXT (x)  y = NEXT (t)"))
        self.assert_rejected("has 2 inputs", make_call_chain(2, "y = NEXT (x, x)"))


unittest.main()
