#include <inttypes.h>

#include "tools/cutrace/commands/command.h"
#include "tools/cutrace/formats/json.h"
#include "tools/cutrace/formats/plain.h"

enum { LIMIT = 8 };

struct style {
    bool verbose;
    bool times;
    bool stacks;
    bool threads;
};

static void print_attachments(struct trace *trace, const struct call *call,
                              const struct style *style)
{
    string_list logs =
        call->code || style->verbose ? trace_logs(trace, call->id) : (string_list){0};
    EACH (log, &logs)
        print_line(stdout, "          driver: %s", *log);
    free(logs.items);

    payload_list payloads = style->verbose ? trace_payloads(trace, call->id) : (payload_list){0};
    EACH (payload, &payloads)
        print_line(stdout,
                   "          %s: %" PRIu64 " bytes at 0x%" PRIx64 ", hash %016" PRIx64
                   "%016" PRIx64,
                   payload_role_name(payload->role), payload->size, payload->address,
                   payload->digest.high, payload->digest.low);
    free(payloads.items);

    frame_list frames = style->stacks && !call->parent ? trace_stack(trace, call) : (frame_list){0};
    struct text line = {0};
    EACH (frame, &frames) {
        text_clear(&line);
        plain_add_frame(&line, *frame);
        print_line(stdout, "          > %s", line.data);
    }
    text_free(&line);
    free(frames.items);
}

static void print_call(struct trace *trace, const struct call *call, const struct style *style,
                       struct text *line)
{
    text_clear(line);
    text_add(line, "%-7" PRId64 " ", call->id);
    if (style->threads)
        text_add(line, "[%" PRId64 "] ", call->thread);
    if (style->times)
        text_add(line, "%.6f ", (double)call->start / 1e9);
    text_add(line, "%s", call->parent ? "  " : "");
    plain_add_call(line, trace, call, style->verbose ? 0 : LIMIT);
    if (!call->returned)
        text_add(line, " <in flight>");
    else if (call->code)
        text_add(line, " = %d %s", call->code, api_result_name(call->api->domain, call->code));
    else if (call->api->flags & API_RETURNS_CODE && !(call->api->flags & API_COLLECTIVE))
        text_add(line, " = 0");
    if (style->times && call->returned)
        text_add(line, " <%.6f>", (double)call->duration / 1e9);
    if (call->api->flags & API_OF_NCCL && !call->parent)
        text_add(line, "  (NCCL's own)");
    const struct frame *location = call->parent ? NULL : trace_location(trace, call);
    if (location)
        text_add(line, "  %s:%d", path_base(location->path), location->line);
    text_print_line(line, stdout);
    print_attachments(trace, call, style);
}

static int run(int argc, char **argv)
{
    struct call_filter filter = {0};
    struct style style = {0};
    int64_t range[2] = {0};
    bool json = false;
    const struct option_spec specs[] = {
        {"calls", 'c', OPTION_RANGE, range, "RANGE", "only these ids, as in 16, 10-20 or 10-"},
        {"name", 'n', OPTION_TEXT, &filter.names, "PATTERNS",
         "only these APIs, as in 'cudaMemcpy*,cudaFree'"},
        {"kernel", 'k', OPTION_TEXT, &filter.kernels, "PATTERN",
         "only calls on these kernels, as in '*gemm*'"},
        {"thread", 0, OPTION_NUMBER, &filter.thread, "N", "only the thread that is shown as [N]"},
        PROCESS_OPTION(&filter.process),
        {"failed", 'f', OPTION_FLAG, &filter.failed, NULL,
         "only calls that failed or never returned"},
        {"outermost", 0, OPTION_FLAG, &filter.outermost, NULL, "leave out nested calls"},
        {"times", 't', OPTION_FLAG, &style.times, NULL,
         "add each call's start and duration, in seconds"},
        {"stacks", 's', OPTION_FLAG, &style.stacks, NULL, "add call stacks"},
        {"verbose", 'v', OPTION_FLAG, &style.verbose, NULL,
         "cut nothing short; add variants and payloads"},
        {"json", 0, OPTION_FLAG, &json, NULL, "print a JSON object for each call"},
    };
    int first = options_parse(&dump_command, specs, LENGTH(specs), argc, argv);
    struct trace *trace = command_open_trace(&dump_command, argc - first, argv + first);
    filter.first = range[0];
    filter.last = range[1];
    filter.process = filter.process ? command_pick_process(trace, filter.process) : 0;
    style.threads = trace_totals(trace).threads > 1;

    struct text line = {0};
    struct cursor *cursor = trace_select(trace, filter);
    for (struct call call; !ferror(stdout) && cursor_next(cursor, &call); trace_trim(trace)) {
        if (json) {
            json_write(stdout, json_full_call(trace, &call));
            putchar('\n');
        } else {
            print_call(trace, &call, &style, &line);
        }
    }
    cursor_close(cursor);
    text_free(&line);
    trace_close(trace);
    return STATUS_DONE;
}

const struct command dump_command = {
    "dump",
    "[TRACE]",
    "Print a line for each call",
    "cutrace dump --name 'cudaMemcpy*' --outermost",
    run,
    .wraps_program = false,
};
