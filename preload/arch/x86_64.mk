TRY_OBJECTS += $(call objects_of,preload/arch/x86_64_frame_rule.c preload/stack/eh_frame.c)

# The tracer's table of instructions, which is made from Zydis.
PRELOAD_OBJECTS += $(BUILD)/obj/x86_64_form_table.o

$(BUILD)/make-forms: scripts/x86_64_make_forms.c preload/arch/x86_64_forms.h | $(BUILD)/packages-found
	$(CC) $(COMMON_FLAGS) $(COLLECTOR_FLAGS) -Ipreload -O2 -o $@ $< $(ARCH_LIBS) \
		$(shell pkg-config --libs glib-2.0)

$(BUILD)/x86_64_form_table.c: $(BUILD)/make-forms
	$< >$@

$(BUILD)/obj/x86_64_form_table.o: $(BUILD)/x86_64_form_table.c
	@mkdir -p $(@D)
	$(CC) $(COMMON_FLAGS) $(PRELOAD_FLAGS) -c -o $@ $<

# During a trace the vector registers hold the program's values. So this code may not use them, nor
# call libc, which does.
TRACER_OBJECTS := $(call objects_of,preload/timing/tracer.c preload/timing/shadow_memory.c \
	$(addprefix preload/arch/x86_64_,operands.c execute.c stubs.c))
$(TRACER_OBJECTS): PRELOAD_FLAGS += -mgeneral-regs-only -fno-builtin
