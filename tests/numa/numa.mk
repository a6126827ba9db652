# make test-numa: records on a real kernel with two emulated nodes, then checks the captures here.

$(BUILD)/targets/numa-patterns: tests/numa/patterns.c | $(BUILD)/targets
	$(CC) -O2 -g -D_GNU_SOURCE -pthread -o $@ $<
$(BUILD)/targets/numa-patterns-small: tests/numa/patterns.c | $(BUILD)/targets
	$(CC) -O2 -g -D_GNU_SOURCE -DTABLE_MIB=4 -pthread -o $@ $<
targets: $(BUILD)/targets/numa-patterns $(BUILD)/targets/numa-patterns-small

NUMA_OBJECTS := $(call objects_of,$(wildcard tests/numa/*_test.c)) \
	$(filter-out %_test.o,$(SYSTEM_OBJECTS)) $(BUILD)/collector.a

$(BUILD)/numa-tests: $(NUMA_OBJECTS) | all $(addprefix $(BUILD)/targets/,numa-patterns filters-syscalls)
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(COLLECTOR_LIBS) -lcriterion

test-numa:
	@scripts/packages install build numa
	@$(MAKE) $(SUBMAKE_FLAGS) -s $(BUILD)/numa-tests
	tests/numa/boot $(BUILD)
	$(call run_tests,$(BUILD)/numa-tests,numa)
	@tests/list-skips $(WHO) $(BUILD)/numa.tap

.PHONY: test-numa
