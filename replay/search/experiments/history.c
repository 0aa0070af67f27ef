// Changes to the calls before the rejected one. Each costs a worker.
#include <string.h>

#include "analysis/model/slice.h"
#include "replay/search/experiments/private.h"

enum { MOST_LEFT_OUT = 6, MOST_FORKS = 4, MOST_VARIED = 6, MOST_ENUMERATORS = 4 };

static void describe_subject(struct text *text, const struct involved *whose)
{
    text_add(text, "the %s %s %s%s", object_kind_name(whose->object.kind),
             whose->indirect ? "that" : "in", whose->argument,
             whose->indirect ? " comes from" : "");
}

// `whose` is the object that the call had to do with, or NULL.
static bool leave_out(struct study *study, int64_t id, const char *role,
                      const struct involved *whose, struct remedy *remedy)
{
    struct call call;
    if (remedy->kind || !trace_call(study->trace, id, &call))
        return remedy->kind;
    call = trace_outermost(study->trace, &call);
    char *change = format_string("without call %" PRId64, call.id);
    struct proposal history = {.left_out = call.id};
    bool untried =
        call.id < study->bench.outer.id && bench_result(&study->bench, change) == CODE_UNTRIED;
    study->history_tried += untried;
    if (!untried || bench_try_history(&study->bench, &study->origin, &history, change)) {
        free(change);
        return false;
    }
    *remedy = (struct remedy){.kind = "rejected-after-call",
                              .change = change,
                              .proposal = history,
                              .call = call.id,
                              .role = role};
    text_add(&remedy->message, "%s accepts this call when call %" PRId64 ", %s, is left out.",
             study_judge(study), call.id, call.api->name);
    if (whose) {
        text_add(&remedy->message, " That one %s ", call.code ? "failed on" : role);
        describe_subject(&remedy->message, whose);
        text_add(&remedy->message, ".");
        remedy->object = whose->object;
    }
    text_add(&remedy->fix, "do without that %s", call.api->name);
    text_add(&remedy->untried, "make this call before it");
    return true;
}

// `value` is taken over.
static bool vary(struct study *study, const struct call *call, const struct argument *argument,
                 cJSON *value, struct remedy *remedy)
{
    struct text spelling = {0};
    argument_format(&spelling, argument, value);
    *remedy = (struct remedy){.change = format_string("call %" PRId64 " with %s=%s", call->id,
                                                      argument->path, spelling.data),
                              .call = call->id};
    remedy_add_edit(remedy, call->id, argument, value);
    cJSON_Delete(value);
    study->history_tried++;
    if (bench_try_history(&study->bench, &study->origin, &remedy->proposal, remedy->change)) {
        remedy_free(remedy);
    } else {
        remedy->kind = "rejected-after-call";
        text_add(&remedy->message,
                 "%s accepts this call when call %" PRId64 ", %s, has %s=%s in place of ",
                 study_judge(study), call->id, call->api->name, argument->path, spelling.data);
        argument_format(&remedy->message, argument, argument->value);
        text_add(&remedy->message, ".");
        text_add(&remedy->fix, "give that %s %s=%s", call->api->name, argument->path,
                 spelling.data);
    }
    text_free(&spelling);
    return remedy->kind != NULL;
}

enum pass { PASS_CLEAR, PASS_CHOOSE, PASS_SET, PASSES };

// The values to try for one argument in one pass.
static id_list alternatives(const struct argument *argument, enum pass pass)
{
    id_list values = {0};
    uint64_t recorded = argument_number(argument);
    const struct api_type *type = argument->type;
    uint64_t bits = pass == PASS_CLEAR ? recorded : argument_named_bits(argument) & ~recorded;
    for (uint64_t bit = 1; bit && argument_is_flags(argument) && pass != PASS_CHOOSE; bit <<= 1) {
        if (bits & bit)
            PUSH(&values, (int64_t)(recorded ^ bit));
    }
    bool is_mode = type->kind == TYPE_ENUM && !argument_is_tag(argument) &&
                   (type->count <= MOST_ENUMERATORS || strcasestr(argument->path, "handleType"));
    for (uint32_t i = 0;
         is_mode && pass == PASS_CHOOSE && i < smaller(type->count, MOST_ENUMERATORS); i++) {
        const struct api_enumerator *each = &type->enumerators[i];
        if (each->value != (int64_t)recorded && each->value != INT32_MAX &&
            !strcasestr(each->name, "invalid"))
            PUSH(&values, each->value);
    }
    return values;
}

