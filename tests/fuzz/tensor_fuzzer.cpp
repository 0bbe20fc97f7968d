// Reads .npy and .pb files as a tensor, a sequence and an optional.

#include "fuzz/checks.hpp"
#include "fuzz/message_mutator.hpp"
#include "fuzz/tensor_mutator.hpp"
#include "onnxhl/io/onnx/value_file.hpp"

// NOLINTBEGIN(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace onnxhl;
  fuzz::start_watchdog();
  for (const ValueInfo& type : {ValueInfo{}, ValueInfo{.type = ValueType::make_sequence({})},
                                ValueInfo{.type = ValueType::make_optional({})}}) {
    try {
      fuzz::check_value(io::read_value({data, size}, type).value);
    } catch (const Error& error) {
      fuzz::check_error(error);
    }
  }
  fuzz::stop_watchdog();
  return 0;
}

extern "C" std::size_t LLVMFuzzerCustomMutator(std::uint8_t* data, std::size_t size, std::size_t capacity,
                                               unsigned seed) {
  using namespace onnxhl::fuzz;
  FuzzRandom random(seed);
  onnx::TensorProto tensor;
  onnx::SequenceProto sequence;
  onnx::OptionalProto optional;
  Message& message = *random.choose_one<Message*>({&tensor, &tensor, &sequence, &optional});
  if (random.is_one_in(3) || !message.ParseFromArray(data, static_cast<int>(size))) {
    return LLVMFuzzerMutate(data, size, capacity);
  }
  if (random.is_one_in(2)) {
    mutate_tensors(collect_messages<onnx::TensorProto>(message), random);
  } else {
    const std::vector<Message*> messages = collect_messages<Message>(message);
    mutate_field(*random.choose_element(messages), random);
  }
  const std::size_t written_bytes = serialize_message(message, data, capacity);
  return written_bytes > 0 ? written_bytes : size;
}
// NOLINTEND(readability-identifier-naming)
