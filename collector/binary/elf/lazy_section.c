#include "binary/elf/lazy_section.h"

#include <errno.h>
#include <glib.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    LEAST_PIECE_BYTES = 16 << 10,
    /* So much is as cheap to read at once, and is then safe from changes to the file. */
    SMALL_STORED_BYTES = 1 << 20,
    /* Up to this size, keeping what was inflated on the way is better than inflating it again. */
    SMALL_INFLATED_BYTES = 8 << 20,
    /* Beyond this, the oldest pieces are emptied. Each is so only once, which bounds the work. */
    KEPT_BYTES = 24 << 20,
    /* Each run of filled pieces takes two of the 65,530 mappings that a process may have. */
    MAX_RUNS = 8192,
};

struct mp_lazy_section {
    struct mp_section_reader *reader;
    uint8_t *bytes;
    uint64_t size;
    size_t piece_bytes, piece_count, run_count;
    size_t furthest;               /* the piece after the last that is filled */
    bool *is_filled, *was_emptied; /* for each piece */
    uint32_t *fill_order;          /* of the pieces that may be emptied, from oldest to newest */
    size_t oldest, newest;
    bool is_compressed, fills_in_order, keeps_all, has_failed;
};

static GMutex lock; /* guards the list, and is never held while a section's memory is touched */
static GSList *open_sections;
static atomic_size_t all_runs;
static struct sigaction earlier_action;

static void read_part(struct mp_lazy_section *section, uint64_t offset, void *buffer, size_t size)
{
    if (!section->has_failed && mp_section_reader_read(section->reader, offset, buffer, size))
        return;
    section->has_failed = true;
    memset(buffer, 0, size);
}

static void map_pieces(struct mp_lazy_section *section, size_t first, size_t end, bool is_filled)
{
    size_t size = (end - first) * section->piece_bytes;
    if (mmap(section->bytes + first * section->piece_bytes, size,
             is_filled ? PROT_READ | PROT_WRITE : PROT_NONE,
             MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED | (is_filled ? MAP_POPULATE : 0), -1,
             0) == MAP_FAILED)
        g_error("failed to allocate %zu bytes", size);
    memset(section->is_filled + first, is_filled, end - first);
}

static void count_run(struct mp_lazy_section *section, int change)
{
    section->run_count += change;
    all_runs += change;
}

static void empty_oldest(struct mp_lazy_section *section)
{
    size_t first = section->fill_order[section->oldest], end = first;
    while (section->oldest < section->newest && section->fill_order[section->oldest] == end &&
           (end - first) * section->piece_bytes < MP_RESTART_BYTES) {
        section->was_emptied[end++] = true;
        section->oldest++;
    }
    map_pieces(section, first, end, false);
    count_run(section, (first > 0 && section->is_filled[first - 1]) +
                           (end < section->piece_count && section->is_filled[end]) - 1);
}

static void fill_run(struct mp_lazy_section *section, size_t first, size_t end)
{
    uint64_t offset = (uint64_t)first * section->piece_bytes;
    size_t size = (end - first) * section->piece_bytes;
    map_pieces(section, first, end, true);
    read_part(section, offset, section->bytes + offset, MIN(size, section->size - offset));
    section->furthest = MAX(section->furthest, end);
    if (first == 0 || !section->is_filled[first - 1])
        count_run(section, 1);
    for (size_t piece = first; piece < end; piece++) {
        if (!section->was_emptied[piece])
            section->fill_order[section->newest++] = piece;
    }
}

/* Fills the piece, and as many of the empty ones next to it as lie from `first` up to `end`. */
static void fill_around(struct mp_lazy_section *section, size_t piece, size_t first, size_t end)
{
    size_t from = piece, to = piece + 1;
    while (from > first && !section->is_filled[from - 1])
        from--;
    while (to < MIN(end, section->piece_count) && !section->is_filled[to])
        to++;
    fill_run(section, from, to);
}

static void fill(struct mp_lazy_section *section, size_t piece)
{
    while (!section->keeps_all && !section->has_failed && all_runs < MAX_RUNS &&
           (section->newest - section->oldest) * section->piece_bytes > KEPT_BYTES)
        empty_oldest(section);
    size_t first = piece, end = piece + 1;
    /* Going back in a stream is slow, so it is done about once for each point of restart. */
    if (section->is_compressed && piece < section->furthest) {
        size_t stretch = MP_RESTART_BYTES / section->piece_bytes;
        first = piece - piece % stretch;
        end = first + stretch;
    }
    fill_around(section, piece, section->fills_in_order || all_runs >= MAX_RUNS ? 0 : first, end);
}

