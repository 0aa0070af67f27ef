// A fault of the GPU, as far as the trace alone tells: the launches that were not known to have
// finished.
#include "analysis/explain/faults/clues.h"
#include "analysis/explain/faults/ranking.h"
#include "analysis/explain/inquiry.h"

enum { MOST_ASSERTION_LINES = 32, LEADERS_NAMED = 4 };

// A fault as the recording reported it.
struct reported_fault {
    struct trace *trace;
    struct call report; // a driver call, if one failed
    call_list launches; // the suspects, latest first
    bool is_whole;      // no earlier launch can be pending
    string_list lines;  // that the driver printed for an assertion
    struct assertion assertion;
};

static struct reported_fault read_fault(struct trace *trace, const struct call *report)
{
    struct reported_fault fault = {.trace = trace, .report = *report};
    fault.launches = ranking_find_launches(trace, report, &fault.is_whole);
    if (report->code == CUDA_ERROR_ASSERT)
        fault.lines = assertion_recorded_lines(trace, report->process);
    fault.assertion = assertion_find(fault.lines.count ? fault.lines.items[0] : "", NULL);
    return fault;
}

static void fault_free(struct reported_fault *fault)
{
    free(fault->launches.items);
    free(fault->lines.items);
    free(fault->assertion.text);
}

// Keeps the first assertion, and tells once of each other.
static void note_assertions(struct diagnosis *diagnosis, const struct reported_fault *fault)
{
    if (!fault->assertion.text)
        return;
    diagnosis->assertion = duplicate(fault->assertion.text);
    for (size_t i = 1; i < fault->lines.count && i < MOST_ASSERTION_LINES; i++) {
        const char *line = fault->lines.items[i];
        bool is_told = false;
        for (size_t k = 0; k < i; k++)
            is_told |= assertion_is_same(line, fault->lines.items[k]);
        struct assertion other = is_told ? (struct assertion){0} : assertion_find(line, NULL);
        if (!other.text)
            continue;
        struct text text = {0};
        text_add(&text, "another assertion failed: ");
        assertion_describe(&text, &other);
        PUSH(&diagnosis->details, text.data);
        free(other.text);
    }
}

static struct diagnosis diagnose_launch(const struct reported_fault *fault,
                                        const struct call *launch)
{
    struct trace *trace = fault->trace;
    size_t mark = limits_mark(trace);
    struct clue clue = clue_against(trace, launch, &fault->report, &(size_t){0});
    limits_forget(trace, mark);
    struct text assertion = {0};
    if (fault->assertion.text)
        assertion_describe(&assertion, &fault->assertion);
    struct diagnosis diagnosis = diagnose_fault(
        trace,
        &(struct fault){.code = fault->report.code,
                        .launch = trace_outermost(trace, launch),
                        .graph_kernel = ranking_asserting_node(trace, launch, &fault->assertion),
                        .assertion = assertion.data,
                        .limits = mark,
                        .unordered = clue.weight == CLUE_UNORDERED ? &clue : NULL,
                        .is_suspected = fault->launches.count > 1});
    text_free(&assertion);
    free(clue.text);
    note_assertions(&diagnosis, fault);
    return diagnosis;
}

static struct diagnosis diagnose_only_suspect(const struct reported_fault *fault)
{
    struct diagnosis diagnosis = diagnose_launch(fault, &fault->launches.items[0]);
    text_add(&diagnosis.message,
             " Faults are asynchronous, and this is the only %slaunch not known to have finished.",
             fault->is_whole ? "" : "recent ");
    if (!diagnosis.fix.length)
        text_add(&diagnosis.fix, "run 'cutrace bisect' on a GPU, which proves it and tells more");
    diagnosis_relate(&diagnosis, fault->trace, fault->report.id, "reported");
    return diagnosis;
}

// An earlier failure that left a null or unprepared memory to one of the latest kernels.
static int64_t find_earlier_failure(const struct reported_fault *fault)
{
    struct work_groups groups = {0};
    int64_t found = 0;
    EACH (launch, &fault->launches) {
        size_t known = groups.list.count;
        if (found || known == MOST_RELATED)
            break;
        if (work_groups_add(&groups, fault->trace, launch) < known)
            continue;
        struct diagnosis evidence = diagnose_launch(fault, launch);
        found = evidence.caused_by;
        diagnosis_free(&evidence);
    }
    work_groups_free(&groups);
    return found;
}

