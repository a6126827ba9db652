#include "record/write/host_info.h"

#include "util/installed_files.h"
#include "util/kernel_files.h"
#include "util/search.h"

#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/utsname.h>

static int compare_numbers(const void *left, const void *right)
{
    return MP_COMPARE(*(const int32_t *)left, *(const int32_t *)right);
}

static GArray *sorted_entries(const char *folder, const char *prefix)
{
    GArray *numbers = mp_numbered_entries(folder, prefix);
    g_array_sort(numbers, compare_numbers);
    return numbers;
}

static void add_meta(struct mp_rows *rows, const char *key, const char *value)
{
    mp_rows_add(rows, MP_ROW_META_TEXT, mp_rows_text(rows, key), mp_rows_text(rows, value));
}

/* Stops at the first CPU: the kernel takes long to write the whole file on a large machine. */
static void add_cpu_model(struct mp_rows *rows, const char *root)
{
    g_autofree char *path = g_build_filename(root, "proc/cpuinfo", NULL);
    FILE *file = fopen(path, "re");
    if (!file)
        return;
    char line[256];
    while (fgets(line, sizeof line, file) && line[0] != '\n') {
        char *colon = strchr(line, ':');
        if (colon && g_str_has_prefix(line, "model name"))
            add_meta(rows, "cpu_model", g_strstrip(colon + 1));
    }
    (void)fclose(file);
}

/* A process that has turned huge pages off passes that on to the collector and the target alike. */
static void add_huge_page_mode(struct mp_rows *rows, const char *root)
{
    g_autofree char *modes = mp_read_text(root, "sys/kernel/mm/transparent_hugepage/enabled");
    g_auto(GStrv) parts = g_strsplit_set(modes ? modes : "", "[]", 3);
    bool is_offered = g_strv_length(parts) == 3 && prctl(PR_GET_THP_DISABLE, 0, 0, 0, 0) != 1;
    add_meta(rows, "huge_pages", is_offered ? parts[1] : "never");
}

static void add_spare_allocator(struct mp_rows *rows, const char *root)
{
    g_auto(GStrv) paths = mp_find_allocators(root);
    if (paths[0])
        add_meta(rows, "spare_allocator", basename(paths[0]));
}

static void add_cpus(struct mp_rows *rows, const char *folder, uint64_t node)
{
    g_autoptr(GArray) cpus = sorted_entries(folder, "cpu");
    for (size_t i = 0; i < cpus->len; i++)
        mp_rows_add(rows, MP_ROW_CPU, g_array_index(cpus, int32_t, i), node);
}

/* A node's folder links to its memory blocks, which are numbered by physical address. */
static void add_node_memory(struct mp_rows *rows, const char *folder, uint64_t node,
                            uint64_t block_bytes)
{
    g_autoptr(GArray) entries = sorted_entries(folder, "memory");
    const int32_t *blocks = (const void *)entries->data;
    for (size_t first = 0, last = 0; last < entries->len; last++) {
        if (last + 1 < entries->len && blocks[last + 1] == blocks[last] + 1)
            continue;
        mp_rows_add(rows, MP_ROW_NODE_MEMORY, node, blocks[first] * block_bytes,
                    (blocks[last] + 1) * block_bytes);
        first = last + 1;
    }
}

static void add_nodes(struct mp_rows *rows, const char *system)
{
    g_autofree char *all = g_build_filename(system, "node", NULL);
    g_autoptr(GArray) nodes = sorted_entries(all, "node");
    uint64_t block_bytes = mp_read_number(system, "memory/block_size_bytes", 16);
    for (size_t i = 0; i < nodes->len; i++) {
        unsigned node = g_array_index(nodes, int32_t, i);
        g_autofree char *folder = g_strdup_printf("%s/node%u", all, node);
        add_cpus(rows, folder, node);
        if (block_bytes)
            add_node_memory(rows, folder, node, block_bytes);
    }
}

void mp_host_info_describe(struct mp_rows *rows, const char *root)
{
    struct utsname names;
    if (uname(&names) == 0) {
        add_meta(rows, "host", names.nodename);
        add_meta(rows, "kernel", names.release);
        add_meta(rows, "architecture", names.machine);
    }
    add_cpu_model(rows, root);
    add_huge_page_mode(rows, root);
    add_spare_allocator(rows, root);
    g_autofree char *system = g_build_filename(root, "sys/devices/system", NULL);
    g_autofree char *cpus = g_build_filename(system, "cpu", NULL);
    add_cpus(rows, cpus, MP_NULL);
    add_nodes(rows, system);
}
