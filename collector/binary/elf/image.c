#include "binary/elf/image.h"

#include "binary/decode/control_flow.h"
#include "binary/decode/instruction.h"
#include "binary/elf/bounds.h"
#include "binary/elf/cfi.h"

#include <gelf.h>
#include <glib.h>
#include <string.h>
#include <unistd.h>

enum { MAX_NOTE_BYTES = 1 << 16, RECENT_INSTRUCTIONS = 61 };

struct recent_instruction {
    uint64_t address;
    bool is_valid;
    struct mp_instruction decoded;
};

struct mp_image {
    int fd;
    Elf *elf;
    GElf_Ehdr header;
    GArray *segments; /* GElf_Phdr, the loadable ones */
    GElf_Phdr tls;
    bool has_interpreter;
    char *build_id;
    struct mp_bounds *bounds;
    struct mp_frame_rules *frame_rules;
    struct mp_control_flows *functions;
    struct recent_instruction *recent; /* by address modulo their number */
};

static char *to_hexadecimal(const uint8_t *bytes, size_t count)
{
    GString *text = g_string_new(NULL);
    for (size_t i = 0; i < count; i++)
        g_string_append_printf(text, "%02x", bytes[i]);
    return g_string_free(text, false);
}

static char *read_build_id(Elf *elf, const GElf_Phdr *notes)
{
    Elf_Data *data =
        elf_getdata_rawchunk(elf, (int64_t)notes->p_offset, MIN(notes->p_filesz, MAX_NOTE_BYTES),
                             notes->p_align == 8 ? ELF_T_NHDR8 : ELF_T_NHDR);
    if (!data)
        return NULL;
    const uint8_t *bytes = data->d_buf;
    GElf_Nhdr note;
    size_t name, value;
    for (size_t at = 0; (at = gelf_getnote(data, at, &note, &name, &value)) != 0;)
        if (note.n_type == NT_GNU_BUILD_ID && note.n_descsz > 0 &&
            note.n_namesz == sizeof ELF_NOTE_GNU &&
            memcmp(bytes + name, ELF_NOTE_GNU, sizeof ELF_NOTE_GNU) == 0)
            return to_hexadecimal(bytes + value, note.n_descsz);
    return NULL;
}

static void read_program_headers(struct mp_image *image)
{
    GElf_Phdr header;
    for (int i = 0; i < image->header.e_phnum && gelf_getphdr(image->elf, i, &header); i++) {
        if (header.p_type == PT_LOAD && header.p_vaddr + header.p_memsz > header.p_vaddr)
            g_array_append_val(image->segments, header);
        else if (header.p_type == PT_TLS)
            image->tls = header;
        else if (header.p_type == PT_INTERP)
            image->has_interpreter = true;
        else if (header.p_type == PT_NOTE && !image->build_id)
            image->build_id = read_build_id(image->elf, &header);
    }
}

/* No linker compresses the section names. If a corrupt file claims so, libelf leaks a copy of
 * them at every look-up. */
static void distrust_compressed_names(Elf *elf)
{
    size_t index;
    GElf_Shdr header;
    Elf_Scn *names = elf_getshdrstrndx(elf, &index) == 0 ? elf_getscn(elf, index) : NULL;
    if (names && gelf_getshdr(names, &header) && (header.sh_flags & SHF_COMPRESSED)) {
        header.sh_flags &= ~(GElf_Xword)SHF_COMPRESSED;
        gelf_update_shdr(names, &header);
    }
}

struct mp_image *mp_image_open(int fd, struct mp_error *err)
{
    elf_version(EV_CURRENT);
    struct mp_image *image = g_new0(struct mp_image, 1);
    image->fd = fd;
    image->segments = g_array_new(false, false, sizeof(GElf_Phdr));
    /* Not ELF_C_READ_MMAP: truncating a mapped file would kill the collector with SIGBUS. */
    image->elf = elf_begin(fd, ELF_C_READ, NULL);
    bool is_elf = image->elf && gelf_getehdr(image->elf, &image->header);
    if (is_elf) {
        distrust_compressed_names(image->elf);
        read_program_headers(image);
    }
    if (image->segments->len > 0)
        return image;
    mp_fail(err, NULL, is_elf ? "the ELF file has no loadable segment" : "not an ELF file");
    mp_image_close(image);
    return NULL;
}

void mp_image_close(struct mp_image *image)
{
    if (!image)
        return;
    mp_control_flows_close(image->functions);
    mp_frame_rules_close(image->frame_rules);
    mp_bounds_close(image->bounds);
    elf_end(image->elf);
    g_array_unref(image->segments);
    g_free(image->recent);
    g_free(image->build_id);
    g_free(image);
}

const char *mp_image_build_id(const struct mp_image *image)
{
    return image->build_id;
}

