# Builds and runs the tests. TESTS='suite/name*' selects some of them.

UNIT_OBJECTS := $(call objects_of,$(call sources_in,tests/unit))
SYSTEM_OBJECTS := $(call objects_of,$(wildcard tests/system/*.c))
TEST_FLAGS = $(if $(TESTS),--filter '$(TESTS)')

$(BUILD)/unit-tests: $(UNIT_OBJECTS) $(BUILD)/collector.a
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(COLLECTOR_LIBS) -lcriterion

$(BUILD)/system-tests: $(SYSTEM_OBJECTS) $(BUILD)/collector.a | all targets
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(COLLECTOR_LIBS) -lcriterion

# The programs that the tests profile. Each gives its flags on a "// build:" line.
TARGET_FOLDERS := tests/workloads tests/awkward tests/targets
TARGET_HEADERS := $(wildcard $(TARGET_FOLDERS:=/*.h) include/memprof.h)
TARGET_SUFFIXES := c cpp $(if $(shell rustc --version 2>/dev/null),rs)
TARGET_SOURCES := $(wildcard $(foreach suffix,$(TARGET_SUFFIXES),$(TARGET_FOLDERS:=/*.$(suffix))))
flags_of = $(shell sed -n 's|^// build: ||p' $(1))

define target_rules
$(BUILD)/targets/%: $(1)/%.c $(TARGET_HEADERS) | $(BUILD)/targets
	$$(CC) -o $$@ $$< $$(call flags_of,$$<)
$(BUILD)/targets/%: $(1)/%.cpp $(TARGET_HEADERS) | $(BUILD)/targets
	$$(CXX) -o $$@ $$< $$(call flags_of,$$<)
$(BUILD)/targets/%: $(1)/%.rs | $(BUILD)/targets
	MAKEFLAGS= rustc -o $$@ $$< $$(call flags_of,$$<)
endef
$(foreach folder,$(TARGET_FOLDERS),$(eval $(call target_rules,$(folder))))

$(BUILD)/targets:
	@mkdir -p $@

$(BUILD)/unit-tests: | $(LIBRARY)
$(BUILD)/unit-tests: | $(addprefix $(BUILD)/targets/,known-accesses known-stacks known-stacks-debug-frame)
$(BUILD)/targets/known-stacks-debug-frame: tests/targets/known-stacks.c

targets: $(addprefix $(BUILD)/targets/,$(basename $(notdir $(TARGET_SOURCES))))

test:
	@scripts/packages install build test
	@$(MAKE) $(SUBMAKE_FLAGS) -s $(BUILD)/unit-tests $(BUILD)/system-tests
	@$(MAKE) --no-print-directory test-unit
	@$(MAKE) --no-print-directory test-system

test-unit: $(BUILD)/unit-tests
	$< $(TEST_FLAGS)

# One at a time: these tests measure shares of CPU time, and count lost samples.
# Criterion gives the reason for a skip only when it is verbose.
test-system: $(BUILD)/system-tests
	$< --jobs 1 --verbose $(TEST_FLAGS)

test-unprivileged: $(BUILD)/system-tests
	MEMPROF_TEST_UNPRIVILEGED=1 $< --jobs 1 --verbose $(TEST_FLAGS)

SANITIZE_FLAGS := -O1 -g -fsanitize=address,undefined -fno-sanitize-recover=all

# Criterion ignores the exit status that reports a leak, but not an abort.
test-sanitize:
	@ASAN_OPTIONS=abort_on_error=1 $(MAKE) $(SUBMAKE_FLAGS) -s \
		BUILD=$(BUILD)/sanitize CFLAGS='$(SANITIZE_FLAGS)' test-unit

.PHONY: targets test test-unit test-system test-unprivileged test-sanitize
