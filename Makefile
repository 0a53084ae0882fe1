VERSION := 0.2.0
BUILD ?= build
PREFIX ?= /usr/local
OPTIMISE ?= -O2 -flto=auto
TEST_OPTIMISE ?= -O1
FUZZ_SECONDS ?= 10
ifeq ($(MAKELEVEL),0)
MAKEFLAGS += -j$(shell nproc) --no-print-directory
endif

# Lazy, because the libraries may be installed only by the time a recipe runs.
LIBRARIES := spdlog libxxhash luajit libmd
CPPFLAGS_ALL = -I. -DMIFTAH_VERSION='"$(VERSION)"' \
  $(patsubst -I%,-isystem %,$(shell pkg-config --cflags $(LIBRARIES))) $(CPPFLAGS)
WARNINGS := -Wall -Wextra -Wshadow -Wconversion -Wno-sign-conversion -Wno-missing-field-initializers
CXXFLAGS_ALL = -std=c++23 -g1 $(WARNINGS) -fstack-protector-strong -fno-plt $(INSTRUMENT) $(CXXFLAGS)
# At link time, that warning also looks at calls that are only guesses of what a virtual one might be.
LINK = $(CXX) $(CXXFLAGS_ALL) $(OPTIMISE) $(if $(findstring -flto,$(OPTIMISE)),-Wno-maybe-uninitialized) \
  -Wl,-z,relro,-z,now,--as-needed $(LDFLAGS) $^ -o $@ \
  $(shell pkg-config --libs $(LIBRARIES) openssl) -laio
# Tells clang to use the same standard library.
GCC_LIBRARY = --gcc-install-dir=$(dir $(shell g++ -print-libgcc-file-name))

