#!/usr/bin/env python3
"""Times onnxhl against ONNX Runtime and OpenVINO on the backend-test cases in or below the directories.

All three compute in float32 on data set 0 with the same number of threads. They alternate over several rounds, each
in a fresh process, and the median round counts. A ratio above 1 means that onnxhl is faster, or smaller.
"""

import argparse
import importlib.util
import json
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

BENCH = Path(__file__).resolve().parent
ROOT = BENCH.parent
PEERS = ["onnxruntime", "openvino"]
# ONNX Runtime has no option that caps the instruction set.
ONEDNN_ISA = {"baseline": "SSE41", "avx2": "AVX2", "avx512": "AVX512_CORE"}
TABLES = {
    "Run, ms": lambda metrics: metrics["median_ms"],
    "Load and first run, ms": lambda metrics: metrics["load_ms"] + metrics["first_run_ms"],
    "Peak memory, MiB": lambda metrics: metrics["peak_rss_mb"],
}


def parse_arguments():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("directories", metavar="DIRECTORY", nargs="+", type=Path)
    parser.add_argument("--threads", type=lambda text: [int(n) for n in text.split(",")], default=[1, 2],
                        help="one count or several (default: 1,2)")
    parser.add_argument("--seconds", type=float, default=1, help="for each runtime in each round (default: 1)")
    parser.add_argument("--rounds", type=int, default=3, help="default: 3")
    parser.add_argument("--onnxhl", type=Path, default=ROOT / "build/release/onnxhl", help="the binary")
    parser.add_argument("--isa", choices=ONEDNN_ISA, help="cap onnxhl and OpenVINO, and leave ONNX Runtime out")
    parser.add_argument("--peers", type=lambda text: text.split(","), help="default: onnxruntime,openvino")
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write every figure there")
    arguments = parser.parse_args()
    arguments.peers = arguments.peers or (["openvino"] if arguments.isa else PEERS)
    if not set(arguments.peers) <= set(PEERS) or arguments.rounds < 1:
        parser.error(f"--peers chooses among {','.join(PEERS)}, and --rounds is 1 or more")
    if not arguments.onnxhl.is_file():
        parser.error(f"{arguments.onnxhl} does not exist: run `make`, or give --onnxhl")
    return arguments


def restart_with_peers():
    """If this interpreter lacks a peer runtime, installs the pinned versions in a venv and restarts there."""
    if all(importlib.util.find_spec(name) for name in [*PEERS, "onnx"]):
        return
    venv = ROOT / ".deps/peers"
    if Path(sys.prefix) == venv:
        sys.exit(f"the peers in {venv} are incomplete: delete that directory")
    requirements, installed = BENCH / "requirements.txt", venv / "requirements.txt"
    if not installed.exists() or installed.read_text() != requirements.read_text():
        subprocess.run(["make", "-C", ROOT, "deps"], check=True)
        subprocess.run([ROOT / ".deps/bin/python", "-m", "venv", venv], check=True)
        subprocess.run([venv / "bin/python", "-m", "pip", "install", "--quiet", "-r", requirements], check=True)
        installed.write_text(requirements.read_text())
    os.execv(venv / "bin/python", [venv / "bin/python", *sys.argv])


def save_inputs(case, path):
    """Writes the inputs of `case` to `path` as .npz, so that a peer's process need not import onnx."""
    import numpy as np
    import onnx

    graph = onnx.load(case / "model.onnx", load_external_data=False).graph
    weights = {initializer.name for initializer in graph.initializer}
    names = [declared.name for declared in graph.input if declared.name not in weights]
    inputs = {}
    for file in (case / "test_data_set_0").glob("input_*.pb"):
        tensor = onnx.load_tensor(file)
        inputs[tensor.name or names[int(file.stem.removeprefix("input_"))]] = onnx.numpy_helper.to_array(tensor)
    np.savez(path, **inputs)


