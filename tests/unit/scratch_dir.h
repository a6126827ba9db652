/* workshop.h: a temporary folder in which a test builds programs and writes captures. */
#ifndef MP_TESTS_WORKSHOP_H
#define MP_TESTS_WORKSHOP_H

#include "record/write/writer.h"

#include <criterion/criterion.h>
#include <glib.h>

/* For a suite's .init and .fini. The folder is the current one in between. */
void workshop_enter(void);
void workshop_leave(void);

/* These fail the test on any error. Their results live until workshop_leave. */
void workshop_write(const char *name, const char *text);
const char *workshop_shell(const char *format, ...) __attribute__((format(printf, 1, 2)));
/* The value that nm shows for the first symbol whose whole name matches the pattern. */
uint64_t workshop_address(const char *binary, const char *pattern);
/* Opens the capture read-only. Columns are joined by "|" and rows by ";". */
const char *workshop_query(const char *capture, const char *sql);

void workshop_require(const char *program); /* skips the test without it */

/* A writer with one process and one thread, each with id 1. */
struct mp_writer *workshop_writer(const char *capture);
void workshop_finish(struct mp_writer *writer);
uint32_t workshop_module(struct mp_writer *writer, const char *binary);
/* An exact sample of thread 1, with nothing else known. */
struct mp_sample_row workshop_sample(uint32_t stack_id);

#define assert_query(capture, sql, expected)                                                       \
    cr_assert_str_eq(workshop_query(capture, sql), expected)

#endif
