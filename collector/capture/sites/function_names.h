/* function_names.h: simplifies and splits the names of C, C++ and Rust functions. The caller frees
 * each result. */
#pragma once

/* Without template arguments: "std::vector<int>::push_back" gives "std::vector::push_back", and
 * Rust's "<app::Tree<T> as core::clone::Clone>::clone" gives "app::Tree::clone". */
char *mp_name_without_templates(const char *name);
/* Also without what compilers and linkers add: ".constprop.0", "@GLIBC_2.2.5", "(int)". */
char *mp_name_plain(const char *name);
/* In lower case, without digits: "sqlite3DbMallocRaw" gives sqlite, db, malloc and raw. */
char **mp_name_words(const char *identifier);