objects = $(patsubst %.cpp,$(BUILD)/objects/%.o,$(wildcard $(1)))
STORE := $(call objects,store/*.cpp store/*/*.cpp)
CORE := $(call objects,reactor/*.cpp reactor/*/*.cpp protocol/*.cpp protocol/*/*.cpp) $(STORE) $(BUILD)/cjson.a
SUPPORT := $(call objects,test/main.cpp test/support/*.cpp)
# FUZZERS=commands is a further one, which takes minutes to build.
FUZZERS := changes journal glob line resp

.PHONY: all run test test-units lint sanitize cross newest compat fuzz soak bench install deb clean help
.SECONDARY:

all: $(BUILD)/miftah $(BUILD)/countdown ## Build build/miftah and build/countdown

run: $(BUILD)/miftah ## Serve in the foreground on port 7878; ARGS= passes flags
	@exec $(BUILD)/miftah $(ARGS)

test: test-units test-server-1 test-server-2 | needs-test ## Run the doctest suites and the nc sessions
	SERVER=$(BUILD)/miftah scripts/tour.sh

test-units: $(BUILD)/unit-tests
	$<

# These mostly wait, so they run as two halves side by side. They only drive the server, so any build of them serves.
DRIVERS ?= $(BUILD)
HALF_1 := --last=120
HALF_2 := --first=121
test-server-%: all $(DRIVERS)/server-tests $(DRIVERS)/disk-shim.so
	SERVER=$(BUILD)/miftah $(DRIVERS)/server-tests --order-by=name $(HALF_$*) $(if $(SKIP),--test-suite-exclude='$(SKIP)')

sanitize: $(BUILD)/server-tests $(BUILD)/disk-shim.so ## Run the tests under ASan and UBSan; SKIP= leaves out suites
	@SANITIZED=1 $(MAKE) test BUILD=$(BUILD)/sanitize DRIVERS=$(BUILD) OPTIMISE=-Og TEST_OPTIMISE=-O0 \
	  INSTRUMENT='-fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer'

cross: $(BUILD)/cross/kernel | needs-cross ## Build for arm64, and test under its kernel in QEMU
	@test/cross/arm64.sh $(BUILD)/cross $(MAKE) $(BUILD)/cross/miftah $(BUILD)/cross/unit-tests \
	  BUILD=$(BUILD)/cross OPTIMISE=-O0 TEST_OPTIMISE=-O0
	test/cross/boot.sh $(BUILD)/cross

$(BUILD)/cross/kernel: test/cross/sysroot.sh | needs-cross
	$< $(@D)

newest: ## Run the tests with conda-forge's current fmt, spdlog and CLI11
	@test/cross/newest.sh $(MAKE) test BUILD=$(BUILD)/newest OPTIMISE=-O1

compat: $(BUILD)/miftah | needs-compat ## Compare with Valkey, and run real clients
	SERVER=$(BUILD)/miftah test/compat/run.sh $(ARGS)

fuzz: | needs-fuzz ## Run each of FUZZERS for FUZZ_SECONDS
	@$(MAKE) $(FUZZERS:%=run-fuzzer-%) BUILD=$(BUILD)/fuzz CXX='clang++-22 $(GCC_LIBRARY)' OPTIMISE=-O1 \
	  INSTRUMENT='-fsanitize=fuzzer-no-link,address,undefined -fno-sanitize-recover=all'

run-fuzzer-%: $(BUILD)/fuzz-%
	@mkdir -p $(BUILD)/corpus/$*
	$< -max_total_time=$(FUZZ_SECONDS) -timeout=10 -verbosity=0 -print_final_stats=1 \
	  -dict=test/fuzz/words.dict -artifact_prefix=$(BUILD)/ $(BUILD)/corpus/$*

soak: $(BUILD)/miftah | needs-soak ## Check ten minutes of mixed load against a model
	SERVER=$(BUILD)/miftah python3 test/soak/soak.py $(ARGS)

bench: $(BUILD)/miftah $(BUILD)/load $(BUILD)/floor $(BUILD)/slow-disk.so | needs-bench ## Measure beside the peers; ARGS=--full for the whole table
	SERVER=$(BUILD)/miftah python3 test/bench/bench.py --build $(BUILD) $(ARGS)

install: $(BUILD)/miftah ## Install under DESTDIR and PREFIX
	scripts/package/install.sh $(BUILD)/miftah '$(DESTDIR)' '$(PREFIX)'

deb: $(BUILD)/packaged | needs-deb ## Build a Debian package into build/
	scripts/package/deb.sh $(BUILD)/packaged $(VERSION) $(BUILD)

clean: ## Remove build/
	rm -rf $(BUILD)

help: ## List these targets
	@sed -n 's/^\([a-z]*\):.*## /\1\t/p' Makefile | expand -t 10

# Lint

sources = $(shell find bin reactor protocol store test scripts -name '$(1)' | sort)

lint: $(patsubst %.cpp,$(BUILD)/tidy/%.ok,$(call sources,*.cpp)) | needs-lint ## Run the linters and the type checker
	clang-format-22 --dry-run --Werror $(call sources,*.[ch]pp)
	shellcheck -x .ci/run $(call sources,*.sh)
	flake8 scripts test
	mypy --strict --cache-dir $(BUILD)/mypy $(wildcard scripts/*.py test/bench/*.py)

TIDY_FLAGS = -std=c++23 $(GCC_LIBRARY) $(CPPFLAGS_ALL)
$(BUILD)/tidy/headers.pch: scripts/precompiled.hpp | needs-lint
	@mkdir -p $(@D) && clang++-22 $(TIDY_FLAGS) -fpch-instantiate-templates -x c++-header $< -o $@

$(BUILD)/tidy/%.ok: %.cpp .clang-tidy $(call sources,*.hpp) $(BUILD)/tidy/headers.pch
	@echo clang-tidy $< && clang-tidy-22 --quiet $< -- $(TIDY_FLAGS) -include-pch $(BUILD)/tidy/headers.pch \
	  -Xclang -analyzer-config -Xclang mode=shallow 2>/dev/null
	@mkdir -p $(@D) && touch $@

# Programs

# Debian's own C++ library is older than the compiler's.
$(BUILD)/packaged: override LDFLAGS += -static-libstdc++ -static-libgcc
$(BUILD)/miftah $(BUILD)/packaged: $(filter-out %/countdown.o,$(call objects,bin/*.cpp)) $(CORE)
	$(LINK)
$(BUILD)/countdown: $(call objects,bin/countdown.cpp reactor/executor.cpp)
	$(LINK)
$(BUILD)/unit-tests: $(call objects,test/reactor/*.cpp test/protocol/*.cpp test/store/*.cpp) $(SUPPORT) $(CORE)
	$(LINK)
$(BUILD)/server-tests: $(call objects,test/server/*.cpp test/durability/*.cpp) $(SUPPORT)
	$(LINK)
$(BUILD)/load: $(call objects,test/bench/load/*.cpp)
	$(LINK)
$(BUILD)/floor: $(call objects,test/bench/floor.cpp)
	$(LINK)
$(BUILD)/fuzz-changes $(BUILD)/fuzz-journal: $(STORE)
$(BUILD)/fuzz-glob: $(call objects,protocol/commands/glob.cpp)
$(BUILD)/fuzz-line $(BUILD)/fuzz-resp: \
  $(call objects,protocol/*_parser.cpp protocol/*/*_parser.cpp protocol/text.cpp test/fuzz/few_commands.cpp)
