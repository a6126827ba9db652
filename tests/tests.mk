# Builds and runs the tests. TESTS='suite/name*' selects some of them.

UNIT_OBJECTS := $(call objects_of,$(call sources_in,tests/unit) preload/stack/eh_frame.c)
SYSTEM_OBJECTS := $(call objects_of,$(wildcard tests/system/*.c))
WHO := $(if $(filter 0,$(shell id -u)),root,user)

# Runs a test program, with a job for each CPU. The results and their times are kept as NAME.tap.
run_tests = $(1) --tap=$(abspath $(BUILD))/$(2).tap $(if $(TESTS),--filter '$(TESTS)')

$(BUILD)/unit-tests: $(UNIT_OBJECTS) $(BUILD)/collector.a
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(COLLECTOR_LIBS) -lcriterion

$(BUILD)/system-tests: $(SYSTEM_OBJECTS) $(BUILD)/collector.a | all targets
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(COLLECTOR_LIBS) -lcriterion

# The programs that the tests profile. Each gives its flags on a "// build:" line.
TARGET_CC ?= $(CC)
TARGET_FOLDERS := tests/workloads tests/builds tests/awkward tests/slow tests/targets
TARGET_HEADERS := $(wildcard $(TARGET_FOLDERS:=/*.h) include/memprof.h)
TARGET_SUFFIXES := c cpp $(if $(shell rustc --version 2>/dev/null),rs)
TARGET_SOURCES := $(wildcard $(foreach suffix,$(TARGET_SUFFIXES),$(TARGET_FOLDERS:=/*.$(suffix))))
flags_of = $(shell sed -n 's|^// build: ||p' $(1))

define target_rules
$(BUILD)/targets/%: $(1)/%.c $(TARGET_HEADERS) | $(BUILD)/targets
	$$(TARGET_CC) -o $$@ $$< $$(call flags_of,$$<) $$(TARGET_FLAGS)
$(BUILD)/targets/%: $(1)/%.cpp $(TARGET_HEADERS) | $(BUILD)/targets
	$$(CXX) -o $$@ $$< $$(call flags_of,$$<) $$(TARGET_FLAGS)
$(BUILD)/targets/%: $(1)/%.rs | $(BUILD)/targets
	MAKEFLAGS= rustc -o $$@ $$< $$(call flags_of,$$<)
endef
$(foreach folder,$(TARGET_FOLDERS),$(eval $(call target_rules,$(folder))))

$(BUILD)/targets:
	@mkdir -p $@

$(BUILD)/unit-tests: | $(LIBRARIES)
$(BUILD)/unit-tests: | $(addprefix $(BUILD)/targets/,known-accesses known-stacks known-stacks-debug-frame)
$(BUILD)/targets/known-stacks-debug-frame: tests/targets/known-stacks.c

# For tests that need its objects but not its shares: filling them takes most of a short run.
$(BUILD)/targets/three-small-structures: tests/workloads/three-structures.c | $(BUILD)/targets
	$(TARGET_CC) -o $@ $< $(call flags_of,$<) -DSHRINK=16
targets: $(BUILD)/targets/three-small-structures

targets: $(addprefix $(BUILD)/targets/,$(basename $(notdir $(TARGET_SOURCES))))

test:
	@scripts/packages install build test
	@$(MAKE) $(SUBMAKE_FLAGS) -s $(BUILD)/unit-tests $(BUILD)/system-tests
	-@$(MAKE) $(SUBMAKE_FLAGS) -s $(BUILD)/browser/installed
	$(call run_tests,$(BUILD)/unit-tests,unit)
	$(call run_tests,$(BUILD)/system-tests,system)
	@tests/list-skips $(WHO) $(BUILD)/unit.tap $(BUILD)/system.tap

test-unit: $(BUILD)/unit-tests
	$(call run_tests,$<,unit)
	@tests/list-skips $(WHO) $(BUILD)/unit.tap

test-system: $(BUILD)/system-tests
	$(call run_tests,$<,system)
	@tests/list-skips $(WHO) $(BUILD)/system.tap

test-unprivileged: $(BUILD)/system-tests
	MEMPROF_TEST_UNPRIVILEGED=1 $(call run_tests,$<,unprivileged)
	@tests/list-skips user $(BUILD)/unprivileged.tap

# One build serves the fuzzers too. Sanitizers need only line numbers, which compile faster.
SANITIZE_FLAGS := -O1 -gline-tables-only -fsanitize=address,undefined,fuzzer-no-link \
	-fno-sanitize-recover=all
SANITIZED := BUILD=$(BUILD)/sanitize CC=clang TARGET_CC='$(CC)' CFLAGS='$(SANITIZE_FLAGS)'

# Criterion ignores the exit status that reports a leak, but not an abort.
test-sanitize:
	@ASAN_OPTIONS=abort_on_error=1 $(MAKE) $(SUBMAKE_FLAGS) -s $(SANITIZED) test-unit

.PHONY: targets test test-unit test-system test-unprivileged test-sanitize
