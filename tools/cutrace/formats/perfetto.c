#include "tools/cutrace/formats/perfetto.h"

#include <inttypes.h>
#include <string.h>

#include "analysis/model/collectives.h"
#include "analysis/summary/memory_use.h"
#include "base/map.h"
#include "base/numbers.h"
#include "tools/cutrace/formats/json.h"
#include "tools/cutrace/formats/plain.h"

// Streams and NVTX domains are shown as threads, with ids above any that Linux gives.
enum { FIRST_DOMAIN_TRACK = 1 << 23, FIRST_STREAM_TRACK = 1 << 24, FIRST_NCCL_TRACK = 1 << 25 };

struct timeline {
    FILE *stream;
    struct trace *trace;
    int64_t process;
    const struct diagnosis *diagnosis;
    int64_t offset; // of the trace's times
    int64_t end;
    struct map taken_pids;
    struct map pids; // by process
    struct map domain_tracks;
    uint64_t events;
    int64_t arrows;
};

struct track {
    int64_t process;
    int64_t tid;
};

static cJSON *microseconds(int64_t nanoseconds)
{
    char digits[32];
    nanoseconds = nanoseconds > 0 ? nanoseconds : 0;
    snprintf(digits, sizeof digits, "%" PRId64 ".%03d", nanoseconds / 1000,
             (int)(nanoseconds % 1000));
    return cJSON_CreateRaw(digits);
}

static cJSON *begin_event(const struct timeline *timeline, const char *phase, const char *category,
                          const char *name, struct track track, int64_t time)
{
    cJSON *event = cJSON_CreateObject();
    value_add(event, "ph", value_from_text(phase));
    value_add(event, "cat", value_from_text(category));
    value_add(event, "name", value_from_text(name));
    value_add(event, "pid", value_from_unsigned(map_get(&timeline->pids, track.process)));
    value_add(event, "tid", value_from_signed(track.tid));
    value_add(event, "ts", microseconds(time + timeline->offset));
    return event;
}

static void put_event(struct timeline *timeline, cJSON *event)
{
    fputs(timeline->events++ ? ",\n" : "\n", timeline->stream);
    json_write(timeline->stream, event);
}

static void put_name(struct timeline *timeline, const char *what, struct track track,
                     const char *name)
{
    cJSON *event = begin_event(timeline, "M", "__metadata", what, track, 0);
    value_add(cJSON_AddObjectToObject(event, "args"), "name", value_from_text(name));
    put_event(timeline, event);
}

static struct track track_of(const struct timeline *timeline, const struct call *call)
{
    return (struct track){call->process, trace_thread(timeline->trace, call->thread)->tid};
}

// An arrow's ends lie just inside their slices, which is how a viewer knows those.
static void put_arrow(struct timeline *timeline, const char *category, const char *name,
                      const struct call *from, struct track to, int64_t arrival)
{
    cJSON *tail =
        begin_event(timeline, "s", category, name, track_of(timeline, from), from->start + 1);
    cJSON *head = begin_event(timeline, "f", category, name, to, arrival + 1);
    value_add(tail, "id", value_from_signed(++timeline->arrows));
    value_add(head, "id", value_from_signed(timeline->arrows));
    value_add(head, "bp", value_from_text("e"));
    put_event(timeline, tail);
    put_event(timeline, head);
}

static cJSON *describe_call(const struct timeline *timeline, const struct call *call)
{
    struct trace *trace = timeline->trace;
    cJSON *details = cJSON_CreateObject();
    value_add(details, "call", value_from_signed(call->id));
    if (call->code || !call->returned)
        value_add(details, "error",
                  value_from_text(call->returned ? api_result_name(call->api->domain, call->code)
                                                 : "never returned"));
    if (call->kernel)
        value_add(details, "kernel", value_from_text(trace_kernel_name(trace, call->kernel)));
    const struct frame *location = call->parent ? NULL : trace_location(trace, call);
    if (location) {
        struct text place = {0};
        plain_add_frame(&place, location);
        value_add(details, "location", value_from_text(place.data));
        text_free(&place);
    }
    value_add(details, "args", json_arguments(trace, call));
    return details;
}

