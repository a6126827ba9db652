#include "cli/await.h"

#include "capture/reader.h"
#include "report/output/terminal.h"

enum { POLL_US = 10000, SILENT_POLLS = 100 };

void mp_cli_await_capture(const char *path)
{
    struct mp_terminal terminal = mp_terminal_detect(stderr);
    for (unsigned polls = 0; mp_reader_state(path) == MP_CAPTURE_RECORDING; polls++) {
        if (polls == SILENT_POLLS)
            mp_terminal_say(&terminal, MP_STYLE_PLAIN,
                            "memprof: waiting for the recording of %s to end", path);
        g_usleep(POLL_US);
    }
}
