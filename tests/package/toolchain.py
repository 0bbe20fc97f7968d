"""Paths, compiler flags and runners that the checks in this directory share."""

import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
DEPS = ROOT / ".deps"
GCC = DEPS / "bin/g++"
CLANG = DEPS / "clang/bin/clang++"
WARNINGS = ["-Wall", "-Wextra", "-Wpedantic", "-Wconversion", "-Werror"]
# The flags that the CMake targets export, for the checks that invoke a compiler directly.
FLAGS = ["-std=c++23", *WARNINGS, f"-I{ROOT}/include", f"-isystem{DEPS}/include", "-DONNX_ML=1", "-DONNX_NAMESPACE=onnx"]


class CheckError(Exception):
    pass


def run_command(*command):
    """Returns the output of `command`, or raises CheckError if its exit code is not 0."""
    arguments = list(map(str, command))
    result = subprocess.run(arguments, text=True, errors="replace", stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    if result.returncode != 0:
        raise CheckError(f"exit code {result.returncode} from {' '.join(arguments)}\n{result.stdout}")
    return result.stdout


def run_check(name, check):
    start = time.monotonic()
    try:
        check()
    except (CheckError, OSError) as error:
        print(f"FAIL {name}: {error}", flush=True)
        return False
    print(f"ok   {name} ({time.monotonic() - start:.0f} s)", flush=True)
    return True


def add_arguments(parser):
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--only", nargs="+", metavar="CHECK")


def run_checks(checks, arguments):
    """Runs `checks`, a dict from names to functions that is ordered by decreasing duration. Returns the exit code."""
    names = arguments.only or list(checks)
    with ThreadPoolExecutor(arguments.jobs) as pool:
        results = list(pool.map(run_check, names, [checks[name] for name in names]))
    print(f"{sum(results)} passed, {results.count(False)} failed")
    return int(not all(results))
