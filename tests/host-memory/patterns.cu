// Ways to share memory with the GPU, each of which must replay bit for bit: patterns NAME
// [managed].
#include <cuda.h>
#include <unistd.h>

#include <atomic>
#include <string>
#include <thread>

#include "../programs/program.h"

#define DRIVER(call) CHECK((cudaError_t)(call))

const int count = 4096;
const size_t bytes = count * sizeof(int);
static bool is_managed;
static int *total;
static cudaStream_t streams[2];

__global__ void add(int *target, const int *source, long long cycles)
{
    for (long long start = clock64(); clock64() - start < cycles;) {
    }
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    target[i] = target[i] * 3 + source[i];
}

struct Node {
    int *values;
};

__global__ void add_behind(int *target, const Node *node)
{
    target[threadIdx.x] += node->values[threadIdx.x];
}

static void launch(int *target, const int *source, cudaStream_t stream = 0, long long cycles = 0)
{
    add<<<count / 256, 256, 0, stream>>>(target, source, cycles);
}

static int *shared_with_gpu(size_t size)
{
    int *values;
    CHECK(is_managed ? cudaMallocManaged(&values, size) : cudaMallocHost(&values, size));
    return values;
}

static void fill(void *values)
{
    static std::atomic<int> turn;
    for (int i = 0, first = ++turn; i < count; i++)
        ((int *)values)[i] = first * 7919 + i;
}

static void rewrite_between_launches(int *values)
{
    for (int step = 0; step < 3; step++) {
        fill(values);
        launch(total, values);
        CHECK(cudaDeviceSynchronize());
    }
}

// Each part is filled while the kernel for the one before may still run.
static void parts()
{
    int *values = shared_with_gpu(16 * bytes);
    for (int part = 0; part < 16; part++) {
        fill(values + part * count);
        launch(values + part * count, values + part * count, 0, 100000);
        launch(total, values + part * count);
    }
}

static void beside_a_long_kernel()
{
    int *values = shared_with_gpu(2 * bytes);
    fill(values);
    launch(values, values, 0, 400000000);
    fill(values + count);
    CHECK(cudaDeviceSynchronize());
    launch(total, values + count);
    launch(total, values);
}

static void two_halves()
{
    int *values = shared_with_gpu(2 * bytes), sum = 0;
    for (int step = 0; step < 12; step++) {
        int *half = values + step % 2 * count;
        CHECK(cudaStreamSynchronize(streams[step % 2]));
        sum ^= step > 1 ? half[5] : 0;
        fill(half);
        launch(half, half, streams[step % 2], 2000000);
    }
    CHECK(cudaDeviceSynchronize());
    launch(total, values);
    printf("%d\n", sum);
}

// The driver packs these together, so work on one may move the pages of the others.
static void neighbours()
{
    int *values[3];
    for (int *&each : values)
        each = shared_with_gpu(bytes + 512);
    for (int step = 0; step < 4; step++) {
        for (int *each : values)
            fill(each);
        for (int *each : values)
            launch(total, each);
        CHECK(cudaDeviceSynchronize());
    }
}

static void prefetched()
{
    int *values = shared_with_gpu(bytes);
    size_t size = bytes, first = 0;
    cudaMemLocation gpu = {cudaMemLocationTypeDevice, 0};
    for (int step = 0; step < 4; step++) {
        fill(values);
        CHECK(step % 2 ? cudaMemPrefetchAsync(values, size, gpu, 0, streams[0])
                       : cudaMemPrefetchBatchAsync((void **)&values, &size, 1, &gpu, &first, 1, 0,
                                                   streams[0]));
        launch(total, values, streams[0]);
        CHECK(cudaDeviceSynchronize());
    }
}

static void callbacks()
{
    int *values = shared_with_gpu(bytes);
    for (int step = 0; step < 4; step++) {
        launch(total, total, streams[0], 1000000);
        CHECK(cudaLaunchHostFunc(streams[0], fill, values));
        launch(values, values, streams[0]);
        launch(total, values, streams[0]);
    }
}

static void gate()
{
    int *values = shared_with_gpu(bytes);
    volatile int *flag;
    CHECK(cudaMallocHost(&flag, sizeof *flag));
    *flag = 0;
    launch(total, total);
    CHECK(cudaDeviceSynchronize());
    for (int step = 1; step < 4; step++) {
        DRIVER(cuStreamWaitValue32(streams[0], (CUdeviceptr)flag, step, CU_STREAM_WAIT_VALUE_EQ));
        launch(total, values, streams[0]);
        usleep(10000);
        fill(values);
        *flag = step;
        CHECK(cudaStreamSynchronize(streams[0]));
    }
}

