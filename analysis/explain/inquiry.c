#include "analysis/explain/inquiry.h"

#include "analysis/model/collectives.h"

#include <fnmatch.h>

bool conclude(struct inquiry *inquiry, const char *kind, const char *format, ...)
{
    inquiry->diagnosis->kind = kind;
    va_list arguments;
    va_start(arguments, format);
    text_add_list(&inquiry->diagnosis->message, format, arguments);
    va_end(arguments);
    return true;
}

bool advise(struct inquiry *inquiry, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    text_add_list(&inquiry->diagnosis->fix, format, arguments);
    va_end(arguments);
    return true;
}

bool propose(struct inquiry *inquiry, const struct subject *subject, const char *path,
             uint64_t value)
{
    const struct api_type *type = path ? value_type_at(subject->call.api, path) : NULL;
    bool is_number = type && (type->kind <= TYPE_UNSIGNED || type->kind == TYPE_ADDRESS);
    // With a size of 0, a call would succeed by doing nothing.
    if (is_number && value_at(subject->arguments, path) && subject->call.api->invoke &&
        (value || path == subject->roles.path[ROLE_FLAGS]) &&
        (type->size == sizeof value || value <= INT32_MAX))
        PUSH(&inquiry->diagnosis->proposal.edits,
             format_string(type->kind == TYPE_ADDRESS ? "%" PRId64 ".%s=0x%" PRIx64
                                                      : "%" PRId64 ".%s=%" PRIu64,
                           subject->call.id, path, value));
    return true;
}

bool propose_without(struct inquiry *inquiry, int64_t call)
{
    struct call found;
    if (trace_call(inquiry->trace, call, &found))
        inquiry->diagnosis->proposal.left_out = trace_outermost(inquiry->trace, &found).id;
    return true;
}

void relate(struct inquiry *inquiry, int64_t call, const char *role)
{
    diagnosis_relate(inquiry->diagnosis, inquiry->trace, call, role);
}

struct subject subject_of(struct trace *trace, const struct call *call)
{
    struct subject subject = {.call = *call, .arguments = trace_arguments(trace, call)};
    roles_from_value(&subject.roles, call->api, subject.arguments);
    return subject;
}

bool subject_creator(struct inquiry *inquiry, const struct object *object, struct subject *creator)
{
    struct call call;
    if (!trace_call(inquiry->trace, object->created, &call))
        return false;
    *creator = subject_of(inquiry->trace, &call);
    return true;
}

const struct subject *subject_with(const struct inquiry *inquiry, enum role role)
{
    return inquiry->outer.roles.path[role] ? &inquiry->outer : &inquiry->inner;
}

bool inner_is(const struct inquiry *inquiry, const char *pattern)
{
    return fnmatch(pattern, inquiry->inner.call.api->name, 0) == 0;
}

struct cursor *earlier_calls(struct inquiry *inquiry, struct call_filter filter)
{
    filter.process = inquiry->outer.call.process;
    // No call has the id -1, whereas 0 would mean no bound.
    filter.last = inquiry->inner.call.id > 1 ? inquiry->inner.call.id - 1 : -1;
    filter.backward = true;
    return trace_select(inquiry->trace, filter);
}

uint64_t device_limit(struct inquiry *inquiry, CUdevice_attribute attribute)
{
    const struct device *device = call_device(inquiry->trace, &inquiry->inner.call);
    cJSON *attributes = device ? value_parse(device->attributes) : NULL;
    uint64_t limit =
        value_number_at(attributes, api_enumerator_name(api_device_attributes, attribute));
    cJSON_Delete(attributes);
    return limit;
}

uint64_t inquiry_fact(struct inquiry *inquiry, const char *name)
{
    uint64_t value;
    trace_fact(inquiry->trace, inquiry->inner.call.id, name, &value);
    return value;
}

bool check_wrapped(struct inquiry *inquiry, const char *name, uint64_t size)
{
    int64_t negative = (int64_t)size;
    if (negative >= 0)
        return false;
    conclude(inquiry, "size-wrapped", "%s is %" PRIu64 ", which is %" PRId64 " taken as unsigned.",
             name, size, negative);
    if (negative < INT32_MIN || negative > -(1 << 24))
        return advise(inquiry, "look for a subtraction that went below zero");
    text_add(&inquiry->diagnosis->message, " Probably %" PRIu32 " overflowed a 32-bit int.",
             (uint32_t)size);
    return advise(inquiry, "compute the size in size_t");
}

uint64_t format_size(const char *format, uint64_t channels)
{
    static const struct {
        const char *pattern;
        uint64_t size;
    } formats[] = {{"*_INT8", 1}, {"*_INT16", 2}, {"*_HALF", 2}, {"*_INT32", 4}, {"*_FLOAT", 4}};
    for (size_t i = 0; i < LENGTH(formats); i++) {
        if (fnmatch(formats[i].pattern, format, 0) == 0)
            return product(formats[i].size, channels);
    }
    return 0;
}

void point_at_other_ranks(struct inquiry *inquiry, const struct call *call, uint64_t address)
{
    struct trace *trace = inquiry->trace;
    struct text *message = &inquiry->diagnosis->message;
    struct collective collective;
    if (!collective_of(trace, call, &collective))
        return;
    const struct communicator *own = trace_communicator(trace, &collective);
    int sender = collective_sender(trace, &collective, address, &(uint64_t){0});
    if (sender < 0)
        text_add(message, " That combined the values of %d ranks, this one among them.", own->size);
    else
        text_add(message, " That came from rank %d%s.", sender,
                 own->size < trace_rank(trace, call->process).size ? " of its communicator" : "");
    advise(inquiry, "look at the other ranks: ");
    advise(inquiry,
           collective_has_peer(collective.kind) ? "follow what that one gave to its send %" PRId64
                                                  " to this rank"
                                                : "follow what they gave to collective %" PRId64,
           collective.sequence);
    advise(inquiry, ", in communicator %016" PRIx64, communicator_key(own));
}
