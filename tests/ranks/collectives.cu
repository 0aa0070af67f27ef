// Two ranks that use all of NCCL's operations. The argument picks a variant or a mistake.
#include <assert.h>
#include <nccl.h>
#include <unistd.h>

#include "../programs/program.h"

enum { COUNT = 1024, STEPS = 3 };

static const char *mode;
static int rank;
static cudaStream_t stream;

static bool is(const char *name)
{
    return strcmp(mode, name) == 0;
}

__global__ void advance(float *values, const float *others, float scale)
{
    values[threadIdx.x] = (values[threadIdx.x] + others[threadIdx.x] + threadIdx.x % 7) * scale;
}

__global__ void divide(float *values, float by)
{
    values[threadIdx.x] = values[threadIdx.x] * by / by;
}

__global__ void number(int *indices, int last)
{
    indices[threadIdx.x] = threadIdx.x == 5 ? last : threadIdx.x;
}

__global__ void look_up(float *values, const int *indices, int first)
{
    int index = indices[first + threadIdx.x];
    assert(index < COUNT);
    values[threadIdx.x] = index;
}

static ncclUniqueId share_id()
{
    ncclUniqueId id;
    FILE *file;
    if (rank == 0) {
        CHECK(ncclGetUniqueId(&id));
        file = fopen("id.new", "w");
        CHECK(fwrite(&id, sizeof id, 1, file) != 1 || fclose(file) || rename("id.new", "id"));
        return id;
    }
    while (!(file = fopen("id", "r")))
        usleep(10000);
    CHECK(fread(&id, sizeof id, 1, file) != 1 || fclose(file) || unlink("id"));
    return id;
}

static void await(ncclResult_t result, ncclComm_t world)
{
    while (result == ncclInProgress)
        CHECK(ncclCommGetAsyncError(world, &result));
    CHECK(result);
}

static float *zeros(size_t count)
{
    float *values;
    CHECK(cudaMalloc(&values, count * sizeof *values));
    CHECK(cudaMemsetAsync(values, 0, count * sizeof *values, stream));
    return values;
}

static void show(const float *values, size_t count)
{
    CHECK(cudaStreamSynchronize(stream));
    print_sum(values, count);
}

static void use_the_others(ncclComm_t world, float *own)
{
    float *wide = zeros(2 * COUNT), *other = zeros(2 * COUNT);
    await(ncclAllGather(own, wide, COUNT, ncclFloat, world, stream), world);
    show(wide, 2 * COUNT);
    await(ncclReduceScatter(wide, other, COUNT, ncclFloat, ncclMax, world, stream), world);
    show(other, COUNT);
    await(ncclReduce(own, other, COUNT, ncclFloat, ncclSum, 1, world, stream), world);
    show(other, COUNT);
    if (rank == 0)
        await(ncclBcast(own, COUNT, ncclFloat, 0, world, stream), world);
    else
        await(ncclBroadcast(NULL, other, COUNT, ncclFloat, 0, world, stream), world);
    show(other, COUNT);
#if NCCL_VERSION_CODE >= NCCL_VERSION(2, 28, 0)
    await(ncclAlltoAll(wide, other, COUNT, ncclFloat, world, stream), world);
    show(other, 2 * COUNT);
    await(ncclGather(own, other, COUNT, ncclFloat, 0, world, stream), world);
    show(other, 2 * COUNT);
    await(ncclScatter(wide, other, COUNT, ncclFloat, 1, world, stream), world);
    show(other, COUNT);
#endif
    // NCCL puts both into the stream at the group's end, and so after the kernel.
    CHECK(ncclGroupStart());
    CHECK(ncclSend(own, COUNT, ncclFloat, !rank, world, stream));
    CHECK(ncclRecv(other, COUNT, ncclFloat, !rank, world, stream));
    advance<<<1, COUNT, 0, stream>>>(other, wide, 3);
    await(ncclGroupEnd(), world);
    show(other, COUNT);
}

