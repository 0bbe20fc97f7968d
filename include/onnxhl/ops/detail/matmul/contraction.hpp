#pragma once

// Plans an Einsum as a chain of matrix products, from left to right, over strided views of the operands.

#include <cstring>
#include <vector>

#include "onnxhl/kernels/elementwise/elementwise_kernel.hpp"
#include "onnxhl/operator/views.hpp"
#include "onnxhl/ops/detail/matmul/batched_matmul.hpp"
#include "onnxhl/ops/detail/matmul/einsum_equation.hpp"

namespace onnxhl::ops::detail {

class ContractionPlanner {
 public:
  /// `multiply` is an elementwise multiplication loop, and `one` points to the value 1 in the operands' dtype.
  ContractionPlanner(Planner& planner, std::string_view equation, MatMulPlanFunction plan_batched_matmul,
                     kernels::ElementwiseLoop multiply, const void* one)
      : planner_(&planner),
        equation_(equation, planner),
        plan_matmul_(plan_batched_matmul),
        multiply_(multiply),
        one_(one) {}

  [[gnu::noinline]] Kernel plan() {
    const std::size_t input_count = planner_->input_count();
    bool has_empty_input = false;
    for (std::size_t i = 0; i < input_count; ++i) {
      planner_->require_same_dtype(i, 0);
      has_empty_input = has_empty_input || planner_->size(i) == 0;
    }
    const Shape shape = equation_.get_shape(equation_.output_labels());
    planner_->output(0, shape);
    if (has_empty_input) {
      return [](const Frame& frame) {
        std::memset(frame.output(0).raw_data(), 0, static_cast<std::size_t>(frame.output(0).bytes()));
      };
    }
    Term result = make_input_term(0);
    for (std::size_t i = 1; i < input_count; ++i) {
      Dims kept_labels = equation_.output_labels();
      for (std::size_t later = i + 1; later < input_count; ++later)
        kept_labels.append(equation_.get_input_labels(later));
      const Term next = make_input_term(i);
      const Term left = sum_over_labels(result, Dims(kept_labels).append(next.labels));
      result = contract(left, sum_over_labels(next, Dims(kept_labels).append(left.labels)), kept_labels);
    }
    result = sum_over_labels(result, equation_.output_labels());
    add_copy({.kind = Location::output}, result, equation_.output_labels());
    planner_->set_flop_count(flop_count_);
    return [sequence = std::move(kernels_)](const Frame& frame) {
      for (const Kernel& kernel : sequence) kernel(frame);
    };
  }

 private:
  struct Location {
    enum Kind : std::uint8_t { input, scratch, output, constant };
    Kind kind = constant;
    std::size_t index = 0;
    Scratch memory = {};
    const void* address = nullptr;

    [[gnu::noinline]] void* get_data(const Frame& frame) const {
      if (kind == scratch) return frame.scratch<std::byte>(memory);
      if (kind == constant) return const_cast<void*>(address);
      return (kind == input ? frame.input(index) : frame.output(0)).raw_data();
    }
  };

  /// An operand whose labels are distinct. Axes of extent 1 have no label.
  struct Term {
    Location location = {};
    Dims labels = {};
    Strides strides = {};
  };

  static std::size_t find_label(const Dims& labels, Index label) {
    std::size_t i = 0;
    while (i < labels.size() && labels[i] != label) ++i;
    return i;
  }
  /// Returns the `labels` that are in `others` if `keep_members` is true, and the remaining ones otherwise.
  [[gnu::noinline]] static Dims filter_labels(const Dims& labels, bool keep_members, const Dims& others) {
    Dims result;
    for (const Index label : labels) {
      if ((find_label(others, label) < others.size()) == keep_members) result.push_back(label);
    }
    return result;
  }

  /// Returns the term of input `i`. A repeated label selects a diagonal. Constants are row-major, as packing reads
  /// them.
  Term make_input_term(std::size_t i) {
    const Shape& shape = planner_->shape(i);
    const Strides strides = planner_->is_constant(i) ? make_contiguous_strides(shape) : planner_->strided(i).strides();
    const Dims labels = equation_.get_input_labels(i);
    Term term{.location = {.kind = Location::input, .index = i}};
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      if (shape[axis] == 1) continue;
      const std::size_t label_index = find_label(term.labels, labels[axis]);
      if (label_index == term.labels.size()) {
        term.labels.push_back(labels[axis]);
        term.strides.push_back(0);
      }
      term.strides[label_index] += strides[axis];
    }
    return term;
  }

  [[gnu::noinline]] Term make_temporary(const Dims& labels) {
    const Tensor layout(planner_->dtype(0), equation_.get_shape(labels), nullptr);
    return {{.kind = Location::scratch, .memory = planner_->scratch(layout.bytes())}, labels, layout.strides()};
  }

