/* memprof_launcher.h: how the tarball's bin/memprof starts the real program, which runs on the
 * tarball's own glibc. */
#pragma once

/* The launcher's own path. */
#define MP_ENV_LAUNCHER "MEMPROF_LAUNCHER"
/* Put before each of the loader's variables. They name libraries for the system's glibc, and are
 * meant for the programs that memprof starts. */
#define MP_ENV_HELD_PREFIX "MEMPROF_HELD_"
