// Two pairs of functions with the same machine code, for a linker to fold. Only Kept is ever hot.
// The tests build it again with each linker that folds.
// build: -O2 -g
#include <cstdlib>
#include <ctime>

constexpr long count = 1 << 18;
struct Dropped {
    long pad[15], age;
};
struct Kept {
    long pad[15], score;
};

__attribute__((noipa)) Dropped *make_dropped(long n)
{
    return new Dropped[n]();
}

__attribute__((noipa)) Kept *make_kept(long n)
{
    return new Kept[n]();
}

__attribute__((noipa)) long add_ages(const Dropped *rows, long n, unsigned long x)
{
    for (long i = 0; i < n; i++)
        x = x * 6364136223846793005u + 1 + rows[(x >> 32) % count].age;
    return x;
}

__attribute__((noipa)) long add_scores(const Kept *rows, long n, unsigned long x)
{
    for (long i = 0; i < n; i++)
        x = x * 6364136223846793005u + 1 + rows[(x >> 32) % count].score;
    return x;
}

int main()
{
    Dropped *dropped = make_dropped(1);
    Kept *kept = make_kept(count);
    long x = add_ages(dropped, 0, 1);
    while (std::clock() < CLOCKS_PER_SEC / 2)
        x = add_scores(kept, 100000, x);
    delete[] dropped;
    delete[] kept;
}
