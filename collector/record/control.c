/* control.c: sends requests to a session in another process, over its socket. */
#include "record/ingest/listener.h"
#include "record/session.h"

#include <glib.h>
#include <glob.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

enum { ANSWER_WAIT_MS = 5000, MOST_ANSWER_BYTES = 8192 };

/* With no daemon, a single recording by memprof-run must be the one that is meant. */
static int dial_only_recording(struct mp_error *err)
{
    g_autofree char *pattern = mp_listener_private_pattern();
    glob_t found = {0};
    glob(pattern, 0, NULL, &found);
    int link = -1;
    g_autoptr(GString) answering = g_string_new(NULL);
    bool several = false;
    for (size_t i = 0; i < found.gl_pathc; i++) {
        struct mp_error ignored;
        int fd = mp_listener_dial(found.gl_pathv[i], &ignored);
        if (fd < 0)
            continue;
        g_string_append_printf(answering, " %s", found.gl_pathv[i]);
        several = link >= 0;
        if (several)
            close(link);
        link = fd;
    }
    globfree(&found);
    if (!several)
        return link;
    close(link);
    mp_fail(err, "choose one with --socket", "several recordings are running:%s", answering->str);
    return -1;
}

static char *ask(int link, const char *request, struct mp_error *err)
{
    struct {
        struct mp_message header;
        char text[MOST_ANSWER_BYTES];
    } message = {.header = {MP_WIRE_VERSION, MP_MESSAGE_CONTROL, (uint32_t)strlen(request)}};
    g_strlcpy(message.text, request, sizeof message.text);
    send(link, &message, sizeof message.header + message.header.bytes, MSG_NOSIGNAL);
    memset(&message, 0, sizeof message);
    struct pollfd waiter = {.fd = link, .events = POLLIN};
    size_t length = 0;
    for (ssize_t got = 1; got > 0 && poll(&waiter, 1, ANSWER_WAIT_MS) == 1; length += MAX(got, 0))
        got = read(link, (char *)&message + length, sizeof message - 1 - length);
    if (message.header.type == MP_MESSAGE_REFUSAL)
        mp_fail(err, NULL, "the collector refused: %s", message.text);
    else if (message.header.type != MP_MESSAGE_ANSWER)
        mp_fail(err, "if it has been stopped, continue it with SIGCONT",
                "the collector does not answer");
    return message.header.type == MP_MESSAGE_ANSWER ? g_strdup(message.text) : NULL;
}

char *mp_session_control(const char *socket_path, enum mp_control_request request,
                         struct mp_error *err)
{
    g_autofree char *default_path = mp_listener_default_path();
    int link = mp_listener_dial(socket_path ? socket_path : default_path, err);
    if (link < 0 && !socket_path && !g_getenv("MEMPROF_SOCKET"))
        link = dial_only_recording(err);
    if (link < 0)
        return NULL;
    char *answer = ask(link, mp_control_request_names[request], err);
    close(link);
    return answer;
}

char *mp_session_find_capture(const char *socket_path, struct mp_error *err)
{
    g_autofree char *status = mp_session_control(socket_path, MP_CONTROL_STATUS, err);
    const char *label = status ? strstr(status, "\ncapture: ") : NULL;
    const char *size = label ? g_strrstr(label, " (") : NULL;
    if (!size) {
        if (status)
            mp_fail(err, "give the capture's path", "the collector did not name its capture");
        return NULL;
    }
    const char *path = label + strlen("\ncapture: ");
    return g_strndup(path, (size_t)(size - path));
}
