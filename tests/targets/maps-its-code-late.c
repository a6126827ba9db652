// build: -O2 -g
/* Runs three pieces of generated code, of which the second replaces the first. Only then does it
 * write a perf map, as a JVM does: to the given file, or else to /tmp/perf-PID.map. */
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

enum { WORDS = 1 << 20, PIECE_BYTES = 256, PAGE_BYTES = 4096 };

static unsigned long first_table[WORDS], second_table[WORDS], third_table[WORDS];

static void run(char *code, int filler, unsigned long *table)
{
    /* 1: add -8(%rdi,%rsi,8),%rax; nop; sub $8,%rsi; jg 1b; ret */
    static const unsigned char loop[] = {0x48, 0x03, 0x44, 0xf7, 0xf8, 0x90, 0x48,
                                         0x83, 0xee, 0x08, 0x7f, 0xf4, 0xc3};
    memcpy(memset(code, filler, PIECE_BYTES), loop, sizeof loop);
    memset(table, 1, WORDS * sizeof *table);
    for (clock_t end = clock() + CLOCKS_PER_SEC / 2; clock() < end;)
        ((void (*)(unsigned long *, long))code)(table, WORDS);
}

int main(int argc, char **argv)
{
    char *code = mmap(NULL, PAGE_BYTES, PROT_READ | PROT_WRITE | PROT_EXEC,
                      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (code == MAP_FAILED)
        return 1;
    run(code, 0x90, first_table);
    run(code, 0xcc, second_table);
    run(code + PIECE_BYTES, 0xcc, third_table);
    char path[64];
    snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
    FILE *map = fopen(argc > 1 ? argv[1] : path, "w");
    if (!map)
        return 1;
    fprintf(map, "%p %#x second\n%p %#x int a.B$C.third(int, a.D[])\n", code, PIECE_BYTES,
            code + PIECE_BYTES, PIECE_BYTES);
    printf("%s", path);
    return fclose(map);
}
