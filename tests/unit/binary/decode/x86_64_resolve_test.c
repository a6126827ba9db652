/* The fixtures are in tests/targets/known-accesses.c. */
#include <criterion/criterion.h>
#include <unistd.h>

#include "../tracee.h"
#include "binary/decode/data_flow.h"
#include "record/track/tracked_process.h"

enum { LOAD = MP_DIRECTION_LOAD, STORE = MP_DIRECTION_STORE };
enum { STACK = 2048 }; /* where in `table` the fixtures' stack pointer starts */

static struct tracee *tracee;

static void stop(void)
{
    g_clear_pointer(&tracee, tracee_end);
}

TestSuite(resolve, .fini = stop, .timeout = 120);

static uint64_t symbol(const char *name)
{
    return target_symbol(tracee->path, name, NULL);
}

static void start_at(const char *label)
{
    stop();
    tracee = tracee_start("known-accesses", NULL);
    tracee_run_to_trap(tracee);
    tracee_jump(tracee, symbol(label), symbol("table") + STACK);
}

static struct mp_resolved resolve(void)
{
    struct mp_resolved resolved;
    tracee->snapshot.stack_bytes = 256; /* a longer copy would hold the other variables */
    mp_resolve(&tracee->snapshot, &resolved);
    return resolved;
}

static struct mp_resolved sample_from(const char *start, const char *fixture)
{
    start_at(start);
    g_autofree char *label = g_strconcat(fixture, "_sample", NULL);
    for (uint64_t goal = symbol(label); tracee->snapshot.registers.value[MP_RIP] != goal;)
        tracee_step(tracee);
    return resolve();
}

static struct mp_resolved sample(const char *fixture)
{
    return sample_from(fixture, fixture);
}

static struct mp_access expect(const char *fixture, enum mp_resolution resolution,
                               const char *variable, int offset)
{
    struct mp_access access = sample(fixture).access;
    cr_expect_eq(access.resolution, resolution, "%s: resolution %d, reason %d", fixture,
                 access.resolution, access.reason);
    cr_expect_eq(access.address, symbol(variable) + offset, "%s: %s%+ld", fixture, variable,
                 (long)(access.address - symbol(variable)));
    return access;
}

static struct mp_access expect_exact(const char *fixture, int offset, int size, int direction)
{
    struct mp_access access = expect(fixture, MP_RESOLUTION_EXACT, "table", offset);
    cr_expect_eq(access.size_bytes, size, "%s: size %d", fixture, access.size_bytes);
    cr_expect_eq(access.direction, direction, "%s: direction %d", fixture, access.direction);
    return access;
}

static void expect_compute(const char *fixture)
{
    struct mp_access access = sample(fixture).access;
    cr_expect_eq(access.resolution, MP_RESOLUTION_COMPUTE, "%s: resolution %d, reason %d", fixture,
                 access.resolution, access.reason);
}

static void expect_reason(const char *what, struct mp_resolved resolved, enum mp_reason reason)
{
    cr_expect(
        resolved.access.resolution == MP_RESOLUTION_UNKNOWN && resolved.access.reason == reason,
        "%s: resolution %d, reason %d", what, resolved.access.resolution, resolved.access.reason);
}

static void expect_unknown(const char *fixture, enum mp_reason reason)
{
    expect_reason(fixture, sample(fixture), reason);
}

Test(resolve, intact_registers_give_the_exact_address)
{
    struct mp_access access = expect_exact("load", 24, 4, LOAD);
    cr_expect(access.base_register == MP_RDI && access.displacement == 8 && !access.locked);
    cr_expect_eq(resolve().instruction, symbol("load_sample") - 4);
    expect_exact("store", 6, 2, STORE);
    expect_exact("update", 16, 8, LOAD | STORE);
    expect_exact("vector", 32, 16, LOAD);
    expect_exact("relative", 12, 4, LOAD);
    expect_exact("narrow", 8, 4, LOAD);
}

Test(resolve, atomic_accesses_are_marked_locked)
{
    cr_expect(expect_exact("locked", 4, 4, LOAD | STORE).locked);
    cr_expect(expect_exact("exchange", 8, 8, LOAD | STORE).locked);
}

