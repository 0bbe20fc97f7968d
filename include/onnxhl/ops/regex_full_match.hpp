#pragma once

// RE2 is an optional dependency. std::regex cannot replace it, because long inputs overflow its stack.

#include <memory>
#include <string>

#ifdef ONNXHL_WITH_RE2
#include <re2/re2.h>
#endif

#include "onnxhl/operator/eager/evaluate.hpp"

namespace onnxhl::ops {

struct RegexFullMatch {
  static constexpr Signature signature{.name = "RegexFullMatch", .types = DType::string, .since = 20};

#ifdef ONNXHL_WITH_RE2
  std::shared_ptr<const RE2> pattern = {};

  [[gnu::cold]] static RegexFullMatch compile_pattern(const std::string& source) {
    const auto compiled = std::make_shared<const RE2>(source, RE2::Quiet);
    require(compiled->ok(), "the pattern '{}' is not valid: {}", source, compiled->error());
    return {compiled};
  }

  void read(NodeReader& node) { *this = compile_pattern(node.has("pattern") ? node.string("pattern") : ""); }

  Kernel plan(Planner& planner) const {
    planner.output(0, DType::boolean, planner.shape(0));
    return [*this](const Frame& frame) {
      bool* matches = frame.out<bool>();
      for (const std::string& subject : frame.input(0).elements<std::string>()) {
        poll_stop((std::ssize(subject) + 1) * pattern->ProgramSize());
        *matches++ = RE2::FullMatch(subject, *pattern);
      }
    };
  }
#else
  static void read(NodeReader& /*node*/) { throw_unsupported(); }
  static Kernel plan(Planner& /*planner*/) { throw_unsupported(); }

  [[noreturn]] static void throw_unsupported() {
    fail(ErrorKind::unsupported, "RegexFullMatch needs the RE2 library: install it, and build with ONNXHL_WITH_RE2");
  }
#endif
};

#ifdef ONNXHL_WITH_RE2
/// Returns, for each string of `data`, whether the entire string matches `pattern`, which has RE2's syntax.
template <TensorOf<DType::string> Data>
Array<bool> regex_full_match(const Data& data, const std::string& pattern, const ThreadPool& threads = {}) {
  return evaluate<std::string, bool>(RegexFullMatch::compile_pattern(pattern), threads, data);
}

template <TensorOf<DType::string> Data, WritableTensor<bool> Out>
void regex_full_match_into(Out&& out, const Data& data, const std::string& pattern, const ThreadPool& threads = {}) {
  evaluate_into<std::string>(out, RegexFullMatch::compile_pattern(pattern), threads, data);
}
#endif

}  // namespace onnxhl::ops
