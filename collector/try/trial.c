#include "try/trial.h"

#include "try/rounds.h"
#include "util/foreign_program.h"
#include "util/installed_files.h"
#include "util/search.h"

#include <malloc.h>
#include <string.h>
#include <unistd.h>

#define LIBRARY "libmemprof-try.so"

struct workplace {
    struct mp_trial *trial;
    struct mp_stopwatch watch;
    char *folder, *library;
};

static bool make_folder(struct workplace *place, struct mp_error *err)
{
    g_autoptr(GError) error = NULL;
    g_autofree char *folder = g_dir_make_tmp("memprof-try-XXXXXX", &error);
    place->folder = folder ? g_canonicalize_filename(folder, NULL) : NULL;
    return folder ||
           mp_fail(err, "set TMPDIR to a folder that you can write", "%s", error->message);
}

static void remove_folder(const char *folder)
{
    g_autoptr(GDir) dir = g_dir_open(folder, 0, NULL);
    for (const char *name; dir && (name = g_dir_read_name(dir));) {
        g_autofree char *path = g_build_filename(folder, name, NULL);
        unlink(path);
    }
    rmdir(folder);
}

/* LD_PRELOAD cannot hold a space or a colon, so such a path gets a link. */
static bool find_library(struct workplace *place, struct mp_error *err)
{
    place->library = mp_find_own_library(LIBRARY, err);
    if (!place->library || !strpbrk(place->library, ": "))
        return place->library != NULL;
    g_autofree char *library = place->library;
    place->library = g_build_filename(place->folder, LIBRARY, NULL);
    return (!strpbrk(place->library, ": ") && symlink(library, place->library) == 0) ||
           mp_fail(err, "set TMPDIR to a folder whose path has no space or colon",
                   "cannot preload %s", library);
}

static bool can_be_changed(const char *command, struct mp_error *err)
{
    g_autofree char *path = g_find_program_in_path(command);
    enum mp_foreign foreign = mp_foreign_at(path);
    return !foreign ||
           mp_fail(err, "build it for 64-bit glibc", "cannot try changes on %s: it is %s", command,
                   mp_foreign_describe(foreign));
}

static struct mp_variant *add_variant(struct workplace *place, const GPtrArray *proposals,
                                      struct mp_error *err)
{
    GPtrArray *variants = place->trial->variants;
    g_autofree char *plan = g_strdup_printf("%s/plan-%u", place->folder, variants->len);
    struct mp_variant *variant = mp_variant_new(proposals, place->library, plan, err);
    if (variant)
        g_ptr_array_add(variants, variant);
    return variant;
}

static bool choose(struct workplace *place, struct mp_error *err)
{
    struct mp_trial *trial = place->trial;
    const struct mp_trial_options *options = trial->options;
    g_autofree char *capture = g_build_filename(place->folder, "capture", NULL);
    if (!mp_stopwatch_profile(&place->watch, capture, err))
        return false;
    if (trial->interruption)
        return true;
    if (!mp_choice_make(&trial->choice, capture, options->changes, options->objects, err))
        return false;
    unlink(capture);
    /* A child's peak memory starts at its parent's size. */
    malloc_trim(0);
    for (guint i = 0; i < trial->choice.proposals->len; i++) {
        g_autoptr(GPtrArray) alone = g_ptr_array_new();
        g_ptr_array_add(alone, trial->choice.proposals->pdata[i]);
        if (!add_variant(place, alone, err))
            return false;
    }
    return true;
}

static int best_first(const void *left, const void *right)
{
    const struct mp_variant *a = *(struct mp_variant *const *)left,
                            *b = *(struct mp_variant *const *)right;
    if ((a->proposals->len > 1) != (b->proposals->len > 1))
        return MP_COMPARE(a->proposals->len, b->proposals->len);
    return a->verdict != b->verdict
               ? MP_COMPARE(a->verdict, b->verdict)
               : MP_COMPARE(mp_variant_speedup(b).mean, mp_variant_speedup(a).mean);
}

static void rank(GPtrArray *variants)
{
    for (guint i = 0; i < variants->len; i++) {
        struct mp_variant *variant = variants->pdata[i];
        if (variant->failure)
            variant->verdict = MP_TRIAL_FAILED;
        else if (variant->verdict == MP_TRIAL_FAILED) /* it has been cleared since */
            variant->verdict = MP_TRIAL_UNDECIDED;
    }
    g_ptr_array_sort(variants, best_first);
}

static bool combine_winners(struct workplace *place, struct mp_error *err)
{
    GPtrArray *variants = place->trial->variants;
    rank(variants);
    g_autoptr(GPtrArray) winners = g_ptr_array_new();
    for (guint i = 0; i < variants->len; i++) {
        const struct mp_variant *variant = variants->pdata[i];
        bool fits = variant->verdict == MP_TRIAL_FASTER;
        for (guint j = 0; fits && j < winners->len; j++)
            fits = !mp_proposals_conflict(mp_variant_proposal(variant, 0), winners->pdata[j]);
        if (fits)
            g_ptr_array_add(winners, variant->proposals->pdata[0]);
    }
    if (winners->len < 2 || place->trial->interruption)
        return true;
    struct mp_variant *together = add_variant(place, winners, err);
    return together && mp_rounds_add(&place->watch, together, err);
}

bool mp_trial_run(struct mp_trial *trial, const struct mp_trial_options *options,
                  struct mp_error *err)
{
    g_autoptr(GPtrArray) none = g_ptr_array_new();
    *trial = (struct mp_trial){options, .plain = mp_variant_new(none, NULL, NULL, err),
                               .variants = g_ptr_array_new_with_free_func(mp_variant_free),
                               .warnings = g_ptr_array_new_with_free_func(g_free)};
    struct workplace place = {.trial = trial};
    if (!can_be_changed(options->command[0], err) || !make_folder(&place, err))
        return false;
    bool ok = mp_stopwatch_open(&place.watch, trial, place.folder, err) &&
              find_library(&place, err) && choose(&place, err) &&
              (trial->variants->len == 0 ||
               (mp_rounds_compare(&place.watch, err) && combine_winners(&place, err)));
    for (guint i = trial->variants->len; i-- > 0;) {
        if (((struct mp_variant *)trial->variants->pdata[i])->is_skipped)
            g_ptr_array_remove_index(trial->variants, i);
    }
    rank(trial->variants);
    remove_folder(place.folder);
    mp_stopwatch_close(&place.watch);
    g_free(place.folder);
    g_free(place.library);
    return ok;
}

void mp_trial_clear(struct mp_trial *trial)
{
    mp_variant_free(trial->plain);
    g_ptr_array_unref(trial->variants);
    g_ptr_array_unref(trial->warnings);
    mp_choice_clear(&trial->choice);
}
