#include "record/ingest/ingest.h"

#include "record/ingest/client.h"
#include "record/merge/misses.h"

#include <string.h>
#include <sys/epoll.h>
#include <unistd.h>

void mp_ingest_watch(struct mp_collector *collector, int fd, struct mp_watch *watch)
{
    struct epoll_event event = {.events = EPOLLIN, .data.ptr = watch};
    epoll_ctl(collector->epoll, EPOLL_CTL_ADD, fd, &event);
}

void mp_ingest_close_watched(struct mp_collector *collector, int fd)
{
    if (fd < 0)
        return;
    epoll_ctl(collector->epoll, EPOLL_CTL_DEL, fd, NULL);
    close(fd);
}

void mp_descriptors_close(struct mp_descriptors *descriptors)
{
    while (descriptors->count > 0)
        close(descriptors->fds[--descriptors->count]);
}

bool mp_descriptor_is_named(int fd, const char *pattern)
{
    char path[32];
    g_snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    g_autofree char *name = g_file_read_link(path, NULL);
    return name && g_pattern_match_simple(pattern, name);
}

void mp_ingest_each_client(struct mp_collector *collector, void (*visit)(struct mp_client *))
{
    g_autoptr(GList) clients = g_hash_table_get_values(collector->clients);
    for (const GList *client = clients; client; client = client->next)
        visit(client->data);
}

void mp_ingest_add(struct mp_collector *collector, struct mp_chunk *chunk)
{
    chunk->time_ns = mp_now_ns();
    collector->round->bytes += chunk->bytes;
    g_ptr_array_add(collector->round->chunks, chunk);
}

void mp_ingest_add_copy(struct mp_collector *collector, enum mp_chunk_kind kind, uint32_t stream,
                        int32_t owner, const void *data, size_t bytes)
{
    struct mp_chunk *chunk = mp_chunk_new(kind, stream, owner, bytes);
    if (bytes)
        memcpy(chunk->data, data, bytes);
    mp_ingest_add(collector, chunk);
}

bool mp_ingest_admits(const struct mp_collector *collector, uid_t user)
{
    for (size_t i = 0; i < collector->options.admitted_count; i++) {
        if (collector->options.admitted[i] == user)
            return true;
    }
    return user == 0 || user == geteuid();
}

void mp_ingest_warn_of_late_start(const struct mp_collector *collector, const char *program)
{
    mp_misses_note_allocations(collector->writer, "a program was running before the recording");
    mp_writer_warn(collector->writer,
                   "%s was running before this recording began, so the blocks that it had "
                   "allocated by then have no names",
                   program);
}

void mp_ingest_set_paused(struct mp_collector *collector, bool paused)
{
    /* Note the CPU time now, so that the time on each side of the switch is known. */
    if (paused != collector->paused)
        mp_ingest_each_client(collector, mp_client_send_usage);
    collector->paused = paused;
    collector->control->paused = paused;
    collector->resume_at_ns = 0;
}
