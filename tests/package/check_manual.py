"""Compiles the C++ of the README and of each page of the manual. `make test-manual` runs this.

A page must include what its code needs. Its blocks are statements, and each sees the declarations of earlier blocks.
"""

import argparse
import re
import sys
import tempfile
from functools import partial
from pathlib import Path

from toolchain import FLAGS, GCC, ROOT, add_arguments, run_command, run_checks

# A page may use these names without declaring them.
PREDECLARED = {
    "frame": "xt::xarray<std::uint8_t> frame;",
    "next_frame": "xt::xarray<std::uint8_t> next_frame;",
    "canvas": "xt::xarray<std::uint8_t> canvas;",
    "pixels": "const std::uint8_t* pixels; int height, width, row_bytes;",
    "Snap": f'#include "{ROOT}/examples/custom_operator.cpp"',
}
INCLUDE = re.compile(r"^#include.*", re.MULTILINE)


def extract_code_blocks(page):
    text = page.read_text()
    matches = re.finditer(r"^```cpp\n(.*?)^```", text, re.MULTILINE | re.DOTALL)
    return ['#line {} "{}"\n{}'.format(text.count("\n", 0, block.start(1)) + 1, page, block[1]) for block in matches]


def check_page(page, source):
    blocks = extract_code_blocks(page)
    code = "".join(blocks)
    declarations = [declaration for name, declaration in PREDECLARED.items() if re.search(rf"\b{name}\b", code)]
    body = "".join("{\n" + INCLUDE.sub("", block) for block in blocks) + "}" * len(blocks)
    source.write_text("\n".join([*INCLUDE.findall(code), *declarations, f"void page() {body}\n"]))
    run_command(GCC, *FLAGS, "-Wno-unused", "-DONNXHL_COMPILED", "-fsyntax-only", source)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    add_arguments(parser)
    arguments = parser.parse_args()
    pages = filter(extract_code_blocks, [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))])
    with tempfile.TemporaryDirectory() as directory:
        return run_checks({page.stem: partial(check_page, page, Path(directory, f"{page.stem}.cpp")) for page in pages}, arguments)


if __name__ == "__main__":
    sys.exit(main())
