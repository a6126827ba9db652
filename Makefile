# make                  build build/memprof and its two libraries; installs nothing
# make demo             install missing packages, build, and profile an example
# make test             install missing packages, build, and run the unit and system tests
# make test-unprivileged  as root: run the system tests' commands as the user nobody
# make test-sanitize    run the unit tests under ASan and UBSan
# make test-numa        check the NUMA views on a two-node kernel under QEMU
# make test-old-glibc   as root: run the tarball on glibc 2.28
# make fuzz             run each fuzzer briefly
# make lint             check format, layout, clang-tidy, shellcheck and compiler warnings
# make install          honours PREFIX and DESTDIR, as does make uninstall
# make tarball          write an archive that runs from any folder, on glibc 2.28 and later
# make deb, dist, man   write a Debian package, a source archive or the man pages under build/

VERSION := 0.1.0
BUILD ?= build
PREFIX ?= /usr/local
CFLAGS ?= -O2 -g

# An architecture is a header in include/arch/, and the sources whose names start with its own.
ARCHES := $(basename $(notdir $(wildcard include/arch/*.h)))
ARCH := $(or $(filter $(ARCHES),$(firstword $(subst -, ,$(shell $(CC) -dumpmachine 2>/dev/null)))),generic)
OTHER_ARCHES := $(filter-out $(ARCH),$(ARCHES))

WARNINGS := -Wall -Wextra -Wshadow -Wformat=2 -Wstrict-prototypes -Wmissing-prototypes \
	-Wundef -Wwrite-strings -Wpointer-arith $(WERROR)
COMMON_FLAGS := -std=gnu11 -D_GNU_SOURCE -Iinclude -DMP_ARCH_HEADER='"arch/$(ARCH).h"' $(WARNINGS)

PACKAGES := glib-2.0 libdw libelf libunwind-generic sqlite3 jansson zlib libisal libzstd liblzma ncursesw
COLLECTOR_FLAGS = -Icollector -DGLIB_VERSION_MIN_REQUIRED=GLIB_VERSION_2_70 \
	-DGLIB_VERSION_MAX_ALLOWED=GLIB_VERSION_2_70 -DMP_VERSION='"$(VERSION)"' \
	$(patsubst -I%,-isystem %,$(shell pkg-config --cflags $(PACKAGES)))
-include collector/binary/arch/$(ARCH).mk
COLLECTOR_LIBS = $(shell pkg-config --libs $(PACKAGES)) $(ARCH_LIBS) -lpfm -liberty -lm -pthread

# The libraries run inside other people's programs: always optimised, and never sanitised.
PRELOAD_FLAGS := -Ipreload -O2 -fPIC -fvisibility=hidden -ftls-model=initial-exec \
	-fasynchronous-unwind-tables -fno-builtin-malloc -U_FORTIFY_SOURCE
PRELOAD_LINK_FLAGS := -shared -static-libgcc -Wl,-z,now -Wl,-z,nodelete -Wl,-z,defs \
	-Wl,-z,separate-code -Wl,--exclude-libs,ALL
unsanitised = $(filter-out -fsanitize% -fno-sanitize%,$(1))
# Some distributions link with these, which only a recent loader understands.
for_old_loaders = $(filter-out %pack-relative-relocs %mark-plt,$(1))

sources_in = $(sort $(shell find $(1) -name '*.c' $(OTHER_ARCHES:%=! -name '%_*')))
objects_of = $(patsubst %.c,$(BUILD)/obj/%.o,$(1))
MAIN_OBJECT := $(call objects_of,collector/cli/main.c)
COLLECTOR_OBJECTS := $(filter-out $(MAIN_OBJECT),$(call objects_of,$(call sources_in,collector)))
PRELOAD_OBJECTS := $(call objects_of,$(filter-out preload/try/%,$(call sources_in,preload)))
TRY_OBJECTS := $(call objects_of,$(call sources_in,preload/try) $(addprefix preload/,linkmap.c \
	loaded_object.c module_table.c own_maps.c segments.c exec/exec_calls.c exec/preload_list.c))
LIBRARIES := $(BUILD)/libmemprof.so $(BUILD)/libmemprof-try.so

# For steps that run after packages are installed, or with other flags.
SUBMAKE_FLAGS = --no-print-directory $(if $(filter -j%,$(MAKEFLAGS)),,-j$(shell nproc))

all: $(BUILD)/memprof $(LIBRARIES)

-include preload/arch/$(ARCH).mk

$(BUILD)/packages-found:
	@CC='$(CC)' CPPFLAGS='$(CPPFLAGS)' scripts/packages check build
	@mkdir -p $(@D) && touch $@

$(BUILD)/obj/%.o: %.c | $(BUILD)/packages-found
	@mkdir -p $(@D)
	$(CC) $(COMMON_FLAGS) $(COLLECTOR_FLAGS) $(CPPFLAGS) $(CFLAGS) -MMD -MP -c -o $@ $<

# Replay reads back at once what it has just stored. A vector load of two plain stores would stall.
$(BUILD)/obj/collector/record/%.o: COLLECTOR_FLAGS += -fno-tree-slp-vectorize

$(BUILD)/obj/preload/%.o: preload/%.c | $(BUILD)/packages-found
	@mkdir -p $(@D)
	$(CC) $(COMMON_FLAGS) $(CPPFLAGS) $(call unsanitised,$(CFLAGS)) $(PRELOAD_FLAGS) \
		-MMD -MP -c -o $@ $<

$(BUILD)/obj/collector/capture/schema.o: collector/capture/schema.sql

$(BUILD)/collector.a: $(COLLECTOR_OBJECTS)
	$(RM) $@
	$(AR) rcs $@ $^

$(BUILD)/memprof: $(MAIN_OBJECT) $(BUILD)/collector.a
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(COLLECTOR_LIBS)

$(BUILD)/libmemprof.so: $(PRELOAD_OBJECTS)
$(BUILD)/libmemprof-try.so: $(TRY_OBJECTS)
$(LIBRARIES):
	$(CC) $(call unsanitised,$(CFLAGS) $(call for_old_loaders,$(LDFLAGS))) $(PRELOAD_FLAGS) \
		$(PRELOAD_LINK_FLAGS) -o $@ $^

demo:
	@scripts/packages install build
	@$(MAKE) $(SUBMAKE_FLAGS) -s all $(BUILD)/targets/three-structures
	$(BUILD)/memprof run --force -o $(BUILD)/demo.memprof $(BUILD)/targets/three-structures

clean:
	$(RM) -r $(BUILD)

include scripts/install.mk
include tests/tests.mk
-include tests/tracer/$(ARCH).mk
include tests/bench/bench.mk
include tests/fuzz/fuzz.mk
include tests/numa/numa.mk
include tests/old-glibc/old-glibc.mk
include collector/report/html/html.mk
include scripts/lint.mk

.PHONY: all demo clean
.DELETE_ON_ERROR:
-include $(shell find $(BUILD)/obj -name '*.d' 2>/dev/null)
