#pragma once

// Scaled dot-product attention, computed for one block of queries at a time so that the scores stay in the cache.

#include <algorithm>
#include <bit>

#include "onnxhl/core/dtype.hpp"
#include "onnxhl/kernels/elementwise/accumulate.hpp"
#include "onnxhl/kernels/gemm/gemm.hpp"
#include "onnxhl/kernels/reduce/softmax.hpp"

#define ONNXHL_SIMD_BODY "onnxhl/kernels/attention/attention.inl"
#include "onnxhl/simd/dispatch/each_target.inl"

namespace onnxhl::kernels {

/// The processing stage after which the scores are written to the optional score output.
enum class ScoreStage : std::uint8_t { scaled, capped, masked, normalized };

/// The dimensions and options of an attention call. Strides are those of [batch, head, position, element], and the last
/// is 1.
struct AttentionShape {
  Index batch_size = 0;
  Index head_count = 0;
  Index kv_head_count = 0;
  Index query_count = 0;
  Index key_count = 0;
  /// The number of keys that precede the first query.
  Index past_length = 0;
  /// Whether the queries correspond to the last of the `key_counts` keys of each batch entry. `past_length` is then
  /// unused.
  bool has_external_cache = false;
  /// The number of keys that the mask covers. All later keys are masked out.
  Index masked_key_count = 0;
  Index key_size = 0;
  Index value_size = 0;
  Strides q_strides = {};
  Strides k_strides = {};
  Strides v_strides = {};
  Strides mask_strides = {};
  Strides y_strides = {};
  double scale = 1;
  double softcap = 0;
  bool causal = false;
  ScoreStage output_stage = ScoreStage::scaled;
  /// If defined, the inputs and outputs of the softmax are rounded to this narrower float dtype.
  DType rounding = DType::undefined;

  static constexpr Index query_block_size = 48;
  Index query_block_count() const { return divide_up(query_count, query_block_size); }
};

template <class T>
struct AttentionData {
  const T* q;
  const T* k;
  const T* v;
  /// `mask`, `key_counts`, `y` and `stage_output` may be null.
  const T* mask;
  const Index* key_counts;
  T* y;
  T* stage_output;
  T* packed;
};

template <class T>
class Attention {
 public:
  explicit Attention(const AttentionShape& shape)
      : shape_(shape),
        score_gemm_(shape.key_size, shape.key_count),
        value_gemm_(shape.key_count, shape.value_size),
        packed_head_size_(score_gemm_.packed_element_count() + value_gemm_.packed_element_count()) {}

  // These are the sizes of the scratch buffers, in elements.
  Index packed_element_count() const {
    return multiply_checked(shape_.batch_size * shape_.kv_head_count, packed_head_size_);
  }
  Index score_element_count() const {
    return multiply_checked(std::min(shape_.query_count, AttentionShape::query_block_size), shape_.key_count);
  }

  /// Computes the attention of `data`. `get_score_buffer(worker)` returns the score scratch of `worker`.
  void operator()(const AttentionData<T>& data, FunctionRef<T*(int)> get_score_buffer,
                  const ThreadPool& threads) const {
    threads.parallel_for(packed_head_size_ > 0 ? shape_.batch_size * shape_.kv_head_count : 0, packed_head_size_,
                         [&](Index begin, Index end, int) {
                           for (Index i = begin; i < end; ++i) pack_head(data, i);
                         });
    const Index row_count = std::min(shape_.query_count, AttentionShape::query_block_size);
    threads.parallel_for(
        shape_.batch_size * shape_.head_count * shape_.query_block_count(),
        score_gemm_.estimate_cycles(row_count) + value_gemm_.estimate_cycles(row_count) + 2 * score_element_count(),
        [&](Index begin, Index end, int worker) {
          for (Index i = begin; i < end; ++i) compute_query_block(data, i, get_score_buffer(worker));
        });
  }

 private:
  static Index get_offset(const Strides& strides, Index batch_index, Index head, Index position = 0) {
    return batch_index * strides[0] + head * strides[1] + position * strides[2];
  }

  void pack_head(const AttentionData<T>& data, Index index) const {
    const Index batch_index = index / shape_.kv_head_count;
    const Index head = index % shape_.kv_head_count;
    T* packed = data.packed + index * packed_head_size_;
    score_gemm_.pack(packed, data.k + get_offset(shape_.k_strides, batch_index, head), 1, shape_.k_strides[2], 0,
                     score_gemm_.panel_count());
    value_gemm_.pack(packed + score_gemm_.packed_element_count(),
                     data.v + get_offset(shape_.v_strides, batch_index, head), shape_.v_strides[2], 1, 0,
                     value_gemm_.panel_count());
  }

