"""Builds and runs consumer/ outside the checkout, for each method of obtaining onnxhl. `make test-package` runs this.

It starts from the CPack archive, so the installed prefix has been moved. It needs qemu-x86_64.
"""

import argparse
import os
import platform
import shutil
import sys
import tempfile
from functools import partial
from pathlib import Path

from toolchain import CLANG, DEPS, GCC, ROOT, WARNINGS, add_arguments, run_command, run_checks

OLD_CPUS = ["Haswell", "Nehalem"] if platform.machine() == "x86_64" else []


def make_routes(prefix):
    """Returns the compiler and the CMake variables of each route, ordered by decreasing build time."""
    installed = {"CMAKE_PREFIX_PATH": prefix}
    source = {"CMAKE_PREFIX_PATH": DEPS, "CHECKOUT": ROOT, "LIBRARY": "ops"}
    no_protobuf = {"CMAKE_DISABLE_FIND_PACKAGE_Protobuf": "ON", "CMAKE_DISABLE_FIND_PACKAGE_ONNX": "ON"}
    commit = run_command("git", "-C", ROOT, "rev-parse", "HEAD").strip()
    return {
        "header-only-gcc": (GCC, installed | {"LIBRARY": "onnxhl"}),
        "header-only-clang": (CLANG, installed | {"LIBRARY": "onnxhl"}),
        "compiled": (GCC, installed | {"LIBRARY": "compiled"}),
        "ops-without-protobuf": (CLANG, installed | no_protobuf | {"LIBRARY": "ops"}),
        "add_subdirectory": (GCC, source | {"ROUTE": "add_subdirectory"}),
        "FetchContent": (GCC, source | no_protobuf | {"ROUTE": "FetchContent", "COMMIT": commit, "ONNXHL_OPS_ONLY": "ON"}),
    }


def run_on_every_cpu(*command):
    run_command(*command)
    for cpu in OLD_CPUS:
        run_command("qemu-x86_64", "-cpu", cpu, *command)


def check_route(scratch_directory, name, compiler, variables):
    build = scratch_directory / name
    variables = variables | {"CMAKE_CXX_COMPILER": compiler, "CMAKE_CXX_FLAGS": " ".join(["-O2", *WARNINGS])}
    run_command(DEPS / "bin/cmake", "-S", scratch_directory / "consumer", "-B", build, "-G", "Ninja", f"-DCMAKE_MAKE_PROGRAM={DEPS}/bin/ninja",
        *(f"-D{key}={value}" for key, value in variables.items()))
    run_command(DEPS / "bin/cmake", "--build", build, "--parallel", 1)
    if variables["LIBRARY"] != "ops":
        run_on_every_cpu(build / "consumer", scratch_directory / "demo")
    if variables["LIBRARY"] != "onnxhl":
        run_on_every_cpu(build / "plugin_host", scratch_directory / "demo", *sorted(build.glob("*.so")))


def check_command_line(scratch_directory, prefix):
    import onnx

    # These cases exercise the kernels that are built for each instruction set.
    node_cases = Path(onnx.__file__).parent / "backend/test/data/node"
    name_prefixes = ["conv_", "gemm_", "matmul_", "maxpool_", "resize_", "softmax_", "sigmoid", "lstm_", "qlinear"]
    cases = [case for name_prefix in name_prefixes for case in node_cases.glob(f"test_{name_prefix}*")]
    expected_failures = ROOT / "tests/backend/expected_failures.txt"
    run_on_every_cpu(prefix / "bin/onnxhl", "test", scratch_directory / "demo", *cases, "--expected-failures", expected_failures)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path)
    add_arguments(parser)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory:
        scratch_directory = Path(directory)
        archive = max(arguments.build.glob("onnxhl-*.tar.gz"), key=os.path.getmtime)
        run_command("tar", "-xzf", archive, "-C", scratch_directory)
        (prefix,) = scratch_directory.iterdir()
        shutil.copytree(ROOT / "tests/package/consumer", scratch_directory / "consumer")
        run_command(sys.executable, ROOT / "examples/make_demo_model.py", scratch_directory / "demo")

        checks = {name: partial(check_route, scratch_directory, name, *route) for name, route in make_routes(prefix).items()}
        checks["command-line"] = partial(check_command_line, scratch_directory, prefix)
        return run_checks(checks, arguments)


if __name__ == "__main__":
    sys.exit(main())
