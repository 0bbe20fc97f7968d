"""Runs clang-format and clang-tidy on every C++ file. `make lint` runs this.

clang-tidy spends most of its time in xtensor and the standard library, so it is given a few large files that
include the others.
"""

import argparse
import json
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
CLANG = ROOT / ".deps/clang/bin"
# This plugin defines the same C function as compiled_plugin.cpp, so it is checked in the library's source, as is
# tensor_fuzzer.cpp.
SECOND_PLUGIN = "tests/package/consumer/ops_plugin.cpp"

sys.path.append(str(ROOT / "tests/support"))
from unity import format_include, join_programs  # noqa: E402


def find_files(*patterns: str) -> list[Path]:
    return sorted(file for pattern in patterns for file in ROOT.glob(pattern))


def make_library_source() -> str:
    return "".join(map(format_include, find_files("include/**/*.hpp", "tools/**/*.cpp", "tests/fuzz/tensor_fuzzer.cpp", SECOND_PLUGIN)))


def read_compiler_flags(build_directory: Path) -> list[str]:
    """Returns the definitions and include paths of all targets together."""
    flags = {}
    for entry in json.loads((build_directory / "compile_commands.json").read_text()):
        arguments = shlex.split(entry["command"].replace("-isystem ", "-isystem"))
        flags |= dict.fromkeys(word for word in arguments if word.startswith(("-D", "-I", "-isystem")))
    return ["-std=c++23", "-w", f"-I{ROOT}/bench", f"-isystem{ROOT}/.deps/include", *flags]


def run_clang_tidy(source: Path, flags: list[str]) -> bool:
    command = [CLANG / "clang-tidy", "--quiet", f"--config-file={ROOT}/.clang-tidy", source, "--", *flags]
    result = subprocess.run(command, capture_output=True, text=True)
    print(result.stdout + result.stderr if result.returncode != 0 else f"{source.name} is clean", flush=True)
    return result.returncode == 0


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path)
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--format", action="store_true", help="only rewrite the files with clang-format")
    arguments = parser.parse_args()

    directories = ["include", "tools", "tests", "examples", "bench"]
    sources = find_files(*(f"{directory}/**/*.{suffix}" for directory in directories for suffix in ["hpp", "cpp", "inl"]))
    mode = ["-i"] if arguments.format else ["--dry-run", "--Werror"]
    is_formatted = subprocess.run([CLANG / "clang-format", *mode, *sources]).returncode == 0
    if arguments.format:
        return not is_formatted

    programs = find_files("tests/**/*_test.cpp", "tests/package/consumer/*.cpp", "examples/*.cpp", "bench/*.cpp",
                          "tests/support/run_with_isa.cpp")
    programs.remove(ROOT / SECOND_PLUGIN)
    support = "".join(map(format_include, find_files("tests/support/tensors.cpp", "tests/fuzz/model_fuzzer.cpp")))
    units = {
        arguments.build / "lint_library.cpp": make_library_source(),
        arguments.build / "lint_programs.cpp": support + join_programs(programs),
    }
    for path, source in units.items():
        path.write_text(source)
    flags = read_compiler_flags(arguments.build)
    with ThreadPoolExecutor(arguments.jobs) as pool:
        return not all([is_formatted, *pool.map(lambda source: run_clang_tidy(source, flags), units)])


if __name__ == "__main__":
    sys.exit(main())
