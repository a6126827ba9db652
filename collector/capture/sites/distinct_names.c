#include "capture/sites/distinct_names.h"

#include <inttypes.h>
#include <string.h>

/* What can tell two sites of one name apart, in the order in which it is tried. */
enum site_trait {
    TRAIT_VARIABLE,
    TRAIT_VIA,
    TRAIT_MAPPED_FILE,
    /* A detail has those above in any case. */
    TRAIT_CALLERS,
    TRAIT_KIND,
    TRAIT_MODULE_NAME,
    TRAIT_SOURCE_PATH,
    TRAIT_MODULE_PATH,
    TRAIT_ADDRESS,
    TRAIT_NUMBER,
    TRAIT_COUNT
};

static char *lead_into(const char *lead, const char *text)
{
    return text ? g_strconcat(lead, text, NULL) : NULL;
}

static char *format_callers(const struct mp_alloc_site *site)
{
    GString *text = g_string_new(NULL);
    for (guint i = 0; i < site->callers->len; i++)
        g_string_append_printf(text, "%sfrom %s", i ? ", " : "", (char *)site->callers->pdata[i]);
    return g_string_free(text, text->len == 0);
}

/* The caller frees it; NULL if the site lacks the trait. */
static char *format_trait(const struct mp_alloc_site *site, enum site_trait trait, guint position)
{
    switch (trait) {
    case TRAIT_VARIABLE:
        return g_strdup(site->variable);
    case TRAIT_VIA:
        return lead_into("via ", site->via);
    case TRAIT_MAPPED_FILE:
        return lead_into("maps ", site->file);
    case TRAIT_CALLERS:
        return format_callers(site);
    case TRAIT_KIND:
        return g_strdup(mp_memory_kind_name(site->kind));
    case TRAIT_MODULE_NAME:
        return lead_into("in ", site->module ? basename(site->module) : NULL);
    case TRAIT_SOURCE_PATH:
        return lead_into("in ",
                         site->location ? site->location->frames[site->frame_depth].file : NULL);
    case TRAIT_MODULE_PATH:
        return lead_into("in ", site->module);
    case TRAIT_ADDRESS:
        return site->address ? g_strdup_printf("at 0x%" PRIx64, site->address) : NULL;
    default:
        return g_strdup_printf("#%u", position + 1);
    }
}

static const char *join(GStringChunk *strings, const char *text, const char *gap, const char *more)
{
    if (!more)
        return text;
    g_autofree char *joined = text ? g_strconcat(text, gap, more, NULL) : g_strdup(more);
    return g_string_chunk_insert_const(strings, joined);
}

static void add_trait_if_it_differs(const GPtrArray *namesakes, enum site_trait trait,
                                    GStringChunk *strings)
{
    g_autoptr(GPtrArray) texts = g_ptr_array_new_with_free_func(g_free);
    bool differs = false;
    for (guint i = 0; i < namesakes->len; i++) {
        g_ptr_array_add(texts, format_trait(namesakes->pdata[i], trait, i));
        differs |= g_strcmp0(texts->pdata[0], texts->pdata[i]) != 0;
    }
    for (guint i = 0; differs && i < namesakes->len; i++) {
        struct mp_alloc_site *site = namesakes->pdata[i];
        site->name = join(strings, site->name, ", ", texts->pdata[i]);
        if (trait >= TRAIT_CALLERS)
            site->detail = join(strings, site->detail, ", ", texts->pdata[i]);
    }
}

/* Leaves in the array the sites that had namesakes before this trait was tried. */
static void try_trait(GPtrArray *sites, enum site_trait trait, GStringChunk *strings)
{
    g_autoptr(GHashTable) first_of_name = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GHashTable) groups = g_hash_table_new(NULL, NULL); /* by their first site */
    g_autoptr(GPtrArray) all_groups =
        g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref);
    for (guint i = 0; i < sites->len; i++) {
        struct mp_alloc_site *site = sites->pdata[i];
        void *first = g_hash_table_lookup(first_of_name, site->name);
        if (!first) {
            g_hash_table_insert(first_of_name, (char *)site->name, site);
            continue;
        }
        if (!g_hash_table_contains(groups, first)) {
            GPtrArray *group = g_ptr_array_new();
            g_ptr_array_add(group, first);
            g_ptr_array_add(all_groups, group);
            g_hash_table_insert(groups, first, group);
        }
        g_ptr_array_add(g_hash_table_lookup(groups, first), site);
    }
    g_ptr_array_set_size(sites, 0);
    for (guint i = 0; i < all_groups->len; i++) {
        add_trait_if_it_differs(all_groups->pdata[i], trait, strings);
        g_ptr_array_extend(sites, all_groups->pdata[i], NULL, NULL);
    }
}

static void describe_contents(struct mp_alloc_site *site, GStringChunk *strings)
{
    g_autofree char *mapped = lead_into("maps ", site->file);
    site->detail = join(strings, site->variable, ": ", site->type);
    site->detail = join(strings, site->detail, " via ", site->via);
    site->detail = join(strings, site->detail, ", ", mapped);
}

static void describe_surroundings(struct mp_alloc_site *site, GStringChunk *strings)
{
    const char *detail = site->detail ? site->detail : "";
    g_autofree char *under = lead_into("under ", site->landmark);
    if (under && !strstr(detail, site->landmark))
        site->detail = join(strings, site->detail, ", ", under);
    /* A library's global, such as libc's "lock", would look like the program's own. */
    g_autofree char *in = format_trait(site, TRAIT_MODULE_NAME, 0);
    if (in && site->stack_count == 0 && strstr(in, ".so") &&
        !strstr(site->name, basename(site->module)))
        site->detail = join(strings, site->detail, ", ", in);
}

void mp_distinct_names_apply(const GPtrArray *sites, GStringChunk *strings)
{
    g_autoptr(GPtrArray) namesakes = g_ptr_array_sized_new(sites->len);
    for (guint i = 0; i < sites->len; i++) {
        struct mp_alloc_site *site = sites->pdata[i];
        g_autofree char *under =
            site->landmark ? g_strdup_printf("(under %s)", site->landmark) : NULL;
        site->name = join(strings, site->plain_name, " ", under);
        describe_contents(site, strings);
        g_ptr_array_add(namesakes, site);
    }
    for (enum site_trait trait = 0; trait < TRAIT_COUNT; trait++)
        try_trait(namesakes, trait, strings);
    for (guint i = 0; i < sites->len; i++)
        describe_surroundings(sites->pdata[i], strings);
}
