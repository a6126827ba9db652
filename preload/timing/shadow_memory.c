#include "timing/shadow_memory.h"

#include "arch.h"
#include "sys.h"

#include <errno.h>
#include <sys/syscall.h>
#include <sys/uio.h>

enum {
    LINE = MP_TRACE_LINE_BYTES,
    /* Enough for flags that were never set. Loads from more would miss the TLB, untimed. */
    MOST_BLANK_PAGES = 8,
};

enum page_kind { PAGE_ABSENT, PAGE_RESIDENT, PAGE_BLANK, PAGE_KINDS = 4 };

static size_t hash(uint64_t number, int bits)
{
    return number * MP_HASH_MULTIPLIER >> (64 - bits);
}

/* move_pages without target nodes only looks at the page table. mincore alone would not do: it
 * calls a file's page resident if it is merely cached, or if the file is another user's. */
static enum page_kind ask_about_page(struct mp_shadow_memory *shadow, uint64_t address)
{
    int node = -1;
    mp_arch_system_call(SYS_move_pages, (const long[6]){0, 1, (long)&address, 0, (long)&node});
    shadow->system_calls += 2;
    if (node != -EFAULT || shadow->blank_count == MOST_BLANK_PAGES)
        return node >= 0 ? PAGE_RESIDENT : PAGE_ABSENT;
    /* Memory that was only ever read has the kernel's page of zeros. A device may give the same
     * two answers, so a blank page is never read. */
    uint8_t state = 0;
    mp_arch_system_call(SYS_mincore, (const long[6]){(long)address, 1, (long)&state});
    shadow->system_calls++;
    shadow->blank_count += state & 1;
    return state & 1 ? PAGE_BLANK : PAGE_ABSENT;
}

static enum page_kind page_kind_at(struct mp_shadow_memory *shadow, uint64_t address)
{
    uint64_t page = address / MP_SMALLEST_PAGE_BYTES;
    uint64_t *answer = &shadow->pages[hash(page, MP_SHADOW_PAGE_BITS)];
    if (*answer / PAGE_KINDS != page)
        *answer = page * PAGE_KINDS + ask_about_page(shadow, page * MP_SMALLEST_PAGE_BYTES);
    return (enum page_kind)(*answer % PAGE_KINDS);
}

/* The program's memory is the call's local side, which the kernel reads as this thread would. The
 * remote side gets pinned, and that would copy a page that is shared since a fork. */
static bool copy_block(struct mp_shadow_memory *shadow, uint64_t address, unsigned bytes)
{
    const struct iovec from = {(void *)address, bytes}, to = {shadow->block, bytes};
    shadow->system_calls += 5;
    return mp_arch_system_call(SYS_process_vm_writev,
                               (const long[6]){shadow->tid, (long)&from, 1, (long)&to, 1}) == bytes;
}

static bool fill_block(struct mp_shadow_memory *shadow, uint64_t address, unsigned bytes)
{
    enum page_kind kind = page_kind_at(shadow, address);
    /* Not memset, whose samples would be taken for the program's. */
    for (unsigned i = 0; kind == PAGE_BLANK && i < bytes; i++)
        ((volatile uint8_t *)shadow->block)[i] = 0;
    return kind == PAGE_BLANK || (kind == PAGE_RESIDENT && copy_block(shadow, address, bytes));
}

bool mp_shadow_reset(struct mp_shadow_memory *shadow, long tid)
{
    shadow->tid = tid;
    shadow->line_count = shadow->blank_count = shadow->system_calls = 0;
    for (size_t i = 0; i < sizeof shadow->slots / sizeof *shadow->slots; i++)
        shadow->slots[i] = 0;
    for (size_t i = 0; i < sizeof shadow->pages / sizeof *shadow->pages; i++)
        shadow->pages[i] = 0;
    /* The first timing is slow, whatever its line. */
    mp_shadow_time_load(shadow, (uintptr_t)shadow);
    return fill_block(shadow, (uintptr_t)shadow, LINE);
}

struct mp_shadow_line *mp_shadow_line(struct mp_shadow_memory *shadow, uint64_t address)
{
    address -= address % LINE;
    size_t slot = hash(address / LINE, MP_SHADOW_SLOT_BITS);
    for (; shadow->slots[slot]; slot = (slot + 1) % (1 << MP_SHADOW_SLOT_BITS)) {
        struct mp_shadow_line *line = &shadow->lines[shadow->slots[slot] - 1];
        if (line->address == address)
            return line;
    }
    if (shadow->line_count == MP_SHADOW_LINES)
        return NULL;
    struct mp_shadow_line *line = &shadow->lines[shadow->line_count++];
    shadow->slots[slot] = (uint16_t)shadow->line_count;
    line->address = address;
    line->known = 0;
    line->was_accessed = line->was_probed = false;
    return line;
}

