#pragma once

#include <cctype>
#include <cstring>
#include <string>

#include "onnxhl/kernels/cast/cast.hpp"
#include "onnxhl/operator/eager/evaluate.hpp"
#include "onnxhl/operator/elementwise.hpp"

namespace onnxhl::ops {

using kernels::CastOptions;
using kernels::RoundMode;

inline constexpr DTypeSet castable = types::all - types::complexes;

namespace detail {

[[gnu::cold]] inline CastOptions read_cast_options(NodeReader& node) {
  CastOptions options;
  options.saturate = node.flag("saturate", options.saturate);
  options.round_mode = node.choice("round_mode", {"up", "down", "nearest"}, options.round_mode);
  return options;
}

[[gnu::noinline]] inline Kernel plan_cast(Planner& planner, DType destination_dtype, CastOptions options) {
  if (destination_dtype == planner.dtype(0)) return plan_identity_view(planner);
  const kernels::CastPath path = kernels::find_cast_path(destination_dtype, planner.dtype(0));
  ElementwiseSpec spec{
      .loop = path.first, .result = destination_dtype, .cost = 4, .conversions = {.output = path.second}};
  std::memcpy(&spec.parameters, &options, sizeof options);
  return plan_elementwise(planner, spec);
}

}  // namespace detail

struct Cast {
  static constexpr Signature signature{.name = "Cast", .types = castable};
  DType to = DType::undefined;
  CastOptions options = {};

  void read(NodeReader& node) {
    to = node.opset() < 6 ? parse_dtype_name(node.string("to")) : decode_dtype(node.integer("to"));
    options = detail::read_cast_options(node);
  }

  Kernel plan(Planner& planner) const { return detail::plan_cast(planner, to, options); }

 private:
  /// Parses the attribute `to` of opsets before 6, where it is the name of a TensorProto.DataType.
  [[gnu::cold]] static DType parse_dtype_name(std::string name) {
    for (char& character : name) character = static_cast<char>(std::tolower(static_cast<unsigned char>(character)));
    if (name == "float") return DType::float32;
    if (name == "double") return DType::float64;
    for (std::size_t code = 1; code < dtype_count; ++code) {
      if (name == get_name(static_cast<DType>(code))) return static_cast<DType>(code);
    }
    fail(ErrorKind::unsupported, "attribute 'to' is '{}', but must be the name of a TensorProto.DataType", name);
  }
};

struct CastLike {
  static constexpr Signature signature{.name = "CastLike", .types = castable, .inputs = {2}, .since = 15};
  CastOptions options = {};

  void read(NodeReader& node) { options = detail::read_cast_options(node); }

  Kernel plan(Planner& planner) const {
    planner.skip(1);
    return detail::plan_cast(planner, planner.dtype(1), options);
  }
};

struct BitCast {
  static constexpr Signature signature{.name = "BitCast", .types = types::all - DType::string, .since = 26};
  DType to = DType::undefined;

  void read(NodeReader& node) { to = decode_dtype(node.integer("to")); }

  Kernel plan(Planner& planner) const {
    const DType source_dtype = planner.dtype(0);
    if (to == source_dtype) return plan_identity_view(planner);
    require(to != DType::string && kernels::get_bit_width(to) == kernels::get_bit_width(source_dtype),
            "the input dtype ({}) and attribute 'to' ({}) differ in width, but must have the same number of bits",
            source_dtype, to);
    if (to == DType::boolean || kernels::get_bit_width(to) < 8)
      return plan_elementwise(planner, {.loop = select_sub_byte_loop(), .result = to});
    const Tensor& input = planner.strided(0);
    const Tensor& output =
        planner.strided_output(0, to, input.shape(), get_memory_order(input.shape(), input.strides()));
    return [copy = kernels::CopyKernel(to, input.shape(), output.strides(), input.strides())](const Frame& frame) {
      copy(frame.output(0).raw_data(), frame.input(0).raw_data(), frame.threads());
    };
  }

 private:
  /// Returns the loop for a dtype that uses only part of its byte. The loop keeps the unused bits in canonical form.
  kernels::ElementwiseLoop select_sub_byte_loop() const {
    if (to == DType::float4e2m1) return kernels::convert<UInt4, std::uint8_t>;
    return dispatch<types::tiny_integers | DType::boolean>(
        to, []<class T>() -> kernels::ElementwiseLoop { return kernels::convert<T, std::uint8_t>; });
  }
};

/// Converts each element to To. Float-to-integer conversion truncates towards zero, and integer narrowing keeps the low
/// bits.
template <ElementOf<castable> To, TensorOf<castable> X>
Array<To> cast(const X& x, CastOptions options = {}, const ThreadPool& threads = {}) {
  return evaluate<element_t<X>, To>(Cast{dtype_of<To>, options}, threads, x);
}

template <TensorOf<castable> X, TensorOf<castable> Out>
  requires WritableTensor<Out, element_t<Out>>
void cast_into(Out&& out, const X& x, CastOptions options = {}, const ThreadPool& threads = {}) {
  evaluate_into<element_t<X>>(out, Cast{dtype_of<element_t<Out>>, options}, threads, x);
}

/// Converts each element of `x` to the dtype of `target_type`.
template <TensorOf<castable> X, TensorOf<castable> Target>
Array<element_t<Target>> cast_like(const X& x, const Target& /*target_type*/, CastOptions options = {},
                                   const ThreadPool& threads = {}) {
  return cast<element_t<Target>>(x, options, threads);
}

/// Reinterprets the bits of each element of `x` as To, which must have the same bit width.
template <ElementOf<BitCast::signature.types> To, TensorOf<BitCast::signature.types> X>
Array<To> bit_cast(const X& x, const ThreadPool& threads = {}) {
  return evaluate<element_t<X>, To>(BitCast{dtype_of<To>}, threads, x);
}

template <TensorOf<BitCast::signature.types> X, TensorOf<BitCast::signature.types> Out>
  requires WritableTensor<Out, element_t<Out>>
void bit_cast_into(Out&& out, const X& x, const ThreadPool& threads = {}) {
  evaluate_into<element_t<X>>(out, BitCast{dtype_of<element_t<Out>>}, threads, x);
}

}  // namespace onnxhl::ops
