#include "tools/cutrace/formats/json.h"

#include <inttypes.h>
#include <time.h>

#include "analysis/explain/fingerprint.h"
#include "analysis/model/blockers.h"
#include "analysis/model/collectives.h"
#include "analysis/model/failures.h"
#include "analysis/model/parameters.h"
#include "analysis/model/work.h"
#include "analysis/summary/origin.h"
#include "base/numbers.h"
#include "schema/api/transfer.h"
#include "tools/cutrace/formats/cuts.h"
#include "tools/cutrace/formats/traceback.h"
#include "tools/cutrace/formats/work.h"

cJSON *json_text_or_null(const char *text)
{
    return value_from_text(text && *text ? text : NULL);
}

cJSON *json_hash(uint64_t hash)
{
    char digits[17];
    snprintf(digits, sizeof digits, "%016" PRIx64, hash);
    return value_from_text(digits);
}

static cJSON *json_location(const struct frame *frame)
{
    if (!frame)
        return cJSON_CreateNull();
    cJSON *object = cJSON_CreateObject();
    value_add(object, "file", value_from_text(path_base(frame->path)));
    value_add(object, "line", value_from_signed(frame->line));
    value_add(object, "function", json_text_or_null(frame->function));
    value_add(object, "path", value_from_text(frame->path));
    return object;
}

static cJSON *json_collective(struct trace *trace, const struct collective *collective)
{
    const struct communicator *own = trace_communicator(trace, collective);
    enum collective_kind kind = collective->kind;
    cJSON *object = cJSON_CreateObject();
    value_add(object, "communicator", json_hash(communicator_key(own)));
    value_add(object, "rank", value_from_signed(own->rank));
    value_add(object, "size", value_from_signed(own->size));
    value_add(object, "sequence", value_from_signed(collective->sequence));
    value_add(object, "state", value_from_text(collective_state_name(collective->state)));
    if (collective->result)
        value_add(object, "error", value_from_text(collective_result_name(collective->result)));
    if (collective_sets_up(kind))
        return object;
    value_add(object, "count", value_from_unsigned(collective->count));
    value_add(object, "type", value_from_text(collective_type_name(collective->type)));
    if (collective_reduces(kind))
        value_add(object, "reduction",
                  value_from_text(collective_reduction_name(collective->reduction)));
    if (collective_has_root(kind) || collective_has_peer(kind))
        value_add(object, collective_has_root(kind) ? "root" : "peer",
                  value_from_signed(collective->peer));
    if (kind != COLLECTIVE_RECEIVE)
        value_add(object, "sendbuff", value_from_address(collective->source));
    if (kind != COLLECTIVE_SEND)
        value_add(object, "recvbuff", value_from_address(collective->target));
    value_add(object, "stream", value_from_address(collective->stream));
    return object;
}

cJSON *json_arguments(struct trace *trace, const struct call *call)
{
    struct collective collective;
    return collective_of(trace, call, &collective)
               ? json_collective(trace, &collective)
               : cJSON_CreateObjectReference(trace_arguments(trace, call)->child);
}

cJSON *json_call(struct trace *trace, const struct call *call)
{
    if (!call->id)
        return cJSON_CreateNull();
    cJSON *object = cJSON_CreateObject();
    value_add(object, "id", value_from_signed(call->id));
    value_add(object, "api", value_from_text(call->api->name));
    value_add(
        object, "variant",
        value_from_text(call->api->flags & API_COLLECTIVE ? call->api->name : call->api->symbol));
    value_add(object, "code", call->returned ? value_from_signed(call->code) : cJSON_CreateNull());
    value_add(object, "error",
              value_from_text(call->code ? api_result_name(call->api->domain, call->code) : NULL));
    value_add(object, "kernel", json_text_or_null(trace_kernel_name(trace, call->kernel)));
    value_add(object, "operator", json_text_or_null(trace_operation(trace, call).name));
    value_add(object, "process", value_from_signed(call->process));
    value_add(object, "location", json_location(trace_location(trace, call)));
    return object;
}

cJSON *json_full_call(struct trace *trace, const struct call *call)
{
    cJSON *object = json_call(trace, call);
    value_add(object, "parent",
              call->parent ? value_from_signed(call->parent) : cJSON_CreateNull());
    value_add(object, "thread", value_from_signed(call->thread));
    value_add(object, "start", value_from_signed(call->start));
    value_add(object, "duration",
              call->returned ? value_from_signed(call->duration) : cJSON_CreateNull());
    value_add(object, "args", json_arguments(trace, call));
    value_add(object, "parameters", launch_parameters_json(trace, call));
    return object;
}

static void replace_with_text(cJSON *row, const char *key)
{
    const cJSON *value = cJSON_GetObjectItemCaseSensitive(row, key);
    char *text = cJSON_IsNull(value) ? NULL : cJSON_PrintUnformatted(value);
    cJSON_DeleteItemFromObjectCaseSensitive(row, key);
    value_add(row, key, text ? cJSON_CreateString(text) : cJSON_CreateNull());
    free(text);
}

