#pragma once

#include <algorithm>
#include <span>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>

#include "onnxhl/operator/eager/evaluate.hpp"

namespace onnxhl::ops {

struct StringSplitOptions {
  /// An empty delimiter matches any run of whitespace, which is also stripped from both ends.
  std::string delimiter = {};
  /// The maximum number of splits for each string. A negative value means no limit.
  Index max_splits = -1;
};

namespace detail {

/// Calls `visit` with each substring of `remaining`, as Python's str.split defines them, and returns their count.
[[gnu::noinline]] inline Index for_each_substring(std::string_view remaining, const StringSplitOptions& options,
                                                  FunctionRef<void(std::string_view)> visit) {
  // find_first_of is slower, because it searches the whitespace set again for each character.
  const auto is_space = [](char character) { return character == ' ' || (character >= '\t' && character <= '\r'); };
  const auto find_first_space = [&] {
    const auto space = std::find_if(remaining.begin(), remaining.end(), is_space);
    return space == remaining.end() ? std::string_view::npos : static_cast<std::size_t>(space - remaining.begin());
  };
  const bool splits_on_whitespace = options.delimiter.empty();
  while (splits_on_whitespace && !remaining.empty() && is_space(remaining.back())) remaining.remove_suffix(1);
  if (splits_on_whitespace && remaining.empty()) return 0;
  for (Index split_count = 0;; ++split_count) {
    while (splits_on_whitespace && is_space(remaining.front())) remaining.remove_prefix(1);
    const std::size_t match_offset = splits_on_whitespace ? find_first_space() : remaining.find(options.delimiter);
    const bool is_last = match_offset == std::string_view::npos || split_count == options.max_splits;
    visit(is_last ? remaining : remaining.substr(0, match_offset));
    if (is_last) return split_count + 1;
    remaining.remove_prefix(match_offset + options.delimiter.size());
  }
}

}  // namespace detail

struct StringSplit {
  static constexpr Signature signature{.name = "StringSplit", .types = DType::string, .outputs = {2}, .since = 20};
  StringSplitOptions options = {};

  void read(NodeReader& node) {
    options = {node.has("delimiter") ? node.string("delimiter") : "", node.integer("maxsplit", options.max_splits)};
  }

  Kernel plan(Planner& planner) const {
    planner.dynamic_output(0);
    planner.output(1, DType::int64, planner.shape(0));
    return [*this](const Frame& frame) {
      const std::span<const std::string> texts = frame.input(0).elements<std::string>();
      Index* counts = frame.out<Index>(1);
      Index max_count = 0;
      for (const std::string& string : texts) {
        const Index count = detail::for_each_substring(string, options, [](std::string_view) {});
        if (counts != nullptr) *counts++ = count;
        max_count = std::max(max_count, count);
      }
      if (!frame.has_output(0)) return;
      auto* row = frame.allocate_output(0, DType::string, Shape(frame.input(0).shape()).append({max_count}))
                      .data<std::string>();
      for (const std::string& string : texts) {
        std::string* next = std::exchange(row, row + max_count);
        detail::for_each_substring(string, options, [&](std::string_view substring) { *next++ = substring; });
      }
    };
  }
};

/// Returns the substrings of each string along a new last axis, padded with empty strings, and the substring counts.
template <TensorOf<DType::string> Data>
std::tuple<Array<std::string>, Array<Index>> string_split(const Data& data, const StringSplitOptions& options = {},
                                                          const ThreadPool& threads = {}) {
  return evaluate<std::string, std::string, Index>(StringSplit{options}, threads, data);
}

template <TensorOf<DType::string> Data, WritableTensor<std::string> Substrings, WritableTensor<Index> Counts>
void string_split_into(std::tuple<Substrings&, Counts&> out, const Data& data, const StringSplitOptions& options = {},
                       const ThreadPool& threads = {}) {
  evaluate_into<std::string>(out, StringSplit{options}, threads, data);
}

}  // namespace onnxhl::ops
