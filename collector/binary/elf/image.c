#include "binary/elf/image.h"

#include <elfutils/libdwelf.h>
#include <glib.h>
#include <string.h>
#include <unistd.h>

#ifndef ELFCOMPRESS_ZSTD
#define ELFCOMPRESS_ZSTD 2
#endif

struct mp_image {
    int fd;
    bool owns_fd;
    Elf *elf;
    GElf_Ehdr header;
    GArray *loadable, *other_segments; /* GElf_Phdr */
    GPtrArray *inflated;               /* the contents of sections that were compressed */
    char *build_id;
    struct {
        void *data;
        void (*destroy)(void *data);
    } caches[MP_IMAGE_CACHE_COUNT];
};

char *mp_build_id_to_hex(const void *bytes, size_t count)
{
    GString *text = g_string_new(NULL);
    for (size_t i = 0; i < count; i++)
        g_string_append_printf(text, "%02x", ((const uint8_t *)bytes)[i]);
    return g_string_free(text, false);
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

static struct mp_image *open_file(int fd, bool owns_fd)
{
    struct mp_image *image = g_new(struct mp_image, 1);
    elf_version(EV_CURRENT);
    /* Not ELF_C_READ_MMAP: truncating a mapped file would kill the collector with SIGBUS. */
    *image = (struct mp_image){.fd = fd,
                               .owns_fd = owns_fd,
                               .inflated = g_ptr_array_new_with_free_func(g_free),
                               .elf = elf_begin(fd, ELF_C_READ, NULL),
                               .loadable = g_array_new(false, false, sizeof(GElf_Phdr)),
                               .other_segments = g_array_new(false, false, sizeof(GElf_Phdr))};
    if (!gelf_getehdr(image->elf, &image->header)) {
        mp_image_close(image);
        return NULL;
    }
    distrust_compressed_names(image->elf);
    GElf_Phdr segment;
    for (int i = 0; i < image->header.e_phnum && gelf_getphdr(image->elf, i, &segment); i++) {
        if (segment.p_type != PT_LOAD)
            g_array_append_val(image->other_segments, segment);
        else if (segment.p_vaddr + segment.p_memsz > segment.p_vaddr)
            g_array_append_val(image->loadable, segment);
    }
    const void *id;
    ssize_t id_bytes = dwelf_elf_gnu_build_id(image->elf, &id);
    image->build_id = id_bytes > 0 ? mp_build_id_to_hex(id, id_bytes) : NULL;
    return image;
}

struct mp_image *mp_image_open(int fd, struct mp_error *err)
{
    struct mp_image *image = open_file(fd, false);
    if (image && image->loadable->len > 0)
        return image;
    mp_fail(err, NULL, image ? "the ELF file has no loadable segment" : "not an ELF file");
    mp_image_close(image);
    return NULL;
}

struct mp_image *mp_image_adopt(int fd)
{
    return fd >= 0 ? open_file(fd, true) : NULL;
}

void mp_image_close(struct mp_image *image)
{
    if (!image)
        return;
    for (int i = 0; i < MP_IMAGE_CACHE_COUNT; i++)
        if (image->caches[i].data)
            image->caches[i].destroy(image->caches[i].data);
    elf_end(image->elf);
    if (image->owns_fd)
        close(image->fd);
    g_array_unref(image->loadable);
    g_array_unref(image->other_segments);
    g_ptr_array_unref(image->inflated);
    g_free(image->build_id);
    g_free(image);
}

Elf *mp_image_elf(const struct mp_image *image)
{
    return image->elf;
}

const GElf_Ehdr *mp_image_header(const struct mp_image *image)
{
    return &image->header;
}

const char *mp_image_build_id(const struct mp_image *image)
{
    return image->build_id;
}

bool mp_image_is_fixed(const struct mp_image *image)
{
    return image->header.e_type == ET_EXEC;
}

const GElf_Phdr *mp_image_segment(const struct mp_image *image, GElf_Word type)
{
    const GArray *segments = type == PT_LOAD ? image->loadable : image->other_segments;
    for (guint i = 0; i < segments->len; i++)
        if (g_array_index(segments, GElf_Phdr, i).p_type == type)
            return &g_array_index(segments, GElf_Phdr, i);
    return NULL;
}

bool mp_image_has_interpreter(const struct mp_image *image)
{
    return mp_image_segment(image, PT_INTERP) != NULL;
}

bool mp_image_bias(const struct mp_image *image, uint64_t start, uint64_t file_offset,
                   bool executable, uint64_t *bias)
{
    uint64_t page_mask = ~((uint64_t)getpagesize() - 1);
    int best_fit = -1;
    for (guint i = 0; i < image->loadable->len; i++) {
        const GElf_Phdr *segment = &g_array_index(image->loadable, GElf_Phdr, i);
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
    for (guint i = 0; i < image->loadable->len; i++) {
        const GElf_Phdr *segment = &g_array_index(image->loadable, GElf_Phdr, i);
        *start = MIN(*start, segment->p_vaddr);
        *end = MAX(*end, segment->p_vaddr + segment->p_memsz);
    }
}

uint64_t mp_image_code_end(const struct mp_image *image)
{
    uint64_t end = 0;
    for (guint i = 0; i < image->loadable->len; i++) {
        const GElf_Phdr *segment = &g_array_index(image->loadable, GElf_Phdr, i);
        if (segment->p_flags & PF_X)
            end = MAX(end, segment->p_vaddr + segment->p_filesz);
    }
    return end;
}

static const GElf_Phdr *segment_holding(const struct mp_image *image, uint64_t address)
{
    for (guint i = 0; i < image->loadable->len; i++) {
        const GElf_Phdr *segment = &g_array_index(image->loadable, GElf_Phdr, i);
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

Elf_Data *mp_image_read_to_end(const struct mp_image *image, uint64_t address)
{
    const GElf_Phdr *segment = segment_holding(image, address);
    if (!segment)
        return NULL;
    uint64_t offset = address - segment->p_vaddr;
    return elf_getdata_rawchunk(image->elf, (int64_t)(segment->p_offset + offset),
                                segment->p_filesz - offset, ELF_T_BYTE);
}

bool mp_image_is_constant(const struct mp_image *image, uint64_t address)
{
    const GElf_Phdr *segment = segment_holding(image, address);
    return segment && !(segment->p_flags & PF_W);
}

Elf_Scn *mp_image_next_section(const struct mp_image *image, Elf_Scn *previous, GElf_Shdr *header)
{
    for (Elf_Scn *section = previous; image && (section = elf_nextscn(image->elf, section));)
        if (gelf_getshdr(section, header))
            return section;
    return NULL;
}

/* Searches by name, or by type if name is NULL. */
static Elf_Scn *find_section(const struct mp_image *image, const char *name, GElf_Word type,
                             GElf_Shdr *header)
{
    GElf_Shdr ignored;
    header = header ? header : &ignored;
    for (Elf_Scn *section = NULL; (section = mp_image_next_section(image, section, header));)
        if (header->sh_type != SHT_NOBITS &&
            (name ? g_strcmp0(mp_image_section_name(image, header), name) == 0
                  : header->sh_type == type))
            return section;
    return NULL;
}

Elf_Scn *mp_image_section(const struct mp_image *image, const char *name, GElf_Shdr *header)
{
    return find_section(image, name, SHT_NULL, header);
}

Elf_Scn *mp_image_section_of_type(const struct mp_image *image, GElf_Word type, GElf_Shdr *header)
{
    return find_section(image, NULL, type, header);
}

/* libelf keeps a raw and a translated view. Which of them libdw takes depends on its version. */
bool mp_section_replace(Elf_Scn *section, const void *bytes, size_t size)
{
    Elf_Data *views[] = {elf_rawdata(section, NULL), elf_getdata(section, NULL)};
    if (!views[0] || !views[1])
        return false;
    for (size_t i = 0; i < G_N_ELEMENTS(views); i++) {
        views[i]->d_buf = (void *)bytes;
        views[i]->d_size = size;
        views[i]->d_type = ELF_T_BYTE;
    }
    return true;
}

static bool take_header(const struct mp_image *image, struct mp_stored_section *stored,
                        void *header, size_t size)
{
    if (stored->stored_bytes < size ||
        pread(image->fd, header, size, (off_t)stored->offset) != (ssize_t)size)
        return false;
    stored->offset += size;
    stored->stored_bytes -= size;
    return true;
}

/* gelf_getchdr would read the whole section. */
static bool read_compression(const struct mp_image *image, struct mp_stored_section *stored)
{
    Elf64_Chdr header;
    Elf32_Chdr narrow;
    bool is_wide = image->header.e_ident[EI_CLASS] == ELFCLASS64;
    if (is_wide ? !take_header(image, stored, &header, sizeof header)
                : !take_header(image, stored, &narrow, sizeof narrow))
        return false;
    GElf_Word type = is_wide ? header.ch_type : narrow.ch_type;
    stored->bytes = is_wide ? header.ch_size : narrow.ch_size;
    stored->compression = type == ELFCOMPRESS_ZSTD ? MP_ZSTD : MP_ZLIB;
    return type == ELFCOMPRESS_ZSTD || type == ELFCOMPRESS_ZLIB;
}

static bool read_gnu_compression(const struct mp_image *image, struct mp_stored_section *stored)
{
    char header[4 + sizeof stored->bytes];
    if (!take_header(image, stored, header, sizeof header))
        return false;
    memcpy(&stored->bytes, header + 4, sizeof stored->bytes);
    stored->bytes = GUINT64_FROM_BE(stored->bytes);
    stored->compression = MP_ZLIB;
    return memcmp(header, "ZLIB", 4) == 0;
}

bool mp_image_storage(const struct mp_image *image, Elf_Scn *section,
                      struct mp_stored_section *stored)
{
    GElf_Shdr header;
    if (!gelf_getshdr(section, &header))
        return false;
    *stored = (struct mp_stored_section){image->fd, MP_UNCOMPRESSED, header.sh_offset,
                                         header.sh_size, header.sh_size};
    if (header.sh_flags & SHF_COMPRESSED)
        return read_compression(image, stored);
    const char *name = mp_image_section_name(image, &header);
    return !name || !g_str_has_prefix(name, ".zdebug") || read_gnu_compression(image, stored);
}

/* Leaves the section as if it had never been compressed. */
static bool inflate(const struct mp_image *image, Elf_Scn *section)
{
    GElf_Shdr header;
    struct mp_stored_section stored;
    if (!gelf_getshdr(section, &header) || !(header.sh_flags & SHF_COMPRESSED))
        return true;
    struct mp_section_reader *reader =
        mp_image_storage(image, section, &stored) ? mp_section_reader_open(&stored) : NULL;
    g_autofree void *bytes = reader ? g_try_malloc(stored.bytes) : NULL;
    bool ok = bytes && mp_section_reader_read(reader, 0, bytes, stored.bytes);
    mp_section_reader_close(reader);
    if (!ok || !mp_section_replace(section, bytes, stored.bytes))
        return false;
    g_ptr_array_add(image->inflated, g_steal_pointer(&bytes));
    header.sh_size = stored.bytes;
    header.sh_flags &= ~(GElf_Xword)SHF_COMPRESSED;
    return gelf_update_shdr(section, &header);
}

Elf_Data *mp_image_contents(const struct mp_image *image, Elf_Scn *section)
{
    Elf_Data *data = section && inflate(image, section) ? elf_getdata(section, NULL) : NULL;
    return data && data->d_buf ? data : NULL;
}

Elf_Data *mp_image_section_data(const struct mp_image *image, const char *name, GElf_Shdr *header)
{
    return mp_image_contents(image, mp_image_section(image, name, header));
}

const char *mp_image_section_name(const struct mp_image *image, const GElf_Shdr *header)
{
    size_t names;
    if (elf_getshdrstrndx(image->elf, &names) != 0)
        return NULL;
    return elf_strptr(image->elf, names, header->sh_name);
}

bool mp_image_has_dwarf(const struct mp_image *image)
{
    return mp_image_section(image, ".debug_info", NULL) ||
           mp_image_section(image, ".zdebug_info", NULL);
}

void *mp_image_cache(const struct mp_image *image, enum mp_image_cache which)
{
    return image->caches[which].data;
}

void *mp_image_set_cache(struct mp_image *image, enum mp_image_cache which, void *cache,
                         void (*destroy)(void *cache))
{
    image->caches[which].destroy = destroy;
    return image->caches[which].data = cache;
}
