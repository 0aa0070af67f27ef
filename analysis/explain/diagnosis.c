#include "analysis/explain/diagnosis.h"

#include <signal.h>
#include <string.h>

#include "analysis/explain/evidence.h"
#include "analysis/explain/faults/assertion.h"
#include "analysis/explain/hang.h"
#include "analysis/model/snapshot/pieces.h"

// In order: what other processes and contexts do to any call, then each family of calls, then what
// any argument can suffer.
static bool (*const rules[])(struct inquiry *) = {
    explain_process,    explain_missing_context, explain_capture,       explain_handles,
    explain_transfer,   explain_virtual_memory,  explain_free,          explain_allocation,
    explain_launch,     explain_module,          explain_event,         explain_graph,
    explain_tensor_map, explain_texture,         explain_stray_address,
};

bool diagnosis_mentions(const struct diagnosis *diagnosis, int64_t id)
{
    for (size_t i = 0; i < diagnosis->related_count; i++) {
        if (diagnosis->related[i].call.id == id)
            return true;
    }
    return diagnosis->call.id == id;
}

int64_t diagnosis_last_call(const struct diagnosis *diagnosis)
{
    uint64_t last = diagnosis->call.id;
    for (size_t i = 0; i < diagnosis->related_count; i++)
        last = larger(last, diagnosis->related[i].is_after ? 0 : diagnosis->related[i].call.id);
    return (int64_t)last;
}

void diagnosis_relate(struct diagnosis *diagnosis, struct trace *trace, int64_t call,
                      const char *role)
{
    struct call origin;
    if (diagnosis->related_count == MOST_RELATED || !trace_call(trace, call, &origin))
        return;
    struct call outer = trace_outermost(trace, &origin);
    if (!diagnosis_mentions(diagnosis, outer.id))
        diagnosis->related[diagnosis->related_count++] =
            (struct related){.call = outer, .role = role, .origin = call};
}

void diagnosis_add_detail(struct diagnosis *diagnosis, const char *format, ...)
{
    struct text line = {0};
    va_list arguments;
    va_start(arguments, format);
    text_add_list(&line, format, arguments);
    va_end(arguments);
    PUSH(&diagnosis->details, line.data);
}

void proposal_free(struct proposal *proposal)
{
    EACH (edit, &proposal->edits)
        free(*edit);
    free(proposal->edits.items);
    *proposal = (struct proposal){0};
}

void diagnosis_free(struct diagnosis *diagnosis)
{
    proposal_free(&diagnosis->proposal);
    text_free(&diagnosis->message);
    text_free(&diagnosis->fix);
    text_free(&diagnosis->driver);
    EACH (line, &diagnosis->details)
        free(*line);
    free(diagnosis->details.items);
    EACH (group, &diagnosis->suspects)
        free(group->clue.text);
    free(diagnosis->suspects.items);
    free(diagnosis->assertion);
    *diagnosis = (struct diagnosis){0};
}

void diagnosis_list_free(diagnosis_list *list)
{
    EACH (diagnosis, list)
        diagnosis_free(diagnosis);
    free(list->items);
    *list = (diagnosis_list){0};
}

static void quote_driver(struct inquiry *inquiry)
{
    struct text *words = &inquiry->diagnosis->driver;
    string_list lines = trace_logs(inquiry->trace, inquiry->inner.call.id);
    EACH (line, &lines) {
        // Every failure ends with a line that only repeats its code. An assertion is in the
        // message.
        if (strncmp(*line, "Returning ", strlen("Returning ")) != 0 && !assertion_is_line(*line))
            text_add(words, "%s%.*s", words->length ? "; " : "", (int)strcspn(*line, "\n"), *line);
    }
    free(lines.items);
}

static void explain_call_in_flight(struct inquiry *inquiry)
{
    struct trace *trace = inquiry->trace;
    int signal = (int)trace_number(trace, "signal");
    // The driver follows a destroyed handle or a freed pinned pointer without checking it.
    bool crashed = signal == SIGSEGV || signal == SIGBUS;
    inquiry->diagnosis->beyond_replay = "a call that never returned is not replayed";
    if (crashed && (explain_handles(inquiry) || explain_stray_address(inquiry))) {
        text_add(&inquiry->diagnosis->message, " The program crashed inside this call.");
        return;
    }
    if (!crashed) {
        hang_explain_call(inquiry->diagnosis, trace);
        return;
    }
    conclude(inquiry, "call-never-returned",
             "The program was inside this call when it died of signal %d (%s).", signal,
             strsignal(signal));
    evidence_of_crash(inquiry);
}

// The runtime keeps an error until it is read, which may be in the check of an innocent call.
static void relate_late_report(struct inquiry *inquiry)
{
    const struct call *failed = &inquiry->outer.call;
    struct call_filter filter = {.process = failed->process,
                                 .thread = failed->thread,
                                 .first = failed->id + 1,
                                 .outermost = true};
    struct call next;
    struct call report;
    if (failed->api->domain != DOMAIN_RUNTIME || !trace_find(inquiry->trace, filter, &next))
        return;
    filter.failed = true;
    if (!trace_find(inquiry->trace, filter, &report) || !(report.api->flags & API_ECHO) ||
        report.code != failed->code || report.id == next.id)
        return;
    text_add(&inquiry->diagnosis->message,
             " The program went on, and met this error later, in the stale result of %s.",
             report.api->name);
    relate(inquiry, report.id, "reported late");
}

