// Makes 100 blocks, and fails to make each of them larger.

// build: -O1 -g -fno-builtin
#include <stdint.h>
#include <stdlib.h>

static void *volatile blocks[100];
static volatile size_t too_much = SIZE_MAX / 4;

int main(void)
{
    for (size_t i = 0; i < 100; i++) {
        blocks[i] = malloc(400);
        if (realloc(blocks[i], too_much))
            abort();
    }
}
