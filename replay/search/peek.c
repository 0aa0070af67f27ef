#include "replay/search/peek.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/numbers.h"

// A larger buffer is read only around the latest calls that were given it.
#define LARGEST_FOLLOWED (256 * KIB)
enum { USERS_FOLLOWED = 8, CALLS_SEARCHED = 200000 };

static bool may_write(const struct work *work, const operand_list *operands,
                      const struct peeked *peeked)
{
    const struct operand *operand = operands_find(operands, peeked->address);
    return work->at.api->kind == KIND_GRAPH_LAUNCH ||
           (operand && (work->at.api->kind == KIND_LAUNCH || !operand->parameter));
}

// The latest launches that are given a buffer, and the copy or memset that last wrote into it.
static void list_users(struct trace *trace, int64_t last, struct peeked *peeked, cJSON *range)
{
    cJSON *calls = cJSON_AddArrayToObject(range, "calls");
    int64_t made = buffer_made_after(&peeked->operand.buffer);
    struct cursor *cursor = trace_select(
        trace, (struct call_filter){.process = peeked->operand.buffer.allocation.process,
                                    .first = made,
                                    .last = last,
                                    .kinds = KINDS_OF_WORK,
                                    .driver = true,
                                    .backward = true});
    struct call call;
    int64_t earliest = 0;
    bool is_whole = true;
    for (int seen = 0, users = 0; cursor_next(cursor, &call); seen++) {
        bool is_transfer = call.api->kind == KIND_COPY || call.api->kind == KIND_MEMSET;
        is_whole = users < USERS_FOLLOWED && seen < CALLS_SEARCHED;
        if (!is_whole && !is_transfer)
            continue;
        struct work work = {.at = call, .source = call};
        operand_list operands = buffers_of_work(trace, &work);
        bool uses = may_write(&work, &operands, peeked);
        free(operands.items);
        trace_trim(trace);
        if (!uses)
            continue;
        cJSON_AddItemToArray(calls, value_from_signed(call.id));
        earliest = call.id;
        users++;
        if (is_transfer)
            break;
    }
    cursor_close(cursor);
    peeked->unchanged_since = is_whole ? 0 : earliest ? earliest : last;
}

static void read_findings(struct trace *trace, const struct outcome *outcome, struct peek *peek)
{
    EACH_FINDING (finding, outcome, "peek") {
        size_t number = value_number_at(finding, "range");
        const char *bytes = peek->mapping;
        for (size_t i = 0; i < number; i++)
            bytes += peek->buffers.items[i].size;
        peek->buffers.items[number].bytes = bytes;
    }
    EACH_FINDING (finding, outcome, "history") {
        struct peeked *peeked = &peek->buffers.items[value_number_at(finding, "range")];
        struct call writer;
        if (trace_call(trace, (int64_t)value_number_at(finding, "writer.call"), &writer))
            peeked->writer = trace_outermost(trace, &writer).id;
        peeked->by_host = value_at(finding, "host") != NULL;
        peeked->changed_after = (int64_t)value_number_at(finding, "after");
        peeked->changed_before = (int64_t)value_number_at(finding, "before");
    }
}

static int create_file(struct peek *peek)
{
    EACH (peeked, &peek->buffers)
        peek->mapping_size += peeked->size;
    int file = memfd_create("cutrace-peek", 0);
    if (file < 0 || ftruncate(file, (off_t)peek->mapping_size) != 0 ||
        (peek->mapping = mmap(NULL, peek->mapping_size, PROT_READ, MAP_SHARED, file, 0)) ==
            MAP_FAILED)
        die(STATUS_CANNOT, "cannot make room for %zu bytes: %s. Choose one buffer with --parameter",
            peek->mapping_size, strerror(errno));
    return file;
}

void peek_run(struct trace *trace, struct peek *peek)
{
    // Any other call changes no memory, so what is there before it is there after it.
    bool works = KIND_BIT(peek->call.api->kind) & KINDS_OF_WORK && !peek->call.code;
    int64_t at = works ? accesses_driver_call(trace, &peek->call).id : peek->call.id;
    int file = create_file(peek);
    cJSON *settings = cJSON_CreateObject();
    cJSON *until = cJSON_AddObjectToObject(settings, "until");
    value_add(until, "call", value_from_signed(at));
    value_add(until, "after", value_from_signed(works && peek->after));
    value_add(settings, "file", value_from_signed(file));
    cJSON *ranges = cJSON_AddArrayToObject(settings, "ranges");
    EACH (peeked, &peek->buffers) {
        cJSON *range = value_append_object(ranges);
        value_add(range, "address", value_from_address(peeked->address));
        value_add(range, "size", value_from_unsigned(peeked->size));
        value_add(range, "from", value_from_signed(buffer_made_after(&peeked->operand.buffer)));
        if (peeked->size > LARGEST_FOLLOWED)
            list_users(trace, works && peek->after ? at : at - 1, peeked, range);
    }
    const struct request requests[] = {{.observer = "history", .settings = settings},
                                       {.observer = "peek", .settings = settings}};
    struct outcome outcome = {0};
    trial_run(trace,
              &(struct job){.process = peek->call.process,
                            .until = peek->call.id,
                            .requests = requests,
                            .request_count = LENGTH(requests),
                            .quiet = true,
                            .time_limit = peek->time_limit},
              &outcome);
    close(file);
    cJSON_Delete(settings);
    outcome_require_finished(&outcome, trace);
    if (outcome.fault.code && !outcome_finding(&outcome, "peek", NULL))
        die(STATUS_CANNOT,
            "the GPU faulted with %s at or before call %" PRId64
            ", and its memory is lost. Look before the launch that 'cutrace bisect' names",
            api_result_name(DOMAIN_DRIVER, outcome.fault.code), outcome.fault.call);
    if (outcome.progress.lacking_upload)
        warn("the trace lacks data that call %" PRId64 " uploads%s, so it is replayed as zeros",
             outcome.progress.lacking_upload,
             trace_number(trace, "no data") ? ", as it was recorded with --no-data" : "");
    read_findings(trace, &outcome, peek);
    outcome_free(&outcome);
}

void peek_free(struct peek *peek)
{
    munmap(peek->mapping, peek->mapping_size);
    free(peek->buffers.items);
}
