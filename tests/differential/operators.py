"""Iterates over onnx's schemas: every version of every operator must run with each dtype and attribute that it permits.
With --compare, the results must also be those of ONNX Runtime or of onnx.reference.
With --corrupt, one operand of each node is corrupted, and the node may be rejected but must not crash or hang."""

import collections
import itertools
import sys

import numpy as np
import onnx

import harness
import generators_layers, generators_math, generators_tensors, generators_values  # noqa: E401, F401
from node_case import CASE_GENERATORS, NodeCase, cast_to_type

SKIPPED_OPERATORS = {"ImageDecoder"}
TOLERANCES = {"bfloat16": 2e-2, "float16": 3e-3}
# This is the oldest opset that ONNX Runtime supports.
MIN_ORACLE_OPSET = 7


def generate_cases(schema, seed, repeats):
    """Yields a case for each permitted dtype of each type parameter, and then more until every attribute was set."""
    generate, is_compared = CASE_GENERATORS[schema.name]
    permitted = {
        constraint.type_param_str: sorted(constraint.allowed_type_strs) for constraint in schema.type_constraints
    }
    type_choices = [(parameter, string) for parameter, strings in permitted.items() for string in strings] or [
        (None, None)
    ]
    unused_attributes = set(schema.attributes)
    for index, (parameter, string) in enumerate(itertools.cycle(type_choices)):
        if index >= len(type_choices) * repeats and not unused_attributes:
            return
        assert index < len(type_choices) * repeats + 200, (
            f"no case of {schema.name} has the attributes {unused_attributes}"
        )
        name = f"{schema.name}-{schema.since_version}-{index}"
        case = NodeCase(schema, {}, f"{seed} {name}")
        for other, strings in permitted.items():
            preferred = [candidate for candidate in (string, "tensor(float)", "tensor(int64)") if candidate in strings]
            case.types[other] = (
                string
                if other == parameter
                else preferred[0]
                if preferred and case.next_int(0, 3)
                else case.choose_one(*strings)
            )
        case.is_compared = is_compared
        generate(case)
        case.add_default_attributes()
        unused_attributes -= set(case.get_attributes())
        yield name, case


def convert_to_float32(value):
    return value.astype(np.float32) if value.dtype.name in ("float16", "bfloat16", "float64") else value


def run_oracles(case):
    """Returns each oracle's outputs. If necessary, floats are converted to float32, and the opset is raised."""
    opset = max(case.version, MIN_ORACLE_OPSET)
    schema = onnx.defs.get_schema(case.op, opset)
    operands = {**case.operands, **case.oracle_operands}
    exact_node = case.make_node(schema, operands)
    has_halves = any(value.dtype.name in TOLERANCES for value in exact_node[1].values())
    float32_node = case.make_node(schema, operands, convert_to_float32)
    codes = [case.get_output_type(min(k, len(case.schema.outputs) - 1)) for k in range(case.output_count)]
    outputs_by_oracle = {}
    for oracle, run_oracle in (("onnxruntime", harness.run_onnxruntime), ("reference", harness.run_reference)):
        if oracle in case.excluded_oracles:
            continue
        for node, feeds in (float32_node, exact_node) if has_halves else (exact_node, float32_node):
            if (outputs := run_oracle(case.make_model([node], feeds, {}, opset), feeds)) is not None:
                outputs_by_oracle[oracle] = [
                    cast_to_type(output, code) for output, code in zip(case.map_oracle_outputs(outputs), codes)
                ]
                break
    return outputs_by_oracle


def get_tolerance(case):
    dtypes = [string[len("tensor(") : -1] for string in case.types.values()]
    return max([1e-4] + [TOLERANCES.get(dtype, 0) for dtype in dtypes])


def print_disagreements(results):
    counts = collections.defaultdict(list)
    for name, errors in results.items():
        for oracle, error in errors.items():
            if error and not all(errors.values()):
                counts[name.split("-")[0], oracle].append(name)
    for (op, oracle), names in counts.items():
        print(f"{op}: only {oracle} differs in {len(names)} cases, such as {names[-1]}: {results[names[-1]][oracle]}")


def main():
    parser = harness.make_argument_parser(__doc__)
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument("--compare", action="store_true")
    mode.add_argument("--corrupt", action="store_true")
    parser.add_argument("--disagreements", action="store_true", help="list where only one oracle differs")
    parser.add_argument("--repeats", type=int, default=1)
    parser.add_argument("--only", nargs="+", metavar="OPERATOR")
    parser.add_argument("--skip", nargs="+", metavar="OPERATOR", default=[])
    harness.add_oracle_bound_argument(parser)
    arguments = parser.parse_args()
    suite = harness.Suite(arguments)
    case_count = without_oracle_count = 0
    for schema in onnx.defs.get_all_schemas_with_history():
        if (
            schema.domain
            or schema.name in (*SKIPPED_OPERATORS, *arguments.skip)
            or schema.name not in (arguments.only or [schema.name])
        ):
            continue
        # Such a version only marks the end of the operator.
        if schema.deprecated and schema.name != "GroupNormalization":
            continue
        for name, case in generate_cases(schema, arguments.seed, arguments.repeats):
            # A Loop with another trip count is valid, and may never end.
            if arguments.corrupt and schema.name != "Loop":
                case.corrupt_operand()
            model, feeds = case.make_model_with_mixed_inputs()
            outputs_by_oracle = run_oracles(case) if arguments.compare and case.is_compared else {}
            case_count += 1
            without_oracle_count += not outputs_by_oracle
            for oracle, outputs in outputs_by_oracle.items() or [("unchecked", [])]:
                suite.add_case(name, oracle, model, [(feeds, outputs)], get_tolerance(case))
    results = suite.run_cases("--threads", "1")
    if arguments.corrupt:
        results = {name: {"crash": errors.get("crash", "")} for name, errors in results.items()}
    if arguments.disagreements:
        print_disagreements(results)
    has_failed = suite.report_results(results, "operators") > 0
    if arguments.compare:
        # Some operators have no oracle at all, so the default bound does not apply to a selection.
        max_count = (
            case_count if arguments.only and arguments.max_without_oracle is None else arguments.max_without_oracle
        )
        has_failed |= not harness.check_oracle_count(without_oracle_count, case_count, max_count)
    return has_failed


if __name__ == "__main__":
    sys.exit(main())
