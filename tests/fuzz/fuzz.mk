# `make fuzz` runs each tests/fuzz/NAME.c briefly under libFuzzer, ASan and UBSan, from a fixed
# random seed. If there is a tests/fuzz/seeds/NAME.c, that program writes the first inputs into
# the folder that it is given. For a longer hunt: make fuzz FUZZERS=NAME FUZZ_RUNS=10000000

FUZZERS ?= $(basename $(notdir $(wildcard tests/fuzz/*.c)))
# Each of its inputs passes through the threads of a whole collector.
FUZZ_RUNS_wire := 15000
# Leaks are then looked for at the end only.
FUZZ_OPTIONS_wire := -detect_leaks=0
FUZZ_SEED ?= 1

fuzz:
	@$(MAKE) $(SUBMAKE_FLAGS) -s $(SANITIZED) $(FUZZERS:%=run-fuzzer-%)

$(BUILD)/fuzzer-%: $(BUILD)/obj/tests/fuzz/%.o $(BUILD)/collector.a
	$(CC) $(CFLAGS) -fsanitize=fuzzer $(LDFLAGS) -o $@ $^ $(COLLECTOR_LIBS)

$(BUILD)/seeder-%: $(BUILD)/obj/tests/fuzz/seeds/%.o $(BUILD)/obj/tests/unit/record/perf_builder.o \
		$(BUILD)/collector.a
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(COLLECTOR_LIBS)

seeder_of = $(patsubst tests/fuzz/seeds/%.c,$(BUILD)/seeder-%,$(wildcard tests/fuzz/seeds/$(1).c))

define fuzzer_rules
run-fuzzer-$(1): $(BUILD)/fuzzer-$(1) $(call seeder_of,$(1))
	$(RM) -r $(BUILD)/corpus-$(1) && mkdir $(BUILD)/corpus-$(1)
	$(if $(call seeder_of,$(1)),$(call seeder_of,$(1)) $(BUILD)/corpus-$(1))
	G_SLICE=always-malloc $$< -seed=$(FUZZ_SEED) -runs=$(or $(FUZZ_RUNS),$(FUZZ_RUNS_$(1)),200000) -timeout=20 $(FUZZ_OPTIONS_$(1)) \
		-artifact_prefix=$$<- $(BUILD)/corpus-$(1) 2>$$<.log || { tail -n 60 $$<.log; exit 1; }
	echo "fuzz $(1): $$$$(tail -n 1 $$<.log)"
.PHONY: run-fuzzer-$(1)
.SECONDARY: $(call objects_of,tests/fuzz/$(1).c tests/fuzz/seeds/$(1).c tests/unit/record/perf_builder.c)
endef
$(foreach fuzzer,$(FUZZERS),$(eval $(call fuzzer_rules,$(fuzzer))))

.PHONY: fuzz