$(BUILD)/fuzz-commands: $(CORE)
$(BUILD)/fuzz-%: $(BUILD)/objects/test/fuzz/%.o
	$(LINK) -fsanitize=fuzzer
$(BUILD)/disk-shim.so: test/durability/shim/disk_shim.cpp
$(BUILD)/slow-disk.so: test/bench/slow_disk.cpp
$(BUILD)/disk-shim.so $(BUILD)/slow-disk.so: | needs-build
	@mkdir -p $(@D)
	$(CXX) -I. -std=c++23 $(WARNINGS) -O1 -shared -fPIC $< -o $@

# lua-cjson, with these calls renamed to their stand-ins in protocol/lua/cjson.cpp.
CJSON_ARCHIVE ?= $(shell $(CXX) -print-file-name=liblua5.1-cjson.a)
CJSON_CALLS := malloc realloc free exit abort lua_tolstring
$(BUILD)/cjson.a: protocol/lua/cjson.cpp | needs-build
	@mkdir -p $(@D)
	$(shell $(CXX) -print-prog-name=objcopy) $(foreach name,$(CJSON_CALLS),--redefine-sym $(name)=cjson_$(name)) \
	  $(CJSON_ARCHIVE) $@

# A precompiled header serves one level of optimisation.
TEST_OBJECTS := $(filter-out $(call objects,test/bench/*.cpp test/fuzz/*.cpp),$(call objects,test/*.cpp test/*/*.cpp))
LEVEL = $(OPTIMISE)
HEADERS = $(BUILD)/precompiled/server
$(TEST_OBJECTS) $(BUILD)/precompiled/tests.gch: LEVEL = $(TEST_OPTIMISE)
$(TEST_OBJECTS): HEADERS = $(BUILD)/precompiled/tests
$(TEST_OBJECTS): $(BUILD)/precompiled/tests.gch

$(BUILD)/precompiled/%.gch: scripts/precompiled.hpp | needs-build
	@mkdir -p $(@D) && cp $< $(basename $@)
	@$(CXX) $(CPPFLAGS_ALL) $(CXXFLAGS_ALL) $(LEVEL) -x c++-header $< -o $@

$(BUILD)/objects/%.o: %.cpp $(BUILD)/precompiled/server.gch
	@mkdir -p $(@D) && echo '$(CXX) $<'
	@$(CXX) -include $(HEADERS) $(CPPFLAGS_ALL) $(CXXFLAGS_ALL) $(LEVEL) -MMD -MP -c $< -o $@

needs-%:
	@scripts/dependencies.sh $*

-include $(shell find $(BUILD)/objects -name '*.d' 2>/dev/null)
