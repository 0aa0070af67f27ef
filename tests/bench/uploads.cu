// Uploads 64 MiB of noise COUNT times, the same or distinct bytes, and prints when it began and
// ended.
#include <chrono>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <vector>

static double seconds()
{
    return std::chrono::duration<double>(std::chrono::system_clock::now().time_since_epoch())
        .count();
}

int main(int argc, char **argv)
{
    if (argc < 3)
        return 2;
    const bool distinct = strcmp(argv[1], "distinct") == 0;
    std::vector<uint64_t> words(8 << 20);
    uint64_t state = 1;
    for (uint64_t &word : words)
        word = state = state * 6364136223846793005 + 1442695040888963407;
    void *device;
    cudaMalloc(&device, 64 << 20);
    const double start = seconds();
    for (long left = strtol(argv[2], nullptr, 10); left > 0; left--) {
        for (size_t i = 0; distinct && i < words.size(); i += 512)
            words[i]++;
        if (cudaMemcpy(device, words.data(), 64 << 20, cudaMemcpyHostToDevice))
            return 1;
    }
    printf("began %.6f ended %.6f\n", start, seconds());
}
