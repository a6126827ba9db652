// Looks keys up in a std::map and a std::unordered_map: many small heap nodes, reached by pointer.
// An argument gives the percentage of the usual size.

// build: -O2 -g
#include <cstdio>
#include <cstdlib>
#include <map>
#include <random>
#include <string>
#include <unordered_map>
#include <vector>

int main(int argc, char **argv)
{
    long percent = argc > 1 ? std::strtol(argv[1], nullptr, 10) : 100;
    std::mt19937_64 random(1);
    std::map<long, long> ordered;
    std::unordered_map<std::string, long> hashed;
    std::vector<std::string> keys;
    for (int i = 0; i < 4000 * percent; i++) {
        ordered[random() % 100000000] = i;
        keys.push_back("key-of-some-length-" + std::to_string(random()));
        hashed[keys.back()] = i;
    }
    long sum = 0;
    for (int i = 0; i < 10000 * percent; i++) {
        auto found = ordered.lower_bound(random() % 100000000);
        if (found != ordered.end())
            sum += found->second;
        sum += hashed[keys[random() % keys.size()]];
    }
    std::printf("%ld\n", sum);
}
