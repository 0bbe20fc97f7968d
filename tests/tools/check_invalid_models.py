"""Checks that every case in DIRECTORY is rejected with a message that matches each line of its expect.txt.

Each case is limited to 10 seconds and 4 GiB of address space.
usage: check_invalid_models.py ONNXHL DIRECTORY
"""

import re
import resource
import subprocess
import sys
from pathlib import Path


def limit_address_space():
    resource.setrlimit(resource.RLIMIT_AS, (4 << 30, 4 << 30))


def check_case(onnxhl, case, preexec_fn):
    command = [onnxhl, "run", case / "model.onnx"]
    if (case / "test_data_set_0").is_dir():
        command += ["--input-dir", case / "test_data_set_0"]
    try:
        result = subprocess.run(command, capture_output=True, text=True, timeout=10, preexec_fn=preexec_fn)
    except subprocess.TimeoutExpired:
        return "the command exceeded the timeout of 10 seconds"
    message = result.stderr.replace(str(case), "")
    if result.returncode != 1 or "Sanitizer" in message:
        return f"expected exit code 1 and no sanitizer report, but got exit code {result.returncode}: {message}"
    patterns = (case / "expect.txt").read_text().splitlines()
    missing = [pattern for pattern in patterns if not re.search(pattern, message, re.IGNORECASE)]
    return f"the patterns {missing} do not match the message: {message}" if missing else None


def main(onnxhl, directory):
    cases = sorted(file.parent for file in Path(directory).resolve().glob("*/expect.txt"))
    # Sanitizers reserve terabytes of address space.
    is_sanitized = re.search(rb"__[at]san_init", Path(onnxhl).read_bytes())
    errors = {case.name: check_case(onnxhl, case, None if is_sanitized else limit_address_space) for case in cases}
    failed = {name: error for name, error in errors.items() if error}
    for name, error in failed.items():
        print(f"FAIL {name}: {error}")
    print(f"{len(cases) - len(failed)} passed, {len(failed)} failed")
    return bool(failed) or not cases


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
