#include "analysis/explain/evidence.h"

#include <string.h>
#include <sys/mman.h>

#include "analysis/model/arguments.h"
#include "analysis/model/involved.h"
#include "analysis/model/limits.h"

enum { DIFFERENCES_SHOWN = 8, FAILURES_SEARCHED = 10000 };

static void compare_with_nearest(struct inquiry *inquiry)
{
    struct trace *trace = inquiry->trace;
    const struct subject *outer = &inquiry->outer;
    struct call nearest;
    if (!arguments_find_nearest(trace, &outer->call, &nearest)) {
        text_add(&inquiry->diagnosis->message, " No successful %s was found to compare it with.",
                 outer->call.api->name);
        return;
    }
    const cJSON *others = trace_arguments(trace, &nearest);
    argument_list arguments = arguments_list(trace, outer->call.api, outer->arguments);
    size_t count = 0;
    EACH (argument, &arguments) {
        const cJSON *other = value_at(others, argument->path);
        if (!argument_differs(argument, others) || count++ >= DIFFERENCES_SHOWN)
            continue;
        struct text line = {0};
        argument_format(&line, argument, argument->value);
        text_add(&line, " here, and ");
        if (other)
            argument_format(&line, argument, other);
        diagnosis_add_detail(inquiry->diagnosis, "%s is %s%s in call %" PRId64, argument->path,
                             line.data, other ? "" : "absent", nearest.id);
        text_free(&line);
    }
    arguments_free(&arguments);
    if (count > DIFFERENCES_SHOWN)
        limit_reached(trace, "only the first %d differences are shown", DIFFERENCES_SHOWN);
    if (count)
        text_add(&inquiry->diagnosis->message,
                 " It differs in %zu argument%s from call %" PRId64 ", which succeeded.", count,
                 plural(count), nearest.id);
    else
        text_add(&inquiry->diagnosis->message,
                 " Call %" PRId64 " succeeded with the same arguments, so some state differs.",
                 nearest.id);
    relate(inquiry, nearest.id, "done successfully");
}

static void add_event(struct text *line, struct trace *trace, const char *verb, int64_t id)
{
    struct call call;
    if (!trace_call(trace, id, &call))
        return;
    call = trace_outermost(trace, &call);
    text_add(line, "; %s by call %" PRId64 ", %s%s", verb, call.id, call.api->name,
             call.code ? ", which failed" : "");
}

static void describe_objects(struct inquiry *inquiry)
{
    involved_list objects =
        involved_find(inquiry->trace, &inquiry->outer.call, &inquiry->inner.call);
    EACH (each, &objects) {
        struct text line = {0};
        text_add(&line, "%s%s: %s", each->argument, each->indirect ? " comes from" : "",
                 object_kind_name(each->object.kind));
        if (each->object.size)
            text_add(&line, " of %" PRIu64 " bytes", each->object.size);
        add_event(&line, inquiry->trace, "made", each->object.created);
        if (each->change_count)
            add_event(&line, inquiry->trace, "last changed", each->changes[0].id);
        if (each->ended) {
            add_event(&line, inquiry->trace, "destroyed", each->object.destroyed);
            relate(inquiry, each->object.destroyed, "destroyed");
        }
        PUSH(&inquiry->diagnosis->details, line.data);
    }
    EACH (each, &objects) {
        if (each->indirect)
            continue;
        relate(inquiry, each->object.created,
               object_kind_is_memory(each->object.kind) ? "allocated" : "created");
        if (each->change_count)
            relate(inquiry, each->changes[0].id, "last changed");
    }
    free(objects.items);
}

void evidence_add_protection(struct text *text, struct trace *trace, const struct call *outer)
{
    struct call origin = failure_origin(trace, outer);
    uint64_t writable;
    uint64_t protection;
    if (!trace_fact(trace, origin.id, FACT_WRITABLE_BYTES, &writable) ||
        !trace_fact(trace, origin.id, FACT_PROTECTION, &protection))
        return;
    text_add(text, " The host range is %s", protection & PROT_READ ? "read-only" : "inaccessible");
    if (writable)
        text_add(text, " from offset %" PRIu64 " on", writable);
    text_add(text, ".");
}