static void add_likeliest(struct text *message, struct trace *trace,
                          const struct suspect_group *group)
{
    text_add(message, " The likeliest is ");
    if (group->alike > 1)
        text_add(message, "one of %zu launches of ", group->alike);
    work_add_name(message, trace, &group->launch);
    text_add(message, group->alike > 1 ? ", from call %" PRId64 " on" : " (call %" PRId64 ")",
             trace_outermost(trace, &group->launch).id);
    text_add(message, ": %s.", group->clue.text);
}

// Where the evidence singles out none.
static void add_leaders(struct text *message, struct trace *trace, const suspect_group_list *groups)
{
    enum clue_weight best = groups->items->clue.weight;
    size_t count = 0;
    while (count < groups->count && groups->items[count].clue.weight == best)
        count++;
    if (!best) {
        text_add(message, " The trace holds nothing against any one of them.");
        return;
    }
    text_add(message,
             best == CLUE_HINT ? " Weak evidence points to call%s"
                               : " The evidence points equally to call%s",
             plural(count));
    for (size_t i = 0; i < count && i < LEADERS_NAMED; i++)
        text_add(message, "%s%" PRId64,
                 !i               ? " "
                 : i + 1 == count ? " and "
                                  : ", ",
                 trace_outermost_id(trace, groups->items[i].launch.id));
    if (count > LEADERS_NAMED)
        text_add(message, " and %zu more", count - LEADERS_NAMED);
    text_add(message, ".");
}

// Those with evidence come first, and then the latest, in the order of their launch.
static void relate_suspects(struct inquiry *inquiry, const struct suspect_group *likeliest)
{
    const suspect_group_list *groups = &inquiry->diagnosis->suspects;
    size_t first_plain = 0;
    for (; first_plain < groups->count && groups->items[first_plain].clue.weight; first_plain++) {
        const struct suspect_group *group = &groups->items[first_plain];
        relate(inquiry, group->launch.id, ROLE_OF_SUSPECT);
        if (group != likeliest)
            continue;
        relate(inquiry, group->clue.node, "added to the graph");
        relate(inquiry, group->clue.call, group->clue.role);
    }
    size_t room = MOST_RELATED - inquiry->diagnosis->related_count;
    for (size_t i = smaller(groups->count, first_plain + room); i-- > first_plain;)
        relate(inquiry, groups->items[i].launch.id, ROLE_OF_SUSPECT);
}

static void list_suspects(struct inquiry *inquiry, const struct reported_fault *fault)
{
    struct trace *trace = inquiry->trace;
    struct diagnosis *diagnosis = inquiry->diagnosis;
    const call_list *launches = &fault->launches;
    conclude(inquiry, "fault-suspects",
             "A kernel faulted earlier, and this call only reports it: faults are asynchronous.");
    if (fault->assertion.text) {
        text_add(&diagnosis->message, " It failed the assertion ");
        assertion_describe(&diagnosis->message, &fault->assertion);
        note_assertions(diagnosis, fault);
    }
    advise(inquiry, "run 'cutrace bisect' on a GPU, which finds the guilty launch");
    if (!launches->count)
        return;
    diagnosis->first_suspect = launches->items[launches->count - 1].id;
    text_add(&diagnosis->message,
             " The suspects are the %zu launches not known to have finished, from call %" PRId64
             " to %" PRId64 ".",
             launches->count, trace_outermost_id(trace, diagnosis->first_suspect),
             trace_outermost_id(trace, launches->items[0].id));
    diagnosis->caused_by = find_earlier_failure(fault);
    diagnosis->suspects = ranking_make(trace, &fault->report, launches, &fault->assertion);
    const struct suspect_group *likeliest = ranking_likeliest(&diagnosis->suspects);
    relate_suspects(inquiry, likeliest);
    if (!likeliest) {
        add_leaders(&diagnosis->message, trace, &diagnosis->suspects);
        return;
    }
    add_likeliest(&diagnosis->message, trace, likeliest);
    diagnosis->buffer = likeliest->clue.buffer;
    diagnosis->access_address = likeliest->clue.address;
    diagnosis->likeliest = trace_outermost(trace, &likeliest->launch).id;
    advise(inquiry, ". Without one, 'cutrace explain --call %" PRId64 "' tells more",
           diagnosis->likeliest);
}

