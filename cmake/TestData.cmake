# Finds or generates the models that tests and examples run. Tests require the fixtures `demo` and `models`.
find_package(Python3 3.11 REQUIRED COMPONENTS Interpreter)
execute_process(COMMAND "${Python3_EXECUTABLE}" -c "import importlib.util as u; print(u.find_spec('onnx').origin)"
                OUTPUT_VARIABLE onnx_package OUTPUT_STRIP_TRAILING_WHITESPACE RESULT_VARIABLE onnx_is_missing ERROR_QUIET)
if(onnx_is_missing)
  message(FATAL_ERROR "The tests need onnx 1.22 in ${Python3_EXECUTABLE}. Install it, or set ONNXHL_BUILD_TESTS=OFF.")
endif()
cmake_path(REPLACE_FILENAME onnx_package backend/test/data OUTPUT_VARIABLE backend_cases)

set(demo_case "${PROJECT_BINARY_DIR}/demo")
add_test(NAME demo.make COMMAND Python3::Interpreter "${PROJECT_SOURCE_DIR}/examples/make_demo_model.py" "${demo_case}")
set_tests_properties(demo.make PROPERTIES FIXTURES_SETUP demo)

set(ONNXHL_SHARED_DATA "${PROJECT_SOURCE_DIR}/../shared" CACHE PATH "Optional test data: cases/ and models/")
if(EXISTS "${ONNXHL_SHARED_DATA}/models/unpack")
  set(shared_models "${PROJECT_BINARY_DIR}/models")
  add_test(NAME models.unpack COMMAND sh "${ONNXHL_SHARED_DATA}/models/unpack" "${shared_models}")
  set_tests_properties(models.unpack PROPERTIES FIXTURES_SETUP models)
endif()