static void flatten(cJSON *row)
{
    cJSON_DeleteItemFromObjectCaseSensitive(row, "location");
    replace_with_text(row, "args");
    replace_with_text(row, "parameters");
}

static void add_outcome(cJSON *row, struct trace *trace, const struct call *call)
{
    enum work_kind direction;
    value_add(row, "actual_direction",
              value_from_text(work_direction(trace, call, &direction) ? work_kind_name(direction)
                                                                      : NULL));
    bool is_work =
        KIND_BIT(api_real_kind(call->api)) & KINDS_OF_WORK || call->api->flags & API_COLLECTIVE;
    value_add(row, "captured",
              is_work ? cJSON_CreateBool(work_captured_into(trace, call) != 0)
                      : cJSON_CreateNull());
    bool is_judged = call->code && !call->parent;
    value_add(row, "verdict",
              value_from_text(is_judged ? verdict_name(failure_judge(trace, call)) : NULL));
}

cJSON *json_row(struct trace *trace, const struct call *call, bool flat)
{
    cJSON *object = json_full_call(trace, call);
    if (flat)
        flatten(object);
    const struct frame *location = trace_location(trace, call);
    value_add(object, "file", value_from_text(location ? path_base(location->path) : NULL));
    value_add(object, "line", location ? value_from_signed(location->line) : cJSON_CreateNull());
    value_add(object, "function", json_text_or_null(location ? location->function : NULL));
    struct transfer transfer;
    bool moves = transfer_as_made(&transfer, call->api, trace_arguments(trace, call));
    value_add(object, "direction", value_from_text(moves ? transfer_direction(&transfer) : NULL));
    value_add(object, "bytes",
              moves ? value_from_unsigned(region_bytes(&transfer.dst.region)) : cJSON_CreateNull());
    add_outcome(object, trace, call);
    return object;
}

void json_add_explanation(cJSON *object, struct trace *trace, const struct diagnosis *diagnosis)
{
    value_add(object, "kind", value_from_text(diagnosis->kind));
    value_add(object, "message",
              value_from_text(diagnosis->kind ? text_string(&diagnosis->message) : "No failure."));
    cJSON *related = cJSON_AddArrayToObject(object, "related");
    for (size_t i = 0; i < diagnosis->related_count; i++) {
        cJSON *call = json_call(trace, &diagnosis->related[i].call);
        value_add(call, "role", value_from_text(diagnosis->related[i].role));
        if (diagnosis->related[i].is_after)
            value_add(call, "after", cJSON_CreateTrue());
        cJSON_AddItemToArray(related, call);
    }
    cJSON *details = cJSON_AddArrayToObject(object, "details");
    EACH (detail, &diagnosis->details)
        cJSON_AddItemToArray(details, value_from_text(*detail));
    value_add(object, "driver", json_text_or_null(diagnosis->driver.data));
    value_add(object, "fix", json_text_or_null(diagnosis->fix.data));
    value_add(object, "fingerprint",
              diagnosis->kind ? json_hash(fingerprint_of(trace, diagnosis)) : cJSON_CreateNull());
    traceback_add_json(object, trace, &diagnosis->call, diagnosis->call.start);
    work_add_json_suspects(object, trace, diagnosis);
}

cJSON *json_findings(struct trace *trace, const diagnosis_list *findings)
{
    cJSON *list = cJSON_CreateArray();
    EACH (finding, findings) {
        cJSON *entry = json_call(trace, &finding->call);
        json_add_explanation(entry, trace, finding);
        value_add(entry, "check", value_from_text(finding->check));
        value_add(entry, "count", value_from_unsigned(finding->count));
        cJSON_AddItemToArray(list, entry);
    }
    return list;
}

cJSON *json_diagnosis(struct trace *trace, const struct diagnosis *diagnosis)
{
    cJSON *object = cJSON_CreateObject();
    value_add(object, "failure", json_call(trace, &diagnosis->call));
    json_add_explanation(object, trace, diagnosis);
    return object;
}

cJSON *json_blockers(struct trace *trace, int64_t process, int64_t until)
{
    cJSON *list = cJSON_CreateArray();
    blocker_list blockers = blockers_find(trace, process, until);
    EACH (blocker, &blockers) {
        cJSON *call = json_call(trace, &blocker->call);
        value_add(call, "reason", value_from_text(blocker->reason));
        cJSON_AddItemToArray(list, call);
    }
    free(blockers.items);
    return list;
}

static void add_rank(cJSON *object, struct job_rank place)
{
    value_add(object, "rank", place.size ? value_from_signed(place.rank) : cJSON_CreateNull());
    value_add(object, "ranks", place.size ? value_from_signed(place.size) : cJSON_CreateNull());
}

