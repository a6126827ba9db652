#include "stack/loaded_code.h"

#include "module_table.h"
#include "settings.h"
#include "stack/build_id.h"
#include "transport/ring_writer.h"
#include "transport/writer_pool.h"

#include <string.h>

_Atomic uint32_t mp_code_generation;
static _Atomic bool changed;

void mp_loaded_code_note_unload(void)
{
    mp_module_table_forget();
    mp_code_generation++;
    changed = true;
    mp_writer_pool_force_slow_path(); /* which notices the new generation */
}

void mp_loaded_code_note_loader_work(void)
{
    const struct mp_channel *channel = mp_channel_current();
    mp_module_table_forget();
    if (_r_debug.r_state == RT_DELETE)
        mp_loaded_code_note_unload();
    else if (channel && (channel->welcome.signal_interval_ns || mp_settings.stream_transport))
        changed = true;
}

struct maps_copy {
    struct mp_ring_writer *writer;
    int memory_fd;    /* negative unless the collector needs build ids */
    uintptr_t header; /* where the latest file's first byte is mapped */
    bool has_begun;
};

static bool send_lines(struct maps_copy *copy, const char *start, const char *end, const char *more)
{
    bool is_first = !copy->has_begun;
    copy->has_begun = true;
    return mp_ring_writer_write(copy->writer, MP_RECORD_MAPS, is_first, start,
                                (size_t)(end - start), more);
}

/* strtoul would use the locale. */
static uintptr_t read_hex(const char *digit)
{
    uintptr_t value = 0;
    for (; *digit >= '0'; digit++)
        value = value << 4 | (uintptr_t)(*digit <= '9' ? *digit - '0' : *digit - 'a' + 10);
    return value;
}

/* A line is "start-end rwxp offset major:minor inode   path". */
static bool find_build_id(struct maps_copy *copy, const char *line, const char *end, char *text)
{
    const char *permissions = memchr(line, ' ', (size_t)(end - line));
    if (!permissions || !memchr(line, '/', (size_t)(end - line)))
        return false;
    if (read_hex(permissions + sizeof " rwxp") == 0)
        copy->header = read_hex(line);
    return permissions[3] == 'x' && mp_build_id_read(copy->memory_fd, copy->header, text);
}

/* Sends the lines up to the newline at last_end. If build ids are needed, it adds a tab and the id
 * to each line that maps code. */
static bool send_text(struct maps_copy *copy, const char *text, const char *last_end)
{
    char suffix[1 + MP_BUILD_ID_TEXT_BYTES] = "\t";
    for (const char *line = text, *end; copy->memory_fd >= 0 && line < last_end; line = end + 1) {
        end = rawmemchr(line, '\n');
        if (!find_build_id(copy, line, end, suffix + 1))
            continue;
        if (!send_lines(copy, text, end, suffix))
            return false;
        text = end + 1;
    }
    return text > last_end || send_lines(copy, text, last_end, "");
}

static void send_maps(struct mp_ring_writer *writer)
{
    int fd = mp_sys_open("/proc/thread-self/maps");
    if (fd < 0)
        return;
    struct maps_copy copy = {
        .writer = writer,
        .memory_fd = mp_settings.stream_transport ? mp_sys_open("/proc/thread-self/mem") : -1};
    char *text = writer->text;
    size_t buffered = 0;
    for (long got; (got = MP_SYS(read, fd, text + buffered, MP_MAX_TEXT_BYTES - buffered)) > 0;) {
        buffered += (size_t)got;
        char *last_end = memrchr(text, '\n', buffered);
        if (!last_end)
            continue;
        if (!send_text(&copy, text, last_end))
            break;
        buffered -= (size_t)(last_end + 1 - text);
        memmove(text, last_end + 1, buffered);
    }
    if (copy.memory_fd >= 0)
        MP_SYS(close, copy.memory_fd);
    MP_SYS(close, fd);
}

void mp_loaded_code_send_first(struct mp_ring_writer *writer)
{
    static _Atomic uint64_t sent_to;
    if (atomic_exchange(&sent_to, writer->channel->token) != writer->channel->token &&
        !writer->channel->fork_recorded)
        send_maps(writer);
}

void mp_loaded_code_send_if_changed(struct mp_ring_writer *writer)
{
    if (changed && _r_debug.r_state == RT_CONSISTENT && atomic_exchange(&changed, false))
        send_maps(writer);
}
