// Allocates for variables in the ways that programs do. Each block is touched, and so sampled.

// build: -O2 -g
#include <cstdlib>
#include <vector>

#define NAMED __attribute__((noinline))

static volatile size_t count = 1 << 19;

NAMED static void touch(void *block, size_t bytes)
{
    for (size_t at = 0; at < bytes; at += 4096)
        ((volatile char *)block)[at] = 1;
}

struct edge {
    int from, to;
};

struct graph {
    long nodes;
    edge *edges;
};

NAMED static void *xmalloc(size_t bytes)
{
    void *block = malloc(bytes);
    if (!block)
        abort();
    return block;
}

NAMED void add_edges(graph *g, size_t n)
{
    g->edges = (edge *)xmalloc(n * sizeof(edge));
    g->nodes = 1;
}

struct Mesh {
    float *xs, *ys;
    std::vector<short> marks;
    NAMED explicit Mesh(size_t n)
    {
        xs = new float[n];
        ys = new float[n];
    }
    NAMED void mark(size_t n)
    {
        marks.resize(n);
        touch(marks.data(), n);
    }
};

struct Bitmap {
    unsigned long *words;
    NAMED explicit Bitmap(size_t n) : words(new unsigned long[n])
    {
        touch(words, n * sizeof *words);
    }
};

NAMED double *make_row(size_t n)
{
    double *row = (double *)malloc(n * sizeof *row);
    touch(row, n * sizeof *row);
    return row;
}

NAMED void on_one_line(size_t n)
{
    int *left = new int[n], *right = new int[n];
    touch(left, n * sizeof *left);
    touch(right, n * sizeof *right);
}

NAMED void in_vectors(size_t n)
{
    std::vector<float> scores(n);
    std::vector<edge> queue;
    for (size_t i = 0; i < n; i++)
        queue.push_back({1, 2});
    touch(scores.data(), n);
    touch(queue.data(), n);
}

NAMED static std::vector<char> copy_of(const std::vector<char> &source)
{
    return source;
}

NAMED size_t in_temporary(size_t n)
{
    std::vector<char> kept = copy_of(std::vector<char>(4 * n, 1));
    return kept.size();
}

long *table;

int main()
{
    size_t n = count;
    graph g;
    add_edges(&g, n);
    touch(g.edges, n * sizeof(edge));
    Mesh mesh(n);
    touch(mesh.xs, n * sizeof(float));
    touch(mesh.ys, n * sizeof(float));
    mesh.mark(4 * n);
    Bitmap front(n);
    Bitmap next(n);
    make_row(n);
    make_row(2 * n);
    on_one_line(n);
    in_vectors(n);
    table = (long *)calloc(n, sizeof *table);
    touch(table, n * sizeof *table);
    return in_temporary(n) != 4 * n;
}
