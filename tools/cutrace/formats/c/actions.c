// The statements for each action of a plan.
#include <cuda.h>
#include <inttypes.h>
#include <string.h>
#include <sys/mman.h>

#include "base/numbers.h"
#include "tools/cutrace/formats/c/writer.h"

static const char *stream_of(struct c_writer *writer, uint64_t handle)
{
    const char *name = c_handle(writer, OBJECT_STREAM, handle);
    return name                                        ? name
           : handle == (uintptr_t)CU_STREAM_PER_THREAD ? "CU_STREAM_PER_THREAD"
           : handle == (uintptr_t)CU_STREAM_LEGACY     ? "CU_STREAM_LEGACY"
                                                       : "0";
}

static void set_context(struct c_writer *writer, uint64_t handle)
{
    const char *name = c_handle(writer, OBJECT_CONTEXT, handle);
    c_statement(writer, "CHECK(cuCtxSetCurrent(%s));", name ? name : "NULL");
}

static void swap_capture_mode(struct c_writer *writer)
{
    writer->needs[SUPPORT_RELAX] = true;
    c_statement(writer, "swap_capture_mode();");
}

// Takes the expression, and checks its result as the recording suggests.
static void add_checked(struct c_writer *writer, struct text *call)
{
    const struct call *recorded = &writer->step->call;
    bool polls = recorded->api->kind == KIND_POLL && !recorded->code;
    writer->needs[SUPPORT_POLL] |= polls;
    if (recorded->code && !writer->is_failure)
        c_statement(writer, "%s; // fails with %d, and the program goes on", call->data,
                    recorded->code);
    else
        c_statement(writer, "%s(%s);%s", polls ? "POLL" : "CHECK", call->data,
                    recorded->code ? " // fails" : "");
    text_add(&writer->statements, "%s", text_string(&writer->after));
    text_clear(&writer->after);
    text_free(call);
}

static void add_function(struct c_writer *writer, struct text *text, const struct api *api)
{
    if (!*api->c_name) {
        text_add(text, "VARIANT(\"%s\")", api->symbol);
        writer->needs[SUPPORT_VARIANT] = true;
    } else if (api->flags & API_PER_THREAD) {
        c_declare_once(writer, "extern __typeof__(%s) %s; // on the per-thread default stream",
                       api->c_name, api->symbol);
        text_add(text, "%s", api->symbol);
    } else {
        text_add(text, "%s", api->c_name);
    }
}

static void add_call(struct c_writer *writer)
{
    const struct api *api = writer->step->call.api;
    if (!api->invoke) {
        c_warn_of_difference(writer, "it is left out, as this build does not know its arguments");
        return;
    }
    struct text call = {0};
    writer->casts_numbers = !*api->c_name;
    writer->needs[SUPPORT_RUNTIME] |= api->domain == DOMAIN_RUNTIME;
    add_function(writer, &call, api);
    text_add(&call, "(");
    c_add_arguments(writer, &call);
    text_add(&call, ")");
    add_checked(writer, &call);
}

static void add_options(const struct step *step, struct text *text)
{
    if (!step->options.count) {
        text_add(text, "NULL, NULL");
        return;
    }
    text_add(text, "(CUjit_option[]){");
    EACH (option, &step->options) {
        text_add(text, "%s", option == step->options.items ? "" : ", ");
        if (option->name)
            text_add(text, "%s", option->name);
        else
            text_add(text, "%d", (int)option->option);
    }
    text_add(text, "}, (void *[]){");
    EACH (option, &step->options)
        text_add(text, "%s(void *)%" PRIu64 "u", option == step->options.items ? "" : ", ",
                 option->value);
    text_add(text, "}");
}

