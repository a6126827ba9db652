// Allocates in a new plugin while another thread holds the loader's lock and waits for that.

// build: -O1 -g -pthread -ldl -Wl,--enable-new-dtags,-rpath,'$ORIGIN'
#include "hammer.h"
#include <dlfcn.h>
#include <link.h>
#include <pthread.h>

static pthread_barrier_t turn;

static int hold(struct dl_phdr_info *library, size_t bytes, void *unused)
{
    (void)library, (void)bytes, (void)unused;
    pthread_barrier_wait(&turn);
    pthread_barrier_wait(&turn);
    return 1;
}

static void *run_holder(void *unused)
{
    dl_iterate_phdr(hold, NULL);
    return unused;
}

int main(void)
{
    void *plugin = dlopen("plugin-first", RTLD_NOW);
    MUST(plugin && pthread_barrier_init(&turn, NULL, 2) == 0);
    void *(*make)(size_t) = dlsym(plugin, "make");
    pthread_t holder;
    MUST(make && pthread_create(&holder, NULL, run_holder, NULL) == 0);
    pthread_barrier_wait(&turn);
    void *block = make(HAMMER_BYTES);
    pthread_barrier_wait(&turn);
    pthread_join(holder, NULL);
    hammer(block);
    puts("done");
    return 0;
}
