/* Sends any bytes to a running collector as one connection, and waits until they are merged. */
#include "../collector_rig.h"
#include "record/ingest/ingest.h"
#include "wire_plan.h"

#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

/* Ending now and then reaches the code for that, and keeps the capture small. */
enum { INPUTS_PER_CAPTURE = 1000 };

static struct rig rig;
static char *folder, *capture;

static void clean_up(void)
{
    rig_close(&rig);
    unlink(capture);
    rmdir(folder);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    static struct mp_plan plan;
    static unsigned inputs;
    if (inputs == 0) {
        plan = wire_plan();
        folder = g_dir_make_tmp("memprof-fuzz-XXXXXX", NULL);
        capture = g_build_filename(folder, "capture", NULL);
        atexit(clean_up);
    }
    if (inputs++ % INPUTS_PER_CAPTURE == 0) {
        if (rig.collector)
            rig_close(&rig);
        rig = rig_open(&plan, capture);
    }
    rig_play(&rig, bytes, size);
    /* The pass that hung up has handed over its records once it lets go of the lock. */
    g_mutex_lock(&rig.collector->lock);
    while (!mp_merger_is_idle(rig.collector->merger))
        g_usleep(20);
    g_mutex_unlock(&rig.collector->lock);
    return 0;
}
