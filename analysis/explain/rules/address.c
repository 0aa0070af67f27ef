// What is wrong with an address, whichever call it is passed to.
#include "analysis/explain/inquiry.h"
#include "analysis/model/snapshot/pieces.h"
#include "schema/api/transfer.h"

enum { COPIES_SEARCHED = 10000 };

void relate_memory(struct diagnosis *diagnosis, struct trace *trace, const struct object *object,
                   int64_t at)
{
    static const char *const roles[OBJECT_KINDS][2] = {
        [OBJECT_REGISTERED] = {"registered", "unregistered"},
        [OBJECT_GLOBAL] = {"looked up", "unloaded"},
        [OBJECT_MAPPING] = {"mapped", "unmapped"},
        [OBJECT_RESERVATION] = {"reserved", "freed"},
    };
    const char *const *role = roles[object->kind];
    diagnosis->buffer = diagnosis->buffer ? diagnosis->buffer : object->id;
    if (!object_is_live(object, at))
        diagnosis_relate(diagnosis, trace, object->destroyed, role[1] ? role[1] : "freed");
    diagnosis_relate(diagnosis, trace, object->created, role[0] ? role[0] : "allocated");
}

bool find_failed_allocation(struct trace *trace, const struct call *at, uint64_t address,
                            struct subject *failed)
{
    struct cursor *cursor =
        trace_select(trace, (struct call_filter){.process = at->process,
                                                 .last = at->id,
                                                 .kinds = KIND_BIT(KIND_ALLOCATE),
                                                 .outermost = true,
                                                 .failed = true,
                                                 .backward = true});
    bool found = false;
    for (struct call call; !found && cursor_next(cursor, &call);) {
        *failed = subject_of(trace, &call);
        found = call.id + call.span < at->id && call.returned &&
                address <= smaller(roles_allocated_size(&failed->roles), 4 * GIB) &&
                call.api->memory != OBJECT_REGISTERED && call.api->memory != OBJECT_MAPPING;
        // An allocation that was handled had its pointer replaced, unless the handling was only a
        // message.
        if (found && address >= NEAR_NULL)
            found = failure_judge(trace, &call) == VERDICT_UNHANDLED;
    }
    cursor_close(cursor);
    return found;
}

static bool check_null(struct inquiry *inquiry, const char *name, uint64_t address)
{
    struct subject failed;
    const char *what = address ? "a small offset from a null pointer" : "null";
    if (find_failed_allocation(inquiry->trace, &inquiry->outer.call, address, &failed)) {
        const struct call *call = &failed.call;
        conclude(inquiry, "null-after-failed-allocation",
                 "%s is %s, most likely because an earlier %s of %" PRIu64
                 " bytes failed with %s and the program went on.",
                 name, what, call->api->name, roles_allocated_size(&failed.roles),
                 api_result_name(call->api->domain, call->code));
        relate(inquiry, call->id, "left null");
        inquiry->diagnosis->caused_by = call->id;
        return advise(inquiry, "check the result of that allocation");
    }
    if (address >= NEAR_NULL)
        return false;
    conclude(inquiry, "null-pointer", "%s is %s.", name, what);
    return advise(inquiry, "allocate the buffer before this call");
}

static bool conclude_freed(struct inquiry *inquiry, const char *name, const struct object *object)
{
    struct call ending;
    relate_memory(inquiry->diagnosis, inquiry->trace, object, inquiry->inner.call.id);
    propose_without(inquiry, object->destroyed);
    if (trace_call(inquiry->trace, object->destroyed, &ending) &&
        ending.api->kind == KIND_TEARDOWN) {
        conclude(inquiry, "use-after-context-end",
                 "%s points into an allocation of %" PRIu64
                 " bytes that was freed with its context, by %s.",
                 name, object->size, trace_outermost(inquiry->trace, &ending).api->name);
        return advise(inquiry,
                      "finish with the allocation before the context is reset or destroyed");
    }
    conclude(inquiry, "use-after-free",
             "%s points into an allocation of %" PRIu64 " bytes that was already freed.", name,
             object->size);
    return advise(
        inquiry,
        "free it after its last use; if a destructor frees it, look for a copy of its owner");
}

