#include "analysis/model/accesses.h"

#include <string.h>

#include "analysis/model/kernels.h"
#include "analysis/model/limits.h"
#include "base/numbers.h"
#include "schema/api/transfer.h"

enum { COPIES_SEARCHED = 20000, COPIES_KEPT = 2 * COPIES_SEARCHED };
enum { LAUNCHES_SEARCHED = 100000, MOST_POINTERS = 4096 };
#define LARGEST_TABLE (1 * MIB)
#define LARGEST_RECORD (4 * KIB)

enum declared { DECLARED_UNKNOWN, DECLARED_POINTER, DECLARED_VALUE };

struct call accesses_driver_call(struct trace *trace, const struct call *outer)
{
    struct call found = *outer;
    call_list nested = trace_nested(trace, outer);
    EACH (inner, &nested) {
        if (inner->api->kind == outer->api->kind)
            found = *inner;
    }
    free(nested.items);
    return found;
}

const enum object_kind *parameter_handles(size_t parameter_size)
{
    // Textures and surfaces are small numbers, so only a parameter of their own size is taken for
    // one.
    static const enum object_kind kinds[] = {OBJECT_TEXTURE, OBJECT_SURFACE, OBJECT_CONDITION,
                                             OBJECT_NONE};
    return parameter_size == sizeof(uint64_t) ? kinds : kinds + 2;
}

const cJSON *launch_parameter(const cJSON *arguments, const struct roles *roles, int index)
{
    if (roles->path[ROLE_EXTRA])
        return index ? NULL : value_at(arguments, roles->path[ROLE_EXTRA]);
    const cJSON *list = value_at(arguments, roles->path[ROLE_PARAMETERS]);
    return cJSON_IsArray(list) ? cJSON_GetArrayItem(list, index) : NULL;
}

static enum declared declared_type(const char *signature, int index)
{
    char *type = kernel_parameter_type(signature, index);
    enum declared declared = !type                 ? DECLARED_UNKNOWN
                             : strpbrk(type, "*&") ? DECLARED_POINTER
                                                   : DECLARED_VALUE;
    free(type);
    return declared;
}

bool accesses_looks_like_host(uint64_t value)
{
    uint64_t top = value >> 40;
    return (top >= 0x55 && top <= 0x65) || (top >= 0x70 && top <= 0x7f);
}

// Sets the pointer's state. Returns false if its value lies in no allocation, live or freed.
static bool resolve(struct trace *trace, const struct call *at, struct pointer *pointer)
{
    if (!memory_at(trace, at, pointer->value, &pointer->object)) {
        pointer->state = pointer->value ? POINTER_STRAY : POINTER_NULL;
        return false;
    }
    pointer->state = object_is_live(&pointer->object, at->id) ? POINTER_LIVE : POINTER_FREED;
    return true;
}

pointer_list accesses_of_parameters(struct trace *trace, const struct call *kernel,
                                    const struct call *at)
{
    pointer_list pointers = {0};
    const cJSON *arguments = trace_arguments(trace, kernel);
    const char *signature = trace_kernel_name(trace, kernel->kernel);
    struct roles roles;
    roles_from_value(&roles, kernel->api, arguments);
    const cJSON *parameter;
    for (int index = 0; (parameter = launch_parameter(arguments, &roles, index)); index++) {
        size_t size;
        uint64_t *words = value_words(parameter, &size);
        enum declared declared = size == sizeof *words && !roles.path[ROLE_EXTRA]
                                     ? declared_type(signature, index)
                                     : DECLARED_VALUE;
        for (struct scanner scan = scan_all(words, size); scanner_next(&scan);) {
            struct pointer pointer = {.value = scan.word,
                                      .parameter = index,
                                      .holder = -1,
                                      .offset = scan.offset,
                                      .certain = declared == DECLARED_POINTER};
            if (resolve(trace, at, &pointer) || pointer.certain ||
                accesses_looks_like_host(scan.word) || (declared == DECLARED_UNKNOWN && !scan.word))
                PUSH(&pointers, pointer);
        }
        free(words);
    }
    return pointers;
}

void accesses_add_globals(struct trace *trace, const struct call *kernel, const struct call *at,
                          pointer_list *pointers)
{
    struct roles roles;
    struct object function;
    trace_roles(trace, kernel, &roles);
    if (!trace_handle(trace, kernel, OBJECT_FUNCTION, roles.value[ROLE_FUNCTION], &function))
        return;
    int64_t module = trace_root_owner(trace, function).id;
    object_list live = memory_live_at(trace, at, 0, UINT64_MAX);
    EACH (object, &live) {
        if (object->owner && trace_root_owner(trace, *object).id == module)
            PUSH(pointers,
                 (struct pointer){
                     .value = object->value, .object = *object, .parameter = -1, .holder = -1});
    }
    free(live.items);
}

