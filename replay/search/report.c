#include "replay/search/report.h"

#include <inttypes.h>

static void examine_readback(struct replay_report *report)
{
    struct trace *trace = report->trace;
    struct call call;
    if (!trace_call(trace, report->readbacks.first_call, &call))
        return;
    report->readback = trace_outermost(trace, &call);
    id_list writers = replay_readback_writers(trace, &report->readbacks);
    EACH (writer, &writers) {
        if (trace_call(trace, *writer, &call))
            PUSH(&report->writers, trace_outermost(trace, &call));
    }
    free(writers.items);
    report->agreement = job_is_changed(report->job)
                            ? (struct agreement){.replays = 1}
                            : replay_recheck(trace, report->job, &report->readbacks);
}

struct replay_report replay_report_make(struct trace *trace, const struct job *job,
                                        const id_list *edited, const struct outcome *outcome)
{
    struct replay_report report = {.trace = trace,
                                   .job = job,
                                   .outcome = outcome,
                                   .readbacks = replay_readbacks(outcome),
                                   .verdict = replay_judge(trace, job, edited, outcome)};
    examine_readback(&report);
    return report;
}

void replay_report_free(struct replay_report *report)
{
    replay_verdict_free(&report->verdict);
    free(report->writers.items);
}

static void describe_call(struct text *text, struct trace *trace, const struct call *call)
{
    const char *kernel = trace_kernel_name(trace, call->kernel);
    const struct frame *location = trace_location(trace, call);
    text_clear(text);
    text_add(text, "call %" PRId64 ", %s", call->id, call->api->name);
    if (*kernel)
        text_add(text, "(%.*s)", function_name_length(kernel), kernel);
    if (location)
        text_add(text, ", at %s:%d", path_base(location->path), location->line);
}

static const char *result_name(const struct call *call, int code)
{
    return code ? api_result_name(call->api->domain, code) : "success";
}

static void print_first(const struct replay_report *report, const char *title,
                        const struct differences *differences, struct text *text)
{
    struct call call;
    if (!trace_call(report->trace, differences->call, &call))
        return;
    describe_call(text, report->trace, &call);
    print_line(stdout, "%s: %s: %s in the recording, %s now", title, text->data,
               result_name(&call, differences->recorded),
               result_name(&call, differences->replayed));
}

static void print_results(const struct replay_report *report, struct text *text)
{
    const struct progress *progress = &report->outcome->progress;
    const struct call *absent = &report->verdict.absent_fault;
    struct differences of_fault = {.call = absent->id, .recorded = absent->code};
    print_first(report, "first result that differs",
                progress->results.count ? &progress->results : &of_fault, text);
    print_first(report, "first query that is answered otherwise here", &progress->answers, text);
    if (progress->answers.count)
        print_line(stdout, "  A query changes nothing, so %" PRId64 " such answer%s set aside.",
                   progress->answers.count, progress->answers.count == 1 ? " was" : "s were");
}

static void print_agreement(const struct replay_report *report, struct text *text)
{
    const struct agreement *agreement = &report->agreement;
    const struct progress *progress = &report->outcome->progress;
    if (agreement->varies) {
        print_line(stdout,
                   "  %d replays do not agree with each other either, so this data varies from run "
                   "to run, as with atomics, a clock, or memory never set.",
                   agreement->replays);
        return;
    }
    if (agreement->replays == 1)
        print_line(stdout, "  A second replay did not come as far, so whether replays agree with "
                           "each other is not known.");
    else
        print_line(stdout, "  %d replays agree with each other, and not with the recording.",
                   agreement->replays);
    if (progress->is_other_gpu || progress->is_other_driver)
        print_line(stdout, "  They ran %s than the recording, which may compute otherwise.",
                   progress->is_other_gpu ? "on another GPU model" : "with another driver");
    struct call export;
    if (!replay_find_export(report->trace, &report->readback, &export))
        return;
    describe_call(text, report->trace, &export);
    print_line(stdout, "  Another process may have written to memory that was exported by %s.",
               text->data);
}

