# make bench: what memprof costs, as ratios from one run. BENCH='--help' lists its options.

BENCH_OBJECTS := $(call objects_of,$(filter-out %/make_capture.c,$(wildcard tests/bench/*.c)))

$(BUILD)/bench: $(BENCH_OBJECTS) $(BUILD)/collector.a
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(COLLECTOR_LIBS)

$(BUILD)/make-capture: $(call objects_of,tests/bench/make_capture.c) $(BUILD)/collector.a
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(COLLECTOR_LIBS)

bench:
	@scripts/packages install build bench
	@$(MAKE) $(SUBMAKE_FLAGS) -s all $(BUILD)/bench $(BUILD)/make-capture \
		$(addprefix $(BUILD)/targets/,churn maps bench-load advice-twins waits waits-in-more-ways \
			counts-its-pauses shows-placement \
			$(basename $(notdir $(wildcard tests/slow/*.c tests/slow/*.cpp))))
	$(BUILD)/bench $(BENCH) $(BUILD) tests/workloads

.PHONY: bench