static void use_a_split(ncclComm_t world, float *own)
{
    ncclComm_t reversed;
    float *target;
    CHECK(ncclCommSplit(world, 0, !rank, &reversed, NULL));
    CHECK(ncclMemAlloc((void **)&target, COUNT * sizeof *target));
    CHECK(ncclBroadcast(own, target, COUNT, ncclFloat, 0, reversed, stream));
    advance<<<1, COUNT, 0, stream>>>(target, own, 2);
    show(target, COUNT);
    CHECK(ncclMemFree(target));
    CHECK(ncclCommDestroy(reversed));
}

static void share_indices(ncclComm_t world, float *values)
{
    int *own = (int *)zeros(COUNT), *all = (int *)zeros(2 * COUNT);
    number<<<1, COUNT, 0, stream>>>(own, rank == 0 ? 5000 : 5);    // numbers
    CHECK(ncclAllGather(own, all, COUNT, ncclInt, world, stream)); // gathers indices
    look_up<<<1, COUNT, 0, stream>>>(values, all, 0);              // looks up
}

static void capture(ncclComm_t world, float *values)
{
    cudaGraph_t graph;
    cudaGraphExec_t executable;
    CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    CHECK(ncclAllReduce(values, values, COUNT, ncclFloat, ncclSum, world, stream));
    CHECK(cudaStreamEndCapture(stream, &graph));
    CHECK(cudaGraphInstantiate(&executable, graph));
    CHECK(cudaGraphLaunch(executable, stream));
    show(values, COUNT);
    CHECK(cudaGraphExecDestroy(executable));
    CHECK(cudaGraphDestroy(graph));
}

static void take_step(ncclComm_t world, float *own, float *total, float *largest, bool errs)
{
    advance<<<1, COUNT, 0, stream>>>(own, total, 0.25f * (1 + rank));
    if (is("nan"))
        divide<<<1, COUNT, 0, stream>>>(own, errs ? 0 : 1); // divides
    if (errs && is("leaves"))
        sleep(2), exit(3); // once its last data has left
    if (errs && is("sleeps"))
        sleep(60);
    size_t count = errs && is("count") ? COUNT / 2 : COUNT;
    if (!(errs && is("skips")))
        await(ncclAllReduce(own, total, count, ncclFloat, ncclSum, world, stream), world); // sums
    await(ncclAllReduce(own, largest, COUNT, ncclFloat, ncclSum, world, stream), world);   // again
}

// RANK in the environment says which of the two this is.
int main(int count, char **words)
{
    mode = count > 1 ? words[1] : "none";
    rank = atoi(getenv("RANK"));
    setvbuf(stdout, NULL, _IOLBF, 0);
    if (!is("nccl-first"))
        CHECK(cudaSetDevice(0));
    if (is("never-joins") && rank == 1)
        return share_id(), sleep(3), 3;
    ncclComm_t world;
    ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
    config.blocking = !is("non-blocking");
    ncclResult_t result = ncclCommInitRankConfig(&world, 2, share_id(), rank, &config); // joins
    await(result, world);
    CHECK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    float *own = zeros(COUNT), *total = zeros(COUNT), *largest = zeros(COUNT);
    for (int step = 0; step < STEPS; step++) {
        take_step(world, own, total, largest, rank == 1 && step == STEPS - 1);
        if (is("sleeps") && step == STEPS - 1)
            return sleep(3), ncclCommAbort(world), 4;
        show(total, COUNT);
    }
    if (is("deadlock")) {
        CHECK(ncclRecv(total, COUNT, ncclFloat, !rank, world, stream)); // receives first
        CHECK(ncclSend(own, COUNT, ncclFloat, !rank, world, stream));
    } else if (is("bad-index")) {
        atexit([] { sleep(2); });
        share_indices(world, total);
    } else if (is("graph")) {
        capture(world, total);
    } else if (is("none") || is("non-blocking") || is("nccl-first")) {
        use_the_others(world, own);
    }
    if (is("none") || is("nccl-first"))
        use_a_split(world, own);
    show(total, COUNT);
    // A rank that ends at once may take its last data with it.
    const char *notes[] = {"done-0", "done-1"};
    fclose(fopen(notes[rank], "w"));
    while (!is("skips") && !is("count") && unlink(notes[!rank]) != 0)
        usleep(10000);
    // A teardown would wait for a peer that is stuck.
    if (is("none"))
        CHECK(ncclCommDestroy(world));
    else
        _exit(0);
}
