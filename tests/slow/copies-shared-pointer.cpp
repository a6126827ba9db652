// Two threads pass one shared_ptr by value for every row. A reference count cannot be sharded: the
// fix is to stop copying.
// build: -O2 -g -pthread
// expect: reference count on make_schema
#include <cstdio>
#include <memory>
#include <thread>

#define NAMED __attribute__((noinline, noipa))
struct Schema {
    char name[128];
    long width = 3;
};

NAMED std::shared_ptr<Schema> make_schema()
{
    return std::make_shared<Schema>();
}
NAMED long by_value(std::shared_ptr<Schema> schema, long row)
{
    return schema->width * row;
}
NAMED long by_reference(const Schema &schema, long row)
{
    return schema.width * row;
}

int main(int argc, char **)
{
    auto schema = make_schema();
    long sums[2];
    auto scan = [&](long *out) {
        long sum = 0;
        for (long row = 0; row < 40000000; row++)
            sum += argc > 1 ? by_reference(*schema, row) : by_value(schema, row);
        *out = sum;
    };
    std::thread other(scan, &sums[1]);
    scan(&sums[0]);
    other.join();
    std::printf("%ld\n", sums[0] + sums[1]);
}
