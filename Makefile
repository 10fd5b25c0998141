# Where there is apt-get, each target first installs the Debian packages that it needs and that are missing.
# LLVM_PREFIX names an LLVM 22 to use in place of Debian's.

BUILD_PACKAGES := $(if $(LLVM_PREFIX),g++ libclc-22,$(file < packaging/build-packages)) ocl-icd-opencl-dev
RUN_PACKAGES := clinfo
PYOPENCL := python3-pyopencl python3-mako
API_TEST_PACKAGES := spirv-tools
TEST_PACKAGES := $(API_TEST_PACKAGES) clinfo clpeak hashcat $(PYOPENCL) libhsa-runtime-dev \
	piglit clblast-tests libclfft-dev libboost-dev python3-opencv libamdhip64-5 mpich libmpich-dev qemu-user \
	libvulkan-dev gdb valgrind libegl-dev libgl-dev libopengl-dev libegl-mesa0 libgl1-mesa-dri xvfb xauth
LINT_PACKAGES := clang-format-22 shellcheck python3-venv python3-mpmath
PYTHON_LINTERS := ruff==0.14.10 mypy==1.19.1 hatchling==1.28.0

TARGET := $(or $(CARGO_TARGET_DIR),target)
BUILT := $(TARGET)/release
OCHRE := $(BUILT)/ochre
VENV := $(TARGET)/venv
LINTERS := $(TARGET)/linters
UNITTEST := /usr/bin/python3 -B -m unittest --verbose
LOOM_CRATES := --package ochre-os --package ochre-events --package ochre-host
COMPARED := 'write 4 B' 'read 64 KiB' 'write 2 MiB behind a kernel' 'blocking read 2 MiB behind a kernel' \
	'read 2 MiB behind another queue' 'copy 4 KiB'
COEFFICIENTS := compiler/cc/builtins/maths/coefficients
NEED := packaging/need-packages $(BUILD_PACKAGES)

# With one of these programs, the packages hold a portable build. Without, or with `CONDA=`, they hold the usual one.
CONDA ?= $(firstword $(foreach name,micromamba mamba conda,$(shell command -v $(name))))
PORTABLE := $(TARGET)/portable
SHIPPED := $(if $(CONDA),$(PORTABLE)/release,$(BUILT))

sources = $(shell git ls-files --cached --others --exclude-standard $(1))

.PHONY: build run install uninstall portable shipped tarball deb wheel
.PHONY: test test-install test-packages test-amd test-rules api-tests lint
.NOTPARALLEL:

# Leaves libochre.so, ochre-cc and ochre in target/release. The API tests need more packages, and are left out.
build:
	@$(NEED)
	cargo build --release --locked --workspace --exclude ochre-api-tests

# Lists the devices, and runs a computation on each.
run: build
	@$(NEED) $(RUN_PACKAGES)
	$(OCHRE) run -- clinfo
	$(CC) -O2 -Wall -Wextra -Werror examples/pi.c -o $(TARGET)/pi -lOpenCL -lm
	$(OCHRE) run -- $(TARGET)/pi

# These two take PREFIX, DESTDIR and VENDORS; see docs/install.md.
# Under sudo, `install` takes the user's build: root has no Rust, and would leave files that the user cannot replace.
install: $(if $(SUDO_USER),,build)
	@packaging/install "$(BUILT)"

uninstall:
	@packaging/install --remove

# Leaves a build that needs only glibc 2.28 in target/portable/release.
portable:
	@test -n "$(CONDA)" || { echo "A portable build needs micromamba, mamba or conda on PATH."; exit 1; }
	@packaging/need-packages libclc-22
	packaging/portable/build "$(CONDA)" "$(PORTABLE)"

shipped: $(if $(CONDA),portable,build)
	@test -n "$(CONDA)" || echo "Without micromamba, mamba or conda, the package will need this system's LLVM."
	@packaging/need-packages python3-venv xz-utils
	python3 packaging/licences.py $(if $(CONDA),"$(PORTABLE)/toolchain") >"$(SHIPPED)/THIRD-PARTY-LICENSES"

# These three leave a package in target/packages.
tarball: portable shipped
	packaging/portable/tarball "$(SHIPPED)" "$(TARGET)/packages"

deb: shipped
	@packaging/need-packages dpkg-dev
	packaging/debian/build "$(SHIPPED)" "$(TARGET)/packages"

