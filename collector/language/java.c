/* java.c: the heap and the interpreter of a HotSpot JVM, and the names in its perf map.
 *
 * The JVM exports a table of its own structures for debuggers, which even a stripped one keeps. It
 * tells where the heap is under every collector but ZGC, whose heap is a file of its own. */
#include "language/language.h"

#define HEAP_NAME "Java heap"

enum jvm_export { TABLE, STRIDE, TYPE_AT, FIELD_AT, OFFSET_AT, ADDRESS_AT, EXPORT_COUNT };
static const char *const export_names[EXPORT_COUNT] = {
    [TABLE] = "gHotSpotVMStructs",
    [STRIDE] = "gHotSpotVMStructEntryArrayStride",
    [TYPE_AT] = "gHotSpotVMStructEntryTypeNameOffset",
    [FIELD_AT] = "gHotSpotVMStructEntryFieldNameOffset",
    [OFFSET_AT] = "gHotSpotVMStructEntryOffsetOffset",
    [ADDRESS_AT] = "gHotSpotVMStructEntryAddressOffset",
};

enum jvm_field { HEAP, RESERVED, START, WORDS, INTERPRETER, CODE_START, CODE_BYTES, FIELD_COUNT };
static const struct {
    const char *type, *name;
    bool is_static;
} fields[FIELD_COUNT] = {
    [HEAP] = {"Universe", "_collectedHeap", true},
    [RESERVED] = {"CollectedHeap", "_reserved", false},
    [START] = {"MemRegion", "_start", false},
    [WORDS] = {"MemRegion", "_word_size", false},
    [INTERPRETER] = {"AbstractInterpreter", "_code", true},
    [CODE_START] = {"StubQueue", "_stub_buffer", false},
    [CODE_BYTES] = {"StubQueue", "_buffer_limit", false},
};

enum { MAX_ENTRIES = 8192, MAX_NAME_BYTES = 32, MAX_TABLE_READS = 64 };

struct java_notes {
    uint64_t exports[EXPORT_COUNT]; /* their addresses */
    uint64_t places[FIELD_COUNT];   /* the addresses of static fields, and the offsets of others */
    bool has_places;
    unsigned table_reads;
    uint64_t heap_start, heap_bytes, interpreter_start, interpreter_bytes;
};

struct jvm_reader {
    bool (*read)(void *process, uint64_t address, void *buffer, size_t size);
    void *process;
};

/* "int a.b.C.run(int, long)" is a.b.C.run. */
static char *source_name(const char *function)
{
    static const char letters[] = G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_$./+[]<>";
    const char *name = function + strspn(function, letters);
    if (name == function || *name++ != ' ')
        return NULL;
    size_t length = strspn(name, letters);
    return name[length] == '(' && memchr(name, '.', length) && g_str_has_suffix(name, ")")
               ? g_strndup(name, length)
               : NULL;
}

static void load_module(struct mp_image *image, const char *path, uint64_t bias, void **notes)
{
    GElf_Shdr header;
    Elf_Scn *section = *notes || strcmp(basename(path), "libjvm.so") != 0
                           ? NULL
                           : mp_image_section_of_type(image, SHT_DYNSYM, &header);
    if (!section)
        return;
    struct java_notes *java = *notes = g_new0(struct java_notes, 1);
    Elf_Data *symbols = elf_getdata(section, NULL);
    GElf_Sym symbol;
    for (int i = 0; gelf_getsym(symbols, i, &symbol); i++) {
        const char *name = elf_strptr(mp_image_elf(image), header.sh_link, symbol.st_name);
        for (size_t k = 0; k < EXPORT_COUNT; k++) {
            if (g_strcmp0(name, export_names[k]) == 0)
                java->exports[k] = symbol.st_value + bias;
        }
    }
}

/* 0 if it cannot be read. */
static uint64_t read_word(const struct jvm_reader *jvm, uint64_t address)
{
    uint64_t word;
    return mp_is_user_address(address) && jvm->read(jvm->process, address, &word, sizeof word)
               ? word
               : 0;
}

