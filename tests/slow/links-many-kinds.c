// One ring runs through the blocks of 32 sites, none of which takes much time or room by itself.
// build: -O2 -g -fno-optimize-sibling-calls
// expect: pointer chasing on make_links
#include <stdio.h>
#include <stdlib.h>

#define NAMED __attribute__((noinline, noipa))
enum { KINDS = 32, LINKS = KINDS * 4096 };
struct link {
    struct link *next;
    long words[5];
};
static struct link *links[LINKS], pool[LINKS];

#define MAKER(kind)                                                                                \
    NAMED void make_links_##kind(void)                                                             \
    {                                                                                              \
        for (long i = 0##kind; i < LINKS; i += KINDS)                                              \
            links[i] = malloc(sizeof(struct link));                                                \
    }
#define CALL(kind) make_links_##kind();
/* The kinds are numbered in octal. */
#define EIGHT(X, high)                                                                             \
    X(high##0) X(high##1) X(high##2) X(high##3) X(high##4) X(high##5) X(high##6) X(high##7)
#define EVERY_KIND(X) EIGHT(X, 0) EIGHT(X, 1) EIGHT(X, 2) EIGHT(X, 3)
EVERY_KIND(MAKER)

NAMED const struct link *follow(const struct link *link)
{
    for (long i = 0; i < 20000000; i++)
        link = link->next;
    return link;
}

int main(int argc, char **argv)
{
    EVERY_KIND(CALL)
    for (long i = 0; i < LINKS; i++) {
        long other = random() % (i + 1);
        struct link *link = links[i];
        links[i] = links[other];
        links[other] = link;
    }
    for (long i = 0; argc > 1 && i < LINKS; i++)
        links[i] = &pool[i];
    for (long i = 0; i < LINKS; i++)
        links[i]->next = links[(i + 1) % LINKS];
    printf("%d\n", follow(links[0]) == links[0]);
}
