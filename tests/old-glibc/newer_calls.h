/* newer_calls.h: included before each test program, in place of what glibc 2.28 lacks. */
#pragma once

#define SYS_close_range 436
#define closefrom(first) syscall(SYS_close_range, first, ~0U, 0)
#define execveat(...) syscall(322, __VA_ARGS__)
#define _SC_MINSIGSTKSZ _SC_PAGESIZE /* about as much */
#define _Fork fork
