#include "capture/sites/own_containers.h"

#include "capture/sites/function_names.h"

#include <string.h>

/* Smaller blocks of one size are nodes, and the function that makes them says what they are. */
enum { LEAST_ARRAY_BYTES = 1024 };

enum likeness {
    UNLIKE,
    LIKE_IF_SHARED, /* if several lines get arrays from it */
    LIKE,
};

static const char *const standard_methods[] = {"resize", "reserve", "push_back", "emplace_back",
                                               NULL};
static const char *const making_verbs[] = {"new",    "make",   "create", "alloc",      "allocate",
                                           "malloc", "calloc", "init",   "initialize", "copy",
                                           "clone",  "zeros",  NULL};
static const char *const growing_verbs[] = {"resize",  "reserve",    "grow",   "push",   "emplace",
                                            "append",  "expand",     "extend", "ensure", "assign",
                                            "realloc", "reallocate", NULL};
/* These say how the data is held, and not what it means. */
static const char *const shapes[] = {"array", "arr",    "vector",  "vec",      "matrix",
                                     "mat",   "tensor", "buffer",  "buf",      "data",
                                     "mem",   "memory", "storage", "capacity", NULL};
static const char *const details[] = {"back",   "with",  "d",       "n",        "x",    "int",
                                      "long",   "float", "double",  "real",     "char", "aligned",
                                      "zeroed", "raw",   "impl",    "internal", "if",   "needed",
                                      "maybe",  "dyn",   "dynamic", NULL};
/* An arena's block serves all callers, and not just the one that needed a fresh one. */
static const char *const arena_words[] = {"arena",  "pool",    "mempool", "slab", "zone",
                                          "region", "obstack", "bump",    NULL};

struct container_evidence {
    enum likeness likeness;
    GHashTable *members; /* for each calling line, the frame that allocated for it */
    bool holds_arrays, has_several_members;
};

struct mp_own_containers {
    GHashTable *evidence; /* by function */
};

static bool has_any(char *const *words, const char *const *wanted)
{
    while (*words && !g_strv_contains(wanted, *words))
        words++;
    return *words != NULL;
}

/* "vec_push", "gsl_matrix_alloc" or "new_array", but neither "make_row" nor "row_new". A method's
 * class stands for the shape. */
static bool has_generic_name(const char *identifier, bool is_method)
{
    g_auto(GStrv) words = mp_name_words(identifier);
    bool grows = has_any(words, growing_verbs);
    for (char **word = words; *word; word++) {
        bool is_known = g_strv_contains(making_verbs, *word) ||
                        g_strv_contains(growing_verbs, *word) || g_strv_contains(shapes, *word) ||
                        g_strv_contains(details, *word);
        bool is_prefix = word == words && !is_method;
        if (!is_known && !is_prefix)
            return false;
    }
    return grows || (has_any(words, making_verbs) && (is_method || has_any(words, shapes))) ||
           (is_method && has_any(words, shapes) && strcmp(words[0], "with") == 0);
}

/* Cuts "app::Array::resize" down to "app::Array", and returns "resize". NULL if the scope is no
 * class, as far as the name tells. */
static const char *split_method(char *plain, const char *name)
{
    char *scope = g_strrstr(plain, "::");
    if (!scope)
        return NULL;
    *scope = '\0';
    const char *outer = g_strrstr(plain, "::"), *class = outer ? outer + 2 : plain;
    const char *method = scope + 2;
    if (g_ascii_isupper(class[0]) || strcmp(class, method) == 0 || strstr(name, ">::") ||
        g_strv_contains(standard_methods, method))
        return method;
    *scope = ':';
    return NULL;
}

