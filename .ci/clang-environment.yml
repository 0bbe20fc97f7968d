# For `make lint`, `make test-package` and the sanitizers. It is apart from environment.yml so that `make demo` need not
# fetch it.
name: onnxhl-clang
channels:
  - conda-forge
  - nodefaults
dependencies:
  - clangxx=22.1.0
  - clang-tools=22.1.0
  - compiler-rt=22.1.0
