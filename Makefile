PREFIX ?= /usr/local
GO     ?= go
MPICC  ?= mpicc
# "yes" makes install put mpirun and mpiexec beside gorun.
MPI_LINKS ?= no

# Where results go.
BIN   = bin
BUILD = build
DIST  = dist

# The Debian and Ubuntu packages that each target needs.
PERF_PACKAGE    := $(if $(shell grep -sx ID=ubuntu /etc/os-release),linux-tools-generic,linux-perf)
BUILD_PACKAGES  := gcc libc6-dev pkg-config libhwloc-dev libpmix-dev
DIST_PACKAGES   := $(BUILD_PACKAGES) dpkg-dev libslurm-dev valgrind
DEMO_PACKAGES   := $(BUILD_PACKAGES) libopenmpi-dev openmpi-bin
TEST_PACKAGES   := $(DEMO_PACKAGES) libmpich-dev mpich libpmi2-0-dev clang libomp-dev hwloc-nox iproute2 strace \
                   valgrind gdb $(PERF_PACKAGE) $(DIST_PACKAGES) man-db bash-completion zsh environment-modules \
                   gfortran g++ elfutils numactl busybox-static heaptrack bubblewrap git xz-utils perl python3 \
                   musl-tools
CROSS_PACKAGES  := gcc-aarch64-linux-gnu libc6-dev-arm64-cross gcc-powerpc64le-linux-gnu libc6-dev-ppc64el-cross \
                   qemu-user
SYSTEM_PACKAGES := $(TEST_PACKAGES) qemu-system-x86 cpio kmod zstd likwid \
                   slurmctld slurmd slurm-client munge openssh-server openssh-client nftables procps time \
                   gridengine-master gridengine-exec gridengine-client default-jdk-headless mmdebstrap \
                   python3-mpi4py hpcc gromacs cmake python3-numpy libopenblas0-pthread lammps python3-petsc4py \
                   python3-pytest google-perftools eztrace otf2-tools ltrace uftrace mold
BENCH_PACKAGES  := $(SYSTEM_PACKAGES)
LINT_PACKAGES   := $(DEMO_PACKAGES) shellcheck libslurm-dev

COMMIT     := $(shell git describe --always --dirty --exclude '*' 2>/dev/null)
C_WARNINGS := -Wall -Wextra -Wshadow -Wformat=2 -Werror
C_PROGRAMS  = $(shell find examples tests -name '*.c')

# Two sockets of six cores of two hwthreads, numbered as most x86 servers are.
DEMO_TOPOLOGY := package:2 numa:1 l3:1 l2:6 core:1 pu:2(indexes=2*12:1*2)

# A site's own libraries are found at run time where pkg-config found them. Go's build cache
# does not see what pkg-config says, but does see these variables.
# Before version 4.4, make exports nothing to $(shell), so the path is passed as one quoted word.
ifdef PKG_CONFIG_PATH
RUN_PATH   := -Wl,-rpath,
shell_word  = '$(subst ','\'',$(1))'
pkg_config  = $(shell PKG_CONFIG_PATH=$(call shell_word,$(PKG_CONFIG_PATH)) pkg-config $(1) pmix hwloc)
build: export CGO_CPPFLAGS += $(call pkg_config,--cflags)
build: export CGO_LDFLAGS += $(patsubst -L%,$(RUN_PATH)%,$(call pkg_config,--libs-only-L))
endif

# The scripts read these from the environment, so that no shell parses a user's path.
export PREFIX DESTDIR MPI_LINKS

.PHONY: build plugin generate install uninstall dist demo test test-race test-mpi test-system test-slurm24 test-peers
.PHONY: bench bench-scale lint packages clean
.NOTPARALLEL: # packages must be installed before anything is built

build:
	$(GO) build -buildvcs=false -ldflags '-X gorun/internal/version.commit=$(COMMIT)' -o $(BIN)/gorun ./cmd/gorun
	scripts/build-library $(BIN)/libgorun.so

