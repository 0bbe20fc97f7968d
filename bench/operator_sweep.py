#!/usr/bin/env python3
"""Times each operator through a Session against ONNX Runtime, on one thread, on a small and a large input.

Both runtimes reuse their outputs, and the median call counts. What Python adds to a call of ONNX Runtime is measured
on a method that does nothing, and subtracted. A ratio above 1 means that onnxhl is faster.
With --scaling it measures instead how onnxhl's time and memory grow with ten times the input.
"""

import argparse
import json
import re
import statistics
import sys
import tempfile
import time
from pathlib import Path

from compare import ROOT, run_benchmark, restart_with_peers

if __name__ == "__main__":
    restart_with_peers()

import onnx
import onnxruntime
from sweep_cases import Case, Size, generate_graph_cases, generate_operator_cases, draw_floats

SIZES = {"small": Size(16, 14, 16, 192), "large": Size(64, 112, 512, 1536)}
BASE = Size(16, 26, 100, 192)
TENFOLD = {"longer": BASE._replace(side=82, tokens=1000), "wider": BASE._replace(channels=160, width=1920)}
# A quadratic job grows a hundredfold. A linear one grows by more than ten when it exceeds a cache.
MAX_GROWTH = 40
# These operators sort, or compare each box with those that were kept.
NOT_LINEAR = "TopK_sort|Unique|NonMaxSuppression_unlimited"
MIN_RATIO = 0.8


def parse_arguments():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--scaling", action="store_true")
    parser.add_argument("--only", metavar="REGEX", default="", help="the cases whose names match, as in Add_row_large")
    parser.add_argument("--seconds", type=float, default=0.01, help="for each runtime and case (default: 0.01)")
    parser.add_argument("--worst", type=int, default=12, help="how many cases to time again and list (default: 12)")
    parser.add_argument("--onnxhl", type=Path, default=ROOT / "build/release/onnxhl", help="the binary")
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write every figure there")
    parser.add_argument("--write", type=Path, metavar="DIRECTORY",
                        help="only write the cases there, with ONNX Runtime's outputs, for `onnxhl test`")
    arguments = parser.parse_args()
    if not arguments.write and not arguments.onnxhl.is_file():
        parser.error(f"{arguments.onnxhl} does not exist: run `make`, or give --onnxhl")
    return arguments


def select_cases(sizes, arguments):
    cases = ((f"{case.name}_{label}", case) for label, size in sizes.items() for case in generate_operator_cases(size))
    return {name: case for name, case in cases if re.search(arguments.only, name)}


def write_case(directory, case, results=()):
    data = directory / "test_data_set_0"
    data.mkdir(parents=True, exist_ok=True)
    onnx.save(case.make_model(), directory / "model.onnx")
    for kind, arrays in [("input", case.make_feeds()), ("output", {f"y{k}": y for k, y in enumerate(results)})]:
        for k, (name, array) in enumerate(arrays.items()):
            onnx.save_tensor(onnx.numpy_helper.from_array(array, name), data / f"{kind}_{k}.pb")


def measure_onnxhl(case, seconds, arguments):
    with tempfile.TemporaryDirectory() as scratch_directory:
        write_case(Path(scratch_directory), case)
        metrics = run_benchmark([arguments.onnxhl.resolve(), "bench", f"{scratch_directory}/model.onnx", "--input-dir",
                           f"{scratch_directory}/test_data_set_0", "--threads", 1, "--seconds", seconds, "--json"], None)
    if "error" in metrics:
        sys.exit(f"onnxhl cannot run {case.name}: {metrics['error']}")
    return metrics


def make_peer_session(case):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    return onnxruntime.InferenceSession(case.make_model().SerializeToString(), options, ["CPUExecutionProvider"])


def measure_median_ms(call, seconds):
    times, end = [], time.perf_counter() + seconds
    while (start := time.perf_counter()) < end or not times:
        call()
        times.append(time.perf_counter() - start)
    return statistics.median(times) * 1e3


def measure_peer_ms(case, seconds):
    session = make_peer_session(case)
    binding = session.io_binding()
    for name, array in case.make_feeds().items():
        binding.bind_cpu_input(name, array)
    for output in session.get_outputs():
        binding.bind_output(output.name)  # allocated by the first run, then reused
    measure_median_ms(lambda: session.run_with_iobinding(binding), seconds / 10)
    total_ms = measure_median_ms(lambda: session.run_with_iobinding(binding), seconds)
    return total_ms - measure_median_ms(lambda: binding.synchronize_inputs(), seconds / 50)


