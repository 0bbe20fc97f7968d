find_package(doctest CONFIG REQUIRED)

set(instruction_sets baseline avx2 avx512)
set(skip_exit_code 77)
if(CMAKE_CXX_FLAGS MATCHES "sanitize-coverage")
  set(has_fuzzer_coverage ON)
endif()

include(UnitTests.cmake)

add_executable(run_with_isa support/run_with_isa.cpp)
target_include_directories(run_with_isa PRIVATE .)
target_link_libraries(run_with_isa PRIVATE onnxhl::ops)

# Runs `onnxhl test` with the remaining arguments on the instruction set `isa`, or is skipped if the CPU lacks it.
function(add_cases_on_isa name isa)
  add_test(NAME ${name} COMMAND run_with_isa ${isa} $<TARGET_FILE:onnxhl_cli> test ${ARGN})
  set_tests_properties(${name} PROPERTIES ENVIRONMENT ONNXHL_MAX_ISA=${isa} SKIP_RETURN_CODE ${skip_exit_code})
endfunction()

# Runs `onnxhl test` with the remaining arguments: with default options, without optimisation, and on the baseline.
function(add_cases name fixture)
  add_test(NAME ${name} COMMAND onnxhl_cli test ${ARGN})
  add_test(NAME ${name}.unoptimized COMMAND onnxhl_cli test ${ARGN} --no-optimize)
  add_cases_on_isa(${name}.baseline baseline ${ARGN} --threads 1)
  set_tests_properties(${name} ${name}.unoptimized ${name}.baseline PROPERTIES FIXTURES_REQUIRED "${fixture}")
endfunction()

# Runs `onnxhl test` with the remaining arguments on every instruction set, with and without optimisation.
function(add_cases_on_each_isa name)
  foreach(isa IN LISTS instruction_sets)
    add_cases_on_isa(${name}.${isa} ${isa} ${ARGN})
    add_cases_on_isa(${name}.${isa}.unoptimized ${isa} ${ARGN} --no-optimize)
  endforeach()
endfunction()

add_cases(demo demo "${demo_case}")
foreach(suite IN ITEMS node simple pytorch-converted pytorch-operator)
  add_cases(backend.${suite} "" "${backend_cases}/${suite}"
            --expected-failures "${CMAKE_CURRENT_SOURCE_DIR}/backend/expected_failures.txt")
endforeach()
if(shared_models)
  add_cases(models models "${shared_models}" --scale 3e-4)
endif()
if(EXISTS "${ONNXHL_SHARED_DATA}/cases")
  add_cases(cases.valid "" "${ONNXHL_SHARED_DATA}/cases/valid")
  add_cases_on_each_isa(cases.numerics "${ONNXHL_SHARED_DATA}/cases/numerics")
  set(coverage_patterns attention_causal_* logsoftmax_* resize_*)
  list(TRANSFORM coverage_patterns PREPEND "${ONNXHL_SHARED_DATA}/cases/coverage/")
  file(GLOB coverage_cases CONFIGURE_DEPENDS ${coverage_patterns})
  add_cases(cases.coverage "" ${coverage_cases})
  add_test(NAME cases.invalid COMMAND Python3::Interpreter "${CMAKE_CURRENT_SOURCE_DIR}/tools/check_invalid_models.py"
                                      $<TARGET_FILE:onnxhl_cli> "${ONNXHL_SHARED_DATA}/cases/invalid")
endif()
if(EXISTS "${ONNXHL_SHARED_DATA}/scaling_check.py")
  add_test(NAME scaling COMMAND Python3::Interpreter -B "${ONNXHL_SHARED_DATA}/scaling_check.py" $<TARGET_FILE:onnxhl_cli>)
  set_tests_properties(scaling PROPERTIES RUN_SERIAL TRUE)
endif()

# These scripts build their models with the onnx package, and run the command line on them.
file(GLOB scripts CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" io/*_test.py tools/*_test.py)
foreach(script IN LISTS scripts)
  string(REGEX REPLACE "(.*)/(.*)\\.py" "\\1_\\2" name "${script}")
  add_test(NAME ${name} COMMAND Python3::Interpreter -B "${CMAKE_CURRENT_SOURCE_DIR}/${script}")
  set_tests_properties(${name} PROPERTIES ENVIRONMENT
    "ONNXHL=$<TARGET_FILE:onnxhl_cli>;WITH_IMAGES=${ONNXHL_WITH_IMAGES};PYTHONPATH=${CMAKE_CURRENT_SOURCE_DIR}/support")
endforeach()

function(add_differential_test name script)
  add_test(NAME differential.${name} COMMAND Python3::Interpreter -B
           "${CMAKE_CURRENT_SOURCE_DIR}/differential/${script}.py" $<TARGET_FILE:onnxhl_cli> ${ARGN})
  # ctest starts costly tests first, so that no long test runs alone at the end.
  set_tests_properties(differential.${name} PROPERTIES COST 100)
endfunction()
if(NOT re2_FOUND)
  set(without_re2 --skip RegexFullMatch)
endif()
add_differential_test(operators operators --compare --max-without-oracle 3150 ${without_re2})
add_differential_test(corrupted_operators operators --corrupt)
add_differential_test(graphs graphs --max-without-oracle 0)
add_differential_test(patterns patterns --max-without-oracle 30)
add_differential_test(sweep sweep --max-without-oracle 7 ${without_re2})
foreach(isa IN LISTS instruction_sets)
  add_test(NAME differential.contract.${isa} COMMAND run_with_isa ${isa} $<TARGET_FILE:Python3::Interpreter> -B
           "${CMAKE_CURRENT_SOURCE_DIR}/differential/contract.py" $<TARGET_FILE:onnxhl_cli> --isa ${isa})
  set_tests_properties(differential.contract.${isa} PROPERTIES
                       ENVIRONMENT ONNXHL_MAX_ISA=${isa} SKIP_RETURN_CODE ${skip_exit_code} COST 100)
endforeach()

# Checks that must_not_compile.cpp, compiled with the remaining arguments, fails with a diagnostic that matches `message`.
function(add_compile_failure_test name message)
  add_library(${name} OBJECT EXCLUDE_FROM_ALL package/must_not_compile.cpp)
  target_link_libraries(${name} PRIVATE onnxhl::ops)
  target_compile_options(${name} PRIVATE ${ARGN})
  add_test(NAME ${name} COMMAND "${CMAKE_COMMAND}" --build "${PROJECT_BINARY_DIR}" --target ${name})
  set_tests_properties(${name} PROPERTIES PASS_REGULAR_EXPRESSION "${message}" RESOURCE_LOCK build_tree)
endfunction()
add_compile_failure_test(must_not_compile "constraints not satisfied.*TensorOf")
add_compile_failure_test(fast_math_is_refused "changes onnxhl's results" -ffast-math)

if(has_fuzzer_coverage)
  add_subdirectory(fuzz)
endif()