static void add_load(struct c_writer *writer)
{
    const struct step *step = writer->step;
    bool library = step->call.api->flags & API_CONTEXTLESS;
    const char *type = library ? "CUlibrary" : "CUmodule";
    struct call after = {.id = step->now + 1, .process = writer->process};
    struct object module;
    struct text call = {0};
    text_add(&call, "%s(", library ? "cuLibraryLoadData" : "cuModuleLoadDataEx");
    if (!step->call.code &&
        trace_handle(writer->trace, &after, OBJECT_MODULE, step->roles.value[ROLE_MODULE], &module))
        text_add(&call, "&%s, ", c_declare_object(writer, &module, type));
    else
        text_add(&call, "&(%s){0}, ", type);
    c_add_image(writer, &call, step->payloads.count ? step->call.id : 0, false);
    text_add(&call, library ? ", " : ", %zu, ", step->options.count);
    add_options(step, &call);
    text_add(&call, library ? ", %zu, NULL, NULL, 0)" : ")", step->options.count);
    add_checked(writer, &call);
}

static void add_absent_load(struct c_writer *writer)
{
    const struct step *step = writer->step;
    const char *path = value_text_at(step->arguments, step->roles.path[ROLE_FILE]);
    struct text call = {0};
    text_add(&call, "cuModuleLoad(&(CUmodule){0}, ");
    c_add_string(&call, path, strlen(path));
    text_add(&call, ")");
    add_checked(writer, &call);
}

static const char *type_of(const struct object *object)
{
    return object->kind == OBJECT_PINNED ? "char *" : "CUdeviceptr";
}

static void add_mapping(struct c_writer *writer, const char *start, uint64_t size, int device,
                        uint64_t host_users)
{
    struct text place = {0};
    c_add_device(writer, &place, device);
    text_add(&place, ", ");
    c_add_device_set(writer, &place, host_users);
    writer->needs[SUPPORT_MAP] = true;
    c_statement(writer, "CHECK(map_pages(%s, %" PRIu64 ", %s));", start, size, place.data);
    text_free(&place);
}

static void make_twin(struct c_writer *writer, const struct twin *twin)
{
    const struct object *object = twin->object;
    char *name = c_declare(writer, type_of(object), "twin");
    map_set_pointer(&writer->twins, object->id, name);
    if (object->kind == OBJECT_PINNED)
        c_statement(writer, "CHECK(cuMemHostAlloc((void **)&%s, %" PRIu64 ", 0));", name,
                    object->size);
    else if (object->kind == OBJECT_RESERVATION)
        c_statement(writer, "CHECK(cuMemAddressReserve(&%s, %" PRIu64 ", 0, 0, 0));", name,
                    object->size);
    else
        c_statement(writer, "CHECK(cuMemAlloc(&%s, %" PRIu64 "));", name, object->size);
    if (twin->mapped)
        add_mapping(writer, name, PAGE_BYTES, twin->device, 0);
}

static void free_twins(struct c_writer *writer, bool live)
{
    EACH (twin, &writer->step->twins) {
        const char *name = map_get_pointer(&writer->twins, twin->object->id);
        if (twin->live != live)
            continue;
        if (twin->mapped)
            c_statement(writer, "cuMemUnmap(%s, %" PRIu64 ");", name, PAGE_BYTES);
        if (twin->object->kind == OBJECT_RESERVATION)
            c_statement(writer, "cuMemAddressFree(%s, %" PRIu64 ");", name, twin->object->size);
        else
            c_statement(writer, "cuMemFree%s(%s);",
                        twin->object->kind == OBJECT_PINNED ? "Host" : "", name);
    }
}

static void add_call_on_twins(struct c_writer *writer)
{
    const struct step *step = writer->step;
    uint64_t context = step->context;
    c_statement(writer, "// Mapped pages have no bounds, so the call is made on real allocations.");
    swap_capture_mode(writer);
    EACH (twin, &step->twins) {
        if (twin->context != context)
            set_context(writer, context = twin->context);
        make_twin(writer, twin);
    }
    free_twins(writer, false);
    if (context != step->context)
        set_context(writer, step->context);
    swap_capture_mode(writer);
    add_call(writer);
    if (!writer->is_failure) {
        swap_capture_mode(writer);
        free_twins(writer, true);
        swap_capture_mode(writer);
    }
    map_free(&writer->twins, free);
}

