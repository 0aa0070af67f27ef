#include "tools/cutrace/formats/plain.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "tools/cutrace/formats/traceback.h"
#include "tools/cutrace/formats/work.h"

void plain_add_frame(struct text *text, const struct frame *frame)
{
    text_add(text, "%s%s", frame->function, *frame->function ? ", " : "");
    if (*frame->path)
        text_add(text, "%s:%d", path_base(frame->path), frame->line);
    else
        text_add(text, "%s+0x%" PRIx64, frame->module, frame->offset);
}

void plain_print_label(FILE *stream, const char *label)
{
    const char *no_colour = getenv("NO_COLOR");
    bool colour = isatty(fileno(stream)) && !(no_colour && *no_colour);
    fprintf(stream, "%s%s:%s ",
            !colour                       ? ""
            : strcmp(label, "error") == 0 ? "\033[1;31m"
                                          : "\033[1;33m",
            label, colour ? "\033[0m" : "");
}

void plain_add_heading(struct text *text, struct trace *trace, const struct diagnosis *diagnosis)
{
    const struct call *call = &diagnosis->call;
    const char *error = api_result_name(call->api->domain, call->code);
    bool guilty = api_result_is_sticky(call->code) &&
                  (call->api->kind == KIND_LAUNCH || call->api->kind == KIND_GRAPH_LAUNCH);
    if (diagnosis->check)
        text_add(text, "%.*s", (int)diagnosis->heading, diagnosis->message.data);
    else if (!call->returned)
        text_add(text, "%s %s", call->api->name,
                 trace_is_over(trace) ? "never returned" : "has not returned");
    else if (diagnosis->is_hang)
        text_add(text, "%s was never ready", call->api->name);
    else if (!diagnosis->kind)
        text_add(text, "%s may have faulted", call->api->name);
    else
        text_add(text, "%s %s %s", call->api->name, guilty ? "faulted with" : "returned", error);
    text_add(text, " (call %" PRId64, call->id);
    if (trace_processes(trace)->count > 1)
        text_add(text, ", process %" PRId64, call->process);
    if (diagnosis->count > 1)
        text_add(text, ", and %" PRIu64 " more", diagnosis->count - 1);
    text_add(text, ")");
}

const char *plain_message(const struct diagnosis *diagnosis)
{
    const char *message = text_string(&diagnosis->message) + diagnosis->heading;
    return diagnosis->heading ? message + strspn(message, ". ") : message;
}

void plain_add_place(struct text *text, struct trace *trace, const struct call *call)
{
    const struct frame *location = trace_location(trace, call);
    text_add(text, "at ");
    if (location)
        plain_add_frame(text, location);
    else
        text_add(text,
                 "an unknown line; build the program with -g, or see 'cutrace dump --stacks'");
}

static void print_heading(FILE *stream, struct trace *trace, const struct diagnosis *diagnosis,
                          const char *label)
{
    struct text line = {0};
    plain_add_heading(&line, trace, diagnosis);
    plain_print_label(stream, label);
    text_print_line(&line, stream);
    text_clear(&line);
    plain_add_place(&line, trace, &diagnosis->call);
    print_line(stream, "  %s", line.data);
    text_clear(&line);
    traceback_add_ranges(&line, trace, &diagnosis->call, diagnosis->call.start);
    if (line.length)
        print_line(stream, "  in NVTX range %s", line.data);
    text_free(&line);
}

static void print_related(FILE *stream, struct trace *trace, const struct related *related)
{
    struct text line = {0};
    text_add(&line, "  %s %s call %" PRId64 "%s", related->role, related->is_after ? "after" : "by",
             related->call.id, related->is_after ? "" : ", ");
    if (!related->is_after)
        plain_add_brief_call(&line, trace, &related->call);
    const struct frame *location = trace_location(trace, &related->call);
    if (location)
        text_add(&line, ", at %s:%d", path_base(location->path), location->line);
    text_print_line(&line, stream);
    text_free(&line);
}

// The story of a fault, a hang or a finding is long, so each sentence gets a line.
static void print_message(FILE *stream, const struct diagnosis *diagnosis)
{
    const char *start = plain_message(diagnosis);
    bool is_long = diagnosis->check || diagnosis->is_hang || !diagnosis->kind ||
                   api_result_is_sticky(diagnosis->call.code);
    for (const char *at = start; *at && is_long; at++) {
        if (strncmp(at, ". ", 2) == 0 && isupper((unsigned char)at[2])) {
            print_line(stream, "  %.*s", (int)(at + 1 - start), start);
            start = at + 2;
        }
    }
    if (*start)
        print_line(stream, "  %s", start);
}

void plain_print_diagnosis(FILE *stream, struct trace *trace, const struct diagnosis *diagnosis,
                           const char *label)
{
    print_heading(stream, trace, diagnosis, label);
    print_message(stream, diagnosis);
    EACH (detail, &diagnosis->details)
        print_line(stream, "    %s", *detail);
    note_list suspects = work_describe_suspects(trace, diagnosis);
    EACH (line, &suspects) {
        print_line(stream, "    %s", *line);
        free(*line);
    }
    free(suspects.items);
    for (size_t i = 0; i < diagnosis->related_count; i++) {
        if (strcmp(diagnosis->related[i].role, ROLE_OF_SUSPECT) != 0)
            print_related(stream, trace, &diagnosis->related[i]);
    }
    if (diagnosis->driver.length)
        print_line(stream, "  driver: %s", diagnosis->driver.data);
    if (diagnosis->fix.length)
        print_line(stream, "  fix: %s", diagnosis->fix.data);
}

char *plain_describe_end(struct trace *trace)
{
    int signal = (int)trace_number(trace, "signal");
    if (signal)
        return format_string("signal %d (%s)", signal, strsignal(signal));
    return *trace_text(trace, "exit status")
               ? format_string("status %" PRId64, trace_number(trace, "exit status"))
               : duplicate("unknown");
}
