// A dtype that an operator does not permit is a compile error from a concept.

#include <onnxhl/ops/gather.hpp>

auto gather_at_floats(const xt::xarray<float>& data) { return onnxhl::ops::gather(data, data); }
