#include "tracer/inject/memory/graphs.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "base/driver.h"
#include "tracer/inject/memory/copies.h"
#include "tracer/inject/memory/host_calls.h"
#include "tracer/inject/peek.h"

struct executable {
    struct executable *next;
    uint64_t handle;
    bool has_host_node;
    struct touches mapped;
    struct touches pageable; // of copies
};

// Only those that touch host memory, which few do.
static struct executable *executables;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static struct executable **link_to(uint64_t handle)
{
    struct executable **link = &executables;
    while (*link && (*link)->handle != handle)
        link = &(*link)->next;
    return link;
}

static void add_side(struct traced_thread *thread, struct executable *executable,
                     const struct transfer_side *side, bool writes)
{
    const struct region *region = &side->region;
    struct touch touch = {region->address, region_span(region), writes, true};
    enum residence residence = copies_residence(side);
    if (residence == PINNED || residence == MANAGED)
        touches_add(thread, &executable->mapped, touch);
    else if (residence == PAGEABLE && (!writes || region_span(region) == region_bytes(region)))
        touches_add(thread, &executable->pageable, touch);
}

static void add_copy(struct traced_thread *thread, struct executable *executable,
                     const struct roles *roles)
{
    struct transfer transfer;
    if (!transfer_describe(&transfer, roles))
        return;
    add_side(thread, executable, &transfer.src, false);
    add_side(thread, executable, &transfer.dst, true);
}

static void add_graph(struct traced_thread *thread, struct executable *executable, CUgraph graph);

static void add_node(struct traced_thread *thread, struct executable *executable, CUgraphNode node)
{
    CUgraphNodeType type = CU_GRAPH_NODE_TYPE_EMPTY;
    CUgraph child;
    CUDA_KERNEL_NODE_PARAMS kernel = {0};
    CUDA_MEMCPY3D copy = {0};
    driver.cuGraphNodeGetType(node, &type);
    if (type == CU_GRAPH_NODE_TYPE_HOST) {
        executable->has_host_node = true;
    } else if (type == CU_GRAPH_NODE_TYPE_GRAPH &&
               !driver.cuGraphChildGraphNodeGetGraph(node, &child)) {
        add_graph(thread, executable, child);
    } else if (type == CU_GRAPH_NODE_TYPE_MEMCPY &&
               !driver.cuGraphMemcpyNodeGetParams(node, &copy)) {
        struct roles roles;
        const CUDA_MEMCPY3D *parameters[] = {&copy};
        roles_from_native(&roles, api_find("cuMemcpy3D_v2"), parameters, peek);
        add_copy(thread, executable, &roles);
    } else if (type == CU_GRAPH_NODE_TYPE_KERNEL && mapped_any() &&
               !driver.cuGraphKernelNodeGetParams(node, &kernel)) {
        uint64_t function = kernel.func ? (uintptr_t)kernel.func : (uintptr_t)kernel.kern;
        mapped_find_in_parameters(thread, kernels_find(thread, function),
                                  (uintptr_t)kernel.kernelParams, (uintptr_t)kernel.extra,
                                  &executable->mapped);
    } else if (type == CU_GRAPH_NODE_TYPE_CONDITIONAL && mapped_any()) {
        channel_send_note(thread, RECORD_WARNING, 0,
                          "pinned or managed memory that only the body of a conditional graph node "
                          "uses is not recorded");
    }
}

static void add_graph(struct traced_thread *thread, struct executable *executable, CUgraph graph)
{
    size_t count = 0;
    if (driver.cuGraphGetNodes(graph, NULL, &count) != CUDA_SUCCESS || !count)
        return;
    CUgraphNode *nodes = calloc(count, sizeof(CUgraphNode));
    if (nodes && driver.cuGraphGetNodes(graph, nodes, &count) == CUDA_SUCCESS) {
        for (size_t i = 0; i < count; i++)
            add_node(thread, executable, nodes[i]);
    }
    free(nodes);
}

// After a node has changed, what the graph writes is no longer certain.
static void drop_readbacks(struct touches *touches)
{
    size_t kept = 0;
    for (size_t i = 0; i < touches->count; i++) {
        if (!touches->items[i].writes)
            touches->items[kept++] = touches->items[i];
    }
    touches->count = kept;
}

