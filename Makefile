# A wrapper for the CMake presets. It needs micromamba, mamba or conda, and installs all other dependencies in .deps/.
#
#   make                       the library and the command line, build/release/onnxhl
#   make demo                  runs a small model of our own; MODEL=path runs yours, with ARGS="--input NAME=FILE"
#   make test                  PRESET=debug, asan or tsan chooses another build
#   make test-file NAME=TARGET builds and runs one test file, such as NAME=ops_resize_test
#   make bench                 the operators' benchmarks; MODELS=DIR compares models with other runtimes instead
#   make install PREFIX=DIR    `make package` writes the same files as an archive
#   make lint                  clang-format and clang-tidy; `make format` rewrites the files
#   make test-package          builds projects outside the checkout against the installed library
#   make test-headers          compiles each header alone, and looks for leaked macros
#   make test-manual           compiles the C++ of the README and the manual
#   make test-aarch64          runs the operators' tests for aarch64, in an emulator
#   make test-sanitizers       runs operator tests, backend tests and fuzzers under ASan and UBSan, and threads under TSan
#   make fuzz SECONDS=600      runs each fuzz target for that many seconds
#   make compile-times         checks the compile-time budgets

PRESET ?= release
PREFIX ?= /usr/local
SECONDS ?= 600
JOBS ?= $(shell nproc)
CONDA ?= $(firstword $(foreach tool,micromamba mamba conda,$(shell command -v $(tool))) $(MAMBA_EXE) $(CONDA_EXE))

BUILD := build/$(PRESET)
ONNXHL := $(BUILD)/onnxhl
PYTHON := .deps/bin/python
NINJA := .deps/bin/ninja -j $(JOBS) -k 0
CTEST := .deps/bin/ctest --parallel $(JOBS) --output-on-failure --no-tests=error
BUILD_TARGET := $(NINJA) -C $(BUILD)

# An activated conda compiler exports flags such as -march=nocona.
unexport CFLAGS CPPFLAGS CXXFLAGS LDFLAGS

.PHONY: all deps demo test benchmarks bench install package lint format compile-times clean
.PHONY: check-deps test-file test-package test-headers test-manual test-aarch64
.PHONY: sanitizer-builds test-asan test-tsan test-sanitizers fuzz
.NOTPARALLEL:

all: $(BUILD)/build.ninja
	$(BUILD_TARGET) onnxhl_cli

deps: .deps/environment.yml

check-deps: .deps/clang/environment.yml .deps/aarch64/environment.yml

demo: all
ifndef MODEL
	$(PYTHON) examples/make_demo_model.py $(BUILD)/demo
	$(ONNXHL) inspect $(BUILD)/demo/model.onnx
	$(ONNXHL) run $(BUILD)/demo/model.onnx --input-dir $(BUILD)/demo/test_data_set_0
	$(ONNXHL) test $(BUILD)/demo
else
	$(ONNXHL) inspect "$(MODEL)"
	$(ONNXHL) $(if $(findstring --input,$(ARGS)),run,bench --seconds 1) "$(MODEL)" $(ARGS)
endif

test: $(BUILD)/build.ninja
	$(BUILD_TARGET) all
	$(CTEST) --test-dir $(BUILD) $(ARGS)

test-file: $(BUILD)/build.ninja
	@test -n "$(NAME)" || { echo "NAME must be the target of a test file, such as NAME=ops_resize_test." >&2; exit 1; }
	$(BUILD_TARGET) $(NAME)
	$(BUILD)/tests/$(NAME) $(ARGS)

benchmarks: $(BUILD)/build.ninja
	$(BUILD_TARGET) benchmarks

bench: $(if $(MODELS),all,benchmarks)
ifndef MODELS
	set -e; for program in $(basename $(wildcard bench/*_bench.cpp)); do $(BUILD)/$$program $(ARGS); done
else
	$(PYTHON) bench/compare.py --onnxhl $(ONNXHL) $(MODELS) $(ARGS)
endif

install: all
	.deps/bin/cmake --install $(BUILD) --prefix "$(PREFIX:~/%=$(HOME)/%)"

package: all
	.deps/bin/cpack --config $(BUILD)/CPackConfig.cmake -B $(BUILD)

lint: $(BUILD)/build.ninja .deps/clang/environment.yml
	$(PYTHON) .ci/lint.py $(BUILD) --jobs $(JOBS)

format: deps .deps/clang/environment.yml
	$(PYTHON) .ci/lint.py $(BUILD) --format

test-package: package .deps/clang/environment.yml
	$(PYTHON) tests/package/check_routes.py $(BUILD) --jobs $(JOBS) $(ARGS)

test-headers: $(BUILD)/build.ninja .deps/clang/environment.yml
	$(PYTHON) tests/package/check_headers.py $(BUILD) --jobs $(JOBS) $(ARGS)

test-manual test-aarch64: test-%: deps
	$(PYTHON) tests/package/check_$*.py --jobs $(JOBS) $(ARGS)

test-aarch64: .deps/aarch64/environment.yml

sanitizer-builds: build/tsan/build.ninja build/asan/build.ninja
	$(NINJA) -C build/tsan threads_alone
	$(NINJA) -C build/asan joined_numeric_tests joined_tensor_tests onnxhl_cli model_fuzzer tensor_fuzzer

test-asan: sanitizer-builds
	$(CTEST) --test-dir build/asan -R '^((core|kernels|ops|platform)_.*_test\..*|backend\.[a-z-]+|cases\.[a-z]+|models)$$'

test-tsan: sanitizer-builds
	build/tsan/tests/threads_alone

test-sanitizers: SECONDS = 20
test-sanitizers: test-asan test-tsan fuzz

# The corpus grows from run to run. An input that fails is saved beside it.
fuzz: build/asan/build.ninja
	$(NINJA) -C build/asan model_fuzzer tensor_fuzzer
	$(PYTHON) -B tests/fuzz/seeds.py build/asan/corpus
	cd build/asan && printf '%s\n' model tensor | xargs -P $(JOBS) -I {} \
	  env ./{}_fuzzer corpus/{} -max_len=16384 -max_total_time=$(SECONDS) -verbosity=0 -print_funcs=0 -print_final_stats=1

compile-times: $(BUILD)/build.ninja
	$(PYTHON) bench/compile_times.py $(BUILD) $(ARGS)

clean:
	rm -rf build

build/%/build.ninja: .deps/environment.yml CMakePresets.json
	.deps/bin/cmake --preset $*
	@touch $@

build/asan/build.ninja build/tsan/build.ninja: .deps/clang/environment.yml

# Creates or updates the environment in the target's directory. The copy of its YAML file marks it as complete.
define create_environment
	@test -n "$(CONDA)" || { echo "Install micromamba, mamba or conda first: make needs one of them." >&2; exit 1; }
	CONDA_ALWAYS_YES=true MAMBA_ALWAYS_YES=true "$(CONDA)" env $(if $(wildcard $(@D)/conda-meta),update,create) \
	  --quiet --prefix "$(CURDIR)/$(@D)" --file $<
	cp $< $@
endef

.deps/environment.yml: environment.yml
	$(create_environment)

.deps/%/environment.yml: .ci/%-environment.yml | .deps/environment.yml
	$(create_environment)
