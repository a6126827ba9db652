// List nodes are allocated between large payloads that the hot loop never reads. The twin takes
// the nodes from one array.
// build: -O2 -g -fno-optimize-sibling-calls
// expect: pointer chasing on make_node
// try: pool
#include <stdio.h>
#include <stdlib.h>

#define NAMED __attribute__((noinline, noipa))
enum { NODES = 200000 };
struct node {
    struct node *next;
    long key;
    char *payload;
};

NAMED struct node *make_node(void)
{
    return malloc(sizeof(struct node));
}
NAMED char *make_payload(long i)
{
    return calloc(1, 200 + i * 7919 % 900);
}

NAMED long add_keys(const struct node *node)
{
    long sum = 0;
    for (; node; node = node->next)
        sum += node->key;
    return sum;
}

int main(int argc, char **argv)
{
    struct node *head = NULL, *pool = argc > 1 ? malloc(NODES * sizeof *pool) : NULL;
    for (long i = 0; i < NODES; i++) {
        struct node *node = pool ? &pool[i] : make_node();
        *node = (struct node){head, i, make_payload(i)};
        head = node;
    }
    long sum = 0;
    for (int pass = 0; pass < 100; pass++)
        sum += add_keys(head);
    printf("%ld\n", sum);
}