static bool conclude_stopped(struct inquiry *inquiry)
{
    inquiry->diagnosis->beyond_replay = "the cause lies outside what a replay does";
    conclude(inquiry, "gpu-stopped",
             "%s. This call only reports it, and the process can use CUDA no more.",
             inquiry->code == CUDA_ERROR_MPS_CLIENT_TERMINATED
                 ? "The MPS server terminated this client"
             : inquiry->code == CUDA_ERROR_EXTERNAL_DEVICE
                 ? "A device outside CUDA, whose signal the GPU waited for, reported an error"
                 : "The GPU contained an error, such as a bad access to a peer GPU's memory, or "
                   "one of its hardware");
    return advise(inquiry, "look in the logs of the system and of what shares the GPU");
}

bool explain_fault(struct inquiry *inquiry)
{
    if (!api_result_is_sticky(inquiry->code))
        return false;
    if (!api_result_is_kernel_fault(inquiry->code))
        return conclude_stopped(inquiry);
    struct reported_fault fault = read_fault(inquiry->trace, &inquiry->inner.call);
    if (fault.launches.count == 1) {
        diagnosis_free(inquiry->diagnosis);
        *inquiry->diagnosis = diagnose_only_suspect(&fault);
    } else {
        list_suspects(inquiry, &fault);
    }
    fault_free(&fault);
    return true;
}

// Says how a launch compares with the other suspects.
static void add_standing(struct diagnosis *diagnosis, const struct reported_fault *fault,
                         const struct call *launch)
{
    struct trace *trace = fault->trace;
    struct text *message = &diagnosis->message;
    size_t mark = limits_mark(trace);
    call_list alone = {.items = (struct call[]){*launch}, .count = 1};
    struct diagnosis own = {.suspects =
                                ranking_make(trace, &fault->report, &alone, &fault->assertion)};
    struct diagnosis all = {
        .suspects = ranking_make(trace, &fault->report, &fault->launches, &fault->assertion)};
    limits_forget(trace, mark);
    const struct clue *clue = &own.suspects.items->clue;
    const struct suspect_group *likeliest = ranking_likeliest(&all.suspects);
    bool leads = likeliest && likeliest->launch.id == launch->id && likeliest->alike == 1;
    text_add(message, " It is %s of the %zu launches not known to have finished",
             leads ? "the likeliest" : "one", fault->launches.count);
    // The message tells of any other evidence already.
    if (clue->weight && fault->assertion.text)
        text_add(message, ", and %s", clue->text);
    text_add(message, ".");
    if (likeliest && !leads && likeliest->clue.weight >= clue->weight)
        add_likeliest(message, trace, likeliest);
    diagnosis_free(&own);
    diagnosis_free(&all);
}

static struct diagnosis diagnose_one_of_many(const struct reported_fault *fault,
                                             const struct call *launch)
{
    struct trace *trace = fault->trace;
    struct call report = trace_outermost(trace, &fault->report);
    struct diagnosis diagnosis = diagnose_launch(fault, launch);
    struct text guess = diagnosis.message;
    diagnosis.message = (struct text){0};
    diagnosis.kind = NULL;
    diagnosis.call = trace_outermost(trace, launch);
    text_add(&diagnosis.message,
             "The launch succeeded, but it is a suspect of the fault that call %" PRId64
             " reported: %s",
             report.id, guess.data);
    add_standing(&diagnosis, fault, launch);
    text_free(&guess);
    diagnosis_relate(&diagnosis, trace, report.id, "reported");
    if (!diagnosis.fix.length)
        text_add(&diagnosis.fix, "run 'cutrace bisect' on a GPU, which finds the guilty launch");
    return diagnosis;
}

struct diagnosis diagnose_suspect(struct trace *trace, const struct call *launch)
{
    struct call outer = trace_outermost(trace, launch);
    struct call report;
    struct diagnosis diagnosis = {0};
    if (!(KIND_BIT(launch->api->kind) & (KIND_BIT(KIND_LAUNCH) | KIND_BIT(KIND_GRAPH_LAUNCH))) ||
        !failures_find_fault(trace, launch->process, &report) ||
        !api_result_is_kernel_fault(report.code))
        return diagnosis;
    struct call origin = failure_origin(trace, &report);
    origin.code = report.code;
    size_t mark = limits_mark(trace);
    struct reported_fault fault = read_fault(trace, &origin);
    EACH (suspect, &fault.launches) {
        if (diagnosis.call.id || (suspect->parent ? suspect->parent : suspect->id) != outer.id)
            continue;
        diagnosis = fault.launches.count == 1 ? diagnose_only_suspect(&fault)
                                              : diagnose_one_of_many(&fault, suspect);
        limits_take(trace, mark, &diagnosis.details);
    }
    fault_free(&fault);
    return diagnosis;
}
