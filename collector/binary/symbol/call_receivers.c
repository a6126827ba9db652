#include "binary/symbol/call_receivers.h"

#include "binary/decode/linkage.h"
#include "binary/symbol/operand_paths.h"

#include <dwarf.h>
#include <string.h>

enum {
    MAX_INLINED_CALLS = 64,
    /* A larger result is built where a hidden first argument points. */
    MAX_RESULT_IN_REGISTERS = 2 * sizeof(void *),
    INSTRUCTIONS_TO_SCOPE = 8, /* after a call, until Rust's `let` has begun its variable's scope */
};

struct mp_receivers {
    struct mp_names *names;
    struct mp_scopes *scopes;
    struct mp_types *types;
};

struct examined_call {
    const struct mp_receivers *receivers;
    struct mp_mapped_instruction site;
    /* The function that holds the call, those inlined there, and the callee if it is known. */
    Dwarf_Die chain[MAX_INLINED_CALLS + 1];
    size_t frame_count, chain_length;
    GArray *states;
    struct mp_operand_paths *paths;
};

static const struct mp_data_path unknown;

struct mp_receivers *mp_receivers_open(struct mp_names *names)
{
    struct mp_receivers *receivers = g_new(struct mp_receivers, 1);
    struct mp_scopes *scopes = mp_names_scopes(names);
    *receivers = (struct mp_receivers){names, scopes, mp_types_open(scopes)};
    return receivers;
}

void mp_receivers_close(struct mp_receivers *receivers)
{
    if (receivers)
        mp_types_close(receivers->types);
    g_free(receivers);
}

static bool visit_inlined_call(void *context, Dwarf_Die *die, int tag)
{
    struct examined_call *call = context;
    if ((tag != DW_TAG_inlined_subroutine && tag != DW_TAG_lexical_block) ||
        dwarf_haspc(die, call->site.instruction->address) != 1)
        return false;
    if (tag == DW_TAG_inlined_subroutine && call->frame_count < MAX_INLINED_CALLS)
        call->chain[call->frame_count++] = *die;
    return true;
}

static void find_chain(struct examined_call *call)
{
    const struct mp_receivers *receivers = call->receivers;
    call->frame_count = 1;
    mp_die_walk(&call->chain[0], visit_inlined_call, call);
    uint64_t callee =
        mp_linkage_destination(call->site.function->image, call->site.instruction).address;
    call->chain_length =
        call->frame_count +
        (callee && !mp_names_is_shared(receivers->names, callee) &&
         mp_scopes_function(receivers->scopes, callee, &call->chain[call->frame_count]));
}

static bool find_child(Dwarf_Die parent, int tag, const char *name, Dwarf_Die *child)
{
    for (bool more = dwarf_child(&parent, child) == 0; more;) {
        if (dwarf_tag(child) == tag && g_strcmp0(dwarf_diename(child), name) == 0)
            return true;
        uintptr_t previous = (uintptr_t)child->addr;
        more = dwarf_siblingof(child, child) == 0 && (uintptr_t)child->addr > previous;
    }
    return false;
}

static bool find_self(Dwarf_Die function, Dwarf_Die *self)
{
    return find_child(function, DW_TAG_formal_parameter, "this", self) ||
           find_child(function, DW_TAG_formal_parameter, "self", self);
}

static bool follow_type(const struct examined_call *call, Dwarf_Die *die)
{
    Dwarf_Attribute attribute;
    return mp_scopes_follow(call->receivers->scopes,
                            dwarf_attr_integrate(die, DW_AT_type, &attribute), die);
}

/* The class whose object a method may change; NULL for any other function. */
static const struct mp_type *changed_class(const struct examined_call *call, Dwarf_Die function)
{
    Dwarf_Die self, target;
    mp_die_follow(&function, DW_AT_abstract_origin);
    if (!find_self(function, &self))
        return NULL;
    const struct mp_type *pointer = mp_types_of(call->receivers->types, &self);
    target = self;
    if (!pointer || !follow_type(call, &target) || dwarf_peel_type(&target, &target) != 0 ||
        !follow_type(call, &target) || dwarf_tag(&target) == DW_TAG_const_type ||
        (g_str_equal(dwarf_diename(&self), "self") && !g_str_has_prefix(pointer->name, "&mut ")))
        return NULL;
    const struct mp_type *class = mp_types_target(call->receivers->types, pointer);
    return class && mp_type_has_members(class) ? class : NULL;
}

static bool is_constructor(Dwarf_Die function, const struct mp_type *class)
{
    const char *name = dwarf_diename(&function);
    g_autofree char *qualified = g_strndup(class->name, strcspn(class->name, "<"));
    const char *scope = g_strrstr(qualified, "::"), *own = scope ? scope + 2 : qualified;
    return name && strcspn(name, "<") == strlen(own) && g_str_has_prefix(name, own);
}

