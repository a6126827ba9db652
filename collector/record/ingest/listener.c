#include "record/ingest/listener.h"

#include "memprof_wire.h"

#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#define LOCK_SUFFIX ".lock"

static char *default_folder(void)
{
    return g_strdup_printf(MP_DEFAULT_SOCKET_PREFIX "%u", geteuid());
}

char *mp_listener_default_path(void)
{
    const char *chosen = g_getenv("MEMPROF_SOCKET");
    g_autofree char *folder = default_folder();
    return chosen && *chosen ? g_strdup(chosen)
                             : g_strconcat(folder, MP_DEFAULT_SOCKET_SUFFIX, NULL);
}

char *mp_listener_private_pattern(void)
{
    return g_strdup_printf(MP_DEFAULT_SOCKET_PREFIX "%u-*" MP_DEFAULT_SOCKET_SUFFIX, geteuid());
}

static bool make_address(const char *path, struct sockaddr_un *address, struct mp_error *err)
{
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    if (g_strlcpy(address->sun_path, path, sizeof address->sun_path) < sizeof address->sun_path)
        return true;
    return mp_fail(err, "choose a shorter one", "the socket path %s is longer than %zu bytes", path,
                   sizeof address->sun_path - 1);
}

int mp_listener_dial(const char *path, struct mp_error *err)
{
    struct sockaddr_un address;
    if (!make_address(path, &address, err))
        return -1;
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    struct ucred peer;
    socklen_t size = sizeof peer;
    if (fd < 0 || connect(fd, (struct sockaddr *)&address, sizeof address) != 0 ||
        getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0)
        mp_fail(err, "start one with 'memprof collect', or give its socket with --socket",
                "no collector answers at %s: %s", path, g_strerror(errno));
    else if (peer.uid != 0 && peer.uid != geteuid() && geteuid() != 0)
        mp_fail(err, "run this as that user", "%s belongs to user %u", path, peer.uid);
    else
        return fd;
    if (fd >= 0)
        close(fd);
    return -1;
}

/* Whoever can rename files in the folder could put a socket of their own in our place. */
static bool prepare_folder(const char *folder, bool for_others, struct mp_error *err)
{
    g_autofree char *user_folder = default_folder();
    bool is_in_shared_place = strcmp(folder, user_folder) == 0;
    mode_t mode = for_others ? 0711 : 0700;
    bool made = mkdir(folder, mode) == 0;
    struct stat status;
    if ((!made && errno != EEXIST) || (is_in_shared_place ? lstat : stat)(folder, &status) != 0)
        return mp_fail(err, "choose another place with --socket",
                       "cannot make the socket's folder %s: %s", folder, g_strerror(errno));
    if (!S_ISDIR(status.st_mode) || (status.st_uid != geteuid() && status.st_uid != 0) ||
        ((status.st_mode & S_IWOTH) && !(status.st_mode & S_ISVTX)))
        return mp_fail(err, "choose a private folder with --socket",
                       "other users could replace a socket in %s", folder);
    if (made || (is_in_shared_place && for_others))
        chmod(folder, mode);
    return true;
}

static bool take_lock(struct mp_listener *listener, struct mp_error *err)
{
    g_autofree char *lock_path = g_strconcat(listener->path, LOCK_SUFFIX, NULL);
    int fd = open(lock_path, O_RDONLY | O_CREAT | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK, 0600);
    if (fd < 0)
        return mp_fail(err, "choose another place with --socket", "cannot create %s: %s", lock_path,
                       g_strerror(errno));
    struct mp_error ignored;
    bool locked = flock(fd, LOCK_EX | LOCK_NB) == 0;
    int answering = locked ? mp_listener_dial(listener->path, &ignored) : -1;
    if (locked && answering < 0) {
        listener->lock_fd = fd;
        return true;
    }
    close(fd);
    if (answering >= 0)
        close(answering);
    return mp_fail(err, "stop it first, or choose another socket with --socket",
                   "a collector is already listening on %s", listener->path);
}

static bool listen_at_path(struct mp_listener *listener, bool for_others, struct mp_error *err)
{
    struct sockaddr_un address;
    struct stat status;
    if (lstat(listener->path, &status) == 0 && !S_ISSOCK(status.st_mode))
        return mp_fail(err, "choose another path with --socket", "%s exists and is not a socket",
                       listener->path);
    if (!make_address(listener->path, &address, err) || !take_lock(listener, err))
        return false;
    unlink(listener->path);
    listener->fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    /* Nobody can connect before listen, so the mode is right from the first client on. */
    if (listener->fd < 0 || bind(listener->fd, (struct sockaddr *)&address, sizeof address) != 0 ||
        chmod(listener->path, for_others ? 0666 : 0600) != 0 ||
        listen(listener->fd, SOMAXCONN) != 0)
        return mp_fail(err, "choose another place with --socket", "cannot listen on %s: %s",
                       listener->path, g_strerror(errno));
    return true;
}

static char *make_own_folder(bool for_others, struct mp_error *err)
{
    const char *const places[] = {"/tmp", g_get_tmp_dir(), g_getenv("XDG_RUNTIME_DIR"), "/dev/shm"};
    for (size_t i = 0; i < G_N_ELEMENTS(places); i++) {
        char *folder =
            places[i] ? g_strdup_printf("%s/memprof-%u-XXXXXX", places[i], geteuid()) : NULL;
        if (folder && g_mkdtemp(folder) && (!for_others || chmod(folder, 0711) == 0))
            return folder;
        g_free(folder);
    }
    mp_fail(err, "set TMPDIR to a writable folder", "cannot make a folder for the socket: %s",
            g_strerror(errno));
    return NULL;
}

bool mp_listener_open(struct mp_listener *listener, const char *path, bool for_others,
                      struct mp_error *err)
{
    *listener = (struct mp_listener){.fd = -1, .lock_fd = -1};
    if (!path && !(listener->own_folder = make_own_folder(for_others, err)))
        return false;
    listener->path = path ? g_canonicalize_filename(path, NULL)
                          : g_strconcat(listener->own_folder, MP_DEFAULT_SOCKET_SUFFIX, NULL);
    g_autofree char *folder = g_path_get_dirname(listener->path);
    if (prepare_folder(folder, for_others, err) && listen_at_path(listener, for_others, err))
        return true;
    mp_listener_close(listener);
    return false;
}

void mp_listener_close(struct mp_listener *listener)
{
    if (listener->fd >= 0) {
        unlink(listener->path);
        close(listener->fd);
    }
    if (listener->lock_fd >= 0) {
        g_autofree char *lock_path = g_strconcat(listener->path, LOCK_SUFFIX, NULL);
        unlink(lock_path);
        close(listener->lock_fd);
    }
    if (listener->own_folder)
        rmdir(listener->own_folder);
    g_free(listener->path);
    g_free(listener->own_folder);
    *listener = (struct mp_listener){.fd = -1, .lock_fd = -1};
}

void mp_listener_remove_private(const char *path)
{
    g_autofree char *folder = g_path_get_dirname(path);
    g_autoptr(GDir) entries = g_dir_open(folder, 0, NULL);
    for (const char *name; entries && (name = g_dir_read_name(entries)) != NULL;) {
        g_autofree char *entry = g_build_filename(folder, name, NULL);
        if (g_str_has_prefix(entry, path))
            unlink(entry);
    }
    rmdir(folder);
}
