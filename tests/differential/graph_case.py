"""A seeded graph builder, and the comparison of its graphs with an oracle, for the tests of random graphs."""

import pathlib
import random
import subprocess
import tempfile

import numpy as np
import onnx
from onnx import helper, numpy_helper

import harness


class GraphCase:
    """A subclass defines `make_model()` and `make_feeds(data_set_index)`, which returns the inputs of a data set."""

    tolerance = 1e-4
    uses_onnxruntime = True

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.numpy_rng = np.random.default_rng(self.random.getrandbits(32))
        self.nodes, self.constants, self.inputs = [], [], []
        # This maps each value that later nodes may read to its shape.
        self.shapes = {}

    def next_int(self, min_value, max_value):
        return self.random.randint(min_value, max_value)

    def choose_one(self, *options):
        return self.random.choice(options)

    def add_constant(self, values, dtype=np.float32):
        self.constants.append(numpy_helper.from_array(np.asarray(values, dtype), f"c{len(self.constants)}"))
        return self.constants[-1].name

    def add_int64_constant(self, values):
        return self.add_constant(values, np.int64)

    def add_node(self, op_type, inputs, shape, **attributes):
        name = f"v{len(self.nodes)}"
        self.nodes.append(helper.make_node(op_type, inputs, [name], **attributes))
        if shape is not None:
            self.shapes[name] = list(shape)
        return name


def run_unoptimized(program, model, feeds):
    with tempfile.TemporaryDirectory() as temporary_directory:
        directory = pathlib.Path(temporary_directory)
        onnx.save(model, directory / "model.onnx")
        for k, (name, value) in enumerate(feeds.items()):
            onnx.save_tensor(numpy_helper.from_array(value, name), directory / f"input_{k}.pb")
        options = ["--no-optimize", "--input-dir", directory, "--output-dir", directory]
        subprocess.run([program, "run", directory / "model.onnx", *options], check=True, stdout=subprocess.DEVNULL)
        return [np.load(directory / f"output_{k}.npy") for k in range(len(model.graph.output))]


def main(make_case, description):
    parser = harness.make_argument_parser(description)
    parser.add_argument("--count", type=int, default=100)
    harness.add_oracle_bound_argument(parser)
    arguments = parser.parse_args()
    suite = harness.Suite(arguments)
    without_oracle_count = 0
    for case_index in range(arguments.count):
        name = f"graph-{arguments.seed}-{case_index}"
        case = make_case(f"{arguments.seed} {case_index}")
        model = case.make_model()
        # The second data set reuses the plan and the buffers of the first.
        data_sets = []
        has_oracle = True
        for feeds in map(case.make_feeds, range(2)):
            outputs = harness.run_onnxruntime(model, feeds) if case.uses_onnxruntime else None
            if outputs is None:
                has_oracle = False
                outputs = run_unoptimized(arguments.onnxhl, model, feeds)
            data_sets.append((feeds, outputs))
        if case.uses_onnxruntime and not has_oracle:
            print(f"ONNX Runtime rejects {name}, so it is compared with the unoptimised run")
        without_oracle_count += not has_oracle
        suite.add_case(name, "onnxruntime" if has_oracle else "unoptimized", model, data_sets, case.tolerance)
    runs = [["--threads", "1"], ["--threads", "3"], ["--threads", "2", "--no-optimize"]]
    failure_count = sum(suite.report_results(suite.run_cases(*options), " ".join(options)) for options in runs)
    is_within_bound = harness.check_oracle_count(without_oracle_count, arguments.count, arguments.max_without_oracle)
    return failure_count > 0 or not is_within_bound