static void add_staged_write(struct c_writer *writer, const struct action *write,
                             const char *target)
{
    const struct region *region = &write->region;
    const char *stream = stream_of(writer, write->handle);
    writer->needs[SUPPORT_STAGE] = true;
    writer->needs[write->timing == TIMING_IN_HOST_NODES ? SUPPORT_OFFER : SUPPORT_DELIVER] = true;
    c_statement(
        writer, "stage(%s, %" PRIu64 ", %" PRIu64 ", %" PRIu64 ", %" PRIu64 ", %" PRIu64 ");",
        target, region->width, region->height, region->depth, region->pitch, region->slice_pitch);
    c_add_payload(writer, write, "staged->bytes");
    if (write->timing == TIMING_NOW) {
        c_statement(writer, "deliver(staged);");
    } else if (write->timing == TIMING_IN_STREAM) {
        c_statement(writer, "CHECK(cuLaunchHostFunc(%s, deliver, staged));", stream);
    } else {
        c_declare_once(writer, "static struct staged *offer_%zu;", ++writer->offers);
        c_statement(writer, "CHECK(cuLaunchHostFunc(%s, offer, offer_%zu = staged));", stream,
                    writer->offers);
    }
}

static void add_pair(struct c_writer *writer, const struct action *write, const char *target)
{
    struct action whole = *write;
    whole.region = region_of(write->region.address, write->payload.size);
    writer->needs[SUPPORT_CHANGE] = true;
    c_statement(writer, "note_change(%s, %" PRIu64 ", %" PRIu64 ", %d);", target,
                write->region.width, write->payload.size, write->payload.role == PAYLOAD_REWRITTEN);
    c_add_payload(writer, &whole, "noted->bytes");
    if (write->timing == TIMING_NOW)
        c_statement(writer, "change(noted);");
    else
        c_statement(writer, "CHECK(cuLaunchHostFunc(%s, change, noted));",
                    stream_of(writer, write->handle));
}

static void add_write(struct c_writer *writer, const struct action *write)
{
    struct text target = {0};
    bool now = write->timing == TIMING_NOW;
    // A call that fails reads nothing.
    if (now && writer->step->call.code && !payload_is_change(write->payload.role))
        return;
    if (!c_add_address(writer, &target, write->object, write->region.address, true))
        c_warn_of_difference(writer, "what the host wrote is left out, as its memory is unknown");
    else if (payload_is_pair(write->payload.role))
        add_pair(writer, write, target.data);
    else if (now && region_span(&write->region) == region_bytes(&write->region))
        c_add_payload(writer, write, target.data);
    else
        add_staged_write(writer, write, target.data);
    text_free(&target);
}

static void add_wait_action(struct c_writer *writer, const struct action *action)
{
    const char *stream = stream_of(writer, action->handle);
    if (action->kind == ACTION_SYNCHRONIZE) {
        c_statement(writer, "CHECK(cuCtxSynchronize());%s", writer->is_failure ? " // fails" : "");
    } else if (action->kind == ACTION_WAIT_FOR_STREAM) {
        c_statement(writer, "CHECK(cuStreamSynchronize(%s));", stream);
    } else if (action->kind == ACTION_MARK) {
        c_declare_once(writer, "static CUevent after_call_%" PRId64 ";", action->marked);
        c_statement(writer,
                    "CHECK(cuEventCreate(&after_call_%" PRId64 ", CU_EVENT_DISABLE_TIMING));",
                    action->marked);
        c_statement(writer, "CHECK(cuEventRecord(after_call_%" PRId64 ", %s));", action->marked,
                    stream);
    } else {
        c_statement(writer, action->bounded
                                ? "// What the program did next may have overlapped that call."
                                : "// By now, the work of that call had finished.");
        swap_capture_mode(writer);
        writer->needs[SUPPORT_BOUNDED] |= action->bounded;
        c_statement(writer, "%safter_call_%" PRId64 ");",
                    action->bounded ? "wait_a_second(" : "cuEventSynchronize(", action->marked);
        if (action->is_last)
            c_statement(writer, "cuEventDestroy(after_call_%" PRId64 ");", action->marked);
        swap_capture_mode(writer);
    }
}

