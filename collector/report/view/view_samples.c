/* view_samples.c: every sample, streamed in time order. */
#include "report/view/listing.h"

/* HOST is only for captures from several hosts. */
#define COLUMN_LIST(COLUMN)                                                                        \
    COLUMN(TIME, "time_ns", "seconds", MP_CELL_INSTANT)                                            \
    COLUMN(PID, "pid", NULL, MP_CELL_ID)                                                           \
    COLUMN(TID, "tid", "tid", MP_CELL_ID)                                                          \
    COLUMN(CPU, "cpu", NULL, MP_CELL_ID)                                                           \
    COLUMN(IP, "ip", NULL, MP_CELL_ADDRESS)                                                        \
    COLUMN(RESOLUTION, "resolution", "resolution", MP_CELL_TEXT)                                   \
    COLUMN(REASON, "reason", NULL, MP_CELL_TEXT)                                                   \
    COLUMN(ADDRESS, "address", "address", MP_CELL_ADDRESS)                                         \
    COLUMN(ACCESS, "access", NULL, MP_CELL_TEXT)                                                   \
    COLUMN(LATENCY, "latency", "latency", MP_CELL_COUNT)                                           \
    COLUMN(LEVEL, "level", "level", MP_CELL_TEXT)                                                  \
    COLUMN(TLB, "tlb", NULL, MP_CELL_TEXT)                                                         \
    COLUMN(SNOOP, "snoop", NULL, MP_CELL_TEXT)                                                     \
    COLUMN(FUNCTION, "function", "function", MP_CELL_SYMBOL)                                       \
    COLUMN(OBJECT, "object", "object", MP_CELL_SYMBOL)                                             \
    COLUMN(OFFSET, "offset", NULL, MP_CELL_COUNT)                                                  \
    COLUMN(HOST, "host", "host", MP_CELL_TEXT)
MP_DEFINE_COLUMNS(COLUMN_LIST);

static bool list_sample(const struct mp_sample *sample, void *context)
{
    const struct mp_view_request *request = context;
    const struct mp_profile *profile = request->query->profile;
    const struct mp_access *access = &sample->access;
    const struct mp_alloc_site *site = mp_sites_of_object(request->query->sites, sample->object);
    struct mp_cell cells[COLUMNS] = {
        [TIME] = mp_cell_number(sample->time_ns),
        [PID] = mp_cell_number_if(sample->thread->process->id, sample->thread->process->pid),
        [TID] = mp_cell_number_if(sample->thread->id, sample->thread->tid),
        [CPU] = mp_cell_number_if(sample->cpu >= 0, sample->cpu),
        [IP] = mp_cell_number(sample->ip),
        [RESOLUTION] = mp_cell_text(mp_resolution_names[access->resolution]),
        [REASON] = mp_cell_text(mp_profile_term(profile, MP_TERM_REASON, access->reason)),
        [ADDRESS] = mp_cell_number_if(sample->has_address, access->address),
        [ACCESS] = mp_cell_text(mp_profile_term(profile, MP_TERM_DIRECTION, access->direction)),
        [LATENCY] = mp_cell_number_if(access->has_latency, access->latency_cycles),
        [LEVEL] = mp_cell_text(mp_profile_term(profile, MP_TERM_LEVEL, access->level)),
        [TLB] = mp_cell_text(mp_profile_term(profile, MP_TERM_TLB, access->tlb)),
        [SNOOP] = mp_cell_text(mp_profile_term(profile, MP_TERM_SNOOP, access->snoop)),
        [FUNCTION] = mp_cell_text(mp_location_outermost(sample->stack->location)->function->name),
        [OBJECT] = mp_cell_text(site ? site->name : NULL),
        [OFFSET] = mp_cell_number_if(sample->offset >= 0, sample->offset),
        [HOST] = mp_cell_text(sample->thread->process->host),
    };
    request->sink->row(request->sink, cells);
    return true;
}

static bool render(const struct mp_view_request *request)
{
    struct mp_query *query = request->query;
    uint32_t fields = MP_NEED(TIME) | MP_NEED(THREAD) | MP_NEED(CPU) | MP_NEED(IP) |
                      MP_NEED(STACK) | MP_NEED(RESOLUTION) | MP_NEED(REASON) | MP_NEED(ADDRESS) |
                      MP_NEED(OBJECT) | MP_NEED(OFFSET) | MP_NEED(DIRECTION) | MP_NEED(LATENCY) |
                      MP_NEED(LEVEL) | MP_NEED(TLB) | MP_NEED(SNOOP);
    if (!mp_query_count(query, request->err))
        return false;
    uint64_t selected = query->totals.selected;
    struct mp_table table = {columns, query->profile->has_several_hosts ? COLUMNS : HOST,
                             selected - mp_view_limit(request->options, selected),
                             mp_why_no_samples(query)};
    request->sink->begin(request->sink, &table);
    if (!mp_query_scan_by_time(query, mp_query_available(query, fields), request->options->top,
                               list_sample, (void *)request, request->err))
        return false;
    request->sink->end(request->sink);
    return true;
}

const struct mp_view mp_samples_view = {
    .name = "samples",
    .summary = "every sample, in time order",
    .render = render,
    .further_fields = MP_EVERY_FIELD,
    .lists_events = true,
};