static const struct mp_type *large_result(const struct examined_call *call, Dwarf_Die function)
{
    const struct mp_type *type = mp_types_of(call->receivers->types, &function);
    return type && type->bytes > MAX_RESULT_IN_REGISTERS ? type : NULL;
}

static int position_of(Dwarf_Die *die, unsigned attribute_name)
{
    Dwarf_Attribute attribute;
    Dwarf_Word value;
    return dwarf_formudata(dwarf_attr_integrate(die, attribute_name, &attribute), &value) == 0
               ? (int)value
               : 0;
}

struct destructor_search {
    const struct examined_call *call;
    const struct mp_type *class;
    int line;
    bool found;
};

static bool visit_destructor(void *context, Dwarf_Die *die, int tag)
{
    struct destructor_search *search = context;
    if (tag == DW_TAG_inlined_subroutine && position_of(die, DW_AT_call_line) == search->line) {
        const char *name = dwarf_diename(die);
        search->found |=
            name && name[0] == '~' && changed_class(search->call, *die) == search->class;
    }
    return tag == DW_TAG_lexical_block;
}

/* A temporary is destroyed on its own line, and a variable at the end of its block. */
static bool has_temporary(struct examined_call *call, size_t constructor,
                          const struct mp_type *class)
{
    struct destructor_search search = {
        call, class, position_of(&call->chain[constructor], DW_AT_call_line), false};
    mp_die_walk(&call->chain[constructor - 1], visit_destructor, &search);
    return search.found;
}

/* An inlined constructor's call lies after its variable's name, and before the next variable's. */
static struct mp_data_path find_declared(struct examined_call *call, const GArray *variables,
                                         Dwarf_Die *constructor, const struct mp_type *class)
{
    int line = position_of(constructor, DW_AT_call_line),
        column = position_of(constructor, DW_AT_call_column);
    Dwarf_Die *found = NULL;
    for (guint i = 0; line && i < variables->len; i++) {
        Dwarf_Die *variable = &g_array_index(variables, Dwarf_Die, i);
        int at = position_of(variable, DW_AT_decl_column);
        if (dwarf_tag(variable) != DW_TAG_variable ||
            position_of(variable, DW_AT_decl_line) != line || (at > column && column))
            continue;
        if (found && (!at || !column))
            return unknown;
        if (!found || at > position_of(found, DW_AT_decl_column))
            found = variable;
    }
    struct mp_data_path path = found ? mp_path_of_variable(call->paths, found) : unknown;
    return path.type && g_str_equal(path.type->name, class->name) ? path : unknown;
}

/* From the `this` of the inlined calls from index on, or else from the real call's argument. */
static struct mp_data_path find_object(struct examined_call *call, size_t index,
                                       const struct mp_type *class)
{
    struct mp_data_path path = unknown;
    for (Dwarf_Die self; !path.type && index < call->frame_count; index++) {
        if (changed_class(call, call->chain[index]) && find_self(call->chain[index], &self))
            path =
                mp_data_path_to_object(mp_path_in_variable(call->paths, &call->site, &self), class);
    }
    if (path.type || index == call->chain_length || !changed_class(call, call->chain[index]))
        return path;
    int number =
        (uint8_t)mp_arch.argument_registers[large_result(call, call->chain[index]) != NULL];
    return mp_data_path_to_object(
        mp_path_in_register(call->paths, &call->site, number, call->site.instruction->address),
        class);
}

/* The variable in which the real call builds a result of this type. */
static struct mp_data_path find_result(struct examined_call *call, const struct mp_type *type)
{
    struct mp_data_path path = unknown;
    const struct mp_type *built = call->chain_length > call->frame_count
                                      ? large_result(call, call->chain[call->frame_count])
                                      : NULL;
    if (!built || !g_str_equal(built->name, type->name))
        return path;
    const struct mp_instruction *at = call->site.instruction;
    for (int i = 0; at && !path.type && i < INSTRUCTIONS_TO_SCOPE; i++) {
        path =
            mp_data_path_to_object(mp_path_in_register(call->paths, &call->site,
                                                       mp_arch.argument_registers[0], at->address),
                                   type);
        bool leaves = at != call->site.instruction && at->operation >= MP_OP_JUMP;
        at = leaves ? NULL : mp_control_flow_at(call->site.function, mp_instruction_end(at));
    }
    return path;
}

static char *spell(const struct mp_data_path *path)
{
    bool says_nothing = g_str_equal(path->text, "this") || g_str_equal(path->text, "self");
    return path->type && !says_nothing ? g_strdup(path->text) : NULL;
}

static void find_owner(struct examined_call *call, size_t callee, const GArray *variables,
                       struct mp_receiver *receiver)
{
    const struct mp_type *class = changed_class(call, call->chain[callee]);
    const struct mp_type *result = class ? NULL : large_result(call, call->chain[callee]);
    struct mp_data_path path = class    ? find_object(call, callee, class)
                               : result ? find_result(call, result)
                                        : unknown;
    receiver->builds_owner = !class || is_constructor(call->chain[callee], class);
    if (!path.type && class && receiver->builds_owner && !has_temporary(call, callee, class))
        path = find_declared(call, variables, &call->chain[callee], class);
    receiver->owner = spell(&path);
}