Test(resolve, a_thread_local_operand_needs_the_thread_pointer)
{
    struct mp_access access = sample("thread_local").access;
    uint64_t bias, distance, size;
    struct mp_image *image = tracee->snapshot.find_image(tracee, symbol("main"), &bias);
    cr_assert(mp_arch_tls_block(image, &distance, &size));
    cr_expect_eq(access.resolution, MP_RESOLUTION_EXACT);
    cr_expect_eq(access.address, tracee->snapshot.thread_pointer - distance + symbol("counter"));
    tracee->snapshot.thread_pointer = 0;
    expect_reason("thread_local", resolve(), MP_REASON_NO_THREAD_POINTER);
}

Test(resolve, implicit_stack_accesses_are_found)
{
    expect_exact("pushes", STACK - 8, 8, STORE);
    expect_exact("pops", STACK, 8, LOAD);
    expect_exact("pushes_memory", STACK + 16, 8, LOAD);
    expect_exact("leaves", STACK + 64, 8, LOAD);
    expect_exact("returns", STACK - 8, 8, LOAD);
}

Test(resolve, a_function_entry_is_traced_through_the_return_address)
{
    expect_exact("calls", STACK - 8, 8, STORE);
    cr_expect_eq(resolve().instruction, symbol("calls_sample"));
    expect_exact("calls_slot", 40, 8, LOAD);
    expect_exact("calls_stub", 48, 8, LOAD);
    expect_compute("tail_calls");
    expect_unknown("enters_unseen", MP_REASON_SEVERAL_PATHS);
}

Test(resolve, a_sample_lands_on_a_repeated_instruction)
{
    expect_exact("fills", 64, 8, STORE);
    expect_compute("fills_nothing");
}

Test(resolve, a_finished_string_instruction_has_moved_its_pointer)
{
    expect_exact("filled", 80, 8, STORE);
    expect_exact("filled_some", 80, 8, STORE);
    expect_compute("filled_nothing");
    expect_unknown("filled_perhaps", MP_REASON_REGISTERS_LOST);
    expect_exact("loads_string", 64, 4, LOAD);
    expect_exact("loads_downwards", 64, 4, LOAD);
}

Test(resolve, instructions_that_wait_on_no_data_are_compute)
{
    expect_compute("adds");
    cr_expect_not(resolve().after_system_call);
    expect_compute("takes_address");
    expect_compute("pads");
    expect_compute("prefetches");
    expect_compute("calls_kernel");
    cr_expect(resolve().after_system_call);
}

Test(resolve, an_overwritten_register_is_recovered_from_what_came_before)
{
    expect_exact("copied", 24, 8, LOAD);
    expect_exact("copied_away", 24, 8, LOAD);
    expect_exact("hashed", 24, 8, LOAD);
    expect_exact("spilled", 24, 8, LOAD);
    expect_unknown("spill_overwritten", MP_REASON_REGISTERS_LOST);
}

Test(resolve, an_overwritten_index_leaves_the_block)
{
    expect("index_lost", MP_RESOLUTION_OBJECT, "table", 0);
    expect("index_less_one", MP_RESOLUTION_OBJECT, "table", 0);
    expect("index_of_global", MP_RESOLUTION_OBJECT, "table", 0);
    expect("roles_swapped", MP_RESOLUTION_OBJECT, "table", 0);
    expect("base_outside", MP_RESOLUTION_OBJECT, "table", 77 * 8 - 64);
}

Test(resolve, a_base_that_may_lie_outside_the_block_names_none)
{
    expect_unknown("index_folded", MP_REASON_REGISTERS_LOST);
    expect_unknown("index_negated", MP_REASON_REGISTERS_LOST);
    expect_unknown("roles_unclear", MP_REASON_REGISTERS_LOST);
    expect_unknown("base_unmapped", MP_REASON_REGISTERS_LOST);
}

Test(resolve, an_overwritten_base_is_estimated)
{
    expect("walks", MP_RESOLUTION_ESTIMATED, "ring", 16 + 8);
    expect("chains", MP_RESOLUTION_ESTIMATED, "ring", 16 + 8);
    expect_unknown("walks_off", MP_REASON_REGISTERS_LOST);
    expect_unknown("base_lost", MP_REASON_REGISTERS_LOST);
}

