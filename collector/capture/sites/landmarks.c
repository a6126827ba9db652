#include "capture/sites/landmarks.h"

#include <string.h>

enum { MAX_DISTANCE = 64, SOLE_CALLER_PERCENT = 80 };

static const struct mp_function *function_of(const struct mp_stack *stack)
{
    return mp_location_outermost(stack->location)->function;
}

static const struct mp_function *nearest_name(const struct mp_stack *stack)
{
    const struct mp_module *module = function_of(stack)->module;
    for (int distance = 0; distance < MAX_DISTANCE && (stack = stack->caller); distance++) {
        const struct mp_function *caller = function_of(stack);
        /* All of a program runs under its entry point. */
        if (caller->named && caller->module == module && strcmp(caller->name, "_start") != 0)
            return caller;
    }
    return NULL;
}

struct landmark_choice {
    const struct mp_function *best;
    size_t best_votes, votes;
};

static void weigh(void *key, void *value, void *context)
{
    const struct mp_function *caller = key;
    struct landmark_choice *choice = context;
    size_t votes = GPOINTER_TO_SIZE(value);
    choice->votes += votes;
    if (caller && (votes > choice->best_votes ||
                   (votes == choice->best_votes && caller->id < choice->best->id))) {
        choice->best = caller;
        choice->best_votes = votes;
    }
}

static void choose(void *function, void *votes, void *landmarks)
{
    struct landmark_choice choice = {0};
    g_hash_table_foreach(votes, weigh, &choice);
    bool is_sole = choice.best_votes * 100 >= choice.votes * SOLE_CALLER_PERCENT;
    if (choice.best)
        g_hash_table_insert(landmarks, function,
                            g_strconcat(choice.best->name, is_sole ? "" : " and others", NULL));
}

GHashTable *mp_landmarks_find(const struct mp_profile *profile)
{
    g_autoptr(GHashTable) by_function =
        g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_hash_table_unref);
    for (size_t i = 0; i < profile->stacks->len; i++) {
        const struct mp_stack *stack = &g_array_index(profile->stacks, struct mp_stack, i);
        const struct mp_function *function = function_of(stack);
        if (function->named || !function->module)
            continue;
        GHashTable *votes = g_hash_table_lookup(by_function, function);
        if (!votes) {
            votes = g_hash_table_new(NULL, NULL);
            g_hash_table_insert(by_function, (void *)function, votes);
        }
        void *caller = (void *)nearest_name(stack);
        size_t count = GPOINTER_TO_SIZE(g_hash_table_lookup(votes, caller));
        g_hash_table_insert(votes, caller, GSIZE_TO_POINTER(count + 1));
    }
    GHashTable *landmarks = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    g_hash_table_foreach(by_function, choose, landmarks);
    return landmarks;
}
