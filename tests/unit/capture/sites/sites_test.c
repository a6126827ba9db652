#include "../../report/report_fixture.h"

#include "capture/sites/function_names.h"
#include "capture/sites/roles.h"

CAPTURE_SUITE(sites);

static json_t *rows_for(const char *frames)
{
    capture_samples(capture_site(frames, 64), 1);
    return report_rows("objects");
}

static void assert_roles(const char *names, enum mp_role role)
{
    struct mp_module module = {.path = "/lib/liblzma.so.5", .name = "liblzma.so.5"};
    g_auto(GStrv) list = g_strsplit(names, ",", 0);
    for (char **name = list; *name; name++) {
        struct mp_function function = {.module = &module, .name = *name, .named = true};
        cr_assert_eq(mp_role_of_function(&function, NULL), role, "%s", *name);
    }
}

Test(sites, functions_are_judged_by_the_words_of_their_names)
{
    assert_roles("malloc,__GI___libc_calloc,operator new[],mmap64,je_mallocx,__rust_alloc,"
                 "__rustc::__rdl_realloc,tc_newarray",
                 MP_ROLE_ALLOCATOR);
    assert_roles("xmalloc,zmalloc,g_malloc0_n,sqlite3Malloc,sqlite3DbMallocRawNN,PyMem_RawCalloc,"
                 "lzma_alloc_zero,ztrymalloc_usable,xmalloc.constprop.0,xstrdup,palloc,"
                 "PoolAllocator<int>::allocate,Node::operator new",
                 MP_ROLE_WRAPPER);
    assert_roles("std::vector<int>::push_back,__gnu_cxx::new_allocator<int>::allocate,strdup,"
                 "<alloc::vec::Vec<T> as app::Grow>::grow,<T as alloc::slice::ConvertVec>::to_vec",
                 MP_ROLE_LIBRARY);
    assert_roles(
        "make_node,alloc_table,malloc_matrix,test_realloc,allocateBuffers,new,main,"
        "Tree<std::string>::insert,<app::Tree as core::clone::Clone>::clone,File::mmap_all",
        MP_ROLE_PROGRAM);
}

