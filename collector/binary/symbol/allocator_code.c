#include "binary/symbol/allocator_code.h"

#include "binary/decode/control_flow.h"

#include <string.h>

enum {
    CHUNK_BYTES = 1 << 20,
    LONGEST_MESSAGE_BYTES = 64,
    MAX_MESSAGES = 64,
    SMALL_FUNCTION_BYTES = 512
};

static const struct known_allocator {
    const char *name, *heap_name;
    /* Parts of the names of the functions that get memory from the kernel. They are searched for
     * anywhere in a name, since a build may add a prefix of its own. */
    const char *functions[6];
    const char *messages[4]; /* how some of those functions' strings start */
} allocators[] = {
    {"jemalloc",
     "jemalloc heap",
     {"je_pages_map", "je_extent_alloc_", "je_chunk_alloc_", "je_ehooks_", "je_base_"},
     {"<jemalloc>: Error in munmap"}},
    {"mimalloc",
     "mimalloc heap",
     {"mi_os_alloc", "mi_os_prim_alloc", "mi_os_mem_alloc", "mi_prim_alloc", "mi_unix_mmap"},
     {"unable to allocate OS memory (", "unable to allocate aligned OS memory directly",
      "unable to directly request hinted aligned OS memory"}},
    {"tcmalloc",
     "tcmalloc heap",
     {"TCMalloc_SystemAlloc", "tcmalloc::PageHeap::", "tcmalloc::tcmalloc_internal::"},
     {"TCMALLOC_SKIP_SBRK"}},
};

struct allocator_message {
    uint64_t address;
    const char *allocator;
};

const char *mp_allocator_of_function(const char *function)
{
    for (size_t i = 0; i < G_N_ELEMENTS(allocators); i++) {
        for (const char *const *part = allocators[i].functions; *part; part++) {
            if (strstr(function, *part))
                return allocators[i].name;
        }
        if (strcmp(function, allocators[i].name) == 0)
            return allocators[i].name;
    }
    return NULL;
}

const char *mp_allocator_heap_name(const char *allocator)
{
    size_t i = 0;
    while (strcmp(allocators[i].name, allocator) != 0)
        i++;
    return allocators[i].heap_name;
}

bool mp_allocator_is_heap_name(const char *name)
{
    for (size_t i = 0; i < G_N_ELEMENTS(allocators); i++) {
        if (strcmp(name, allocators[i].heap_name) == 0)
            return true;
    }
    return false;
}

/* The bytes lie at address. Only what starts in the first CHUNK_BYTES counts. */
static void search_chunk(const char *bytes, size_t size, uint64_t address,
                         const struct known_allocator *allocator, GArray *found)
{
    for (const char *const *text = allocator->messages; *text; text++) {
        for (const char *at = bytes;
             found->len < MAX_MESSAGES &&
             (at = memmem(at, bytes + size - at, *text, strlen(*text))) && at < bytes + CHUNK_BYTES;
             at++) {
            struct allocator_message message = {address + (at - bytes), allocator->name};
            g_array_append_val(found, message);
        }
    }
}

GArray *mp_allocator_messages_find(const struct mp_image *image)
{
    GArray *found = g_array_new(false, false, sizeof(struct allocator_message));
    GElf_Shdr section;
    if (!mp_image_section(image, ".rodata", &section))
        return found;
    g_autofree char *bytes = g_malloc(CHUNK_BYTES + LONGEST_MESSAGE_BYTES);
    for (uint64_t at = 0, size = 1; size > 0 && at < section.sh_size; at += CHUNK_BYTES) {
        size = mp_image_read(image, section.sh_addr + at, bytes,
                             MIN(section.sh_size - at, CHUNK_BYTES + LONGEST_MESSAGE_BYTES));
        for (size_t i = 0; i < G_N_ELEMENTS(allocators); i++)
            search_chunk(bytes, size, section.sh_addr + at, &allocators[i], found);
    }
    return found;
}

static bool exports_malloc(const struct mp_image *image)
{
    GElf_Shdr header;
    Elf_Scn *section = mp_image_section_of_type(image, SHT_DYNSYM, &header);
    Elf_Data *symbols = section ? elf_getdata(section, NULL) : NULL;
    GElf_Sym symbol;
    for (int i = 0; gelf_getsym(symbols, i, &symbol); i++) {
        if (symbol.st_shndx != SHN_UNDEF &&
            g_strcmp0(elf_strptr(mp_image_elf(image), header.sh_link, symbol.st_name), "malloc") ==
                0)
            return true;
    }
    return false;
}

const char *mp_allocator_built_into(const struct mp_image *program)
{
    if (!exports_malloc(program))
        return NULL;
    g_autoptr(GArray) messages = mp_allocator_messages_find(program);
    const struct allocator_message *all = (const void *)messages->data;
    for (guint i = 1; i < messages->len; i++) {
        if (all[i].allocator != all[0].allocator)
            return NULL;
    }
    return messages->len ? all[0].allocator : NULL;
}

static const char *message_used_by(const struct mp_image *image, const GArray *messages,
                                   const struct mp_instruction *instruction)
{
    uint64_t constant = mp_image_is_fixed(image) ? instruction->immediate : 0;
    if (instruction->operation == MP_OP_LOAD_ADDRESS && instruction->memory.base == MP_PC)
        constant = mp_instruction_end(instruction) + (uint64_t)instruction->memory.displacement;
    for (guint i = 0; i < messages->len; i++) {
        const struct allocator_message *message =
            &g_array_index(messages, struct allocator_message, i);
        if (message->address == constant)
            return message->allocator;
    }
    return NULL;
}

/* The code that prints a message is often a private helper of the small function that maps. */
static const char *search_function(struct mp_image *image, const GArray *messages, uint64_t address,
                                   bool is_helper)
{
    struct mp_control_flow *function;
    if (mp_control_flow_find(image, address, &function) != MP_REASON_NONE)
        return NULL;
    bool is_small = function->end - function->start <= SMALL_FUNCTION_BYTES;
    const char *allocator = NULL;
    struct mp_instruction instruction;
    for (uint64_t at = function->start;
         !allocator && (is_small || !is_helper) && mp_control_flow_next(function, at, &instruction);
         at = mp_instruction_end(&instruction)) {
        if (instruction.operation == MP_OP_CALL && instruction.target && is_small && !is_helper)
            allocator = search_function(image, messages, instruction.target, true);
        else
            allocator = message_used_by(image, messages, &instruction);
    }
    return allocator;
}

const char *mp_allocator_code_at(struct mp_image *image, const GArray *messages, uint64_t address)
{
    return mp_image_is_decodable(image) ? search_function(image, messages, address, false) : NULL;
}