static struct mp_lazy_section *find_empty_piece(const void *address, size_t *piece)
{
    struct mp_lazy_section *found = NULL;
    g_mutex_lock(&lock);
    for (const GSList *item = open_sections; item && !found; item = item->next) {
        struct mp_lazy_section *section = item->data;
        *piece = ((uintptr_t)address - (uintptr_t)section->bytes) / section->piece_bytes;
        if (*piece < section->piece_count && !section->is_filled[*piece])
            found = section;
    }
    g_mutex_unlock(&lock);
    return found;
}

/* Only code that reads a section gets as far as filling, so this never interrupts malloc. */
static void handle_fault(int number, siginfo_t *info, void *context)
{
    (void)context;
    int saved_errno = errno;
    size_t piece;
    struct mp_lazy_section *section =
        info->si_code == SEGV_ACCERR ? find_empty_piece(info->si_addr, &piece) : NULL;
    if (section) {
        fill(section, piece);
    } else {
        sigaction(number, &earlier_action, NULL);
        if (info->si_code <= 0) /* it was sent, and so will not recur as a fault does */
            raise(number);
    }
    errno = saved_errno;
}

static void install_handler(void)
{
    sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = handle_fault, .sa_flags = SA_SIGINFO},
              &earlier_action);
}

static void watch(struct mp_lazy_section *section)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, install_handler);
    sigset_t faults;
    sigemptyset(&faults);
    sigaddset(&faults, SIGSEGV);
    pthread_sigmask(SIG_UNBLOCK, &faults, NULL);
    g_mutex_lock(&lock);
    open_sections = g_slist_prepend(open_sections, section);
    g_mutex_unlock(&lock);
}

struct mp_lazy_section *mp_lazy_section_open(const struct mp_stored_section *stored)
{
    size_t piece_bytes = MAX(LEAST_PIECE_BYTES, getpagesize());
    size_t piece_count = stored->bytes / piece_bytes + 1;
    struct mp_section_reader *reader = mp_section_reader_open(stored);
    void *bytes = reader ? mmap(NULL, piece_count * piece_bytes, PROT_NONE,
                                MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)
                         : MAP_FAILED;
    if (bytes == MAP_FAILED) {
        mp_section_reader_close(reader);
        return NULL;
    }
    bool is_compressed = stored->compression != MP_UNCOMPRESSED;
    struct mp_lazy_section *section = g_new(struct mp_lazy_section, 1);
    *section = (struct mp_lazy_section){
        .reader = reader,
        .bytes = bytes,
        .size = stored->bytes,
        .piece_bytes = piece_bytes,
        .piece_count = piece_count,
        .is_filled = g_new0(bool, piece_count),
        .was_emptied = g_new0(bool, piece_count),
        .fill_order = g_new(uint32_t, piece_count),
        .keeps_all = stored->compression == MP_ZSTD,
        .is_compressed = is_compressed,
        .fills_in_order = stored->compression == MP_ZSTD ||
                          (is_compressed && stored->bytes <= SMALL_INFLATED_BYTES)};
    watch(section);
    fill_run(section, 0, !is_compressed && stored->bytes <= SMALL_STORED_BYTES ? piece_count : 1);
    if (section->has_failed)
        g_clear_pointer(&section, mp_lazy_section_close);
    return section;
}

void mp_lazy_section_close(struct mp_lazy_section *section)
{
    if (!section)
        return;
    g_mutex_lock(&lock);
    open_sections = g_slist_remove(open_sections, section);
    g_mutex_unlock(&lock);
    all_runs -= section->run_count;
    munmap(section->bytes, section->piece_count * section->piece_bytes);
    mp_section_reader_close(section->reader);
    g_free(section->is_filled);
    g_free(section->was_emptied);
    g_free(section->fill_order);
    g_free(section);
}

uint8_t *mp_lazy_section_edit(struct mp_lazy_section *section)
{
    section->keeps_all = true;
    return section->bytes;
}

const uint8_t *mp_lazy_section_bytes(const struct mp_lazy_section *section)
{
    return section->bytes;
}

void mp_lazy_section_copy(struct mp_lazy_section *section, uint64_t offset, void *buffer,
                          size_t size)
{
    size_t first = offset / section->piece_bytes, last = (offset + size) / section->piece_bytes;
    if (section->fills_in_order || !memchr(section->is_filled + first, false, last + 1 - first))
        memcpy(buffer, section->bytes + offset, size);
    else
        read_part(section, offset, buffer, size);
}

void mp_lazy_section_observe(struct mp_lazy_section *section, struct mp_section_observer observer)
{
    if (!section->fills_in_order)
        mp_section_reader_observe(section->reader, observer);
}

bool mp_lazy_section_has_failed(const struct mp_lazy_section *section)
{
    return section->has_failed;
}