static bool check_past_end(struct inquiry *inquiry, const char *name, uint64_t address)
{
    if (!memory_is_near(memory_of(inquiry->trace, inquiry->outer.call.process), address))
        return false;
    object_list below = memory_live_at(inquiry->trace, &inquiry->inner.call,
                                       address - smaller(address, 32 * MIB), 32 * MIB);
    bool found = below.count > 0;
    if (found) {
        const struct object *nearest = &below.items[below.count - 1];
        conclude(inquiry, "pointer-past-allocation",
                 "%s points into no allocation. It is at offset %" PRIu64
                 " from the nearest one, which has %" PRIu64 " bytes.",
                 name, address - nearest->value, nearest->size);
        relate_memory(inquiry->diagnosis, inquiry->trace, nearest, inquiry->inner.call.id);
        advise(inquiry, "check the offset; adding to a typed pointer counts elements, not bytes");
    }
    free(below.items);
    return found;
}

static bool side_covers(const struct transfer_side *side, uint64_t address)
{
    return side->space == SPACE_HOST && address - side->region.address < region_span(&side->region);
}

static bool relate_host_use(struct inquiry *inquiry, uint64_t address)
{
    struct cursor *cursor =
        earlier_calls(inquiry, (struct call_filter){.kinds = KIND_BIT(KIND_COPY), .driver = true});
    bool found = false;
    struct call call;
    for (int seen = 0; !found && cursor_next(cursor, &call); seen++) {
        if (seen == COPIES_SEARCHED) {
            limit_reached(inquiry->trace, "only the last %d copies were searched for this address",
                          COPIES_SEARCHED);
            break;
        }
        struct subject copy = subject_of(inquiry->trace, &call);
        struct transfer transfer;
        found = !call.code && transfer_describe(&transfer, &copy.roles) &&
                (side_covers(&transfer.src, address) || side_covers(&transfer.dst, address));
    }
    cursor_close(cursor);
    if (found)
        relate(inquiry, call.id, "used as host memory");
    return found;
}

bool check_device_address(struct inquiry *inquiry, const char *name, uint64_t address,
                          struct object *object)
{
    if (memory_at(inquiry->trace, &inquiry->inner.call, address, object))
        return !object_is_live(object, inquiry->inner.call.id) &&
               conclude_freed(inquiry, name, object);
    inquiry->diagnosis->proposal.other_memory = true;
    bool used_as_host = relate_host_use(inquiry, address);
    if (!used_as_host &&
        (check_null(inquiry, name, address) || check_past_end(inquiry, name, address)))
        return true;
    int64_t cut = cut_after(inquiry->trace, inquiry->inner.call.process, 0);
    if (cut && !used_as_host) {
        conclude(inquiry, "unknown-address",
                 "%s must be CUDA memory, but 0x%" PRIx64
                 " lies in no live allocation. It is a host "
                 "pointer, or memory that was gone before call %" PRId64 ".",
                 name, address, cut);
        return advise(inquiry, "pass a pointer into a live allocation");
    }
    conclude(inquiry, "host-pointer",
             "%s must be CUDA memory, but 0x%" PRIx64
             " lies in no allocation that CUDA made. It is %s host pointer.",
             name, address, used_as_host ? "a" : "probably a");
    return advise(inquiry, "%s",
                  inquiry->inner.call.api->kind == KIND_FREE
                      ? "release it the way it was allocated, with free() or delete"
                      : "pass the pointer that the device allocation returned");
}

static void check_reference(const struct reference *reference, void *context)
{
    struct inquiry *inquiry = context;
    struct object object;
    if (!inquiry->diagnosis->kind && !reference->handle && reference->direction & FIELD_IN &&
        memory_at(inquiry->trace, &inquiry->inner.call, reference->value, &object) &&
        !object_is_live(&object, inquiry->inner.call.id) &&
        !imports_may_hold(inquiry->trace, &inquiry->inner.call, reference->value))
        conclude_freed(inquiry, reference->name, &object);
}

bool explain_stray_address(struct inquiry *inquiry)
{
    const struct subject *inner = &inquiry->inner;
    value_each_reference(inner->call.api, inner->arguments, check_reference, inquiry);
    if (inquiry->diagnosis->kind || inquiry->code != CUDA_ERROR_INVALID_VALUE)
        return inquiry->diagnosis->kind != NULL;
    const struct subject *outer = &inquiry->outer;
    const struct api_type *parameters = outer->call.api->parameters;
    const struct api_field *first = parameters ? &parameters->fields[0] : NULL;
    if (!first || first->flags != FIELD_OUT ||
        !cJSON_IsNull(value_at(outer->arguments, first->name)))
        return false;
    conclude(inquiry, "null-output", "%s, where the call stores its result, is null.", first->name);
    return advise(inquiry, "pass the address of a variable");
}
