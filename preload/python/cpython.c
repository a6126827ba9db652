#include "python/cpython.h"

#include "linkmap.h"
#include "transport/ring_writer.h"

enum { NONE = MP_CPYTHON_NO_FIELD, TP_BASICSIZE = 32, TP_FLAGS = 168, TPFLAGS_HAVE_GC = 1 << 14 };

/* For 64-bit builds. CPython keeps its structs unchanged within a minor version. */
static const struct mp_cpython_layout layouts[] = {
    {10, 24, NONE, 24, 32, NONE, NONE, 96, 104, 112, 40, 120, 176, 48, 72},
    {11, 8, 56, 48, 32, 69, 56, NONE, 112, 128, 72, 136, 184, 48, 72},
    {12, 0, 56, 8, 0, 70, 56, NONE, 112, 128, 68, 136, 192, 40, 56},
    {13, 72, NONE, 8, 0, 70, 56, NONE, 112, 128, 68, 136, 200, 40, 56},
    {14, 72, NONE, 8, 0, 74, 56, NONE, 112, 128, 68, 136, 208, 40, 56},
};

struct mp_cpython mp_cpython;

extern MP_HIDDEN const char reader_start[] MP_SYMBOL(__start_mp_reads_script);
extern MP_HIDDEN const char reader_end[] MP_SYMBOL(__stop_mp_reads_script);

static struct mp_record_interpreter found;
static char version[16];

/* Returns what follows the digits. strtol would use the locale. */
static const char *read_number(const char *text, uint32_t *number)
{
    for (*number = 0; *text >= '0' && *text <= '9'; text++)
        *number = *number * 10 + (uint32_t)(*text - '0');
    return text;
}

/* NULL for a pre-release too, such as 3.14.0a1. */
static const struct mp_cpython_layout *find_layout(void)
{
    uint32_t patch;
    const char *rest = strncmp(version, "3.", 2) == 0 ? version + 2 : "";
    rest = read_number(rest, &found.minor_version);
    rest = *rest == '.' ? read_number(rest + 1, &patch) : "?";
    for (size_t i = 0; i < sizeof layouts / sizeof *layouts; i++) {
        if (layouts[i].minor_version == (int)found.minor_version && (!*rest || *rest == '+'))
            return &layouts[i];
    }
    return NULL;
}

static void *find_either(const char *name, const char *former_name)
{
    void *address = mp_linkmap_find(name);
    return address ? address : mp_linkmap_find(former_name);
}

static bool find_functions(struct mp_cpython *python)
{
    python->own_thread_state = mp_linkmap_find("PyGILState_GetThisThreadState");
    python->running_thread_state =
        find_either("PyThreadState_GetUnchecked", "_PyThreadState_UncheckedGet");
    python->is_finalizing = find_either("Py_IsFinalizing", "_Py_IsFinalizing");
    python->get_allocator = mp_linkmap_find("PyMem_GetAllocator");
    python->set_allocator = mp_linkmap_find("PyMem_SetAllocator");
    python->get_arenas = mp_linkmap_find("PyObject_GetArenaAllocator");
    python->set_arenas = mp_linkmap_find("PyObject_SetArenaAllocator");
    return python->own_thread_state && python->running_thread_state && python->is_finalizing &&
           python->get_allocator && python->set_allocator && python->get_arenas &&
           python->set_arenas;
}

static enum mp_interpreter_support examine(const char *code_type)
{
    const struct mp_cpython_layout *layout = find_layout();
    if (mp_linkmap_find("_Py_DecRefShared"))
        return MP_INTERPRETER_FREE_THREADED;
    if (!layout)
        return MP_INTERPRETER_UNKNOWN_VERSION;
    /* Build options that move fields also change the size of code objects. */
    if (sizeof(void *) != sizeof(uint64_t) ||
        (uintptr_t)mp_cpython_pointer(code_type, TP_BASICSIZE) != (uintptr_t)layout->code_bytes ||
        (uintptr_t)mp_cpython_pointer(code_type, TP_FLAGS) & TPFLAGS_HAVE_GC ||
        !find_functions(&mp_cpython))
        return MP_INTERPRETER_UNKNOWN_BUILD;
    mp_cpython.layout = *layout;
    mp_cpython.code_type = (uintptr_t)code_type;
    return MP_INTERPRETER_READABLE;
}

void mp_cpython_find(void)
{
    const char *code_type = mp_linkmap_find("PyCode_Type");
    const char *(*get_version)(void) = code_type ? mp_linkmap_find("Py_GetVersion") : NULL;
    if (!get_version)
        return;
    const char *text = get_version();
    for (size_t i = 0; i + 1 < sizeof version && text[i] > ' '; i++)
        version[i] = text[i];
    found.type_of_types = (uintptr_t)mp_linkmap_find("PyType_Type");
    found.reader_start = (uintptr_t)reader_start;
    found.reader_end = (uintptr_t)reader_end;
    found.support = examine(code_type);
    mp_cpython.is_readable = found.support == MP_INTERPRETER_READABLE;
}

static bool send_description(struct mp_ring_writer *writer,
                             const struct mp_record_interpreter *record)
{
    return mp_ring_writer_write(writer, MP_RECORD_INTERPRETER, MP_INTERPRETER_CPYTHON,
                                &record->header + 1, sizeof *record - sizeof record->header,
                                version);
}

bool mp_cpython_describe(struct mp_ring_writer *writer)
{
    return !version[0] || send_description(writer, &found);
}

void mp_cpython_note_restart(struct mp_ring_writer *writer)
{
    static _Atomic bool was_noted;
    if (!was_noted)
        was_noted = send_description(
            writer, &(struct mp_record_interpreter){.support = MP_INTERPRETER_RESTARTED});
}
