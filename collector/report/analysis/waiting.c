#include "report/analysis/waiting.h"

#include "report/analysis/footprint.h"
#include "report/analysis/line_accesses.h"
#include "report/analysis/sharing.h"
#include "report/analysis/waiting_estimate.h"
#include "util/hash.h"

#include <math.h>

enum {
    HIT_CYCLES = 5,
    /* An instruction that was traced this often counts as much as the rest of its object. */
    ACCESSES_TO_TRUST = 4,
    MOST_SHORTFALL = 3,
    /* See was_missed. */
    LEAST_MISSED_SAMPLES = 20,
    LEAST_MISSED_PERCENT = 10,
    TRACES_TO_ACQUIT = 6,
    /* The accesses of one trace are much alike, and count as this many independent ones. */
    OBSERVATIONS_PER_TRACE = 4,
    /* The search for contention is slow, so it waits for a sign: lines that two threads were
     * sampled on within a few milliseconds. */
    MEETING_NS = 12 * 1000 * 1000,
    LEAST_MEETINGS = 5,
    SAMPLES_PER_MEETING = 1000,
    RECENT_LINE_BITS = 12,
    /* A range is shown if it is wider than this part of the row's time, and than two points. */
    THIN_PERCENT = 50,
    THIN_RUN_POINTS = 20,
};
/* How far an estimate typically is off, as a share of the time. */
static const double estimate_deviation = 0.15;
/* A few dozen hits do not show that seldom used data never misses. */
static const double least_guess = 0.1;

struct mp_waiting {
    struct mp_query *query;
    const struct mp_timings *timings;
    const struct mp_estimator *estimator; /* NULL if every sample has a timing */
    struct mp_number_map *contenders;     /* how many, by line_key */
    /* How many samples have only their object's timing, by location and site. */
    struct mp_number_map *borrowed;
};

struct evidence_survey {
    struct mp_waiting *waiting;
    uint64_t untimed, meetings;
    struct {
        uint64_t line, time_ns;
        const struct mp_thread *thread;
    } recent[1 << RECENT_LINE_BITS];
};

uint32_t mp_waiting_fields(const struct mp_query *query)
{
    return query->kind == MP_SAMPLES_TIME
               ? MP_ESTIMATE_NEEDS | MP_NEED(THREAD) | MP_NEED(TIME) | MP_NEED(REASON) |
                     MP_NEED(LOCKED)
               : mp_query_available(query, MP_NEED(LATENCY) | MP_NEED(LEVEL));
}

static uint64_t line_key(const struct mp_thread *thread, uint64_t address)
{
    return address / MP_LINE_BYTES ^ (uint64_t)thread->id << 42;
}

static bool is_at_access(const struct mp_sample *sample)
{
    return sample->access.resolution != MP_RESOLUTION_COMPUTE &&
           sample->access.reason != MP_REASON_IN_KERNEL;
}

/* For other reasons, a sample without an address may not be at the accessing instruction. */
static struct mp_timing *own_timing(const struct mp_waiting *waiting,
                                    const struct mp_sample *sample,
                                    const struct mp_alloc_site *site)
{
    enum mp_reason reason = sample->access.reason;
    bool is_placed = site || reason == MP_REASON_REGISTERS_LOST || reason == MP_REASON_RECORDS_LOST;
    return is_placed ? mp_timing_of_instruction(waiting->timings, sample->stack->location, site)
                     : NULL;
}

/* Nothing overlaps with a locked instruction, so other accesses to its object tell little of it. */
static struct mp_timing *object_timing(const struct mp_waiting *waiting,
                                       const struct mp_sample *sample,
                                       const struct mp_alloc_site *site)
{
    return sample->access.locked ? NULL : mp_timing_of_site(waiting->timings, site);
}

static unsigned borrowed_samples(const struct mp_waiting *waiting, const struct mp_sample *sample,
                                 const struct mp_alloc_site *site)
{
    return mp_number_map_get(waiting->borrowed, mp_pair_key(sample->stack->location->id, site->id));
}

/* An instruction may hold much of an object's time, and get none from the few traces of a short
 * run. Those then show other loops, or a pass that found its lines cached, and cannot judge it. */
