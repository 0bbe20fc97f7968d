#pragma once

#include <memory>
#include <utility>
#include <vector>

#include "onnxhl/core/tensor.hpp"

namespace onnxhl {

/// An ONNX sequence: tensors of one dtype and any shapes.
struct Sequence {
  DType dtype = DType::undefined;
  std::vector<Tensor> tensors = {};
};

namespace detail {

class SequenceTree;

/// The storage of a sequence in a Value: a FlatSequence initially, and a SequenceTree after a graph has edited it.
class SequenceStore {
 public:
  SequenceStore(DType element_type, Index count) : dtype_(element_type), length_(count) {}
  SequenceStore(const SequenceStore&) = delete;
  SequenceStore& operator=(const SequenceStore&) = delete;
  SequenceStore(SequenceStore&&) = delete;
  SequenceStore& operator=(SequenceStore&&) = delete;
  virtual ~SequenceStore() = default;

  DType dtype() const { return dtype_; }
  Index length() const { return length_; }
  virtual const Tensor& at(Index index) const = 0;
  virtual const Sequence& get_sequence() const = 0;
  virtual const SequenceTree* as_tree() const { return nullptr; }

 private:
  DType dtype_;
  Index length_;
};

class FlatSequence final : public SequenceStore {
 public:
  explicit FlatSequence(Sequence sequence)
      : SequenceStore(sequence.dtype, std::ssize(sequence.tensors)), sequence_(std::move(sequence)) {}

  const Tensor& at(Index index) const override { return sequence_.tensors.begin()[index]; }
  const Sequence& get_sequence() const override { return sequence_; }

 private:
  Sequence sequence_;
};

}  // namespace detail

/// The value on a graph edge: a tensor, a sequence, or none (an empty ONNX optional).
/// A non-empty optional is represented by its element.
class Value {
 public:
  [[gnu::noinline]] Value() noexcept {}  // NOLINT(modernize-use-equals-default): stays out of line
  [[gnu::noinline]] Value(const Value&) = default;
  [[gnu::noinline]] Value(Value&&) noexcept = default;
  [[gnu::noinline]] Value& operator=(const Value&) = default;
  [[gnu::noinline]] Value& operator=(Value&&) noexcept = default;
  [[gnu::noinline]] ~Value() = default;

  [[gnu::noinline]] Value(Tensor tensor) : tensor_(std::move(tensor)) {}
  [[gnu::noinline]] Value(Sequence sequence) : sequence_(std::make_shared<detail::FlatSequence>(std::move(sequence))) {}
  explicit Value(std::shared_ptr<const detail::SequenceStore> store) : sequence_(std::move(store)) {}
  /// Borrows or takes ownership of `expression`, as Tensor's constructor does.
  template <Expression E>
    requires TensorOf<E>
  Value(E&& expression) : tensor_(std::forward<E>(expression)) {}

  bool is_tensor() const noexcept { return tensor_.dtype() != DType::undefined; }
  bool is_sequence() const noexcept { return sequence_ != nullptr; }
  bool is_none() const noexcept { return !is_tensor() && !is_sequence(); }

  const Tensor& tensor() const& {
    if (!is_tensor()) [[unlikely]]
      throw_kind_mismatch("a tensor");
    return tensor_;
  }
  Tensor& tensor() & { return const_cast<Tensor&>(std::as_const(*this).tensor()); }
  Tensor tensor() && { return std::move(tensor()); }

  /// Returns the storage of a sequence, which gives its length and single elements without building a Sequence.
  const detail::SequenceStore& sequence_store() const {
    if (!is_sequence()) [[unlikely]]
      throw_kind_mismatch("a sequence");
    return *sequence_;
  }
  const Sequence& sequence() const& { return sequence_store().get_sequence(); }
  Sequence sequence() && { return sequence(); }

  DType dtype() const { return is_sequence() ? sequence_->dtype() : tensor_.dtype(); }
  const Shape& shape() const& { return tensor().shape(); }
  Shape shape() && { return tensor().shape(); }

  /// Returns an xtensor that shares the tensor's buffer. Throws if T is not its element type.
  template <Element T>
  SharedArray<T> as() const {
    return tensor().as<T>();
  }

 private:
  [[noreturn, gnu::cold, gnu::noinline]] void throw_kind_mismatch(const char* expected) const {
    const char* actual = is_tensor() ? "a tensor" : is_sequence() ? "a sequence" : "an empty optional";
    fail(ErrorKind::invalid_argument, "expected {}, but got {}", expected, actual);
  }

  Tensor tensor_;
  std::shared_ptr<const detail::SequenceStore> sequence_;
};

[[gnu::cold]] inline void append_text(std::string& output, const Value& value) {
  if (value.is_tensor()) {
    append_text(output, value.tensor());
  } else if (value.is_sequence()) {
    output += text("sequence of {} {} tensors", value.sequence_store().length(), value.dtype());
  } else {
    output += "none";
  }
}

}  // namespace onnxhl
