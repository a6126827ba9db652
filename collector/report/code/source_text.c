#include "report/code/source_text.h"

#include "util/credentials.h"
#include "util/disk.h"

#include <errno.h>
#include <glib.h>
#include <string.h>
#include <unistd.h>

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

enum { MAX_FILE_BYTES = 32 << 20, MAX_LINE_BYTES = 2000 };

/* Compilers take a lone carriage return for a line's end too. */
static void split_lines(struct mp_source_text *text, uint32_t size)
{
    const char *bytes = text->bytes;
    GArray *starts = g_array_new(false, false, sizeof(uint32_t));
    uint32_t at = g_str_has_prefix(bytes, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0;
    while (at < size) {
        g_array_append_val(starts, at);
        while (at < size && bytes[at] != '\n' && bytes[at] != '\r')
            at++;
        at += bytes[at] == '\r' && bytes[at + 1] == '\n' ? 2 : 1;
    }
    text->line_count = starts->len;
    g_array_append_val(starts, size);
    text->starts = (void *)g_array_free(starts, false);
}

struct mp_source_text *mp_source_text_read(const char *path)
{
    struct mp_credentials self = mp_credentials_self();
    MP_AUTO_FD int fd = mp_credentials_open(&self, path);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) != 0)
        return NULL;
    if (status.st_size > MAX_FILE_BYTES) {
        errno = EFBIG;
        return NULL;
    }
    /* No more than its stated size: some files of /proc are regular, and never end. */
    size_t size = 0, wanted = status.st_size;
    g_autofree char *bytes = g_malloc0(wanted + 1);
    for (ssize_t got = 1; got > 0 && size < wanted; size += got) {
        got = TEMP_FAILURE_RETRY(read(fd, bytes + size, wanted - size));
        if (got < 0)
            return NULL;
    }
    /* Again, so that the times cover a write during the read. */
    if (fstat(fd, &status) != 0)
        return NULL;
    struct mp_source_text *text = g_new(struct mp_source_text, 1);
    *text = (struct mp_source_text){.modified_ns = mp_file_time_ns(status.st_mtim),
                                    .changed_ns = mp_file_time_ns(status.st_ctim),
                                    .bytes = g_steal_pointer(&bytes)};
    split_lines(text, size);
    return text;
}

void mp_source_text_free(struct mp_source_text *text)
{
    if (!text)
        return;
    g_free(text->bytes);
    g_free(text->starts);
    g_free(text);
}

char *mp_source_text_line(const struct mp_source_text *text, uint32_t line)
{
    const char *start = text->bytes + text->starts[line - 1];
    size_t length = MIN(text->starts[line] - text->starts[line - 1], MAX_LINE_BYTES);
    while (length > 0 && (start[length - 1] == '\n' || start[length - 1] == '\r'))
        length--;
    return g_utf8_make_valid(start, (gssize)length);
}

bool mp_source_text_is_cut(const struct mp_source_text *text, uint32_t line)
{
    return text->starts[line] - text->starts[line - 1] > MAX_LINE_BYTES;
}
