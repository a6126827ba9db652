#include "record/write/call_rows.h"

#include "capture/sites/function_names.h"
#include "capture/sites/roles.h"

#include <string.h>

static bool is_own_file(const char *path)
{
    return path && !mp_role_is_system_file(path);
}

/* What all blocks that a standard container's function allocates must hold. */
static const struct mp_type *made_type(const struct mp_source_frame *frame,
                                       const struct mp_receiver *receiver)
{
    g_autofree char *name = mp_name_plain(frame->function);
    if (is_own_file(frame->file))
        return NULL;
    if (g_str_has_suffix(name, "allocator::allocate"))
        return receiver->returned_type;
    return mp_language_container(name).internal ? receiver->element_type : NULL;
}

/* The nodes of a standard container are better known by the container's name. */
static bool is_internal(const struct mp_type *type)
{
    g_autofree char *name = mp_name_without_templates(type->name);
    const char *scope = g_strrstr(name, "::");
    return g_str_has_prefix(name, "std::") && scope[2] == '_';
}

/* A pointer to such a class may hold a derived one. */
static bool is_polymorphic(const struct mp_type *type)
{
    while (type->member_count > 0 && type->members[0].is_base)
        type = type->members[0].type;
    return type->member_count > 0 && type->members[0].name &&
           g_str_has_prefix(type->members[0].name, "_vptr");
}

/* As programmers write it, where GCC does not. */
static char *spell_type(const struct mp_type *type)
{
    static const char *const spellings[][2] = {
        {"long long unsigned int", "unsigned long long"},
        {"long unsigned int", "unsigned long"},
        {"short unsigned int", "unsigned short"},
        {"long int", "long"},
        {"short int", "short"},
        {"std::__cxx11::basic_string<char, std::char_traits<char>, std::allocator<char> >",
         "std::string"},
        {"std::__cxx11::", "std::"},
        {"* *", "**"},
    };
    GString *name = g_string_new(type->name);
    for (size_t i = 0; i < G_N_ELEMENTS(spellings); i++)
        g_string_replace(name, spellings[i][0], spellings[i][1], 0);
    return g_string_free(name, FALSE);
}

static void add_row(struct mp_rows *rows, uint32_t location_id, size_t depth,
                    const struct mp_source_frame *frame, const struct mp_receiver *receiver)
{
    const struct mp_type *made = made_type(frame, receiver), *type = made ? made : receiver->type;
    if (!type && receiver->returns && is_own_file(frame->file))
        type = receiver->returned_type;
    if (type &&
        (is_internal(type) || (!made && is_polymorphic(type)) || strstr(type->name, "(unnamed)")))
        type = NULL;
    if (!type && !made && !receiver->variable && !receiver->owner && !receiver->returns)
        return;
    g_autofree char *name = type ? spell_type(type) : NULL;
    mp_rows_add(rows, MP_ROW_ALLOCATING_CALL, location_id, depth,
                mp_rows_text(rows, receiver->variable), mp_rows_text(rows, receiver->owner),
                receiver->owner && receiver->builds_owner, mp_rows_text(rows, name),
                mp_cell_nonzero(type && !mp_type_is_open_ended(type) ? type->bytes : 0),
                made != NULL, receiver->returns);
}

void mp_call_rows_add(struct mp_rows *rows, uint32_t location_id, struct mp_names *names,
                      struct mp_receivers *receivers, uint64_t address)
{
    g_autoptr(GArray) frames = g_array_new(FALSE, FALSE, sizeof(struct mp_source_frame));
    mp_names_code(names, address, frames);
    g_autoptr(GArray) found = mp_receivers_find(receivers, address, frames, is_own_file);
    for (size_t depth = 0; depth < found->len; depth++) {
        const struct mp_source_frame *frame = &g_array_index(frames, struct mp_source_frame, depth);
        add_row(rows, location_id, depth, frame, &g_array_index(found, struct mp_receiver, depth));
    }
}
