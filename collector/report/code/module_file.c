#include "report/code/module_file.h"

#include "binary/decode/control_flow.h"
#include "binary/decode/linkage.h"
#include "binary/symbol/demangle.h"
#include "capture/sites/function_names.h"
#include "util/disk.h"

#include <errno.h>

enum { MAX_TEXT_BYTES = 256 };

static const char *why_not_same(const struct mp_module *module, int fd, int64_t modified_ns)
{
    if (!module->build_id && !module->modified_ns)
        return "has no build id to know it by";
    if (!module->build_id)
        return modified_ns == module->modified_ns ? NULL : "has changed since the recording";
    struct mp_image *image = mp_image_open(fd, &(struct mp_error){0});
    bool is_same = image && g_strcmp0(mp_image_build_id(image), module->build_id) == 0;
    mp_image_close(image);
    return is_same ? NULL : "has changed since the recording";
}

static const char *open_same_file(const struct mp_module *module, struct mp_module_file *file)
{
    static const struct mp_debug_search usual_places = {0};
    if (!module || module->path[0] != '/')
        return "is not a file";
    struct mp_credentials self = mp_credentials_self();
    int fd = mp_credentials_open(&self, module->path);
    if (fd < 0)
        return errno == ENOENT ? "is missing" : "cannot be read";
    int64_t modified_ns = mp_file_modified_ns(fd);
    const char *why = why_not_same(module, fd, modified_ns);
    if (why) {
        mp_close_fd(&fd);
        return why;
    }
    file->modified_ns = file->modified_ns ? file->modified_ns : modified_ns;
    file->names = mp_names_open(
        module->path, mp_debug_open(fd, module->path, module->build_id, &self, &usual_places));
    mp_names_skip_slow_dwarf(file->names);
    const struct mp_image *image = mp_names_image(file->names);
    return image && mp_image_is_decodable(image) ? NULL : "cannot be disassembled here";
}

struct mp_module_file *mp_module_file_open(const struct mp_module *module)
{
    struct mp_module_file *file = g_new0(struct mp_module_file, 1);
    file->modified_ns = module ? module->modified_ns : 0;
    file->why_no_code = open_same_file(module, file);
    return file;
}

void mp_module_file_close(struct mp_module_file *file)
{
    mp_names_close(file->names);
    g_free(file);
}

static struct mp_control_flow *function_at(const struct mp_module_file *file, uint64_t address)
{
    struct mp_control_flow *function = NULL;
    if (!file->why_no_code)
        mp_control_flow_find(mp_names_image(file->names), address, &function);
    return function;
}

uint64_t mp_module_file_instruction(const struct mp_module_file *file, uint64_t address)
{
    struct mp_control_flow *function = function_at(file, address);
    const struct mp_instruction *call = function && !mp_control_flow_at(function, address)
                                            ? mp_control_flow_before(function, address + 1)
                                            : NULL;
    return call ? call->address : address;
}

uint64_t mp_module_file_previous(const struct mp_module_file *file, uint64_t address)
{
    struct mp_control_flow *function = function_at(file, address);
    const struct mp_instruction *previous =
        function ? mp_control_flow_before(function, address) : NULL;
    return previous ? previous->address : 0;
}

uint64_t mp_module_file_next(const struct mp_module_file *file, uint64_t address)
{
    struct mp_control_flow *function = function_at(file, address);
    const struct mp_instruction *own = function ? mp_control_flow_at(function, address) : NULL;
    return own && mp_control_flow_at(function, mp_instruction_end(own)) ? mp_instruction_end(own)
                                                                        : 0;
}

static char *callee_name(struct mp_names *names, const struct mp_instruction *call)
{
    struct mp_destination to = mp_linkage_destination(mp_names_image(names), call);
    if (to.name)
        return mp_demangle(to.name);
    g_autoptr(GArray) frames = g_array_new(false, false, sizeof(struct mp_source_frame));
    return to.address && mp_names_code(names, to.address, frames)
               ? g_strdup(g_array_index(frames, struct mp_source_frame, frames->len - 1).function)
               : NULL;
}

char *mp_module_file_disassemble(const struct mp_module_file *file, uint64_t address)
{
    /* Without the function's bounds, the address may be in the middle of a call. */
    struct mp_control_flow *function = function_at(file, address);
    const struct mp_instruction *instruction =
        function ? mp_control_flow_at(function, address) : NULL;
    if (!instruction)
        return NULL;
    uint8_t bytes[MP_MAX_INSTRUCTION_BYTES];
    char text[MAX_TEXT_BYTES];
    size_t size = mp_image_read(function->image, address, bytes, sizeof bytes);
    if (!mp_instruction_format(bytes, size, address, text, sizeof text))
        return NULL;
    g_autofree char *callee =
        instruction->operation == MP_OP_CALL ? callee_name(file->names, instruction) : NULL;
    if (!callee)
        return g_strdup(text);
    g_autofree char *valid = g_utf8_make_valid(callee, -1);
    g_autofree char *brief = mp_name_without_templates(valid);
    return g_strdup_printf("%s <%s>", text, brief);
}