wheel: shipped
	@test -x "$(VENV)/bin/pip" || python3 -m venv "$(VENV)"
	OCHRE_BUILT="$(SHIPPED)" OCHRE_WHEEL_PLATFORM=$(if $(CONDA),manylinux_2_28_x86_64) \
		"$(VENV)/bin/pip" wheel --quiet --wheel-dir "$(TARGET)/packages" .
	@packaging/need-packages advancecomp
	$(if $(CONDA),advzip --recompress --shrink-normal --quiet "$(TARGET)"/packages/ochre_opencl-*-manylinux*.whl)

# The crates' tests and the API tests with debug checks on, then real applications on the release build,
# then the API tests and PyOpenCL again on two simulated AMD GPUs, then AMD's own runtime beside Ochre,
# then installed copies.
# Every kernel cache starts empty, and the user's own are left alone.
test: export XDG_CACHE_HOME := $(abspath $(TARGET))/test-caches
test: build
	@$(NEED) $(TEST_PACKAGES)
	rm -rf "$(TARGET)/test-caches"
	cargo test --locked
	cargo test --locked --lib $(LOOM_CRATES) --features loom interleavings
	conformance/model/mutants/break_rules.py --check
	$(UNITTEST) conformance/cts/test_run.py
	$(OCHRE) run -- $(UNITTEST) conformance/apps/test_*.py
	AMD_SIM_GPUS=gfx1030,gfx1030 conformance/amd-sim/run $(MAKE) test-amd
	/usr/bin/python3 -B conformance/amd-sim/compare/compare.py $(COMPARED)
	$(MAKE) test-install

# `make install`, and the `ochre` command of installed copies. Nothing outside a temporary folder changes.
test-install: build
	@$(NEED) clinfo man-db libhsa-runtime64-1
	OCHRE_BUILT="$(BUILT)" PYTHONPATH=packaging/tests $(UNITTEST) packaging/tests/test_install.py cli/tests/test_*.py

# What each package holds, and that it works where it lands.
test-packages: $(if $(CONDA),tarball) deb wheel
	@$(NEED) clinfo
	OCHRE_BUILT="$(SHIPPED)" OCHRE_PACKAGES="$(TARGET)/packages" PYTHONPATH=packaging/tests \
		$(UNITTEST) packaging/tests/test_packages.py

# The API tests, PyOpenCL and `ochre check` on the first AMD GPU. They fail if there is none.
# On real hardware, the two tests that fault the GPU or fill its memory run only with OCHRE_TEST_DISRUPT=1.
test-amd: export OCHRE_DEVICES := amd
test-amd: build
	@$(NEED) $(API_TEST_PACKAGES) $(PYOPENCL)
	cargo test --locked --package ochre-api-tests
	$(OCHRE) run -- $(UNITTEST) conformance/apps/test_pyopencl.py conformance/apps/test_debugging.py

# Breaks each rule of docs/transfers.md in a copy of the repository, and checks that a test notices.
test-rules:
	@$(NEED)
	conformance/model/mutants/break_rules.py

# Leaves the API tests in target/release/ochre-api-tests, to be carried to a machine without cargo.
api-tests: build
	@$(NEED) $(API_TEST_PACKAGES)
	cp "$$(cargo test --release --locked --package ochre-api-tests --no-run --message-format json \
		| sed -n 's/.*"executable":"\([^"]*\)".*/\1/p')" $(TARGET)/release/ochre-api-tests

lint:
	@$(NEED) $(TEST_PACKAGES) $(LINT_PACKAGES)
	@test -x $(LINTERS)/bin/pip || /usr/bin/python3 -m venv --system-site-packages $(LINTERS)
	@$(LINTERS)/bin/pip install --quiet $(PYTHON_LINTERS)
	cargo fmt --all --check
	cargo clippy --all-targets --locked -- -D warnings
	cargo clippy --all-targets --locked $(LOOM_CRATES) --features loom -- -D warnings
	clang-format-22 --dry-run -Werror $(call sources,'*.c' '*.cpp' '*.h' 'compiler/cc/builtins/*.cl')
	/usr/bin/python3 -B $(COEFFICIENTS).py | cmp - $(COEFFICIENTS).h
	shellcheck $(shell git grep --untracked -lE '^.!.*[/ ](ba)?sh$$')
	$(LINTERS)/bin/ruff format --check --no-cache $(call sources,'*.py')
	$(LINTERS)/bin/ruff check --no-cache $(call sources,'*.py')
	$(LINTERS)/bin/mypy --cache-dir $(LINTERS)/cache $(call sources,'*.py')
