// The checks' own GPU code, compiled for the host and run by one thread at a time.
#include <algorithm>
#include <cstdint>

#define __device__
#define __global__
#define __noinline__
#define __ffs __builtin_ffs
#define __clz __builtin_clz

namespace
{

struct {
    unsigned x, y, z;
} blockIdx, threadIdx, blockDim{1, 1, 1}, gridDim{1, 1, 1};

using std::max;
using std::min;

template <typename Word, typename Value> void atomicMax(Word *word, Value value)
{
    *word = max<Word>(*word, value);
}

template <typename Word, typename Value> void atomicAdd(Word *word, Value value)
{
    *word += value;
}

template <typename Word, typename Value> Word atomicCAS(Word *word, unsigned expected, Value value)
{
    Word old = *word;
    *word = old == expected ? value : old;
    return old;
}

uint64_t __shfl_down_sync(unsigned, uint64_t, int)
{
    return 0;
}

uint64_t __shfl_sync(unsigned, uint64_t value, unsigned)
{
    return value;
}

unsigned __activemask()
{
    return 1U << threadIdx.x % 32;
}

unsigned __match_any_sync(unsigned lanes, uint64_t)
{
    return lanes;
}

} // namespace

#include "replay/worker/footprints/scan.cu"
#include "replay/worker/footprints/table.cu"

extern "C" void patches_note(table *data, uint64_t thread, uint64_t pc, uint64_t address,
                             uint32_t size, bool writes)
{
    threadIdx.x = thread;
    on_global(data, pc, address, size, writes ? FLAG_WRITES : FLAG_READS, nullptr);
    threadIdx.x = 0;
}

extern "C" void patches_scan(scan *ranges, unsigned count)
{
    for (unsigned i = 0; i < count; i++)
        cutrace_scan(ranges + i);
}
