// Launch geometry, shared memory, registers, clusters and cooperative launches.
#include <string.h>

#include "analysis/explain/inquiry.h"

struct launch {
    const char *kernel;
    uint64_t grid[3], block[3];
    uint64_t blocks, threads;
    uint64_t shared;
};

static void propose_role(struct inquiry *inquiry, enum role role, uint64_t value)
{
    propose(inquiry, &inquiry->inner, inquiry->inner.roles.path[role], value);
}

static bool check_dimensions(struct inquiry *inquiry, const struct launch *launch)
{
    for (int i = 0; i < 6; i++) {
        bool grid = i < 3;
        int axis = i % 3;
        uint64_t value = grid ? launch->grid[axis] : launch->block[axis];
        uint64_t limit = device_limit(inquiry, axis + (grid ? CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X
                                                            : CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X));
        if (!value && code_fits(inquiry, "launch-empty")) {
            conclude(inquiry, "launch-empty", "%.*s is launched with a %s whose %c dimension is 0.",
                     SHORT_NAME(launch->kernel), grid ? "grid" : "block", "xyz"[axis]);
            return advise(inquiry,
                          "round the division up, and skip the launch when there is no work");
        }
        const char *kind = grid ? "grid-too-large" : "block-too-large";
        if (!limit || value <= limit || !code_fits(inquiry, kind))
            continue;
        conclude(inquiry, kind,
                 "%.*s is launched with a %s whose %c dimension is %" PRIu64
                 ", and the device allows %" PRIu64 ".",
                 SHORT_NAME(launch->kernel), grid ? "grid" : "block", "xyz"[axis], value, limit);
        return advise(inquiry, "%s",
                      !grid  ? "use smaller blocks; the grid comes first in <<<grid, block>>>"
                      : axis ? "put the large dimension in x, or loop inside the kernel"
                             : "look for a negative count, or loop inside the kernel");
    }
    return false;
}

static bool check_threads(struct inquiry *inquiry, const struct launch *launch)
{
    uint64_t device_most = device_limit(inquiry, CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK);
    uint64_t kernel_most = inquiry_fact(inquiry, FACT_MAX_THREADS);
    uint64_t registers = inquiry_fact(inquiry, FACT_REGISTERS);
    uint64_t register_limit = device_limit(inquiry, CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_BLOCK);
    if (device_most && launch->threads > device_most && code_fits(inquiry, "block-too-large")) {
        conclude(inquiry, "block-too-large",
                 "%.*s is launched with %" PRIu64 " threads a block (%" PRIu64 " x %" PRIu64
                 " x %" PRIu64 "), and the device allows %" PRIu64 ".",
                 SHORT_NAME(launch->kernel), launch->threads, launch->block[0], launch->block[1],
                 launch->block[2], device_most);
        return advise(inquiry, "use smaller blocks, and more of them");
    }
    if (!kernel_most || launch->threads <= kernel_most || !code_fits(inquiry, "launch-bounds"))
        return false;
    if (launch->threads == launch->block[0])
        propose_role(inquiry, ROLE_BLOCK_X, kernel_most);
    // Registers are given out 8 at a time for each thread, and to warps in fours.
    uint64_t needed = product(round_up(registers, 8), round_up(launch->threads, 128));
    if (inquiry->code == CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES && needed > register_limit) {
        conclude(inquiry, "too-many-registers",
                 "%.*s uses %" PRIu64 " registers a thread, so its %" PRIu64
                 " threads a block need %" PRIu64 ", and the device allows %" PRIu64 ".",
                 SHORT_NAME(launch->kernel), registers, launch->threads, needed, register_limit);
        return advise(inquiry,
                      "launch at most %" PRIu64
                      " threads a block, or limit the registers with __launch_bounds__",
                      kernel_most);
    }
    conclude(inquiry, "launch-bounds",
             "%.*s is launched with %" PRIu64
             " threads a block, and was compiled for at most %" PRIu64 ".",
             SHORT_NAME(launch->kernel), launch->threads, kernel_most);
    return advise(inquiry,
                  "launch at most %" PRIu64 " threads a block, or raise its __launch_bounds__",
                  kernel_most);
}

