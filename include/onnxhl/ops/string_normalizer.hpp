#pragma once

#include <algorithm>
#include <cstdint>
#include <iterator>
#include <set>
#include <string>
#include <vector>

#include "onnxhl/kernels/elementwise/unicode_case.hpp"
#include "onnxhl/operator/eager/evaluate.hpp"

namespace onnxhl::ops {

enum class CaseChange : std::uint8_t { none, lower, upper };

struct StringNormalizerOptions {
  std::vector<std::string> stop_words = {};
  bool case_sensitive = false;
  CaseChange case_change = CaseChange::none;
};

struct StringNormalizer {
  static constexpr Signature signature{.name = "StringNormalizer", .types = DType::string, .since = 10};
  StringNormalizerOptions options = {};

  void read(NodeReader& node) {
    options = {node.strings("stopwords"), node.flag("is_case_sensitive"),
               node.choice("case_change_action", {"NONE", "LOWER", "UPPER"}, options.case_change)};
    const std::string locale = node.has("locale") ? node.string("locale") : "";
    if (locale.starts_with("tr") || locale.starts_with("az")) {
      fail(ErrorKind::unsupported, "locale is '{}', but the case mappings of Turkish and Azerbaijani are not supported",
           locale);
    }
  }

  Kernel plan(Planner& planner) const {
    const Shape& shape = planner.shape(0);
    require(shape.size() == 1 || (shape.size() == 2 && shape[0] == 1), "X has the shape {}, but must be [C] or [1,C]",
            shape);
    planner.dynamic_output(0);
    const bool is_case_sensitive = options.case_sensitive;
    const auto stop_words = planner.cached<WordSet>(0, [&] {
      WordSet words;
      for (const std::string& word : options.stop_words)
        words.insert(is_case_sensitive ? word : kernels::convert_case(word, false));
      return words;
    });
    return [stop_words, is_case_sensitive, change = options.case_change](const Frame& frame) {
      std::vector<std::string> filtered_words;
      for (const std::string& word : frame.input(0).elements<std::string>()) {
        if (!stop_words->empty() && stop_words->contains(is_case_sensitive ? word : kernels::convert_case(word, false)))
          continue;
        filtered_words.push_back(change == CaseChange::none ? word
                                                            : kernels::convert_case(word, change == CaseChange::upper));
      }
      Shape output_shape = frame.input(0).shape();
      output_shape.back() = std::max<Index>(std::ssize(filtered_words), 1);
      std::move(filtered_words.begin(), filtered_words.end(),
                frame.allocate_output(0, DType::string, output_shape).data<std::string>());
    };
  }

 private:
  using WordSet = std::set<std::string>;
};

/// Removes the stop words from a row of UTF-8 words, and converts the case of the others. If none remains, the result
/// is one empty string.
template <TensorOf<DType::string> Data>
Array<std::string> string_normalizer(const Data& data, const StringNormalizerOptions& options = {},
                                     const ThreadPool& threads = {}) {
  return evaluate<std::string>(StringNormalizer{options}, threads, data);
}

template <TensorOf<DType::string> Data, WritableTensor<std::string> Out>
void string_normalizer_into(Out&& out, const Data& data, const StringNormalizerOptions& options = {},
                            const ThreadPool& threads = {}) {
  evaluate_into<std::string>(out, StringNormalizer{options}, threads, data);
}

}  // namespace onnxhl::ops
