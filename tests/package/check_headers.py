"""Checks that each header compiles alone without warnings, and leaks no macro. `make test-headers` runs this."""

import argparse
import platform
import re
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from itertools import filterfalse
from pathlib import Path

from toolchain import CLANG, FLAGS, GCC, ROOT, CheckError, add_arguments, run_command, run_checks

INCLUDE = ROOT / "include"
HEADERS = sorted(file.relative_to(INCLUDE).as_posix() for file in INCLUDE.rglob("*.hpp"))
# Most operators include both of these headers, and neither includes the other.
COMMON_HEADER_PAIR = ("onnxhl/operator/eager/evaluate.hpp", "onnxhl/simd/dispatch/targets.hpp")
# This program instantiates every operator.
LOADER = ROOT / "tests/package/consumer/models.cpp"
NO_DISPATCH = ["-DONNXHL_NO_DISPATCH", *(["-march=x86-64-v3"] if platform.machine() == "x86_64" else [])]
# ONNXHL_DISPATCH enables run-time kernel selection. The others are include guards of the compiler's intrinsics.
PERMITTED_MACROS = re.compile(r"ONNXHL_DISPATCH|_\w+INTRIN_H_INCLUDED")


@cache
def read_includes(header):
    return re.findall(r'^#include "(onnxhl/.*\.hpp)"', (INCLUDE / header).read_text(), re.MULTILINE)


@cache
def collect_includes(*headers):
    return frozenset(headers).union(*(collect_includes(part) for header in headers for part in read_includes(header)))


@cache
def estimate_parse_cost(header):
    """Returns the length of `header`, plus a constant if it includes a library that dominates the parse time."""
    text = (INCLUDE / header).read_text()
    return len(text) + 300_000 * any(name in text for name in ["<xtensor/", "<xsimd/xsimd", "<immintrin", "<onnx/"])


def write_source(path, headers):
    path.write_text("".join(f"#include <{header}>\n" for header in headers))
    return path


def check_each_alone(flags, scratch_directory, job_count):
    """Each header is precompiled on top of its most expensive include, which is therefore parsed only once.

    This is as strict as compiling it in isolation, since it sees no header that it does not include.
    """
    def precompile(headers, base):
        source = write_source(scratch_directory / f"{'+'.join(headers).replace('/', '.')}.h", headers)
        pch_flags = ["-include-pch", base.result()] if base else []
        run_command(CLANG, *flags, *pch_flags, "-c", "-x", "c++-header", source, "-o", source.with_suffix(".pch"))
        return source.with_suffix(".pch")

    futures = {}
    with ThreadPoolExecutor(job_count) as pool:
        for headers in sorted([COMMON_HEADER_PAIR, *zip(HEADERS)], key=lambda headers: len(collect_includes(*headers))):
            parts = [part for part in futures if collect_includes(*part) < collect_includes(*headers)]
            base = max(parts, key=lambda part: sum(map(estimate_parse_cost, collect_includes(*part))), default=None)
            futures[headers] = pool.submit(precompile, headers, futures.get(base))
    if errors := {str(job.exception()) for job in futures.values() if job.exception()}:
        raise CheckError("\n".join(sorted(errors)))


def check_all_together(flags, source, *programs):
    run_command(GCC, *flags, "-fsyntax-only", write_source(source, [*HEADERS, *programs]))


def check_macros(flags, scratch_directory):
    """All the headers together must define what the libraries that they include do, and nothing else."""
    def list_macros(name, headers):
        return set(run_command(GCC, *flags, "-dM", "-E", write_source(scratch_directory / name, headers)).splitlines())

    texts = "".join((INCLUDE / header).read_text() for header in HEADERS)
    libraries = dict.fromkeys(re.findall(r"^#include <(.*)>", texts, re.MULTILINE))
    changed = list_macros("with_onnxhl.cpp", [*libraries, *HEADERS]) ^ list_macros("without_onnxhl.cpp", libraries)
    if names := set(filterfalse(PERMITTED_MACROS.fullmatch, (line.split()[1] for line in changed))):
        raise CheckError(f"the headers define or undefine the macros {sorted(names)}")


def check_ops_list():
    expected = {header for header in HEADERS if Path(header).parent == Path("onnxhl/ops")}
    if mismatches := expected ^ set(read_includes("onnxhl/ops.hpp")):
        raise CheckError(f"ops.hpp must include exactly the headers of ops/, but differs in {sorted(mismatches)}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path)
    add_arguments(parser)
    arguments = parser.parse_args()
    flags = [*FLAGS, f"-I{arguments.build}/include", "-DONNXHL_WITH_RE2"]
    with tempfile.TemporaryDirectory() as directory:
        scratch_directory = Path(directory)
        return run_checks({
            "each-alone": partial(check_each_alone, flags, scratch_directory, arguments.jobs),
            "no-dispatch": partial(check_all_together, [*flags, *NO_DISPATCH], scratch_directory / "no_dispatch.cpp", LOADER),
            "all-together": partial(check_all_together, flags, scratch_directory / "all.cpp"),
            "macros": partial(check_macros, flags, scratch_directory),
            "ops-list": check_ops_list,
        }, arguments)


if __name__ == "__main__":
    sys.exit(main())
