#include "replay/worker/machine.h"

#include <string.h>

#include "base/numbers.h"

static void start_driver(struct present_devices *present)
{
    const char *problem = driver_load();
    if (problem)
        die(STATUS_CANNOT, "a replay needs a GPU, but %s", problem);

    int result = driver_start(&present->count);
    if (result)
        die(STATUS_CANNOT,
            "a replay needs a GPU, but the driver found none (%s). Check nvidia-smi and "
            "CUDA_VISIBLE_DEVICES",
            api_result_name(DOMAIN_DRIVER, result));
    present->count = (int)smaller(present->count, MOST_DEVICES);
    for (int here = 0; here < present->count; here++)
        driver.cuDeviceGetName(present->names[here], sizeof present->names[here], here);
}

static void note_moved_devices(const struct device_map *map, struct progress *progress)
{
    for (int ordinal = 0; ordinal < MOST_DEVICES; ordinal++) {
        progress->device_here[ordinal] = map->here[ordinal];
        if (map->here[ordinal] != ordinal)
            progress->moved_devices |= map->recorded.used & device_bit(ordinal);
    }
}

static void compare_gpus(const struct worker *worker, const struct present_devices *present)
{
    struct progress *progress = worker->exchange.progress;
    const struct device_map *map = &worker->devices;
    EACH (device, trace_devices(worker->trace)) {
        if (device->process != worker->job.process ||
            !(map->recorded.used & device_bit(device->ordinal)))
            continue;
        const char *name = present->names[device_here(map, device->ordinal)];
        if (strcmp(device->name, name) == 0)
            continue;
        progress->is_other_gpu = true;
        progress->other_gpu.recorded = device->ordinal;
        snprintf(progress->other_gpu.name, sizeof progress->other_gpu.name, "%s", name);
        return;
    }
}

void machine_start(struct worker *worker)
{
    struct progress *progress = worker->exchange.progress;
    struct present_devices present = {0};
    start_driver(&present);
    if (!device_map_make(&worker->devices, worker->trace, worker->job.process, &present))
        die(STATUS_CANNOT,
            "the recorded process used %d GPUs, and this machine has %d. Use one with more, or "
            "check CUDA_VISIBLE_DEVICES",
            __builtin_popcountll(worker->devices.recorded.used), present.count);
    note_moved_devices(&worker->devices, progress);
    compare_gpus(worker, &present);
    driver.cuDriverGetVersion(&progress->driver_version);
    EACH (process, trace_processes(worker->trace))
        progress->is_other_driver |= process->id == worker->job.process &&
                                     process->driver_version != progress->driver_version;
}
