// The oneTBB contestant. Arguments: WORKLOAD SIZE WORKERS SETTING CONTESTANT.
// Each line of input asks for one round.

// The one-call SHA1 of OpenSSL 3 looks the algorithm up each time, which costs more than the hash.
#define OPENSSL_SUPPRESS_DEPRECATED
#include <openssl/sha.h>

#include <oneapi/tbb/global_control.h>
#include <oneapi/tbb/parallel_invoke.h>
#include <oneapi/tbb/parallel_sort.h>
#include <oneapi/tbb/task_arena.h>
#include <oneapi/tbb/task_group.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <ctime>
#include <iostream>
#include <stdexcept>
#include <string>
#include <vector>

namespace {

using u32 = std::uint32_t;
using u64 = std::uint64_t;

// One context serves every fork: by default each would create and bind its own.
tbb::task_group_context* context;

// parallel_invoke keeps both tasks on the stack, where a task_group allocates them.
template <class A, class B>
auto fork_and_add(const A& a, const B& b) {
    decltype(a()) x, y;
    tbb::parallel_invoke([&] { y = b(); }, [&] { x = a(); }, *context);
    return x + y;
}

u64 fib(u64 n) {
    if (n < 2) return n;
    return fork_and_add([=] { return fib(n - 1); }, [=] { return fib(n - 2); });
}

// Sums count sibling subtrees of size leaves each, of which the first starts at first.
u64 skynet(u64 first, u64 size, u64 count) {
    if (count == 1) return size == 1 ? first : skynet(first, size / 10, 10);
    u64 half = count / 2;
    return fork_and_add([=] { return skynet(first, size, half); },
                        [=] { return skynet(first + half * size, size, count - half); });
}

// The attacked squares of the next row. Columns beyond the board count as taken.
struct Board {
    u32 columns, left, right;
};

// Counts the solutions that have a queen on one of the squares in open.
u64 queens(Board b, u32 open) {
    if (u32 rest = open & (open - 1)) {
        return fork_and_add([=] { return queens(b, open ^ rest); }, [=] { return queens(b, rest); });
    }
    b = {b.columns | open, (b.left | open) << 1, (b.right | open) >> 1};
    open = ~(b.columns | b.left | b.right);
    return open ? queens(b, open) : b.columns == ~u32{0};
}

using State = std::array<unsigned char, 20>;

// Returns SHA-1(the first n bytes of prefix, then i as a big-endian word).
State derive(const State& prefix, std::size_t n, u32 i) {
    unsigned char message[24];
    std::memcpy(message, prefix.data(), n);
    for (int b = 0; b < 4; b++) message[n + b] = i >> (24 - 8 * b);
    SHA_CTX c;
    State digest;
    SHA1_Init(&c);
    SHA1_Update(&c, message, n + 4);
    SHA1_Final(digest.data(), &c);
    return digest;
}

struct Node {
    State state;
    u32 depth;
};

struct Count {
    u32 nodes, leaves, depth;
    Count operator+(Count o) const { return {nodes + o.nodes, leaves + o.leaves, std::max(depth, o.depth)}; }
};

struct Tree {
    bool geometric;
    u32 size;  // the greatest depth if geometric, else the root's children

    u32 children(const Node& n) const {
        const State& s = n.state;
        double u = ((s[16] & 0x7f) << 24 | s[17] << 16 | s[18] << 8 | s[19]) / 2147483648.0;
        if (geometric) return n.depth >= size ? 0 : std::min<u32>(100, std::log(1 - u) / std::log(0.8));
        if (n.depth == 0) return size;
        return u < 0.124875 ? 8 : 0;
    }

    Count visit(const Node& n) const {
        u32 k = children(n);
        return k == 0 ? Count{1, 1, n.depth} : Count{1, 0, 0} + visit_children(n, 0, k);
    }

    Count visit_serially(const Node& n) const {
        u32 k = children(n);
        Count c{1, k == 0, n.depth};
        for (u32 i = 0; i < k; i++) c = c + visit_serially({derive(n.state, 20, i), n.depth + 1});
        return c;
    }

    Count visit_children(const Node& parent, u32 lo, u32 hi) const {
        if (hi - lo == 1) return visit({derive(parent.state, 20, lo), parent.depth + 1});
        u32 mid = (lo + hi) / 2;
        return fork_and_add([&] { return visit_children(parent, lo, mid); },
                            [&] { return visit_children(parent, mid, hi); });
    }

    // Returns depth, leaves and nodes side by side in one decimal number.
    u64 search(bool serial) const {
        Node root{derive({}, 16, geometric ? 19 : 42), 0};
        Count c = serial ? visit_serially(root) : visit(root);
        return (u64{c.depth} * 10'000'000 + c.leaves) * 10'000'000 + c.nodes;
    }
};

// SplitMix64's output function.
u64 mix(u64 x) {
    x = (x + 1) * 0x9e3779b97f4a7c15;
    x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9;
    x = (x ^ x >> 27) * 0x94d049bb133111eb;
    return x ^ x >> 31;
}

std::int64_t nanos(clockid_t clock) {
    timespec ts;
    clock_gettime(clock, &ts);
    return std::int64_t{ts.tv_sec} * 1'000'000'000 + ts.tv_nsec;
}

u64 run(const std::string& workload, u32 size, bool serial, std::vector<u64>& keys) {
    tbb::task_group_context shared;
    context = &shared;
    if (workload == "fib") return fib(size);
    if (workload == "skynet") return skynet(0, size, 1);
    if (workload == "queens") return queens({~u32{0} << size, 0, 0}, (1u << size) - 1);
    if (workload == "uts/t1") return Tree{true, size}.search(serial);
    if (workload == "uts/t3") return Tree{false, size}.search(serial);
    if (workload != "sort/uint64") throw std::invalid_argument("unknown workload " + workload);
    tbb::parallel_sort(keys);
    return 0;
}

}  // namespace

int main(int, char** argv) {
    const std::string workload = argv[1];
    const u32 size = std::stoul(argv[2]);
    const int workers = std::stoi(argv[3]);
    const bool serial = std::string(argv[5]).rfind("serial", 0) == 0;
    tbb::global_control threads(tbb::global_control::max_allowed_parallelism, workers);
    tbb::global_control stack(tbb::global_control::thread_stack_size, 64 << 20);  // UTS T3 is deep
    tbb::task_arena arena(workers);

    std::vector<u64> input(workload == "sort/uint64" ? size : 0);
    for (u64 i = 0; i < input.size(); i++) input[i] = mix(i);

    for (std::string line; std::getline(std::cin, line);) {
        std::vector<u64> keys = input;
        auto cpu = nanos(CLOCK_PROCESS_CPUTIME_ID), time = nanos(CLOCK_MONOTONIC);
        u64 answer = arena.execute([&] { return run(workload, size, serial, keys); });
        time = nanos(CLOCK_MONOTONIC) - time, cpu = nanos(CLOCK_PROCESS_CPUTIME_ID) - cpu;
        if (std::is_sorted(keys.begin(), keys.end())) {
            for (u64 k : keys) answer += mix(k);
        }
        std::cout << R"({"answer":)" << answer << R"(,"values":{"time":)" << time << R"(,"CPU":)" << cpu << "}}"
                  << std::endl;
    }
}
