/* sites.h: groups objects into allocation sites, and names those. Allocation stacks that agree in
 * their first meaningful frames are one site; any other object is a site of its own. Sites and
 * their strings live until mp_sites_free. Use from one thread at a time. */
#pragma once

#include "capture/sites/alloc_stacks.h"

enum { MP_DEFAULT_DEPTH = 2 };

struct mp_naming {
    unsigned depth;               /* meaningful frames that tell sites apart; 0 for the default */
    const char *const *alloc_fns; /* further wrappers; NULL-terminated, or NULL */
};

struct mp_alloc_site {
    uint32_t id;
    enum mp_memory_kind kind;
    /* "function (file:line)", or the object's own name. Several sites may have the same. */
    const char *plain_name;
    const char *name; /* that, and as much more as it takes to differ from all other sites */
    const char
        *detail;     /* for people, beside plain_name: "scores: float[] via Array"; may be NULL */
    const char *via; /* the container or library call that allocated; may be NULL */
    const char *container; /* the standard container among those; may be NULL */
    const char *landmark;  /* for code without a name, the nearest named caller; may be NULL */
    const char *variable;  /* the one that holds its blocks; may be NULL */
    const char *type;      /* "float[]", or the commonest in a script: "tuple, str"; may be NULL */
    const char *file;      /* the file that was mapped; may be NULL */
    const char *module;    /* may be NULL */
    GPtrArray *callers;    /* the meaningful frames after the first, formatted like name */
    GPtrArray *stack;      /* function names: the run of frames that all of its stacks share */
    size_t origin;         /* where in stack the naming frame is */
    /* The naming frame is location->frames[frame_depth]. location is NULL without a stack. */
    const struct mp_location *location;
    uint32_t frame_depth;
    uint32_t stack_count;
    bool is_script;                    /* the naming frame is a script's */
    struct mp_allocations allocations; /* all zero if it was not allocated */
    uint64_t bytes;                    /* for one that was not allocated; 0 where not known */
    uint64_t address;                  /* of a global: its link address */
};

struct mp_sites;

/* Borrows the profile and the list of wrappers until it is freed. */
struct mp_sites *mp_sites_new(const struct mp_profile *profile, const struct mp_naming *naming);
/* Quicker, with the default naming. It serves only mp_sites_of_object, and gives a site only its
 * naming frame, its variable and its type. */
struct mp_sites *mp_sites_new_unnamed(const struct mp_profile *profile);
void mp_sites_free(struct mp_sites *sites);

uint32_t mp_sites_count(const struct mp_sites *sites); /* ids run from 1 to this */
/* Both return NULL for none: a NULL object, or id 0. */
const struct mp_alloc_site *mp_sites_of_object(const struct mp_sites *sites,
                                               const struct mp_object *object);
const struct mp_alloc_site *mp_sites_find(const struct mp_sites *sites, uint32_t id);
/* Sets names to the whole allocation stack of one of a site's objects, innermost first. Returns the
 * index just past the frames that all of the site's stacks share. */
size_t mp_sites_whole_stack(const struct mp_sites *sites, const struct mp_object *object,
                            GPtrArray *names);
/* The part of an object's allocation stack that leads to its site's name, innermost first: the
 * allocator's own frames, then those from `entry` to `origin`. Both are NULL without a stack. */
struct mp_site_path {
    const struct mp_location *entry, *origin;
};
struct mp_site_path mp_sites_path(const struct mp_sites *sites, const struct mp_object *object);
/* The program's function on whose behalf a sample ran: for one inside memcpy, its caller. */
const struct mp_function *mp_sites_accessor(const struct mp_sites *sites,
                                            const struct mp_stack *stack);

/* The innermost frame of the stack that is the program's own: for an access inside memcpy or
 * std::vector, the line that called it. If there is none, the innermost of a script, or else the
 * very innermost. */
struct mp_stack_step mp_sites_own_step(const struct mp_sites *sites, const struct mp_stack *stack);
/* The frame whose line stands for a sample: the script's for code that ran on its behalf, and the
 * program's own for code that was inlined from a library's header. */
struct mp_stack_step mp_sites_line_step(const struct mp_sites *sites, const struct mp_stack *stack);
/* The function that stands for it: the script's, or else the one that holds the instruction. */
const struct mp_function *mp_sites_running_function(const struct mp_sites *sites,
                                                    const struct mp_stack *stack);

/* Its name, or for one without: "liblzma.so.5+0x1a2b0 (under lzma_code)", "<module> (a.py)". */
const char *mp_sites_function_label(const struct mp_sites *sites,
                                    const struct mp_function *function);

/* Ways to tell functions of one name apart, in the order in which to try them. */
enum mp_name_length {
    MP_NAME_ALONE,
    MP_WITH_MODULE_NAME,
    MP_WITH_FILE_NAME,
    MP_WITH_FILE_PATH,
    MP_WITH_MODULE_PATH,
    MP_NAME_LENGTHS
};
/* "memcpy (libc.so.6)", or the name alone where the rest is not known. The caller frees it. */
char *mp_function_long_name(const struct mp_function *function, enum mp_name_length length);

/* False where the site's peak is only an upper bound, being a sum of separate peaks. */
static inline bool mp_site_peak_is_exact(const struct mp_alloc_site *site)
{
    return mp_allocations_peak_is_exact(&site->allocations);
}
