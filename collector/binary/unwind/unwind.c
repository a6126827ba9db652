#include "binary/unwind/unwind.h"

#include "binary/decode/instruction.h"
#include "binary/elf/bounds.h"
#include "binary/elf/cfi.h"
#include "language/language.h"

enum {
    /* Start-up code without CFI, such as the dynamic loader's, is shorter than this. */
    ENTRY_CODE_BYTES = 96,
    LOOKAHEAD_BYTES = 128,
    TRAMPOLINE_BYTES = 16,
    MAX_CALL_BYTES = 8,
};

struct stack_walk {
    const struct mp_snapshot *snapshot;
    bool was_interrupted; /* the PC is the next instruction to run, not a return address */
    struct mp_cfi_cursor cursor;
};

static uint64_t code_address(const struct stack_walk *walk)
{
    return walk->cursor.pc - !walk->was_interrupted;
}

static const struct mp_cfi_rule *rule_in(struct mp_image *image, uint64_t link_address)
{
    return image && mp_image_is_decodable(image) ? mp_cfi_find(image, link_address) : NULL;
}

bool mp_is_signal_frame(const struct mp_snapshot *snapshot, uint64_t address)
{
    uint64_t bias = 0;
    struct mp_image *image = snapshot->find_image(snapshot->process, address, &bias);
    const struct mp_cfi_rule *rule = rule_in(image, address - bias);
    return rule && rule->is_signal_frame;
}

static bool step_by_rule(struct stack_walk *walk, const struct mp_cfi_rule *rule)
{
    /* The stack must shrink, except past a handler's own stack or in vfork, which pops its
     * return address into a register. */
    uint64_t least_sp = rule->is_signal_frame ? 0 : walk->cursor.sp + !walk->was_interrupted;
    walk->was_interrupted = rule->is_signal_frame;
    return mp_cfi_cursor_step(&walk->cursor, rule) && walk->cursor.sp >= least_sp;
}

/* ---- Code without CFI. libunwind would guess here too, but without checking its guess. ---- */

/* Whether the frame is the entry point's own, with the zero frame pointer that the ABI asks for. */
static bool is_entry_frame(const struct stack_walk *walk)
{
    uint64_t bias, address = code_address(walk);
    struct mp_image *image = walk->snapshot->find_image(walk->snapshot->process, address, &bias);
    uint64_t entry = image ? mp_image_header(image)->e_entry : 0;
    return entry != 0 && address - bias - entry < ENTRY_CODE_BYTES && walk->cursor.knows_fp &&
           walk->cursor.fp == 0 &&
           mp_bounds_function(image, address - bias) == mp_bounds_function(image, entry);
}

/* Returns how many bytes there were to read. */
static size_t read_code(const struct mp_snapshot *snapshot, uint64_t address, uint8_t *bytes,
                        size_t size)
{
    uint64_t bias;
    struct mp_image *image = snapshot->find_image(snapshot->process, address, &bias);
    if (image)
        return mp_image_read(image, address - bias, bytes, size);
    if (snapshot->read_later(snapshot->process, address, bytes, size))
        return size;
    size = MIN(size, MP_CODE_PAGE_BYTES - address % MP_CODE_PAGE_BYTES);
    return snapshot->read_later(snapshot->process, address, bytes, size) ? size : 0;
}

/* Without CFI a return address is a guess. It counts only if a call ends there. */
static bool is_return_address(const struct mp_snapshot *snapshot, uint64_t address)
{
    uint8_t bytes[MAX_CALL_BYTES];
    return mp_is_user_address(address) &&
           (mp_is_signal_frame(snapshot, address - 1) ||
            mp_language_returns_without_call(snapshot, address) ||
            (read_code(snapshot, address - sizeof bytes, bytes, sizeof bytes) == sizeof bytes &&
             mp_instruction_call_ends(bytes, sizeof bytes)));
}

/* CPython names each Python function by a few generated instructions that only make one call, and
 * keep no frame pointer. */
static bool is_trampoline(const struct mp_snapshot *snapshot, uint64_t address)
{
    uint64_t start, end;
    return snapshot->find_generated &&
           snapshot->find_generated(snapshot->process, address, &start, &end) &&
           end - start <= TRAMPOLINE_BYTES;
}

