#include "tracer/inject/facts.h"

#include <cupti.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/driver.h"
#include "tracer/inject/first_call.h"
#include "tracer/inject/kernels.h"
#include "tracer/inject/memory/streams.h"
#include "tracer/inject/peek.h"

static CUresult (*get_uuid)(CUuuid *uuid, CUdevice device); // or NULL
static atomic_bool devices_sent;
static atomic_bool exclusive_managed_memory;

// torchrun comes first, as Slurm or MPI may have started it once for each host.
static struct job_rank ask_launcher(void)
{
    static const char *const names[][2] = {{"RANK", "WORLD_SIZE"},
                                           {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"},
                                           {"PMI_RANK", "PMI_SIZE"},
                                           {"SLURM_PROCID", "SLURM_STEP_NUM_TASKS"}};
    for (size_t i = 0; i < LENGTH(names); i++) {
        const char *rank = getenv(names[i][0]);
        const char *size = getenv(names[i][1]);
        if (rank && size)
            return (struct job_rank){(int)strtol(rank, NULL, 10), (int)strtol(size, NULL, 10)};
    }
    return (struct job_rank){0};
}

void facts_send_process(struct traced_thread *thread, int cupti_version)
{
    struct record_process record = {
        .parent_pid = getppid(), .cupti_version = cupti_version, .place = ask_launcher()};
    if (driver.cuDriverGetVersion)
        driver.cuDriverGetVersion(&record.driver_version);
    int file = open("/proc/self/cmdline", O_RDONLY | O_CLOEXEC);
    ssize_t size = file < 0 ? 0 : read(file, thread->scratch, 64 * KIB);
    if (file >= 0)
        close(file);
    channel_send(thread, RECORD_PROCESS, &record, sizeof record, thread->scratch,
                 size > 0 ? size : 0);
    const char *job = environment_job_id();
    if (job)
        channel_send_note(thread, RECORD_JOB, 0, job);
    // The first variant names the whole GPU, where the second names a MIG instance of it.
    if (driver.library && !get_uuid)
        get_uuid = dlsym(driver.library, "cuDeviceGetUuid");
}

static void send_device(struct traced_thread *thread, CUdevice device)
{
    struct record_device record = {.ordinal = device};
    size_t memory = 0;
    driver.cuDeviceGetName(record.name, sizeof record.name, device);
    driver.cuDeviceTotalMem(&memory, device);
    record.memory = memory;
    CUuuid uuid;
    if (get_uuid && get_uuid(&uuid, device) == CUDA_SUCCESS)
        memcpy(record.uuid, uuid.bytes, sizeof record.uuid);
    int32_t *values = (int32_t *)thread->scratch;
    for (uint32_t i = 0; i < api_device_attributes->count; i++) {
        CUdevice_attribute attribute = api_device_attributes->enumerators[i].value;
        if (driver.cuDeviceGetAttribute(&values[i], attribute, device) != CUDA_SUCCESS)
            values[i] = INT32_MIN;
        if (attribute == CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS && values[i] != 1)
            exclusive_managed_memory = true;
    }
    channel_send(thread, RECORD_DEVICE, &record, sizeof record, values,
                 api_device_attributes->count * sizeof *values);
}

void facts_send_devices_once(struct traced_thread *thread)
{
    int count;
    if (atomic_load_explicit(&devices_sent, memory_order_relaxed) ||
        driver.cuDeviceGetCount(&count) != CUDA_SUCCESS || atomic_exchange(&devices_sent, true))
        return;
    first_call_confirm(thread);
    for (CUdevice device = 0; device < count; device++)
        send_device(thread, device);
}

bool facts_managed_memory_is_shared(void)
{
    return !exclusive_managed_memory;
}

// Managed memory counts as the device's, as it does for the driver.
static bool is_on_host(const struct transfer_side *side, enum residence residence)
{
    return side->space == SPACE_ANY ? residence == PINNED || residence == PAGEABLE
                                    : side->space == SPACE_HOST;
}

void facts_send_direction(struct traced_thread *thread, const struct transfer *transfer,
                          enum residence source, enum residence target)
{
    if (!transfer_is_by_address(transfer) || !region_bytes(&transfer->dst.region))
        return;
    enum work_kind direction =
        work_kind_of_copy(is_on_host(&transfer->src, source), is_on_host(&transfer->dst, target));
    channel_send_note(thread, RECORD_FACT, direction, FACT_DIRECTION);
}

void facts_ask_direction(struct traced_thread *thread, const struct api *api,
                         const void *parameters)
{
    if (api->kind != KIND_COPY)
        return;
    struct roles roles;
    struct transfer transfer;
    roles_from_native(&roles, api, parameters, peek);
    if (transfer_describe(&transfer, &roles) && transfer_is_by_address(&transfer))
        facts_send_direction(thread, &transfer, copies_residence(&transfer.src),
                             copies_residence(&transfer.dst));
}

void facts_send_work_of_nccl(struct traced_thread *thread, const struct api *api,
                             const void *parameters)
{
    uint64_t graph = 0;
    if (KIND_BIT(api->kind) & KINDS_OF_WORK && streams_may_capture() &&
        api_role(api, ROLE_STREAM) &&
        streams_is_capturing(streams_of_call(api, parameters), &graph) && graph)
        channel_send_note(thread, RECORD_FACT, graph, FACT_NCCL_CAPTURED_INTO);
    facts_ask_direction(thread, api, parameters);
}

static void send_function_limits(struct traced_thread *thread, const struct roles *roles)
{
    static const struct {
        const char *name;
        CUfunction_attribute attribute;
    } attributes[] = {
        {FACT_MAX_THREADS, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK},
        {FACT_REGISTERS, CU_FUNC_ATTRIBUTE_NUM_REGS},
        {FACT_STATIC_SHARED, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES},
        {FACT_MAX_DYNAMIC_SHARED, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES},
        {FACT_CLUSTER_X, CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH},
        {FACT_CLUSTER_Y, CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_HEIGHT},
        {FACT_CLUSTER_Z, CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_DEPTH},
        {FACT_LARGE_CLUSTERS, CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED},
    };
    const struct kernel *kernel = kernels_find(thread, roles->value[ROLE_FUNCTION]);
    CUfunction function = (CUfunction)roles->value[ROLE_FUNCTION];
    if (!kernel ||
        (!kernel->is_function && driver.cuKernelGetFunction(&function, (CUkernel)function)))
        return;
    int value;
    for (size_t i = 0; i < sizeof attributes / sizeof *attributes; i++) {
        if (driver.cuFuncGetAttribute(&value, attributes[i].attribute, function) == CUDA_SUCCESS)
            channel_send_note(thread, RECORD_FACT, value, attributes[i].name);
    }
    uint64_t threads = product(roles->value[ROLE_BLOCK_X],
                               product(roles->value[ROLE_BLOCK_Y], roles->value[ROLE_BLOCK_Z]));
    if (threads && threads <= INT32_MAX &&
        !driver.cuOccupancyMaxActiveBlocksPerMultiprocessor(&value, function, (int)threads,
                                                            roles->value[ROLE_SHARED]))
        channel_send_note(thread, RECORD_FACT, value, FACT_BLOCKS_PER_SM);
}

static void send_granularity(struct traced_thread *thread)
{
    CUmemAllocationProp properties = {.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                      .location.type = CU_MEM_LOCATION_TYPE_DEVICE};
    size_t granularity;
    driver.cuCtxGetDevice(&properties.location.id);
    if (!driver.cuMemGetAllocationGranularity(&granularity, &properties,
                                              CU_MEM_ALLOC_GRANULARITY_MINIMUM))
        channel_send_note(thread, RECORD_FACT, granularity, FACT_GRANULARITY);
}

static void send_protection(struct traced_thread *thread, uint64_t address, uint64_t size)
{
    FILE *maps = fopen("/proc/self/maps", "re");
    if (!maps)
        return;
    uint64_t writable_end = address;
    int protection = PROT_NONE;
    while (fgets(thread->scratch, sizeof thread->scratch, maps)) {
        char *rest;
        uint64_t start = strtoull(thread->scratch, &rest, 16);
        uint64_t end = strtoull(rest + 1, &rest, 16);
        if (start > writable_end || end <= writable_end)
            continue;
        if (rest[2] == 'w')
            writable_end = end;
        else
            protection = rest[1] == 'r' ? PROT_READ : PROT_NONE;
    }
    fclose(maps);
    if (writable_end - address >= size)
        return;
    channel_send_note(thread, RECORD_FACT, writable_end - address, FACT_WRITABLE_BYTES);
    channel_send_note(thread, RECORD_FACT, protection, FACT_PROTECTION);
}

void facts_check_parameters(struct traced_thread *thread, uint64_t list, uint32_t count)
{
    if (!channel_on_stack(list, count * sizeof(uint64_t)))
        return;
    for (uint32_t i = 0; i < count; i++) {
        if (!could_be_address(((const uint64_t *)list)[i])) {
            channel_send_note(thread, RECORD_FACT, i, FACT_BAD_PARAMETER);
            return;
        }
    }
}

void facts_send_limits(struct traced_thread *thread, const struct api *api,
                       const struct roles *roles, int code)
{
    size_t free_bytes;
    size_t total;
    if (roles->value[ROLE_FUNCTION])
        send_function_limits(thread, roles);
    if (code == CUDA_ERROR_OUT_OF_MEMORY && !driver.cuMemGetInfo(&free_bytes, &total))
        channel_send_note(thread, RECORD_FACT, free_bytes, FACT_FREE_MEMORY);
    if (api->flags & API_GRANULAR)
        send_granularity(thread);
    if (api->kind == KIND_ALLOCATE && api->memory == OBJECT_REGISTERED)
        send_protection(thread, roles->value[ROLE_ADDRESS], roles->value[ROLE_SIZE]);
}

uint64_t facts_send_global_size(struct traced_thread *thread, const struct api *api,
                                const void *parameters)
{
    CUdeviceptr address;
    size_t size = 0;
    if (api_is(api, "cuModuleGetGlobal")) {
        const cuModuleGetGlobal_v2_params *asked = parameters;
        driver.cuModuleGetGlobal(&address, &size, asked->hmod, asked->name);
    } else if (api_is(api, "cuLibraryGetGlobal")) {
        const cuLibraryGetGlobal_params *asked = parameters;
        driver.cuLibraryGetGlobal(&address, &size, asked->library, asked->name);
    } else {
        const cuLibraryGetManaged_params *asked = parameters;
        driver.cuLibraryGetManaged(&address, &size, asked->library, asked->name);
    }
    channel_send_note(thread, RECORD_FACT, size, FACT_SIZE);
    return size;
}