static bool was_missed(const struct mp_waiting *waiting, const struct mp_sample *sample,
                       const struct mp_alloc_site *site, const struct mp_timing *object)
{
    uint64_t samples = borrowed_samples(waiting, sample, site);
    return samples >= LEAST_MISSED_SAMPLES &&
           100 * samples >= LEAST_MISSED_PERCENT * object->site_samples &&
           mp_timings_traces_at(waiting->timings, sample->stack->location) < TRACES_TO_ACQUIT;
}

static void note_borrowing(struct evidence_survey *survey, const struct mp_sample *sample,
                           const struct mp_alloc_site *site)
{
    unsigned samples = borrowed_samples(survey->waiting, sample, site) + 1;
    mp_number_map_set(survey->waiting->borrowed, mp_pair_key(sample->stack->location->id, site->id),
                      samples);
    survey->untimed += samples == LEAST_MISSED_SAMPLES;
}

static void note_meeting(struct evidence_survey *survey, const struct mp_sample *sample,
                         const struct mp_alloc_site *site)
{
    /* Processes may have shared memory at different addresses. */
    bool may_be_shared = site->kind == MP_MEMORY_MMAP || site->kind == MP_MEMORY_SHARED ||
                         site->kind == MP_MEMORY_FILE;
    uint64_t line =
        (sample->access.address & (may_be_shared ? MP_PAGE_BYTES - 1 : UINT64_MAX)) / MP_LINE_BYTES;
    __typeof__(*survey->recent) *recent = &survey->recent[mp_hash_bits(line, RECENT_LINE_BITS)];
    survey->meetings += recent->thread && recent->thread != sample->thread &&
                        recent->line == line &&
                        llabs((int64_t)(sample->time_ns - recent->time_ns)) < MEETING_NS;
    recent->line = line;
    recent->time_ns = sample->time_ns;
    recent->thread = sample->thread;
}

static bool survey_sample(const struct mp_sample *sample, void *context)
{
    struct evidence_survey *survey = context;
    if (!is_at_access(sample))
        return true;
    const struct mp_alloc_site *site = mp_query_site(survey->waiting->query, sample);
    struct mp_timing *timing = own_timing(survey->waiting, sample, site);
    struct mp_timing *object = object_timing(survey->waiting, sample, site);
    if (timing && object && !timing->samples)
        object->sampled_busy_ns += timing->busy_ns;
    if (!timing && object)
        note_borrowing(survey, sample, site);
    timing = timing ? timing : object;
    if (timing)
        timing->samples++;
    if (object)
        object->site_samples++;
    survey->untimed += !timing && site;
    if (site)
        note_meeting(survey, sample, site);
    return true;
}

static bool find_contenders(struct mp_waiting *waiting, struct mp_error *err)
{
    const struct mp_sharing *sharing = mp_sharing_of(waiting->query, err);
    for (guint i = 0; sharing && i < sharing->lines->len; i++) {
        const struct mp_shared_line *line =
            &g_array_index(sharing->lines, struct mp_shared_line, i);
        for (guint j = 0; line->verdict != MP_VERDICT_WAITING && j < line->users->len; j++) {
            const struct mp_line_user *user = mp_line_user_at(line, j);
            mp_number_map_set(waiting->contenders, line_key(user->thread, user->address),
                              line->thread_count);
        }
    }
    return sharing != NULL;
}

static bool gather_evidence(struct mp_waiting *waiting, struct mp_error *err)
{
    struct mp_query *query = waiting->query;
    g_autofree struct evidence_survey *survey = g_new0(struct evidence_survey, 1);
    uint32_t fields = mp_waiting_fields(query);
    survey->waiting = waiting;
    /* With all that footprints and contention may need, the capture is read only once. */
    mp_query_keep(
        query, fields | (query->profile->threads->len > 1 ? MP_LINE_ACCESS_NEEDS : MP_NEED(BLOCK)));
    if (!mp_query_scan(query, fields, survey_sample, survey, err) ||
        (survey->untimed && !mp_footprints_start(query, err)) ||
        (survey->meetings >= MAX(LEAST_MEETINGS, query->totals.selected / SAMPLES_PER_MEETING) &&
         !find_contenders(waiting, err)))
        return false;
    waiting->estimator = survey->untimed ? mp_estimator_of(query, err) : NULL;
    return !survey->untimed || waiting->estimator;
}

static double share_of(const struct mp_timing *timing, enum mp_waiting_subject subject)
{
    return (timing->waiting_ns - (subject == MP_WAITING_OF_CODE ? 0 : timing->queued_ns)) /
           timing->busy_ns;
}

