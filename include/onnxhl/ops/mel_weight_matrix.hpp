#pragma once

#include <algorithm>
#include <cmath>

#include "onnxhl/kernels/cast/cast.hpp"
#include "onnxhl/operator/eager/evaluate.hpp"

namespace onnxhl::ops {

struct MelOptions {
  Index mel_bins = 80;
  Index dft_length = 400;
  Index sample_rate = 16'000;
  double lower_edge_hertz = 0;
  double upper_edge_hertz = 8'000;
};

struct MelWeightMatrix {
  /// The input positions.
  struct Input {
    static constexpr std::size_t num_mel_bins = 0;
    static constexpr std::size_t dft_length = 1;
    static constexpr std::size_t sample_rate = 2;
    static constexpr std::size_t lower_edge_hertz = 3;
    static constexpr std::size_t upper_edge_hertz = 4;
  };

  static constexpr Signature signature{.name = "MelWeightMatrix", .types = types::indices, .inputs = {5}, .since = 17};
  DType dtype = DType::float32;

  void read(NodeReader& node) { dtype = decode_dtype(node.integer("output_datatype", 1)); }

  [[gnu::cold]] Kernel plan(Planner& planner) const {
    const MelOptions mel{planner.integer(Input::num_mel_bins), planner.integer(Input::dft_length),
                         planner.integer(Input::sample_rate), read_edge_hertz(planner, Input::lower_edge_hertz),
                         read_edge_hertz(planner, Input::upper_edge_hertz)};
    require(check_size(mel.dft_length) >= 0 && mel.sample_rate > 0,
            "dft_length ({}) must not be negative, and sample_rate ({}) must be positive", mel.dft_length,
            mel.sample_rate);
    require(mel.lower_edge_hertz <= mel.upper_edge_hertz, "lower_edge_hertz ({}) must not exceed upper_edge_hertz ({})",
            mel.lower_edge_hertz, mel.upper_edge_hertz);
    require(types::numbers.contains(dtype), "output_datatype is {}, but must be {}", dtype, types::numbers);
    planner.output(0, dtype, {mel.dft_length / 2 + 1, mel.mel_bins});
    return [mel](const Frame& frame) { write_filters(mel, frame.output(0)); };
  }

 private:
  static double read_edge_hertz(Planner& planner, std::size_t i) {
    planner.require_single_element(i);
    const double hertz = planner.reals(i)[0];
    require(!is_nan(hertz) && !is_infinite(hertz) && hertz >= 0, "{} is {}, but must be finite and not negative",
            i == Input::lower_edge_hertz ? "lower_edge_hertz" : "upper_edge_hertz", hertz);
    return hertz;
  }

  static double to_mels(double hertz) { return 2595 * std::log10(1 + hertz / 700); }

  /// Returns the DFT bin of the frequency `mels`.
  [[gnu::noinline]] static Index to_dft_bin(const MelOptions& mel, double mels) {
    const double hertz = 700 * (std::pow(10.0, mels / 2595) - 1);
    const double bin = static_cast<double>(mel.dft_length + 1) * hertz / static_cast<double>(mel.sample_rate);
    return std::clamp<Index>(kernels::convert_value<Index>(bin), 0, max_element_count);
  }

  /// Writes the triangular filters to `matrix`. Their vertices are evenly spaced on the mel scale.
  static void write_filters(const MelOptions& mel, const Tensor& matrix) {
    std::fill_n(matrix.raw_data(), matrix.bytes(), std::byte{0});
    const kernels::ElementwiseLoop convert = kernels::find_direct_cast_loop(matrix.dtype(), DType::float64);
    const Index element_bytes = get_element_bytes(matrix.dtype());
    const double lower_edge_mels = to_mels(mel.lower_edge_hertz);
    const double mel_spacing =
        (to_mels(mel.upper_edge_hertz) - lower_edge_mels) / static_cast<double>(mel.mel_bins + 2);
    Index peak = to_dft_bin(mel, lower_edge_mels);
    Index right = to_dft_bin(mel, lower_edge_mels + mel_spacing);
    for (Index k = 0; k < mel.mel_bins; ++k) {
      const Index left = std::exchange(peak, right);
      right = to_dft_bin(mel, lower_edge_mels + static_cast<double>(k + 2) * mel_spacing);
      for (Index bin = left; bin <= std::min(right, mel.dft_length / 2); ++bin) {
        const Index edge_bin = bin < peak ? left : right;
        const double weight =
            bin == peak ? 1 : std::abs(static_cast<double>(bin - edge_bin) / static_cast<double>(peak - edge_bin));
        const void* source = &weight;
        std::byte* destination = matrix.raw_data() + (bin * mel.mel_bins + k) * element_bytes;
        if (matrix.dtype() == DType::float32) {
          *reinterpret_cast<float*>(destination) = static_cast<float>(weight);
        } else if (convert != nullptr) {
          convert(destination, &source, 1, nullptr);
        } else {
          *reinterpret_cast<double*>(destination) = weight;
        }
      }
    }
  }
};

/// Returns the matrix [dft_length / 2 + 1, mel_bins] that converts a spectrum to a mel spectrum.
template <ElementOf<types::numbers> T = float>
Array<T> mel_weight_matrix(const MelOptions& mel) {
  return evaluate<Index, T>(MelWeightMatrix{dtype_of<T>}, {}, mel.mel_bins, mel.dft_length, mel.sample_rate,
                            mel.lower_edge_hertz, mel.upper_edge_hertz);
}

template <TensorOf<types::numbers> Out>
void mel_weight_matrix_into(Out&& out, const MelOptions& mel) {
  evaluate_into<Index>(out, MelWeightMatrix{dtype_of<element_t<Out>>}, {}, mel.mel_bins, mel.dft_length,
                       mel.sample_rate, mel.lower_edge_hertz, mel.upper_edge_hertz);
}

}  // namespace onnxhl::ops
