#include "tools/cutrace/formats/report.h"

#include <inttypes.h>

#include "analysis/explain/fingerprint.h"
#include "base/numbers.h"
#include "tools/cutrace/formats/ending.h"
#include "tools/cutrace/formats/html.h"
#include "tools/cutrace/formats/plain.h"
#include "tools/cutrace/formats/threads.h"
#include "tools/cutrace/formats/traceback.h"
#include "tools/cutrace/formats/work.h"

enum { OTHERS_SHOWN = 8 };

extern const char report_style[], report_script[];

static void write_source(const struct report *report, const struct call *call)
{
    const struct frame *location = trace_location(report->trace, call);
    if (location && *location->source)
        html_element(report->stream, "pre", "%s", location->source);
}

static void write_related(const struct report *report, const struct related *related)
{
    FILE *stream = report->stream;
    struct text call = {0};
    plain_add_brief_call(&call, report->trace, &related->call);
    fputs("<li>", stream);
    html_text(stream, "%s %s ", related->role, related->is_after ? "after" : "by");
    fprintf(stream, "<a href=#call-%" PRId64 ">call %" PRId64 "</a>%s", related->call.id,
            related->call.id, related->is_after ? "" : ", ");
    if (!related->is_after)
        html_element(stream, "code", "%s", call.data);
    fputs(trace_location(report->trace, &related->call) ? ", at " : "", stream);
    html_location(stream, report->trace, &related->call);
    write_source(report, &related->call);
    fputs("</li>\n", stream);
    text_free(&call);
}

static void write_stack(const struct report *report, const struct call *call)
{
    frame_list frames = trace_stack(report->trace, call);
    struct text line = {0};
    fputs("<details><summary>Call stack</summary><ol class=stack>", report->stream);
    EACH (frame, &frames) {
        text_clear(&line);
        plain_add_frame(&line, *frame);
        html_element(report->stream, "li", "%s", line.data);
    }
    fputs("</ol></details>\n", report->stream);
    text_free(&line);
    free(frames.items);
}

static void write_explanation(const struct report *report, const struct diagnosis *diagnosis,
                              const char *heading_tag)
{
    FILE *stream = report->stream;
    struct text line = {0};
    plain_add_heading(&line, report->trace, diagnosis);
    html_element(stream, heading_tag, "%s", line.data);
    text_clear(&line);
    plain_add_place(&line, report->trace, &diagnosis->call);
    html_element(stream, "p class=quiet", "%s", line.data);
    text_clear(&line);
    traceback_add_ranges(&line, report->trace, &diagnosis->call, diagnosis->call.start);
    if (line.length)
        html_element(stream, "p class=quiet", "in NVTX range %s", line.data);
    text_free(&line);
    write_source(report, &diagnosis->call);
    html_element(stream, "p class=message", "%s", plain_message(diagnosis));
    note_list suspects = work_describe_suspects(report->trace, diagnosis);
    EACH (suspect, &suspects) {
        html_element(stream, "p class=detail", "%s", *suspect);
        free(*suspect);
    }
    free(suspects.items);
    EACH (detail, &diagnosis->details)
        html_element(stream, "p class=detail", "%s", *detail);
    fputs("<ul>", stream);
    for (size_t i = 0; i < diagnosis->related_count; i++)
        write_related(report, &diagnosis->related[i]);
    fputs("</ul>", stream);
    if (diagnosis->driver.length)
        html_element(stream, "p", "Driver: %s", diagnosis->driver.data);
    if (diagnosis->fix.length)
        html_element(stream, "p class=fix", "Fix: %s", diagnosis->fix.data);
    struct html_block traceback;
    html_block_begin(&traceback);
    traceback_print(traceback.lines, report->trace, diagnosis, false);
    html_block_end(&traceback, stream);
    write_stack(report, &diagnosis->call);
}

static void write_others(const struct report *report, const call_list *calls, const char *what)
{
    size_t shown = 0;
    EACH (call, calls) {
        if (diagnosis_mentions(report->diagnosis, call->id))
            continue;
        if (!shown++) {
            fputs("<details>", report->stream);
            html_element(report->stream, "summary", "%s", what);
        }
        if (shown > OTHERS_SHOWN) {
            fputs("<p class=quiet>More are left out; <code>cutrace dump --failed</code> lists "
                  "them.</p>",
                  report->stream);
            break;
        }
        struct diagnosis diagnosis = diagnose_call(report->trace, call);
        write_explanation(report, &diagnosis, "h3");
        diagnosis_free(&diagnosis);
    }
    fputs(shown ? "</details>\n" : "", report->stream);
}

static void write_ending(const struct report *report)
{
    char *ending = ending_describe(report->trace, report->failures);
    html_element(report->stream, "h1", "%s",
                 ending_is_known(report->trace) ? "The program failed" : "Cannot tell");
    html_element(report->stream, "p", "%s", ending);
    free(ending);
}