def run_benchmark(command, isa):
    """Runs `command` with the instruction set capped at `isa`. Returns its metrics, or the end of its error message."""
    caps = {"ONNXHL_MAX_ISA": isa, "ONEDNN_MAX_CPU_ISA": ONEDNN_ISA[isa]} if isa else {}
    process = subprocess.run([str(part) for part in command], capture_output=True, text=True, env=os.environ | caps)
    if process.returncode != 0:
        return {"error": " ".join(process.stderr.split())[-200:] or f"exit code {process.returncode}"}
    return json.loads(process.stdout)


def compare_case(case, inputs, threads, arguments):
    model = case / "model.onnx"
    commands = {"onnxhl": [arguments.onnxhl.resolve(), "bench", model, "--input-dir", case / "test_data_set_0",
                           "--threads", threads, "--seconds", arguments.seconds, "--json"]}
    for peer in arguments.peers:
        commands[peer] = [sys.executable, BENCH / "peer.py", peer, model, inputs, threads, arguments.seconds]
    rounds = {runtime: [] for runtime in commands}
    for _ in range(arguments.rounds):
        for runtime, results in rounds.items():
            if not results or "error" not in results[-1]:
                results.append(run_benchmark(commands[runtime], arguments.isa))
    return {
        runtime: results[-1] if "error" in results[-1]
        else {title: statistics.median(map(metric, results)) for title, metric in TABLES.items()}
        for runtime, results in rounds.items()
    }


def print_table(title, threads, results, peers):
    rows = [[f"{title}; threads: {threads}", "onnxhl", *peers, *(f"vs {peer}" for peer in peers), "vs the better"]]
    ratio_columns = [[] for _ in range(len(peers) + 1)]
    for name, by_runtime in results.items():
        onnxhl_metric, *peer_metrics = (metrics.get(title) for metrics in by_runtime.values())
        best_peer_metric = min(filter(None, peer_metrics), default=None)
        ratios = [onnxhl_metric and other and other / onnxhl_metric for other in [*peer_metrics, best_peer_metric]]
        for column, ratio in zip(ratio_columns, ratios):
            column.extend([ratio] if ratio else [])
        rows.append([name, *(f"{metric:.4g}" if metric else "cannot run" for metric in [onnxhl_metric, *peer_metrics]),
                     *(f"{ratio:.2f}x" if ratio else "" for ratio in ratios)])
    means = [f"{statistics.geometric_mean(column):.2f}x" if column else "" for column in ratio_columns]
    rows.append(["geometric mean", *[""] * (len(peers) + 1), *means])
    widths = [max(map(len, column)) for column in zip(*rows)]
    rows.insert(1, ["-" * widths[0], *("-" * (width - 1) + ":" for width in widths[1:])])
    print()
    for first, *rest in rows:
        print("|", " | ".join([first.ljust(widths[0]), *map(str.rjust, rest, widths[1:])]), "|", flush=True)


def main():
    arguments = parse_arguments()
    restart_with_peers()
    cases = [model.parent for directory in arguments.directories for model in sorted(directory.rglob("model.onnx"))]
    if not cases:
        sys.exit("there is no model.onnx in or below the directories")
    results = {threads: {} for threads in arguments.threads}
    with tempfile.TemporaryDirectory() as scratch_directory:
        inputs = Path(scratch_directory) / "inputs.npz"
        for threads, by_case in results.items():
            for case in cases:
                save_inputs(case, inputs)
                name = case.resolve().name
                by_case[name] = compare_case(case, inputs, threads, arguments)
                for runtime, metrics in by_case[name].items():
                    if "error" in metrics:
                        print(f"{runtime} cannot run {name}: {metrics['error']}", file=sys.stderr)
            for title in TABLES:
                print_table(title, threads, by_case, arguments.peers)
    if arguments.json:
        arguments.json.write_text(json.dumps(results, indent=2))
    return any("error" in metrics["onnxhl"] for by_case in results.values() for metrics in by_case.values())


if __name__ == "__main__":
    sys.exit(main())