void evidence_present(struct inquiry *inquiry)
{
    struct diagnosis *diagnosis = inquiry->diagnosis;
    conclude(inquiry, "unknown", "The trace alone does not show why.");
    evidence_add_protection(&diagnosis->message, inquiry->trace, &inquiry->outer.call);
    struct text line = {0};
    value_format_members(&line, inquiry->outer.arguments, 8);
    diagnosis_add_detail(diagnosis, "%s(%s)", diagnosis->call.api->name, text_string(&line));
    text_free(&line);
    compare_with_nearest(inquiry);
    describe_objects(inquiry);
    advise(inquiry, "run 'cutrace bisect' on a GPU, which asks the driver what it would accept");
}

static void link_failure(struct inquiry *inquiry, const struct call *failed, const char *what)
{
    text_add(&inquiry->diagnosis->message, " An earlier %s on this %s failed with %s%s.",
             failed->api->name, what, api_result_name(failed->api->domain, failed->code),
             failed->thread == inquiry->diagnosis->call.thread ? "" : " in another thread");
    relate(inquiry, failed->id, "left unprepared");
    inquiry->diagnosis->caused_by = failed->id;
}

// The failures to register, map or open a range before a call, latest first. Returns false if
// there may be more.
static bool list_failed_preparations(struct trace *trace, const struct call *at, call_list *list)
{
    struct cursor *cursor = trace_select(trace, (struct call_filter){.process = at->process,
                                                                     .last = at->id,
                                                                     .outermost = true,
                                                                     .failed = true,
                                                                     .backward = true});
    int seen = 0;
    for (struct call failed; cursor_next(cursor, &failed) && ++seen <= FAILURES_SEARCHED;) {
        const struct api *api = failed.api;
        bool prepares = api->effect == EFFECT_GRANT_ACCESS ||
                        (api->kind == KIND_ALLOCATE &&
                         (api->memory == OBJECT_REGISTERED || api->memory == OBJECT_MAPPING));
        if (prepares && failed.id + failed.span < at->id && failed.returned &&
            failed.code != CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED)
            PUSH(list, failed);
    }
    cursor_close(cursor);
    return seen <= FAILURES_SEARCHED;
}

// The first of those on a range with this address, unless a retry succeeded. Or NULL.
static const struct call *find_preparation(struct trace *trace, const call_list *list,
                                           uint64_t address)
{
    EACH (failed, list) {
        struct roles roles;
        trace_roles(trace, failed, &roles);
        if (address - roles.value[ROLE_ADDRESS] < roles.value[ROLE_SIZE] &&
            failure_judge(trace, failed) == VERDICT_UNHANDLED)
            return failed;
    }
    return NULL;
}

void evidence_link_memory(struct inquiry *inquiry, const struct call *user,
                          const address_list *addresses)
{
    struct trace *trace = inquiry->trace;
    call_list failures = {0};
    bool whole = !addresses->count || list_failed_preparations(trace, user, &failures);
    EACH (address, addresses) {
        if (inquiry->diagnosis->caused_by || *address < NEAR_NULL)
            continue;
        const struct call *failed = find_preparation(trace, &failures, *address);
        if (failed)
            link_failure(inquiry, failed, "memory");
        else if (!whole)
            limit_reached(trace, "only the last %d failures were searched for one on this memory",
                          FAILURES_SEARCHED);
    }
    free(failures.items);
}

static void add_address(const struct reference *reference, void *context)
{
    address_list *addresses = context;
    if (!reference->handle && reference->direction & FIELD_IN)
        PUSH(addresses, reference->value);
}