static void graph_loop()
{
    int *input = shared_with_gpu(bytes), *output = shared_with_gpu(bytes), *device;
    cudaGraph_t graph;
    cudaGraphExec_t executable;
    CHECK(cudaMalloc(&device, bytes));
    CHECK(cudaStreamBeginCapture(streams[0], cudaStreamCaptureModeGlobal));
    CHECK(cudaMemcpyAsync(device, input, bytes, cudaMemcpyDefault, streams[0]));
    launch(total, device, streams[0]);
    CHECK(cudaMemcpyAsync(output, total, bytes, cudaMemcpyDefault, streams[0]));
    CHECK(cudaStreamEndCapture(streams[0], &graph));
    CHECK(cudaGraphInstantiate(&executable, graph));
    for (int step = 0; step < 4; step++) {
        fill(input);
        CHECK(cudaGraphLaunch(executable, streams[0]));
        CHECK(cudaStreamSynchronize(streams[0]));
        printf("%d\n", output[7]);
    }
}

static void copied_and_changed()
{
    int *values = shared_with_gpu(bytes);
    rewrite_between_launches(values);
    CHECK(cudaMemcpy(values, total, bytes, cudaMemcpyDefault));
    values[3] = 0;
    launch(total, values);
    CHECK(cudaMemset(values, 0, bytes));
    CHECK(cudaDeviceSynchronize());
    values[4] = 9;
    if (is_managed)
        CHECK(cudaMemPrefetchAsync(values, bytes, {cudaMemLocationTypeDevice, 0}, 0));
    launch(total, values);
}

static void stored_pointer()
{
    Node *node = (Node *)shared_with_gpu(sizeof *node);
    node->values = shared_with_gpu(bytes);
    for (int step = 0; step < 3; step++) {
        fill(node->values);
        add_behind<<<1, 256>>>(total, node);
        CHECK(cudaDeviceSynchronize());
    }
}

static void threads()
{
    int *values = shared_with_gpu(2 * bytes);
    auto work = [&](int index) {
        for (int step = 0; step < 50; step++) {
            int *half = values + index * count;
            for (int i = 0; i < count; i++)
                half[i] = step + i;
            launch(half, half, streams[index]);
            CHECK(cudaStreamSynchronize(streams[index]));
        }
    };
    std::thread other(work, 1);
    work(0);
    other.join();
    launch(total, values);
}

static void rows_and_arrays()
{
    int *input = shared_with_gpu(bytes), *output = shared_with_gpu(bytes);
    cudaArray_t array;
    cudaChannelFormatDesc format = cudaCreateChannelDesc<int>();
    CHECK(cudaMallocArray(&array, &format, 64, 64));
    fill(input);
    CHECK(cudaMemcpy2DAsync(total + 1, 256, input, 128, 100, 9, cudaMemcpyDefault, streams[0]));
    CHECK(cudaMemcpy2DToArrayAsync(array, 8, 3, input, 256, 64, 5, cudaMemcpyDefault, streams[0]));
    CHECK(
        cudaMemcpy2DFromArrayAsync(output, 128, array, 8, 3, 64, 5, cudaMemcpyDefault, streams[0]));
    CHECK(cudaMemcpy2DAsync(output + 2048, 128, total, 256, 120, 7, cudaMemcpyDefault, streams[0]));
    CHECK(cudaMemcpyAsync(output + 3072, input, 128, cudaMemcpyDefault, streams[0]));
}

static void across_a_reset()
{
    for (int step = 0; step < 2; step++) {
        CHECK(cudaDeviceReset());
        int *values = shared_with_gpu(bytes);
        CHECK(cudaMalloc(&total, bytes));
        fill(values);
        CHECK(cudaMemcpyAsync(total, values, bytes, cudaMemcpyDefault));
        CHECK(cudaDeviceSynchronize());
        rewrite_between_launches(values);
    }
}

// The tracer's first copy comes while another thread captures.
static void beside_a_capture()
{
    int *values = shared_with_gpu(bytes);
    cudaGraph_t graph;
    fill(values);
    launch(total, total);
    CHECK(cudaDeviceSynchronize());
    CHECK(cudaStreamBeginCapture(streams[0], cudaStreamCaptureModeGlobal));
    std::thread([&] {
        CHECK(cudaMemcpyAsync(total, values, bytes, cudaMemcpyDefault, streams[1]));
    }).join();
    launch(total, total, streams[0]);
    CHECK(cudaStreamEndCapture(streams[0], &graph));
}

