# For `make test-aarch64`. conda-forge has no newer cross compiler.
name: onnxhl-aarch64
channels:
  - conda-forge
  - nodefaults
dependencies:
  - gxx_impl_linux-aarch64=15.2.0
  - sysroot_linux-aarch64=2.39
