#pragma once

#include "onnxhl/operator/eager/evaluate.hpp"
#include "onnxhl/ops/detail/attention/attention_heads.hpp"
#include "onnxhl/ops/detail/matmul/batched_matmul.hpp"

namespace onnxhl::ops {

struct RotaryEmbeddingOptions {
  /// If true, adjacent elements form the rotated pairs. Otherwise each pair has one element from each half.
  bool interleaved = false;
  /// The head count, which is required for an input of rank 3.
  Index heads = 0;
  /// The number of elements of each head that are rotated. Zero means all.
  Index rotated = 0;
};

struct RotaryEmbedding {
  /// The input positions.
  struct Input {
    static constexpr std::size_t x = 0;
    static constexpr std::size_t cos_cache = 1;
    static constexpr std::size_t sin_cache = 2;
    static constexpr std::size_t position_ids = 3;
  };

  static constexpr Signature signature{
      .name = "RotaryEmbedding", .types = types::floats - DType::float64, .inputs = {3, 4}, .since = 23};
  RotaryEmbeddingOptions options = {};

  void read(NodeReader& node) {
    options = {node.flag("interleaved"), node.integer("num_heads", options.heads),
               node.integer("rotary_embedding_dim", options.rotated)};
  }

  template <std::same_as<float> T>
  Kernel plan(Planner& planner) const {
    planner.require_same_dtype(Input::cos_cache, Input::x);
    planner.require_same_dtype(Input::sin_cache, Input::x);
    planner.require_dtype(Input::position_ids, DType::int64);
    const Index head_count = planner.rank(Input::x) == 3 ? options.heads : 0;
    const Tensor x = detail::split_heads(detail::require_contiguous_rows(planner, Input::x), head_count, "X");
    const Tensor y = detail::split_heads(detail::declare_contiguous_rows_output(planner, 0, planner.shape(Input::x)),
                                         head_count, "Y");
    const Index head_size = x.shape()[3];
    const Index rotated_count = options.rotated != 0 ? options.rotated : head_size;
    require(rotated_count >= 0 && rotated_count <= head_size && rotated_count % 2 == 0,
            "rotary_embedding_dim is {}, but must be even and in [0, {}], the head size", rotated_count, head_size);
    const Shape& cache_shape = planner.shape(Input::cos_cache);
    require(cache_shape.size() == (planner.has_input(Input::position_ids) ? 2 : 3) &&
                cache_shape.back() == rotated_count / 2,
            "cos_cache has the shape {}, but must have {} columns, and rank 2 with position_ids or rank 3 without",
            cache_shape, rotated_count / 2);
    planner.require_shape(Input::sin_cache, "sin_cache", cache_shape);
    const Shape position_shape =
        planner.has_input(Input::position_ids) ? planner.shape(Input::position_ids) : cache_shape.slice(0, 2);
    const Shape token_shape{x.shape()[0], x.shape()[2]};
    return RotaryKernel{x,
                        y,
                        token_shape,
                        broadcast_strides(position_shape, make_contiguous_strides(position_shape), token_shape),
                        rotated_count / 2,
                        options.interleaved};
  }

 private:
  struct RotaryKernel {
    Tensor x;
    Tensor y;
    Shape token_shape;
    /// These strides map a token to its element of `position_ids` or, without that input, to its row of the caches.
    Strides token_strides;
    Index pair_count;
    bool interleaved;

    void operator()(const Frame& frame) const {
      const auto* positions = frame.in<Index>(Input::position_ids);
      const Index row_count = frame.input(Input::cos_cache).shape()[0];
      for (Index i = 0; positions != nullptr && i < frame.input(Input::position_ids).size(); ++i) {
        require(positions[i] >= -row_count && positions[i] < row_count,
                "position_ids contains {}, which is out of range for the {} rows of cos_cache", positions[i],
                row_count);
      }
      frame.threads().parallel_for(
          multiply_dims(token_shape), x.shape()[1] * x.shape()[3], [&](Index begin, Index end, int) {
            for (Index token = begin; token < end; ++token) {
              Index row = get_element_offset(token, token_shape, token_strides, 2);
              if (positions != nullptr) row = positions[row] < 0 ? positions[row] + row_count : positions[row];
              const auto get_token_offset = [&](const Tensor& t) {
                return token / token_shape[1] * t.strides()[0] + token % token_shape[1] * t.strides()[2];
              };
              rotate_heads(frame.out<float>() + get_token_offset(y), frame.in<float>(Input::x) + get_token_offset(x),
                           frame.in<float>(Input::cos_cache) + row * pair_count,
                           frame.in<float>(Input::sin_cache) + row * pair_count);
            }
          });
    }

    void rotate_heads(float* output, const float* input, const float* cosines, const float* sines) const {
      using Floats = xsimd::batch<float>;
      constexpr auto lane_count = static_cast<Index>(Floats::size);
      const Index pair_stride = interleaved ? 2 : 1;
      const Index partner_offset = interleaved ? 1 : pair_count;
      for (Index head = 0; head < x.shape()[1]; ++head) {
        const float* source = input + head * x.strides()[1];
        float* destination = output + head * y.strides()[1];
        Index i = 0;
        for (; !interleaved && i + lane_count <= pair_count; i += lane_count) {
          const auto load = [&](const float* values) { return Floats::load_unaligned(values + i); };
          (load(cosines) * load(source) - load(sines) * load(source + partner_offset)).store_unaligned(destination + i);
          (load(sines) * load(source) + load(cosines) * load(source + partner_offset))
              .store_unaligned(destination + partner_offset + i);
        }
        for (; i < pair_count; ++i) {
          destination[i * pair_stride] =
              cosines[i] * source[i * pair_stride] - sines[i] * source[i * pair_stride + partner_offset];
          destination[i * pair_stride + partner_offset] =
              sines[i] * source[i * pair_stride] + cosines[i] * source[i * pair_stride + partner_offset];
        }
        std::copy(source + 2 * pair_count, source + x.shape()[3], destination + 2 * pair_count);
      }
    }
  };
};

/// Rotates pairs of elements of `x` by each token's angles. These are rows of `cosines` and `sines`, which `positions`
/// selects if it is given.
template <TensorOf<RotaryEmbedding::signature.types> X, TensorLike<X> Cosines, TensorLike<X> Sines,
          OptionalTensorOf<DType::int64> Positions = Omitted>
Array<element_t<X>> rotary_embedding(const X& x, const Cosines& cosines, const Sines& sines,
                                     const Positions& positions = {}, const RotaryEmbeddingOptions& options = {},
                                     const ThreadPool& threads = {}) {
  return evaluate<element_t<X>>(RotaryEmbedding{options}, threads, x, cosines, sines, positions);
}

template <TensorOf<RotaryEmbedding::signature.types> X, WritableTensor<element_t<X>> Out, TensorLike<X> Cosines,
          TensorLike<X> Sines, OptionalTensorOf<DType::int64> Positions = Omitted>
void rotary_embedding_into(Out&& out, const X& x, const Cosines& cosines, const Sines& sines,
                           const Positions& positions = {}, const RotaryEmbeddingOptions& options = {},
                           const ThreadPool& threads = {}) {
  evaluate_into<element_t<X>>(out, RotaryEmbedding{options}, threads, x, cosines, sines, positions);
}

}  // namespace onnxhl::ops