static void host_mapping()
{
    const size_t size = 2 << 20;
    CUmemAllocationProp properties = {};
    properties.type = CU_MEM_ALLOCATION_TYPE_PINNED;
    properties.location = {CU_MEM_LOCATION_TYPE_HOST_NUMA, 0};
    CUmemAccessDesc access[] = {
        {properties.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE},
        {{CU_MEM_LOCATION_TYPE_DEVICE, 0}, CU_MEM_ACCESS_FLAGS_PROT_READWRITE}};
    CUmemGenericAllocationHandle handle;
    CUdeviceptr address;
    DRIVER(cuMemCreate(&handle, size, &properties, 0));
    DRIVER(cuMemAddressReserve(&address, size, 0, 0, 0));
    DRIVER(cuMemMap(address, size, 0, handle, 0));
    DRIVER(cuMemSetAccess(address, size, access, 2));
    rewrite_between_launches((int *)address);
    DRIVER(cuMemUnmap(address, size));
}

static void host_pool()
{
    cudaMemPoolProps properties = {};
    properties.allocType = cudaMemAllocationTypePinned;
    properties.location = {cudaMemLocationTypeHostNuma, 0};
    cudaMemAccessDesc access = {{cudaMemLocationTypeDevice, 0}, cudaMemAccessFlagsProtReadWrite};
    cudaMemPool_t pool;
    int *values;
    CHECK(cudaMemPoolCreate(&pool, &properties));
    CHECK(cudaMemPoolSetAccess(pool, &access, 1));
    CHECK(cudaMallocFromPoolAsync(&values, bytes, pool, 0));
    CHECK(cudaDeviceSynchronize());
    rewrite_between_launches(values);
    CHECK(cudaFreeAsync(values, 0));
}

static void variable_of_a_module()
{
    const char *text = ".version 8.0\n.target sm_70\n.address_size 64\n"
                       ".visible .global .attribute(.managed) .align 4 .b8 values[16384];\n";
    CUmodule module;
    CUdeviceptr address;
    DRIVER(cuModuleLoadData(&module, text));
    DRIVER(cuModuleGetGlobal(&address, nullptr, module, "values"));
    rewrite_between_launches((int *)address);
}

static void write_combined()
{
    int *values;
    CHECK(cudaHostAlloc(&values, bytes, cudaHostAllocWriteCombined | cudaHostAllocMapped));
    rewrite_between_launches(values);
}

// This one is not recorded, and says so.
static void conditional_body()
{
    int *values = shared_with_gpu(bytes);
    cudaGraph_t graph;
    cudaGraphExec_t executable;
    cudaGraphNode_t node;
    cudaGraphNodeParams parameters = {cudaGraphNodeTypeConditional};
    CHECK(cudaGraphCreate(&graph, 0));
    CHECK(cudaGraphConditionalHandleCreate(&parameters.conditional.handle, graph, 1,
                                           cudaGraphCondAssignDefault));
    parameters.conditional.size = 1;
    CHECK(cudaGraphAddNode(&node, graph, nullptr, nullptr, 0, &parameters));
    CHECK(cudaStreamBeginCaptureToGraph(streams[0], parameters.conditional.phGraph_out[0], nullptr,
                                        nullptr, 0, cudaStreamCaptureModeGlobal));
    launch(total, values, streams[0]);
    CHECK(cudaStreamEndCapture(streams[0], nullptr));
    CHECK(cudaGraphInstantiate(&executable, graph));
    fill(values);
    CHECK(cudaGraphLaunch(executable, streams[0]));
}

int main(int argc, char **argv)
{
#define PATTERN(name) {#name, name}
    const std::pair<std::string, void (*)()> patterns[] = {PATTERN(parts),
                                                           PATTERN(beside_a_long_kernel),
                                                           PATTERN(two_halves),
                                                           PATTERN(neighbours),
                                                           PATTERN(prefetched),
                                                           PATTERN(callbacks),
                                                           PATTERN(gate),
                                                           PATTERN(graph_loop),
                                                           PATTERN(copied_and_changed),
                                                           PATTERN(stored_pointer),
                                                           PATTERN(threads),
                                                           PATTERN(rows_and_arrays),
                                                           PATTERN(across_a_reset),
                                                           PATTERN(beside_a_capture),
                                                           PATTERN(host_mapping),
                                                           PATTERN(host_pool),
                                                           PATTERN(variable_of_a_module),
                                                           PATTERN(write_combined),
                                                           PATTERN(conditional_body)};
    is_managed = argc > 2;
    CHECK(cudaMalloc(&total, bytes));
    CHECK(cudaMemset(total, 0, bytes));
    CHECK(cudaDeviceSynchronize());
    for (cudaStream_t &stream : streams)
        CHECK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    for (const auto &pattern : patterns) {
        if (pattern.first == argv[1])
            pattern.second();
    }
    CHECK(cudaDeviceSynchronize());
    print_sum(total, count);
}
