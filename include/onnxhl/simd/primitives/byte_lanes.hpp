#pragma once

#include "onnxhl/simd/dispatch/targets.hpp"

#define ONNXHL_SIMD_BODY "onnxhl/simd/primitives/byte_lanes.inl"
#include "onnxhl/simd/dispatch/each_target.inl"
