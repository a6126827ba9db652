#include "report/advice/advisor.h"

enum {
    LEAST_SAMPLES = 30,    /* which leave a share uncertain by about a fifth of itself */
    LEAST_CPU_PERCENT = 5, /* a smaller gain is lost in the noise between two runs */
};

bool mp_advisor_matters(const struct mp_advisor *advisor, uint64_t samples, double percent)
{
    return samples >= LEAST_SAMPLES && percent * advisor->user_fraction >= LEAST_CPU_PERCENT;
}

const char *mp_advisor_text(struct mp_advisor *advisor, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    return g_string_chunk_insert(advisor->query->strings, text);
}

const char *mp_advisor_code(struct mp_advisor *advisor, const struct mp_stack *stack)
{
    const struct mp_frame *frame = mp_sites_own_step(advisor->query->sites, stack).frame;
    if (!frame->file)
        return frame->function->name;
    g_autofree char *file = g_path_get_basename(frame->file);
    return mp_advisor_text(advisor, "%s (%s:%u)", frame->function->name, file, frame->line);
}

void mp_advisor_report(struct mp_advisor *advisor, struct mp_finding finding)
{
    finding.kind = advisor->kind;
    if (mp_advisor_matters(advisor, finding.samples, finding.percent))
        g_array_append_val(advisor->advice->findings, finding);
}

struct mp_finding mp_advisor_finding(struct mp_advisor *advisor,
                                     const struct mp_candidate *candidate)
{
    return (struct mp_finding){
        .site = candidate->site,
        .code = mp_advisor_code(advisor, mp_candidate_hotspot(candidate, 0)->stack),
        .samples = candidate->weight.samples,
        .percent = mp_weight_percent(advisor->query, &candidate->weight)};
}
