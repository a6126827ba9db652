# Static checks. One file alone: make build/lint/collector/util/error.c.ok

C_FILES := $(shell find $(wildcard collector preload include tests scripts) \
	-name '*.[ch]' -o -name '*.cpp')
TIDY_FILES := $(filter-out %.h,$(C_FILES))
TIDY_SETTINGS := $(wildcard .clang-tidy */.clang-tidy */*/.clang-tidy)
SHELL_FILES = $(shell grep -rlE '^.!/.*\b(ba)?sh$$' .ci scripts tests) scripts/completion.bash

TIDY_FLAGS = $(COMMON_FLAGS) $(COLLECTOR_FLAGS)
$(BUILD)/lint/preload/%: TIDY_FLAGS = $(COMMON_FLAGS) $(PRELOAD_FLAGS)
$(BUILD)/lint/scripts/% $(BUILD)/lint/tests/tracer/%: TIDY_FLAGS += -Ipreload
$(BUILD)/lint/tests/bench/%.cpp.ok: TIDY_FLAGS = -std=c++17
$(TARGET_SOURCES:%=$(BUILD)/lint/%.ok): TIDY_FLAGS = \
	$(filter -std=% -D% -I% -fno-builtin -fsized-deallocation,$(call flags_of,$<))

# Most of the time goes on functions whose paths the analyser cannot exhaust. This is the budget of
# its shallow mode; ANALYZER_FLAGS= gives the deep one, which is three times that.
ANALYZER_FLAGS ?= -Xclang -analyzer-config -Xclang max-nodes=75000

# A file is checked again only when it, a header that it includes, or the settings have changed.
$(BUILD)/lint/%.ok: % $(TIDY_SETTINGS)
	@mkdir -p $(@D)
	@$(CC) $(TIDY_FLAGS) -MM -MP -MT $@ -MF $(@:.ok=.d) $<
	@clang-tidy --quiet $< -- $(TIDY_FLAGS) $(ANALYZER_FLAGS) -fno-caret-diagnostics
	@touch $@
-include $(wildcard $(TIDY_FILES:%=$(BUILD)/lint/%.d))

lint:
	@$(MAKE) $(SUBMAKE_FLAGS) -s -k -O lint-format lint-shell lint-web lint-layout lint-generic \
		lint-warnings lint-oldest-compiler lint-tidy

lint-format:
	clang-format --dry-run -Werror $(C_FILES)

lint-shell:
	shellcheck $(SHELL_FILES)

lint-layout:
	scripts/check-layout

# Nothing outside the files named for x86-64 may need them.
lint-generic:
	@$(MAKE) ARCH=generic BUILD=$(BUILD)/generic WERROR=-Werror CFLAGS=-O0 all

OLDEST_CC ?= gcc-11
lint-oldest-compiler:
	@$(MAKE) CC=$(OLDEST_CC) BUILD=$(BUILD)/oldest WERROR=-Werror CFLAGS=-O0 all

# Where every build has warnings as errors, as in CI, the main one serves.
STRICT_BUILD := $(BUILD)$(if $(WERROR),,/werror)
lint-warnings:
	@$(MAKE) BUILD=$(STRICT_BUILD) WERROR=-Werror all \
		$(addprefix $(STRICT_BUILD)/,unit-tests system-tests bench make-capture)

lint-tidy: $(TIDY_FILES:%=$(BUILD)/lint/%.ok)

format:
	clang-format -i $(C_FILES)

.PHONY: lint lint-format lint-shell lint-layout lint-generic lint-warnings lint-tidy format \
	lint-oldest-compiler
