// One unit of a program with much debug information. The benchmark makes its symbols private, and
// links it many times with the part under MAIN, which runs a few of the copies for about 30 ms.
#include <chrono>
#include <cstdio>

struct Unit {
    long (*run)(int seed);
    long *counts;
};
enum { COUNTS = 1 << 12, MAX_UNITS = 4096 };
extern Unit units[MAX_UNITS];
extern int unit_count;

#ifdef MAIN
Unit units[MAX_UNITS];
int unit_count;

int main()
{
    using Clock = std::chrono::steady_clock;
    long sum = 0;
    auto end = Clock::now() + std::chrono::milliseconds(30);
    for (int round = 0; Clock::now() < end; round++) {
        const Unit &unit = units[(round % 8 + 1) * unit_count / 8 - 1];
        sum += unit.run(round);
        // Code in one unit reads the globals of another.
        for (int i = 0; i < 16 * COUNTS; i++)
            sum += unit.counts[(sum + i) % COUNTS];
    }
    std::printf("%d units, %ld\n", unit_count, sum);
}
#else
#include <map>
#include <regex>
#include <string>
#include <vector>

static long counts[COUNTS];

static long run(int seed)
{
    std::regex pattern("([0-9]+)-([0-9]+)");
    std::map<std::string, std::vector<int>> found;
    for (int i = 0; i < 100; i++) {
        std::string text = std::to_string(seed + i) + "-" + std::to_string(i % 7);
        std::smatch match;
        if (std::regex_match(text, match, pattern))
            found[match[2]].push_back(i);
        counts[(seed + i) % COUNTS]++;
    }
    return static_cast<long>(found.size());
}

__attribute__((constructor)) static void enlist()
{
    units[unit_count++] = {run, counts};
}
#endif
