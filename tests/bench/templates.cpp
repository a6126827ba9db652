// A file for the compiler to work on: much of the standard library, instantiated at once.
#include <algorithm>
#include <deque>
#include <functional>
#include <future>
#include <map>
#include <memory>
#include <numeric>
#include <random>
#include <regex>
#include <set>
#include <sstream>
#include <string>
#include <unordered_map>
#include <variant>
#include <vector>

template <typename Key> std::string summarize(std::vector<Key> keys, const std::string &pattern)
{
    using Value = std::variant<Key, std::vector<Key>, std::shared_ptr<std::set<Key>>>;
    std::shuffle(keys.begin(), keys.end(), std::mt19937(keys.size()));
    std::stable_sort(keys.begin(), keys.end(), std::greater<>());
    std::unordered_map<Key, std::deque<Value>> groups;
    std::map<Key, std::function<size_t()>> sizes;
    for (const Key &key : keys) {
        groups[key].emplace_back(keys);
        groups[key].emplace_front(std::make_shared<std::set<Key>>(keys.begin(), keys.end()));
        sizes[key] = [&groups, key] { return groups.at(key).size(); };
    }
    std::ostringstream text;
    for (const auto &[key, size] : sizes)
        text << key << ' ' << std::async(size).get() << '\n';
    return std::regex_replace(text.str(), std::regex(pattern), "$1");
}

template std::string summarize(std::vector<std::string>, const std::string &);