static void print_readback(const struct replay_report *report, struct text *text)
{
    describe_call(text, report->trace, &report->readback);
    print_line(stdout, "first readback that differs: %s", text->data);
    EACH (writer, &report->writers) {
        describe_call(text, report->trace, writer);
        print_line(stdout, "  probably written by %s", text->data);
    }
    if (!job_is_changed(report->job))
        print_agreement(report, text);
}

static void print_failure(const struct replay_report *report, struct text *text)
{
    const struct replay_verdict *verdict = &report->verdict;
    const struct call *failure = &verdict->failure;
    if (failure->id) {
        describe_call(text, report->trace, failure);
        print_line(stdout, "%s: %s (%d) from %s",
                   verdict->reproduced ? "reproduced" : "new failure",
                   result_name(failure, failure->code), failure->code, text->data);
    }
    if (verdict->is_other_work)
        print_line(stdout, "  The replay's fault is not the recorded one: it came from work that "
                           "the recording saw finish without a fault.");
    else if (report->outcome->fault.code)
        print_line(stdout, "  Faults are asynchronous; 'cutrace bisect' finds the guilty launch.");
}

static const char *meaning_of_match(const struct replay_report *report)
{
    switch (report->verdict.match) {
    case MATCH_REPRODUCED:
        return "the recorded failure came again";
    case MATCH_EXACT:
        return "the replay matches the recording in all results and all data that the program read";
    case MATCH_PARTIAL:
        return "the replay is incomplete, and found no difference in what it compared";
    case MATCH_DIFFERS:
        return "the replay differs from the recording";
    case MATCH_RESULTS_ONLY:
        break;
    }
    if (report->readbacks.equal)
        return "all results are equal, but --no-data left no later data to compare";
    if (report->verdict.gaps.count)
        return "all results are equal, but --no-data left no data to compare";
    return trace_number(report->trace, "reduced from")
               ? "all results are equal, and a reduced trace has no data to compare"
               : "all results are equal, and the program read no data to compare";
}

static void print_conclusion(const struct replay_report *report, struct text *text)
{
    const struct replay_verdict *verdict = &report->verdict;
    text_clear(text);
    if (report->job->until)
        text_add(text, " up to call %" PRId64, report->job->until);
    if (!job_is_changed(report->job))
        print_line(stdout, "verdict%s: %s (%s)", text_string(text), match_name(verdict->match),
                   meaning_of_match(report));
    else if (verdict->failure.id)
        print_line(stdout, "with these changes, it fails");
    else if (verdict->may_hide_failure)
        print_line(stdout, "the replay is incomplete, so it cannot tell what these changes do");
    else
        print_line(stdout, "with these changes, nothing fails%s", text_string(text));
    if (verdict->later_failure && !verdict->failure.id)
        print_line(stdout,
                   "  The recording fails later, at call %" PRId64 ", which was not replayed.",
                   verdict->later_failure);
}

void replay_report_print(const struct replay_report *report)
{
    const struct progress *progress = &report->outcome->progress;
    const struct readbacks *readbacks = &report->readbacks;
    struct text text = {0};
    text_add(&text, "replayed %" PRId64 " call%s", progress->calls, plural(progress->calls));
    size_t processes = trace_processes(report->trace)->count;
    if (processes > 1)
        text_add(&text, " of process %" PRId64 ", one of %zu", report->job->process, processes);
    text_add(&text, "; readbacks: %" PRId64 " equal, %" PRId64 " different", readbacks->equal,
             readbacks->different);
    if (readbacks->unchecked)
        text_add(&text, ", %" PRId64 " unchecked", readbacks->unchecked);
    text_print_line(&text, stdout);
    print_failure(report, &text);
    print_results(report, &text);
    if (report->readback.id)
        print_readback(report, &text);
    EACH (gap, &report->verdict.gaps)
        print_line(stdout, "not compared: %s", *gap);
    print_conclusion(report, &text);
    text_free(&text);
}
