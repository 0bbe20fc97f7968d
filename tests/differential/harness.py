"""Runs the oracles, writes their outputs as backend-test directories, and checks those with `onnxhl test`."""

import argparse
import json
import pathlib
import shutil
import subprocess
import tempfile
import warnings

import numpy as np
import onnxruntime
from onnx import numpy_helper
from onnx.reference import ReferenceEvaluator

onnxruntime.set_default_logger_severity(4)


def make_argument_parser(description):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("onnxhl", help="the command-line program")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--keep", type=pathlib.Path, help="a directory to copy the failing cases to")
    parser.add_argument("--timeout", type=float, default=600, help="seconds for each batch of cases")
    return parser


def add_oracle_bound_argument(parser):
    parser.add_argument(
        "--max-without-oracle",
        type=int,
        metavar="COUNT",
        help="fail if more cases than this have no independent oracle (default: half of the cases)",
    )


def check_oracle_count(without_oracle_count, case_count, max_count):
    """Returns True if at most `max_count` cases had no oracle. Otherwise a broken oracle would go unnoticed."""
    max_count = case_count // 2 if max_count is None else max_count
    is_within_bound = without_oracle_count <= max_count
    prefix = "" if is_within_bound else "FAIL: "
    print(f"{prefix}{without_oracle_count} of {case_count} cases have no oracle, expected at most {max_count}")
    return is_within_bound


def run_onnxruntime(model, feeds):
    """Returns the outputs, or None if this oracle cannot run `model`."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    try:
        return onnxruntime.InferenceSession(model.SerializeToString(), options, enable_fallback=False).run(None, feeds)
    except Exception:
        return None


def run_reference(model, feeds):
    """Returns the outputs, or None if this oracle cannot run `model`."""
    try:
        with warnings.catch_warnings(), np.errstate(all="ignore"):
            warnings.simplefilter("ignore")
            copies = {name: value.copy() for name, value in feeds.items()}
            return [np.asarray(output) for output in ReferenceEvaluator(model).run(None, copies)]
    except Exception:
        return None


class Suite:
    """A temporary directory of cases. A case passes if it matches the outputs of at least one oracle."""

    def __init__(self, arguments):
        self.arguments = arguments
        self.temporary_directory = tempfile.TemporaryDirectory(prefix="onnxhl-differential-")
        self.root = pathlib.Path(self.temporary_directory.name)

    def add_case(self, case, oracle, model, data_sets, tolerance=0):
        """Each of `data_sets` is a pair of feeds and outputs. Without outputs, the case must only run without error."""
        directory = self.root / case / oracle
        directory.mkdir(parents=True)
        (directory / "model.onnx").write_bytes(model.SerializeToString())
        (directory / "data.json").write_text(json.dumps({"rtol": tolerance, "atol": tolerance / 10}))
        (directory / "scale.txt").write_text(str(tolerance))
        for index, (feeds, outputs) in enumerate(data_sets):
            data_set = directory / f"test_data_set_{index}"
            data_set.mkdir()
            named_outputs = zip((output.name for output in model.graph.output), outputs)
            for kind, values in (("input", feeds.items()), ("output", named_outputs)):
                for k, (name, value) in enumerate(values):
                    convert = numpy_helper.from_list if isinstance(value, list) else numpy_helper.from_array
                    (data_set / f"{kind}_{k}.pb").write_bytes(convert(value, name).SerializeToString())

    def run_cases(self, *options):
        """Returns an error message for each case and oracle. It is empty if the outputs match."""
        cases = sorted(self.root.iterdir())
        results = {}
        for start in range(0, len(cases), 256):
            self._run_batch(cases[start : start + 256], options, results)
        return results

    def _run_batch(self, cases, options, results):
        command = [self.arguments.onnxhl, "test", "--json", *options, *cases]
        try:
            process = subprocess.run(command, capture_output=True, timeout=self.arguments.timeout)
        except subprocess.TimeoutExpired:
            process = subprocess.CompletedProcess(
                command, None, b"", f"timeout after {self.arguments.timeout} s".encode()
            )
        if process.returncode in (0, 1) and process.stdout:
            for result in json.loads(process.stdout)["cases"]:
                directory = pathlib.Path(result["path"])
                has_no_expected_outputs = "there is no output_0.pb" in result["error"]
                results.setdefault(directory.parent.name, {})[directory.name] = (
                    "" if has_no_expected_outputs else result["error"]
                )
        elif len(cases) == 1:
            results[cases[0].name] = {"crash": f"exit code {process.returncode}: {process.stderr[:600]}"}
        else:
            self._run_batch(cases[: len(cases) // 2], options, results)
            self._run_batch(cases[len(cases) // 2 :], options, results)

    def report_results(self, results, title):
        """Prints the failures and returns their count."""
        failures = {case: errors for case, errors in results.items() if all(errors.values())}
        for case, errors in failures.items():
            print(f"FAIL {case}:", "; ".join(f"[{oracle}] {' '.join(text.split())}" for oracle, text in errors.items()))
            if self.arguments.keep:
                shutil.copytree(self.root / case, self.arguments.keep / case, dirs_exist_ok=True)
        print(f"{title}: {len(results) - len(failures)} passed, {len(failures)} failed")
        return len(failures)
