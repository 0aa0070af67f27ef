#include "replay/search/faults/measure.h"

#include <string.h>

enum { MOST_SUSPECTS = 4, PASSES_IF_FLAKY = 7 };
#define LARGE_STACK (64 * KIB)
#define LARGEST_MEND (64 * MIB)

static enum trial_result run_unwatched(struct fault_search *fault, enum trial_result watched)
{
    struct search *search = fault->search;
    int code = search->outcome.fault.code;
    enum trial_result result =
        watch_run(search, &fault->work,
                  &(struct watch_options){.unpatched = true, .note = "waiting before it"},
                  &fault->measurement.sighting);
    if (result == TRIAL_FAULTED)
        limit_reached(search->trace, "the kernel's accesses are not known, as %s%s",
                      code ? "a replay that watches it fails with "
                      : watched == TRIAL_PASSED
                          ? "it does not fault while it is watched"
                          : "a replay that watches it does not get to its end",
                      code ? api_result_name(DOMAIN_DRIVER, code) : "");
    return result;
}

bool measure_access(struct fault_search *fault)
{
    struct search *search = fault->search;
    struct sighting *sighting = &fault->measurement.sighting;
    struct watch_options options = {.note = "waiting before it, and watching it"};
    memcpy(options.focus, fault->assertion.block, sizeof options.focus);
    enum trial_result result = watch_run_focused(search, &fault->work, options, sighting);
    bool was_patched = sighting->watched || search->outcome.progress.ending != ENDING_FINISHED;
    if (result != TRIAL_FAULTED && was_patched) {
        bool has_passed = result == TRIAL_PASSED;
        // What lies at a wild address differs between workers, and so does the load on the GPU.
        result = watch_run_focused(search, &fault->work, options, sighting);
        has_passed |= result == TRIAL_PASSED;
        if (result != TRIAL_FAULTED)
            result = run_unwatched(fault, result);
        // It may come and go, and then one pass proves nothing of a change.
        if (result == TRIAL_FAULTED && has_passed)
            search->repeats = (int)larger(search->repeats, PASSES_IF_FLAKY);
    }
    fault->stored = search_stored_pointers(search, &fault->stored_in_part);
    struct assertion own =
        assertion_find(search->outcome.output, sighting->loads.count ? sighting->focus : NULL);
    free(own.text ? fault->assertion.text : NULL);
    fault->assertion = own.text ? own : fault->assertion;
    return result == TRIAL_FAULTED;
}

static bool log_trial(struct fault_search *fault, enum trial_result result, const char *change)
{
    const struct outcome *outcome = &fault->search->outcome;
    if (result != TRIAL_UNCLEAR || outcome->fault.code)
        PUSH(fault->log,
             (struct experiment){.change = duplicate(change), .code = outcome->fault.code});
    return result == TRIAL_PASSED;
}

bool fault_search_mend(struct fault_search *fault, cJSON *mend, const struct work *other,
                       struct request also, const char *change)
{
    struct request request = {.observer = "mend", .settings = mend};
    struct work_trial trial = {
        .last = &fault->work, .other = other, .each_node = also.observer != NULL, .note = change};
    trial.requests[0] = also;
    trial.requests[also.observer != NULL] = request;
    enum trial_result result = work_trial_run(fault->search, trial);
    return outcome_finding(&fault->search->outcome, request.observer, NULL) &&
           log_trial(fault, result, change);
}

// An allocation may hold many arrays, so a mend keeps between the kernel's pointers into it.
static cJSON *begin_mend(struct fault_search *fault, const struct suspect *value)
{
    struct buffer holder = buffer_at(fault->search->trace, &fault->work, value->address);
    uint64_t start = larger(holder.start, value->address - smaller(value->address, LARGEST_MEND));
    uint64_t end = smaller(holder.start + holder.size, value->address + LARGEST_MEND);
    operand_list operands = buffers_of_work(fault->search->trace, &fault->work);
    EACH (operand, &operands) {
        if (operand->pointer <= value->address)
            start = larger(start, operand->pointer);
        else if (operand->pointer >= value->address + value->width)
            end = smaller(end, operand->pointer);
    }
    free(operands.items);
    if (end < value->address + value->width)
        return NULL;
    cJSON *mend = cJSON_CreateObject();
    value_add(mend, "before", work_to_json(&fault->work));
    value_add(mend, "address", value_from_address(start));
    value_add(mend, "size", value_from_unsigned(end - start));
    value_add(mend, "element", value_from_address(value->address));
    value_add(mend, "width", value_from_unsigned(value->width));
    return mend;
}

