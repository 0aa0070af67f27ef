// Frees, and the end of a registration.
#include "analysis/explain/inquiry.h"

static const char *releaser(enum object_kind kind, enum api_domain domain)
{
    bool runtime = domain == DOMAIN_RUNTIME;
    if (kind == OBJECT_PINNED)
        return runtime ? "cudaFreeHost" : "cuMemFreeHost";
    if (kind == OBJECT_REGISTERED)
        return runtime ? "cudaHostUnregister" : "cuMemHostUnregister";
    if (kind == OBJECT_MAPPING || kind == OBJECT_RESERVATION)
        return "cuMemUnmap and cuMemAddressFree";
    return kind == OBJECT_GLOBAL ? NULL : runtime ? "cudaFree" : "cuMemFree";
}

static bool check_again(struct inquiry *inquiry, const char *name, uint64_t address)
{
    struct object object;
    struct call ending;
    if (!memory_at(inquiry->trace, &inquiry->inner.call, address, &object) ||
        object_is_live(&object, inquiry->inner.call.id) || object.value != address ||
        !trace_call(inquiry->trace, object.destroyed, &ending) || ending.api->kind != KIND_FREE)
        return false;
    conclude(inquiry, "double-free",
             "%s is an allocation of %" PRIu64 " bytes that was already %s.", name, object.size,
             object.kind == OBJECT_REGISTERED ? "unregistered" : "freed");
    relate_memory(inquiry->diagnosis, inquiry->trace, &object, inquiry->inner.call.id);
    propose_without(inquiry, object.destroyed);
    return advise(inquiry, "release it once; two variables may hold the same pointer");
}

bool explain_free(struct inquiry *inquiry)
{
    const struct subject *subject = subject_with(inquiry, ROLE_ADDRESS);
    const struct api *api = subject->call.api;
    const char *name = subject->roles.path[ROLE_ADDRESS];
    uint64_t address = subject->roles.value[ROLE_ADDRESS];
    struct object object;
    if (api->kind != KIND_FREE || !name ||
        imports_may_hold(inquiry->trace, &inquiry->inner.call, address))
        return false;
    if (api->memory == OBJECT_REGISTERED &&
        !memory_at(inquiry->trace, &inquiry->inner.call, address, &object)) {
        conclude(inquiry, "not-registered", "%s is 0x%" PRIx64 ", which was never registered.",
                 name, address);
        return advise(inquiry, "pass the pointer that was given when the memory was registered");
    }
    if (check_again(inquiry, name, address) ||
        check_device_address(inquiry, name, address, &object))
        return true;

    const char *right = releaser(object.kind, api->domain);
    bool wrong_function = right != releaser(api->memory, api->domain);
    if (!wrong_function && address == object.value)
        return false;
    relate_memory(inquiry->diagnosis, inquiry->trace, &object, inquiry->inner.call.id);
    if (wrong_function) {
        conclude(inquiry, "free-wrong-function", "%s points into %s%s, which %s does not release.",
                 name,
                 object.kind >= OBJECT_GLOBAL && object.kind != OBJECT_GRAPH_MEMORY ? "a " : "",
                 object_kind_name(object.kind), api->name);
        return right ? advise(inquiry, "use %s", right)
                     : advise(inquiry, "leave it; it ends with its module");
    }
    conclude(inquiry, "free-interior-pointer",
             "%s points %" PRIu64 " bytes into an allocation of %" PRIu64
             " bytes, not at its start.",
             name, address - object.value, object.size);
    propose(inquiry, subject, name, object.value);
    return advise(inquiry, "keep the pointer that the allocation returned, and free that");
}
