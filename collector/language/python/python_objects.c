/* python_objects.c: tells the type of the object in a block from its first words. */
#include "language/python/python_internal.h"

enum {
    HEAD_WORDS = 6,
    /* Below the lowest address, so that a list of classes is not taken for an object. */
    MOST_REFERENCES = 0x400000,
    MAX_NAME_BYTES = 64,
    MAX_METACLASSES = 3,
    TPFLAGS_MANAGED_WEAKREF = 1 << 3,
    TPFLAGS_MANAGED_DICT = 1 << 4,
    TPFLAGS_READY = 1 << 12,
    TPFLAGS_HAVE_GC = 1 << 14,
};

/* The words of a type object. */
enum { OB_REFCNT, OB_TYPE, TP_NAME = 3, TP_FLAGS = 21, TYPE_WORDS };

static bool is_metaclass(const struct mp_record_interpreter *found,
                         const struct mp_memory_reader *memory, uint64_t type)
{
    for (int i = 0; i < MAX_METACLASSES && type != found->type_of_types; i++) {
        if (!memory->read(memory->context, type + OB_TYPE * sizeof type, &type, sizeof type))
            return false;
    }
    return type == found->type_of_types;
}

/* The links of the garbage collector lie before an object, and its dictionary before those. */
static size_t words_before_object(const struct mp_record_interpreter *found, uint64_t flags)
{
    uint64_t managed = found->minor_version > 10 ? TPFLAGS_MANAGED_DICT : 0;
    managed |= found->minor_version > 11 ? TPFLAGS_MANAGED_WEAKREF : 0;
    return (flags & TPFLAGS_HAVE_GC ? 2 : 0) + (flags & managed ? 2 : 0);
}

static char *read_name(const struct mp_memory_reader *memory, uint64_t address)
{
    enum { PAGE_BYTES = 4096 };
    char name[MAX_NAME_BYTES + 1] = "";
    size_t in_page = MIN(MAX_NAME_BYTES, PAGE_BYTES - address % PAGE_BYTES);
    bool was_read = memory->read(memory->context, address, name, MAX_NAME_BYTES) ||
                    memory->read(memory->context, address, name, in_page);
    return was_read && name[0] ? g_strdup(name) : NULL;
}

static char *read_type_at(const struct mp_record_interpreter *found,
                          const struct mp_memory_reader *memory, const uint64_t *head, size_t start)
{
    uint64_t references = head[start + OB_REFCNT], type[TYPE_WORDS];
    if (references == 0 || references >= MOST_REFERENCES ||
        !memory->read(memory->context, head[start + OB_TYPE], type, sizeof type) ||
        !is_metaclass(found, memory, type[OB_TYPE]) || !(type[TP_FLAGS] & TPFLAGS_READY) ||
        words_before_object(found, type[TP_FLAGS]) != start)
        return NULL;
    return read_name(memory, type[TP_NAME]);
}

/* A dictionary's table is no object, but its header gives its block's size exactly. */
static bool is_dict_table(const struct mp_record_interpreter *found, const uint64_t *head,
                          uint64_t bytes)
{
    enum { ENTRY_BYTES = 24, STRING_ENTRY_BYTES = 16, LEAST_SLOTS = 8, MOST_SLOTS_LOG = 40 };
    bool is_old = found->minor_version == 10;
    uint64_t slots = is_old ? head[1] : UINT64_C(1) << MIN(head[1] & 0xff, MOST_SLOTS_LOG);
    if (slots < LEAST_SLOTS || slots >> MOST_SLOTS_LOG || (slots & (slots - 1)))
        return false;
    uint64_t index_bytes = slots <= 1 << 7 ? 1 : slots <= 1 << 15 ? 2 : slots <= 1U << 31 ? 4 : 8;
    uint64_t entry_bytes = is_old || (head[1] >> 16 & 0xff) == 0 ? ENTRY_BYTES : STRING_ENTRY_BYTES;
    return head[OB_REFCNT] == 1 &&
           bytes == (is_old ? 40 : 32) + slots * index_bytes + slots * 2 / 3 * entry_bytes;
}

char *mp_python_read_type(const struct mp_record_interpreter *found,
                          const struct mp_memory_reader *memory, uint64_t start, uint64_t bytes)
{
    uint64_t head[HEAD_WORDS] = {0};
    if (!memory->read(memory->context, start, head, MIN(bytes, sizeof head)))
        return NULL;
    if (is_dict_table(found, head, bytes))
        return g_strdup(MP_PYTHON_DICT_TABLE);
    char *name = NULL;
    for (size_t word = 0; !name && word < HEAD_WORDS; word += 2)
        name = read_type_at(found, memory, head, word);
    return name;
}