static void overwrite(uint64_t address, uint64_t value)
{
    cr_assert_eq(pwrite(tracee->memory, &value, sizeof value, (off_t)address), sizeof value);
}

Test(resolve, the_red_zone_is_read_only_while_its_function_runs)
{
    expect("red_zone", MP_RESOLUTION_ESTIMATED, "ring", 16 + 8);
    overwrite(tracee->snapshot.registers.value[MP_RSP], symbol("main"));
    expect_reason("red_zone", resolve(), MP_REASON_REGISTERS_LOST);
}

Test(resolve, a_pointer_that_has_changed_since_gives_no_estimate)
{
    sample("chains");
    overwrite(symbol("head"), symbol("ring"));
    expect_reason("chains", resolve(), MP_REASON_REGISTERS_LOST);
}

static void ignore_block(void *context, const struct mp_live_block *block)
{
    (void)context, (void)block;
}

/* The resolution that is left where these two blocks make up the heap. */
static int check_against(struct mp_resolved resolved, struct mp_live_block one,
                         struct mp_live_block other)
{
    struct mp_blocks *blocks = mp_blocks_open();
    mp_blocks_add(blocks, &one, ignore_block, NULL);
    mp_blocks_add(blocks, &other, ignore_block, NULL);
    mp_check_against_witness(blocks, &resolved);
    mp_blocks_close(blocks);
    return resolved.access.resolution;
}

Test(resolve, a_walk_over_several_kinds_of_block_names_none)
{
    struct mp_resolved resolved = sample("walks");
    struct mp_live_block next = {symbol("ring") + 16, 16, .site = 1};
    struct mp_live_block after = {symbol("ring") + 32, 16, .site = 1};
    cr_expect_eq(check_against(resolved, next, after), MP_RESOLUTION_ESTIMATED);
    after = (struct mp_live_block){after.start, 48, .site = 2};
    cr_expect_eq(check_against(resolved, next, after), MP_RESOLUTION_UNKNOWN);
}

Test(resolve, a_base_in_a_neighbouring_block_does_not_name_it)
{
    struct mp_resolved resolved = sample("biased");
    uint64_t table = symbol("table");
    struct mp_live_block before = {table - 128, 128, .site = 1}, own = {table, 4096, .site = 2};
    cr_expect_eq(check_against(resolved, before, own), MP_RESOLUTION_UNKNOWN);
    before.size = 16;
    own = (struct mp_live_block){table - 96, 4096, .site = 2};
    cr_expect_eq(check_against(resolved, before, own), MP_RESOLUTION_OBJECT);
}

Test(resolve, a_list_walk_is_estimated_after_the_process_has_gone)
{
    sample("walks");
    close(tracee->memory);
    tracee->memory = -1;
    cr_expect_eq(resolve().access.address, symbol("ring") + 16 + 8);
}

Test(resolve, a_fused_compare_and_branch_waits_on_the_compare)
{
    expect_exact("fused", 24, 8, LOAD);
    expect_exact("fused_taken", 24, 8, LOAD);
    expect_exact("after_padding", 0, 8, LOAD);
}

Test(resolve, registers_and_flags_rule_out_predecessors)
{
    expect_exact("flags_deny_jump", 8, 4, LOAD);
    expect_compute("flags_deny_fall");
    expect_exact("value_denies_jump", 24, 4, LOAD);
    expect_exact("load_not_jump", 0, 4, LOAD);
    expect("jump_table", MP_RESOLUTION_EXACT, "cases", 8);
}

Test(resolve, predecessors_must_agree)
{
    expect_compute("paths_agree");
    expect_unknown("paths_differ", MP_REASON_SEVERAL_PATHS);
    expect_unknown("jump_or_load", MP_REASON_SEVERAL_PATHS);
    expect_unknown("from_cold_part", MP_REASON_SEVERAL_PATHS);
    expect_unknown("enters_at_side", MP_REASON_SEVERAL_PATHS);
}

Test(resolve, a_predecessor_is_ruled_out_if_every_path_to_it_is)
{
    expect_exact("counts_inline", 0, 4, LOAD | STORE);
    expect_compute("skips_inline");
    expect_compute("skips_by_stack");
}

