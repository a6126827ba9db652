#include "capture/schema.h"

#include <glib.h>
#include <string.h>

/* The Makefile rebuilds this file when the schema changes. */
__asm__(".pushsection .rodata\n"
        ".globl mp_schema_sql\n"
        "mp_schema_sql: .incbin \"collector/capture/schema.sql\"\n"
        ".byte 0\n"
        ".popsection");
extern const char mp_schema_sql[] __attribute__((visibility("hidden")));

static bool run_part(sqlite3 *db, const char *part)
{
    g_autoptr(GString) sql = g_string_new(part);
    g_string_replace(sql, "@page_node@", MP_PAGE_NODE_SQL, 0);
    return sqlite3_exec(db, sql->str, NULL, NULL, NULL) == SQLITE_OK;
}

bool mp_schema_create(sqlite3 *db)
{
    return run_part(db, mp_schema_sql);
}

bool mp_schema_upgrade(sqlite3 *db)
{
    static const char drop_older[] = "DROP TABLE IF EXISTS site;"
                                     "DROP VIEW IF EXISTS objects; DROP VIEW IF EXISTS samples;"
                                     "DROP VIEW IF EXISTS first_touches";
    return sqlite3_table_column_metadata(db, "main", "allocating_call", NULL, NULL, NULL, NULL,
                                         NULL, NULL) == SQLITE_OK ||
           (run_part(db, drop_older) && run_part(db, strstr(mp_schema_sql, "CREATE TABLE site")));
}