static void add_stored(struct trace *trace, pointer_list *pointers, int holder, uint64_t address,
                       struct pointer pointer)
{
    const struct pointer *table = &pointers->items[holder];
    pointer.parameter = table->parameter;
    pointer.holder = holder;
    pointer.offset = address - table->value;
    EACH (known, pointers) {
        if (known->holder == holder && known->offset == pointer.offset) {
            *known = known->value == pointer.value ? *known : pointer;
            return;
        }
    }
    if (pointers->count < MOST_POINTERS)
        PUSH(pointers, pointer);
    else
        limit_reached(trace, "only the first %d pointers that the kernel can reach were checked",
                      MOST_POINTERS);
}

// Returns false if the data holds nothing that any kernel could take for a pointer.
static bool scan_table(struct trace *trace, const struct call *at, int holder, uint64_t address,
                       const void *bytes, size_t size, pointer_list *pointers)
{
    // A zero counts as a null pointer only in a table that holds nothing but pointers.
    const struct memory *memory = memory_of(trace, at->process);
    size_t known = 0;
    size_t zeros = 0;
    for (struct scanner scan = scan_all(bytes, size); scanner_next(&scan);) {
        known += memory_is_near(memory, scan.word);
        zeros += !scan.word;
    }
    bool only_pointers = known + zeros == size / sizeof(uint64_t) &&
                         (known || pointers->items[holder].object.size == sizeof(uint64_t));
    if (!known && size > LARGEST_RECORD)
        return false;
    bool room = true;
    for (struct scanner scan = scan_all(bytes, size); room && scanner_next(&scan);) {
        struct pointer pointer = {.value = scan.word};
        bool suspect = scan.word ? size <= LARGEST_RECORD && accesses_looks_like_host(scan.word)
                                 : only_pointers;
        if ((resolve(trace, at, &pointer) || suspect) && !scanner_is_two_integers(&scan) &&
            address + scan.offset >= pointers->items[holder].value) {
            room = pointers->count < MOST_POINTERS;
            add_stored(trace, pointers, holder, address + scan.offset, pointer);
        }
    }
    return true;
}

struct write {
    int64_t call;
    struct region target;
};
typedef VECTOR(struct write) write_list;

// The suspects of one fault search the same copies, so what those hold is kept.
struct copies {
    int64_t process, last;
    write_list writes;      // up to that call, latest first
    struct map pointerless; // uploads, by call
};

static void free_copies(void *cache)
{
    struct copies *copies = cache;
    free(copies->writes.items);
    map_free(&copies->pointerless, NULL);
}

static struct copies *copies_of(struct trace *trace)
{
    static const struct cache_kind kind = {sizeof(struct copies), free_copies};
    return trace_cache(trace, &kind);
}

static void scan_upload(struct trace *trace, const struct call *at, int holder, int64_t upload,
                        const struct region *target, pointer_list *pointers)
{
    if (map_get(&copies_of(trace)->pointerless, upload))
        return;
    payload_list payloads = trace_payloads(trace, upload);
    EACH (payload, &payloads) {
        if (payload->role != PAYLOAD_UPLOAD || payload->size != region_span(target) ||
            target->address % sizeof(uint64_t))
            continue;
        if (payload->size > LARGEST_TABLE) {
            limit_reached(trace, "uploads over %" PRIu64 " bytes were not searched for pointers",
                          LARGEST_TABLE);
            continue;
        }
        void *bytes = allocate(payload->size);
        size_t size = trace_read_payload(trace, payload, 0, bytes, payload->size);
        if (!scan_table(trace, at, holder, target->address, bytes, size, pointers))
            map_set(&copies_of(trace)->pointerless, upload, true);
        free(bytes);
    }
    free(payloads.items);
}

// Latest first, and more than are searched, so that the list serves earlier calls too.
static write_list read_copies(struct trace *trace, const struct call *at)
{
    write_list writes = {0};
    const struct memory *memory = memory_of(trace, at->process);
    struct cursor *cursor = trace_select(trace, (struct call_filter){.process = at->process,
                                                                     .last = at->id,
                                                                     .kinds = KIND_BIT(KIND_COPY),
                                                                     .driver = true,
                                                                     .backward = true});
    for (struct call copy; writes.count < COPIES_KEPT && cursor_next(cursor, &copy);) {
        struct roles roles;
        struct transfer transfer;
        trace_roles(trace, &copy, &roles);
        if (!copy.code && transfer_describe(&transfer, &roles) &&
            memory_is_near(memory, transfer.dst.region.address))
            PUSH(&writes, (struct write){copy.id, transfer.dst.region});
    }
    cursor_close(cursor);
    return writes;
}