static cJSON *json_process(struct trace *trace, const struct process *process)
{
    cJSON *object = cJSON_CreateObject();
    value_add(object, "id", value_from_signed(process->id));
    value_add(object, "pid", value_from_signed(process->pid));
    value_add(object, "command", value_from_text(process->command));
    value_add(object, "calls", value_from_signed(process->calls));
    value_add(object, "driver_version", value_from_signed(process->driver_version));
    value_add(object, "cupti_version", value_from_signed(process->cupti_version));
    add_rank(object, trace_rank(trace, process->id));
    value_add(object, "dropped", cuts_json_process(trace, process->id));
    cJSON *devices = cJSON_AddArrayToObject(object, "devices");
    EACH (device, trace_devices(trace)) {
        if (device->process != process->id)
            continue;
        cJSON *entry = value_append_object(devices);
        value_add(entry, "name", value_from_text(device->name));
        value_add(entry, "memory", value_from_unsigned(device->memory));
        value_add(entry, "uuid", json_text_or_null(device->uuid));
    }
    return object;
}

static cJSON *number_or_null(struct trace *trace, const char *key)
{
    return *trace_text(trace, key) ? value_from_signed(trace_number(trace, key))
                                   : cJSON_CreateNull();
}

void json_add_ending(cJSON *object, struct trace *trace)
{
    value_add(object, "exit_status", number_or_null(trace, "exit status"));
    value_add(object, "signal", number_or_null(trace, "signal"));
    value_add(object, "complete", cJSON_CreateBool(trace_number(trace, "complete") != 0));
    cJSON *list = cJSON_AddArrayToObject(object, "warnings");
    string_list warnings = trace_warnings(trace);
    EACH (warning, &warnings)
        cJSON_AddItemToArray(list, value_from_text(*warning));
    free(warnings.items);
}

// As in 2025-01-31T23:59:59.250Z. A number of nanoseconds would be beyond 2^53.
static cJSON *json_start(struct trace *trace)
{
    int64_t started = trace_number(trace, "started");
    time_t seconds = started / SECOND;
    struct tm parts;
    char date[32];
    if (started <= 0 || !gmtime_r(&seconds, &parts) ||
        !strftime(date, sizeof date, "%FT%T", &parts))
        return cJSON_CreateNull();
    char *text = format_string("%s.%03dZ", date, (int)(started % SECOND / MILLISECOND));
    cJSON *value = value_from_text(text);
    free(text);
    return value;
}

static cJSON *json_labels(struct trace *trace)
{
    run_label_list labels = trace_labels(trace);
    cJSON *object = labels.count ? cJSON_CreateObject() : cJSON_CreateNull();
    EACH (label, &labels) {
        cJSON *key = value_from_text(label->key); // which is then valid UTF-8
        cJSON_AddItemToObject(object, key->valuestring, value_from_text(label->value));
        cJSON_Delete(key);
    }
    free(labels.items);
    return object;
}

static cJSON *json_gpus(struct trace *trace, int64_t process)
{
    string_list uuids = origin_gpus(trace, process);
    cJSON *list = uuids.count ? cJSON_CreateArray() : cJSON_CreateNull();
    EACH (uuid, &uuids)
        cJSON_AddItemToArray(list, value_from_text(*uuid));
    free(uuids.items);
    return list;
}

static void add_origin(cJSON *object, struct trace *trace, int64_t process)
{
    value_add(object, "trace", value_from_text(trace_path(trace)));
    value_add(object, "started", json_start(trace));
    value_add(object, "job_id", json_text_or_null(trace_text(trace, "job")));
    add_rank(object, origin_rank(trace, process));
    value_add(object, "gpu_uuids", json_gpus(trace, process));
    value_add(object, "driver_build", json_text_or_null(trace_text(trace, "driver build")));
    value_add(object, "labels", json_labels(trace));
}

cJSON *json_info(struct trace *trace, int64_t process)
{
    struct trace_totals totals = trace_totals(trace);
    cJSON *blockers = json_blockers(trace, 0, 0);
    cJSON *object = cJSON_CreateObject();
    add_origin(object, trace, process);
    value_add(object, "command", value_from_text(trace_text(trace, "command")));
    value_add(object, "host", json_text_or_null(trace_text(trace, "host")));
    value_add(object, "cutrace_version", value_from_text(trace_text(trace, "cutrace version")));
    value_add(object, "duration", number_or_null(trace, "duration"));
    json_add_ending(object, trace);
    value_add(object, "calls", value_from_signed(totals.calls));
    value_add(object, "nested_calls", value_from_signed(totals.all_calls - totals.calls));
    value_add(object, "threads", value_from_signed(totals.threads));
    value_add(object, "kernels", value_from_signed(totals.kernels));
    value_add(object, "stored_bytes", value_from_signed(totals.stored_bytes));
    value_add(object, "snapshots", cuts_json_cost(trace));
    value_add(object, "replayable", cJSON_CreateBool(!blockers->child));
    value_add(object, "unsupported", blockers);
    cJSON *processes = cJSON_AddArrayToObject(object, "processes");
    EACH (each, trace_processes(trace))
        cJSON_AddItemToArray(processes, json_process(trace, each));
    return object;
}

void json_write(FILE *stream, cJSON *value)
{
    char *text = cJSON_PrintUnformatted(value);
    fputs(text, stream);
    free(text);
    cJSON_Delete(value);
}

void json_print(cJSON *value)
{
    char *text = cJSON_Print(value);
    puts(text);
    free(text);
    cJSON_Delete(value);
}
