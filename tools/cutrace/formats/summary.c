#include "tools/cutrace/formats/summary.h"

#include "analysis/summary/collective_use.h"
#include "analysis/summary/memory_use.h"
#include "analysis/summary/statistics.h"
#include "tools/cutrace/formats/json.h"
#include "tools/cutrace/formats/ranks.h"

enum { MOST_LEAKS = 100 };

static cJSON *describe_times(const struct distribution *times)
{
    if (!times->count)
        return cJSON_CreateNull();
    cJSON *object = cJSON_CreateObject();
    value_add(object, "count", value_from_unsigned(times->count));
    value_add(object, "total", value_from_unsigned(times->total));
    value_add(object, "min", value_from_unsigned(times->least));
    value_add(object, "p50", value_from_unsigned(distribution_percentile(times, 50)));
    value_add(object, "p90", value_from_unsigned(distribution_percentile(times, 90)));
    value_add(object, "p99", value_from_unsigned(distribution_percentile(times, 99)));
    value_add(object, "max", value_from_unsigned(times->most));
    return object;
}

static cJSON *describe_tallies(const tally_list *tallies, bool kernels)
{
    cJSON *list = cJSON_CreateArray();
    EACH (tally, tallies) {
        cJSON *object = value_append_object(list);
        value_add(object, kernels ? "kernel" : "api", value_from_text(tally->name));
        value_add(object, "calls", value_from_unsigned(tally->calls));
        value_add(object, "failed", value_from_unsigned(tally->failed));
        value_add(object, "time", describe_times(&tally->time));
        value_add(object, "startup", value_from_unsigned(tally->startup));
        value_add(object, "steady_time", describe_times(&tally->steady_time));
        if (!kernels)
            continue;
        value_add(object, "captured", value_from_unsigned(tally->captured));
        value_add(object, "runs", value_from_unsigned(tally->runs));
        value_add(object, "graph_runs", value_from_unsigned(tally->graph_runs));
        value_add(object, "gpu_time", describe_times(&tally->gpu_time));
    }
    return list;
}

static cJSON *describe_errors(const error_list *errors, bool rules)
{
    cJSON *list = cJSON_CreateArray();
    EACH (error, errors) {
        cJSON *object = value_append_object(list);
        if (!rules)
            value_add(object, "code", value_from_signed(error->code));
        value_add(object, rules ? "kind" : "error", value_from_text(error->name));
        value_add(object, "calls",
                  value_from_unsigned(error->unhandled + error->handled + error->routine));
        value_add(object, "unhandled", value_from_unsigned(error->unhandled));
        value_add(object, "handled", value_from_unsigned(error->handled));
        if (!rules)
            value_add(object, "routine", value_from_unsigned(error->routine));
    }
    return list;
}

static void add_error_totals(cJSON *object, const error_list *codes)
{
    struct error_tally all = {0};
    EACH (error, codes) {
        all.unhandled += error->unhandled;
        all.handled += error->handled;
        all.routine += error->routine;
    }
    value_add(object, "unhandled", value_from_unsigned(all.unhandled));
    value_add(object, "handled", value_from_unsigned(all.handled));
    value_add(object, "routine", value_from_unsigned(all.routine));
}

static cJSON *describe_startup(const struct startup *startup)
{
    const uint64_t *times = startup->times;
    cJSON *object = cJSON_CreateObject();
    value_add(object, "total", value_from_unsigned(startup_total(startup)));
    value_add(object, "init",
              startup->lacks_init ? cJSON_CreateNull() : value_from_unsigned(times[STARTUP_INIT]));
    value_add(object, "contexts", value_from_unsigned(times[STARTUP_CONTEXT]));
    value_add(object, "modules", value_from_unsigned(times[STARTUP_MODULES]));
    value_add(object, "first_launches", value_from_unsigned(times[STARTUP_FIRST_LAUNCH]));
    return object;
}

static void add_statistics(cJSON *summary, struct trace *trace, int64_t process)
{
    static const char *const directions[WORK_KINDS] = {
        [WORK_HOST_TO_DEVICE] = "host_to_device",
        [WORK_DEVICE_TO_HOST] = "device_to_host",
        [WORK_DEVICE_TO_DEVICE] = "device_to_device",
        [WORK_HOST_TO_HOST] = "host_to_host",
        [WORK_MEMSET] = "memset",
    };
    struct statistics statistics = statistics_gather(trace, process, diagnose_kind);
    value_add(summary, "startup", describe_startup(&statistics.startup));
    value_add(summary, "by_api", describe_tallies(&statistics.apis, false));
    value_add(summary, "by_kernel", describe_tallies(&statistics.kernels, true));
    cJSON *graphs = cJSON_AddObjectToObject(summary, "graphs");
    value_add(graphs, "launches", value_from_unsigned(statistics.graph_launches));
    value_add(graphs, "incomplete", value_from_unsigned(statistics.incomplete_graph_launches));
    cJSON *errors = cJSON_AddObjectToObject(summary, "errors");
    add_error_totals(errors, &statistics.codes);
    value_add(errors, "by_code", describe_errors(&statistics.codes, false));
    value_add(errors, "by_rule", describe_errors(&statistics.rules, true));
    cJSON *bytes = cJSON_AddObjectToObject(summary, "bytes");
    for (enum work_kind kind = WORK_HOST_TO_DEVICE; kind < WORK_KINDS; kind++)
        value_add(bytes, directions[kind], value_from_unsigned(statistics.bytes[kind]));
    statistics_free(&statistics);
}

