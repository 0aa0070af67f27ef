// The order of the experiments, and the choice among the changes that were accepted.
#include <string.h>

#include "analysis/model/slice.h"
#include "replay/search/experiments/experiments.h"
#include "replay/search/experiments/private.h"

enum {
    LONG_TRACE = 2000,   // calls before the rejected one
    COSTLY_REMEDIES = 4, // each of which has taken a worker
};

// The call with what it needs, the calls that changed its objects, and objects to try in their
// place.
static void take_slice(struct study *study)
{
    const struct call *outer = &study->bench.outer;
    id_list chosen = {0};
    PUSH(&chosen, outer->id);
    PUSH(&chosen, study->origin.id);
    EACH (each, &study->objects) {
        PUSH(&chosen, each->ended ? each->object.destroyed : each->object.created);
        for (size_t i = 0; i < each->change_count; i++)
            PUSH(&chosen, each->changes[i].id);
    }
    call_list captures = involved_captures(study->trace, &study->origin);
    EACH (beginning, &captures)
        PUSH(&chosen, beginning->id);
    struct slicer *slicer =
        slicer_create(study->trace, outer->process, outer->id + outer->span, SLICE_CALLS);
    struct call nearest = {0};
    id_list needed = {0};
    if (arguments_find_nearest(study->trace, outer, &nearest) && nearest.id < outer->id)
        PUSH(&needed, nearest.id);
    id_list neighbours = slice_close(slicer, &needed);
    EACH (id, &neighbours) {
        if (*id < nearest.id)
            PUSH(&chosen, *id);
    }
    study->bench.slice = slice_close(slicer, &chosen);
    slicer_free(slicer);
    void *lists[] = {chosen.items, captures.items, needed.items, neighbours.items};
    for (size_t i = 0; i < LENGTH(lists); i++)
        free(lists[i]);
}

static void use_slice_if_long(struct study *study)
{
    if (study->bench.outer.id < LONG_TRACE)
        return;
    size_t mark = limits_mark(study->trace);
    take_slice(study);
    limits_forget(study->trace, mark);
    inform("experiments: replaying the %zu calls that call %" PRId64 " needs",
           study->bench.slice.count, study->bench.outer.id);
    if (!bench_aim(&study->bench, &study->origin))
        study->bench.slice.count = 0;
}

static void drop_subject(struct study *study)
{
    arguments_free(&study->arguments);
    cJSON_Delete(study->recorded);
    cJSON_Delete(study->nearest);
    study->arguments = (argument_list){0};
    study->recorded = study->nearest = NULL;
}

// A rejection spoils a capture, and so a worker. Without the capture, one may serve for all.
static bool aim_at(struct study *study, const struct call *subject)
{
    struct bench *bench = &study->bench;
    call_list captures = involved_captures(study->trace, &study->origin);
    bool lifted = captures.count == 1 && subject->api->effect != EFFECT_END_CAPTURE;
    bench->left_out = lifted ? trace_outermost(study->trace, captures.items).id : 0;
    free(captures.items);
    inform("experiments: varying the arguments of call %" PRId64 ", %s", subject->id,
           subject->api->name);
    bool rejected = bench_aim(bench, subject);
    if (!rejected && bench->left_out) {
        bench->left_out = 0;
        rejected = bench_aim(bench, subject);
    }
    drop_subject(study);
    struct call nearest;
    study->recorded = cJSON_Duplicate(trace_arguments(study->trace, subject), true);
    roles_from_value(&study->roles, subject->api, study->recorded);
    study->arguments = arguments_list(study->trace, subject->api, study->recorded);
    if (arguments_find_nearest(study->trace, subject, &nearest))
        study->nearest = cJSON_Duplicate(trace_arguments(study->trace, &nearest), true);
    return rejected;
}

static void vary_argument(struct study *study, const struct argument *argument,
                          struct remedy *remedy)
{
    enum type_kind kind = argument->type->kind;
    if (argument_is_flags(argument) || kind == TYPE_ENUM || kind == TYPE_FLOAT)
        vary_constant(study, argument, remedy);
    else if (kind <= TYPE_UNSIGNED)
        vary_number(study, argument, remedy);
    else if (kind == TYPE_HANDLE)
        vary_handle(study, argument, remedy);
    else if (kind == TYPE_ADDRESS)
        vary_address(study, argument, remedy);
    else
        vary_shape(study, argument, remedy);
}

static bool is_sole_difference(const struct study *study, const struct argument *argument)
{
    bool sole = variant_of_nearest(study, argument) != NULL;
    EACH (other, &study->arguments)
        sole = sole && (other == argument || !argument_differs(other, study->nearest));
    return sole;
}

static int compare_remedies(const void *left, const void *right)
{
    const struct remedy *a = left;
    const struct remedy *b = right;
    if (a->rank != b->rank)
        return (int)a->rank - (int)b->rank;
    if (a->factor != b->factor)
        return a->factor < b->factor ? -1 : 1;
    return (a->argument > b->argument) - (a->argument < b->argument);
}

