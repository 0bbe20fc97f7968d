"""Shared helpers of the Python tests: a temporary directory, models in ONNX text format, and the command line."""

import json
import os
import subprocess
import tempfile
import unittest
from pathlib import Path

import numpy as np
import onnx
import onnx.parser


def parse_model(text, opset=25):
    return onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["" : {opset}, "local" : 1]>\n{text}')


def make_constant_model(tensor):
    """Returns a model whose only output is the initializer `tensor`, which may be sparse."""
    model = parse_model("g () => (w) {}")
    is_sparse = isinstance(tensor, onnx.SparseTensorProto)
    (tensor.values if is_sparse else tensor).name = "w"
    (model.graph.sparse_initializer if is_sparse else model.graph.initializer).append(tensor)
    return model


class CommandLineTestCase(unittest.TestCase):
    def setUp(self):
        temporary_directory = tempfile.TemporaryDirectory(prefix="onnxhl é ")
        self.addCleanup(temporary_directory.cleanup)
        self.directory = Path(temporary_directory.name)

    def write_file(self, name, content):
        """Writes `content` (bytes, a protobuf message, an array or model text) to the file `name`, and returns its path."""
        path = self.directory / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, np.ndarray) and path.suffix == ".npy":
            np.save(path, content)
            return path
        if isinstance(content, np.ndarray):
            content = onnx.numpy_helper.from_array(content)
        if isinstance(content, str):
            content = parse_model(content)
        path.write_bytes(content if isinstance(content, bytes) else content.SerializeToString())
        return path

    def run_cli(self, *arguments, exit_code=0):
        result = subprocess.run([os.environ["ONNXHL"], *map(str, arguments)], capture_output=True, text=True, timeout=60)
        self.assertEqual(result.returncode, exit_code, result.stdout + result.stderr)
        self.assertNotIn("Sanitizer", result.stderr)
        return result

    def run_cli_json(self, *arguments, exit_code=0):
        return json.loads(self.run_cli(*arguments, "--json", exit_code=exit_code).stdout)

    def get_model_path(self, model):
        return model if isinstance(model, Path) else self.write_file("model.onnx", model)

    def run_model(self, model, *arguments, **inputs):
        for name, value in inputs.items():
            arguments += ("--input", f"{name}={self.write_file(name + '.pb', value)}")
        summary = self.run_cli_json("run", self.get_model_path(model), *arguments, "--output-dir", self.directory / "out", "--format", "pb")
        return [onnx.numpy_helper.to_array(onnx.load_tensor(output["file"])) for output in summary["outputs"]]

    def assert_array_equal(self, actual, expected):
        self.assertEqual((actual.dtype, actual.shape, actual.tolist()), (expected.dtype, expected.shape, expected.tolist()))

    def assert_rejected(self, expected_message, model, *arguments):
        self.assertIn(expected_message, self.run_cli("run", self.get_model_path(model), *arguments, exit_code=1).stderr)
