// Generates docs/operators.md from the operator set and onnx's schemas, and checks that the file is up to date.

#include <cstdlib>
#include <fstream>
#include <map>
#include <set>
#include <sstream>

#include <onnx/defs/schema.h>

#include "support/graphs.hpp"

namespace onnxhl::test {
namespace {

constexpr const char* introduction = R"(# Operators

onnxhl runs every operator of ONNX's default domain in each version below, with every dtype and attribute that the
version permits. The exception is ImageDecoder. Of other domains it runs `ai.onnx.preview`'s FlexAttention. The rest are
refused by name. RegexFullMatch needs the RE2 library.

Versions are the opsets at which an operator changed. Dtypes are those that the kernel takes for the input named; a
kernel does not refuse a dtype because the model's opset predates it. `tests/differential/operators.py` runs every
operator, version, dtype and attribute.

This page is generated. To update it, run the test `io_operators_doc_test` with `ONNXHL_UPDATE_DOCS=1`.

)";

struct Group {
  std::string_view name;
  DTypeSet members;
};

constexpr Group groups[] = {{"all", types::all},           {"floats", types::floats},
                            {"integers", types::integers}, {"complex", types::complexes},
                            {"float8", types::float8s},    {"tiny integers", types::tiny_integers}};

/// Lists `dtypes`, replacing each complete group by its name.
std::string format_dtypes(DTypeSet dtypes) {
  std::string list;
  for (const Group& group : groups) {
    if ((group.members - dtypes).mask != 0) continue;
    list += text(list.empty() ? "{}" : ", {}", group.name);
    dtypes = dtypes - group.members;
  }
  return dtypes.mask == 0 ? list : list + text(list.empty() ? "{}" : ", {}", dtypes);
}

std::string describe_supported_dtypes(const OperatorSet& set, const onnx::OpSchema& schema) {
  if (schema.Name() == "Constant") return "all";
  const OperatorSet::Entry* entry = set.find("", schema.Name());
  if (entry == nullptr) return "**not supported**";
  const Signature& signature = entry->signature;
  if (signature.types.mask == 0) return "all that ONNX permits";
  return text("`{}`: {}", schema.inputs().at(signature.typed_input).GetName(), format_dtypes(signature.types));
}

std::string generate_operators_page() {
  std::string page = introduction;
  page += "| group | dtypes |\n| --- | --- |\n";
  for (const Group& group : groups) page += text("| {} | {} |\n", group.name, group.members);

  std::map<std::string, std::set<int>> versions;
  for (const onnx::OpSchema& schema : onnx::OpSchemaRegistry::get_all_schemas_with_history()) {
    if (schema.domain().empty()) versions[schema.Name()].insert(schema.SinceVersion());
  }
  const OperatorSet set = standard_operators();
  page += "\n| operator | versions | dtypes |\n| --- | --- | --- |\n";
  for (const auto& [name, opsets] : versions) {
    std::string list;
    for (const int opset : opsets) list += text(list.empty() ? "{}" : ", {}", opset);
    page += text("| {} | {} | {} |\n", name, list,
                 describe_supported_dtypes(set, *onnx::OpSchemaRegistry::Schema(name, latest_opset, "")));
  }
  return page;
}

}  // namespace

TEST_CASE("docs/operators.md lists what the operator set holds") {
  const std::string page = generate_operators_page();
  if (std::getenv("ONNXHL_UPDATE_DOCS") != nullptr) std::ofstream(ONNXHL_OPERATORS_PAGE) << page;
  std::ostringstream stored;
  stored << std::ifstream(ONNXHL_OPERATORS_PAGE).rdbuf();
  const bool is_up_to_date = stored.str() == page;
  CHECK_MESSAGE(is_up_to_date, "run this test with ONNXHL_UPDATE_DOCS=1");
}

}  // namespace onnxhl::test