static bool read_name(const struct jvm_reader *jvm, uint64_t address, char *name)
{
    name[MAX_NAME_BYTES - 1] = '\0';
    return mp_is_user_address(address) &&
           jvm->read(jvm->process, address, name, MAX_NAME_BYTES - 1);
}

/* layout has the exports' values. */
static bool find_fields(const struct jvm_reader *jvm, const uint64_t *layout, uint64_t *places)
{
    unsigned missing = (1U << FIELD_COUNT) - 1;
    char type[MAX_NAME_BYTES], name[MAX_NAME_BYTES];
    for (uint64_t i = 0; missing && i < MAX_ENTRIES; i++) {
        uint64_t entry = layout[TABLE] + i * layout[STRIDE];
        if (!read_name(jvm, read_word(jvm, entry + layout[TYPE_AT]), type))
            break;
        for (unsigned k = 0; k < FIELD_COUNT; k++) {
            if (strcmp(type, fields[k].type) != 0 ||
                !read_name(jvm, read_word(jvm, entry + layout[FIELD_AT]), name) ||
                strcmp(name, fields[k].name) != 0)
                continue;
            places[k] =
                read_word(jvm, entry + layout[fields[k].is_static ? ADDRESS_AT : OFFSET_AT]);
            if (places[k] || !fields[k].is_static)
                missing &= ~(1U << k);
        }
    }
    return !missing;
}

/* The JVM fills in its table as it starts. False until then. */
static bool knows_fields(const struct jvm_reader *jvm, struct java_notes *java)
{
    if (java->has_places || java->table_reads == MAX_TABLE_READS)
        return java->has_places;
    uint64_t layout[EXPORT_COUNT];
    for (size_t i = 0; i < EXPORT_COUNT; i++)
        layout[i] = read_word(jvm, java->exports[i]);
    if (!layout[STRIDE] || !layout[FIELD_AT] || !layout[OFFSET_AT] || !layout[ADDRESS_AT])
        return false;
    java->table_reads++;
    return java->has_places = find_fields(jvm, layout, java->places);
}

/* The bounds never change once they are set. */
static struct mp_runtime_memory memory(const struct mp_runtime_access *access, void *notes)
{
    struct java_notes *java = notes;
    const struct jvm_reader jvm = {access->read_later, access->process};
    uint64_t heap =
        !java->heap_bytes && knows_fields(&jvm, java) ? read_word(&jvm, java->places[HEAP]) : 0;
    uint64_t reserved = heap + java->places[RESERVED];
    if (heap && (java->heap_start = read_word(&jvm, reserved + java->places[START])))
        java->heap_bytes = read_word(&jvm, reserved + java->places[WORDS]) * sizeof(uint64_t);
    bool is_heap = access->address - java->heap_start < java->heap_bytes ||
                   (access->file && g_str_has_prefix(access->file, "/memfd:java_heap"));
    return (struct mp_runtime_memory){is_heap ? HEAP_NAME : NULL, MP_RUNTIME_HEAP};
}

/* The interpreter pushes the place to return to, and then jumps. */
static bool returns_without_call(const struct mp_snapshot *snapshot, uint64_t address, void *notes)
{
    struct java_notes *java = notes;
    const struct jvm_reader jvm = {snapshot->read_later, snapshot->process};
    uint64_t code = !java->interpreter_bytes && knows_fields(&jvm, java)
                        ? read_word(&jvm, java->places[INTERPRETER])
                        : 0;
    if (code && (java->interpreter_start = read_word(&jvm, code + java->places[CODE_START])))
        java->interpreter_bytes = (uint32_t)read_word(&jvm, code + java->places[CODE_BYTES]);
    return address - java->interpreter_start < java->interpreter_bytes;
}

const struct mp_language mp_language_java = {
    .source_name = source_name,
    .heap_name = HEAP_NAME,
    .huge_pages_hint = "run java with -XX:+UseTransparentHugePages",
    .load_module = load_module,
    .returns_without_call = returns_without_call,
    .memory = memory,
    .perf_map_hint = "run java with -XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit to name "
                     "its methods, and with -XX:+PreserveFramePointer for their callers",
};
