# The library's tracer, linked into programs that check it against single-stepping.

STEPPING_OBJECTS := $(TRACER_OBJECTS) $(BUILD)/obj/x86_64_form_table.o
STEPPING_SOURCES := tests/tracer/x86_64_single_step.c tests/tracer/single_step.h
STEPPING_FLAGS := $(COMMON_FLAGS) -Ipreload -O2 -g -fPIC -fvisibility=hidden -mgeneral-regs-only \
	-Wl,-z,now

$(BUILD)/targets/steps-real-code.so: tests/tracer/x86_64_real_code.c $(STEPPING_SOURCES) \
		$(STEPPING_OBJECTS) | $(BUILD)/targets
	$(CC) $(STEPPING_FLAGS) -shared -o $@ $(filter-out %.h,$^)

$(BUILD)/targets/steps-random-code: tests/tracer/x86_64_random_code.c $(STEPPING_SOURCES) \
		$(STEPPING_OBJECTS) | $(BUILD)/targets
	$(CC) $(STEPPING_FLAGS) -o $@ $(filter-out %.h,$^) $(ARCH_LIBS)

targets: $(BUILD)/targets/steps-real-code.so $(BUILD)/targets/steps-random-code
