#pragma once

// Defines math::exp, math::sigmoid, math::tanh, math::erf and related functions in each instruction set's namespace,
// for Vec<float> and for double.

#include "onnxhl/core/numeric/float_bits.hpp"
#include "onnxhl/simd/dispatch/targets.hpp"

#define ONNXHL_SIMD_BODY "onnxhl/simd/math/basic_operations.inl"
#include "onnxhl/simd/dispatch/each_target.inl"

#define ONNXHL_SIMD_BODY "onnxhl/simd/math/elementary_functions.inl"
#include "onnxhl/simd/dispatch/each_target.inl"
