/* symbolizer_warnings.c: warns of the modules whose missing names matter to the profile. */
#include "record/write/symbolizer_state.h"

#include "capture/module_warnings.h"
#include "util/search.h"

/* A module without names has a warning while it has this share of the samples. Before the end of
 * the recording that also takes ENOUGH_SAMPLES, so that start-up does not dominate. */
enum { SAMPLE_PERCENT = 5, MIN_SAMPLES = 3, ENOUGH_SAMPLES = 500 };

static const struct named_location *innermost_of(const struct mp_symbolizer *symbolizer,
                                                 uint32_t stack_id)
{
    return location_by_id(symbolizer, mapped_id(symbolizer->ids_of_stacks, stack_id));
}

/* The module that has no name for the stack's code. It is module 0, which is never warned about, if
 * there is a name or a script's line. */
static struct module_names *module_lacking_name(const struct mp_symbolizer *symbolizer,
                                                uint32_t stack_id)
{
    const struct named_location *location = innermost_of(symbolizer, stack_id);
    bool has_name = location->named || mapped_id(symbolizer->stacks_in_scripts, stack_id);
    return module_by_id(symbolizer, has_name ? 0 : location->module_id);
}

void mp_symbolizer_count_sample(struct mp_symbolizer *symbolizer,
                                const struct mp_queued_sample *sample, uint32_t unnamed_data_in)
{
    uint32_t stack_id = sample->row.stack_id;
    struct module_names *code = module_lacking_name(symbolizer, stack_id);
    struct module_names *data =
        unnamed_data_in && !mapped_id(symbolizer->stacks_in_scripts, stack_id)
            ? module_by_id(symbolizer, unnamed_data_in)
            : module_lacking_name(symbolizer, sample->site_stack_id);
    code->unnamed_samples++;
    data->unnamed_samples += data != code;
    code = module_by_id(symbolizer, innermost_of(symbolizer, stack_id)->module_id);
    data = module_by_id(symbolizer, innermost_of(symbolizer, sample->site_stack_id)->module_id);
    code->samples++;
    data->samples += data != code;
    symbolizer->samples++;
}

static bool deserves_warning(const struct mp_symbolizer *symbolizer,
                             const struct module_names *module, bool is_last)
{
    uint64_t samples = module->debug_warning ? module->samples : module->unnamed_samples;
    /* Modules such as [vdso] have no debug file to ask for. */
    return samples >= MIN_SAMPLES && samples * 100 >= symbolizer->samples * SAMPLE_PERCENT &&
           (module->debug_warning || !module->has_symbols) && module->file.path[0] != '[' &&
           (is_last || symbolizer->samples >= ENOUGH_SAMPLES);
}

static int most_unnamed_first(const void *left, const void *right)
{
    const struct module_names *const *a = left, *const *b = right;
    return MP_COMPARE((*b)->unnamed_samples, (*a)->unnamed_samples);
}

/* Goes by the texts, since two builds at one path share a warning. */
void mp_symbolizer_review_warnings(struct mp_symbolizer *symbolizer, struct mp_rows *rows,
                                   bool is_last)
{
    g_autoptr(GPtrArray) modules = g_ptr_array_new();
    for (uint32_t id = 1; id < symbolizer->modules->len; id++) {
        if (deserves_warning(symbolizer, module_by_id(symbolizer, id), is_last))
            g_ptr_array_add(modules, module_by_id(symbolizer, id));
    }
    g_ptr_array_sort(modules, most_unnamed_first);
    g_autoptr(GHashTable) outdated = symbolizer->warnings;
    symbolizer->warnings = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (guint i = 0; i < modules->len; i++) {
        const struct module_names *module = modules->pdata[i];
        char *text = module->debug_warning ? g_strdup(module->debug_warning)
                                           : mp_module_warning(module->file.path, module->readable);
        if (!g_hash_table_remove(outdated, text))
            mp_rows_add(rows, MP_ROW_WARNING, mp_rows_text(rows, text));
        g_hash_table_add(symbolizer->warnings, text);
    }
    g_autoptr(GList) texts = g_hash_table_get_keys(outdated);
    for (const GList *text = texts; text; text = text->next)
        mp_rows_add(rows, MP_ROW_DELETE_WARNING, mp_rows_text(rows, text->data));
}
