// Loads shared libraries that each hold a copy of onnxhl, uses them at the same time, and unloads them.
// usage: plugin_host DEMO_FOLDER LIBRARY...

#include <chrono>
#include <cstdio>
#include <future>
#include <thread>
#include <vector>

#include <dlfcn.h>
#include <onnxhl/core/error.hpp>

namespace {

bool works(void* library, const char* demo, int level) {
  const auto run = reinterpret_cast<int (*)(const char*, int, std::size_t)>(dlsym(library, "run_plugin"));
  try {
    run(demo, level, 0);
    return false;
  } catch (const onnxhl::Error& error) {
    return error.kind() == onnxhl::ErrorKind::invalid_argument && run(demo, level, 300) == level;
  }
}

}  // namespace

int main(int argc, char** argv) {
  std::vector<void*> libraries;
  for (int i = 2; i < argc; ++i) {
    if (libraries.emplace_back(dlopen(argv[i], RTLD_NOW | RTLD_GLOBAL)) != nullptr) continue;
    std::puts(dlerror());
    return 1;
  }
  std::vector<std::future<bool>> results;
  int level = 0;
  for (void* library : libraries) results.push_back(std::async(std::launch::async, works, library, argv[1], ++level));
  bool all_work = !libraries.empty();
  for (std::future<bool>& result : results) all_work = result.get() && all_work;

  // Straight after a job, a library's idle workers are still running its code.
  for (void* library : libraries) all_work = works(library, argv[1], 9) && dlclose(library) == 0 && all_work;
  std::this_thread::sleep_for(std::chrono::milliseconds(50));
  return all_work ? 0 : 1;
}