static void copy_bytes(uint8_t *to, const uint8_t *from, unsigned count)
{
    for (; count >= 8; count -= 8, to += 8, from += 8)
        __builtin_memcpy(to, from, 8);
    while (count--)
        *to++ = *from++;
}

static bool fetch(struct mp_shadow_memory *shadow, uint64_t address, unsigned bytes)
{
    address -= address % bytes;
    if (!fill_block(shadow, address, bytes))
        return false;
    for (unsigned offset = 0; offset < bytes; offset += LINE) {
        struct mp_shadow_line *line = mp_shadow_line(shadow, address + offset);
        if (!line)
            return false;
        uint8_t *fetched = shadow->block + offset;
        for (uint64_t stored = line->known; stored; stored &= stored - 1)
            fetched[__builtin_ctzll(stored)] = line->bytes[__builtin_ctzll(stored)];
        copy_bytes(line->bytes, fetched, LINE);
        line->known = UINT64_MAX;
    }
    return true;
}

/* The part of an access that lies in its first line. */
struct line_part {
    struct mp_shadow_line *line;
    unsigned offset, bytes;
    uint64_t mask;
};

static struct line_part first_part(struct mp_shadow_memory *shadow, uint64_t address, unsigned size)
{
    unsigned offset = address % LINE, bytes = size < LINE - offset ? size : LINE - offset;
    return (struct line_part){mp_shadow_line(shadow, address), offset, bytes,
                              UINT64_MAX >> (LINE - bytes) % LINE << offset};
}

bool mp_shadow_load(struct mp_shadow_memory *shadow, uint64_t address, unsigned size_bytes,
                    void *data, unsigned fetch_bytes)
{
    for (unsigned done = 0; done < size_bytes;) {
        struct line_part part = first_part(shadow, address + done, size_bytes - done);
        if (!part.line ||
            (part.mask & ~part.line->known && !fetch(shadow, address + done, fetch_bytes)))
            return false;
        copy_bytes((uint8_t *)data + done, part.line->bytes + part.offset, part.bytes);
        done += part.bytes;
    }
    return true;
}

bool mp_shadow_store(struct mp_shadow_memory *shadow, uint64_t address, unsigned size_bytes,
                     const void *data)
{
    for (unsigned done = 0; done < size_bytes;) {
        struct line_part part = first_part(shadow, address + done, size_bytes - done);
        if (!part.line)
            return false;
        copy_bytes(part.line->bytes + part.offset, (const uint8_t *)data + done, part.bytes);
        part.line->known |= part.mask;
        done += part.bytes;
    }
    return true;
}

/* The kernel reads the signal set first, and only then rejects the invalid operation. Negative if
 * it could not read. Not inlined, so that a load and its control run the very same code. */
static MP_NOINLINE int64_t time_kernel_load(uint64_t address)
{
    const long arguments[6] = {-1, (long)address, 0, sizeof(uint64_t)};
    uint64_t start = mp_arch_fenced_cycle_counter();
    long result = mp_arch_system_call(SYS_rt_sigprocmask, arguments);
    uint64_t end = mp_arch_fenced_cycle_counter();
    return result == -EINVAL ? (int64_t)(end - start) : -1;
}

int16_t mp_shadow_time_load(struct mp_shadow_memory *shadow, uint64_t address)
{
    if (page_kind_at(shadow, address) != PAGE_RESIDENT)
        return MP_NOT_TIMED;
    /* The first call only warms the kernel's code and the control line. */
    const uint64_t addresses[] = {(uintptr_t)shadow, address - address % LINE, (uintptr_t)shadow};
    int64_t ticks[3];
    for (int i = 0; i < 3; i++)
        ticks[i] = time_kernel_load(addresses[i]);
    shadow->system_calls += 3;
    /* Anything longer was an interrupt. */
    int64_t extra = ticks[1] - ticks[2];
    return ticks[1] < 0 || extra < -INT16_MAX || extra > INT16_MAX ? MP_NOT_TIMED : (int16_t)extra;
}
