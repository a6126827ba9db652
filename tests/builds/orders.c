// build: -O2 -g
#include <stdio.h>
#include <stdlib.h>

enum { ORDERS = 1 << 20 };
struct order {
    char customer[120];
    long price;
    char address[128];
};

__attribute__((noinline)) struct order *make_orders(void)
{
    struct order *orders = malloc(ORDERS * sizeof *orders);
    for (long i = 0; i < ORDERS; i++)
        orders[i].price = i % 5;
    return orders;
}

__attribute__((noinline)) long total(const struct order *orders, unsigned long x)
{
    for (long i = 0; i < 6000000; i++)
        x = x * 6364136223846793005u + 1 + orders[(x >> 32) % ORDERS].price;
    return x;
}

int main(int argc, char **argv)
{
    printf("%ld\n", total(make_orders(), argc));
}
