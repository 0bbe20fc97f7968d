#pragma once

// Decides whether kernels are built for several instruction sets and chosen at run time. Otherwise they are
// built once, for the instruction set of the compiler's flags.

#include <xsimd/config/xsimd_config.hpp>

#if !defined(ONNXHL_NO_DISPATCH) && defined(__x86_64__) && defined(__GNUC__) && !defined(_WIN32) && \
    __has_include("onnxhl/generated/xsimd_version.inl")
#include "onnxhl/generated/xsimd_version.inl"  // defines ONNXHL_DISPATCH if the macro lists match this xsimd
#endif
