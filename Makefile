# Every target sets up what it needs. docs/development.md lists them.

VENV := $(CURDIR)/.venv
PYTHON := "$(VENV)/bin/python"
# Outside the checkout, so that a fresh clone starts warm.
VIVA_DEV_CACHE ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/viva-dev

export PATH := $(VENV)/bin:$(PATH)
export CMAKE_PREFIX_PATH := $(VENV)
export CCACHE_DIR := $(VIVA_DEV_CACHE)/ccache
export CCACHE_BASEDIR := $(CURDIR)
export CCACHE_COMPILERCHECK := %compiler% --version
export HF_HUB_DISABLE_TELEMETRY := 1
export HF_HUB_DISABLE_UPDATE_CHECK := 1
export DISABLE_SAFETENSORS_CONVERSION := 1

CXX_FILES = $(shell find benchmarks include lib python examples tests -name '*.cc' -o -name '*.cu' -o -name '*.h')
CONFIGURE = cmake -G Ninja -DVIVA_DEVELOP=ON \
	-DCMAKE_CXX_COMPILER="$(VENV)/bin/c++" -DCMAKE_CXX_COMPILER_LAUNCHER=ccache \
	-DCMAKE_LINKER_TYPE=MOLD -DCMAKE_EXPORT_COMPILE_COMMANDS=ON -DPython_EXECUTABLE=$(PYTHON)

.PHONY: setup demo test-models test test-all test-install test-sanitized gpu-check lint format bench clean

setup: build/build.ninja
	cmake --build build
	$(PYTHON) -m compileall -q python/viva

# CUDA=no keeps to the CPU's PyTorch on a machine with an NVIDIA driver.
CUDA ?= $(shell nvidia-smi -L >/dev/null 2>&1 && echo yes)
.venv/.ready: environment.yml environment-cuda.yml
	mkdir -p build
ifeq ($(CUDA),yes)
	{ grep -v pytorch-cpu environment.yml; grep '^  - ' environment-cuda.yml; } > build/environment.yml
else
	cp environment.yml build/environment.yml
endif
	sh .ci/create_env.sh build/environment.yml "$(VENV)" "$(VIVA_DEV_CACHE)"
	echo "$(CURDIR)/python" > "$$($(PYTHON) -c 'import site; print(site.getsitepackages()[0])')/viva.pth"
	printf '#!/bin/sh\nexec "$$(dirname "$$0")/python" -P -m viva "$$@"\n' > "$(VENV)/bin/viva"
	chmod +x "$(VENV)/bin/viva"
	touch $@

# -O3 takes a quarter longer to compile; its vector loops are what we want of it.
build/build.ninja: .venv/.ready
	$(CONFIGURE) -B build -DCMAKE_BUILD_TYPE=Release \
		-DCMAKE_CXX_FLAGS_RELEASE="-O2 -ftree-vectorize -DNDEBUG"
	touch $@

# VIDEO reaches the demo through the environment, so that no shell reads the name.
demo: export VIVA_DEMO_VIDEO := $(value VIDEO)
demo: setup
	$(PYTHON) examples/demo.py --out build/demo -- "$$VIVA_DEMO_VIDEO"
unexport VIDEO

test-models: .models/.ready