static void vary_flags_of(struct study *study, int64_t id, enum pass pass, size_t until,
                          struct remedy *remedy)
{
    struct call call;
    if (remedy->kind || !trace_call(study->trace, id, &call))
        return;
    struct call outer = trace_outermost(study->trace, &call);
    if (call_is_set_up(&outer, &call) && call.id != outer.id)
        return;
    // The program's own call has the names that the user knows, unless it leaves flags to defaults.
    const struct call *choices[] = {&outer, &call};
    size_t before = study->history_tried;
    for (size_t i = 0; i < 1U + (call.id != outer.id) && study->history_tried == before; i++) {
        const struct call *chosen = choices[i];
        cJSON *recorded = cJSON_Duplicate(trace_arguments(study->trace, chosen), true);
        argument_list arguments = arguments_list(study->trace, chosen->api, recorded);
        EACH (argument, &arguments) {
            id_list values = alternatives(argument, pass);
            EACH (value, &values) {
                if (!remedy->kind && study->history_tried < until && chosen->api->invoke &&
                    chosen->api->class == CLASS_REPLAYED && argument->field->flags & FIELD_IN)
                    vary(study, chosen, argument, value_from_scalar(argument->type, *value),
                         remedy);
            }
            free(values.items);
        }
        arguments_free(&arguments);
        cJSON_Delete(recorded);
    }
    remedy->role = remedy->kind ? "set up" : NULL;
}

// What happened in a capture: failures, which spoil it, and the waits that fork it.
static void leave_out_captured(struct study *study, const struct call *beginning,
                               struct remedy *remedy)
{
    struct call_filter filter = {.process = beginning->process,
                                 .first = beginning->id,
                                 .last = study->bench.outer.id,
                                 .outermost = true,
                                 .failed = true};
    struct call call;
    if (trace_find(study->trace, filter, &call) &&
        leave_out(study, call.id, "invalidated", NULL, remedy))
        return;
    if (study->origin.api->effect != EFFECT_END_CAPTURE)
        return;
    filter.outermost = filter.failed = false;
    filter.effects = KIND_BIT(EFFECT_AWAIT_EVENT);
    struct cursor *cursor = trace_select(study->trace, filter);
    for (int seen = 0; !remedy->kind && cursor_next(cursor, &call); seen++) {
        if (seen == MOST_FORKS) {
            limit_reached(study->trace, "only the first %d waits in the capture were left out",
                          MOST_FORKS);
            break;
        }
        leave_out(study, call.id, "stream joined", NULL, remedy);
    }
    cursor_close(cursor);
}

static bool is_capture_error(int code)
{
    return code == CUDA_ERROR_ILLEGAL_STATE || (code >= CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED &&
                                                code <= CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD);
}

static void vary_captures(struct study *study, struct remedy *remedy)
{
    call_list captures = involved_captures(study->trace, &study->origin);
    bool ends = study->origin.api->effect == EFFECT_END_CAPTURE;
    EACH (beginning, &captures) {
        if (ends || study->origin.code == CUDA_ERROR_STREAM_CAPTURE_INVALIDATED)
            leave_out_captured(study, beginning, remedy);
        // A capture in another thread may only need another mode.
        if (beginning->thread != study->origin.thread)
            vary_flags_of(study, beginning->id, PASS_CHOOSE, study->history_tried + MOST_VARIED,
                          remedy);
        if (!ends)
            leave_out(study, beginning->id, "capture begun", NULL, remedy);
    }
    free(captures.items);
}

void vary_endings(struct study *study, struct remedy *remedy)
{
    int code = study->origin.code;
    EACH (each, &study->objects) {
        if (each->ended)
            leave_out(study, each->object.destroyed,
                      object_kind_is_memory(each->object.kind) ? "freed" : "destroyed", each,
                      remedy);
    }
    if (is_capture_error(code))
        vary_captures(study, remedy);
    if (code != CUDA_ERROR_INVALID_CONTEXT && code != CUDA_ERROR_CONTEXT_IS_DESTROYED)
        return;
    struct call call;
    struct call_filter filter = {.process = study->origin.process,
                                 .last = study->bench.outer.id,
                                 .kinds = KIND_BIT(KIND_TEARDOWN),
                                 .backward = true};
    if (trace_find(study->trace, filter, &call))
        leave_out(study, call.id, "context ended", NULL, remedy);
    filter.kinds = 0;
    filter.thread = study->origin.thread;
    filter.effects = KIND_BIT(EFFECT_SET_CONTEXT) | KIND_BIT(EFFECT_POP_CONTEXT);
    if (trace_find(study->trace, filter, &call))
        leave_out(study, call.id, "context removed", NULL, remedy);
}

static bool is_chosen(const struct involved *each, int64_t object)
{
    return !object || each->object.id == object;
}

