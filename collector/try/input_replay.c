#include "try/input_replay.h"

#include "util/disk.h"

#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <unistd.h>

enum { CHUNK_BYTES = 1 << 20 };

struct mp_input_replay {
    off_t start; /* where standard input stood; -1 unless it can be rewound */
    int copy_fd; /* -1 unless it is a stream */
    int run_fd;  /* our end of the current run's pipe; -1 once it has had everything */
    off_t copied_bytes, given_bytes;
    bool has_ended;
};

struct mp_input_replay *mp_input_replay_open(const char *folder, struct mp_error *err)
{
    struct mp_input_replay replay = {.start = -1, .copy_fd = -1, .run_fd = -1};
    if (!isatty(STDIN_FILENO) && (replay.start = lseek(STDIN_FILENO, 0, SEEK_CUR)) < 0 &&
        errno == ESPIPE) {
        g_autofree char *path = g_build_filename(folder, "input", NULL);
        replay.copy_fd = open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
        if (replay.copy_fd < 0) {
            mp_fail_to_write(err, path, errno);
            return NULL;
        }
    }
    return g_memdup2(&replay, sizeof replay);
}

void mp_input_replay_close(struct mp_input_replay *replay)
{
    if (replay)
        mp_close_fd(&replay->copy_fd);
    g_free(replay);
}

static void end_if_all_given(struct mp_input_replay *replay)
{
    if (replay->has_ended && replay->given_bytes == replay->copied_bytes)
        mp_input_replay_end(replay);
}

int mp_input_replay_begin(struct mp_input_replay *replay)
{
    if (replay->start >= 0)
        return lseek(STDIN_FILENO, replay->start, SEEK_SET) < 0
                   ? -1
                   : fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0);
    if (replay->copy_fd < 0)
        return open("/dev/null", O_RDONLY | O_CLOEXEC);
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return -1;
    fcntl(ends[1], F_SETPIPE_SZ, CHUNK_BYTES);
    replay->run_fd = ends[1];
    replay->given_bytes = 0;
    end_if_all_given(replay);
    return ends[0];
}

struct pollfd mp_input_replay_event(const struct mp_input_replay *replay)
{
    if (replay->run_fd >= 0 && replay->given_bytes == replay->copied_bytes)
        return (struct pollfd){.fd = STDIN_FILENO, .events = POLLIN};
    return (struct pollfd){.fd = replay->run_fd, .events = POLLOUT};
}

static bool copy_more(struct mp_input_replay *replay)
{
    char buffer[64 << 10];
    ssize_t got = read(STDIN_FILENO, buffer, sizeof buffer);
    replay->has_ended = got == 0;
    for (ssize_t done = 0, written; done < got; done += written) {
        if ((written = write(replay->copy_fd, buffer + done, (size_t)(got - done))) < 0)
            return false;
        replay->copied_bytes += written;
    }
    return got >= 0 || errno == EAGAIN;
}

static bool give_more(struct mp_input_replay *replay)
{
    if (splice(replay->copy_fd, &replay->given_bytes, replay->run_fd, NULL, CHUNK_BYTES,
               SPLICE_F_NONBLOCK) >= 0)
        return true;
    if (errno == EPIPE)
        mp_input_replay_end(replay);
    return errno == EAGAIN || errno == EPIPE;
}

bool mp_input_replay_advance(struct mp_input_replay *replay, struct mp_error *err)
{
    if (!(replay->given_bytes == replay->copied_bytes ? copy_more : give_more)(replay))
        return mp_fail(err, "redirect it from a file",
                       "cannot keep standard input for the next run: %s", g_strerror(errno));
    end_if_all_given(replay);
    return true;
}

void mp_input_replay_end(struct mp_input_replay *replay)
{
    mp_close_fd(&replay->run_fd);
}
