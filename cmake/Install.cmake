# Defines the install rules, the CMake package and the CPack archive.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)
set(package_directory "${CMAKE_INSTALL_LIBDIR}/cmake/onnxhl")

install(DIRECTORY include/onnxhl "${PROJECT_BINARY_DIR}/include/onnxhl" TYPE INCLUDE)
install(FILES LICENSE TYPE DOC)

# There are two export sets, so that onnxhl::ops can be imported where protobuf is missing.
install(TARGETS onnxhl_ops EXPORT onnxhlOpsTargets INCLUDES DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}")
install(EXPORT onnxhlOpsTargets NAMESPACE onnxhl:: DESTINATION "${package_directory}")
if(NOT ONNXHL_OPS_ONLY)
  install(TARGETS onnxhl_headers onnxhl_compiled EXPORT onnxhlModelTargets)
  install(EXPORT onnxhlModelTargets NAMESPACE onnxhl:: DESTINATION "${package_directory}")
endif()

if(ONNXHL_BUILD_TOOLS)
  # CMake pads an RPATH that it rewrites at install time with empty entries, which denote the working directory.
  set_target_properties(onnxhl_cli PROPERTIES BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH_USE_LINK_PATH ON)
  if(ONNXHL_BUNDLE_LIBRARIES)
    set_target_properties(onnxhl_cli PROPERTIES INSTALL_RPATH "$ORIGIN/../${CMAKE_INSTALL_LIBDIR}/onnxhl")
    install(CODE "cmake_policy(SET CMP0207 NEW)")
    install(TARGETS onnxhl_cli RUNTIME_DEPENDENCY_SET onnxhl_cli_libraries)
    install(RUNTIME_DEPENDENCY_SET onnxhl_cli_libraries DESTINATION "${CMAKE_INSTALL_LIBDIR}/onnxhl"
            POST_EXCLUDE_REGEXES "^(/usr)?/lib")
  else()
    install(TARGETS onnxhl_cli)
  endif()
  # The link path omits directories of the source tree, such as .deps/.
  set_property(TARGET onnxhl_cli APPEND PROPERTY INSTALL_RPATH "$<TARGET_FILE_DIR:ONNX::onnx>")
endif()

configure_file(cmake/onnxhlConfig.cmake.in onnxhlConfig.cmake @ONLY)
write_basic_package_version_file(onnxhlConfigVersion.cmake COMPATIBILITY SameMinorVersion)
install(FILES "${PROJECT_BINARY_DIR}/onnxhlConfig.cmake" "${PROJECT_BINARY_DIR}/onnxhlConfigVersion.cmake"
              cmake/CheckToolchain.cmake
        DESTINATION "${package_directory}")

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR TGZ)
  set(CPACK_SYSTEM_NAME "${CMAKE_SYSTEM_NAME}-${CMAKE_SYSTEM_PROCESSOR}")
  include(CPack)
endif()
