#pragma once

// Reads ONNX models, and reads and writes tensors in .pb and .npy files. With onnxhl::compiled this includes neither
// protobuf nor onnx.

#include "onnxhl/graph.hpp"
#include "onnxhl/io/cut.hpp"
#include "onnxhl/io/load.hpp"
#include "onnxhl/io/summary.hpp"
#include "onnxhl/io/values.hpp"

#ifndef ONNXHL_COMPILED
#include "onnxhl/io/onnx/model_file.hpp"
#include "onnxhl/io/onnx/value_file.hpp"
#endif