plugin:
	scripts/build-plugin $(BIN)/spank_gorun.so

generate:
	$(GO) run -buildvcs=false ./tools/generate packaging $(BUILD)/generated

install: build plugin generate
	scripts/install-files install $(BIN)/gorun $(BUILD)/generated

uninstall:
	scripts/install-files uninstall

dist: dist-packages build plugin generate
	scripts/make-dist $(BIN)/gorun $(BUILD)/generated $(DIST)

demo: demo-packages build build/hello
	$(BIN)/gorun -np 2 --map-by core --report-bindings build/hello
	$(BIN)/gorun plan --topology '$(DEMO_TOPOLOGY)' -np 2 --map-by ppr:2:node:pe=2 --cpu-set 2,3,8,9

build/hello: examples/hello.c
	mkdir -p build
	$(MPICC) -O2 -fopenmp -o $@ $<

# A suite is a folder of tests/. The system suites have the build tag "system", so ./... leaves them out.
QUICK_SUITES  := run mpi openmp wrappers containers diagnose docs plan
SYSTEM_SUITES := system cluster gridengine apps profilers observe autotune install stress
RACE_SUITES   := run mpi openmp diagnose
CONDA_SUITES  := mpi openmp containers diagnose
RACE_PACKAGES := ./launcher ./pmixbind ./internal/pmi ./internal/sys/process ./internal/observe/... \
                 ./internal/coordinator ./internal/output

