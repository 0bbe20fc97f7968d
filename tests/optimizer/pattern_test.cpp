#include "onnxhl/optimizer/pattern_matcher.hpp"
#include "support/graphs.hpp"

namespace onnxhl::test {
namespace {

using namespace passes::pattern;
using passes::Pattern;

/// Returns "output: reason" for each node of `nodes` that `pattern` matches. The reason of a complete match is the
/// value captured as "x". The graph has the inputs "a" and "b", the constant "two" and the output "y".
std::string list_matches(const Pattern& pattern, std::vector<Node> nodes) {
  for (Node& node : nodes) node.opset = 13;
  Graph graph = make_graph({"a", "b"}, {"y"}, std::move(nodes), {{"two", Tensor::scalar(2.0F)}});
  const ModelOptions options;
  onnxhl::detail::FoldingState state;
  GraphEditor editor(graph, options, state);
  passes::apply_fusion(editor, "Test", pattern, [](GraphEditor&, const passes::Match& match) -> passes::DeclineReason {
    return match.get_value("x");
  });
  std::string list;
  for (const DeclinedFusion& record : state.declined_fusions) list += record.output + ": " + record.reason + ";";
  return list;
}

std::string list_declined_fusions(const Graph& graph) {
  std::string list;
  for (const DeclinedFusion& record : Model(graph).get_declined_fusions())
    list += record.fusion + " " + record.output + ": " + record.reason + ";";
  return list;
}

}  // namespace

TEST_CASE("only commutative operators match their operands in either order") {
  const Pattern pattern = op("Mul Div", {any("x"), scalar(2)});
  CHECK_EQ(list_matches(pattern, {{"Mul", {"a", "two"}, {"y"}}}), "y: a;");
  CHECK_EQ(list_matches(pattern, {{"Mul", {"two", "b"}, {"y"}}}), "y: b;");
  CHECK_EQ(list_matches(pattern, {{"Div", {"a", "two"}, {"y"}}}), "y: a;");
  CHECK_EQ(list_matches(pattern, {{"Div", {"two", "a"}, {"y"}}}), "");
  CHECK_EQ(list_matches(op("Mul", {any("x"), scalar(3)}), {{"Mul", {"a", "two"}, {"y"}}}), "");
}

TEST_CASE("a capture name binds one value, and a conflict backtracks into earlier operands") {
  const Pattern pattern = op("Sub", {op("Add", {any("x"), any("other")}), any("x")});
  CHECK_EQ(list_matches(pattern, {{"Add", {"a", "b"}, {"sum"}}, {"Sub", {"sum", "b"}, {"y"}}}), "y: b;");
  CHECK_EQ(list_matches(pattern, {{"Add", {"a", "b"}, {"sum"}}, {"Sub", {"sum", "two"}, {"y"}}}), "");
}

TEST_CASE("optional nodes and alternatives match") {
  const Pattern pattern = op("Exp", {optional(op("Neg", {one_of({op("Abs", {any("x")}), constant("x")})}))});
  CHECK_EQ(list_matches(pattern, {{"Abs", {"a"}, {"p"}}, {"Neg", {"p"}, {"q"}}, {"Exp", {"q"}, {"y"}}}), "y: a;");
  CHECK_EQ(list_matches(pattern, {{"Exp", {"two"}, {"y"}}}), "y: two;");
  CHECK_EQ(list_matches(pattern, {{"Exp", {"a"}, {"y"}}}), "");
}

TEST_CASE("an intermediate value has no outside use unless the pattern allows it") {
  const Pattern negated = op("Neg", {any("x")});
  const std::vector<Node> nodes = {{"Neg", {"a"}, {"p"}}, {"Add", {"p", "p"}, {"y"}}};
  CHECK_EQ(list_matches(op("Add", {negated, negated}), nodes), "y: a;");
  CHECK_EQ(list_matches(op("Add", {negated.allow_outside_uses(), any("other")}), nodes), "y: a;");
  CHECK_EQ(list_matches(op("Add", {negated, any("other")}), nodes),
           "y: the intermediate value 'p' has a consumer outside the pattern;");
  CHECK_EQ(list_matches(op("Exp", {negated}), {{"Neg", {"a"}, {"y"}}, {"Exp", {"y"}, {"q"}}}),
           "q: the intermediate value 'y' is a graph output;");
}

TEST_CASE("a Model lists its declined fusions, but not the parts of an applied one") {
  const auto make_gelu = [](float divisor) {
    return make_graph(
        {"x"}, {"y"},
        {{"Div", {"x", "root"}, {"a"}},
         {"Erf", {"a"}, {"b"}},
         {"Add", {"b", "one"}, {"c"}},
         {"Mul", {"x", "c"}, {"d"}},
         {"Mul", {"d", "half"}, {"y"}}},
        {{"root", Tensor::scalar(divisor)}, {"one", Tensor::scalar(1.0F)}, {"half", Tensor::scalar(0.5F)}});
  };
  CHECK_EQ(list_declined_fusions(make_gelu(1.4142135F)), "");
  CHECK(contains(list_declined_fusions(make_gelu(1.41F)), "Gelu y: the arithmetic around Erf"));
  CHECK(Model(make_gelu(1.41F), {.optimize = false}).get_declined_fusions().empty());
}

TEST_CASE("a legacy Add is fused unless it broadcasts from an axis") {
  Random random(1);
  const std::vector<Input> inputs = {{"x", random.make_array({3, 3})}};
  const auto check_and_list_ops = [&](const NameMap<Attribute>& attributes) {
    const Graph graph =
        make_graph({"x"}, {"y"}, {{"MatMul", {"x", "x"}, {"p"}}, {"Add", {"p", "b"}, {"y"}, attributes}},
                   {{"b", random.make_array({3})}}, 6);
    CHECK_TENSOR_EQ(run_graph(graph, inputs).at("y").tensor(), run_graph(graph, inputs, false).at("y").tensor(), 1e-6);
    return list_executed_ops(graph, inputs);
  };
  CHECK_EQ(check_and_list_ops({{"broadcast", 1}}), "MatMul");
  CHECK_EQ(check_and_list_ops({{"broadcast", 1}, {"axis", 0}}), "MatMul Add");
}

}  // namespace onnxhl::test