/* In a leaf, a prologue or an epilogue the frame pointer is the caller's, and following it would
 * skip the caller. So the code is read first, wherever the frame may be one of those. */
static bool guess_layout(const struct stack_walk *walk, struct mp_frame_layout *layout)
{
    uint8_t code[LOOKAHEAD_BYTES];
    return ((walk->was_interrupted || is_trampoline(walk->snapshot, code_address(walk))) &&
            mp_arch_frame_from_code(code,
                                    read_code(walk->snapshot, walk->cursor.pc, code, sizeof code),
                                    walk->cursor.sp, layout)) ||
           (walk->cursor.fp >= walk->cursor.sp &&
            mp_arch_frame_from_pointer(walk->cursor.fp, layout));
}

static void restart_at_caller(struct stack_walk *walk, uint64_t pc, uint64_t sp, uint64_t fp)
{
    struct mp_registers caller = {.value = {[MP_PC] = pc, [MP_SP] = sp, [MP_FP] = fp}};
    walk->was_interrupted = false;
    mp_cfi_cursor_start(&walk->cursor, &caller,
                        MP_REGISTER_BIT(MP_PC) | MP_REGISTER_BIT(MP_SP) | MP_REGISTER_BIT(MP_FP));
}

static bool step_without_rule(struct stack_walk *walk)
{
    uint64_t pc, fp = walk->cursor.fp;
    struct mp_frame_layout layout;
    if (!walk->cursor.knows_fp || !guess_layout(walk, &layout) ||
        (layout.fp_slot &&
         !mp_snapshot_read_stack(walk->snapshot, layout.fp_slot, &fp, sizeof fp)) ||
        !mp_snapshot_read_stack(walk->snapshot, layout.return_slot, &pc, sizeof pc) ||
        !is_return_address(walk->snapshot, pc))
        return false;
    restart_at_caller(walk, pc, layout.caller_sp, fp);
    return true;
}

/* Leaves the current frame, and any further ones that a run time's own tables describe. */
static bool step(struct stack_walk *walk, struct mp_runtime_walk *frames)
{
    const struct mp_snapshot *snapshot = walk->snapshot;
    uint64_t address = code_address(walk);
    frames->image = snapshot->find_image(snapshot->process, address, &frames->bias);
    frames->pc = walk->cursor.pc;
    frames->sp = walk->cursor.sp;
    frames->fp = walk->cursor.knows_fp ? walk->cursor.fp : 0;
    frames->was_interrupted = walk->was_interrupted;
    if (frames->image && mp_language_unwind(frames)) {
        restart_at_caller(walk, frames->pc, frames->sp, frames->fp);
        return is_return_address(snapshot, frames->pc);
    }
    const struct mp_cfi_rule *rule = rule_in(frames->image, address - frames->bias);
    frames->complete = rule ? rule->is_first_frame : is_entry_frame(walk);
    return !frames->complete && (rule ? step_by_rule(walk, rule) : step_without_rule(walk)) &&
           mp_is_user_address(walk->cursor.pc);
}

size_t mp_unwind(const struct mp_snapshot *snapshot, uint64_t *addresses, size_t capacity,
                 bool *complete)
{
    struct stack_walk walk; /* not cleared, since the cursor is large */
    walk.snapshot = snapshot;
    walk.cursor.stack_address = snapshot->registers.value[MP_SP];
    walk.was_interrupted = true;
    walk.cursor.stack = snapshot->stack;
    walk.cursor.stack_bytes = snapshot->stack_bytes;
    mp_cfi_cursor_start(&walk.cursor, &snapshot->registers, UINT64_MAX);
    struct mp_runtime_walk frames = {
        .snapshot = snapshot, .addresses = addresses, .capacity = capacity};
    while (frames.count < capacity) {
        addresses[frames.count++] = code_address(&walk);
        if (!MP_ARCH_HAS_REGISTERS || !step(&walk, &frames))
            break;
    }
    *complete = frames.complete;
    return frames.count;
}
