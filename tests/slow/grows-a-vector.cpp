// A vector grows from nothing for every query. The twin keeps one, and clears it.
// build: -O2 -g
// expect: allocation churn on list_divisors
#include <cstdio>
#include <vector>

#define NAMED __attribute__((noinline, noipa))

NAMED void list_divisors(std::vector<long> &found, long number)
{
    for (long i = 1; i <= 6; i++)
        found.push_back(number * i);
}

int main(int argc, char **)
{
    std::vector<long> kept;
    long sum = 0;
    for (long number = 0; number < 8000000; number++) {
        std::vector<long> fresh;
        std::vector<long> &found = argc > 1 ? kept : fresh;
        found.clear();
        list_divisors(found, number);
        sum += found.back();
    }
    std::printf("%ld\n", sum);
}
