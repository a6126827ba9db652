#include "report/output/formats.h"

const struct mp_format *const mp_formats[] = {&mp_text_format, &mp_json_format, &mp_csv_format,
                                              NULL};

static void begin(struct mp_sink *sink, const struct mp_table *table)
{
    struct mp_format_sink *self = (struct mp_format_sink *)sink;
    if (self->document.before_output)
        self->document.before_output(self->document.context);
    self->table = table;
    self->format->begin(self);
}

static void add_row(struct mp_sink *sink, const struct mp_cell *cells)
{
    struct mp_format_sink *self = (struct mp_format_sink *)sink;
    self->format->row(self, cells);
}

static void end(struct mp_sink *sink)
{
    struct mp_format_sink *self = (struct mp_format_sink *)sink;
    if (self->document.before_output)
        self->document.before_output(self->document.context);
    self->format->end(self);
}

static void free_sink(struct mp_sink *sink)
{
    struct mp_format_sink *self = (struct mp_format_sink *)sink;
    if (self->format->clear_state)
        self->format->clear_state(self->state);
    g_free(self->state);
    g_string_free(self->line, true);
    g_string_free(self->field, true);
    g_free(self);
}

struct mp_sink *mp_format_open(const struct mp_format *format, struct mp_document document,
                               struct mp_streams streams)
{
    struct mp_format_sink *self = g_new(struct mp_format_sink, 1);
    *self = (struct mp_format_sink){.sink = {begin, add_row, end, free_sink, format->for_people,
                                             format->for_people ? streams.out : NULL},
                                    .format = format,
                                    .document = document,
                                    .streams = streams,
                                    .line = g_string_new(NULL),
                                    .field = g_string_new(NULL),
                                    .state = g_malloc0(format->state_bytes)};
    return &self->sink;
}
