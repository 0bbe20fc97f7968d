add_executable(model_fuzzer model_fuzzer.cpp)
target_link_libraries(model_fuzzer PRIVATE onnxhl::compiled)

# tensor_fuzzer compiles the readers itself with comparison tracing, which would be too slow for the kernels.
add_executable(tensor_fuzzer tensor_fuzzer.cpp)
target_link_libraries(tensor_fuzzer PRIVATE onnxhl::onnxhl)
target_compile_options(tensor_fuzzer PRIVATE -fsanitize-coverage=trace-cmp)

foreach(fuzzer IN ITEMS model_fuzzer tensor_fuzzer)
  target_include_directories(${fuzzer} PRIVATE ..)
  target_link_options(${fuzzer} PRIVATE -fsanitize=fuzzer)
  set_target_properties(${fuzzer} PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}")
endforeach()
