// Checks every promise of an allocator, on blocks that pass between threads and through forks.
// With "stream", one thread allocates 256 MiB in small blocks that another releases.
// build: -O1 -g -std=c++17 -fsized-deallocation -fno-builtin -pthread
#include <atomic>
#include <cerrno>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <dlfcn.h>
#include <malloc.h>
#include <new>
#include <sys/wait.h>
#include <thread>
#include <unistd.h>

#define MUST(condition) ((condition) ? (void)0 : fail(#condition))

namespace
{

enum Kind { MALLOC, CALLOC, REALLOC, ALIGNED, POSIX, VALLOC, NEW, NEW_ARRAY, NEW_ALIGNED, KINDS };
enum { SLOTS = 64, STEPS = 1500, CHECKED_STRIDE = 509 };

struct Block {
    unsigned char *start;
    size_t size, alignment;
    Kind kind;
    unsigned char mark;
};

std::atomic<Block *> slots[SLOTS];
void (*sized_release)(void *, size_t, int);
void *(*extended_resize)(void *, size_t, int);

void fail(const char *condition)
{
    printf("broken: %s\n", condition);
    fflush(stdout);
    _exit(1);
}

size_t pick_size(unsigned *seed)
{
    int bits = rand_r(seed) % 40 ? rand_r(seed) % 14 : 14 + rand_r(seed) % 9;
    return 1 + (size_t)rand_r(seed) % ((size_t)1 << bits);
}

bool holds(const unsigned char *start, size_t size, unsigned char mark)
{
    for (size_t i = 0; i < size; i += i < 256 ? 1 : CHECKED_STRIDE) {
        if (start[i] != mark)
            return false;
    }
    return start[size - 1] == mark;
}

// Up to its usable size, so that an overlap damages another block.
void mark_all(const Block &block)
{
    size_t usable = malloc_usable_size(block.start);
    MUST(usable >= block.size);
    for (size_t i = 0; i < usable; i += i < 256 ? 1 : CHECKED_STRIDE)
        block.start[i] = block.mark;
    block.start[block.size - 1] = block.start[usable - 1] = block.mark;
}

void *allocate(const Block &block)
{
    void *start = nullptr;
    switch (block.kind) {
    case CALLOC:
        return calloc(block.size, 1);
    case REALLOC:
        return reallocarray(nullptr, 1, block.size);
    case ALIGNED:
        return memalign(block.alignment, block.size);
    case POSIX:
        return posix_memalign(&start, block.alignment, block.size) == 0 ? start : nullptr;
    case VALLOC:
        return valloc(block.size);
    case NEW:
        return operator new(block.size);
    case NEW_ARRAY:
        return operator new[](block.size, std::nothrow);
    case NEW_ALIGNED:
        return operator new(block.size, std::align_val_t(block.alignment));
    default:
        return malloc(block.size);
    }
}

Block *make_block(unsigned *seed)
{
    auto *block = new Block{nullptr, pick_size(seed), 8, Kind(rand_r(seed) % KINDS),
                            (unsigned char)(1 + rand_r(seed) % 255)};
    if (block->kind == ALIGNED || block->kind == POSIX || block->kind == NEW_ALIGNED)
        block->alignment = (size_t)32 << rand_r(seed) % 10;
    else if (block->kind == VALLOC)
        block->alignment = 4096;
    else if (block->size % 16 == 0)
        block->alignment = 16;
    block->start = (unsigned char *)allocate(*block);
    MUST(block->start && (uintptr_t)block->start % block->alignment == 0);
    MUST(block->kind != CALLOC || holds(block->start, block->size, 0));
    mark_all(*block);
    return block;
}

void resize(Block *block, unsigned *seed)
{
    static volatile size_t too_much = SIZE_MAX / 2;
    if (rand_r(seed) % 64 == 0)
        MUST(!realloc(block->start, too_much));
    size_t size = pick_size(seed), kept = size < block->size ? size : block->size;
    block->start[kept - 1] = block->mark;
    bool extends = extended_resize && rand_r(seed) % 2;
    block->start = (unsigned char *)(extends ? extended_resize(block->start, size, 0)
                                             : realloc(block->start, size));
    MUST(block->start && holds(block->start, kept, block->mark));
    block->size = size;
    block->kind = REALLOC;
    mark_all(*block);
}

void release(Block *block)
{
    if (block->kind == NEW)
        operator delete(block->start, block->size);
    else if (block->kind == NEW_ARRAY)
        operator delete[](block->start, block->size);
    else if (block->kind == NEW_ALIGNED)
        operator delete(block->start, block->size, std::align_val_t(block->alignment));
    else if (block->kind == MALLOC && sized_release)
        sized_release(block->start, block->size, 0);
    else
        free(block->start);
    delete block;
}

void work(unsigned seed, int steps)
{
    for (int step = 0; step < steps; step++) {
        Block *block = slots[rand_r(&seed) % SLOTS].exchange(make_block(&seed));
        if (!block)
            continue;
        MUST(holds(block->start, block->size, block->mark));
        while (block->kind < NEW && rand_r(&seed) % 3 == 0)
            resize(block, &seed);
        release(block);
    }
}

void work_in_child(unsigned seed)
{
    pid_t child = fork();
    if (child == 0) {
        alarm(60);
        work(seed, STEPS / 20);
        _exit(0);
    }
    int status = -1;
    MUST(waitpid(child, &status, 0) == child && status == 0);
}

void stream()
{
    enum { BATCHES = 256, BLOCKS = 1024, BYTES = 1024 };
    int channel[2], acknowledgements[2];
    MUST(pipe(channel) == 0 && pipe(acknowledgements) == 0);
    static void *batch[BLOCKS];
    char token = 0;
    std::thread consumer([&] {
        for (char got; read(channel[0], &got, 1) == 1;) {
            for (void *block : batch)
                free(block);
            MUST(write(acknowledgements[1], &got, 1) == 1);
        }
    });
    for (int i = 0; i < BATCHES; i++) {
        for (void *&block : batch)
            block = memset(malloc(BYTES), 1, BYTES);
        MUST(write(channel[1], &token, 1) == 1 && read(acknowledgements[0], &token, 1) == 1);
    }
    close(channel[1]);
    consumer.join();
}

} // namespace

int main(int argc, char **)
{
    sized_release = (decltype(sized_release))dlsym(RTLD_DEFAULT, "sdallocx");
    extended_resize = (decltype(extended_resize))dlsym(RTLD_DEFAULT, "rallocx");
    if (argc > 1) {
        stream();
        return 0;
    }
    for (unsigned round = 0; round < 2; round++) {
        std::thread first(work, 10 * round + 1, STEPS), second(work, 10 * round + 2, STEPS);
        work_in_child(10 * round + 3);
        work(10 * round + 4, STEPS / 4);
        first.join();
        second.join();
    }
    printf("contract kept, %s extensions\n", sized_release ? "with" : "without");
}
