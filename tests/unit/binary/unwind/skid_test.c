/* Steps through real code, and makes for each access the sample that the kernel would write if the
 * interrupt came a number of instructions later. */
#include <criterion/criterion.h>

#include "../tracee.h"
#include "binary/decode/instruction.h"
#include "binary/elf/bounds.h"
#include "binary/unwind/skid.h"
#include "binary/unwind/unwind.h"

#include <unistd.h>

enum { MAX_DEPTH = 32, STEPS = 20000, HISTORY = 64, COPY_BYTES = 8192 };

static const struct {
    size_t instructions;
    long percent_right;
} skids[] = {{1, 90}, {3, 90}, {10, 80}, {30, 65}};

enum hardware { IBS, PEBS, HARDWARE_COUNT };

/* The thread before one instruction. */
struct moment {
    struct mp_registers registers;
    uint64_t frames[MAX_DEPTH];
    size_t depth;
    bool is_access;
};

struct tally {
    long right, cut, wrong_call, wrong_function;
};

static struct moment observe(const struct mp_snapshot *snapshot)
{
    struct moment moment = {.registers = snapshot->registers};
    bool complete;
    moment.depth = mp_unwind(snapshot, moment.frames, MAX_DEPTH, &complete);
    uint8_t bytes[MP_MAX_INSTRUCTION_BYTES];
    struct mp_instruction instruction;
    moment.is_access =
        complete &&
        snapshot->read_later(snapshot->process, moment.frames[0], bytes, sizeof bytes) &&
        mp_instruction_decode(bytes, sizeof bytes, 0, &instruction) && instruction.memory.direction;
    return moment;
}

static bool is_same_function(const struct mp_snapshot *snapshot, uint64_t left, uint64_t right)
{
    uint64_t bias;
    struct mp_image *image = snapshot->find_image(snapshot->process, left, &bias);
    return image &&
           mp_bounds_function(image, left - bias) == mp_bounds_function(image, right - bias);
}

static void judge(const struct mp_snapshot *sample, const struct mp_skid *skid,
                  const struct moment *truth, struct tally *tally)
{
    uint64_t frames[MAX_DEPTH];
    bool complete;
    size_t depth = mp_skid_unwind(sample, skid, frames, MAX_DEPTH, &complete);
    bool same_functions = complete ? depth == truth->depth : depth <= truth->depth;
    for (size_t i = 0; same_functions && i < depth; i++)
        same_functions = is_same_function(sample, truth->frames[i], frames[i]);
    if (!same_functions)
        tally->wrong_function++;
    else if (memcmp(frames, truth->frames, depth * sizeof *frames) != 0)
        tally->wrong_call++;
    else if (complete)
        tally->right++;
    else
        tally->cut++;
}

static void sample_now(struct tracee *tracee, enum hardware hardware, const struct moment *access,
                       const struct moment *next, struct tally *tally)
{
    static uint8_t stack[COPY_BYTES];
    struct mp_snapshot sample = tracee->snapshot;
    const struct mp_skid skid = {access->frames[0], sample.registers.value[MP_PC],
                                 hardware == PEBS};
    if (hardware == PEBS) {
        sample.registers = next->registers;
        ssize_t copied =
            pread(tracee->memory, stack, sizeof stack, (off_t)next->registers.value[MP_SP]);
        sample.stack = stack;
        sample.stack_bytes = MAX(copied, 0);
    }
    sample.registers.value[MP_PC] = skid.access_ip;
    judge(&sample, &skid, access, tally);
}

Test(skid, the_stack_is_that_of_the_access, .timeout = 300)
{
    static struct moment history[HISTORY];
    struct tally tallies[HARDWARE_COUNT][G_N_ELEMENTS(skids)] = {0};
    struct tracee *tracee = tracee_start("known-stacks", "library");
    tracee_run_to_trap(tracee);
    for (size_t step = 0; step < STEPS; step++, tracee_step(tracee)) {
        history[step % HISTORY] = observe(&tracee->snapshot);
        for (size_t i = 0; i < G_N_ELEMENTS(skids) && skids[i].instructions <= step; i++) {
            const struct moment *access = &history[(step - skids[i].instructions) % HISTORY];
            const struct moment *next = &history[(step - skids[i].instructions + 1) % HISTORY];
            for (int hardware = IBS; access->is_access && hardware < HARDWARE_COUNT; hardware++)
                sample_now(tracee, hardware, access, next, &tallies[hardware][i]);
        }
    }
    tracee_end(tracee);
    for (int hardware = IBS; hardware < HARDWARE_COUNT; hardware++) {
        for (size_t i = 0; i < G_N_ELEMENTS(skids); i++) {
            struct tally t = tallies[hardware][i];
            long all = t.right + t.cut + t.wrong_call + t.wrong_function;
            cr_expect(all > 1000 && t.right > all * skids[i].percent_right / 100 &&
                          t.wrong_call < all / 20 && t.wrong_function < all / 200,
                      "%s, skid %zu: %ld right, %ld cut, %ld with a wrong call, %ld wrong",
                      hardware == IBS ? "IBS" : "PEBS", skids[i].instructions, t.right, t.cut,
                      t.wrong_call, t.wrong_function);
        }
    }
}
