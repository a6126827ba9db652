# make test-old-glibc: the tarball, in a root that has only glibc 2.28. It takes root and micromamba.

OLD := $(BUILD)/old-glibc
OLD_TOOLS := $(abspath $(OLD))/toolchain/bin/x86_64-conda-linux-gnu
OLD_FLAGS := -include tests/old-glibc/newer_calls.h -Wl,--as-needed -lpthread -ldl -lrt
OLD_TARGETS := $(basename $(notdir $(wildcard tests/awkward/*.c* tests/targets/plugin-*))) \
	asks-for-functions holds-loader-lock loads-plugins one-witness shows-placement strains-hooks \
	three-structures uses-header
OLD_TESTS := $(or $(TESTS),@(awkward/*|try_awkward/*|old_glibc/*|accuracy/three_structures_*|$\
	api/*_with_@(timer|signal)|rules/*@(their_library|plugin|cpp_loaded|loaders_lock|coroutine|allocate_inside|jump)*|try_changes/pool_@(packs|follows)*))

$(OLD)/made: tests/old-glibc/make-root
	$< $(@D)
	@touch $@

$(BUILD)/old-glibc-tests: $(call objects_of,$(wildcard tests/old-glibc/*.c)) $(SYSTEM_OBJECTS) \
		$(BUILD)/collector.a
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(COLLECTOR_LIBS) -lcriterion

run_in_old_root = $(call run_tests,tests/old-glibc/run $(OLD)/root $(OLD)/targets $(TARBALL) \
	$(BUILD)/old-glibc-tests,$(1)) --filter '$(OLD_TESTS)'

test-old-glibc:
	@scripts/packages install build test tarball old-glibc
	@$(MAKE) $(SUBMAKE_FLAGS) -s $(OLD)/made tarball $(BUILD)/old-glibc-tests
	@$(MAKE) $(SUBMAKE_FLAGS) -s BUILD=$(OLD) TARGET_CC=$(OLD_TOOLS)-gcc CXX=$(OLD_TOOLS)-g++ \
		TARGET_FLAGS='$(OLD_FLAGS)' $(OLD_TARGETS:%=$(OLD)/targets/%)
	$(call run_in_old_root,old-glibc)
	MEMPROF_TEST_UNPRIVILEGED=1 $(call run_in_old_root,old-glibc-unprivileged)
	@tests/list-skips root $(BUILD)/old-glibc.tap
	@tests/list-skips user $(BUILD)/old-glibc-unprivileged.tap

.PHONY: test-old-glibc