bool mp_image_has_interpreter(const struct mp_image *image)
{
    return image->has_interpreter;
}

bool mp_image_bias(const struct mp_image *image, uint64_t start, uint64_t file_offset,
                   bool executable, uint64_t *bias)
{
    uint64_t page_mask = ~((uint64_t)getpagesize() - 1);
    int best_fit = -1;
    for (guint i = 0; i < image->segments->len; i++) {
        const GElf_Phdr *segment = &g_array_index(image->segments, GElf_Phdr, i);
        uint64_t first_page = segment->p_offset & page_mask;
        if (file_offset < first_page || file_offset >= segment->p_offset + segment->p_filesz)
            continue;
        /* A mapping is likelier to begin with a segment than with the last page of one. */
        int fit =
            2 * (((segment->p_flags & PF_X) != 0) == executable) + (file_offset == first_page);
        if (fit > best_fit) {
            best_fit = fit;
            *bias = start - file_offset + segment->p_offset - segment->p_vaddr;
        }
    }
    return best_fit >= 0;
}

void mp_image_span(const struct mp_image *image, uint64_t *start, uint64_t *end)
{
    *start = UINT64_MAX;
    *end = 0;
    for (guint i = 0; i < image->segments->len; i++) {
        const GElf_Phdr *segment = &g_array_index(image->segments, GElf_Phdr, i);
        *start = MIN(*start, segment->p_vaddr);
        *end = MAX(*end, segment->p_vaddr + segment->p_memsz);
    }
}

bool mp_image_tls_block(const struct mp_image *image, uint64_t *distance, uint64_t *size)
{
    const GElf_Phdr *tls = &image->tls;
    if (tls->p_memsz == 0)
        return false;
    /* The thread pointer is aligned, and the block keeps its link address's misalignment. */
    uint64_t padding = -(tls->p_vaddr + tls->p_memsz) & (MAX(tls->p_align, 1) - 1);
    *distance = tls->p_memsz + padding;
    *size = tls->p_memsz;
    return true;
}

bool mp_image_is_decodable(const struct mp_image *image)
{
    return image->header.e_machine == EM_X86_64 && image->header.e_ident[EI_CLASS] == ELFCLASS64;
}

bool mp_image_is_fixed(const struct mp_image *image)
{
    return image->header.e_type == ET_EXEC;
}

uint64_t mp_image_entry_point(const struct mp_image *image)
{
    return image->header.e_entry;
}

static const GElf_Phdr *segment_holding(const struct mp_image *image, uint64_t address)
{
    for (guint i = 0; i < image->segments->len; i++) {
        const GElf_Phdr *segment = &g_array_index(image->segments, GElf_Phdr, i);
        if (address - segment->p_vaddr < segment->p_filesz)
            return segment;
    }
    return NULL;
}

size_t mp_image_read(const struct mp_image *image, uint64_t address, void *buffer, size_t size)
{
    const GElf_Phdr *segment = segment_holding(image, address);
    if (!segment)
        return 0;
    uint64_t offset = address - segment->p_vaddr;
    ssize_t got = TEMP_FAILURE_RETRY(pread(image->fd, buffer, MIN(size, segment->p_filesz - offset),
                                           (off_t)(segment->p_offset + offset)));
    return got < 0 ? 0 : (size_t)got;
}

const struct mp_instruction *mp_image_decode(struct mp_image *image, uint64_t address)
{
    if (!image->recent)
        image->recent = g_new0(struct recent_instruction, RECENT_INSTRUCTIONS);
    struct recent_instruction *recent = &image->recent[address % RECENT_INSTRUCTIONS];
    if (!recent->is_valid || recent->address != address) {
        uint8_t bytes[MP_MAX_INSTRUCTION_BYTES];
        size_t size = mp_image_read(image, address, bytes, sizeof bytes);
        recent->address = address;
        recent->is_valid = mp_instruction_decode(bytes, size, address, &recent->decoded);
    }
    return recent->is_valid ? &recent->decoded : NULL;
}

bool mp_image_is_constant(const struct mp_image *image, uint64_t address)
{
    const GElf_Phdr *segment = segment_holding(image, address);
    return segment && !(segment->p_flags & PF_W);
}

struct mp_bounds *mp_image_bounds(struct mp_image *image)
{
    if (!image->bounds)
        image->bounds = mp_bounds_open(image->elf);
    return image->bounds;
}

struct mp_frame_rules *mp_image_frame_rules(struct mp_image *image)
{
    if (!image->frame_rules)
        image->frame_rules = mp_frame_rules_open(image->elf);
    return image->frame_rules;
}

struct mp_control_flows *mp_image_functions(struct mp_image *image)
{
    if (!image->functions)
        image->functions = mp_control_flows_open(image);
    return image->functions;
}
