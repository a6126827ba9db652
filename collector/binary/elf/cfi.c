#include "binary/elf/cfi.h"

#include "binary/elf/cfi_filter.h"
#include "util/hash.h"

#include <string.h>

enum { RECENT_RULE_BITS = 8 };

/* Where libunwind sees the filtered CFI. No stack can be there. */
#define TABLE_ADDRESS (UINT64_C(1) << 62)

/* libunwind exports this for remote unwinders, but does not declare it. */
#define search_unwind_table UNW_OBJ(dwarf_search_unwind_table)
int search_unwind_table(unw_addr_space_t space, unw_word_t ip, unw_dyn_info_t *table,
                        unw_proc_info_t *info, int need_unwind_info, void *cursor);

/* ---- What libunwind calls back ---- */

static int find_proc_info(unw_addr_space_t space, unw_word_t ip, unw_proc_info_t *info,
                          int need_unwind_info, void *cursor)
{
    unw_dyn_info_t table = {
        .end_ip = ip + 1,
        .format = UNW_INFO_FORMAT_IP_OFFSET,
        .u.rti = {.segbase = TABLE_ADDRESS, .table_data = TABLE_ADDRESS, .table_len = 1}};
    return search_unwind_table(space, ip, &table, info, need_unwind_info, cursor);
}

/* NOLINTBEGIN(readability-non-const-parameter): libunwind fixes the signature. */
static int get_dyn_info_list_addr(unw_addr_space_t space, unw_word_t *address, void *cursor)
{
    (void)space, (void)address, (void)cursor;
    return -UNW_ENOINFO;
}
/* NOLINTEND(readability-non-const-parameter) */

static int access_reg(unw_addr_space_t space, unw_regnum_t number, unw_word_t *value, int write,
                      void *context)
{
    (void)space;
    const struct mp_cfi_cursor *cursor = context;
    if (write || (unsigned)number > MP_PC || !(cursor->known >> number & 1))
        return -UNW_EBADREG;
    *value = cursor->registers.value[number];
    return 0;
}

/* Compilers leave a register's rule in force after the epilogue has popped it. Its slot is then
 * below the stack copy, and the register itself has the value. */
static int read_popped_slot(struct mp_cfi_cursor *cursor, unw_word_t address, unw_word_t *value)
{
    unw_save_loc_t saved;
    for (int number = 0; cursor->applied_count > 0 && number < MP_PC; number++)
        if (unw_get_save_loc(&cursor->after_first_step, number, &saved) == 0 &&
            saved.type == UNW_SLT_MEMORY && saved.u.addr == address)
            return access_reg(NULL, number, value, false, cursor);
    return -UNW_EINVAL;
}

static bool read_word(const uint8_t *bytes, size_t size, uint64_t offset, unw_word_t *value)
{
    if (offset >= size || size - offset < sizeof *value)
        return false;
    memcpy(value, bytes + offset, sizeof *value);
    return true;
}

static bool read_stack(const struct mp_cfi_cursor *cursor, uint64_t address, uint64_t *value)
{
    return read_word(cursor->stack, cursor->stack_bytes, address - cursor->stack_address, value);
}

static int access_mem(unw_addr_space_t space, unw_word_t address, unw_word_t *value, int write,
                      void *context)
{
    (void)space, (void)write; /* nothing here asks libunwind to write */
    struct mp_cfi_cursor *cursor = context;
    if (read_stack(cursor, address, value))
        return 0;
    if (read_word(cursor->table, cursor->table_bytes, address - TABLE_ADDRESS, value)) {
        cursor->has_read_table = true;
        return 0;
    }
    *value = 1;
    if (cursor->is_probe)
        return 0;
    return address < cursor->stack_address ? read_popped_slot(cursor, address, value) : -UNW_EINVAL;
}

/* All threads share it. It never changes, since libunwind's own cache is not used. */
static unw_addr_space_t get_address_space(void)
{
    static unw_addr_space_t space;
    static unw_accessors_t accessors = {.find_proc_info = find_proc_info,
                                        .get_dyn_info_list_addr = get_dyn_info_list_addr,
                                        .access_mem = access_mem,
                                        .access_reg = access_reg};
    if (g_once_init_enter(&space))
        g_once_init_leave(&space, unw_create_addr_space(&accessors, 0));
    return space;
}

/* ---- Stepping ---- */

void mp_cfi_cursor_start(struct mp_cfi_cursor *cursor, const struct mp_registers *registers,
                         uint64_t known)
{
    cursor->registers = *registers;
    cursor->known = known;
    cursor->pc = registers->value[MP_PC];
    cursor->sp = registers->value[MP_SP];
    cursor->fp = registers->value[MP_FP];
    cursor->knows_fp = known >> MP_FP & 1;
    cursor->is_probe = false;
    cursor->applied_count = cursor->deferred_count = 0;
}

static bool get_register(struct mp_cfi_cursor *cursor, int number, uint64_t *value)
{
    return unw_get_reg(&cursor->current, number, value) == 0;
}

