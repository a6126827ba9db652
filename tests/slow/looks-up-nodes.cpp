// Labels are renumbered through a node-based hash map. The twin uses one flat array of slots.
// build: -O2 -g
// expect: pointer chasing on make_numbers
#include <cstdint>
#include <cstdio>
#include <unordered_map>
#include <vector>

#define NAMED __attribute__((noinline, noipa))
constexpr uint64_t labels = 1 << 20, slots = 2 * labels;
static uint64_t label(uint64_t i)
{
    return ((i % labels + 1) * 0x9E3779B97F4A7C15u) >> 20;
}
static uint64_t pick(uint64_t &x)
{
    return label((x = x * 6364136223846793005u + 1) >> 33);
}

NAMED void make_numbers(std::unordered_map<uint64_t, uint32_t> &numbers)
{
    for (uint64_t i = 0; i < labels; i++)
        numbers[label(i)] = i;
}

NAMED uint64_t renumber(std::unordered_map<uint64_t, uint32_t> &numbers)
{
    uint64_t x = 1, sum = 0;
    for (long i = 0; i < 20000000; i++)
        sum += numbers.find(pick(x))->second;
    return sum;
}

NAMED uint64_t renumber_flat()
{
    std::vector<std::pair<uint64_t, uint32_t>> table(slots);
    auto slot = [&](uint64_t key) -> auto &
    {
        uint64_t at = key % slots;
        while (table[at].first && table[at].first != key)
            at = (at + 1) % slots;
        return table[at];
    };
    for (uint64_t i = 0; i < labels; i++)
        slot(label(i)) = {label(i), i};
    uint64_t x = 1, sum = 0;
    for (long i = 0; i < 20000000; i++)
        sum += slot(pick(x)).second;
    return sum;
}

int main(int argc, char **)
{
    std::unordered_map<uint64_t, uint32_t> numbers;
    if (argc == 1)
        make_numbers(numbers);
    std::printf("%lu\n", argc == 1 ? renumber(numbers) : renumber_flat());
}