def compare_case(case, seconds, arguments):
    onnxhl_ms, onnxruntime_ms = measure_onnxhl(case, seconds, arguments)["median_ms"], measure_peer_ms(case, seconds)
    return {"onnxhl_ms": onnxhl_ms, "onnxruntime_ms": onnxruntime_ms, "ratio": onnxruntime_ms / onnxhl_ms}


def run_sweep(arguments):
    cases = select_cases(SIZES, arguments)
    results = {name: compare_case(case, arguments.seconds, arguments) for name, case in cases.items()}
    # The lowest of many short timings is mostly noise, so each of the worst is replaced by a longer measurement.
    remeasured = set()
    while pending := set(worst := sorted(results, key=lambda name: results[name]["ratio"])[:arguments.worst]) - remeasured:
        for name in pending:
            rounds = [compare_case(cases[name], arguments.seconds, arguments) for _ in range(9)]
            results[name] = sorted(rounds, key=lambda metrics: metrics["ratio"])[4]
        remeasured |= pending
    print("| The worst | onnxhl, ms | ONNX Runtime | Ratio |\n| --- | ---: | ---: | ---: |")
    for name in worst:
        print("| {} | {onnxhl_ms:.4g} | {onnxruntime_ms:.4g} | {ratio:.2f}x |".format(name, **results[name]))
    print(f"\n| Inputs | Cases | Geometric mean | Minimum | Under {MIN_RATIO}x |\n| --- | ---: | ---: | ---: | ---: |")
    for label in [*SIZES, ""]:
        if ratios := [metrics["ratio"] for name, metrics in results.items() if name.endswith(label)]:
            print(f"| {label or 'all'} | {len(ratios)} | {statistics.geometric_mean(ratios):.2f}x | {min(ratios):.2f}x "
                  f"| {sum(ratio < MIN_RATIO for ratio in ratios)} |")
    return results


def measure_scaling(arguments):
    idle_mb = measure_onnxhl(Case("Relu", [draw_floats(1)]), 0.001, arguments)["peak_rss_mb"]

    def measure_costs(case):
        metrics = measure_onnxhl(case, arguments.seconds / 4, arguments)
        # The lower bounds keep noise in the fixed costs from dominating the ratios.
        return {"run": metrics["min_ms"], "start": max(metrics["load_ms"] + metrics["first_run_ms"], 1),
                "memory": max(metrics["peak_rss_mb"] - idle_mb, 1)}

    results, base_costs = {}, {}
    for family, labels in [(generate_operator_cases, TENFOLD), (generate_graph_cases, ["longer"])]:
        for label in labels:
            for base, case in zip(family(BASE), family(TENFOLD[label])):
                if re.search(arguments.only, name := f"{case.name}_{label}") and not re.match(NOT_LINEAR, name):
                    before = base_costs[case.name] = base_costs.get(case.name) or measure_costs(base)
                    results[name] = {kind: cost / before[kind] for kind, cost in measure_costs(case).items()}
    print("| Grows most | Run | Load and first run | Memory |\n| --- | ---: | ---: | ---: |")
    for name in sorted(results, key=lambda name: -max(results[name].values()))[:arguments.worst]:
        print("| {} | {run:.1f}x | {start:.1f}x | {memory:.1f}x |".format(name, **results[name]))
    superlinear = [name for name, growth in results.items() if max(growth.values()) > MAX_GROWTH]
    print(f"\n{len(superlinear)} of {len(results)} cases grow more than {MAX_GROWTH}-fold", *superlinear, sep="\n  ")
    return results


def main():
    arguments = parse_arguments()
    if arguments.write:
        for name, case in select_cases(SIZES, arguments).items():
            write_case(arguments.write / name, case, make_peer_session(case).run(None, case.make_feeds()))
        return
    results = measure_scaling(arguments) if arguments.scaling else run_sweep(arguments)
    if arguments.json:
        arguments.json.write_text(json.dumps(results, indent=2))


if __name__ == "__main__":
    main()