  void compute_query_block(const AttentionData<T>& data, Index index, T* scores) const {
    const Index first_query = index % shape_.query_block_count() * AttentionShape::query_block_size;
    const Index head = index / shape_.query_block_count() % shape_.head_count;
    const Index batch_index = index / shape_.query_block_count() / shape_.head_count;
    const Index row_count = std::min(AttentionShape::query_block_size, shape_.query_count - first_query);
    const Index key_count = shape_.key_count;
    const T* packed =
        data.packed +
        (batch_index * shape_.kv_head_count + head / (shape_.head_count / shape_.kv_head_count)) * packed_head_size_;
    const Index valid_key_count =
        std::min(shape_.masked_key_count, data.key_counts != nullptr ? data.key_counts[batch_index] : key_count);
    const Index causal_offset =
        shape_.has_external_cache ? data.key_counts[batch_index] - shape_.query_count : shape_.past_length;
    const auto count_visible_keys = [&](Index row) {
      return shape_.causal ? std::clamp<Index>(causal_offset + first_query + row + 1, 0, valid_key_count)
                           : valid_key_count;
    };

    // Keys that are masked for every query of the block are skipped, unless their scores are an output.
    const Index used_key_count = data.stage_output != nullptr ? key_count : count_visible_keys(row_count - 1);
    Index panel_count = score_gemm_.panel_count();
    while (panel_count > 0 && score_gemm_.get_panel_column(panel_count - 1) >= used_key_count) --panel_count;
    score_gemm_.multiply({.a = data.q + get_offset(shape_.q_strides, batch_index, head, first_query),
                          .a_stride = shape_.q_strides[2],
                          .row_count = row_count,
                          .segment_length = shape_.key_size,
                          .c = scores,
                          .c_stride = key_count},
                         packed, 0, panel_count);
    for (Index row = 0; row < row_count; ++row) {
      const Index query = first_query + row;
      apply_softmax(
          scores + row * key_count, used_key_count, count_visible_keys(row),
          data.mask != nullptr ? data.mask + get_offset(shape_.mask_strides, batch_index, head, query) : nullptr,
          data.stage_output != nullptr
              ? data.stage_output + ((batch_index * shape_.head_count + head) * shape_.query_count + query) * key_count
              : nullptr);
    }
    if (data.y == nullptr) return;
    value_gemm_.multiply({.a = scores,
                          .a_stride = key_count,
                          .row_count = row_count,
                          .segment_length = count_visible_keys(row_count - 1),
                          .c = data.y + get_offset(shape_.y_strides, batch_index, head, first_query),
                          .c_stride = shape_.y_strides[2]},
                         packed + score_gemm_.packed_element_count(), 0, value_gemm_.panel_count());
  }

  /// Converts the `count` scores of one query to weights, which are zero from index `visible_count` on.
  void apply_softmax(T* scores, Index count, Index visible_count, const T* mask, T* stage_output) const {
    const auto store_stage_output = [&](ScoreStage stage) {
      if (stage_output != nullptr && stage == shape_.output_stage) std::copy_n(scores, count, stage_output);
    };
    constexpr bool is_dispatched = std::same_as<T, float>;
    const T scale = static_cast<T>(shape_.scale);
    accumulate<T>({.destination = scores, .source = scores, .width = count, .overwrite = true, .factor = scale});
    store_stage_output(ScoreStage::scaled);
    if (shape_.softcap > 0)
      simd::dispatch<is_dispatched>(
          [&](auto target) { cap_scores(target, scores, count, static_cast<T>(shape_.softcap)); });
    store_stage_output(ScoreStage::capped);
    if (mask != nullptr) accumulate<T>({.destination = scores, .source = mask, .width = visible_count});
    if (stage_output != nullptr) std::fill(scores + visible_count, scores + count, get_min_value<T>());
    store_stage_output(ScoreStage::masked);
    round_scores(scores, visible_count);
    // The softmax of a fully masked row would be NaN, which the next layer would propagate to every query.
    const auto is_fully_masked = [&](const T* row) { return std::all_of(row, row + visible_count, is_masked); };
    if (is_fully_masked(scores) || (mask != nullptr && is_fully_masked(mask))) visible_count = 0;
    if (visible_count > 0)
      simd::dispatch<is_dispatched>(
          [&](auto target) { get_softmax_loops<T>(target).compute_rows(scores, scores, 1, visible_count, false); });
    round_scores(scores, visible_count);
    std::fill(scores + visible_count, scores + count, T{0});
    store_stage_output(ScoreStage::normalized);
  }

  static bool is_masked(T score) { return is_infinite(score) && score < 0; }

  void round_scores(T* scores, Index count) const {
    if (shape_.rounding == DType::undefined) return;
    dispatch<types::floats - DType::float64>(shape_.rounding, [&]<class Narrow>() {
      for (Index i = 0; i < count; ++i) scores[i] = static_cast<float>(static_cast<Narrow>(scores[i]));
    });
  }

  AttentionShape shape_;
  Gemm<T> score_gemm_;
  Gemm<T> value_gemm_;
  Index packed_head_size_;
};

}  // namespace onnxhl::kernels