static void apply_change(struct traced_thread *thread, struct executable *executable,
                         const struct api *api, const struct roles *roles)
{
    bool one_node = api->kind == KIND_NODE || !roles->value[ROLE_GRAPH];
    if (!one_node || api->kind == KIND_DESTROY) {
        executable->mapped.count = executable->pageable.count = 0;
        executable->has_host_node = false;
    }
    if (roles->value[ROLE_GRAPH])
        add_graph(thread, executable, (CUgraph)roles->value[ROLE_GRAPH]);
    add_copy(thread, executable, roles);
    mapped_find_in_parameters(thread, kernels_find(thread, roles->value[ROLE_FUNCTION]),
                              roles->value[ROLE_PARAMETERS], roles->value[ROLE_EXTRA],
                              &executable->mapped);
    if (one_node && !roles->value[ROLE_FUNCTION])
        drop_readbacks(&executable->pageable);
}

void graphs_note_change(struct traced_thread *thread, const struct api *api,
                        const struct roles *roles)
{
    if (api->class != CLASS_REPLAYED || api->effect == EFFECT_UPLOAD_EXECUTABLE)
        return;
    pthread_mutex_lock(&lock);
    struct executable **link = link_to(roles->value[ROLE_EXECUTABLE]);
    if (!*link && (*link = calloc(1, sizeof **link)))
        (*link)->handle = roles->value[ROLE_EXECUTABLE];
    struct executable *executable = *link;
    if (executable) {
        apply_change(thread, executable, api, roles);
        if (!executable->mapped.count && !executable->pageable.count) {
            *link = executable->next;
            free(executable);
        }
    }
    pthread_mutex_unlock(&lock);
}

void graphs_find_touches(uint64_t handle, struct touches *touches)
{
    pthread_mutex_lock(&lock);
    const struct executable *executable = *link_to(handle);
    touches->count = executable ? executable->mapped.count : 0;
    if (executable)
        memcpy(touches->items, executable->mapped.items, touches->count * sizeof *touches->items);
    pthread_mutex_unlock(&lock);
}

struct host_ranges {
    size_t count;
    struct host_range items[2 * MOST_TOUCHES];
};

static void add_ranges(struct host_ranges *ranges, const struct touches *touches, bool written,
                       enum payload_role role)
{
    for (const struct touch *touch = touches->items; touch < touches->items + touches->count;
         touch++) {
        struct allocation holder;
        if (touch->size && touch->writes == written &&
            !(mapped_describe(touch->address, &holder) && holder.is_io))
            ranges->items[ranges->count++] =
                (struct host_range){role, region_of(touch->address, touch->size), .careful = true};
    }
}

void graphs_before_launch(struct traced_thread *thread, uint64_t handle, uint64_t stream)
{
    struct host_ranges ranges;
    ranges.count = 0;
    pthread_mutex_lock(&lock);
    const struct executable *executable = *link_to(handle);
    if (executable)
        add_ranges(&ranges, &executable->pageable, false, PAYLOAD_MAPPED);
    pthread_mutex_unlock(&lock);
    if (ranges.count)
        host_calls_add(thread, stream, READ_RANGES, ranges.items, ranges.count);
}

void graphs_after_launch(struct traced_thread *thread, uint64_t handle, uint64_t stream)
{
    struct host_ranges ranges;
    ranges.count = 0;
    pthread_mutex_lock(&lock);
    const struct executable *executable = *link_to(handle);
    bool has_host_node = executable && executable->has_host_node;
    if (executable)
        add_ranges(&ranges, &executable->pageable, true, PAYLOAD_READBACK);
    // A host node may write between the graph's other nodes. Its result is taken from the end.
    if (has_host_node) {
        add_ranges(&ranges, &executable->pageable, false, PAYLOAD_MAPPED_AFTER);
        add_ranges(&ranges, &executable->mapped, false, PAYLOAD_MAPPED_AFTER);
    }
    pthread_mutex_unlock(&lock);
    if (ranges.count || has_host_node)
        host_calls_add(thread, stream, has_host_node ? LEAVE_HOST_NODES : READ_RANGES, ranges.items,
                       ranges.count);
}
