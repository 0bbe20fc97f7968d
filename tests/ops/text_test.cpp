#include "onnxhl/ops/regex_full_match.hpp"
#include "onnxhl/ops/string_concat.hpp"
#include "onnxhl/ops/string_normalizer.hpp"
#include "onnxhl/ops/string_split.hpp"
#include "onnxhl/ops/tfidf_vectorizer.hpp"
#include "support/tensors.hpp"

namespace onnxhl::test {
namespace {

Array<std::string> make_strings(const std::vector<std::string>& values) {
  return make_array({std::ssize(values)}, values);
}

}  // namespace

TEST_CASE("string_concat broadcasts") {
  CHECK_TENSOR_EQ(ops::string_concat(make_array<std::string>({2, 1}, {"a", ""}), make_strings({"x", "yz"})),
                  make_array<std::string>({2, 2}, {"ax", "ayz", "x", "yz"}));
  auto in_place = make_strings({"a", "b"});
  ops::string_concat_into(in_place, std::string("-"), in_place);
  CHECK_TENSOR_EQ(in_place, make_strings({"-a", "-b"}));
}

TEST_CASE("string_split follows delimiter and max_splits") {
  const auto [substrings, counts] = ops::string_split(make_strings({" a \t b  c ", "  ", "d"}), {.max_splits = 1});
  CHECK_TENSOR_EQ(substrings, make_array<std::string>({3, 2}, {"a", "b  c", "", "", "d", ""}));
  CHECK_TENSOR_EQ(counts, make_array<Index>({3}, {2, 0, 1}));
  CHECK_TENSOR_EQ(std::get<0>(ops::string_split(std::string("--a----b"), {.delimiter = "--"})),
                  make_strings({"", "a", "", "b"}));
  CHECK_TENSOR_EQ(std::get<0>(ops::string_split(make_strings({}))), make_filled<std::string>({0, 0}));
}

TEST_CASE("string_normalizer changes case beyond ASCII") {
  const auto data = make_strings({"École", "Grüßen", "ПРИВЕТ", "ÿ𐐨中", "λόγος"});
  CHECK_TENSOR_EQ(ops::string_normalizer(data, {.stop_words = {"привет"}, .case_change = ops::CaseChange::upper}),
                  make_strings({"ÉCOLE", "GRÜßEN", "Ÿ𐐀中", "ΛΌΓΟΣ"}));
  CHECK_TENSOR_EQ(ops::string_normalizer(make_strings({"A", "a", "[Z]"}), {{"a"}, true, ops::CaseChange::lower}),
                  make_strings({"a", "[z]"}));
  CHECK_TENSOR_EQ(ops::string_normalizer(make_strings({"A", "a"}), {.stop_words = {"a"}}), make_strings({""}));
  CHECK_ERROR_CONTAINS("not UTF-8",
                       ops::string_normalizer(make_strings({"a\xE4\xB8"}), {.case_change = ops::CaseChange::lower}));
}

TEST_CASE("tfidf_vectorizer applies each weighting mode and validates its pool") {
  ops::TfIdfOptions options{.pool = make_strings({"a", "a", "b", "b", "b"}),
                            .ngram_starts = {0, 1},
                            .columns = {2, 0, 1},
                            .weights = {10, 100, 1000},
                            .max_length = 2,
                            .max_skip = 1};
  const auto tokens = make_strings({"a", "b", "b", "a"});
  CHECK_TENSOR_EQ(ops::tfidf_vectorizer(tokens, options), make_array<float>({3}, {2, 1, 2}));
  options.mode = ops::TermWeighting::tfidf;
  CHECK_TENSOR_EQ(ops::tfidf_vectorizer(tokens, options), make_array<float>({3}, {200, 1000, 20}));
  options.mode = ops::TermWeighting::idf;
  CHECK_TENSOR_EQ(ops::tfidf_vectorizer(tokens, options), make_array<float>({3}, {100, 1000, 10}));
  CHECK_ERROR_CONTAINS("must be string", ops::tfidf_vectorizer(make_iota<int>({2}), options));
  options.ngram_starts = {0, 2};
  CHECK_ERROR_CONTAINS("are the same", ops::tfidf_vectorizer(tokens, options));
  options.ngram_starts = {0, 6};
  CHECK_ERROR_CONTAINS("hold complete 1-grams", ops::tfidf_vectorizer(tokens, options));
}

#ifdef ONNXHL_WITH_RE2
TEST_CASE("regex_full_match handles long inputs") {
  CHECK_TENSOR_EQ(ops::regex_full_match(make_strings({"abab", "abc", std::string(1'000'000, 'a')}), "(a|b)*"),
                  make_array<bool>({3}, {true, false, true}));
  CHECK_ERROR_CONTAINS("not valid", ops::regex_full_match(make_strings({""}), "("));
}
#else
TEST_CASE("RegexFullMatch reports that RE2 is required") {
  CHECK_ERROR_CONTAINS("RegexFullMatch needs the RE2 library",
                       evaluate<std::string, bool>(ops::RegexFullMatch{}, {}, make_strings({""})));
}
#endif

}  // namespace onnxhl::test
