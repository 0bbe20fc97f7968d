"""Joins C++ programs into one source, so that the headers and templates that they share are compiled once."""

import argparse
from pathlib import Path

USING_DIRECTIVES = "namespace onnxhl { using namespace ::onnxhl; namespace test { using namespace ::onnxhl::test; } }"


def format_include(path):
    return f'#include "{path}"  // NOLINT(bugprone-suspicious-include)\n'


def join_programs(paths):
    """Returns a source that includes every header of `paths`, and then each of `paths` in a separate namespace."""
    lines = [line for path in paths for line in path.read_text().splitlines(keepends=True)]
    includes = "".join(dict.fromkeys(line for line in lines if line.startswith("#include")))
    source = includes + "namespace onnxhl::test {}\n"
    # A replacement of operator new must be in the global namespace.
    global_paths = [path for path in paths if "void* operator new" in path.read_text()]
    for index, path in enumerate(path for path in paths if path not in global_paths):
        source += f"namespace part{index} {{\n{USING_DIRECTIVES}\n{format_include(path)}}}\n"
    return source + "".join(map(format_include, global_paths))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path)
    parser.add_argument("programs", type=Path, nargs="+")
    arguments = parser.parse_args()
    arguments.output.write_text(join_programs([path.resolve() for path in arguments.programs]))
