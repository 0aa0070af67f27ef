#include "tools/cutrace/formats/ranks.h"

#include <string.h>

#include "analysis/explain/diagnosis.h"
#include "analysis/model/collectives.h"
#include "tools/cutrace/formats/json.h"
#include "tools/cutrace/formats/plain.h"

enum { MOST_SIDES = 8 };

static const struct {
    const char *id, *finding, *fix;
} kinds[] = {
    [DIVERGENCE_ARGUMENTS] = {"ranks-differ", "they asked for different things",
                              "make every rank issue the same collectives, in the same order, with "
                              "the same count and type"},
    [DIVERGENCE_LINES] = {"ranks-out-of-step", "they came from different lines",
                          "look just before those lines for a collective that only some ranks "
                          "issue, or that they issue in another order"},
    [DIVERGENCE_REJECTED] = {"collective-rejected", "NCCL returned an error",
                             "run with NCCL_DEBUG=WARN for NCCL's reason"},
    [DIVERGENCE_FAILURE] = {"rank-failed", "a rank failed", NULL},
    [DIVERGENCE_MISSING] = {"rank-missing", "not all came to it",
                            "find why that rank stopped or went another way; its own output may "
                            "tell"},
    [DIVERGENCE_ABSENT] = {"collective-unfinished", "it did not finish",
                           "give explain the traces of the other ranks too"},
    [DIVERGENCE_DEADLOCK] = {"ranks-deadlocked", "those that are missing wait elsewhere",
                             "issue the operations in one order on all ranks, and put a send and a "
                             "receive that must overlap into one group"},
    [DIVERGENCE_STUCK] =
        {"collective-stuck", "all issued it, and it did not finish",
         "look at the work before it in each rank's stream, for a rank that ended without "
         "destroying its communicator, and at the network with NCCL_DEBUG=WARN"},
};

static const char *const conducts[] = {
    [CONDUCT_ISSUED] = "issued",     [CONDUCT_WAITED] = "waited",
    [CONDUCT_REJECTED] = "rejected", [CONDUCT_FAILED] = "failed",
    [CONDUCT_MISSING] = "missing",   [CONDUCT_WAITED_ELSEWHERE] = "waited elsewhere"};

static cJSON *json_numbers(const id_list *numbers)
{
    cJSON *list = cJSON_CreateArray();
    EACH (number, numbers)
        cJSON_AddItemToArray(list, value_from_signed(*number));
    return list;
}

static void add_collective_name(struct text *text, const struct divergence *at)
{
    if (at->series == SERIES_OF_SET_UP)
        text_add(text, at->sequence == 1 ? "the making" : "a split");
    else if (at->series == SERIES_OF_ALL)
        text_add(text, "collective %" PRId64, at->sequence);
    else
        text_add(text, "send %" PRId64 " from %d to %d", at->sequence, series_sender(at->series),
                 series_receiver(at->series));
    text_add(text, " of communicator %016" PRIx64, at->group->key);
}

// NCCL's threads and a framework's watchdog go on polling when the program has stopped.
static struct call last_work(struct trace *trace, int64_t process)
{
    struct call call = {0};
    struct cursor *cursor = trace_select(
        trace, (struct call_filter){.process = process, .outermost = true, .backward = true});
    bool found = false;
    while (!found && cursor_next(cursor, &call))
        found = !(call.api->flags & (API_OF_NCCL | API_SET_UP | API_ECHO)) &&
                (KIND_BIT(call.api->kind) & (KINDS_OF_WORK | KIND_BIT(KIND_WAIT)) ||
                 trace_location(trace, &call));
    cursor_close(cursor);
    return found ? call : (struct call){0};
}

static struct call call_of_side(struct trace *trace, const struct side *side)
{
    const struct rank *rank = side->example.rank;
    struct call call = {0};
    if (side->conduct == CONDUCT_MISSING)
        return last_work(trace, rank->process);
    int64_t id = side->conduct == CONDUCT_FAILED ? rank->failure
                 : side->example.entry           ? side->example.entry->call
                                                 : rank->waits_in.call;
    return trace_call(trace, id, &call) ? call : (struct call){0};
}