static void add_page_action(struct c_writer *writer, const struct action *action)
{
    char start[24];
    snprintf(start, sizeof start, "0x%" PRIx64, action->region.address);
    uint64_t size = action->region.width;
    const struct object *object = action->object;
    writer->needs[SUPPORT_RESERVE] |= action->kind == ACTION_RESERVE;
    if (action->kind == ACTION_RESERVE)
        c_statement(writer, "reserve(%s, %" PRIu64 ");", start, size);
    else if (action->kind == ACTION_MAP)
        add_mapping(writer, start, size, action->device, action->host_users);
    else if (action->kind == ACTION_UNMAP)
        c_statement(writer, "CHECK(cuMemUnmap(%s, %" PRIu64 "));", start, size);
    else
        c_statement(writer, "%s = %s0x%" PRIx64 ";",
                    c_declare_object(writer, object, type_of(object)),
                    object->kind == OBJECT_PINNED ? "(char *)" : "", object->value);
}

static void add_protection(struct c_writer *writer, const struct action *action)
{
    uint64_t start = round_down(action->region.address, 4 * KIB);
    struct text address = {0};
    c_declare_once(writer, "#include <sys/mman.h>");
    if (c_add_address(writer, &address, NULL, start, true))
        c_statement(writer, "mprotect(%s, %" PRIu64 ", %s);", address.data,
                    action->region.address - start + action->region.width,
                    action->protection & PROT_WRITE ? "PROT_READ | PROT_WRITE"
                    : action->protection            ? "PROT_READ"
                                                    : "PROT_NONE");
    text_free(&address);
}

// Returns whether the action makes the step's call.
static bool add_action(struct c_writer *writer, const struct action *action)
{
    switch (action->kind) {
    case ACTION_ISSUE:
        add_call(writer);
        return true;
    case ACTION_TRY:
        add_call_on_twins(writer);
        return true;
    case ACTION_LOAD:
        add_load(writer);
        return true;
    case ACTION_LOAD_ABSENT:
        add_absent_load(writer);
        return true;
    case ACTION_REFUSE:
        c_warn_of_difference(writer, action->reason);
        return false;
    case ACTION_SET_CONTEXT:
        set_context(writer, action->handle);
        return false;
    case ACTION_END_CAPTURE:
        c_statement(writer, "cuStreamEndCapture(%s, &(CUgraph){0});",
                    stream_of(writer, action->handle));
        return false;
    case ACTION_SYNCHRONIZE:
    case ACTION_WAIT_FOR_STREAM:
    case ACTION_MARK:
    case ACTION_WAIT_FOR_MARK:
        add_wait_action(writer, action);
        return false;
    case ACTION_RESERVE:
    case ACTION_MAP:
    case ACTION_UNMAP:
    case ACTION_PLACE:
        add_page_action(writer, action);
        return false;
    case ACTION_WRITE:
        add_write(writer, action);
        return false;
    case ACTION_RESTORE:
        c_add_piece(writer, action);
        return false;
    case ACTION_PROTECT:
        add_protection(writer, action);
        return false;
    case ACTION_WITHDRAW:
        if (writer->offers)
            c_statement(writer, "CHECK(cuLaunchHostFunc(%s, withdraw, offer_%zu));",
                        stream_of(writer, action->handle), writer->offers--);
        return false;
    case ACTION_ADOPT:        // the call's output is its variable
    case ACTION_USE_PAGEABLE: // the buffers last from the start to the end
    case ACTION_DISCARD:
    case ACTION_COMPARE: // a program only shows whether a call fails
    case ACTION_CLEAR:   // these three follow edits alone
    case ACTION_LACK_DATA:
    case ACTION_COPY_SYMBOL:
        return false;
    }
    return false;
}

void c_add_actions(struct c_writer *writer)
{
    EACH (action, &writer->step->actions) {
        if (add_action(writer, action) && writer->step->call.code)
            return;
    }
}
