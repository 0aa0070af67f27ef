#include "tracer/inject/frameworks/nccl.h"

#include <unistd.h>

#include "tracer/inject/frameworks/collectives.h"
#include "tracer/inject/frameworks/modules.h"

struct unique_id {
    char bytes[128];
};

enum { NO_COLOUR = -1 };

// In their order: the buffers, count, type, reduction, root or peer, communicator and stream.
typedef int reducing(const void *, void *, size_t, int, int, void *, void *);
typedef int rooted(const void *, void *, size_t, int, int, void *, void *);
typedef int spreading(const void *, void *, size_t, int, void *, void *);
typedef int one_sided(void *, size_t, int, int, void *, void *);

static struct {
    reducing *AllReduce, *ReduceScatter;
    int (*Reduce)(const void *, void *, size_t, int, int, int, void *, void *);
    rooted *Broadcast, *Gather, *Scatter;
    spreading *AllGather, *AlltoAll;
    one_sided *Bcast, *Send, *Recv;
    int (*GroupStart)(void);
    int (*GroupEnd)(void);
    int (*GroupSimulateEnd)(void *);
    int (*CommInitRank)(void **, int, struct unique_id, int);
    int (*CommInitRankConfig)(void **, int, struct unique_id, int, void *);
    int (*CommInitRankScalable)(void **, int, int, int, struct unique_id *, void *);
    int (*CommInitAll)(void **, int, const int *);
    int (*CommSplit)(void *, int, int, void **, void *);
    int (*CommShrink)(void *, int *, int, void **, void *, int);
    int (*DevCommCreate)(void *, const void *, void *);
    int (*CommGetAsyncError)(void *, int *);
    int (*CommAbort)(void *);
    int (*CommRevoke)(void *, int);
    int (*CommDestroy)(void *);
    int (*MemAlloc)(void **, size_t);
    int (*MemFree)(void *);
    int (*CommUserRank)(void *, int *);
    int (*CommCount)(void *, int *);
    int (*CommCuDevice)(void *, int *);
} real;

static atomic_uint_least64_t library_start, library_size;

static _Thread_local int depth; // of NCCL's functions, which call each other
static _Thread_local int group_depth;
static _Thread_local bool serves_program; // what NCCL allocates now is the program's

bool nccl_holds_any(void *const *addresses, size_t count)
{
    uint64_t size = library_size;
    uint64_t start = library_start;
    for (size_t i = 0; size && i < count; i++) {
        if ((uintptr_t)addresses[i] - start < size)
            return true;
    }
    return false;
}

bool nccl_makes_call(bool is_on_stack)
{
    return !serves_program && (is_on_stack || depth);
}

bool nccl_keeps_to_itself(struct traced_thread *thread, const struct api *api)
{
    if (!api)
        return true;
    // The program shares NCCL's contexts.
    if (api->domain == DOMAIN_DRIVER &&
        (api->kind == KIND_TEARDOWN ||
         (api->effect >= EFFECT_INIT && api->effect <= EFFECT_DESTROY_CONTEXT)))
        return false;
    if (api->kind != KIND_LAUNCH || collectives_are_issuing())
        return true;
    channel_send_note(thread, RECORD_WARNING, 0,
                      "the program reached NCCL by a path that cutrace does not see, so the trace "
                      "lacks collectives. Start CUDA before NCCL's functions are looked up");
    return false;
}

static bool ask_place(void *handle, struct place *place)
{
    return handle && !real.CommUserRank(handle, &place->rank) &&
           !real.CommCount(handle, &place->size) && !real.CommCuDevice(handle, &place->device);
}

static int ask_state(void *handle)
{
    int state = NCCL_SUCCESS;
    if (handle)
        real.CommGetAsyncError(handle, &state);
    return state;
}

static const struct nccl_queries queries = {ask_place, ask_state};

static void enter(struct request request)
{
    if (depth++)
        return;
    collectives_settle(&queries, request.handle);
    if (request.made || ask_place(request.handle, &request.place))
        collectives_add(&request);
    if (!group_depth)
        collectives_issue();
}

static int leave(int result)
{
    if (depth == 1 && !group_depth)
        collectives_return(result, &queries);
    else if (depth == 1 && result && result != NCCL_IN_PROGRESS)
        collectives_reject_latest(result);
    depth--;
    return result;
}

static struct request transfer(enum collective_kind kind, const void *source, void *target,
                               size_t count, int type, void *handle, void *stream)
{
    return (struct request){.collective = {.kind = kind,
                                           .type = type,
                                           .count = count,
                                           .source = (uintptr_t)source,
                                           .target = (uintptr_t)target,
                                           .stream = (uintptr_t)stream},
                            .handle = handle};
}