  /// Returns the layout of `term` with one axis for each of `labels`. It is broadcast along the labels that `term`
  /// lacks.
  [[gnu::noinline]] Tensor make_layout(const Term& term, const Dims& labels) const {
    Strides strides;
    for (const Index label : labels) {
      const std::size_t label_index = find_label(term.labels, label);
      strides.push_back(label_index < term.labels.size() ? term.strides[label_index] : 0);
    }
    return {planner_->dtype(0), equation_.get_shape(labels), strides, nullptr};
  }

  [[gnu::noinline]] void add_copy(const Location& destination, const Term& term, const Dims& labels) {
    const Tensor layout = make_layout(term, labels);
    const kernels::CopyKernel copy(layout.dtype(), layout.shape(), make_contiguous_strides(layout.shape()),
                                   layout.strides());
    kernels_.emplace_back([copy, destination, source = term.location](const Frame& frame) {
      copy(destination.get_data(frame), source.get_data(frame), frame.threads());
    });
  }

  /// Returns the layout of `term` as a batch of matrices. If no strides express that, `term` is replaced by a copy.
  [[gnu::noinline]] Tensor make_matrix_layout(Term& term, const Dims& batch, const Dims& rows, const Dims& columns,
                                              bool needs_contiguous_rows) {
    const Dims labels = Dims(batch).append(rows).append(columns);
    Shape shape = equation_.get_shape(batch);
    shape.append({multiply_dims(equation_.get_shape(rows)), multiply_dims(equation_.get_shape(columns))});
    std::optional<Strides> strides = find_reshape_strides(make_layout(term, labels), shape);
    if (!strides || (needs_contiguous_rows && !has_contiguous_rows(shape, *strides))) {
      const Term copy = make_temporary(labels);
      add_copy(copy.location, term, labels);
      term = copy;
      strides = make_contiguous_strides(shape);
    }
    return {planner_->dtype(0), shape, *strides, nullptr};
  }

  /// Sums `term` over the labels that are not in `kept_labels`, as a matrix product with ones.
  [[gnu::noinline]] Term sum_over_labels(const Term& term, const Dims& kept_labels) {
    const Dims summed_labels = filter_labels(term.labels, false, kept_labels);
    if (summed_labels.empty()) return term;
    return contract(term, {{.address = one_}, summed_labels, Strides(summed_labels.size(), 0)}, kept_labels);
  }

  /// Plans the product of `a` and `b`. Every label that is not in `kept_labels` must occur in both terms.
  [[gnu::noinline]] Term contract(Term a, Term b, const Dims& kept_labels) {
    const Dims depth = filter_labels(b.labels, false, kept_labels);
    const Dims batch = filter_labels(filter_labels(b.labels, true, kept_labels), true, a.labels);
    const Dims rows = filter_labels(a.labels, false, b.labels);
    const Dims columns = filter_labels(b.labels, false, a.labels);
    Term c = make_temporary(Dims(batch).append(rows).append(columns));
    const Tensor result_layout = make_layout(c, c.labels);
    flop_count_ +=
        2 * static_cast<double>(result_layout.size()) * static_cast<double>(multiply_dims(equation_.get_shape(depth)));
    if (depth.empty()) {
      const Tensor factors[] = {make_layout(a, c.labels), make_layout(b, c.labels)};
      const Tensor* inputs[] = {&factors[0], &factors[1]};
      kernels_.emplace_back([elementwise = kernels::ElementwiseKernel(result_layout, inputs, multiply_, 8),
                             left = a.location, right = b.location, destination = c.location](const Frame& frame) {
        const void* data[] = {left.get_data(frame), right.get_data(frame)};
        elementwise(destination.get_data(frame), data, nullptr, frame.threads());
      });
      return c;
    }
    MatMulOperands operands{.a = make_matrix_layout(a, batch, rows, depth, true),
                            .b = make_matrix_layout(b, batch, depth, columns, false),
                            .c = make_matrix_layout(c, batch, rows, columns, true)};
    if (b.location.kind == Location::input && planner_->is_constant(b.location.index))
      operands.constant_b = b.location.index;
    kernels_.emplace_back([multiply = plan_matmul_(*planner_, operands), left = a.location, right = b.location,
                           destination = c.location](const Frame& frame) {
      multiply(frame, left.get_data(frame), right.get_data(frame), nullptr, destination.get_data(frame));
    });
    return c;
  }

  Planner* planner_;
  EinsumEquation equation_;
  MatMulPlanFunction plan_matmul_;
  kernels::ElementwiseLoop multiply_;
  const void* one_;
  std::vector<Kernel> kernels_;
  double flop_count_ = 0;
};

}  // namespace onnxhl::ops::detail