static void write_verdict(const struct report *report)
{
    FILE *stream = report->stream;
    bool passed = !report->diagnosis->kind && ending_is_clean(report->trace);
    fprintf(stream, "<section id=explanation class=%s>", passed ? "passed" : "failed");
    if (report->diagnosis->kind)
        write_explanation(report, report->diagnosis, "h1");
    else if (passed)
        fputs("<h1>No failure</h1>", stream);
    else
        write_ending(report);
    write_others(report, &report->failures->unhandled, "Other failures");
    write_others(report, &report->failures->handled, "Failures that the program seems to handle");
    string_list warnings = trace_warnings(report->trace);
    for (size_t i = 0; i < warnings.count && i < OTHERS_SHOWN; i++)
        html_element(stream, "p class=warning", "Warning: %s", warnings.items[i]);
    free(warnings.items);
    if (!trace_number(report->trace, "complete"))
        fputs("<p class=warning>Warning: the trace is incomplete.</p>", stream);
    fputs("</section>\n", stream);
}

static void write_threads(const struct report *report)
{
    if (!report->threads->list.count)
        return;
    fputs("<section id=threads><h2>Where the threads stood</h2>", report->stream);
    struct html_block picture;
    html_block_begin(&picture);
    threads_print(picture.lines, report->trace, report->threads, NULL, false);
    html_block_end(&picture, report->stream);
    fputs("</section>\n", report->stream);
}

static void write_findings(const struct report *report)
{
    if (!report->checked)
        return;
    fputs("<section id=findings><h2>Checks</h2>", report->stream);
    html_element(report->stream, "p", "%s", report->checked);
    EACH (finding, report->findings) {
        if (finding != report->diagnosis)
            write_explanation(report, finding, "h3");
    }
    fputs("</section>\n", report->stream);
}

static void write_labels(const struct report *report)
{
    if (*trace_text(report->trace, "job")) {
        fputs("<dt>job</dt>", report->stream);
        html_element(report->stream, "dd", "%s", trace_text(report->trace, "job"));
    }
    run_label_list labels = trace_labels(report->trace);
    EACH (label, &labels) {
        fputs("<dt>label</dt>", report->stream);
        html_element(report->stream, "dd", "%s=%s", label->key, label->value);
    }
    free(labels.items);
}

static void write_run(const struct report *report)
{
    FILE *stream = report->stream;
    struct trace *trace = report->trace;
    char *end = plain_describe_end(trace);
    fputs("<section id=run><h2>The run</h2><dl><dt>command</dt>", stream);
    html_element(stream, "dd", "%s", trace_text(trace, "command"));
    fputs("<dt>ended</dt>", stream);
    html_element(stream, "dd", "%s, after %s", end, amount_of_time(trace_end_time(trace)).text);
    free(end);
    write_labels(report);
    EACH (process, trace_processes(trace)) {
        if (report->diagnosis->kind ? process->id != report->diagnosis->call.process
                                    : process != trace_processes(trace)->items)
            continue;
        fputs("<dt>driver</dt>", stream);
        const char *build = trace_text(trace, "driver build");
        html_element(stream, "dd", "%s%sCUDA %d.%d", build, *build ? ", " : "",
                     process->driver_version / 1000, process->driver_version % 1000 / 10);
        EACH (device, trace_devices(trace)) {
            if (device->process != process->id)
                continue;
            html_element(stream, "dt", "device %d", device->ordinal);
            html_element(stream, "dd", "%s, %s%s%s", device->name,
                         amount_of_bytes(device->memory).text, *device->uuid ? ", " : "",
                         device->uuid);
        }
    }
    if (report->diagnosis->kind) {
        fputs("<dt>fingerprint</dt>", stream);
        html_element(stream, "dd", "%016" PRIx64 " (%s)", fingerprint_of(trace, report->diagnosis),
                     report->diagnosis->kind);
    }
    fputs("<dt>recorded by</dt>", stream);
    html_element(stream, "dd", "cutrace %s", trace_text(trace, "cutrace version"));
    fputs("</dl></section>\n", stream);
}

void report_write(const struct report *report)
{
    FILE *stream = report->stream;
    fputs("<!doctype html>\n<html lang=en><meta charset=utf-8>\n"
          "<meta name=viewport content='width=device-width, initial-scale=1'>\n"
          "<meta http-equiv=Content-Security-Policy content=\"default-src 'none'; "
          "style-src 'unsafe-inline'; script-src 'unsafe-inline'\">\n",
          stream);
    html_element(stream, "title", "cutrace: %s", trace_text(report->trace, "command"));
    fprintf(stream, "\n<style>\n%s</style>\n<main>\n", report_style);
    write_verdict(report);
    write_threads(report);
    write_findings(report);
    report_write_buffer(report);
    report_write_memory(report);
    report_write_times(report);
    report_write_calls(report);
    write_run(report);
    fprintf(stream, "</main>\n<script>\n%s</script>\n</html>\n", report_script);
}
