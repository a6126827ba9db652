/* await.h: waits for a capture to be finished. A preloaded program's private collector does that
 * only after the program has ended. For the main thread. */
#pragma once

/* Returns once no collector other than a daemon is writing the file. Says so if that takes a while.
 */
void mp_cli_await_capture(const char *path);
