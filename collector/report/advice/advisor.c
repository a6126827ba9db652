#include "report/advice/advisor.h"

#include "capture/sites/roles.h"

enum {
    LEAST_SAMPLES = 30,    /* which leave a share uncertain by about a fifth of itself */
    LEAST_CPU_PERCENT = 5, /* a smaller gain is lost in the noise between two runs */
};

bool mp_advisor_matters(const struct mp_advisor *inquiry, uint64_t samples, double percent)
{
    return samples >= LEAST_SAMPLES && percent * inquiry->user_fraction >= LEAST_CPU_PERCENT;
}

const char *mp_advisor_text(struct mp_advisor *inquiry, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    return g_string_chunk_insert(inquiry->advice->strings, text);
}

/* For an access inside memcpy or std::atomic, the line that called it. */
static const struct mp_frame *authors_frame(const struct mp_sites *sites,
                                            const struct mp_stack *stack)
{
    const struct mp_function *accessor = mp_sites_accessor(sites, stack);
    const struct mp_frame *innermost = stack->location->frames;
    for (const struct mp_stack *call = stack; call; call = call->caller) {
        const struct mp_location *location = call->location;
        const struct mp_frame *last = mp_location_outermost(location);
        for (const struct mp_frame *frame = location->frames; frame <= last; frame++) {
            if (frame->function != accessor)
                continue;
            for (const struct mp_frame *inner = location->frames; inner < frame; inner++) {
                if (!mp_role_is_system_file(inner->file))
                    return inner;
            }
            return frame;
        }
    }
    return innermost;
}

const char *mp_advisor_code(struct mp_advisor *inquiry, const struct mp_stack *stack)
{
    const struct mp_frame *frame = authors_frame(inquiry->query->sites, stack);
    if (!frame->file)
        return frame->function->name;
    g_autofree char *file = g_path_get_basename(frame->file);
    return mp_advisor_text(inquiry, "%s (%s:%u)", frame->function->name, file, frame->line);
}

void mp_advisor_report(struct mp_advisor *inquiry, struct mp_finding finding)
{
    if (mp_advisor_matters(inquiry, finding.samples, finding.percent))
        g_array_append_val(inquiry->advice->findings, finding);
}

struct mp_finding mp_advisor_accuse(struct mp_advisor *inquiry, const struct mp_candidate *suspect,
                                    const char *kind)
{
    return (struct mp_finding){
        .kind = kind,
        .site = suspect->site,
        .code = mp_advisor_code(inquiry, mp_candidate_hotspot(suspect, 0)->stack),
        .samples = suspect->weight.samples,
        .percent = mp_weight_percent(inquiry->query, &suspect->weight)};
}