static bool find_shared_limit_setter(struct inquiry *inquiry, struct call *setter)
{
    struct cursor *cursor = earlier_calls(
        inquiry, (struct call_filter){.effects = KIND_BIT(EFFECT_SET_KERNEL_ATTRIBUTE)});
    bool found = false;
    while (!found && cursor_next(cursor, setter))
        found = setter->kernel == inquiry->inner.call.kernel &&
                strstr(value_text_at(trace_arguments(inquiry->trace, setter), "attrib"),
                       "MAX_DYNAMIC_SHARED");
    cursor_close(cursor);
    return found;
}

static bool check_shared_memory(struct inquiry *inquiry, const struct launch *launch)
{
    uint64_t allowed;
    if (!trace_fact(inquiry->trace, inquiry->inner.call.id, FACT_MAX_DYNAMIC_SHARED, &allowed) ||
        launch->shared <= allowed || !code_fits(inquiry, "shared-memory-limit"))
        return false;
    uint64_t fixed = inquiry_fact(inquiry, FACT_STATIC_SHARED);
    uint64_t device_most =
        device_limit(inquiry, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN);
    struct text *message = &inquiry->diagnosis->message;
    bool impossible = device_most && sum(launch->shared, fixed) > device_most;
    conclude(inquiry, impossible ? "shared-memory-too-large" : "shared-memory-limit",
             "%.*s asks for %" PRIu64 " bytes of dynamic shared memory", SHORT_NAME(launch->kernel),
             launch->shared);
    if (fixed)
        text_add(message, " besides %" PRIu64 " static bytes", fixed);
    if (impossible) {
        text_add(message, ", and the device has %" PRIu64 " for a block.", device_most);
        if (allowed + fixed == device_most)
            propose_role(inquiry, ROLE_SHARED, allowed);
        return advise(inquiry, "use at most %" PRIu64 " dynamic bytes",
                      device_most - smaller(fixed, device_most));
    }
    text_add(message, ", and its limit is %" PRIu64 ".", allowed);
    struct call setter;
    if (find_shared_limit_setter(inquiry, &setter)) {
        struct subject setting = subject_of(inquiry->trace, &setter);
        propose(inquiry, &setting, value_at(setting.arguments, "val") ? "val" : "value",
                launch->shared);
        relate(inquiry, setter.id, setter.code ? "limit refused" : "limit set");
        inquiry->diagnosis->caused_by =
            setter.code ? trace_outermost(inquiry->trace, &setter).id : 0;
        if (setter.thread != inquiry->inner.call.thread) {
            text_add(message, " Another thread set that limit, which all threads share.");
            return advise(inquiry, "set the limit once, to the most that any thread needs");
        }
    }
    return advise(inquiry,
                  "first set cudaFuncAttributeMaxDynamicSharedMemorySize to %" PRIu64
                  " with cudaFuncSetAttribute",
                  launch->shared);
}

static const cJSON *find_attribute(const struct subject *subject, const char *member)
{
    const cJSON *attributes = value_at(subject->arguments, subject->roles.path[ROLE_ATTRIBUTES]);
    for (const cJSON *attribute = attributes ? attributes->child : NULL; attribute;
         attribute = attribute->next) {
        const cJSON *value = value_at(value_at(attribute, "value"), member);
        if (value)
            return value;
    }
    return NULL;
}