static enum likeness judge_name(const struct mp_stack_step *step)
{
    const struct mp_function *function = step->frame->function;
    if (!function->named || mp_step_is_script(step))
        return UNLIKE;
    g_autofree char *plain = mp_name_plain(function->name);
    g_auto(GStrv) words = mp_name_words(plain);
    if (has_any(words, arena_words))
        return UNLIKE;
    const char *method = split_method(plain, function->name);
    const char *scope = g_strrstr(plain, "::"), *last = scope ? scope + 2 : plain;
    bool is_generic = method ? strcmp(method, last) == 0 || strcmp(method, "operator=") == 0 ||
                                   has_generic_name(method, true)
                             : step->role == MP_ROLE_MAYBE_WRAPPER || has_generic_name(last, false);
    if (!is_generic)
        return UNLIKE;
    /* A template is written for any kind of data, so its name cannot say which this is. */
    bool is_template = function->name[0] != '<' && strchr(function->name, '<');
    return is_template || (method && g_strv_contains(standard_methods, method)) ? LIKE
                                                                                : LIKE_IF_SHARED;
}

static unsigned hash_call(const void *pointer)
{
    const struct mp_frame *frame = pointer;
    return frame->line ? g_direct_hash(frame->file) + frame->line : g_direct_hash(frame);
}

static gboolean is_same_call(const void *left, const void *right)
{
    const struct mp_frame *a = left, *b = right;
    return a == b || (a->line && a->line == b->line && a->file == b->file);
}

static bool is_same_member(const struct mp_frame *a, const struct mp_frame *b)
{
    const char *one = a->call ? mp_call_variable(a->call) : NULL;
    const char *other = b->call ? mp_call_variable(b->call) : NULL;
    return one && other ? one == other : is_same_call(a, b);
}

static struct container_evidence *evidence_for(struct mp_own_containers *containers,
                                               const struct mp_stack_step *step)
{
    struct container_evidence *evidence =
        g_hash_table_lookup(containers->evidence, step->frame->function);
    if (!evidence) {
        evidence = g_new0(struct container_evidence, 1);
        evidence->likeness = judge_name(step);
        if (evidence->likeness != UNLIKE)
            evidence->members = g_hash_table_new(hash_call, is_same_call);
        g_hash_table_insert(containers->evidence, (void *)step->frame->function, evidence);
    }
    return evidence;
}

void mp_own_containers_note(struct mp_own_containers *containers, const struct mp_trace *trace,
                            const struct mp_allocations *allocations)
{
    const struct mp_stack_step *origin = &trace->steps[trace->origin],
                               *end = trace->steps + trace->count;
    if (!mp_role_is_meaningful(origin->role))
        return;
    struct container_evidence *evidence = evidence_for(containers, origin);
    if (evidence->likeness == UNLIKE)
        return;
    /* One constructor may hand over to another. */
    const struct mp_stack_step *caller = origin;
    while (caller < end && (caller->frame->function == origin->frame->function ||
                            !mp_role_is_meaningful(caller->role)))
        caller++;
    if (caller == end)
        return;
    const struct mp_frame *member = g_hash_table_lookup(evidence->members, caller->frame);
    evidence->has_several_members |= member && !is_same_member(member, origin->frame);
    g_hash_table_insert(evidence->members, (void *)caller->frame, (void *)origin->frame);
    evidence->holds_arrays |= allocations->bytes / MAX(allocations->calls, 1) >= LEAST_ARRAY_BYTES;
}

bool mp_own_containers_has(const struct mp_own_containers *containers,
                           const struct mp_function *function)
{
    const struct container_evidence *evidence = g_hash_table_lookup(containers->evidence, function);
    if (!evidence || evidence->likeness == UNLIKE || evidence->has_several_members)
        return false;
    guint callers = g_hash_table_size(evidence->members);
    return evidence->likeness == LIKE ? callers > 0 : callers > 1 && evidence->holds_arrays;
}

char *mp_own_container_name(const struct mp_function *function)
{
    char *plain = mp_name_plain(function->name);
    split_method(plain, function->name);
    return plain;
}

static void free_evidence(void *data)
{
    struct container_evidence *evidence = data;
    g_clear_pointer(&evidence->members, g_hash_table_unref);
    g_free(evidence);
}

struct mp_own_containers *mp_own_containers_new(void)
{
    struct mp_own_containers *containers = g_new(struct mp_own_containers, 1);
    containers->evidence = g_hash_table_new_full(NULL, NULL, NULL, free_evidence);
    return containers;
}

void mp_own_containers_free(struct mp_own_containers *containers)
{
    g_hash_table_unref(containers->evidence);
    g_free(containers);
}
