"""Measures compile times at -O2, and checks them against the budgets. `make compile-times` runs this.

Each time is also reported as a ratio to the time of a file that includes only xarray.
"""

import argparse
import json
import os
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

ONE_OPERATOR = """
#include <onnxhl/ops/pad.hpp>
auto add_padding(const xt::xarray<float>& x) { return onnxhl::ops::pad(x, {1, 1, 1, 1}); }
"""
LOADER = """
#include <onnxhl/io.hpp>
auto run_model(const xt::xarray<float>& x) { return onnxhl::Session(onnxhl::io::load("m.onnx")).run({{"x", x}}).at("y").as<float>(); }
"""
# Each case has a source, its extra flags, and its budget in seconds.
CASES = {
    "one-operator": (ONE_OPERATOR, [], 5),
    "compiled": (LOADER, ["-DONNXHL_COMPILED"], 5),
    "header-only": (LOADER, [], 120),
}
BUDGET_GB = 3
# Every file includes xarray. BASELINE_SECONDS is its compile time on the machine for which the budgets were set.
BASELINE_SOURCE = "#include <xtensor/containers/xarray.hpp>\n"
BASELINE_SECONDS = 1.4


def read_compiler_command(build):
    """Returns the build's compiler, with the include paths and definitions that a user of onnxhl::onnxhl gets."""
    entries = json.loads((build / "compile_commands.json").read_text())
    compiler, *flags = shlex.split(next(e["command"] for e in entries if e["file"].endswith("compiled/graph.cpp")))
    user_flags = [flag for previous_flag, flag in zip(["", *flags], flags)
                  if flag.startswith(("-I", "-D", "-isystem")) or previous_flag == "-isystem"]
    return [compiler, "-std=c++23", "-O2", *(flag for flag in user_flags if flag != "-DONNXHL_COMPILED")]


def measure_compilation(command, source):
    """Compiles `source` with `command`, and returns the CPU time in seconds and the peak memory in GB."""
    with tempfile.TemporaryDirectory() as scratch_directory:
        Path(scratch_directory, "user.cpp").write_text(source)
        _, status, usage = os.wait4(subprocess.Popen([*command, "-c", "user.cpp"], cwd=scratch_directory).pid, 0)
    if status != 0:
        sys.exit(f"the compiler exited with wait status {status} on this source:\n{source}")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e9


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path)
    parser.add_argument("--only", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--allowance", type=float, default=1, help="multiplies the times allowed")
    parser.add_argument("--scaled", action="store_true", help="also allow for how slowly xarray alone compiles here")
    arguments = parser.parse_args()
    command = read_compiler_command(arguments.build)
    failed = False
    for name in arguments.only:
        source, flags, budget_seconds = CASES[name]
        samples = [(measure_compilation(command, BASELINE_SOURCE)[0], *measure_compilation(command + flags, source))
                   for _ in range(3 if budget_seconds < 10 else 1)]
        baseline_seconds, seconds, gigabytes = map(min, zip(*samples))
        allowance = arguments.allowance * (max(baseline_seconds / BASELINE_SECONDS, 1) if arguments.scaled else 1)
        note = "  over budget" if seconds > budget_seconds or gigabytes > BUDGET_GB else ""
        print(f"{name:12} {seconds / baseline_seconds:6.2f}x xarray ({baseline_seconds:.2f} s)  "
              f"{seconds:6.1f} s of {budget_seconds:3}  {gigabytes:4.1f} GB of {BUDGET_GB}{note}", flush=True)
        failed |= seconds > budget_seconds * allowance or gigabytes > BUDGET_GB
    return failed


if __name__ == "__main__":
    sys.exit(main())