static unw_save_loc_t get_location(struct mp_cfi_cursor *cursor, int number)
{
    unw_save_loc_t location = {.type = UNW_SLT_NONE};
    unw_get_save_loc(&cursor->current, number, &location);
    return location;
}

static bool apply_rule(struct mp_cfi_cursor *cursor, const struct mp_cfi_rule *rule)
{
    if (cursor->applied_count == 0)
        unw_init_remote(&cursor->current, get_address_space(), cursor);
    cursor->table = g_bytes_get_data(rule->table, &cursor->table_bytes);
    if (unw_apply_reg_state(&cursor->current, (void *)rule->state) <= 0)
        return false;
    if (cursor->applied_count++ == 0)
        cursor->after_first_step = cursor->current;
    return true;
}

/* libunwind takes the CFA for the caller's stack pointer, which is wrong in longjmp and setcontext.
 * It has no way to set that register, so the cursor starts again. */
static bool restore_sp(struct mp_cfi_cursor *cursor)
{
    struct mp_registers caller = {0};
    uint64_t known = 0;
    for (int number = 0; number <= MP_PC; number++)
        known |= (uint64_t)get_register(cursor, number, &caller.value[number]) << number;
    unw_save_loc_t saved = get_location(cursor, MP_SP);
    uint64_t *sp = &caller.value[MP_SP];
    if (!(saved.type == UNW_SLT_MEMORY && read_stack(cursor, saved.u.addr, sp)) &&
        !(saved.type == UNW_SLT_REG && access_reg(NULL, saved.u.regnum, sp, false, cursor) == 0))
        return false;
    mp_cfi_cursor_start(cursor, &caller, known);
    return true;
}

static bool step_with_libunwind(struct mp_cfi_cursor *cursor, const struct mp_cfi_rule *rule)
{
    for (size_t i = 0; i < cursor->deferred_count; i++)
        if (!apply_rule(cursor, cursor->deferred[i]))
            return false;
    cursor->deferred_count = 0;
    if (!apply_rule(cursor, rule))
        return false;
    if (rule->restores_sp)
        return restore_sp(cursor);
    cursor->knows_fp = get_register(cursor, MP_FP, &cursor->fp);
    return get_register(cursor, MP_PC, &cursor->pc) && get_register(cursor, MP_SP, &cursor->sp);
}

bool mp_cfi_cursor_step(struct mp_cfi_cursor *cursor, const struct mp_cfi_rule *rule)
{
    if (!rule->is_simple || cursor->deferred_count == MP_CFI_MAX_DEFERRED ||
        (rule->cfa.base == MP_FP && !cursor->knows_fp))
        return step_with_libunwind(cursor, rule);
    cursor->deferred[cursor->deferred_count++] = rule;
    uint64_t cfa = (rule->cfa.base == MP_FP ? cursor->fp : cursor->sp) + rule->cfa.offset;
    /* A slot below the stack pointer has been popped; see read_popped_slot. */
    if (rule->fp_offset && cfa + rule->fp_offset >= cursor->sp)
        cursor->knows_fp = read_stack(cursor, cfa + rule->fp_offset, &cursor->fp);
    cursor->sp = cfa;
    return read_stack(cursor, cfa + rule->pc_offset, &cursor->pc);
}

/* ---- Making and caching rules ---- */

static int copy_state(void *context, void *state, size_t size, unw_word_t start, unw_word_t end)
{
    (void)start, (void)end;
    struct mp_cfi_rule **rule = context;
    *rule = g_malloc0(sizeof **rule + size);
    memcpy((*rule)->state, state, size);
    return -UNW_ESTOPUNWIND;
}

/* False unless the register is saved in memory near the CFA. */
static bool get_slot(unw_save_loc_t location, uint64_t cfa, int32_t *offset)
{
    *offset = (int32_t)(location.u.addr - cfa);
    return location.type == UNW_SLT_MEMORY && *offset != 0 && cfa + *offset == location.u.addr;
}

static bool is_unchanged(unw_save_loc_t location, int number)
{
    return location.type == UNW_SLT_REG && location.u.regnum == number;
}

/* libunwind's state is opaque. To learn what a rule says, this applies it to a made-up frame: the
 * registers are far apart, so that the CFA shows its base, and all memory holds 1. */
