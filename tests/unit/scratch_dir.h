/* scratch_dir.h: a temporary folder in which a test builds programs and writes captures. */
#pragma once

#include "record/write/writer.h"

#include <criterion/criterion.h>
#include <glib.h>

/* For a suite's .init and .fini. The folder is the current one in between. */
void scratch_enter(void);
void scratch_leave(void);

/* These fail the test on any error. Their results live until scratch_leave. */
void scratch_write(const char *name, const char *text);
const char *scratch_shell(const char *format, ...) __attribute__((format(printf, 1, 2)));
/* The value that nm shows for the first symbol whose whole name matches the pattern. */
uint64_t scratch_address(const char *binary, const char *pattern);
/* Opens the capture read-only. Columns are joined by "|" and rows by ";". */
const char *scratch_query(const char *capture, const char *sql);

void scratch_require(const char *program); /* skips the test without it */

/* A writer with one process and one thread, each with id 1. */
struct mp_writer *scratch_writer(const char *capture);
void scratch_finish(struct mp_writer *writer);
uint32_t scratch_module(struct mp_writer *writer, const char *binary);
/* An exact sample of thread 1, with nothing else known. */
struct mp_sample_row scratch_sample(uint32_t stack_id);

#define assert_query(capture, sql, expected) cr_assert_str_eq(scratch_query(capture, sql), expected)