static void vary_arguments(struct study *study, remedy_list *remedies)
{
    struct bench *bench = &study->bench;
    bool settled = false;
    EACH (argument, &study->arguments) {
        if (settled)
            break;
        if (bench_is_costly(bench) && remedies->count == COSTLY_REMEDIES) {
            limit_reached(study->trace,
                          "after %d accepted changes, the arguments from %s on were not varied",
                          COSTLY_REMEDIES, argument->path);
            break;
        }
        struct remedy remedy = {.argument = argument};
        size_t before = bench->log->count;
        vary_argument(study, argument, &remedy);
        if (bench->log->count > before)
            text_add(&study->varied, "%s%s", study->varied.length ? ", " : "", argument->path);
        if (!remedy.kind) {
            remedy_free(&remedy);
            continue;
        }
        if (is_sole_difference(study, argument) && remedy.rank < RANK_ELEMENT &&
            !(remedy.blames_state && remedy.variant.size))
            remedy.rank = RANK_INVALID;
        settled = remedy.rank == RANK_INVALID;
        PUSH(remedies, remedy);
    }
    if (remedies->count)
        qsort(remedies->items, remedies->count, sizeof *remedies->items, compare_remedies);
}

// Earlier acceptances in one worker may have helped a later one, so the answer is tried by itself.
static bool confirm(struct study *study, struct remedy *remedy, size_t rivals)
{
    bool shared_worker = rivals && !bench_is_costly(&study->bench);
    if (shared_worker)
        bench_reset(&study->bench);
    if (shared_worker && bench_try(&study->bench, &remedy->variant, remedy->change))
        return false;
    if (remedy->argument->type->kind <= TYPE_UNSIGNED && !argument_is_flags(remedy->argument))
        number_refine(study, remedy);
    return true;
}

static void search_arguments(struct study *study, remedy_list *remedies)
{
    // The program's own call has the names that the user knows. The driver's may have more parts.
    const struct call *subjects[] = {&study->bench.outer, &study->origin};
    size_t count = study->origin.id == study->bench.outer.id ? 1 : 2;
    for (size_t i = 0; i < count && !remedies->count; i++) {
        if (!subjects[i]->api->invoke || !aim_at(study, subjects[i]))
            continue;
        vary_arguments(study, remedies);
        while (remedies->count && !confirm(study, remedies->items, remedies->count - 1)) {
            remedy_free(remedies->items);
            memmove(remedies->items, remedies->items + 1,
                    --remedies->count * sizeof *remedies->items);
        }
    }
}

// The best remedy comes first.
static remedy_list search_remedies(struct study *study)
{
    remedy_list remedies = {0};
    struct remedy earlier = {0};
    vary_endings(study, &earlier);
    if (!earlier.kind)
        search_arguments(study, &remedies);
    const struct remedy *best = remedies.count ? remedies.items : NULL;
    bool weak = !best || best->rank == RANK_REQUEST;
    if (!earlier.kind &&
        (weak || (best->blames_state && object_is_live(&best->object, study->bench.outer.id))))
        vary_history(study, weak ? 0 : best->object.id, &earlier);
    study->bench.subject = study->origin;
    if (!earlier.kind && weak)
        vary_moment(study, &earlier);
    if (earlier.kind) {
        PUSH(&remedies, earlier);
        memmove(remedies.items + 1, remedies.items, (remedies.count - 1) * sizeof earlier);
        remedies.items[0] = earlier;
    }
    return remedies;
}

static void begin_study(struct study *study)
{
    const struct call *outer = &study->bench.outer;
    study->origin = failure_origin(study->trace, outer);
    study->objects = involved_find(study->trace, outer, &study->origin);
    const struct device *device = call_device(study->trace, &study->origin);
    study->limits = device ? value_parse(device->attributes) : NULL;
    use_slice_if_long(study);
}

static void end_study(struct study *study)
{
    bench_reset(&study->bench);
    drop_subject(study);
    cJSON_Delete(study->limits);
    text_free(&study->varied);
    free(study->objects.items);
    free(study->bench.slice.items);
}

static void conclude_study(struct study *study, struct diagnosis *diagnosis,
                           struct experiments *experiments, char **withdrawn)
{
    remedy_list remedies = search_remedies(study);
    if (diagnosis->proposal.other_memory)
        rule_check_other_memory(study, &remedies, diagnosis, withdrawn);
    bool has_rule = strcmp(diagnosis->kind, "unknown") != 0;
    struct remedy *best = remedies.count ? remedies.items : NULL;
    if (best && has_rule)
        diagnosis_add_detail(diagnosis, "accepted in a replay: %s", best->change);
    else if (best)
        answer_with_remedies(study, &remedies, diagnosis);
    else if (!has_rule)
        answer_with_attempts(study, diagnosis);
    if (best) {
        experiments->argument = best->argument ? duplicate(best->argument->path) : NULL;
        experiments->accepted = best->proposal;
        best->proposal = (struct proposal){0};
    }
    EACH (remedy, &remedies)
        remedy_free(remedy);
    free(remedies.items);
}

void experiments_run(struct search *search, struct diagnosis *diagnosis,
                     struct experiments *experiments)
{
    struct study study = {
        .trace = search->trace,
        .bench = {.search = search, .outer = diagnosis->call, .log = &experiments->log}};
    size_t mark = limits_mark(study.trace);
    begin_study(&study);
    char *withdrawn = NULL;
    if (rule_check_fix(&study, diagnosis, &withdrawn)) {
        experiments->accepted = diagnosis->proposal;
        diagnosis->proposal = (struct proposal){0};
    } else {
        conclude_study(&study, diagnosis, experiments, &withdrawn);
    }
    if (withdrawn)
        PUSH(&diagnosis->details, withdrawn);
    experiments->workers = study.bench.workers;
    end_study(&study);
    limits_take(study.trace, mark, &diagnosis->details);
}

void experiments_free(struct experiments *experiments)
{
    experiment_list_free(&experiments->log);
    proposal_free(&experiments->accepted);
    free(experiments->argument);
}
