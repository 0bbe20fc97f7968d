#pragma once

#include "onnxhl/simd/dispatch/light_targets.hpp"
#include "onnxhl/simd/dispatch/targets.hpp"

#define ONNXHL_SIMD_BODY "onnxhl/simd/primitives/widening_load.inl"
#include "onnxhl/simd/dispatch/each_target.inl"
