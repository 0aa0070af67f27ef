#include "schema/trace/collective.h"

#include "base/fatal.h"

static const struct {
    const char *name;
    uint64_t size;
} types[] = {{"int8", 1},    {"uint8", 1},    {"int32", 4},         {"uint32", 4},
             {"int64", 8},   {"uint64", 8},   {"float16", 2},       {"float32", 4},
             {"float64", 8}, {"bfloat16", 2}, {"float8_e4m3fn", 1}, {"float8_e5m2", 1}};

uint64_t collective_series(const struct collective *collective, int rank)
{
    if (!collective_has_peer(collective->kind))
        return collective_sets_up(collective->kind) ? SERIES_OF_SET_UP : SERIES_OF_ALL;
    uint64_t own = (uint32_t)rank + 1;
    uint64_t peer = (uint32_t)collective->peer + 1;
    return collective->kind == COLLECTIVE_SEND ? own << 32 | peer : peer << 32 | own;
}

const char *collective_name(enum collective_kind kind)
{
    static const char *const names[COLLECTIVE_KINDS] = {
        "ncclAllReduce",    "ncclReduceScatter", "ncclReduce",       "ncclBroadcast", "ncclGather",
        "ncclScatter",      "ncclAllGather",     "ncclAlltoAll",     "ncclSend",      "ncclRecv",
        "ncclCommInitRank", "ncclCommSplit",     "ncclDevCommCreate"};
    return names[kind];
}

const char *collective_state_name(enum collective_state state)
{
    static const char *const names[COLLECTIVE_STATES] = {"pending", "finished", "failed",
                                                         "aborted", "captured", "unknown"};
    return names[state];
}

const char *collective_type_name(int type)
{
    return (size_t)type < LENGTH(types) ? types[type].name : "unknown";
}

uint64_t collective_type_size(int type)
{
    return (size_t)type < LENGTH(types) ? types[type].size : 0;
}

const char *collective_reduction_name(int reduction)
{
    static const char *const names[] = {"sum", "prod", "max", "min", "avg"};
    return (size_t)reduction < LENGTH(names) ? names[reduction] : "custom";
}

const char *collective_result_name(int result)
{
    static const char *const names[] = {
        "ncclSuccess",         "ncclUnhandledCudaError", "ncclSystemError", "ncclInternalError",
        "ncclInvalidArgument", "ncclInvalidUsage",       "ncclRemoteError", "ncclInProgress"};
    return (size_t)result < LENGTH(names) ? names[result] : "an unknown error";
}

static uint64_t bytes_of_count(const struct collective *collective)
{
    return product(collective->count, larger(collective_type_size(collective->type), 1));
}

uint64_t collective_bytes_read(const struct collective *collective, int rank, int size)
{
    uint64_t bytes = bytes_of_count(collective);
    switch (collective->kind) {
    case COLLECTIVE_REDUCE_SCATTER:
    case COLLECTIVE_ALL_TO_ALL:
        return product(bytes, size);
    case COLLECTIVE_SCATTER:
        return rank == collective->peer ? product(bytes, size) : 0;
    case COLLECTIVE_BROADCAST:
        return rank == collective->peer ? bytes : 0;
    default:
        return collective->kind >= COLLECTIVE_RECEIVE ? 0 : bytes;
    }
}

uint64_t collective_bytes_delivered(const struct collective *collective, int rank, int size)
{
    uint64_t bytes = bytes_of_count(collective);
    bool is_root = rank == collective->peer;
    switch (collective->kind) {
    case COLLECTIVE_ALL_GATHER:
    case COLLECTIVE_ALL_TO_ALL:
        return product(bytes, size);
    case COLLECTIVE_GATHER:
        return is_root ? product(bytes, size) : 0;
    case COLLECTIVE_REDUCE:
        return is_root ? bytes : 0;
    case COLLECTIVE_BROADCAST:
        return is_root && collective->source == collective->target ? 0 : bytes;
    default:
        return collective->kind == COLLECTIVE_SEND || collective_sets_up(collective->kind) ? 0
                                                                                           : bytes;
    }
}
