// 32 threads make 400,000 blocks each, and release each other's. Only the blocks from make_read
// are ever read, and those from make_unread take turns with them at the same addresses.

// build: -O1 -g -fno-builtin -pthread
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

enum { THREADS = 32, ROUNDS = 200000, SLOTS = 512, WORDS = 8 };

static void *_Atomic slots[SLOTS];

__attribute__((noinline)) static void *make_read(void)
{
    return malloc(WORDS * sizeof(long));
}

__attribute__((noinline)) static void *make_unread(void)
{
    return malloc(WORDS * sizeof(long) - 1);
}

__attribute__((noinline)) static void read_block(_Atomic long *block)
{
    for (int i = 0; i < 2; i++)
        atomic_exchange(&block[i], i);
}

static void *work(void *seed)
{
    unsigned bits = (unsigned)(size_t)seed;
    for (int round = 0; round < ROUNDS; round++) {
        bits = bits * 1664525 + 1013904223;
        void *block = make_read();
        read_block(block);
        free(atomic_exchange(&slots[(bits >> 8) % SLOTS], block));
        free(atomic_exchange(&slots[(bits >> 20) % SLOTS], make_unread()));
    }
    return NULL;
}

int main(void)
{
    pthread_t threads[THREADS];
    for (size_t i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, work, (void *)i);
    for (size_t i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    for (size_t i = 0; i < SLOTS; i++)
        free(slots[i]);
}
