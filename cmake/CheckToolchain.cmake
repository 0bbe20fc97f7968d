# Sets onnxhl_toolchain_problem if CMake or the compiler is too old. Both the build and the installed package include this.
set(onnxhl_toolchain_problem "")
if(CMAKE_VERSION VERSION_LESS 4.4)
  set(onnxhl_toolchain_problem "onnxhl needs CMake 4.4 or later, and this is ${CMAKE_VERSION}")
elseif(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 16)
  set(onnxhl_toolchain_problem "onnxhl needs g++ 16 or later, and ${CMAKE_CXX_COMPILER} is ${CMAKE_CXX_COMPILER_VERSION}")
elseif(CMAKE_CXX_COMPILER_ID STREQUAL "Clang" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 22)
  set(onnxhl_toolchain_problem "onnxhl needs clang 22 or later, and ${CMAKE_CXX_COMPILER} is ${CMAKE_CXX_COMPILER_VERSION}")
endif()
