/* python.c: CPython, whose stacks the library reads in preload/python/. */
#include "language/language.h"
#include "language/python/python_internal.h"

#define READABLE_VERSIONS "3.10 to 3.14"
#define CONSEQUENCE ", so objects and stacks lack Python's lines; "

/* "python", "python3.11", "python3.14t" or "libpython3.12.so.1.0". */
static bool is_interpreter(const char *path)
{
    const char *name = basename(path);
    name += g_str_has_prefix(name, "lib") ? strlen("lib") : 0;
    return g_str_has_prefix(name, "python") &&
           (!name[strlen("python")] || g_ascii_isdigit(name[strlen("python")]));
}

static enum mp_runtime_part runtime_part(const char *function, const char *module)
{
    (void)function;
    return mp_python_is_in_package_folder(module) || strstr(module, "/lib-dynload/")
               ? MP_RUNTIME_LIBRARY
               : MP_RUNTIME_NONE;
}

static bool is_library_file(const char *path)
{
    /* Other languages' sources may lie in such folders too. */
    return (g_str_has_suffix(path, ".py") || *path == '<') && mp_python_is_library_file(path);
}

static char *explain(const struct mp_record_interpreter *found)
{
    if (!found)
        return g_strdup("Python was loaded after the program's start" CONSEQUENCE
                        "put libpython in LD_PRELOAD to see them");
    if (found->support == MP_INTERPRETER_RESTARTED)
        return g_strdup("Python was started again after Py_Finalize" CONSEQUENCE
                        "only its first run has them");
    if (found->support == MP_INTERPRETER_UNKNOWN_VERSION)
        return g_strdup_printf("memprof cannot read Python %s" CONSEQUENCE
                               "it reads the releases from " READABLE_VERSIONS,
                               found->version);
    if (found->support == MP_INTERPRETER_FREE_THREADED)
        return g_strdup_printf("memprof cannot read the free-threaded Python %s" CONSEQUENCE
                               "use a build with the GIL",
                               found->version);
    return g_strdup_printf("memprof cannot read this build of Python %s" CONSEQUENCE
                           "use a 64-bit build with the default options",
                           found->version);
}

/* A name in angle brackets marks generated code, which counts as a library's. */
static char *first_file(const struct mp_script_code *code, uint32_t line)
{
    enum { MOST_LAUNCHER_LINES = 40 };
    if (strcmp(code->function, "<module>") != 0)
        return NULL;
    if (strcmp(code->file, "<string>") == 0)
        return g_strdup("-c");
    /* An installed tool starts from a few generated lines, such as bin/black. Everything would be
     * named after the last of them. */
    g_autofree char *folder = g_path_get_dirname(code->file);
    bool is_launcher = line == code->last_line && line <= MOST_LAUNCHER_LINES &&
                       strcmp(basename(folder), "bin") == 0 && !g_str_has_suffix(code->file, ".py");
    return is_launcher ? g_strdup_printf("<launcher %s>", basename(code->file)) : NULL;
}

static const char *block_type(const char *module_path)
{
    return g_str_has_prefix(basename(module_path), "_multiarray_umath") ? MP_PYTHON_NUMPY_BUFFER
                                                                        : NULL;
}

static const struct mp_interpreter cpython = {
    .kind = MP_INTERPRETER_CPYTHON,
    .is_module = is_interpreter,
    .explain = explain,
    .read_code = mp_python_read_code,
    .first_file = first_file,
    .read_type = mp_python_read_type,
    .block_type = block_type,
    .fix = mp_python_fix,
    .call_stack_name = "Python's call stack",
    .object_names = {[MP_SCRIPT_NONE] = "Python's own objects",
                     [MP_SCRIPT_OUTSIDE] = "Python's own objects",
                     [MP_SCRIPT_EXITING] = "Python's own objects",
                     [MP_SCRIPT_IMPORTING] = "Python's imported libraries"},
    .frame_names =
        {[MP_SCRIPT_OUTSIDE] = "<Python's start-up>", [MP_SCRIPT_EXITING] = "<Python's exit>"},
};

const struct mp_language mp_language_python = {
    .runtime_part = runtime_part,
    .is_library_file = is_library_file,
    .interpreter = &cpython,
};
