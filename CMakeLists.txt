cmake_minimum_required(VERSION 3.25)
project(onnxhl VERSION 0.1.0 LANGUAGES CXX)

option(ONNXHL_BUILD_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})

include(cmake/CompiledSources.cmake)
include(cmake/XsimdLists.cmake)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)

find_package(Threads REQUIRED)
find_package(xtensor 0.27 CONFIG REQUIRED)
find_package(xsimd 13 CONFIG REQUIRED)
find_package(Protobuf CONFIG REQUIRED)
find_package(ONNX CONFIG REQUIRED)

get_target_property(xsimd_include_dir xsimd INTERFACE_INCLUDE_DIRECTORIES)
onnxhl_write_xsimd_lists("${xsimd_include_dir}" ${xsimd_VERSION} "${PROJECT_BINARY_DIR}/include/onnxhl/generated")

add_library(onnxhl_ops INTERFACE)
add_library(onnxhl::ops ALIAS onnxhl_ops)
target_compile_features(onnxhl_ops INTERFACE cxx_std_20)
target_include_directories(onnxhl_ops INTERFACE
  "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>" "$<BUILD_INTERFACE:${PROJECT_BINARY_DIR}/include>")
target_link_libraries(onnxhl_ops INTERFACE xtensor xsimd Threads::Threads)

add_library(onnxhl_headers INTERFACE)
add_library(onnxhl::onnxhl ALIAS onnxhl_headers)
target_link_libraries(onnxhl_headers INTERFACE onnxhl_ops ONNX::onnx ONNX::onnx_proto protobuf::libprotobuf)

onnxhl_write_compiled_sources(compiled_sources)
add_library(onnxhl_compiled STATIC ${compiled_sources})
add_library(onnxhl::compiled ALIAS onnxhl_compiled)
target_compile_definitions(onnxhl_compiled PUBLIC ONNXHL_COMPILED)
target_link_libraries(onnxhl_compiled PUBLIC onnxhl_headers)

add_subdirectory(tools)
add_subdirectory(bench)

if(ONNXHL_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