static bool check_cluster(struct inquiry *inquiry, const struct launch *launch)
{
    static const char *const axes[] = {"x", "y", "z"};
    static const char *const facts[] = {FACT_CLUSTER_X, FACT_CLUSTER_Y, FACT_CLUSTER_Z};
    const cJSON *asked = find_attribute(&inquiry->inner, "clusterDim");
    if (!code_fits(inquiry, "cluster-mismatch"))
        return false;
    uint64_t size = 1;
    for (int i = 0; i < 3; i++) {
        uint64_t required = inquiry_fact(inquiry, facts[i]);
        uint64_t cluster = asked ? value_number_at(asked, axes[i]) : required;
        if (!asked && !required)
            return false;
        if (required && cluster != required)
            return conclude(inquiry, "cluster-mismatch",
                            "%.*s is launched with clusters of %" PRIu64
                            " blocks in %s, and was compiled for %" PRIu64 ".",
                            SHORT_NAME(launch->kernel), cluster, axes[i], required);
        if (!cluster)
            return conclude(inquiry, "launch-empty",
                            "%.*s is launched with clusters whose %s dimension is 0.",
                            SHORT_NAME(launch->kernel), axes[i]);
        if (launch->grid[i] % cluster) {
            conclude(inquiry, "grid-not-multiple-of-cluster",
                     "%.*s is launched with %" PRIu64
                     " blocks in %s, which is not a multiple of the cluster size, %" PRIu64 ".",
                     SHORT_NAME(launch->kernel), launch->grid[i], axes[i], cluster);
            propose_role(inquiry, ROLE_GRID_X + i, round_up(launch->grid[i], cluster));
            return advise(inquiry, "round the grid up to %" PRIu64 " blocks",
                          round_up(launch->grid[i], cluster));
        }
        size = product(size, cluster);
    }
    bool opted_in = inquiry_fact(inquiry, FACT_LARGE_CLUSTERS);
    if (size <= 8 || inquiry->code != CUDA_ERROR_INVALID_CLUSTER_SIZE)
        return false;
    conclude(inquiry, "cluster-too-large",
             "%.*s is launched with clusters of %" PRIu64 " blocks, %s.",
             SHORT_NAME(launch->kernel), size,
             opted_in ? "more than the device can place" : "and the portable limit is 8");
    return advise(inquiry, "use smaller clusters%s",
                  opted_in ? "" : ", or set cudaFuncAttributeNonPortableClusterSizeAllowed");
}

static bool check_cooperative(struct inquiry *inquiry, const struct launch *launch)
{
    if (inquiry->code != CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE)
        return false;
    uint64_t each = inquiry_fact(inquiry, FACT_BLOCKS_PER_SM);
    uint64_t multiprocessors = device_limit(inquiry, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
    conclude(inquiry, "cooperative-too-large",
             "%.*s is launched cooperatively with %" PRIu64
             " blocks, which must all run at once, and %" PRIu64 " can (%" PRIu64
             " on each of %" PRIu64 " multiprocessors).",
             SHORT_NAME(launch->kernel), launch->blocks, product(each, multiprocessors), each,
             multiprocessors);
    return advise(inquiry, "size the grid with cudaOccupancyMaxActiveBlocksPerMultiprocessor, and "
                           "loop inside the kernel");
}

static bool check_parameters(struct inquiry *inquiry, const struct launch *launch)
{
    const struct subject *inner = &inquiry->inner;
    if (inner->roles.path[ROLE_PARAMETERS] && inner->roles.path[ROLE_EXTRA])
        return conclude(inquiry, "launch-parameters",
                        "%.*s is given both kernelParams and extra; only one may be used.",
                        SHORT_NAME(launch->kernel));
    return inquiry->code == CUDA_ERROR_INVALID_VALUE &&
           cJSON_IsNull(value_at(inner->arguments, "kernelParams")) &&
           !inner->roles.path[ROLE_EXTRA] && !strstr(launch->kernel, "()") &&
           conclude(inquiry, "launch-parameters",
                    "%.*s is given no parameters, and probably takes some.",
                    SHORT_NAME(launch->kernel));
}

bool explain_launch(struct inquiry *inquiry)
{
    const struct roles *roles = &inquiry->inner.roles;
    if (!roles->path[ROLE_GRID_X])
        return false;
    struct launch launch = {.kernel = trace_kernel_name(inquiry->trace, inquiry->inner.call.kernel),
                            .blocks = 1,
                            .threads = 1,
                            .shared = roles->value[ROLE_SHARED]};
    if (!*launch.kernel)
        launch.kernel = "The kernel";
    for (int i = 0; i < 3; i++) {
        launch.grid[i] = roles->value[ROLE_GRID_X + i];
        launch.block[i] = roles->value[ROLE_BLOCK_X + i];
        launch.blocks = product(launch.blocks, launch.grid[i]);
        launch.threads = product(launch.threads, launch.block[i]);
    }
    return check_dimensions(inquiry, &launch) || check_threads(inquiry, &launch) ||
           check_shared_memory(inquiry, &launch) || check_cluster(inquiry, &launch) ||
           check_cooperative(inquiry, &launch) || check_parameters(inquiry, &launch);
}