static void put_calls(struct timeline *timeline)
{
    struct trace *trace = timeline->trace;
    struct map named = {0};
    struct cursor *cursor = trace_select(trace, (struct call_filter){.process = timeline->process});
    for (struct call call; !ferror(timeline->stream) && cursor_next(cursor, &call);) {
        struct track track = track_of(timeline, &call);
        if (!map_get(&named, call.thread))
            put_name(timeline, "thread_name", track, trace_thread(trace, call.thread)->name);
        map_set(&named, call.thread, true);
        cJSON *event = begin_event(timeline, "X",
                                   call.api->flags & API_COLLECTIVE    ? "nccl"
                                   : call.api->domain == DOMAIN_DRIVER ? "driver"
                                                                       : "runtime",
                                   call.api->name, track, call.start);
        value_add(event, "dur",
                  microseconds(call.returned ? call.duration : timeline->end - call.start));
        if (call.id == timeline->diagnosis->call.id)
            value_add(event, "cname", value_from_text("terrible"));
        value_add(event, "args", describe_call(timeline, &call));
        put_event(timeline, event);
        trace_trim(trace);
    }
    cursor_close(cursor);
    map_free(&named, NULL);
}

// Pushes nest only within their domain, so each but the default one has a track beside the
// thread's.
static struct track track_of_range(struct timeline *timeline, const struct nvtx_range *range)
{
    if (!*range->domain || range->kind == RANGE_KIND_STARTED)
        return (struct track){range->process, range->tid};
    uint64_t key = hash_bytes(range->domain, strlen(range->domain),
                              (uint64_t)range->process << 32 ^ (uint64_t)range->tid);
    struct track track = {range->process, (int64_t)map_get(&timeline->domain_tracks, key)};
    if (!track.tid) {
        track.tid = FIRST_DOMAIN_TRACK + (int64_t)timeline->domain_tracks.count;
        map_set(&timeline->domain_tracks, key, track.tid);
        char *name = format_string("NVTX %s, thread %" PRId64, range->domain, range->tid);
        put_name(timeline, "thread_name", track, name);
        free(name);
    }
    return track;
}

static void put_range(struct timeline *timeline, const struct nvtx_range *range)
{
    struct track track = track_of_range(timeline, range);
    int64_t end = range->ended ? range->start + range->duration : timeline->end;
    bool nests = range->kind == RANGE_KIND_PUSHED;
    const char *phase = range->kind == RANGE_KIND_MARK ? "i" : nests ? "X" : "b";
    cJSON *event = begin_event(timeline, phase, "nvtx", range->name, track, range->start);
    cJSON *details = cJSON_AddObjectToObject(event, "args");
    if (*range->domain)
        value_add(details, "domain", value_from_text(range->domain));
    if (!range->ended)
        value_add(details, "ended", cJSON_CreateFalse());
    if (range->kind == RANGE_KIND_MARK) {
        value_add(event, "s", value_from_text("t"));
    } else if (nests) {
        value_add(event, "dur", microseconds(end - range->start));
    } else {
        value_add(cJSON_AddObjectToObject(event, "id2"), "local", value_from_address(range->id));
        put_event(timeline, event);
        event = begin_event(timeline, "e", "nvtx", range->name, track, end);
        value_add(cJSON_AddObjectToObject(event, "id2"), "local", value_from_address(range->id));
    }
    put_event(timeline, event);
}

static void put_ranges(struct timeline *timeline)
{
    struct cursor *cursor = trace_select_ranges(timeline->trace, timeline->process);
    for (struct nvtx_range range; !ferror(timeline->stream) && cursor_next_range(cursor, &range);)
        put_range(timeline, &range);
    cursor_close(cursor);
}

// Work in one stream can overlap, as a graph's does, and slices on one track must not. So a stream
// has as many rows as it needs.
struct stream_rows {
    struct gpu_work latest;
    int64_t first_tid;
    id_list ends;
};

