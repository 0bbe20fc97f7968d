# Builds the *_test.cpp files, and adds one ctest entry for each file and instruction set.
#
# Most of a file's compile time goes to kernels and xtensor templates that other files instantiate too. Therefore the
# files are joined into a few executables, joined_GROUP_tests, and each ctest entry selects the test cases of one file.
# For development, tests/ops/resize_test.cpp is also the target ops_resize_test, which is built only on request.

add_library(onnxhl_test_main STATIC support/main.cpp support/tensors.cpp)
target_include_directories(onnxhl_test_main PUBLIC "${CMAKE_CURRENT_SOURCE_DIR}")
target_compile_definitions(onnxhl_test_main PUBLIC DOCTEST_CONFIG_SUPER_FAST_ASSERTS
                           ONNXHL_OPERATORS_PAGE="${PROJECT_SOURCE_DIR}/docs/operators.md")
target_link_libraries(onnxhl_test_main PUBLIC doctest::doctest onnxhl::ops)

# Sets `result` to the group of the test file `source`. Files that use the same kernels belong to the same group.
function(get_test_group result source)
  set(numeric_ops "conv|dynamic_range|linear|long_sums|normalization|pool_nan|quantized|reduce|sequence_model|vision")
  if(source STREQUAL "runtime/allocation_test.cpp")
    # It replaces operator new for its whole executable.
    set(${result} allocation PARENT_SCOPE)
  elseif(source MATCHES "^(graph|compiler|optimizer|runtime|registry|io)/")
    set(${result} model PARENT_SCOPE)
  elseif(source MATCHES "^kernels/|^ops/(${numeric_ops})_test")
    set(${result} numeric PARENT_SCOPE)
  else()
    set(${result} tensor PARENT_SCOPE)
  endif()
endfunction()

function(link_test_libraries target group)
  target_link_libraries(${target} PRIVATE onnxhl_test_main)
  if(group MATCHES "^(model|allocation)$")
    target_link_libraries(${target} PRIVATE onnxhl::compiled)
  elseif(has_fuzzer_coverage)
    # Only the fuzzers read the coverage counters.
    target_compile_options(${target} PRIVATE -fno-sanitize-coverage=inline-8bit-counters,pc-table
                           "-fsanitize-ignorelist=${CMAKE_CURRENT_SOURCE_DIR}/support/ubsan_ignorelist.txt")
  endif()
endfunction()

# Adds the ctest entry `name`, which runs the test cases of `source` with the variables `environment`, and passes the
# remaining arguments to the executable. It fails if `source` has no test case in the executable of `group`.
function(add_unit_test name group source environment)
  add_test(NAME ${name} COMMAND joined_${group}_tests "--source-file=*/tests/${source}" --no-colors ${ARGN})
  set_tests_properties(${name} PROPERTIES ENVIRONMENT "${environment}" LABELS ${group}_tests
                       SKIP_RETURN_CODE ${skip_exit_code} FAIL_REGULAR_EXPRESSION "test cases: +0 [|]")
endfunction()

file(GLOB_RECURSE test_sources CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" *_test.cpp)
foreach(source IN LISTS test_sources)
  string(REGEX REPLACE "\\.cpp$" "" name "${source}")
  string(REPLACE "/" "_" name "${name}")
  get_test_group(group ${source})
  list(APPEND ${group}_sources ${source})
  add_executable(${name} EXCLUDE_FROM_ALL ${source})
  link_test_libraries(${name} ${group})

  foreach(isa IN LISTS instruction_sets)
    if(name MATCHES "^(ops_quantized|optimizer_qdq)_test$" AND NOT isa STREQUAL "baseline")
      add_unit_test(${name}.${isa}.vnni ${group} ${source} "ONNXHL_MAX_ISA=${isa};ONNXHL_NO_VNNI="
                    --expect-isa ${isa} --expect-vnni on)
      add_unit_test(${name}.${isa}.no_vnni ${group} ${source} "ONNXHL_MAX_ISA=${isa};ONNXHL_NO_VNNI=1"
                    --expect-isa ${isa} --expect-vnni off)
    else()
      add_unit_test(${name}.${isa} ${group} ${source} ONNXHL_MAX_ISA=${isa} --expect-isa ${isa})
    endif()
  endforeach()
endforeach()

if(re2_FOUND)
  # onnxhl::ops does not link RE2, so this file runs a second time in the group that does.
  list(APPEND model_sources ops/text_test.cpp)
  add_unit_test(ops_text_with_re2 model ops/text_test.cpp "")
endif()

foreach(group IN ITEMS numeric tensor model allocation)
  set(joined_source "${CMAKE_CURRENT_BINARY_DIR}/joined_${group}_tests.cpp")
  add_custom_command(OUTPUT "${joined_source}"
                     COMMAND Python3::Interpreter -B support/unity.py "${joined_source}" ${${group}_sources}
                     DEPENDS support/unity.py ${${group}_sources} DEPENDS_EXPLICIT_ONLY
                     WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}" VERBATIM)
  add_executable(joined_${group}_tests "${joined_source}")
  link_test_libraries(joined_${group}_tests ${group})
endforeach()

# ThreadSanitizer runs this target, which compiles only the operators that it uses.
add_executable(threads_alone EXCLUDE_FROM_ALL runtime/threads_test.cpp)
target_link_libraries(threads_alone PRIVATE onnxhl_test_main)