static void add_conduct(struct text *line, struct trace *trace, const struct side *side,
                        const struct call *call)
{
    const struct rank *rank = side->example.rank;
    static const char *const words[] = {[CONDUCT_ISSUED] = " issued ",
                                        [CONDUCT_WAITED] = " waited in ",
                                        [CONDUCT_REJECTED] = " was refused ",
                                        [CONDUCT_FAILED] = " failed, and got its error from ",
                                        [CONDUCT_MISSING] = " never came to it",
                                        [CONDUCT_WAITED_ELSEWHERE] =
                                            " never came to it, and waited in "};
    text_add(line, "%s", words[side->conduct]);
    if (side->conduct == CONDUCT_MISSING) {
        char *end = plain_describe_end(trace);
        if (trace_is_over(trace) && trace_processes(trace)->count == 1)
            text_add(line, ", and ended with %s", end);
        text_add(line, "%s", call->id ? ". Its last work was " : "");
        free(end);
    }
    if (!call->id)
        return;
    struct collective collective;
    bool is_collective = collective_of(trace, call, &collective);
    if (is_collective)
        collective_describe(line, &collective);
    else
        text_add(line, "%s", call->api->name);
    text_add(line, " (call %" PRId64 " of %s)", call->id, rank->path);
    const struct frame *place = trace_location(trace, call);
    if (place)
        text_add(line, ", %sat %s:%d",
                 trace_operation(trace, call).backward ? "in the backward pass of what is " : "",
                 path_base(place->path), place->line);
    if (is_collective && collective.result)
        text_add(line, ", with %s", collective_result_name(collective.result));
    else if (is_collective && call->id == rank->waits_in.call && rank->waited >= LONG_WAIT)
        text_add(line, ", for %.0f s", (double)rank->waited / SECOND);
}

static cJSON *quote_side(struct ranks_report *report, const struct side *side)
{
    struct trace *trace = trace_open(side->example.rank->path);
    struct call call = call_of_side(trace, side);
    struct text line = {0};
    ranks_add_list(&line, &side->numbers);
    add_conduct(&line, trace, side, &call);
    PUSH(&report->details, line.data);
    cJSON *json = json_call(trace, &call);
    if (call.id) {
        cJSON *quoted = cJSON_Duplicate(json, true);
        value_add(quoted, "role", value_from_text(conducts[side->conduct]));
        value_add(quoted, "trace", value_from_text(side->example.rank->path));
        value_add(quoted, "rank", value_from_signed(side->example.number));
        cJSON_AddItemToArray(report->calls, quoted);
        report->quoted_call = report->quoted ? report->quoted_call : call.id;
        report->quoted = report->quoted ? report->quoted : side->example.rank;
    }
    bool is_known = false;
    EACH (rank, &report->examples)
        is_known |= *rank == side->example.rank;
    if (!is_known)
        PUSH(&report->examples, side->example.rank);
    trace_close(trace);
    return json;
}

static cJSON *describe_sides(struct ranks_report *report, const struct sides *sides,
                             const struct divergence *at)
{
    cJSON *object = cJSON_CreateObject();
    value_add(object, "kind", value_from_text(kinds[at->kind].id));
    value_add(object, "certain", cJSON_CreateBool(at->is_certain));
    value_add(object, "communicator", json_hash(at->group->key));
    value_add(object, "sequence", value_from_signed(at->sequence));
    cJSON *list = cJSON_AddArrayToObject(object, "sides");
    EACH (side, &sides->list) {
        cJSON *entry = value_append_object(list);
        value_add(entry, "ranks", json_numbers(&side->numbers));
        value_add(entry, "conduct", value_from_text(conducts[side->conduct]));
        value_add(entry, "trace", value_from_text(side->example.rank->path));
        value_add(entry, "call",
                  side < sides->list.items + MOST_SIDES ? quote_side(report, side)
                                                        : cJSON_CreateNull());
    }
    if (sides->list.count > MOST_SIDES)
        PUSH(&report->details, format_string("%zu more groups of ranks did otherwise; see --json",
                                             sides->list.count - MOST_SIDES));
    return object;
}