static double share_near(const struct mp_timing *timing, enum mp_waiting_subject subject,
                         const struct mp_sample *sample)
{
    if (!timing->history)
        return share_of(timing, subject);
    struct mp_waiting_shares shares = mp_timing_history_near(timing->history, sample);
    return CLAMP(shares.waiting - (subject == MP_WAITING_OF_CODE ? 0 : shares.queued), 0, 1);
}

/* How far an instruction's own share counts, against that of its object. If the traces gave it much
 * less of the object's time than the samples did, one stray miss may have made it look high. */
static double trust_in(const struct mp_timing *instruction, const struct mp_timing *object)
{
    double trust =
        (double)instruction->accesses / (double)(instruction->accesses + ACCESSES_TO_TRUST);
    double traced = instruction->busy_ns / object->sampled_busy_ns;
    double sampled = (double)instruction->samples / (double)object->site_samples;
    bool is_higher =
        share_of(instruction, MP_WAITING_OF_CODE) > share_of(object, MP_WAITING_OF_DATA);
    return is_higher ? fmin(trust, MOST_SHORTFALL * traced / sampled) : trust;
}

/* The errors of one timing's samples go together, and those of different timings do not. */
static void add_timed(struct mp_waiting_sum *sum, const struct mp_timing *timing, double share)
{
    double observations = (double)MIN(timing->accesses, OBSERVATIONS_PER_TRACE * timing->traces);
    sum->measured++;
    sum->saved += share;
    sum->variance += (double)timing->samples * (share * (1 - share) + 0.03) / (observations + 1);
}

/* If traces differ by more than their noise, some callers or blocks may miss while others hit. */
static void add_doubt_of_part(struct mp_waiting_sum *sum, const struct mp_timing *timing)
{
    const double noise = 0.06;
    if (!timing || !timing->history)
        return;
    double variance = mp_timing_history_variance(timing->history);
    sum->variance += variance > noise ? (double)timing->samples * variance : 0;
}

static const struct mp_timing *judge_slice(const struct mp_waiting *waiting,
                                           enum mp_waiting_subject subject,
                                           const struct mp_sample *sample,
                                           struct mp_waiting_sum *own)
{
    const struct mp_alloc_site *site = mp_query_site(waiting->query, sample);
    const struct mp_timing *instruction = own_timing(waiting, sample, site);
    const struct mp_timing *object = object_timing(waiting, sample, site);
    if (instruction) {
        double trust = object ? trust_in(instruction, object) : 1;
        add_timed(own, instruction,
                  trust * share_near(instruction, subject, sample) +
                      (object ? (1 - trust) * share_near(object, MP_WAITING_OF_DATA, sample) : 0));
    } else if (object && !was_missed(waiting, sample, site, object)) {
        add_timed(own, object, share_near(object, MP_WAITING_OF_DATA, sample));
    } else {
        double share = waiting->estimator ? mp_estimate_waiting(waiting->estimator, sample) : -1;
        /* Counting these as cached would make a program of many small objects seem not to wait. */
        const struct mp_timing *rare = share < 0 ? mp_timing_of_rare_sites(waiting->timings) : NULL;
        double guess = rare ? fmax(share_of(rare, subject), least_guess) : 0;
        *own = (struct mp_waiting_sum){fmax(share, guess), .guessed = guess,
                                       .estimated = share >= 0, .unknown = share < 0};
    }
    if (subject == MP_WAITING_OF_BLOCK ||
        mp_selection_splits_instructions(waiting->query->selection))
        add_doubt_of_part(own, instruction ? instruction : object);
    /* Of n contenders, one has the line at a time; and it takes about as long again to move. A
     * trace cannot see that, since it makes no stores. */
    double contenders =
        site ? (double)mp_number_map_get(waiting->contenders,
                                         line_key(sample->thread, sample->access.address))
             : 0;
    own->saved = fmax(own->saved, contenders / (contenders + 1));
    own->estimated += contenders > 0 && own->unknown;
    own->unknown = contenders > 0 ? 0 : own->unknown;
    return instruction;
}