// Takes back a conclusion that does not fit the error code.
static bool try_rule(struct inquiry *inquiry, bool (*rule)(struct inquiry *))
{
    struct diagnosis *diagnosis = inquiry->diagnosis;
    size_t mark = limits_mark(inquiry->trace);
    if (!rule(inquiry))
        return false;
    if (code_fits(inquiry, diagnosis->kind))
        return true;
    struct diagnosis blank = {.call = diagnosis->call, .beyond_replay = diagnosis->beyond_replay};
    diagnosis_free(diagnosis);
    *diagnosis = blank;
    quote_driver(inquiry);
    limits_forget(inquiry->trace, mark);
    return false;
}

static void apply_rules(struct inquiry *inquiry)
{
    if (inquiry->inner.call.api->flags & API_NEVER)
        inquiry->diagnosis->beyond_replay =
            "the call needs files, processes or objects that a replay does not have";
    if (inquiry->inner.call.api->flags & API_OF_NCCL && !api_result_is_sticky(inquiry->code))
        inquiry->diagnosis->beyond_replay = "it is a call of NCCL's own, which a replay drops";
    // After a fork or a fault every call fails, whatever its arguments.
    bool found = explain_fork(inquiry) || explain_fault(inquiry);
    for (size_t i = 0; !found && i < LENGTH(rules); i++)
        found = try_rule(inquiry, rules[i]);
}

static void explain_failed_call(struct inquiry *inquiry, bool with_rules)
{
    struct diagnosis *diagnosis = inquiry->diagnosis;
    if (!diagnosis->call.code)
        diagnosis->call.code = inquiry->code;
    quote_driver(inquiry);
    if (with_rules)
        apply_rules(inquiry);
    if (!diagnosis->kind)
        evidence_present(inquiry);
    if (api_result_is_sticky(inquiry->code))
        return;
    evidence_link_earlier_failure(inquiry);
    relate_late_report(inquiry);
}

void diagnosis_note_cut(struct diagnosis *diagnosis, struct trace *trace)
{
    int64_t process = diagnosis->call.process;
    struct object buffer;
    bool leads_back = !diagnosis->related_count && !diagnosis->buffer;
    for (size_t i = 0; i < diagnosis->related_count; i++)
        leads_back |= cut_after(trace, process, diagnosis->related[i].call.id) != 0;
    if (trace_object(trace, diagnosis->buffer, &buffer) && !diagnosis->related_count)
        leads_back |= cut_after(trace, process, buffer.created) != 0;
    if (leads_back && trace_cut(trace, process))
        diagnosis_add_detail(diagnosis,
                             "limit: of the calls before %" PRId64
                             ", this trace keeps only those that made and set up its objects",
                             cut_after(trace, process, 0));
}

static struct diagnosis diagnose(struct trace *trace, const struct call *call, bool with_rules)
{
    struct diagnosis diagnosis = {.call = trace_outermost(trace, call)};
    struct call origin = call->parent ? *call : failure_origin(trace, call);
    struct inquiry inquiry = {trace, &diagnosis, subject_of(trace, &diagnosis.call),
                              subject_of(trace, &origin), origin.code};
    size_t mark = limits_mark(trace);
    if (call->returned)
        explain_failed_call(&inquiry, with_rules);
    else
        explain_call_in_flight(&inquiry);
    limits_take(trace, mark, &diagnosis.details);
    diagnosis_note_cut(&diagnosis, trace);
    return diagnosis;
}

struct diagnosis diagnose_call(struct trace *trace, const struct call *call)
{
    return diagnose(trace, call, true);
}

struct diagnosis diagnose_without_rules(struct trace *trace, const struct call *call)
{
    return diagnose(trace, call, false);
}

const char *diagnose_kind(struct trace *trace, const struct call *call)
{
    struct diagnosis diagnosis = diagnose_call(trace, call);
    const char *kind = diagnosis.kind;
    diagnosis_free(&diagnosis);
    return kind;
}

struct diagnosis diagnose_process(struct trace *trace, const struct failures *failures)
{
    const call_list *unhandled = &failures->unhandled;
    if (!unhandled->count || hang_is_open_question(trace, &unhandled->items[0]))
        return (struct diagnosis){0};
    struct diagnosis chosen = diagnose_call(trace, &unhandled->items[0]);
    for (size_t i = 1; i < unhandled->count; i++) {
        struct diagnosis later = diagnose_call(trace, &unhandled->items[i]);
        if (later.caused_by != chosen.call.id) {
            diagnosis_free(&later);
            continue;
        }
        diagnosis_relate(&later, trace, unhandled->items[0].id, "failed first");
        diagnosis_free(&chosen);
        chosen = later;
    }
    return chosen;
}