// The same trial finds the value's writer.
static bool try_value(struct fault_search *fault, const struct suspect *value, enum cure cure,
                      cJSON **history)
{
    struct search *search = fault->search;
    cJSON *mend = value->address ? begin_mend(fault, value) : NULL;
    if (!mend)
        return false;
    uint64_t reach =
        sighting_actual(&fault->measurement.sighting, fault->measurement.sighting.access.address) -
        value->value;
    if (value->role == SUSPECT_POINTER)
        value_add(mend, "room", value_from_unsigned(sum(reach, LARGEST_MEND)));
    if (cure == CURE_VALUE)
        value_add(mend, "value", value_from_unsigned(!value->value));
    else
        value_add(mend, "from", value_from_unsigned(cure == CURE_BUFFER ? 0 : value->limit));
    char *change = cure == CURE_VALUE
                       ? format_string("with the value at 0x%" PRIx64 " replaced", value->address)
                       : format_string("with %s values around 0x%" PRIx64 " set to 0",
                                       cure == CURE_BUFFER ? "all" : "the large", value->address);
    bool cured =
        fault_search_mend(fault, mend, NULL, origins_request(fault, &fault->work, value), change);
    free(change);
    struct measurement *measurement = &fault->measurement;
    const cJSON *mended = outcome_finding(&search->outcome, "mend", NULL);
    bool has_moved = sighting_recorded(&measurement->sighting, value->value) != value->value;
    uint64_t held = mended && !has_moved ? value_number_at(mended, "held") : value->value;
    // The waits of this trial may be what has changed the value, and ended the fault.
    if (!mended || (held != value->value && !fault->is_serial) || !(cured || value->conclusive))
        return false;
    // Values that are mostly out of range are no indices. Some mix-up made one of another thread's
    // so.
    if (!value->own && cure != CURE_VALUE &&
        2 * value_number_at(mended, "count") > value_number_at(mended, "elements")) {
        if (value->role == SUSPECT_INDEX && value->limit)
            measurement->relayed = *value;
        return false;
    }
    if (cured) {
        measurement->cure = cure;
        measurement->value_count = value_number_at(mended, "count");
    }
    measurement->at_start = held;
    cJSON_Delete(*history);
    *history = cJSON_Duplicate(outcome_finding(&search->outcome, "history", NULL), true);
    return cured;
}

// A value may be one of many that are bad.
static enum cure wider_cure(const struct suspect *value)
{
    return value->role == SUSPECT_POINTER || !value->value ? CURE_NONE
           : value->limit                                  ? CURE_RANGE
                                                           : CURE_BUFFER;
}

static suspect_list choose_suspects(struct fault_search *fault)
{
    suspect_list suspects =
        suspects_find(fault->search->trace, &fault->work, &fault->measurement.sighting);
    size_t kept = 0;
    EACH (suspect, &suspects) {
        bool repeats = false;
        for (size_t i = 0; i < kept; i++)
            repeats |= suspects.items[i].address == suspect->address &&
                       suspects.items[i].width == suspect->width;
        if (!repeats && kept < MOST_SUSPECTS + 1)
            suspects.items[kept++] = *suspect;
    }
    suspects.count = kept && suspects.items[0].conclusive ? 1 : kept;
    return suspects;
}

static void try_more_room(struct fault_search *fault, struct watch_options options, enum cure cure)
{
    struct measurement *measurement = &fault->measurement;
    options.unpatched = !measurement->sighting.watched;
    enum trial_result result =
        watch_run(fault->search, &fault->work, &options, &measurement->enlarged);
    if (measurement->enlarged.tried && log_trial(fault, result, options.note))
        measurement->cure = cure;
}

// A single bad value goes before too little shared memory, and that before many bad values.
static const struct suspect *try_suspects(struct fault_search *fault, const suspect_list *suspects,
                                          cJSON **history)
{
    const struct access *access = &fault->measurement.sighting.access;
    EACH (suspect, suspects) {
        if (try_value(fault, suspect, CURE_VALUE, history) || suspect->conclusive)
            return suspect;
    }
    bool is_shared = access->size && access->space == ACCESS_SHARED && !access->misaligned;
    if (is_shared && (trace_role(fault->search->trace, &fault->work.source, ROLE_SHARED) ||
                      !fault->measurement.sighting.static_shared))
        try_more_room(
            fault, (struct watch_options){.shared = UINT32_MAX, .note = "with more shared memory"},
            CURE_SHARED);
    EACH (suspect, suspects) {
        // Zeros in a mask or a count keep a kernel from any access, and so prove nothing of one.
        bool is_telling =
            suspect->role == SUSPECT_INDEX || !access->size || access->space != ACCESS_GLOBAL;
        // Clearing a buffer speaks for the value in it that fits best, and for no neighbour.
        bool is_settled = fault->measurement.cure || fault->measurement.relayed.role;
        if (!is_settled && is_telling && wider_cure(suspect) &&
            try_value(fault, suspect, wider_cure(suspect), history))
            return suspect;
    }
    return NULL;
}

static void find_value(struct fault_search *fault)
{
    struct measurement *measurement = &fault->measurement;
    suspect_list suspects = choose_suspects(fault);
    bool has_more = suspects.count > MOST_SUSPECTS;
    suspects.count -= has_more;
    cJSON *history = NULL;
    const struct suspect *found = try_suspects(fault, &suspects, &history);
    if (found) {
        measurement->value = *found;
        measurement->at_start = history ? measurement->at_start : found->value;
        if (history)
            origins_find(fault, measurement->at_start == found->value ? history : NULL);
        if (!measurement->cure && wider_cure(found))
            try_value(fault, found, wider_cure(found), &history);
    } else if (suspects.count && suspects.items[0].role == SUSPECT_INDEX &&
               !suspects.items[0].own && suspects.items[0].limit) {
        measurement->relayed = suspects.items[0];
    } else if (has_more && !measurement->cure && !measurement->relayed.role) {
        limit_reached(fault->search->trace,
                      "only %d of the values that the thread had read were tried", MOST_SUSPECTS);
    }
    cJSON_Delete(history);
    free(suspects.items);
}

void measure_cause(struct fault_search *fault)
{
    const struct sighting *sighting = &fault->measurement.sighting;
    if (api_result_is_access_fault(fault->search->code) && !sighting->access.size)
        try_more_room(fault,
                      (struct watch_options){.stack = LARGE_STACK, .note = "with a larger stack"},
                      CURE_STACK);
    else if (!sighting->refused_bytes)
        find_value(fault);
}

void fault_search_free(struct fault_search *fault)
{
    free(fault->assertion.text);
    free(fault->stored.items);
    measurement_free(&fault->measurement);
}