static void add_verdict(struct text *message, const id_list *ranks, const char *what)
{
    if (!ranks->count)
        return;
    size_t start = message->length + 1;
    text_add(message, " ");
    ranks_add_list(message, ranks);
    message->data[start] = 'R';
    text_add(message, " %s.", what);
}

static void add_heading(struct text *message, const struct divergence *at, const id_list *blamed,
                        const id_list *waited)
{
    bool has_parted = at->kind != DIVERGENCE_ABSENT && at->kind != DIVERGENCE_STUCK;
    text_add(message, !at->is_certain ? "The ranks may have parted at "
                      : has_parted    ? "The ranks parted at "
                                      : "The job stopped at ");
    add_collective_name(message, at);
    if (at->kind != DIVERGENCE_FAILURE)
        text_add(message, ": %s", kinds[at->kind].finding);
    text_add(message, ".");
    add_verdict(message, blamed,
                at->kind <= DIVERGENCE_LINES     ? "went another way than most"
                : at->kind == DIVERGENCE_MISSING ? "kept the others waiting"
                                                 : "failed");
    if (blamed->count && at->kind > DIVERGENCE_LINES)
        add_verdict(message, waited, "only waited");
    if (!at->is_certain)
        text_add(message, at->kind == DIVERGENCE_LINES
                              ? " That is no mistake if the code depends on the rank."
                              : " None had waited for long, so they may just have been under way.");
}

static uint64_t fingerprint_of_sides(const struct sides *sides, enum divergence_kind kind)
{
    uint64_t fingerprint = hash_word(kind, 0);
    EACH (side, &sides->list) {
        const struct entry *entry = side->example.entry;
        fingerprint += entry ? hash_word(entry->form->line, entry->form->collective.kind) : 0;
    }
    return fingerprint;
}

static void describe_divergence(struct ranks_report *report, const struct job_ranks *job,
                                const struct comparison *found, id_list *blamed,
                                const id_list *waiting)
{
    const struct divergence *at = &found->first;
    struct sides sides = sides_gather(job, at);
    EACH (side, &sides.list) {
        for (size_t i = 0; side->is_blamed && i < side->numbers.count; i++)
            PUSH(blamed, side->numbers.items[i]);
    }
    id_list_sort(blamed);
    id_list waited = {0};
    EACH (number, waiting) {
        if (!id_list_has(blamed, *number))
            PUSH(&waited, *number);
    }
    add_heading(&report->message, at, blamed, &waited);
    value_add(report->json, "waited", json_numbers(&waited));
    value_add(report->json, "parted", describe_sides(report, &sides, at));
    if (sides.absent && !job->absent.count)
        PUSH(&report->details,
             format_string("limit: %d of that communicator's ranks never made it, or their traces "
                           "are of another run",
                           sides.absent));
    if (at->kind == DIVERGENCE_FAILURE)
        report->failed = sides.list.items[0].example.rank;
    else if (at->is_certain)
        report->kind = kinds[at->kind].id;
    report->fix = report->kind ? kinds[at->kind].fix : NULL;
    report->fingerprint = fingerprint_of_sides(&sides, at->kind);
    sides_free(&sides);
    free(waited.items);
    if (!found->outcome.group)
        return;
    struct text line = {0};
    text_add(&line, "then, at ");
    add_collective_name(&line, &found->outcome);
    text_add(&line, ":");
    PUSH(&report->details, line.data);
    sides = sides_gather(job, &found->outcome);
    value_add(report->json, "stopped", describe_sides(report, &sides, &found->outcome));
    sides_free(&sides);
}

static void add_limit(struct ranks_report *report, const char *before, const id_list *numbers,
                      const char *after)
{
    struct text line = {0};
    if (!numbers->count)
        return;
    text_add(&line, "limit: %s", before);
    ranks_add_list(&line, numbers);
    text_add(&line, "%s", after);
    PUSH(&report->details, line.data);
}