Test(resolve, paths_are_retraced_through_leaf_functions)
{
    const char *counting[] = {"counts",          "counts_later",  "counts_by_frame",
                              "counts_by_cases", "counts_by_r11", "counts_by_stub"};
    for (size_t i = 0; i < G_N_ELEMENTS(counting); i++)
        expect_exact(counting[i], 0, 4, LOAD | STORE);
    expect_compute("skips");
    expect_compute("skips_by_stub");
}

Test(resolve, a_path_that_is_not_disproved_stays_possible)
{
    const char *fixtures[] = {
        "kind_may_change",      "one_return_differs",   "callee_may_leave",
        "callee_returns_twice", "callee_may_switch",    "callee_enters_kernel",
        "callee_may_change",    "loader_may_overwrite", "path_too_long"};
    for (size_t i = 0; i < G_N_ELEMENTS(fixtures); i++)
        expect_unknown(fixtures[i], MP_REASON_SEVERAL_PATHS);
}

Test(resolve, a_stub_is_not_followed_after_the_process_has_gone)
{
    sample("counts_by_stub");
    close(tracee->memory);
    tracee->memory = -1;
    expect_reason("counts_by_stub", resolve(), MP_REASON_SEVERAL_PATHS);
}

Test(resolve, a_hidden_way_in_is_not_taken_for_a_visible_one)
{
    expect_unknown("by_table", MP_REASON_SEVERAL_PATHS);
    expect_unknown("by_unseen_table", MP_REASON_SEVERAL_PATHS);
    expect_reason("by_landing_pad", sample_from("by_landing_pad_start", "by_landing_pad"),
                  MP_REASON_SEVERAL_PATHS);
    expect_reason("by_neighbour", sample_from("by_neighbour_start", "by_neighbour"),
                  MP_REASON_SEVERAL_PATHS);
}

static uint64_t factor_at(const char *label)
{
    uint64_t bias;
    struct mp_mapped_instruction site;
    struct mp_image *image = tracee->snapshot.find_image(tracee, symbol(label), &bias);
    cr_assert(mp_data_flow_site(image, symbol(label), &site));
    return mp_data_flow_factor(&site, MP_RAX);
}

Test(resolve, a_mask_or_a_doubling_gives_an_index_its_factor)
{
    start_at("masked");
    cr_expect_eq(factor_at("masked_sample"), 256);
    cr_expect_eq(factor_at("doubled_sample"), 6);
    cr_expect_eq(factor_at("summed_sample"), 1);
    cr_expect_eq(factor_at("masked_by_register_sample"), 1);
}

Test(resolve, a_gather_has_no_one_address)
{
    start_at("gathers_sample");
    expect_reason("gathers", resolve(), MP_REASON_VECTOR_ADDRESS);
}

Test(resolve, code_without_bounds_is_decoded_only_where_all_starts_agree)
{
    expect_exact("bare", 8, 4, LOAD);
    expect_unknown("two_readings", MP_REASON_NO_FUNCTION_START);
}

static struct mp_image *find_no_image(void *process, uint64_t address, uint64_t *bias)
{
    (void)process, (void)address, (void)bias;
    return NULL;
}

Test(resolve, generated_code_is_read_afresh_for_each_sample)
{
    sample("bare");
    tracee->snapshot.find_image = find_no_image;
    cr_expect_eq(resolve().access.address, symbol("table") + 8);
    uint8_t displacement = 40;
    cr_assert_eq(pwrite(tracee->memory, &displacement, 1, (off_t)symbol("bare_sample") - 1), 1);
    cr_expect_eq(resolve().access.address, symbol("table") + 40);
    tracee->snapshot.registers.value[MP_RIP] = 0x20000;
    expect_reason("unmapped", resolve(), MP_REASON_NO_CODE);
}

Test(resolve, a_hardware_sample_gains_what_it_lacks)
{
    start_at("locked");
    struct mp_access access = {.size_bytes = 2, .base_register = MP_NO_REGISTER};
    mp_describe_access(&tracee->snapshot, symbol("adds"), &access);
    cr_expect(access.direction == 0 && access.base_register == MP_NO_REGISTER);
    mp_describe_access(&tracee->snapshot, symbol("locked") + 5, &access);
    cr_expect(access.size_bytes == 2 && access.direction == (LOAD | STORE) && access.locked);
    cr_expect(access.base_register == MP_RDI && access.displacement == 4);
}