static struct request with_reduction(struct request request, int reduction)
{
    request.collective.reduction = reduction;
    return request;
}

static struct request with_peer(struct request request, int peer)
{
    request.collective.peer = peer;
    return request;
}

#define REDUCING(name, kind)                                                                       \
    static int on##name(const void *source, void *target, size_t count, int type, int reduction,   \
                        void *handle, void *stream)                                                \
    {                                                                                              \
        enter(with_reduction(transfer(kind, source, target, count, type, handle, stream),          \
                             reduction));                                                          \
        return leave(real.name(source, target, count, type, reduction, handle, stream));           \
    }
#define ROOTED(name, kind)                                                                         \
    static int on##name(const void *source, void *target, size_t count, int type, int root,        \
                        void *handle, void *stream)                                                \
    {                                                                                              \
        enter(with_peer(transfer(kind, source, target, count, type, handle, stream), root));       \
        return leave(real.name(source, target, count, type, root, handle, stream));                \
    }
#define SPREADING(name, kind)                                                                      \
    static int on##name(const void *source, void *target, size_t count, int type, void *handle,    \
                        void *stream)                                                              \
    {                                                                                              \
        enter(transfer(kind, source, target, count, type, handle, stream));                        \
        return leave(real.name(source, target, count, type, handle, stream));                      \
    }
#define ONE_SIDED(name, kind)                                                                      \
    static int on##name(void *buffer, size_t count, int type, int peer, void *handle,              \
                        void *stream)                                                              \
    {                                                                                              \
        enter(with_peer(transfer(kind, buffer, buffer, count, type, handle, stream), peer));       \
        return leave(real.name(buffer, count, type, peer, handle, stream));                        \
    }

REDUCING(AllReduce, COLLECTIVE_ALL_REDUCE)
REDUCING(ReduceScatter, COLLECTIVE_REDUCE_SCATTER)
ROOTED(Broadcast, COLLECTIVE_BROADCAST)
ROOTED(Gather, COLLECTIVE_GATHER)
ROOTED(Scatter, COLLECTIVE_SCATTER)
SPREADING(AllGather, COLLECTIVE_ALL_GATHER)
SPREADING(AlltoAll, COLLECTIVE_ALL_TO_ALL)
ONE_SIDED(Bcast, COLLECTIVE_BROADCAST)
ONE_SIDED(Send, COLLECTIVE_SEND)
ONE_SIDED(Recv, COLLECTIVE_RECEIVE)

static int onReduce(const void *source, void *target, size_t count, int type, int reduction,
                    int root, void *handle, void *stream)
{
    struct request request =
        transfer(COLLECTIVE_REDUCE, source, target, count, type, handle, stream);
    enter(with_peer(with_reduction(request, reduction), root));
    return leave(real.Reduce(source, target, count, type, reduction, root, handle, stream));
}

static int onGroupStart(void)
{
    group_depth += !depth;
    return real.GroupStart();
}

// Returns whether that was the outermost. It may have been begun before the tracer was loaded.
static bool leave_group(void)
{
    group_depth -= group_depth > 0;
    return !group_depth;
}

static int onGroupEnd(void)
{
    if (!depth && leave_group())
        collectives_issue();
    depth++;
    return leave(real.GroupEnd());
}

static int onGroupSimulateEnd(void *estimate)
{
    if (leave_group())
        collectives_forget();
    return real.GroupSimulateEnd(estimate);
}

static void enter_init(void **made, int size, int rank, const void *ids, size_t bytes)
{
    enter((struct request){.collective.kind = COLLECTIVE_INIT,
                           .place = {rank, size, NO_DEVICE},
                           .made = made,
                           .name = hash_bytes(ids, ids ? bytes : 0, 0)});
}

static int onCommInitRank(void **made, int size, struct unique_id id, int rank)
{
    enter_init(made, size, rank, &id, sizeof id);
    return leave(real.CommInitRank(made, size, id, rank));
}

static int onCommInitRankConfig(void **made, int size, struct unique_id id, int rank, void *config)
{
    enter_init(made, size, rank, &id, sizeof id);
    return leave(real.CommInitRankConfig(made, size, id, rank, config));
}

static int onCommInitRankScalable(void **made, int size, int rank, int count, struct unique_id *ids,
                                  void *config)
{
    enter_init(made, size, rank, count > 0 ? ids : NULL, sizeof *ids);
    return leave(real.CommInitRankScalable(made, size, rank, count, ids, config));
}

