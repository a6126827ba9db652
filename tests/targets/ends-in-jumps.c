// Allocates in functions that end in tail calls. Each block has a size of its own.

// build: -O2 -g
#include <stdlib.h>

#define APART __attribute__((noipa))

void *volatile kept;
void *(*volatile chosen)(size_t) = malloc;

APART void *make_plain(void)
{
    return malloc(1001);
}

APART void *make_by_lone_jump(size_t bytes)
{
    return malloc(bytes);
}

APART void *inner_link(size_t bytes)
{
    return calloc(bytes, 1);
}

APART void *outer_link(void)
{
    return inner_link(1003);
}

APART void *resize_or_free(void *old, size_t bytes)
{
    if (bytes)
        return realloc(old, bytes);
    free(old);
    return NULL;
}

APART void keep_one(size_t bytes)
{
    kept = malloc(bytes);
}

APART void keep_two(size_t bytes)
{
    kept = calloc(bytes, 1);
}

APART void pick_keeper(int which)
{
    if (which == 1)
        keep_one(1005);
    else
        keep_two(1006);
}

APART void *either_jump(int zeroed)
{
    return zeroed ? calloc(1007, 1) : malloc(1007);
}

APART void *pointer_or_jump(int direct)
{
    return direct ? malloc(1008) : chosen(1008);
}

APART __attribute__((cold)) void keep_rarely(void)
{
    kept = malloc(1009);
}

APART void has_cold_part(int is_rare)
{
    if (is_rare) {
        keep_rarely();
        kept = NULL;
    }
}

int main(void)
{
    kept = make_plain();
    kept = make_by_lone_jump(1002);
    kept = outer_link();
    kept = resize_or_free(NULL, 1004);
    pick_keeper(1);
    pick_keeper(2);
    kept = either_jump(0);
    kept = pointer_or_jump(0);
    has_cold_part(1);
    return 0;
}
