#include "replay/search/faults/watching.h"

#include <string.h>

#include "analysis/explain/faults/suspects.h"
#include "analysis/model/limits.h"

static void read_access(const cJSON *object, struct sighting *sighting)
{
    struct access *access = &sighting->access;
    *access = (struct access){.size = value_number_at(object, "size"),
                              .address = value_number_at(object, "address"),
                              .home = sighting_recorded(sighting, value_number_at(object, "home")),
                              .space = value_number_at(object, "space"),
                              .reads = value_number_at(object, "reads"),
                              .writes = value_number_at(object, "writes"),
                              .misaligned = value_number_at(object, "misaligned"),
                              .line = (int)value_number_at(object, "line")};
    access->address = sighting_recorded(sighting, access->address);
    snprintf(access->path, sizeof access->path, "%s", path_base(value_text_at(object, "path")));
    for (int i = 0; i < 3; i++) {
        access->block[i] = value_number_at(cJSON_GetArrayItem(value_at(object, "block"), i), "");
        access->thread[i] = value_number_at(cJSON_GetArrayItem(value_at(object, "thread"), i), "");
    }
}

static int compare_loads(const void *left, const void *right)
{
    const struct load *a = left;
    const struct load *b = right;
    return a->own != b->own ? b->own - a->own : compare_addresses(&b->time, &a->time);
}

// The index of the thread that made the access or failed an assertion, if it was in focus, or -1.
static int64_t thread_in_focus(struct search *search, const struct work *work,
                               const struct access *access, const uint64_t focus[3])
{
    struct assertion assertion = assertion_find(access->size ? "" : search->outcome.output, focus);
    bool found =
        assertion.text || (access->size && memcmp(access->block, focus, sizeof access->block) == 0);
    const uint64_t *thread = access->size ? access->thread : assertion.thread;
    free(assertion.text);
    struct roles roles;
    trace_roles(search->trace, &work->source, &roles);
    return found ? (int64_t)((thread[2] * roles.value[ROLE_BLOCK_Y] + thread[1]) *
                                 roles.value[ROLE_BLOCK_X] +
                             thread[0])
                 : -1;
}

static void read_loads(const cJSON *list, int64_t thread, struct sighting *sighting)
{
    const cJSON *item;
    cJSON_ArrayForEach (item, list) {
        struct load load = {.time = value_number_at(item, "time"),
                            .address =
                                sighting_recorded(sighting, value_number_at(item, "address")),
                            .own = (int64_t)value_number_at(item, "thread") == thread,
                            .size = value_byte_count(value_at(item, "bytes"))};
        value_read_bytes(value_at(item, "bytes"), load.bytes, sizeof load.bytes);
        PUSH(&sighting->loads, load);
    }
    if (sighting->loads.items)
        qsort(sighting->loads.items, sighting->loads.count, sizeof(struct load), compare_loads);
}

static void read_sighting(const cJSON *finding, struct sighting *sighting)
{
    *sighting = (struct sighting){.watched = value_at(finding, "loads") != NULL,
                                  .refused_bytes = value_number_at(finding, "refused"),
                                  .heap_address = value_number_at(finding, "heap"),
                                  .stack_limit = value_number_at(finding, "stack"),
                                  .stack_used = value_number_at(finding, "stack used"),
                                  .has_calls = value_number_at(finding, "has calls"),
                                  .static_shared = value_number_at(finding, "static shared"),
                                  .reserved_shared = value_number_at(finding, "reserved shared"),
                                  .shared_end = value_number_at(finding, "shared end"),
                                  .tried = value_number_at(finding, "tried")};
    const cJSON *item;
    cJSON_ArrayForEach (item, value_at(finding, "moved"))
        PUSH(&sighting->moves, (struct move){.recorded = value_number_at(item, "recorded"),
                                             .actual = value_number_at(item, "actual"),
                                             .size = value_number_at(item, "size")});
    cJSON_ArrayForEach (item, value_at(finding, "overruns"))
        PUSH(&sighting->overruns, (struct overrun){.buffer = sighting_recorded(
                                                       sighting, value_number_at(item, "buffer")),
                                                   .first = value_number_at(item, "first"),
                                                   .end = value_number_at(item, "end")});
    read_access(value_at(finding, "access"), sighting);
}

enum trial_result watch_run(struct search *search, const struct work *work,
                            const struct watch_options *options, struct sighting *sighting)
{
    cJSON *settings = cJSON_CreateObject();
    value_add(settings, "work", work_to_json(work));
    value_add(settings, "target", value_from_address(options->target));
    value_add(settings, "stack", value_from_unsigned(options->stack));
    value_add(settings, "shared", value_from_unsigned(options->shared));
    value_add(settings, "unpatched", value_from_unsigned(options->unpatched));
    cJSON *focus = cJSON_AddArrayToObject(settings, "focus");
    for (int i = 0; i < 3; i++)
        cJSON_AddItemToArray(focus, value_from_unsigned(options->focus[i]));
    struct request barrier = {.observer = "barrier",
                              .call = trace_outermost(search->trace, &work->at).id};
    enum trial_result result = work_trial_run(
        search,
        (struct work_trial){.last = work,
                            .requests = {barrier, {.observer = "watch", .settings = settings}},
                            .note = options->note});

    const cJSON *finding = outcome_finding(&search->outcome, "watch", NULL);
    sighting_free(sighting);
    read_sighting(finding, sighting);
    memcpy(sighting->focus, options->focus, sizeof options->focus);
    // An assertion ends the launch, whatever it has accessed without a fault.
    if (!options->target && !api_result_is_access_fault(search->outcome.fault.code))
        sighting->access = (struct access){0};
    int64_t thread = thread_in_focus(search, work, &sighting->access, options->focus);
    if (thread >= 0)
        read_loads(value_at(finding, "loads"), thread, sighting);
    if (*value_text_at(finding, "problem"))
        limit_reached(search->trace, "the kernel's accesses were not watched, as %s",
                      value_text_at(finding, "problem"));
    return result;
}

static bool blames_parameter(struct search *search, const struct work *work,
                             const struct sighting *sighting)
{
    suspect_list suspects = suspects_find(search->trace, work, sighting);
    bool found = suspects.count && suspects.items[0].conclusive && !suspects.items[0].address;
    free(suspects.items);
    return found;
}

enum trial_result watch_run_focused(struct search *search, const struct work *work,
                                    struct watch_options options, struct sighting *sighting)
{
    enum trial_result result = watch_run(search, work, &options, sighting);
    struct assertion assertion = assertion_find(search->outcome.output, NULL);
    const uint64_t *block = sighting->access.size ? sighting->access.block
                            : assertion.text      ? assertion.block
                                                  : options.focus;
    free(assertion.text);
    if (!sighting->watched || sighting->loads.count ||
        memcmp(block, options.focus, sizeof options.focus) == 0 ||
        (!options.target && blames_parameter(search, work, sighting)))
        return result;
    memcpy(options.focus, block, sizeof options.focus);
    struct sighting again = {0};
    bool is_alike = watch_run(search, work, &options, &again) == result &&
                    !again.access.size == !sighting->access.size;
    sighting_free(is_alike ? sighting : &again);
    if (is_alike)
        *sighting = again;
    return result;
}