LISTED   = $(QUICK_SUITES) $(SYSTEM_SUITES) peers bench internal testdata tools
UNLISTED = $(filter-out $(LISTED),$(notdir $(wildcard tests/*)))
suites   = $(patsubst %,./tests/%/...,$(1))
GO_TEST  = tests/tools/share-builds $(GO) test

# The suites come first, the longest in front, so that no core waits for a long one at the end.
test: test-packages
	$(if $(UNLISTED),$(error no target runs $(UNLISTED:%=tests/%): add it to QUICK_SUITES or SYSTEM_SUITES))
	$(GO_TEST) $(TESTFLAGS) $(call suites,$(QUICK_SUITES)) ./...

test-race: test-packages
	$(GO_TEST) -race $(TESTFLAGS) $(call suites,$(RACE_SUITES)) $(RACE_PACKAGES)

# The tag puts conda-forge's libraries in the place of Debian's. CI=true makes a missing program a failure.
test-mpi: mpi-packages
	scripts/install-mpi
	CI=true $(GO_TEST) -tags conda -count=1 $(TESTFLAGS) $(call suites,$(CONDA_SUITES))
	CI=true $(GO_TEST) -tags conda,system -count=1 -run 'WaitsInMPI|LendsItsCore' $(TESTFLAGS) ./tests/observe

# These suites run one at a time, since they keep every CPU busy or judge how busy the CPUs are.
test-system: system-packages
	$(GO_TEST) -tags system -count=1 -p 1 -timeout 20m $(TESTFLAGS) $(call suites,$(SYSTEM_SUITES))

test-slurm24: system-packages
	tests/tools/debian13 go test -tags system -count=1 -timeout 20m $(TESTFLAGS) $(call suites,cluster)

# TESTFLAGS comes last, since go test takes no package after a flag of the suite's own, such as -seed.
test-peers: system-packages
	scripts/install-mpi
	CI=true $(GO_TEST) -tags system -count=1 -timeout 2h -v ./tests/peers $(TESTFLAGS)

BENCH = $(GO) test -run '^$$' -p 1 -timeout 1h

bench: bench-packages build
	scripts/install-mpi
	$(BENCH) -bench 'True|Exec$$' -benchtime 201x ./tests/bench
	$(BENCH) -bench 'CTest' -benchtime 1x ./tests/bench
	$(BENCH) -bench 'Spawn|Messages' -benchtime 9x ./tests/bench
	$(BENCH) -bench LargeMachines/24 -benchtime 1x ./tests/bench
	$(BENCH) -bench 'Inspect|Autotune|Embedded' -benchtime 5x ./tests/bench
	$(BENCH) -bench 'Hello|ManyRanks|Output|Plan|Exec128|Idle|Summary' -benchtime 15x ./tests/bench
	$(BENCH) -bench 'Lend|TimedCalls' -benchtime 5x ./tests/bench
	$(BENCH) -bench 'Library(Process|Thread)' -benchtime 41x ./tests/bench
	$(BENCH) -bench 'Library(Printf|Numpy)|Application' -benchtime 9x ./tests/bench
	for shape in '1 2' '2 1'; do \
		GORUN=$(BIN)/gorun MPIRUN=mpirun.openmpi MPICC=mpicc.openmpi examples/compare-launchers $$shape || exit; \
	done

bench-scale: bench-packages
	scripts/install-mpi
	$(BENCH) -bench LargeMachines -benchtime 1x ./tests/bench
	$(BENCH) -bench 'Coordinator|AgentStart' -benchtime 3x ./tests/bench
	$(BENCH) -bench DirectTraffic -benchtime 1x ./tests/bench
	$(BENCH) -bench DirectNode -benchtime 7x ./tests/bench
	$(BENCH) -bench DirectStart -benchtime 21x -tags system ./tests/cluster
	$(BENCH) -bench 'Agents|Launch|Input' -benchtime 5x -tags system ./internal/coordinator ./tests/cluster
	$(BENCH) -bench Plugin -benchtime 101x -tags system ./tests/cluster
	$(BENCH) -bench Sweep -benchtime 1x -tags system ./tests/cluster

# golangci-lint caches findings by the source's content, but with its paths. Those of another checkout would be judged
# by that one's nolint comments, or by none if it is gone. So each run starts with an empty cache.
lint: export GOLANGCI_LINT_CACHE = $(abspath $(BUILD))/lint/cache
lint: lint-packages generate
	scripts/install-linter
	build/tools/golangci-lint cache clean
	CGO_CFLAGS='-O2 $(C_WARNINGS) -Wno-unused-parameter' $(GO) build ./...
	scripts/build-library $(BUILD)/lint/libgorun.so $(C_WARNINGS)
	scripts/build-plugin $(BUILD)/lint/spank_gorun.so $(C_WARNINGS) -fanalyzer
	for program in $(C_PROGRAMS); do \
		$(MPICC) -O2 -fopenmp $(C_WARNINGS) $$(pkg-config --cflags pmix) -c -o /dev/null $$program || exit; \
	done
	shellcheck .ci/run examples/compare-launchers examples/task-prolog scripts/* tests/tools/* \
		tests/testdata/ssh tests/testdata/starter tests/testdata/likwid-perfctr tests/testdata/cray/mpiexec \
		$(BUILD)/generated/gorun.bash
	build/tools/golangci-lint run
	build/tools/golangci-lint run --build-tags conda $(call suites,$(CONDA_SUITES) internal)

.PHONY: dist-packages demo-packages test-packages mpi-packages system-packages bench-packages lint-packages
packages:        PACKAGES = $(SYSTEM_PACKAGES) $(CROSS_PACKAGES) $(LINT_PACKAGES)
dist-packages:   PACKAGES = $(DIST_PACKAGES)
demo-packages:   PACKAGES = $(DEMO_PACKAGES)
test-packages:   PACKAGES = $(TEST_PACKAGES)
mpi-packages:    PACKAGES = $(TEST_PACKAGES) $(CROSS_PACKAGES)
system-packages: PACKAGES = $(SYSTEM_PACKAGES)
bench-packages:  PACKAGES = $(BENCH_PACKAGES)
lint-packages:   PACKAGES = $(LINT_PACKAGES)
packages dist-packages demo-packages test-packages mpi-packages system-packages bench-packages lint-packages:
	@scripts/install-packages $(sort $(PACKAGES))

clean:
	rm -rf bin build dist