const struct mp_timing *mp_waiting_add(const struct mp_waiting *waiting,
                                       enum mp_waiting_subject subject,
                                       const struct mp_sample *sample, struct mp_waiting_sum *sum)
{
    const struct mp_access *access = &sample->access;
    const struct mp_timing *timing = NULL;
    struct mp_waiting_sum own = {0};
    if (waiting->query->kind != MP_SAMPLES_TIME) {
        own.measured = 1;
        if (access->level != MP_LEVEL_L1 && access->latency_cycles > HIT_CYCLES)
            own.saved = access->latency_cycles - HIT_CYCLES;
    } else if (is_at_access(sample)) {
        timing = judge_slice(waiting, subject, sample, &own);
    }
    mp_waiting_sum_add(sum, &own);
    return timing;
}

static bool add_to_totals(const struct mp_sample *sample, void *context)
{
    const struct mp_waiting *waiting = context;
    struct mp_query_totals *totals = &waiting->query->totals;
    mp_waiting_add(waiting, MP_WAITING_OF_CODE, sample, &totals->waiting);
    totals->selected_weight += mp_query_weight(waiting->query, sample);
    return true;
}

static void *analyse(struct mp_query *query, struct mp_error *err)
{
    struct mp_waiting *waiting = MP_QUERY_NEW0(query, struct mp_waiting, 1);
    *waiting = (struct mp_waiting){query, mp_timings_of(query, err), NULL, mp_query_new_map(query),
                                   mp_query_new_map(query)};
    bool done = waiting->timings &&
                (query->kind == MP_SAMPLES_TIME ? gather_evidence(waiting, err)
                                                : mp_query_count(query, err)) &&
                (query->kind == MP_SAMPLES_FAULTS ||
                 mp_query_scan(query, mp_waiting_fields(query), add_to_totals, waiting, err));
    return done ? waiting : NULL;
}

const struct mp_waiting *mp_waiting_of(struct mp_query *query, struct mp_error *err)
{
    return mp_query_result(query, analyse, err);
}

static const void *add_to_group(const void *waiting, enum mp_waiting_subject subject,
                                const struct mp_sample *sample, struct mp_waiting_sum *sum)
{
    return mp_waiting_add(waiting, subject, sample, sum);
}

bool mp_waiting_extend(struct mp_query *query, enum mp_waiting_subject subject,
                       struct mp_grouping *grouping, struct mp_error *err)
{
    grouping->fields |= mp_waiting_fields(query);
    grouping->add_waiting = add_to_group;
    grouping->waiting_subject = subject;
    grouping->waiting = mp_waiting_of(query, err);
    return grouping->waiting != NULL;
}

struct mp_waiting_figure mp_waiting_figure(const struct mp_query *query,
                                           const struct mp_waiting_sum *sum, double whole_percent)
{
    const struct mp_waiting_sum *run = &query->totals.waiting;
    bool is_hardware = mp_query_weighs_latency(query);
    if (!query->totals.selected_weight || !mp_waiting_sum_is_known(sum) ||
        (query->kind != MP_SAMPLES_TIME && !is_hardware))
        return (struct mp_waiting_figure){0};
    /* Samples that only compute have no evidence of their own, and need none. */
    const struct mp_waiting_sum *evidence = sum->measured || sum->estimated ? sum : run;
    double unit = mp_query_percent(query, 1, 1), percent = fmin(sum->saved * unit, whole_percent);
    double doubt = 2 * (sqrt(sum->variance) + estimate_deviation * sum->estimated) * unit;
    double unknown = fmax(sum->unknown - sum->guessed, 0) * unit;
    struct mp_waiting_figure figure = {
        .percent = percent,
        .low = fmax(percent - doubt - sum->guessed * unit, 0),
        .high = fmin(percent + doubt + unknown, whole_percent),
        .unknown = unknown,
        .is_estimated = !is_hardware && evidence->estimated >= evidence->measured,
    };
    figure.method = is_hardware ? "hardware" : figure.is_estimated ? "estimated" : "timed";
    figure.is_thin = !figure.is_estimated &&
                     figure.high - figure.low > fmax(whole_percent * THIN_PERCENT / 100, 2);
    return figure;
}

struct mp_waiting_figure mp_waiting_of_run(const struct mp_query *query)
{
    uint64_t weight = query->totals.selected_weight;
    struct mp_waiting_figure figure =
        mp_waiting_figure(query, &query->totals.waiting, mp_query_percent(query, weight, weight));
    figure.is_thin |=
        figure.method && !figure.is_estimated && figure.high - figure.low > THIN_RUN_POINTS;
    return figure;
}
