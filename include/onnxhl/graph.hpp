#pragma once

// Declares Graph, Model and Session, and defines everything that constructing a Model requires. It needs neither
// protobuf nor onnx. A file that only runs a Model includes <onnxhl/graph/session.hpp> instead.

#include "onnxhl/graph/session.hpp"
#include "onnxhl/registry/standard_operators.hpp"

#ifndef ONNXHL_COMPILED
#include "onnxhl/runtime/model_engine.hpp"
#endif