Test(sites, template_arguments_go_and_operators_stay)
{
    static const char *const cases[][2] = {
        {"std::map<int, std::less<int> >::operator[]", "std::map::operator[]"},
        {"Box<A>::operator<<", "Box::operator<<"},
        {"Ptr<A>::operator->", "Ptr::operator->"},
        {"<app::Tree<T> as core::ops::Drop>::drop", "app::Tree::drop"},
        {"app::sum::<u64>", "app::sum"},
        {"<lambda(int)>", "<lambda(int)>"},
        {"broken<int", "broken<int"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *shorter = mp_name_without_templates(cases[i][0]);
        cr_assert_str_eq(shorter, cases[i][1]);
    }
}

Test(sites, the_allocator_is_left_out_and_wrappers_do_not_name)
{
    json_t *rows = rows_for("_int_malloc | malloc | xmalloc | make_node @src/list.c:26 | main");
    assert_value(rows, 0, "name", "make_node (list.c:26)");
    assert_value(rows, 0, "stack", "[\"xmalloc\",\"make_node\",\"main\"]");
}

Test(sites, a_skipped_container_is_named)
{
    capture_samples(capture_site("operator new | std::_Rb_tree<long>::_M_get_node |"
                                 " std::map<long, long>::operator[] | main @a.cpp:16",
                                 48),
                    2);
    json_t *rows = rows_for("operator new | std::__cxx11::basic_string<char>::_M_create |"
                            " std::map<std::string, long>::operator[] | main @a.cpp:16");
    assert_value(rows, 0, "name", "main (a.cpp:16), via std::map");
    assert_value(rows, 0, "via", "std::map");
    assert_value(rows, 1, "via", "std::string in std::map");
}

Test(sites, the_buckets_of_a_hash_table_are_not_its_nodes)
{
    capture_samples(capture_site("std::_Hashtable<_Prime_rehash_policy>::_M_insert |"
                                 " std::unordered_set<int>::insert | main @a.cpp:1",
                                 48),
                    2);
    json_t *rows = rows_for(
        "std::_Hashtable<int>::_M_rehash | std::unordered_set<int>::insert | main @a.cpp:1");
    assert_value(rows, 0, "via", "std::unordered_set");
    assert_value(rows, 1, "via", "std::unordered_set buckets");
}

Test(sites, a_site_in_stripped_code_shows_the_nearest_name)
{
    rows_for("libz.so+0x10 #libz.so | libz.so+0x20 #libz.so | deflateInit #libz.so | main");
    assert_contains(report_as("text", "objects"), "libz.so+0x1234  under deflateInit");
}

Test(sites, an_arena_is_not_named_after_whoever_needed_a_fresh_one)
{
    for (int i = 1; i <= 3; i++) {
        g_autofree char *frames = g_strdup_printf("xmmap @a.c:1 | vm_calloc | make @b.c:%d", i);
        capture_samples(capture_site(frames, 4096), 1);
    }
    capture_sql("UPDATE object SET kind = 'mmap'");
    assert_value(report_rows("objects"), 0, "via", "arenas of vm_calloc");
    assert_value(report_rows("objects"), 0, "samples", "3");

    capture_sql("UPDATE allocation SET bytes = bytes * object_id");
    assert_value(report_rows("objects"), 0, "name", "make (b.c:1)");
}

Test(sites, system_headers_and_libc_do_not_name)
{
    json_t *rows = rows_for("__GI___strdup #libc.so.6 | copy @/usr/include/x.h:3 | load @a.c:9");
    assert_value(rows, 0, "name", "load (a.c:9)");
}

Test(sites, a_stack_of_only_library_frames_keeps_its_first)
{
    assert_value(rows_for("_dl_new_object @dl.c:5 | _start"), 0, "name", "_dl_new_object (dl.c:5)");
}

Test(sites, a_declared_wrapper_hides_all_beneath_it)
{
    const char *frames = "refill @a.c:1 | Pool<int>::get @a.c:2 | parse @a.c:3";
    assert_value(rows_for(frames), 0, "name", "refill (a.c:1)");
    capture.query.naming.alloc_fns = (const char *const[]){"other", "Pool::get", NULL};
    assert_value(report_rows("objects"), 0, "name", "parse (a.c:3)");
}

Test(sites, a_vague_name_is_a_wrapper_only_if_its_callers_choose_the_size)
{
    capture_samples(capture_site("node_alloc @a.c:1 | insert @a.c:5", 32), 4);
    capture_site("node_alloc @a.c:1 | copy @a.c:6", 32);
    capture_samples(capture_site("acme_alloc @a.c:2 | make_index @a.c:7", 100), 1);
    capture_site("acme_alloc @a.c:2 | make_text @a.c:8", 200);
    json_t *rows = report_rows("objects");
    assert_value(rows, 0, "name", "node_alloc (a.c:1), from insert (a.c:5)");
    assert_value(rows, 1, "name", "make_index (a.c:7)");
}

Test(sites, unnamed_frames_beneath_a_wrapper_are_its_insides)
{
    json_t *rows = rows_for("libdb.so+0x10 #libdb.so | db_malloc #libdb.so | db_open #libdb.so");
    assert_value(rows, 0, "name", "db_open (libdb.so+0x1234)");
}

Test(sites, an_unnamed_funnel_is_skipped_once_it_serves_many_callers)
{
    assert_value(rows_for("app+0x10 | first @a.c:1"), 0, "name", "app+0x1234 (under first)");
    for (int i = 2; i < 6; i++) {
        g_autofree char *frames = g_strdup_printf("app+0x10 | other @a.c:%d", i);
        capture_site(frames, 100 * i);
    }
    assert_value(report_rows("objects"), 0, "name", "first (a.c:1)");
}

Test(sites, one_helper_with_two_callers_gives_two_rows_told_apart)
{
    capture_samples(capture_site("make @a.c:1 | left @a.c:5 | main", 64), 2);
    cr_assert_eq(json_array_size(rows_for("make @a.c:1 | right @a.c:9 | main")), 2);
    assert_contains(report_as("text", "objects"), "from left (a.c:5)");
    assert_contains(report_as("text", "objects"), "from right (a.c:9)");
}

Test(sites, a_merged_row_has_the_stack_of_its_most_sampled_member)
{
    capture.query.naming.depth = 1;
    capture_site("xcalloc | make @a.c:1 | load @a.c:4 | left @a.c:5 | main", 36);
    json_t *rows = rows_for("xmalloc | make @a.c:1 | load @a.c:4 | right @a.c:9 | main");
    assert_value(rows, 0, "stack", "[\"xmalloc\",\"make\",\"load\",\"right\",\"main\"]");
    assert_value(rows, 0, "shared_frames", "3");
    assert_value(rows, 0, "stacks", "2");
    assert_value(rows, 0, "bytes", "100");
    assert_value(rows, 0, "bytes_exact", "true");

    capture_sql("UPDATE allocation SET live_bytes = 0");
    assert_value(report_rows("objects"), 0, "bytes_exact", "false");
    assert_contains(report_as("text", "objects"), "<=100 B");
}

Test(sites, an_access_inside_libc_is_credited_to_its_caller)
{
    rows_for("make @a.c:1");
    capture_sql("UPDATE sample SET stack_id = %d",
                capture_stack("memcpy #libc.so.6 | fill | main"));
    assert_value(report_rows("objects"), 0, "accessed_by", "fill");
    assert_value(report_rows("functions"), 0, "name", "memcpy");
}
