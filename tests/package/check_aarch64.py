"""Builds the operators' tests for aarch64, and runs them in an emulator. `make test-aarch64` runs this.

It needs qemu-user. The loader is compiled but not linked, since .deps/ has
protobuf and onnx only for this machine.
"""

import argparse
import sys
import tempfile
from functools import partial
from pathlib import Path

from toolchain import DEPS, FLAGS, ROOT, add_arguments, run_command, run_checks

sys.path.append(str(ROOT / "tests/support"))
from unity import format_include, join_programs  # noqa: E402

TESTS = ROOT / "tests"
COMPILE = [DEPS / "aarch64/bin/aarch64-conda-linux-gnu-g++", *FLAGS, "-Wno-psabi"]


def build_and_run_tests(source, tests):
    support = format_include(TESTS / "support/main.cpp") + format_include(TESTS / "support/tensors.cpp")
    source.write_text(support + join_programs(tests))
    # Only optimised code fuses products and sums, which changes the rounding.
    run_command(*COMPILE, "-O2", "-DDOCTEST_CONFIG_SUPER_FAST_ASSERTS", f"-I{TESTS}", source, "-o", source.with_suffix(""))
    # The program is linked dynamically: a static link drops the pthread functions that libstdc++ needs.
    sysroot = run_command(COMPILE[0], "-print-sysroot").strip()
    libraries = Path(run_command(COMPILE[0], "-print-file-name=libstdc++.so").strip()).resolve().parent
    run_command("qemu-aarch64", "-L", sysroot, "-E", f"LD_LIBRARY_PATH={libraries}", source.with_suffix(""))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    add_arguments(parser)
    arguments = parser.parse_args()
    tests = sorted([*TESTS.glob("ops/*_test.cpp"), *TESTS.glob("kernels/*_test.cpp")])
    with tempfile.TemporaryDirectory() as directory:
        return run_checks({
            "operators-1": partial(build_and_run_tests, Path(directory, "first.cpp"), tests[: len(tests) // 2]),
            "operators-2": partial(build_and_run_tests, Path(directory, "second.cpp"), tests[len(tests) // 2 :]),
            "loader": partial(run_command, *COMPILE, "-fsyntax-only", TESTS / "package/consumer/models.cpp"),
        }, arguments)


if __name__ == "__main__":
    sys.exit(main())