static int onCommInitAll(void **made, int count, const int *devices)
{
    const int64_t id[] = {getpid(), clock_now()};
    group_depth++;
    for (int rank = 0; made && rank < count - 1; rank++) {
        enter_init(made + rank, count, rank, id, sizeof id);
        depth--;
    }
    group_depth--;
    enter_init(count > 0 && made ? made + count - 1 : NULL, count, count - 1, id, sizeof id);
    return leave(real.CommInitAll(made, count, devices));
}

static void enter_split(void *handle, void **made, uint64_t name, bool is_shrink)
{
    struct request request = {.collective.kind = COLLECTIVE_SPLIT,
                              .handle = handle,
                              .name = name,
                              .is_shrink = is_shrink};
    request.made = !depth && ask_place(handle, &request.place) ? made : NULL;
    enter(request);
}

static int onCommSplit(void *handle, int colour, int key, void **made, void *config)
{
    enter_split(handle, colour == NO_COLOUR ? NULL : made, colour, false);
    return leave(real.CommSplit(handle, colour, key, made, config));
}

static int onCommShrink(void *handle, int *excluded, int count, void **made, void *config,
                        int flags)
{
    uint64_t name = 0;
    for (int i = 0; excluded && i < count; i++)
        name += hash_word(excluded[i], 0);
    if (flags)
        collectives_abort(handle);
    enter_split(handle, made, name, true);
    return leave(real.CommShrink(handle, excluded, count, made, config, flags));
}

static int onDevCommCreate(void *handle, const void *requirements, void *made)
{
    enter((struct request){.collective.kind = COLLECTIVE_DEVICE_API, .handle = handle});
    return leave(real.DevCommCreate(handle, requirements, made));
}

static int onCommGetAsyncError(void *handle, int *state)
{
    int result = real.CommGetAsyncError(handle, state);
    if (!depth && !nccl_holds_any((void *[]){__builtin_return_address(0)}, 1))
        collectives_settle(&queries, handle);
    return result;
}

static int onCommAbort(void *handle)
{
    collectives_abort(handle);
    return real.CommAbort(handle);
}

static int onCommRevoke(void *handle, int flags)
{
    collectives_abort(handle);
    return real.CommRevoke(handle, flags);
}

static int onCommDestroy(void *handle)
{
    collectives_settle(&queries, handle);
    collectives_end_communicator(handle);
    return real.CommDestroy(handle);
}

static int onMemAlloc(void **address, size_t size)
{
    serves_program = !depth && !nccl_holds_any((void *[]){__builtin_return_address(0)}, 1);
    int result = real.MemAlloc(address, size);
    serves_program = false;
    return result;
}

static int onMemFree(void *address)
{
    serves_program = !depth && !nccl_holds_any((void *[]){__builtin_return_address(0)}, 1);
    int result = real.MemFree(address);
    serves_program = false;
    return result;
}

#define HOOK(name) {"nccl" #name, on##name, (void **)&real.name}
#define USE(name) {"nccl" #name, NULL, (void **)&real.name}

void nccl_attach(void)
{
    static const struct hook hooks[] = {HOOK(AllReduce),
                                        HOOK(ReduceScatter),
                                        HOOK(Reduce),
                                        HOOK(Broadcast),
                                        HOOK(Gather),
                                        HOOK(Scatter),
                                        HOOK(AllGather),
                                        HOOK(AlltoAll),
                                        HOOK(Bcast),
                                        HOOK(Send),
                                        HOOK(Recv),
                                        HOOK(GroupStart),
                                        HOOK(GroupEnd),
                                        HOOK(GroupSimulateEnd),
                                        HOOK(CommInitRank),
                                        HOOK(CommInitAll),
                                        HOOK(CommInitRankConfig),
                                        HOOK(CommInitRankScalable),
                                        HOOK(CommSplit),
                                        HOOK(CommShrink),
                                        HOOK(DevCommCreate),
                                        HOOK(CommAbort),
                                        HOOK(CommGetAsyncError),
                                        HOOK(CommRevoke),
                                        HOOK(CommDestroy),
                                        HOOK(MemAlloc),
                                        HOOK(MemFree),
                                        USE(CommUserRank),
                                        USE(CommCount),
                                        USE(CommCuDevice)};
    if (library_size)
        return;
    struct span library = modules_take_over("libnccl", hooks, LENGTH(hooks));
    library_start = library.start;
    library_size = span_size(library);
}