/* A variable of type void * may come before one that says more. */
static void find_variable(struct examined_call *call, const struct mp_type *container,
                          struct mp_receiver *receiver)
{
    for (guint i = 0; i < call->states->len && !receiver->type; i++) {
        const struct mp_result_state *state =
            &g_array_index(call->states, struct mp_result_state, i);
        struct mp_data_path path =
            mp_data_path_to_pointer(mp_path_of_holder(call->paths, state), container);
        if (!path.type && mp_result_state_stores(state))
            path =
                mp_data_path_to_pointer(mp_path_of_operand(call->paths, &state->site), container);
        receiver->type = mp_data_path_target(call->receivers->types, &path);
        if (!receiver->variable)
            receiver->variable = spell(&path);
        if (path.container)
            break;
    }
}

/* A constructor whose object lives in registers may leave no trace of the member that it sets. But
 * all of its class's pointers may be of one type. */
static const struct mp_type *sole_target(const struct examined_call *call, Dwarf_Die function)
{
    const struct mp_type *class = changed_class(call, function), *pointer = NULL;
    for (uint32_t i = 0; class && i < class->member_count; i++) {
        const struct mp_type *type = class->members[i].type;
        if (type->kind == MP_TYPE_SCALAR)
            continue;
        if (type->kind != MP_TYPE_POINTER || (pointer && !g_str_equal(pointer->name, type->name)))
            return NULL;
        pointer = type;
    }
    return pointer && is_constructor(function, class)
               ? mp_types_target(call->receivers->types, pointer)
               : NULL;
}

static void describe_function(const struct examined_call *call, Dwarf_Die function,
                              struct mp_receiver *receiver)
{
    struct mp_types *types = call->receivers->types;
    const struct mp_type *result = mp_types_of(types, &function);
    receiver->returned_type = result ? mp_types_target(types, result) : NULL;
    mp_die_follow(&function, DW_AT_abstract_origin);
    Dwarf_Die argument;
    if (find_child(function, DW_TAG_template_type_parameter, "T", &argument))
        receiver->element_type = mp_types_of(types, &argument);
}

static void clear_receiver(void *data)
{
    struct mp_receiver *receiver = data;
    g_free(receiver->variable);
    g_free(receiver->owner);
}

static bool find_call(struct examined_call *call, uint64_t last_byte)
{
    const struct mp_receivers *receivers = call->receivers;
    struct mp_image *image = mp_names_image(receivers->names);
    if (!image || !mp_image_is_decodable(image) ||
        mp_names_is_shared(receivers->names, last_byte) ||
        !mp_scopes_function(receivers->scopes, last_byte, &call->chain[0]) ||
        mp_control_flow_find(image, last_byte, &call->site.function) != MP_REASON_NONE)
        return false;
    call->site.instruction = mp_control_flow_before(call->site.function, last_byte + 1);
    return call->site.instruction && call->site.instruction->operation >= MP_OP_JUMP;
}

GArray *mp_receivers_find(struct mp_receivers *receivers, uint64_t address, const GArray *frames,
                          bool (*is_own)(const char *file))
{
    GArray *found = g_array_new(FALSE, TRUE, sizeof(struct mp_receiver));
    g_array_set_clear_func(found, clear_receiver);
    struct examined_call call = {.receivers = receivers};
    if (!find_call(&call, address))
        return found;
    find_chain(&call);
    if (call.frame_count != frames->len)
        return found;
    g_autoptr(GArray) states = call.states =
        g_array_new(FALSE, FALSE, sizeof(struct mp_result_state));
    bool returns = mp_result_flow_follow(&call.site, states);
    call.paths = mp_operand_paths_open(receivers->names, receivers->types, call.chain[0]);
    g_array_set_size(found, frames->len);
    for (size_t depth = 0; depth < frames->len; depth++) {
        const struct mp_source_frame *frame = &g_array_index(frames, struct mp_source_frame, depth);
        struct mp_receiver *receiver = &g_array_index(found, struct mp_receiver, depth);
        size_t index = frames->len - 1 - depth, callee = index + 1;
        receiver->returns = returns && index == 0;
        describe_function(&call, call.chain[index], receiver);
        if (!is_own(frame->file))
            continue;
        const GArray *variables =
            mp_operand_paths_enter(call.paths, call.chain[index], frame->line);
        if (callee < call.chain_length)
            find_owner(&call, callee, variables, receiver);
        find_variable(&call,
                      callee < call.chain_length ? changed_class(&call, call.chain[callee]) : NULL,
                      receiver);
        if (depth == 0 && index > 0 && !receiver->variable && !receiver->owner)
            receiver->type = sole_target(&call, call.chain[index]);
    }
    mp_operand_paths_close(call.paths);
    return found;
}