static struct track choose_row(struct timeline *timeline, struct stream_rows *rows,
                               const struct gpu_work *work)
{
    if (work->process != rows->latest.process || work->device != rows->latest.device ||
        work->stream != rows->latest.stream) {
        rows->first_tid += (int64_t)rows->ends.count;
        rows->ends.count = 0;
    }
    rows->latest = *work;
    size_t row = 0;
    while (row < rows->ends.count && rows->ends.items[row] > work->start)
        row++;
    struct track track = {work->process, rows->first_tid + (int64_t)row};
    if (row == rows->ends.count) {
        PUSH(&rows->ends, 0);
        char *name = format_string("GPU %" PRId64 ", stream %" PRId64 "%s", work->device,
                                   work->stream, row ? ", overlapping" : "");
        put_name(timeline, "thread_name", track, name);
        free(name);
    }
    rows->ends.items[row] = work->start + work->duration;
    return track;
}

static void put_work(struct timeline *timeline, struct track track, const struct gpu_work *work)
{
    const char *name = work->kernel ? trace_kernel_name(timeline->trace, work->kernel)
                                    : work_kind_name(work->kind);
    cJSON *event = begin_event(timeline, "X", "gpu", name, track, work->start);
    value_add(event, "dur", microseconds(work->duration));
    cJSON *details = cJSON_AddObjectToObject(event, "args");
    if (work->call)
        value_add(details, "call", value_from_signed(work->call));
    if (work->bytes)
        value_add(details, "bytes", value_from_unsigned(work->bytes));
    put_event(timeline, event);
    struct call call;
    if (trace_call(timeline->trace, work->call, &call) && call.start < work->start)
        put_arrow(timeline, "gpu", "issued", &call, track, work->start);
}

static void put_streams(struct timeline *timeline)
{
    struct stream_rows rows = {.first_tid = FIRST_STREAM_TRACK};
    struct cursor *cursor = trace_select_work(timeline->trace, timeline->process);
    for (struct gpu_work work; !ferror(timeline->stream) && cursor_next_work(cursor, &work);)
        put_work(timeline, choose_row(timeline, &rows, &work), &work);
    cursor_close(cursor);
    free(rows.ends.items);
}

struct collective_row {
    int64_t tid, end;
};

// Each communicator has a track for each stream. A slice starts at the call, or where the one
// before it ends, and lasts until the collector saw it finished.
static void put_collectives(struct timeline *timeline)
{
    struct trace *trace = timeline->trace;
    struct map rows = {0};
    struct call call;
    struct cursor *cursor = trace_select_collectives(trace, timeline->process);
    for (struct collective each; cursor_next_collective(cursor, &each); trace_trim(trace)) {
        if (each.state >= COLLECTIVE_CAPTURED || !trace_call(trace, each.call, &call))
            continue;
        uint64_t key = hash_word(each.stream, each.communicator);
        struct collective_row *row = map_get_pointer(&rows, key);
        bool is_new = !row;
        if (is_new) {
            row = allocate(sizeof *row);
            row->tid = FIRST_NCCL_TRACK + (int64_t)rows.count;
            map_set_pointer(&rows, key, row);
        }
        struct track track = {call.process, row->tid};
        struct text name = {0};
        text_add(&name, "NCCL %016" PRIx64 ", stream 0x%" PRIx64,
                 communicator_key(trace_communicator(trace, &each)), each.stream);
        if (is_new)
            put_name(timeline, "thread_name", track, name.data);
        text_clear(&name);
        text_add(&name, "%s %" PRId64, collective_name(each.kind), each.sequence);
        int64_t start = (int64_t)larger(each.start, row->end);
        row->end =
            (int64_t)larger(start, each.state == COLLECTIVE_PENDING ? timeline->end : each.end);
        cJSON *event = begin_event(timeline, "X", "collective", name.data, track, start);
        value_add(event, "dur", microseconds(row->end - start));
        if (each.state != COLLECTIVE_FINISHED)
            value_add(event, "cname", value_from_text("terrible"));
        value_add(event, "args", describe_call(timeline, &call));
        put_event(timeline, event);
        text_free(&name);
    }
    cursor_close(cursor);
    map_free(&rows, free);
}