void evidence_link_earlier_failure(struct inquiry *inquiry)
{
    const struct subject *outer = &inquiry->outer;
    address_list addresses = {0};
    if (outer->call.api->kind != KIND_ALLOCATE)
        value_each_reference(outer->call.api, outer->arguments, add_address, &addresses);
    evidence_link_memory(inquiry, &outer->call, &addresses);
    free(addresses.items);
    struct call earlier;
    struct call_filter failures = {
        .process = outer->call.process, .last = outer->call.id, .outermost = true, .failed = true};
    // A rule that has named another reason has the last word.
    if (inquiry->diagnosis->caused_by || strcmp(inquiry->diagnosis->kind, "unknown") != 0 ||
        !trace_find(inquiry->trace, failures, &earlier) || earlier.id == outer->call.id)
        return;
    involved_list objects = involved_find(inquiry->trace, &outer->call, &inquiry->inner.call);
    EACH (each, &objects) {
        const struct call *last = &each->changes[0];
        if (!inquiry->diagnosis->caused_by && each->change_count && last->code &&
            last->api != outer->call.api && each->object.kind != OBJECT_STREAM &&
            failure_judge(inquiry->trace, last) == VERDICT_UNHANDLED)
            link_failure(inquiry, last, object_kind_name(each->object.kind));
    }
    free(objects.items);
}

static bool describe_parameters(struct inquiry *inquiry)
{
    const struct call *call = &inquiry->inner.call;
    uint64_t count;
    uint64_t bad;
    if (call->api->kind != KIND_LAUNCH ||
        !trace_fact(inquiry->trace, call->id, FACT_PARAMETERS, &count) || !count)
        return false;
    struct text *message = &inquiry->diagnosis->message;
    text_add(message, " %.*s takes %" PRIu64 " parameter%s, and ",
             SHORT_NAME(trace_kernel_name(inquiry->trace, call->kernel)), count, plural(count));
    if (trace_fact(inquiry->trace, call->id, FACT_BAD_PARAMETER, &bad))
        text_add(message,
                 "kernelParams[%" PRIu64 "] is no address: the list is too short, or "
                 "holds a value where a pointer to it belongs.",
                 bad);
    else
        text_add(message,
                 "the likely argument is kernelParams, which the driver follows unchecked.");
    return advise(inquiry, "pass the address of a value for each of the kernel's parameters");
}

// The driver takes pageable memory, and what it reads arguments from, on trust.
static void list_trusted(struct inquiry *inquiry, struct text *names)
{
    const struct subject *inner = &inquiry->inner;
    argument_list arguments = arguments_list(inquiry->trace, inner->call.api, inner->arguments);
    EACH (argument, &arguments) {
        bool on_device = argument_has_role(argument, inner->call.api, ROLE_DST_DEVICE) ||
                         argument_has_role(argument, inner->call.api, ROLE_SRC_DEVICE);
        bool pageable = argument->type->kind == TYPE_ADDRESS && !on_device &&
                        argument_number(argument) &&
                        !memory_at(inquiry->trace, &inner->call, argument_number(argument),
                                   &(struct object){0}) &&
                        !imports_may_hold(inquiry->trace, &inner->call, argument_number(argument));
        if (pageable || value_is_unread(argument->value))
            text_add(names, "%s%s", names->length ? " or " : "", argument->path);
    }
    arguments_free(&arguments);
}

void evidence_of_crash(struct inquiry *inquiry)
{
    const struct call *call = &inquiry->inner.call;
    const struct api_type *type = call->api->parameters;
    struct text *message = &inquiry->diagnosis->message;
    uint64_t index;
    if (type && trace_fact(inquiry->trace, call->id, FACT_BAD_ARGUMENT, &index) &&
        index < type->count) {
        text_add(message, " %s must be a pointer, and is no address.", type->fields[index].name);
        return;
    }
    if (describe_parameters(inquiry))
        return;
    struct text names = {0};
    list_trusted(inquiry, &names);
    if (names.length) {
        text_add(message, " The likely argument is %s: the driver cannot check host memory.",
                 names.data);
        advise(inquiry, "check that this memory still exists, and is as large as the call says");
    }
    text_free(&names);
}