// The latest copies up to a call. The list belongs to the trace, and lasts until the next is asked
// for.
static write_list find_copies(struct trace *trace, const struct call *at)
{
    struct copies *copies = copies_of(trace);
    size_t later = 0;
    while (later < copies->writes.count && copies->writes.items[later].call > at->id)
        later++;
    if (copies->process != at->process || copies->last < at->id ||
        (copies->writes.count == COPIES_KEPT && later > COPIES_KEPT - COPIES_SEARCHED)) {
        free(copies->writes.items);
        copies->writes = read_copies(trace, at);
        copies->process = at->process;
        copies->last = at->id;
        later = 0;
    }
    size_t count = smaller(copies->writes.count - later, COPIES_SEARCHED);
    if (count == COPIES_SEARCHED)
        limit_reached(trace, "only the last %d copies were searched for what the kernel read",
                      COPIES_SEARCHED);
    return (write_list){.items = count ? copies->writes.items + later : NULL, .count = count};
}

static void follow_pointer(struct trace *trace, const struct call *at, const write_list *writes,
                           int index, pointer_list *pointers)
{
    struct pointer pointer = pointers->items[index];
    size_t end = 0;
    // The copy that covers the pointer, and later ones that changed entries further on.
    for (size_t i = 0; i < writes->count && writes->items[i].call > pointer.object.created; i++) {
        const struct write *write = &writes->items[i];
        if (pointer.value - write->target.address < region_span(&write->target)) {
            end = i + 1;
            break;
        }
    }
    if (!end)
        return;
    const struct region *whole = &writes->items[end - 1].target;
    pointers->items[index].upload = writes->items[end - 1].call;
    for (size_t i = end; i-- > 0;) {
        const struct write *write = &writes->items[i];
        bool continues = write->target.address - whole->address < region_span(whole) ||
                         (pointer.object.size <= LARGEST_TABLE &&
                          object_holds(&pointer.object, write->target.address));
        if (continues)
            scan_upload(trace, at, index, write->call, &write->target, pointers);
    }
}

void accesses_follow(struct trace *trace, const struct call *kernel, const struct call *at,
                     pointer_list *pointers)
{
    accesses_add_globals(trace, kernel, at, pointers);
    write_list writes = find_copies(trace, at);
    for (size_t i = 0; i < pointers->count; i++) {
        int holder = pointers->items[i].holder;
        bool shallow = holder < 0 || pointers->items[holder].holder < 0;
        if (pointers->items[i].state == POINTER_LIVE && shallow)
            follow_pointer(trace, at, &writes, (int)i, pointers);
        else if (pointers->items[i].state == POINTER_LIVE)
            limit_reached(trace, "stored pointers were followed only two tables deep");
    }
}

void accesses_add_stored(struct trace *trace, const struct call *at, struct stored_word word,
                         pointer_list *pointers)
{
    struct pointer pointer = {.value = word.value};
    for (size_t i = 0; i < pointers->count; i++) {
        const struct pointer *table = &pointers->items[i];
        if (table->holder < 0 && table->state == POINTER_LIVE && word.address >= table->value &&
            object_holds(&table->object, word.address) && resolve(trace, at, &pointer)) {
            add_stored(trace, pointers, (int)i, word.address, pointer);
            return;
        }
    }
}

id_list accesses_find_writers(struct trace *trace, const struct call *at, uint64_t address,
                              uint64_t size, size_t most)
{
    id_list writers = {0};
    struct cursor *cursor = trace_select(trace, (struct call_filter){.process = at->process,
                                                                     .last = at->id,
                                                                     .kinds = KIND_BIT(KIND_LAUNCH),
                                                                     .driver = true,
                                                                     .backward = true});
    struct call launch;
    for (int seen = 0; writers.count < most && cursor_next(cursor, &launch); seen++) {
        if (seen == LAUNCHES_SEARCHED) {
            limit_reached(trace, "only the last %d launches were searched for the writer",
                          LAUNCHES_SEARCHED);
            break;
        }
        pointer_list pointers = accesses_of_parameters(trace, &launch, at);
        bool found = false;
        EACH (pointer, &pointers) {
            // A framework carves many tensors from one allocation, so there the pointer must be
            // near.
            bool whole = pointer->state == POINTER_LIVE &&
                         pointer->value == pointer->object.value && pointer->object.size < 2 * MIB;
            found |= pointer->value - address < size ||
                     (whole && object_holds(&pointer->object, address));
        }
        if (found)
            PUSH(&writers, launch.id);
        free(pointers.items);
        trace_trim(trace);
    }
    cursor_close(cursor);
    return writers;
}
