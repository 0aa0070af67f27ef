#include "tools/cutrace/formats/listing.h"

#include "analysis/model/graphs.h"
#include "analysis/model/work.h"
#include "base/numbers.h"
#include "tools/cutrace/formats/plain.h"
#include "tools/cutrace/formats/plain_launch.h"

enum { LIMIT = 8 };

static void print_stack(const struct listing *listing, const struct call *call)
{
    frame_list frames = trace_stack(listing->trace, call);
    struct text line = {0};
    EACH (frame, &frames) {
        text_clear(&line);
        plain_add_frame(&line, *frame);
        print_line(stdout, "          > %s", line.data);
    }
    text_free(&line);
    free(frames.items);
}

static void print_attachments(const struct listing *listing, const struct call *call)
{
    struct trace *trace = listing->trace;
    string_list logs =
        call->code || listing->verbose ? trace_logs(trace, call->id) : (string_list){0};
    EACH (log, &logs)
        print_line(stdout, "          driver: %s", *log);
    free(logs.items);

    payload_list payloads = listing->verbose ? trace_payloads(trace, call->id) : (payload_list){0};
    EACH (payload, &payloads)
        print_line(stdout,
                   "          %s: %" PRIu64 " bytes at 0x%" PRIx64 ", hash %016" PRIx64
                   "%016" PRIx64,
                   payload_role_name(payload->role), payload->size, payload->address,
                   payload->digest.high, payload->digest.low);
    free(payloads.items);

    if (listing->stacks && !call->parent)
        print_stack(listing, call);
}

static void begin_line(struct listing *listing, const struct call *call)
{
    struct text *line = &listing->line;
    text_clear(line);
    text_add(line, "%-7" PRId64 " ", call->id);
    if (listing->threads)
        text_add(line, "[%" PRId64 "] ", call->thread);
    if (listing->times)
        text_add(line, "%.6f ", (double)call->start / SECOND);
    if (call->parent)
        text_add(line, "  ");
}

static void add_result(struct text *line, const struct call *call)
{
    if (!call->returned)
        text_add(line, " <in flight>");
    else if (call->code)
        text_add(line, " = %d %s", call->code, api_result_name(call->api->domain, call->code));
    else if (call->api->flags & API_RETURNS_CODE && !(call->api->flags & API_COLLECTIVE))
        text_add(line, " = 0");
}

static bool is_captured_work(const struct listing *listing, const struct call *call)
{
    return KIND_BIT(call->api->kind) & KINDS_OF_WORK && work_has_captures(listing->trace) &&
           graph_captures(listing->trace, call);
}

static void end_line(struct listing *listing, const struct call *call)
{
    struct text *line = &listing->line;
    if (!call->parent) {
        if (call->api->flags & API_OF_NCCL)
            text_add(line, "  (NCCL's own)");
        if (is_captured_work(listing, call))
            text_add(line, "  (captured)");
        const struct frame *location = trace_location(listing->trace, call);
        if (location)
            text_add(line, "  %s:%d", path_base(location->path), location->line);
        struct operation operation = trace_operation(listing->trace, call);
        if (*operation.name)
            text_add(line, "  %s", operation.name);
        if (operation.backward)
            text_add(line, "%s(backward)", *operation.name ? " " : "  ");
    }
    text_print_line(line, stdout);
}

void listing_print_call(const struct call *call, void *context)
{
    struct listing *listing = context;
    struct text *line = &listing->line;
    bool is_launch = api_real_kind(call->api) == KIND_LAUNCH;
    bool repeats_launch = is_launch && call->parent && call->parent == listing->launch;
    listing->launch = is_launch && !call->parent ? call->id : listing->launch;
    begin_line(listing, call);
    if (repeats_launch && !listing->verbose)
        text_add(line, "%s(...)", call->api->name);
    else
        plain_add_call(line, listing->trace, call, listing->verbose ? 0 : LIMIT);
    add_result(line, call);
    if (listing->times && call->returned)
        text_add(line, " <%.6f>", (double)call->duration / SECOND);
    end_line(listing, call);

    text_clear(line);
    if (listing->verbose && !repeats_launch && plain_add_launch(line, listing->trace, call, 0))
        print_line(stdout, "          launch: %s", line->data);
    print_attachments(listing, call);
}

void listing_print_fold(const struct fold *fold, void *context)
{
    struct listing *listing = context;
    struct text *line = &listing->line;
    const struct call *first = &fold->first;
    begin_line(listing, first);
    if (fold->are_alike)
        plain_add_call(line, listing->trace, first, LIMIT);
    else if (fold->are_polls)
        text_add(line, "%s(...)", first->api->name);
    if (fold->are_alike || fold->are_polls) {
        add_result(line, first);
        text_add(line, "  ");
    }
    fold_add_count(line, fold, listing->times);
    end_line(listing, first);
    if (listing->stacks)
        print_stack(listing, first);
}