static cJSON *describe_memory(struct trace *trace, const struct memory_use *use)
{
    struct call call = {0};
    trace_call(trace, use->peak.call, &call);
    cJSON *object = cJSON_CreateObject();
    value_add(object, "peak", value_from_unsigned(use->peak.device));
    value_add(object, "peak_time", value_from_signed(use->peak.time));
    value_add(object, "peak_call", json_call(trace, &call));
    value_add(object, "pinned_peak", value_from_unsigned(use->pinned_peak));
    cJSON *timeline = cJSON_AddArrayToObject(object, "timeline");
    EACH (level, &use->levels) {
        cJSON *point = value_append_object(timeline);
        value_add(point, "time", value_from_signed(level->time));
        value_add(point, "device", value_from_unsigned(level->device));
        value_add(point, "pinned", value_from_unsigned(level->pinned));
    }
    return object;
}

static cJSON *describe_leaks(struct trace *trace, const struct memory_use *use)
{
    cJSON *object = cJSON_CreateObject();
    value_add(object, "count", value_from_unsigned(use->leaked_count));
    value_add(object, "bytes", value_from_unsigned(use->leaked_bytes));
    cJSON *lines = cJSON_AddArrayToObject(object, "by_line");
    for (size_t i = 0; i < use->leaks.count && i < MOST_LEAKS; i++) {
        const struct leak *leak = &use->leaks.items[i];
        cJSON *line = value_append_object(lines);
        value_add(line, "call", json_call(trace, &leak->first));
        value_add(line, "memory", value_from_text(object_kind_name(leak->kind)));
        value_add(line, "count", value_from_unsigned(leak->count));
        value_add(line, "bytes", value_from_unsigned(leak->bytes));
    }
    return object;
}

static cJSON *describe_collectives(struct trace *trace, int64_t process)
{
    struct collective_use use = collective_use_gather(trace, process);
    cJSON *list = cJSON_CreateArray();
    for (enum collective_kind kind = 0; kind < LENGTH(use.kinds); kind++) {
        const struct collective_tally *tally = &use.kinds[kind];
        if (!tally->calls)
            continue;
        cJSON *object = value_append_object(list);
        value_add(object, "operation", value_from_text(collective_name(kind)));
        value_add(object, "calls", value_from_unsigned(tally->calls));
        for (enum collective_state state = 0; state < COLLECTIVE_STATES; state++)
            value_add(object, collective_state_name(state),
                      value_from_unsigned(tally->states[state]));
        value_add(object, "bytes_sent", value_from_unsigned(tally->bytes_sent));
        value_add(object, "bytes_received", value_from_unsigned(tally->bytes_received));
    }
    return list;
}

cJSON *summary_json(struct trace *trace, int64_t process)
{
    cJSON *summary = json_info(trace, process);
    add_statistics(summary, trace, process);
    value_add(summary, "collectives", describe_collectives(trace, process));
    struct memory_use use = memory_use_gather(trace, process);
    value_add(summary, "memory", describe_memory(trace, &use));
    value_add(summary, "never_freed", describe_leaks(trace, &use));
    memory_use_free(&use);
    return summary;
}

// NULL unless the trace's ranks parted at a call, such as a collective that never finished.
static cJSON *describe_parting(struct trace *trace, const struct diagnosis *diagnosis)
{
    static const char *const keys[] = {"kind",   "message", "related",    "details",
                                       "driver", "fix",     "fingerprint"};
    struct job_ranks job = {0};
    job_add(&job, trace);
    job_match(&job);
    struct ranks_report ranks = ranks_report_make(&job);
    cJSON *failure = NULL;
    if (ranks.kind && ranks.calls->child) {
        cJSON *explained = json_diagnosis(trace, diagnosis);
        ranks_report_add_json(&ranks, explained);
        failure = cJSON_DetachItemFromObjectCaseSensitive(explained, "failure");
        for (size_t i = 0; i < LENGTH(keys); i++)
            value_add(failure, keys[i],
                      cJSON_DetachItemFromObjectCaseSensitive(explained, keys[i]));
        cJSON_Delete(explained);
    }
    ranks_report_free(&ranks);
    job_free(&job);
    return failure;
}

cJSON *summary_failure(struct trace *trace, int64_t process, const struct diagnosis *diagnosis)
{
    cJSON *failure = process ? NULL : describe_parting(trace, diagnosis);
    if (failure)
        return failure;
    failure = json_call(trace, &diagnosis->call);
    if (diagnosis->kind)
        json_add_explanation(failure, trace, diagnosis);
    return failure;
}

cJSON *summary_line(struct trace *trace, int64_t process, const struct diagnosis *diagnosis)
{
    cJSON *object = cJSON_CreateObject();
    value_add(object, "version", value_from_signed(EXPORT_VERSION));
    value_add(object, "summary", summary_json(trace, process));
    value_add(object, "failure", summary_failure(trace, process, diagnosis));
    return object;
}
