# Generates the two sources of onnxhl::compiled, which instantiate the headers' templates. Most kernels are shared, so
# a source for each operator family would take several times the CPU time in all.
function(onnxhl_write_compiled_sources result)
  set(operators_source "")
  set(graph_source "")
  macro(instantiate name header declaration)
    string(APPEND ${name}_source "#include <onnxhl/${header}>\nnamespace onnxhl { template ${declaration}; }\n")
  endmacro()

  file(GLOB families CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/include/onnxhl/registry/*.hpp")
  list(FILTER families EXCLUDE REGEX "standard_operators")
  foreach(path IN LISTS families)
    cmake_path(GET path STEM family)
    # Control flow runs subgraphs, so it shares its code with the runtime.
    if(family STREQUAL "control")
      set(name graph)
    else()
      set(name operators)
    endif()
    instantiate(${name} registry/${family}.hpp "void detail::add_${family}_operators<void>(OperatorSet&)")
  endforeach()
  instantiate(graph optimizer/pipeline.hpp "void detail::add_standard_passes<void>(OperatorSet&)")
  instantiate(graph runtime/model_engine.hpp
              "std::shared_ptr<const detail::Engine> detail::make_engine<void>(Graph, ModelOptions)")
  instantiate(graph io/onnx/model_file.hpp "Graph io::read<void>(const io::Source&, const io::ReadOptions&)")
  instantiate(graph io/onnx/value_file.hpp "struct io::detail::ValueFiles<void>")

  set(sources "")
  foreach(name IN ITEMS operators graph)
    list(APPEND sources "${PROJECT_BINARY_DIR}/compiled/${name}.cpp")
    file(CONFIGURE OUTPUT "${PROJECT_BINARY_DIR}/compiled/${name}.cpp" CONTENT "${${name}_source}")
  endforeach()
  set(${result} ${sources} PARENT_SCOPE)
endfunction()
