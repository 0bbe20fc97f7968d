find_package(benchmark CONFIG REQUIRED)

# bench/pad_bench.cpp becomes the target pad_bench. It may define main, or leave that to Google Benchmark.
add_custom_target(benchmarks)
file(GLOB bench_sources CONFIGURE_DEPENDS *_bench.cpp)
foreach(source IN LISTS bench_sources)
  cmake_path(GET source STEM name)
  add_executable(${name} EXCLUDE_FROM_ALL ${source})
  target_link_libraries(${name} PRIVATE onnxhl::compiled benchmark::benchmark_main)
  add_dependencies(benchmarks ${name})
endforeach()
