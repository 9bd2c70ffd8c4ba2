# make               sgcrypt.ko, for the running kernel or for KDIR=
# make install       the same, and install it
# make run           set up, then `sgcrypt check` (with ARGS=)
# make test          set up, lint and test
# make test-all      the same, with the slow tests and every stock kernel
# make test-seeds    the tests of the planted drivers again, with four more seeds each
# make bench         set up, then measure against the alternatives (ARGS= names groups)

KDIR ?= /lib/modules/$(shell uname -r)/build
PYTHON ?= python3
BIN := .venv/bin
# Each of the many runs of sgcrypt would compile it anew.
unexport PYTHONDONTWRITEBYTECODE

# By Debian's names, which scripts/install-packages translates.
QEMU := qemu-system-$(if $(filter aarch64,$(shell uname -m)),arm,x86)
RUN_PACKAGES := python3-venv gcc libc6-dev binutils make kmod cpio xz-utils util-linux $(QEMU) \
	apt dpkg debian-archive-keyring
TEST_PACKAGES := $(RUN_PACKAGES) sparse gdb lcov git gpg gpg-agent busybox-static dropbear-bin openssh-client file \
	debootstrap python-apt-common qemu-system-arm gcc-aarch64-linux-gnu libc6-dev-arm64-cross
ALL_PACKAGES := $(TEST_PACKAGES) bc bison flex libelf-dev perl clang lld llvm \
	qemu-system-ppc qemu-system-s390x qemu-system-riscv64 \
	gcc-powerpc64le-linux-gnu libc6-dev-ppc64el-cross gcc-s390x-linux-gnu libc6-dev-s390x-cross \
	gcc-arm-linux-gnueabihf libc6-dev-armhf-cross gcc-riscv64-linux-gnu libc6-dev-riscv64-cross

# One worker more than there are cores, as many of these wait for a deadline or an idle device.
SLOW_TESTS = $(BIN)/pytest -n $$(($$(nproc) + 1)) --dist worksteal

.PHONY: modules install clean run lint test test-all test-seeds bench

modules:
	@test -d "$(KDIR)" || { echo "There are no kernel headers at $(KDIR)." \
		"Install linux-headers-$$(uname -r), or give KDIR=." >&2; exit 2; }
	$(MAKE) -C "$(KDIR)" M="$(CURDIR)" modules

install: modules
	$(MAKE) -C "$(KDIR)" M="$(CURDIR)" modules_install

clean:
	rm -f *.ko *.o *.mod *.mod.c .*.o .*.cmd Module.symvers modules.order kmod/*.o kmod/.*.cmd

# $(1): Debian packages. $(2): an extra of the Python package.
define set-up
	@test -x $(BIN)/pip || $(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 15))' || \
		{ echo "sgcrypt needs Python 3.15, and $(PYTHON) is not that: give one as PYTHON=." >&2; exit 2; }
	@sh scripts/install-packages $(1)
	@test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	@test .venv/has-$(2) -nt pyproject.toml || \
		{ echo "Installing sgcrypt into .venv" && $(BIN)/pip install -q -e ".$(filter-out [run],[$(2)])" && touch .venv/has-$(2); }
endef

run:
	$(call set-up,$(RUN_PACKAGES),run)
	$(BIN)/sgcrypt check $(ARGS)

lint:
	$(call set-up,$(TEST_PACKAGES),dev)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

test: lint
	$(BIN)/pytest -n auto --dist worksteal -m "not matrix and not seeds" $(ARGS)

test-all: lint
	$(call set-up,$(ALL_PACKAGES),dev)
	$(SLOW_TESTS) -m "not seeds" $(ARGS)

test-seeds:
	$(call set-up,$(ALL_PACKAGES),dev)
	$(SLOW_TESTS) -m seeds $(ARGS)

bench:
	$(call set-up,$(RUN_PACKAGES) busybox-static file git,bench)
	$(BIN)/python -m bench $(ARGS)
