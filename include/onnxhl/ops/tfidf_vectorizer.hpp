#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <iterator>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include "onnxhl/operator/eager/evaluate.hpp"

namespace onnxhl::ops {

enum class TermWeighting : std::uint8_t { tf, idf, tfidf };

struct TfIdfOptions {
  /// The tokens of all 1-grams, then of all 2-grams, and so on. The dtype is int64 or string.
  Tensor pool = {};
  /// The offset in `pool` at which the n-grams of each length start.
  Ints ngram_starts = {0};
  /// For each n-gram, `columns` holds its column in the result, and the optional `weights` holds its weight.
  Ints columns = {};
  std::vector<float> weights = {};
  Index min_length = 1;
  Index max_length = 1;
  /// The maximum number of tokens that may be skipped between consecutive tokens of an n-gram.
  Index max_skip = 0;
  TermWeighting mode = TermWeighting::tf;
};

namespace detail {

/// Counts the n-grams of a pool in rows of tokens, using a trie.
class NgramCounter {
 public:
  [[gnu::cold]] explicit NgramCounter(const TfIdfOptions& options) : options_(options) {
    require(options.min_length >= 1 && options.max_length >= options.min_length && options.max_skip >= 0,
            "min_gram_length ({}) must be in [1, max_gram_length ({})], and max_skip_count ({}) must not be negative",
            options.min_length, options.max_length, options.max_skip);
    require(options.weights.empty() || options.weights.size() == options.columns.size(),
            "weights has {} elements, but must have one for each of the {} n-grams in ngram_indexes",
            options.weights.size(), options.columns.size());
    for (const Index column : options.columns) {
      require(column >= 0, "ngram_indexes contains {}, but must not be negative", column);
      column_count_ = std::max(column_count_, check_size(column) + 1);
    }
    const Dims bounds = Dims(options.ngram_starts).append({options.pool.size()});
    const Tensor pool = kernels::clone(options.pool, 1);
    edges_.resize(std::bit_ceil(static_cast<std::size_t>(4 * pool.size() + 2)));
    Index ngram = 0;
    for (Index length = 1; length < std::ssize(bounds); ++length) {
      const Index first = bounds[length - 1];
      const Index last = bounds[length];
      require(first >= 0 && first <= last && last <= pool.size() && (last - first) % length == 0,
              "ngram_counts gives the range [{}, {}) of a pool of {} tokens, but it must be inside the pool and hold "
              "complete {}-grams",
              first, last, pool.size(), length);
      for (Index start = first; start < last; start += length) insert_ngram(pool, start, length, ngram++);
    }
    require(ngram == std::ssize(options.columns),
            "ngram_indexes has {} elements, but must have one for each of the {} n-grams in the pool",
            options.columns.size(), ngram);
  }

  Index column_count() const { return column_count_; }

  /// Writes the integer `ids` of the `tokens` in [first, last). A string that is not in the pool has the id -1.
  void encode_tokens(Index* ids, const Tensor& tokens, Index first, Index last) const {
    if (tokens.dtype() == DType::int64) std::copy(tokens.data<Index>() + first, tokens.data<Index>() + last, ids);
    if (tokens.dtype() == DType::int32)
      std::copy(tokens.data<std::int32_t>() + first, tokens.data<std::int32_t>() + last, ids);
    for (Index i = first; tokens.dtype() == DType::string && i < last; ++i) {
      const auto found = token_ids_.find(tokens.data<std::string>()[i]);
      *ids++ = found == token_ids_.end() ? -1 : found->second;
    }
  }

  /// Accumulates into `row` the n-grams that occur in the `token_count` encoded `tokens`.
  void count_ngrams(const Index* tokens, Index token_count, float* row) const {
    for (Index token_stride = 1; token_stride <= token_count && token_stride - 1 <= options_.max_skip; ++token_stride) {
      // A 1-gram does not depend on `token_stride`, so it is counted only at stride 1.
      const Index min_length = std::max<Index>(options_.min_length, token_stride == 1 ? 1 : 2);
      for (Index start = 0; start < token_count; ++start) {
        poll_stop(10 * std::clamp<Index>(options_.max_length, 1, token_count));
        Index node = 0;
        for (Index length = 1, position = start; length <= options_.max_length && position < token_count;
             ++length, position += token_stride) {
          node = edges_[find_slot(node, tokens[position])].child;
          if (node == 0) break;
          if (length >= min_length && ngram_of_node_[node] >= 0) accumulate_ngram(ngram_of_node_[node], row);
        }
      }
    }
  }

 private:
  /// Node 0 is the root, so a child of 0 marks a free slot.
  struct Edge {
    Index parent = 0;
    Index token = 0;
    Index child = 0;
  };

