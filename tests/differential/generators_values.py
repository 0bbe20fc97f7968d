"""Text, sequences, optionals and control flow."""

import numpy as np
from onnx import TensorProto, helper

from node_case import TypedOperand, cast_to_type, parse_element_type, case_generator


def draw_strings(c, shape, *pool):
    return c.numpy_rng.choice(pool, shape)


@case_generator("StringConcat")
def generate_string_concat(c):
    shape = c.draw_shape(1, 3)
    c.set_operands(draw_strings(c, shape, "a", "", "bé"), draw_strings(c, c.draw_broadcastable_shape(shape), "c", "dd"))


@case_generator("StringSplit")
def generate_string_split(c):
    c.set_operands(
        draw_strings(c, c.draw_shape(1, 2), "a-b--c d", " a  b c", "-", "e"), delimiter=c.choose_one(None, "-", "--")
    )
    c.set_operands(maxsplit=c.choose_or_omit(c.next_int(1, 2)))


@case_generator("StringNormalizer")
def generate_string_normalizer(c):
    c.set_operands(
        draw_strings(c, c.choose_one([], [1]) + [c.next_int(1, 6)], "The", "the", "Cat", "SAT"),
        stopwords=c.choose_or_omit(["the", "SAT"]),
    )
    c.set_operands(
        case_change_action=c.choose_one("NONE", "LOWER", "UPPER"),
        locale=c.choose_or_omit("C"),
        **c.draw_flags("is_case_sensitive"),
    )


@case_generator("RegexFullMatch")
def generate_regex_full_match(c):
    c.set_operands(draw_strings(c, c.draw_shape(1, 2), "ab", "abb", "", "ba"), pattern=c.choose_one("ab*", ".a|"))


@case_generator("TfIdfVectorizer")
def generate_tfidf_vectorizer(c):
    pool = [0, 1, 0, 1, 2, 2, 0, 1, 2]
    c.set_operands(
        c.draw_tensor(c.draw_ints(c.next_int(1, 2), 1, 9), 0, 2), ngram_counts=[0, 2, 6], ngram_indexes=range(5)
    )
    c.set_operands(
        **(
            {"pool_strings": list(map(str, pool))}
            if c.get_input_type() == TensorProto.STRING
            else {"pool_int64s": pool}
        )
    )
    c.set_operands(min_gram_length=c.next_int(1, 2), max_gram_length=c.next_int(2, 3), max_skip_count=c.next_int(0, 2))
    c.set_operands(mode=c.choose_one("TF", "IDF", "TFIDF"), weights=c.choose_or_omit([1, 2, 3, 4, 5]))


def make_operand(c, formal, sequence=None):
    """Returns a tensor or a sequence of the type that case `c` assigns to the operand `formal`."""
    type_string = c.get_type_string(formal)
    tensor = cast_to_type(np.ones([2, 2], int), parse_element_type(type_string))
    return TypedOperand([tensor, tensor] if ("seq" in type_string if sequence is None else sequence) else tensor)


def make_identity_subgraph(inputs, outputs):
    """Returns a graph whose outputs are copies of `outputs`, which name its `inputs` or outer-scope values."""
    nodes = [helper.make_node("Identity", [name], [f"result{k}"]) for k, name in enumerate(outputs)]
    declared = lambda names: [helper.make_empty_tensor_value_info(name) for name in names]
    return helper.make_graph(nodes, "body", declared(inputs), declared(node.output[0] for node in nodes))


@case_generator("ConcatFromSequence Identity OptionalGetElement OptionalHasElement Optional", is_compared=False)
@case_generator(
    "SequenceAt SequenceConstruct SequenceErase SequenceInsert SequenceLength SplitToSequence", is_compared=False
)
def generate_container(c):
    first = c.schema.inputs[0]
    c.set_operands(
        make_operand(c, first),
        tensor=make_operand(c, first, sequence=False),
        position=c.next_int(-2, 1),
        split=c.choose_or_omit(1),
        axis=-1,
    )
    c.set_operands(
        type=c.choose_or_omit(helper.make_tensor_type_proto(c.get_input_type(), None)),
        **c.draw_flags("new_axis keepdims"),
    )


@case_generator("SequenceEmpty", is_compared=False)
def generate_sequence_empty(c):
    c.set_operands(dtype=c.get_output_type())


@case_generator("SequenceMap", is_compared=False)
def generate_sequence_map(c):
    c.set_operands(*(make_operand(c, formal) for formal in c.schema.inputs), body=make_identity_subgraph("ab", "ba"))
    c.output_count = 2


@case_generator("If", is_compared=False)
def generate_if(c):
    c.set_operands(
        c.next_int(0, 1), then_branch=make_identity_subgraph([], ["x0"]), else_branch=make_identity_subgraph([], ["x0"])
    )


@case_generator("Loop", is_compared=False)
def generate_loop(c):
    c.set_operands(2, True, make_operand(c, c.schema.inputs[2]), body=make_identity_subgraph("ics", "cs"))


@case_generator("Scan", is_compared=False)
def generate_scan(c):
    both = (make_operand(c, c.schema.inputs[-1]),) * 2
    c.set_operands(initial_state_and_scan_inputs=both, body=make_identity_subgraph("sx", "sx"), num_scan_inputs=1)
    c.set_operands(
        **{name: [c.next_int(0, 1)] for name in c.schema.attributes if name.endswith(("axes", "directions"))}
    )
    c.output_count = 2
