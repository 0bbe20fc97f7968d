#pragma once

#include "onnxhl/graph/adapter.hpp"
#include "onnxhl/ops/regex_full_match.hpp"
#include "onnxhl/ops/string_concat.hpp"
#include "onnxhl/ops/string_normalizer.hpp"
#include "onnxhl/ops/string_split.hpp"
#include "onnxhl/ops/tfidf_vectorizer.hpp"

namespace onnxhl::detail {

template <class Lazy>
void add_text_operators(OperatorSet& set) {
  set.add<ops::RegexFullMatch>();
  set.add<ops::StringConcat>();
  set.add<ops::StringNormalizer>();
  set.add<ops::StringSplit>();
  set.add<ops::TfIdfVectorizer>();
}

}  // namespace onnxhl::detail