static bool probe_rule(struct mp_cfi_rule *rule, struct mp_cfi_cursor *cursor)
{
    enum { SPACING_BITS = 40 };
    uint64_t *registers = cursor->registers.value, cfa, pc;
    for (int number = 0; number <= MP_PC; number++)
        registers[number] = (uint64_t)(number + 1) << SPACING_BITS;
    unw_init_remote(&cursor->current, get_address_space(), cursor);
    cursor->is_probe = true;
    cursor->has_read_table = false;
    int result = unw_apply_reg_state(&cursor->current, rule->state);
    if (result < 0 || !get_register(cursor, MP_SP, &cfa) || !get_register(cursor, MP_PC, &pc) ||
        pc == registers[MP_PC])
        return false;
    rule->is_first_frame = result == 0;
    rule->restores_sp = !is_unchanged(get_location(cursor, MP_SP), MP_SP);
    rule->cfa = (struct mp_cfa){MP_PC, (int32_t)cfa};
    uint64_t base = ((cfa - rule->cfa.offset) >> SPACING_BITS) - 1;
    if (!cursor->has_read_table && base < MP_PC && cfa == registers[base] + rule->cfa.offset)
        rule->cfa.base = (int)base;
    unw_save_loc_t fp = get_location(cursor, MP_FP);
    rule->is_simple = (rule->cfa.base == MP_SP || rule->cfa.base == MP_FP) && !rule->restores_sp &&
                      get_slot(get_location(cursor, MP_PC), cfa, &rule->pc_offset) &&
                      (is_unchanged(fp, MP_FP) || get_slot(fp, cfa, &rule->fp_offset));
    return true;
}

/* The rule borrows the table. */
static struct mp_cfi_rule *make_rule(GBytes *table, bool is_signal_frame)
{
    struct mp_cfi_rule *rule = NULL;
    struct mp_cfi_cursor cursor;
    cursor.stack_address = cursor.stack_bytes = 0;
    mp_cfi_cursor_start(&cursor, &(struct mp_registers){0}, UINT32_MAX);
    cursor.table = g_bytes_get_data(table, &cursor.table_bytes);
    unw_init_remote(&cursor.current, get_address_space(), &cursor);
    unw_reg_states_iterate(&cursor.current, copy_state, &rule);
    if (!rule || !probe_rule(rule, &cursor)) {
        g_free(rule);
        return NULL;
    }
    rule->table = table;
    rule->is_signal_frame = is_signal_frame;
    return rule;
}

/* The values are rules, or NULL where there is none. Making a rule costs libunwind four system
 * calls, so addresses with the same filtered CFI share one. */
struct rule_cache {
    struct recent_rule {
        uint64_t address; /* plus one, so that an empty entry matches no code */
        const struct mp_cfi_rule *rule;
    } recent[1 << RECENT_RULE_BITS];
    GHashTable *by_address;
    GHashTable *by_table[2]; /* these own the rules; the second has those of signal frames */
};

static void free_cache(void *pointer)
{
    struct rule_cache *cache = pointer;
    g_hash_table_unref(cache->by_address);
    g_hash_table_unref(cache->by_table[0]);
    g_hash_table_unref(cache->by_table[1]);
    g_free(cache);
}

static struct rule_cache *get_cache(struct mp_image *image)
{
    struct rule_cache *cache = mp_image_cache(image, MP_IMAGE_CFI);
    if (cache)
        return cache;
    cache = g_new0(struct rule_cache, 1);
    cache->by_address = g_hash_table_new(NULL, NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(cache->by_table); i++)
        cache->by_table[i] = g_hash_table_new_full(g_bytes_hash, g_bytes_equal,
                                                   (GDestroyNotify)g_bytes_unref, g_free);
    return mp_image_set_cache(image, MP_IMAGE_CFI, cache, free_cache);
}

static void *read_rule(struct rule_cache *cache, struct mp_image *image, uint64_t address)
{
    struct mp_fde fde;
    if (!mp_frame_table_find(image, address, &fde))
        return NULL;
    g_autoptr(GBytes) table = mp_cfi_filter(&fde, address);
    bool is_signal_frame = strchr(fde.cie.augmentation, 'S') != NULL;
    GHashTable *rules = cache->by_table[is_signal_frame];
    void *rule = NULL;
    if (table && !g_hash_table_lookup_extended(rules, table, NULL, &rule)) {
        rule = make_rule(table, is_signal_frame);
        g_hash_table_insert(rules, g_bytes_ref(table), rule);
    }
    return rule;
}

const struct mp_cfi_rule *mp_cfi_find(struct mp_image *image, uint64_t address)
{
    struct rule_cache *cache = get_cache(image);
    struct recent_rule *recent = &cache->recent[mp_hash_bits(address, RECENT_RULE_BITS)];
    if (recent->address == address + 1)
        return recent->rule;
    void *key = GSIZE_TO_POINTER(address), *rule;
    if (!g_hash_table_lookup_extended(cache->by_address, key, NULL, &rule)) {
        rule = read_rule(cache, image, address);
        g_hash_table_insert(cache->by_address, key, rule);
    }
    *recent = (struct recent_rule){address + 1, rule};
    return rule;
}

bool mp_cfi_find_cfa(struct mp_image *image, uint64_t address, struct mp_cfa *cfa)
{
    const struct mp_cfi_rule *rule = mp_cfi_find(image, address);
    if (!rule || rule->cfa.base == MP_PC)
        return false;
    *cfa = rule->cfa;
    return true;
}
