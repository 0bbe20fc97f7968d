find_package(CLI11 CONFIG REQUIRED)
find_package(nlohmann_json CONFIG REQUIRED)

file(GLOB_RECURSE tool_sources CONFIGURE_DEPENDS *.cpp)
list(FILTER tool_sources EXCLUDE REGEX "image_decoder.cpp$")
add_executable(onnxhl_cli ${tool_sources})
set_target_properties(onnxhl_cli PROPERTIES OUTPUT_NAME onnxhl RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}")
target_compile_definitions(onnxhl_cli PRIVATE ONNXHL_VERSION="${PROJECT_VERSION}")
target_link_libraries(onnxhl_cli PRIVATE onnxhl::compiled onnxhl_image_decoder CLI11::CLI11 nlohmann_json::nlohmann_json)

# The commands are small and share heavy headers, so they build several times faster as one file.
set_target_properties(onnxhl_cli PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
set_source_files_properties(main.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

# The face detection example also links this library.
add_library(onnxhl_image_decoder STATIC image/image_decoder.cpp)
target_include_directories(onnxhl_image_decoder PUBLIC .)
target_link_libraries(onnxhl_image_decoder PUBLIC onnxhl::ops)
find_package(libjpeg-turbo 3 CONFIG QUIET)
if(TARGET libjpeg-turbo::turbojpeg)
  find_package(PNG QUIET)
endif()
if(PNG_FOUND)
  set(ONNXHL_WITH_IMAGES ON PARENT_SCOPE)
  target_compile_definitions(onnxhl_image_decoder PRIVATE ONNXHL_WITH_IMAGES)
  target_link_libraries(onnxhl_image_decoder PUBLIC PNG::PNG PRIVATE libjpeg-turbo::turbojpeg)
else()
  message(STATUS "libpng or libjpeg-turbo was not found, so the command line will not read images")
endif()
