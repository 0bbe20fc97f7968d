"""Compares the operator sweep's cases with ONNX Runtime. Their large, odd shapes exercise vector loops and their tails."""

import argparse
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import harness

sys.path.append(str(Path(__file__).resolve().parents[2] / "bench"))
from operator_sweep import make_peer_session, write_case  # noqa: E402
from sweep_cases import Size, generate_operator_cases  # noqa: E402

# Random draws differ, and ONNX Runtime's STFT of a length that is no power of two has an error of 1e-3.
NOT_COMPARABLE = "Bernoulli|Multinomial|Random|STFT_400"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("onnxhl", help="the command-line program")
    parser.add_argument("--skip", nargs="+", metavar="OPERATOR", default=[])
    harness.add_oracle_bound_argument(parser)
    arguments = parser.parse_args()
    cases = [case for case in generate_operator_cases(Size(24, 38, 72, 192)) if case.name not in arguments.skip]
    comparable_cases = [case for case in cases if not re.match(NOT_COMPARABLE, case.name)]
    with tempfile.TemporaryDirectory() as directory:
        for case in comparable_cases:
            write_case(Path(directory, case.name), case, make_peer_session(case).run(None, case.make_feeds()))
        exit_code = subprocess.run([arguments.onnxhl, "test", directory, "--scale", "1e-5"]).returncode
    without_oracle_count = len(cases) - len(comparable_cases)
    is_within_bound = harness.check_oracle_count(without_oracle_count, len(cases), arguments.max_without_oracle)
    return exit_code != 0 or not is_within_bound


if __name__ == "__main__":
    sys.exit(main())