.models/.ready: tests/python/make_test_models.py tests/python/keras_network.py \
		$(wildcard python/viva/export/*.py python/viva/_models/*.py) | setup
	$(PYTHON) tests/python/make_test_models.py .models "$(VIVA_DEV_CACHE)/wheels"
	touch $@

test: setup test-models
	build/tests/cpp/viva_tests
	$(PYTHON) -m pytest -n auto -m "not slow"

test-all: setup test-models $(patsubst tests/peers/%.txt,build/peers/%/.ready,$(wildcard tests/peers/*.txt))
	build/tests/cpp/viva_tests
	$(PYTHON) -m pytest -n auto

test-install: .venv/.ready
	sh tests/install/with_pip.sh

SANITIZE ?= address,undefined
SANITIZED := build/sanitized-$(firstword $(shell echo $(SANITIZE) | tr , ' '))
# Abseil's hash tables must keep the layout that they were built with, and GCC cannot compile them
# with the checks on null pointers. Their inline code poisons a slot that it clears, and the packaged
# library, which fills the slot again, does not undo that.
SANITIZER_FLAGS := -fsanitize=$(SANITIZE) -fno-sanitize-recover=all -D_GLIBCXX_ASSERTIONS -DNDEBUG \
	-DNDEBUG_SANITIZER -fno-sanitize=null,nonnull-attribute,returns-nonnull-attribute
test-sanitized: .venv/.ready
	$(CONFIGURE) -B $(SANITIZED) -DVIVA_PYTHON=OFF -DCMAKE_CXX_FLAGS="$(SANITIZER_FLAGS)"
	cmake --build $(SANITIZED) --target viva_tests
	ASAN_OPTIONS=allow_user_poisoning=0 TSAN_OPTIONS=suppressions=tests/cpp/thread_sanitizer.supp \
		$(SANITIZED)/tests/cpp/viva_tests

# It uses the machine's own tools and not .venv, whose PyTorch is for the CPU.
gpu-check: export PATH := $(subst $(VENV)/bin:,,$(PATH))
gpu-check: export CMAKE_PREFIX_PATH :=
gpu-check:
	sh tests/gpu/check.sh build/gpu

lint: setup
	clang-format --dry-run --Werror $(CXX_FILES)
	ruff format --check .
	ruff check .
	mypy
	$(PYTHON) .ci/tidy.py build "$(VIVA_DEV_CACHE)/tidy"

format: .venv/.ready
	clang-format -i $(CXX_FILES)
	ruff check --fix-only .
	ruff format .

# A peer has an environment of its own, on top of ours, so that all run the same PyTorch.
PEERS := $(patsubst benchmarks/peers/%.txt,build/peers/%/.ready,$(wildcard benchmarks/peers/*.txt))
vpath %.txt benchmarks/peers tests/peers
build/peers/%/.ready: %.txt .venv/.ready
	$(PYTHON) -m venv --clear --system-site-packages $(@D)
	$(@D)/bin/pip install --quiet --requirement $<
	touch $@

bench: build/peers/scenedetect/.ready
bench: export TQDM_DISABLE := 1
bench: setup test-models $(PEERS)
	$(PYTHON) benchmarks/cold_scan.py
	$(PYTHON) benchmarks/runtimes.py
	$(PYTHON) benchmarks/variants.py
	$(PYTHON) benchmarks/detection_quality.py
	$(PYTHON) benchmarks/start_up.py
	$(PYTHON) benchmarks/decoding.py
	PYTHONPATH=tests/python $(PYTHON) benchmarks/ask.py
	$(PYTHON) benchmarks/overlapping_queries.py
	$(PYTHON) benchmarks/scale.py
	PYTHONPATH=tests/python $(PYTHON) benchmarks/remote.py
	PYTHONPATH=tests/python $(PYTHON) benchmarks/cluster.py
	PYTHONPATH=tests/python $(PYTHON) benchmarks/live.py
	$(PYTHON) benchmarks/warm.py
	$(PYTHON) benchmarks/savings.py
	VIVA_MODELS=.models $(PYTHON) benchmarks/wall_clock.py
	$(PYTHON) benchmarks/light_samples.py
	$(PYTHON) benchmarks/vector_index.py
	VIVA_MODELS=.models PYTHONPATH=tests/python $(PYTHON) benchmarks/people.py
	$(PYTHON) benchmarks/sentences.py
	PYTHONPATH=tests/python $(PYTHON) benchmarks/shots.py
	$(PYTHON) benchmarks/find.py
	VIVA_MODELS=.models $(PYTHON) examples/field_goals.py
	$(PYTHON) examples/cheap_ingest.py
	$(PYTHON) examples/cheap_ingest.py --occupancy 0.7
	$(PYTHON) benchmarks/summary.py docs/performance.svg

clean:
	rm -rf build python/viva/*.so