// A rank with none to compare it to says more than its failure only if it was left waiting.
static bool is_its_own_story(const struct job_ranks *job, const struct comparison *found)
{
    const struct divergence *at = &found->first;
    const struct rank *rank = job->ranks.items[0];
    return job->ranks.count == 1 && !found->matched &&
           (!at->group || at->kind == DIVERGENCE_FAILURE || (!at->is_certain && rank->ended_well));
}

struct ranks_report ranks_report_make(const struct job_ranks *job)
{
    struct ranks_report report = {0};
    struct comparison found = divergence_find(job);
    if (!job->members.count || is_its_own_story(job, &found))
        return report;
    id_list blamed = {0};
    id_list waiting = {0};
    EACH (rank, &job->ranks) {
        if ((*rank)->waits_in.call && !(*rank)->failure)
            PUSH(&waiting, (*rank)->place.rank);
    }
    id_list_sort(&waiting);
    report.calls = cJSON_CreateArray();
    report.json = cJSON_CreateObject();
    value_add(report.json, "size", value_from_signed(job->size));
    value_add(report.json, "absent", json_numbers(&job->absent));
    value_add(report.json, "matched", value_from_unsigned(found.matched));
    if (found.first.group) {
        describe_divergence(&report, job, &found, &blamed, &waiting);
    } else {
        text_add(&report.message,
                 found.matched ? "The ranks agree on the %" PRIu64 " collective%s that they share."
                               : "The ranks share no collective.",
                 found.matched, plural(found.matched));
        value_add(report.json, "waited", cJSON_CreateArray());
        value_add(report.json, "parted", cJSON_CreateNull());
    }
    value_add(report.json, "blamed", json_numbers(&blamed));
    value_add(report.json, "message", value_from_text(report.message.data));
    add_limit(&report, "no trace was given of ", &job->absent, "");
    add_limit(&report, "several traces have ", &job->doubled, ", and the first was used");
    if (found.mixes_graphs)
        PUSH(&report.details, duplicate("limit: some ranks captured a collective into a graph, and "
                                        "others did not, so later ones were not compared"));
    free(blamed.items);
    free(waiting.items);
    return report;
}

void ranks_report_print(FILE *stream, const struct ranks_report *report)
{
    if (report->kind)
        plain_print_label(stream, "error");
    print_line(stream, "%s", report->message.data);
    EACH (detail, &report->details)
        print_line(stream, "  %s", *detail);
    if (report->fix)
        print_line(stream, "  fix: %s", report->fix);
}

static void replace(cJSON *object, const char *key, cJSON *value)
{
    cJSON_ReplaceItemInObjectCaseSensitive(object, key, value);
}

void ranks_report_add_json(const struct ranks_report *report, cJSON *result)
{
    value_add(result, "ranks",
              report->json ? cJSON_Duplicate(report->json, true) : cJSON_CreateNull());
    const cJSON *call = report->calls ? report->calls->child : NULL;
    if (report->kind) {
        cJSON *failure = call ? cJSON_Duplicate(call, true) : cJSON_CreateNull();
        cJSON_DeleteItemFromObjectCaseSensitive(failure, "role");
        replace(result, "failure", failure);
        replace(result, "kind", value_from_text(report->kind));
        replace(result, "message", value_from_text(report->message.data));
        replace(result, "fix", value_from_text(report->fix));
        replace(result, "fingerprint", json_hash(report->fingerprint));
    } else if (report->json) {
        cJSON_AddItemToArray(value_at(result, "details"), value_from_text(report->message.data));
    }
    // The first call stands for the error.
    cJSON *related = value_at(result, "related");
    call = call && (report->kind || report->failed) ? call->next : NULL;
    for (; call && cJSON_GetArraySize(related) < MOST_RELATED; call = call->next)
        cJSON_AddItemToArray(related, cJSON_Duplicate(call, true));
    EACH (detail, &report->details)
        cJSON_AddItemToArray(value_at(result, "details"), value_from_text(*detail));
}

void ranks_report_free(struct ranks_report *report)
{
    text_free(&report->message);
    EACH (detail, &report->details)
        free(*detail);
    free((void *)report->details.items);
    free((void *)report->examples.items);
    cJSON_Delete(report->calls);
    cJSON_Delete(report->json);
}
