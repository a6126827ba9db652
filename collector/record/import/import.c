#include "record/import/import.h"

#include "record/import/event_choice.h"
#include "record/merge/pid_router.h"
#include "util/units.h"

enum { RECORDS_PER_PROGRESS = 1024, RECORDS_PER_FLUSH = 256 * RECORDS_PER_PROGRESS };
enum { RESAMPLING_SEED = 1 }; /* fixed, so that one file always gives one capture */

#define DECODE_TRACE                                                                               \
    "decode it with 'perf inject --itrace=M --strip -i FILE -o DECODED', and import that"

struct import {
    const struct mp_import_request *request;
    struct mp_import_result *result;
    const struct mp_perf_file *file;
    struct mp_event_choice choice;
    struct mp_writer *writer;
    struct mp_pid_router *router;
    GRand *random;
    uint64_t system_samples, throttles, lost_in_records, lost_in_totals;
};

static void write_header(const struct import *import)
{
    const struct mp_perf_file *file = import->file;
    const char *const texts[][2] = {
        {"host", file->features.host},
        {"kernel", file->features.kernel},
        {"cpu_model", file->features.cpu_model},
        {"command", file->features.command},
        {"transport", "import"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++) {
        if (texts[i][1])
            mp_writer_meta_text(import->writer, texts[i][0], texts[i][1]);
    }
    mp_writer_meta_number(import->writer, "start_ns", (int64_t)file->start_ns);
    mp_writer_meta_number(import->writer, "end_ns", (int64_t)file->end_ns);
}

static void write_warnings(const struct import *import)
{
    const struct mp_perf_file *file = import->file;
    if (*file->damage)
        mp_writer_warn(import->writer, "this is a partial import: %s %s", import->request->name,
                       file->damage);
    if (file->trace_bytes)
        mp_writer_warn(import->writer,
                       "%s of hardware trace was left out; if it is Arm SPE's, " DECODE_TRACE,
                       mp_spell_bytes(file->trace_bytes).text);
    for (size_t i = 0; i < file->events->len; i++) {
        const struct mp_perf_event *event = mp_perf_file_event(file, i);
        if (event->samples > 0 && !event->is_kept)
            mp_writer_warn(import->writer, "%s samples of %s were left out in favour of %s",
                           mp_spell_count(event->samples).text, mp_perf_file_event_name(file, i),
                           mp_perf_file_event_name(file, import->choice.main_event));
    }
}

static void write_counts(const struct import *import)
{
    mp_writer_add_loss(import->writer, MP_LOSS_SAMPLES,
                       MAX(import->lost_in_records, import->lost_in_totals));
    mp_writer_add_loss(import->writer, MP_LOSS_THROTTLES, import->throttles);
    if (import->system_samples)
        mp_writer_meta_number(import->writer, "kernel_samples", (int64_t)import->system_samples);
}

/* Unless given -c, perf varies the period to hold its rate steady, while every view counts samples.
 * Returns how many samples of the common period one sample becomes. The remainder is rounded at
 * random, since carrying it over could fall in step with a loop. */
static uint64_t resample(GRand *random, uint64_t period, uint64_t common)
{
    if (!period || !common)
        return 1;
    return period / common + (g_rand_double(random) * (double)common < (double)(period % common));
}

static void import_sample(struct import *import, const struct mp_perf_event *event,
                          struct mp_perf_record *record)
{
    const struct mp_plan *plan = &import->choice.plan;
    struct mp_access access;
    if (!event->is_kept)
        return;
    if (event->role == MP_ROLE_SAMPLER) {
        /* A sample in the kernel has the registers of the system call, and not of an access. */
        if (plan->source->kind == MP_SAMPLES_TIME && record->sample.in_kernel) {
            import->system_samples++;
            return;
        }
        if (plan->source->decode && !plan->source->decode(plan, &record->sample, &access))
            return;
    }
    uint64_t copies = resample(import->random, record->sample.period, event->common_period);
    if (event->role == MP_ROLE_SAMPLER) {
        import->result->recorded_samples++;
        import->result->samples += copies;
    }
    record->sample.has_registers &= mp_perf_features_are_native(&import->file->features);
    while (copies-- > 0)
        mp_pid_router_feed(import->router, event->role, record);
}

static void import_record(struct import *import, size_t position)
{
    struct mp_perf_record record;
    size_t event = mp_perf_file_record(import->file, position, &record);
    if (record.kind == MP_PERF_SAMPLE)
        import_sample(import, mp_perf_file_event(import->file, event), &record);
    else if (record.kind == MP_PERF_THROTTLE)
        import->throttles++;
    else if (record.kind == MP_PERF_LOST && record.time_ns)
        import->lost_in_records += record.lost;
    else if (record.kind == MP_PERF_LOST) /* perf adds totals, which count the same losses */
        import->lost_in_totals += record.lost;
    else
        mp_pid_router_feed(import->router, MP_ROLE_SIDEBAND, &record);
}

static void import_records(struct import *import)
{
    const struct mp_import_request *request = import->request;
    const struct mp_perf_file *file = import->file;
    struct mp_tracker *tracker = mp_tracker_open(import->writer, &import->choice.plan, 0);
    import->router = mp_pid_router_open(tracker, file->start_ns);
    import->random = g_rand_new_with_seed(RESAMPLING_SEED);
    for (size_t done = 1; done <= file->record_count; done++) {
        import_record(import, done - 1);
        if (request->progress && done % RECORDS_PER_PROGRESS == 0)
            request->progress(request->context, done, file->record_count);
        if (done % RECORDS_PER_FLUSH == 0)
            mp_tracker_flush(tracker);
    }
    g_rand_free(import->random);
    mp_pid_router_close(import->router, file->end_ns);
    mp_tracker_close(tracker);
}

static bool explain_lack_of_samples(const char *name, const struct mp_perf_file *file,
                                    struct mp_error *err)
{
    if (file->trace_bytes)
        return mp_fail(err, "if it is Arm SPE's, " DECODE_TRACE,
                       "%s holds a hardware trace, and no samples", name);
    return mp_fail(err, "record again with 'perf mem record' or 'perf record -d'",
                   "%s %s%shas no samples%s", name, file->damage, *file->damage ? " and " : "",
                   *file->damage ? " before that" : "");
}

static bool import_file(const struct mp_import_request *request, struct mp_perf_file *file,
                        struct mp_import_result *result, struct mp_error *err)
{
    struct import import = {.request = request, .result = result, .file = file};
    if (!mp_event_choice_make(file, &import.choice))
        return explain_lack_of_samples(request->name, file, err);
    struct mp_writer_options options = {.overwrite = request->overwrite};
    import.writer = mp_writer_open(request->output, &options, err);
    if (!import.writer)
        return false;
    *result = (struct mp_import_result){.source = import.choice.plan.source->name};
    write_header(&import);
    write_warnings(&import);
    import_records(&import);
    write_counts(&import);
    g_strlcpy(result->damage, file->damage, sizeof result->damage);
    return mp_writer_close(import.writer, !*file->damage, err);
}

bool mp_import(const struct mp_import_request *request, struct mp_import_result *result,
               struct mp_error *err)
{
    struct mp_perf_file *file =
        mp_perf_file_open(request->name, request->bytes, request->size, err);
    bool imported = file && import_file(request, file, result, err);
    mp_perf_file_close(file);
    return imported;
}
