#include "try/run_output.h"

#include <string.h>
#include <zlib.h>

/* Text is cut by its lines, so that one line's length does not move the cut. */
enum {
    HEAD_LINES = 2000,
    HEAD_BYTES = 512 << 10,
    TAIL_LINES = 200,
    TAIL_BYTES = 64 << 10,
    QUOTED_BYTES = 200
};

void mp_run_output_init(struct mp_run_output *output)
{
    *output = (struct mp_run_output){.head = g_string_new(NULL), .tail = g_string_new(NULL)};
}

void mp_run_output_clear(struct mp_run_output *output)
{
    if (output->head) {
        g_string_free(output->head, TRUE);
        g_string_free(output->tail, TRUE);
    }
    *output = (struct mp_run_output){0};
}

static struct mp_output_middle extend(struct mp_output_middle middle, const GString *tail,
                                      size_t bytes)
{
    return (struct mp_output_middle){
        middle.bytes + bytes, (uint32_t)crc32_z(middle.checksum, (const Bytef *)tail->str, bytes)};
}

void mp_run_output_append(struct mp_run_output *output, const char *bytes, size_t count)
{
    while (count > 0 && output->head_lines < HEAD_LINES && output->head->len < HEAD_BYTES) {
        size_t room = MIN(count, HEAD_BYTES - output->head->len);
        const char *end = memchr(bytes, '\n', room);
        size_t taken = end ? (size_t)(end + 1 - bytes) : room;
        g_string_append_len(output->head, bytes, (gssize)taken);
        output->head_lines += end != NULL;
        bytes += taken, count -= taken;
    }

    g_string_append_len(output->tail, bytes, (gssize)count);
    if (output->tail->len > 4 * TAIL_BYTES) {
        size_t excess = output->tail->len - TAIL_BYTES;
        output->dropped = extend(output->dropped, output->tail, excess);
        g_string_erase(output->tail, 0, (gssize)excess);
    }
}

struct mp_output_middle mp_run_output_middle(const struct mp_run_output *output)
{
    const GString *tail = output->tail;
    size_t cut = tail->len;
    for (size_t lines = 0; cut > 0 && tail->len - cut < TAIL_BYTES; cut--) {
        if (tail->str[cut - 1] == '\n' && lines++ == TAIL_LINES)
            break;
    }
    return extend(output->dropped, tail, cut);
}

GString *mp_run_output_text(const struct mp_run_output *output)
{
    GString *text = g_string_new_len(output->head->str, (gssize)output->head->len);
    if (output->dropped.bytes > 0)
        g_string_append_c(text, '\n');
    return g_string_append_len(text, output->tail->str, (gssize)output->tail->len);
}

char *mp_quotable_line(const char *bytes, size_t count)
{
    return g_strstrip(g_utf8_make_valid(bytes, (gssize)MIN(count, QUOTED_BYTES)));
}

char *mp_run_output_last_line(const struct mp_run_output *output)
{
    g_autoptr(GString) text = mp_run_output_text(output);
    size_t end = text->len;
    while (end > 0 && g_ascii_isspace(text->str[end - 1]))
        end--;
    const char *before = memrchr(text->str, '\n', end), *start = before ? before + 1 : text->str;
    return end > 0 ? mp_quotable_line(start, (size_t)(text->str + end - start)) : NULL;
}