static void put_memory(struct timeline *timeline)
{
    struct map levels = {0}; // by process
    struct cursor *cursor = trace_select_memory_changes(timeline->trace, timeline->process);
    for (struct memory_change change; cursor_next_memory_change(cursor, &change);) {
        struct memory_level *level = map_get_pointer(&levels, change.process);
        level = level ? level : allocate(sizeof *level);
        map_set_pointer(&levels, change.process, level);
        if (!memory_level_apply(level, &change))
            continue;
        cJSON *event = begin_event(timeline, "C", "memory", "memory",
                                   (struct track){change.process, 0}, change.time);
        cJSON *values = cJSON_AddObjectToObject(event, "args");
        value_add(values, "device", cJSON_CreateNumber((double)level->device));
        value_add(values, "pinned", cJSON_CreateNumber((double)level->pinned));
        put_event(timeline, event);
    }
    cursor_close(cursor);
    map_free(&levels, free);
}

static void put_failure(struct timeline *timeline, const struct diagnosis *diagnosis)
{
    const char *category = diagnosis->check ? "finding" : "failure";
    const struct call *failure = &diagnosis->call;
    struct track track = track_of(timeline, failure);
    cJSON *event = begin_event(timeline, "i", category, diagnosis->kind, track, failure->start);
    value_add(event, "s", value_from_text("p"));
    value_add(cJSON_AddObjectToObject(event, "args"), "message",
              value_from_text(text_string(&diagnosis->message)));
    put_event(timeline, event);
    for (size_t i = 0; i < diagnosis->related_count; i++) {
        const struct call *other = &diagnosis->related[i].call;
        const struct call *from = other->start < failure->start ? other : failure;
        const struct call *to = from == other ? failure : other;
        put_arrow(timeline, category, diagnosis->related[i].role, from, track_of(timeline, to),
                  to->start);
    }
}

// Processes on different hosts may have one pid.
static void put_process(struct timeline *timeline, const struct process *process)
{
    uint64_t pid = process->pid;
    while (map_get(&timeline->taken_pids, pid))
        pid++;
    map_set(&timeline->taken_pids, pid, true);
    map_set(&timeline->pids, process->id, pid);
    if (timeline->process && process->id != timeline->process)
        return;
    struct track track = {process->id, process->pid};
    struct job_rank place = trace_rank(timeline->trace, process->id);
    struct text name = {0};
    if (place.size) {
        text_add(&name, "rank %d: ", place.rank);
        cJSON *event = begin_event(timeline, "M", "__metadata", "process_sort_index", track, 0);
        value_add(cJSON_AddObjectToObject(event, "args"), "sort_index",
                  value_from_signed(place.rank));
        put_event(timeline, event);
    }
    text_add(&name, "%s", process->command);
    put_name(timeline, "process_name", track, text_string(&name));
    text_free(&name);
}

struct timeline *perfetto_begin(FILE *stream)
{
    struct timeline *timeline = allocate(sizeof *timeline);
    timeline->stream = stream;
    fputs("{\"displayTimeUnit\":\"ns\",\"traceEvents\":[", stream);
    return timeline;
}

void perfetto_add(struct timeline *timeline, struct trace *trace, int64_t process, int64_t offset,
                  const struct diagnosis *diagnosis, const diagnosis_list *findings)
{
    timeline->trace = trace;
    timeline->process = process;
    timeline->offset = offset;
    timeline->diagnosis = diagnosis;
    timeline->end = trace_end_time(trace);
    EACH (each, trace_processes(trace))
        put_process(timeline, each);
    put_ranges(timeline);
    put_calls(timeline);
    put_streams(timeline);
    put_collectives(timeline);
    put_memory(timeline);
    if (diagnosis->kind)
        put_failure(timeline, diagnosis);
    EACH (finding, findings)
        put_failure(timeline, finding);
    map_free(&timeline->pids, NULL);
    map_free(&timeline->domain_tracks, NULL);
}

void perfetto_end(struct timeline *timeline)
{
    fputs("\n]}\n", timeline->stream);
    map_free(&timeline->taken_pids, NULL);
    free(timeline);
}
