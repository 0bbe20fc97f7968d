# Everything that `make` needs. The Makefile creates .deps/ from this file.
# These are the newest that install together: xtensor holds xsimd below 14, and libonnx decides Python and ONNX Runtime.
name: onnxhl
channels:
  - conda-forge
  - nodefaults
dependencies:
  - xtensor=0.27.1
  - xtl=0.8.2
  - xsimd=13.2.0
  - libonnx=1.22.0
  - libprotobuf=7.35.1
  - re2=2025.11.05
  - doctest=2.5.2
  - benchmark=1.9.5
  - cli11=2.7.2
  - nlohmann_json=3.12.0
  - libjpeg-turbo=3.2.0
  - libpng=1.6.59
  - zlib=1.3.2
  - cmake=4.4
  - ninja=1.13
  - gxx=16.2
  - python=3.11
  - onnx=1.22.0
  - onnxruntime=1.26.0=*cpu  # the tests compare with it