  /// Returns the hash table slot of the edge (`parent`, `token`), or the free slot where it would be inserted.
  std::size_t find_slot(Index parent, Index token) const {
    constexpr std::uint64_t golden_ratio_bits = 0x9E3779B97F4A7C15U;
    std::uint64_t hash = static_cast<std::uint64_t>(parent) * golden_ratio_bits + static_cast<std::uint64_t>(token);
    hash = (hash ^ (hash >> 32U)) * golden_ratio_bits;
    for (auto slot = static_cast<std::size_t>(hash >> (64 - std::countr_zero(edges_.size())));;
         slot = (slot + 1) & (edges_.size() - 1)) {
      const Edge& edge = edges_[slot];
      if (edge.child == 0 || (edge.parent == parent && edge.token == token)) return slot;
    }
  }

  void insert_ngram(const Tensor& pool, Index start, Index length, Index ngram) {
    Index node = 0;
    for (Index position = start; position < start + length; ++position) {
      if (pool.dtype() == DType::string) token_ids_.try_emplace(pool.data<std::string>()[position], position);
      Index token = 0;
      encode_tokens(&token, pool, position, position + 1);
      Edge& edge = edges_[find_slot(node, token)];
      if (edge.child == 0) {
        edge = {node, token, std::ssize(ngram_of_node_)};
        ngram_of_node_.push_back(-1);
      }
      node = edge.child;
    }
    require(ngram_of_node_[node] < 0, "the n-grams {} and {} of the pool are the same, but must be distinct",
            ngram_of_node_[node], ngram);
    ngram_of_node_[node] = ngram;
  }

  void accumulate_ngram(Index ngram, float* row) const {
    const bool is_weighted = options_.mode != TermWeighting::tf && !options_.weights.empty();
    const float weight = is_weighted ? options_.weights.begin()[ngram] : 1;
    float& score = row[options_.columns[ngram]];
    score = options_.mode == TermWeighting::idf ? weight : score + weight;
  }

  TfIdfOptions options_;
  std::unordered_map<std::string, Index> token_ids_;
  std::vector<Edge> edges_;
  Dims ngram_of_node_ = {-1};
  Index column_count_ = 0;
};

}  // namespace detail

struct TfIdfVectorizer {
  static constexpr Signature signature{.name = "TfIdfVectorizer", .types = types::indices | DType::string, .since = 9};
  TfIdfOptions options = {};

  void read(NodeReader& node) {
    const std::vector<std::string> words = node.strings("pool_strings");
    const Dims integers = node.integers("pool_int64s");
    require(words.empty() || integers.empty(),
            "pool_strings and pool_int64s are both given, but only one of them is allowed");
    options = {.pool = words.empty() ? Tensor::copy_from_range(integers) : Tensor::copy_from_range(words),
               .ngram_starts = node.integers("ngram_counts"),
               .columns = node.integers("ngram_indexes"),
               .weights = node.reals("weights"),
               .min_length = node.integer("min_gram_length"),
               .max_length = node.integer("max_gram_length"),
               .max_skip = node.integer("max_skip_count"),
               .mode = node.choice("mode", {"TF", "IDF", "TFIDF"}, options.mode)};
  }

  Kernel plan(Planner& planner) const {
    require(signature.types.contains(options.pool.dtype()), "the pool is {}, but must be {}", options.pool.dtype(),
            signature.types);
    planner.require_dtype(0, options.pool.dtype() == DType::string ? DType::string : types::indices);
    Shape shape = planner.rank(0) == 0 ? Shape{1} : planner.shape(0);
    require(shape.size() <= 2, "X has the shape {}, but must be [C] or [N,C]", shape);
    const auto counter = planner.cached<detail::NgramCounter>(0, [&] { return detail::NgramCounter(options); });
    const Index length = std::exchange(shape.back(), counter->column_count());
    planner.output(0, DType::float32, shape);
    return [counter, length,
            token_scratch = planner.scratch(length * get_element_bytes(DType::int64))](const Frame& frame) {
      auto* tokens = frame.scratch<Index>(token_scratch);
      auto* rows = frame.out<float>();
      const Index size = frame.output(0).size();
      std::fill_n(rows, size, 0.0F);
      for (Index row = 0; row * counter->column_count() < size; ++row) {
        counter->encode_tokens(tokens, frame.input(0), row * length, (row + 1) * length);
        counter->count_ngrams(tokens, length, rows + row * counter->column_count());
      }
    };
  }
};

/// Returns, for each row of tokens in `data`, the weighted counts of the n-grams in `options.pool`.
template <TensorOf<TfIdfVectorizer::signature.types> Data>
Array<float> tfidf_vectorizer(const Data& data, const TfIdfOptions& options, const ThreadPool& threads = {}) {
  return evaluate<element_t<Data>, float>(TfIdfVectorizer{options}, threads, data);
}

template <TensorOf<TfIdfVectorizer::signature.types> Data, WritableTensor<float> Out>
void tfidf_vectorizer_into(Out&& out, const Data& data, const TfIdfOptions& options, const ThreadPool& threads = {}) {
  evaluate_into<element_t<Data>>(out, TfIdfVectorizer{options}, threads, data);
}

}  // namespace onnxhl::ops
