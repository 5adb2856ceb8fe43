# Each target installs what is missing. Programs land in build/bin.
BUILD ?= build
PEERS ?= $(BUILD)/peers/bin/python
JOBS ?= $(shell getconf _NPROCESSORS_ONLN)
MPI ?=
BIN := $(BUILD)/bin

# Where the dependencies go if apt cannot install them.
export CONDA_FOLDER := $(abspath $(BUILD))/conda
export PATH := $(PATH):$(CONDA_FOLDER)/bin
export CMAKE_PREFIX_PATH := $(CONDA_FOLDER)$(if $(CMAKE_PREFIX_PATH),:$(CMAKE_PREFIX_PATH))

# $(call build,PURPOSES,OPTIONS,TARGETS). Tests, benchmarks and MPI, once on, stay on.
define build
	@cmake/install-dependencies.sh $(1) $(if $(filter ON,$(MPI)),mpi)
	@cmake -S . -B $(BUILD) -G Ninja --log-level=WARNING $(2) $(if $(MPI),-DEGO_MPI=$(MPI)) \
	  $(if $(wildcard $(BUILD)/CMakeCache.txt),,$(foreach part,TESTS BENCHMARKS,$(if $(findstring $(part),$(2)),,-DEGO_BUILD_$(part)=OFF)))
	@cmake --build $(BUILD) -j $(JOBS) --target $(3)
endef

.PHONY: all package demo test bench peers lint format clean
.NOTPARALLEL:

all:
	$(call build,programs,,ego-data ego-classify ego-speaker ego-action ego-behavior ego-ttm ego-yardstick)

package: all
	cd $(BUILD) && cpack

demo: all
	$(BIN)/ego-data simulate speaker --out $(BUILD)/demo/set --recordings 180 --force
	$(BIN)/ego-speaker train $(BUILD)/demo/set --out $(BUILD)/demo/run --force \
	  --set epochs=10 --set teacher.epochs=5 2>&1 > /dev/null

test:
	$(call build,tests,-DEGO_BUILD_TESTS=ON,ego-tests)
	$(BIN)/ego-tests

bench:
	$(call build,benchmarks,-DEGO_BUILD_BENCHMARKS=ON,ego-bench ego-bench-streams ego-yardstick)
	$(BIN)/ego-bench
	$(BIN)/ego-bench-streams
	@if command -v $(PEERS) > /dev/null; then \
	  $(PEERS) bench/peers/race.py --runner $(BIN)/ego-yardstick --mode train infer int8; \
	else echo "No race: run 'make peers' first, or set PEERS to a Python that has them."; fi

peers:
	python3 -m venv $(BUILD)/peers
	$(BUILD)/peers/bin/pip install -q -r bench/peers/requirements.txt

lint:
	@cmake/install-dependencies.sh tests benchmarks lint mpi
	.ci/lint $(BUILD)/lint

format:
	git ls-files '*.hpp' '*.inl' '*.cpp' | xargs clang-format-22 -i

clean:
	rm -rf $(BUILD)