// Returns whether a limit kept any of the changes from being left out.
static bool leave_out_changes(struct study *study, int64_t object, struct remedy *remedy)
{
    size_t until = study->history_tried + MOST_LEFT_OUT;
    bool cut_short = false;
    for (size_t age = 0; age < MOST_CHANGES; age++) {
        EACH (each, &study->objects) {
            if (!is_chosen(each, object) || age >= each->change_count)
                continue;
            cut_short |= each->changed_earlier || study->history_tried >= until;
            if (study->history_tried < until)
                leave_out(study, each->changes[age].id, "changed", each, remedy);
        }
    }
    return cut_short;
}

void vary_history(struct study *study, int64_t object, struct remedy *remedy)
{
    bool cut_short = leave_out_changes(study, object, remedy);
    // These two make a range unfit for another of their kind.
    EACH (each, &study->objects) {
        bool occupies =
            each->object.kind == OBJECT_REGISTERED || each->object.kind == OBJECT_MAPPING;
        if (is_chosen(each, object) && occupies && !each->ended &&
            study->origin.api->memory >= OBJECT_REGISTERED)
            leave_out(study, each->object.created, "made", each, remedy);
    }
    size_t until = study->history_tried + MOST_VARIED;
    for (enum pass pass = PASS_CLEAR; pass < PASSES; pass++) {
        EACH (each, &study->objects) {
            if (!is_chosen(each, object) || each->object.kind == OBJECT_CONTEXT)
                continue;
            vary_flags_of(study, each->object.created, pass, until, remedy);
            if (each->change_count)
                vary_flags_of(study, each->changes[0].id, pass, until, remedy);
        }
    }
    if (!remedy->kind && cut_short)
        limit_reached(study->trace,
                      "only the latest changes to its objects were left out: at most %d of each, "
                      "and %d in all",
                      MOST_CHANGES, MOST_LEFT_OUT);
    if (!remedy->kind && study->history_tried >= until)
        limit_reached(study->trace, "only %d changes to the flags of earlier calls were tried",
                      MOST_VARIED);
}

// The rejected call with what it needs, after the first `count` of the other calls.
static int try_after(struct study *study, struct slicer *slicer, const id_list *others,
                     size_t count)
{
    id_list chosen = {0};
    for (size_t i = 0; i < count; i++)
        PUSH(&chosen, others->items[i]);
    PUSH(&chosen, study->origin.id);
    PUSH(&chosen, study->bench.outer.id);
    id_list calls = slice_close(slicer, &chosen);
    char *change = count ? format_string("right after call %" PRId64, others->items[count - 1])
                         : duplicate("after only the calls that it needs");
    study->history_tried++;
    int code = bench_try_after(&study->bench, &calls, change);
    free(change);
    free(chosen.items);
    free(calls.items);
    return code;
}

// The first of the other calls after which the call is rejected as it was, or 0 if the trials do
// not show one. It is known to be accepted after none of them.
static int64_t find_turning_point(struct study *study, struct slicer *slicer, const id_list *others)
{
    int recorded = study->bench.subject.code;
    size_t accepted = 0;
    size_t rejected = others->count;
    while (rejected - accepted > 1) {
        size_t middle = (accepted + rejected) / 2;
        int code = try_after(study, slicer, others, middle);
        if (code == recorded)
            rejected = middle;
        else if (!code)
            accepted = middle;
        else
            return 0;
    }
    // That all of them lead to the rejection has only been assumed so far.
    bool shown = rejected < others->count ||
                 (rejected && try_after(study, slicer, others, rejected) == recorded);
    return shown ? others->items[rejected - 1] : 0;
}

void vary_moment(struct study *study, struct remedy *remedy)
{
    const struct call *outer = &study->bench.outer;
    struct slicer *slicer =
        slicer_create(study->trace, outer->process, outer->id + outer->span, SLICE_CALLS);
    id_list others = {0};
    if (!try_after(study, slicer, &others, 0))
        others = slice_influences(slicer, &(id_list){0}, true);
    while (others.count && others.items[others.count - 1] >= outer->id)
        others.count--;
    struct call call;
    if (trace_call(study->trace, find_turning_point(study, slicer, &others), &call)) {
        call = trace_outermost(study->trace, &call);
        *remedy = (struct remedy){.kind = "rejected-after-call",
                                  .change = format_string("before call %" PRId64, call.id),
                                  .call = call.id,
                                  .role = "ruled out"};
        text_add(&remedy->message,
                 "%s accepts this call before call %" PRId64 ", %s, and not after it.",
                 study_judge(study), call.id, call.api->name);
        text_add(&remedy->fix, "make this call before that %s", call.api->name);
        text_add(&remedy->untried, "do without that one");
    }
    free(others.items);
    slicer_free(slicer);
}
