#include "analysis/explain/faults/fault.h"

#include <string.h>

#include "analysis/explain/evidence.h"
#include "analysis/model/graphs.h"
#include "analysis/model/kernels.h"
#include "analysis/model/order.h"
#include "analysis/model/parameters.h"

enum { MOST_PARAMETERS_SHOWN = 32, MOST_POINTERS_SHOWN = 6 };
enum { CALLS_PER_POINTER = 4 }; // that a walk through the order of work passes in the same time

struct evidence {
    struct inquiry inquiry;
    const struct fault *fault;
    struct call at;     // the driver call that launched it
    struct call kernel; // the same, or the call that put the kernel into the graph
    pointer_list pointers;
    size_t nodes; // of its graph, that were searched
};

static bool is_illegal_address(int code)
{
    return code == CUDA_ERROR_ILLEGAL_ADDRESS || code == CUDA_ERROR_INVALID_ADDRESS_SPACE;
}

static void describe_place(struct text *text, const pointer_list *pointers,
                           const struct pointer *pointer)
{
    if (pointer->holder >= 0) {
        text_add(text, "the pointer stored at offset %" PRIu64 " behind ", pointer->offset);
        describe_place(text, pointers, &pointers->items[pointer->holder]);
    } else if (pointer->parameter < 0) {
        text_add(text, "the symbol %s", pointer->object.name);
    } else if (pointer->offset) {
        text_add(text, "offset %" PRIu64 " of parameter %d", pointer->offset, pointer->parameter);
    } else {
        text_add(text, "parameter %d", pointer->parameter);
    }
}

static struct work work_in(const struct evidence *evidence)
{
    return (struct work){.at = evidence->at,
                         .node = evidence->kernel.id != evidence->at.id,
                         .source = evidence->kernel};
}

static void describe_target(struct text *text, struct trace *trace, const struct work *work,
                            const struct pointer *pointer)
{
    const struct call *at = &work->at;
    struct call creator;
    if (imports_may_hold(trace, at, pointer->value)) {
        text_add(text, "0x%" PRIx64 ", perhaps in imported memory", pointer->value);
        return;
    }
    if (memory_ends_at(trace, at, pointer->value)) {
        text_add(text, "0x%" PRIx64 ", just past the end of an allocation", pointer->value);
        return;
    }
    if (pointer->state == POINTER_NULL || pointer->state == POINTER_STRAY) {
        text_add(text, "0x%" PRIx64 ", %s", pointer->value,
                 pointer->value ? "in no CUDA allocation" : "null");
        return;
    }
    struct buffer buffer = buffer_at(trace, work, pointer->value);
    if (buffer.block.id && buffer.live) {
        text_add(text, "0x%" PRIx64 ", at offset %" PRIu64 " of ", pointer->value,
                 pointer->value - buffer.start);
        buffer_describe(text, trace, &buffer);
        return;
    }
    text_add(text, "0x%" PRIx64 ", at offset %" PRIu64 " of %" PRIu64 " %sbytes", pointer->value,
             pointer->value - pointer->object.value, pointer->object.size,
             pointer->state == POINTER_FREED ? "freed " : "");
    if (trace_call(trace, pointer->object.created, &creator))
        text_add(text, " from call %" PRId64, trace_outermost(trace, &creator).id);
}

// Returns false, and adds nothing, unless the parameter is a float or looks like one.
static bool add_float(struct text *line, const struct evidence *evidence, int index)
{
    parameter_list parameters = parameters_of(evidence->inquiry.trace, &evidence->kernel);
    const struct parameter *parameter =
        (size_t)index < parameters.count && parameters.items[index].bytes ? &parameters.items[index]
                                                                          : NULL;
    bool found = parameter && parameter_is_real(parameter);
    if (found)
        parameter_format(line, parameter);
    free(parameters.items);
    return found;
}

static void describe_parameter(struct evidence *evidence, const cJSON *parameter, int index)
{
    struct text line = {0};
    size_t size = value_byte_count(parameter);
    struct work work = work_in(evidence);
    int shown = 0;
    EACH (pointer, &evidence->pointers) {
        bool doubtful = !pointer->certain && pointer->state >= POINTER_NULL;
        if (pointer->parameter != index || pointer->holder >= 0 || doubtful ||
            shown++ >= MOST_POINTERS_SHOWN)
            continue;
        text_add(&line, "%s", line.length ? "; " : "");
        if (size > sizeof(uint64_t))
            text_add(&line, "[%" PRIu64 "] ", pointer->offset);
        describe_target(&line, evidence->inquiry.trace, &work, pointer);
    }
    if (shown > MOST_POINTERS_SHOWN)
        text_add(&line, "; and %d more", shown - MOST_POINTERS_SHOWN);
    uint64_t value = 0;
    value_read_bytes(parameter, &value, sizeof value);
    // An integer that looks like a small negative one most likely is, and makes a bad index.
    uint64_t negated = size == sizeof(uint32_t) ? (uint32_t)-value : -value;
    if (!shown && add_float(&line, evidence, index))
        shown++;
    if (!shown && size <= sizeof value && negated && negated < MIB)
        text_add(&line, "-%" PRIu64 " (0x%" PRIx64 ")", negated, value);
    else if (!shown && size <= sizeof value)
        text_add(&line, "%" PRIu64 " (0x%" PRIx64 ")", value, value);
    else if (!shown)
        text_add(&line, "%zu bytes", size);
    diagnosis_add_detail(evidence->inquiry.diagnosis, "parameter %d: %s", index, line.data);
    text_free(&line);
}

static uint64_t alignment_of(uint64_t address)
{
    return address & -address;
}

// Triton adds up to two pointers to scratch memory after a kernel's own parameters, mostly null.
static bool is_tritons_scratch(const struct evidence *evidence, const struct pointer *pointer)
{
    struct trace *trace = evidence->inquiry.trace;
    if (pointer->value || pointer->certain || pointer->holder >= 0)
        return false;
    struct subject kernel = subject_of(trace, &evidence->kernel);
    if (launch_parameter(kernel.arguments, &kernel.roles, pointer->parameter + 2))
        return false;
    frame_list frames = trace_stack(trace, &evidence->kernel);
    bool found = false;
    EACH (frame, &frames)
        found |= strstr((*frame)->path, "/triton/") || strstr((*frame)->path, "/triton_heuristics");
    free(frames.items);
    return found;
}

// How well a pointer would explain the fault. 0 means not at all.
static int suspicion(const struct evidence *evidence, const struct pointer *pointer)
{
    if (evidence->fault->code == CUDA_ERROR_MISALIGNED_ADDRESS)
        return pointer->state == POINTER_LIVE && pointer->parameter >= 0 &&
                       alignment_of(pointer->value) < 16
                   ? 16 - (int)alignment_of(pointer->value)
                   : 0;
    struct trace *trace = evidence->inquiry.trace;
    if (!is_illegal_address(evidence->fault->code) || pointer->state == POINTER_LIVE ||
        memory_ends_at(trace, &evidence->at, pointer->value) ||
        imports_may_hold(trace, &evidence->at, pointer->value) ||
        is_tritons_scratch(evidence, pointer))
        return 0;
    // The padding in a struct holds stale pointers, and null often marks an unused parameter.
    if (pointer->state == POINTER_FREED)
        return pointer->certain ? 6 : 5;
    if (pointer->certain)
        return pointer->state == POINTER_STRAY ? 4 : 3;
    return pointer->holder >= 0 ? 2 : evidence->pointers.count <= 8;
}

static void blame_pointer(struct evidence *evidence, const struct pointer *pointer)
{
    struct inquiry *inquiry = &evidence->inquiry;
    struct text place = {0};
    describe_place(&place, &evidence->pointers, pointer);
    struct subject failed;
    if (pointer->state == POINTER_LIVE) {
        conclude(inquiry, "fault-misaligned",
                 " The suspect is %s, which is %" PRIu64
                 " bytes into its allocation, and so aligned to %" PRIu64 " only.",
                 place.data, pointer->value - pointer->object.value, alignment_of(pointer->value));
        advise(inquiry,
               "align the pointer to the size of the type that the kernel reads through it");
    } else if (pointer->state == POINTER_FREED) {
        conclude(inquiry, "fault-freed-pointer",
                 " The suspect is %s, which points into an allocation of %" PRIu64
                 " bytes that was already freed.",
                 place.data, pointer->object.size);
        advise(inquiry, "free it after its last use%s",
               evidence->kernel.id == evidence->at.id
                   ? ""
                   : ", or update the graph, which keeps the old address");
    } else if (find_failed_allocation(inquiry->trace, &evidence->at, pointer->value, &failed)) {
        conclude(inquiry, "fault-null-pointer",
                 " The suspect is %s, which is null, most likely because an earlier %s of %" PRIu64
                 " bytes failed.",
                 place.data, failed.call.api->name, roles_allocated_size(&failed.roles));
        relate(inquiry, failed.call.id, "left null");
        inquiry->diagnosis->caused_by = failed.call.id;
        advise(inquiry, "check the result of that allocation");
    } else if (pointer->state == POINTER_NULL) {
        conclude(inquiry, "fault-null-pointer", " The suspect is %s, which is null.", place.data);
    } else {
        conclude(inquiry, "fault-stray-pointer",
                 " The suspect is %s, 0x%" PRIx64
                 ", which lies in no CUDA allocation: perhaps a host pointer.",
                 place.data, pointer->value);
        advise(inquiry, "give the kernel device pointers only, also inside structs and tables");
    }
    if (pointer->state <= POINTER_FREED)
        relate_memory(inquiry->diagnosis, inquiry->trace, &pointer->object, evidence->at.id);
    for (; pointer->holder >= 0; pointer = &evidence->pointers.items[pointer->holder])
        relate(inquiry, evidence->pointers.items[pointer->holder].upload, "uploaded");
    text_free(&place);
}

static void describe_fault(struct evidence *evidence, const char *subject)
{
    struct inquiry *inquiry = &evidence->inquiry;
    const struct fault *fault = evidence->fault;
    const char *may = fault->is_suspected ? " may have" : "";
    if (fault->code == CUDA_ERROR_ASSERT)
        conclude(inquiry, "fault-assert", "%s%s failed an assertion%s%s", subject, may,
                 fault->assertion ? ": " : ".", fault->assertion ? fault->assertion : "");
    else if (fault->code == CUDA_ERROR_MISALIGNED_ADDRESS)
        conclude(inquiry, "fault-misaligned", "%s%s accessed a misaligned address.", subject, may);
    else if (is_illegal_address(fault->code))
        conclude(inquiry, "fault-illegal-address", "%s%s accessed an illegal address.", subject,
                 may);
    else
        conclude(inquiry, "fault-other", "%s%s stopped the GPU with %s.", subject, may,
                 api_result_name(DOMAIN_DRIVER, fault->code));
}

static const struct pointer *prime_suspect(const struct evidence *evidence)
{
    const struct pointer *best = NULL;
    EACH (pointer, &evidence->pointers) {
        if (suspicion(evidence, pointer) > (best ? suspicion(evidence, best) : 0))
            best = pointer;
    }
    return best;
}

static void gather_pointers(struct evidence *evidence, bool for_a_guess)
{
    struct trace *trace = evidence->inquiry.trace;
    size_t mark = limits_mark(trace);
    evidence->pointers = accesses_of_parameters(trace, &evidence->kernel, &evidence->at);
    if (!for_a_guess)
        return;
    accesses_follow(trace, &evidence->kernel, &evidence->at, &evidence->pointers);
    EACH (word, &evidence->fault->stored)
        accesses_add_stored(trace, &evidence->at, *word, &evidence->pointers);
    if (evidence->fault->stored_in_part)
        limit_reached(
            trace,
            "only the first %d bytes behind each parameter were searched for stored pointers",
            TABLE_HEAD);
    // Only the claim that all pointers are valid rests on having seen them all.
    if (!is_illegal_address(evidence->fault->code) || prime_suspect(evidence))
        limits_forget(trace, mark);
}

// Without a replay's word, a graph's kernel is named only if it is alone, or holds a freed pointer.
static void guess_graph_kernel(struct evidence *evidence)
{
    struct trace *trace = evidence->inquiry.trace;
    call_list contents = graph_contents(trace, &evidence->at);
    struct call only = evidence->at;
    size_t kernels = 0;
    bool found = false;
    for (size_t i = contents.count; i-- > 0 && !found;) {
        if (!contents.items[i].kernel)
            continue;
        only = contents.items[i];
        kernels++;
        pointer_list pointers = accesses_of_parameters(trace, &only, &evidence->at);
        EACH (pointer, &pointers)
            found |= pointer->state == POINTER_FREED && is_illegal_address(evidence->fault->code);
        free(pointers.items);
    }
    evidence->kernel = found || kernels == 1 ? only : evidence->at;
    evidence->nodes = kernels;
    free(contents.items);
}

// With no suspect among the pointers, a buffer that was uploaded is the likeliest to hold a bad
// index.
static void choose_buffer(struct evidence *evidence, const struct pointer *suspect)
{
    struct diagnosis *diagnosis = evidence->inquiry.diagnosis;
    const struct pointer *chosen = suspect;
    EACH (pointer, &evidence->pointers) {
        if (!suspect && pointer->object.id && (!chosen || pointer->upload > chosen->upload))
            chosen = pointer;
    }
    if (chosen && !chosen->object.id && chosen->holder >= 0)
        chosen = &evidence->pointers.items[chosen->holder];
    diagnosis->buffer = chosen ? chosen->object.id : 0;
    diagnosis->access_address = chosen ? chosen->value : 0;
}

static void relate_filling(struct inquiry *inquiry, int64_t copy)
{
    bool uploads = trace_payload(inquiry->trace, copy, PAYLOAD_UPLOAD, &(struct payload){0});
    relate(inquiry, copy, uploads ? "uploaded" : "written");
}

static int64_t made_after(struct trace *trace, const struct work *work,
                          const struct pointer *pointer)
{
    struct buffer buffer = buffer_at(trace, work, pointer->value);
    return buffer_made_after(&buffer);
}

static void guess_cause(struct evidence *evidence)
{
    struct inquiry *inquiry = &evidence->inquiry;
    const struct pointer *suspect = prime_suspect(evidence);
    address_list addresses = {0};
    EACH (pointer, &evidence->pointers) {
        if (!suspect || suspect == pointer)
            PUSH(&addresses, pointer->value);
    }
    evidence_link_memory(inquiry, &evidence->fault->launch, &addresses);
    free(addresses.items);
    // A watch that has blamed no buffer leaves no reason to name an upload.
    bool was_watched =
        evidence->fault->measurement && evidence->fault->measurement->sighting.watched;
    if (inquiry->diagnosis->caused_by) {
        advise(inquiry, "check the result of that call");
    } else if (was_watched && !(suspect && suspect->certain)) {
        text_add(&inquiry->diagnosis->message,
                 is_illegal_address(evidence->fault->code)
                     ? " No access of it was seen to be at fault. A texture, a tensor map, a bulk "
                       "copy or a call through a bad pointer could not be seen."
                     : " No value that it read was found to cause this.");
        return;
    } else if (evidence->fault->unordered) {
        const struct clue *clue = evidence->fault->unordered;
        text_add(&inquiry->diagnosis->message, " Perhaps the cause is that %s.", clue->text);
        relate(inquiry, clue->call, clue->role);
    } else if (suspect) {
        blame_pointer(evidence, suspect);
    } else if (is_illegal_address(evidence->fault->code) && evidence->pointers.count) {
        text_add(&inquiry->diagnosis->message, " None of the pointers that it is given looks bad, "
                                               "so perhaps an index is out of range.");
        advise(inquiry,
               "run 'cutrace bisect' on a GPU with the Sanitizer API, which measures the access");
    }
    struct work work = work_in(evidence);
    EACH (pointer, &evidence->pointers) {
        // An earlier upload filled another tensor that lay there.
        if (pointer->upload && (evidence->fault->measurement ||
                                pointer->upload > made_after(inquiry->trace, &work, pointer)))
            relate_filling(inquiry, pointer->upload);
    }
    choose_buffer(evidence, suspect);
}

static void explain(struct evidence *evidence)
{
    struct inquiry *inquiry = &evidence->inquiry;
    const struct fault *fault = evidence->fault;
    bool is_measured = fault->measurement && measurement_has_result(fault->measurement);
    gather_pointers(evidence, !is_measured && !fault->race);
    struct work work = work_in(evidence);
    struct text subject = {0};
    work_add_subject(&subject, inquiry->trace, &work,
                     evidence->at.api->kind == KIND_GRAPH_LAUNCH ? "A node of this graph"
                                                                 : "The work of this call");
    if (work.node)
        relate(inquiry, evidence->kernel.id, "added to the graph");
    if (is_measured)
        measurement_explain(inquiry, &work, fault->measurement, subject.data, fault->assertion);
    else
        describe_fault(evidence, subject.data);
    if (fault->race)
        race_explain(inquiry, fault->race);
    else if (!is_measured)
        guess_cause(evidence);
    text_free(&subject);
}

struct diagnosis diagnose_fault(struct trace *trace, const struct fault *fault)
{
    struct diagnosis diagnosis = {.call = fault->launch};
    diagnosis.call.code = fault->code;
    struct evidence evidence = {.inquiry = {.trace = trace, .diagnosis = &diagnosis},
                                .fault = fault,
                                .at = accesses_driver_call(trace, &fault->launch)};
    evidence.kernel = evidence.at;
    if (evidence.at.api->kind == KIND_GRAPH_LAUNCH &&
        !trace_call(trace, fault->graph_kernel, &evidence.kernel))
        guess_graph_kernel(&evidence);
    explain(&evidence);

    struct subject kernel = subject_of(trace, &evidence.kernel);
    const cJSON *parameter;
    for (int i = 0; i < MOST_PARAMETERS_SHOWN &&
                    (parameter = launch_parameter(kernel.arguments, &kernel.roles, i));
         i++)
        describe_parameter(&evidence, parameter, i);
    if (launch_parameter(kernel.arguments, &kernel.roles, MOST_PARAMETERS_SHOWN))
        limit_reached(trace, "only the first %d parameters are shown", MOST_PARAMETERS_SHOWN);
    free(evidence.pointers.items);
    limits_take(trace, fault->limits, &diagnosis.details);
    diagnosis_note_cut(&diagnosis, trace);
    return diagnosis;
}

// A word inside a struct may be padding, which holds whatever lay on the stack.
static bool is_whole_parameter(struct evidence *evidence, const struct pointer *pointer)
{
    struct subject kernel = subject_of(evidence->inquiry.trace, &evidence->kernel);
    return value_byte_count(launch_parameter(kernel.arguments, &kernel.roles,
                                             pointer->parameter)) == sizeof pointer->value;
}

// The alignment that the kernel declares for a parameter's target, such as 16 for a float4, or 0.
static uint64_t declared_alignment(const struct evidence *evidence, const struct pointer *pointer)
{
    const char *signature = trace_kernel_name(evidence->inquiry.trace, evidence->kernel.kernel);
    if (!pointer->certain)
        return 0;
    const struct element_type *type = kernel_target_type(signature, pointer->parameter);
    if (type)
        return type->size;
    char *name = kernel_parameter_type(signature, pointer->parameter);
    size_t end = strcspn(name, " *");
    uint64_t width = end && strchr("24", name[end - 1]) ? name[end - 1] - '0' : 0;
    name[end - (width != 0)] = '\0';
    type = element_type_find(name);
    free(name);
    return type ? width * type->size : 0;
}

static struct clue weigh_pointer(struct evidence *evidence, const struct pointer *pointer)
{
    struct trace *trace = evidence->inquiry.trace;
    bool is_pointer = pointer->holder >= 0 || pointer->certain ||
                      (pointer->value && is_whole_parameter(evidence, pointer));
    // Kernels are often passed a null that they do not use, and structs hold host pointers.
    if (!is_pointer && pointer->state >= POINTER_NULL)
        return (struct clue){0};
    struct clue clue = {.weight = is_pointer ? CLUE_BAD_POINTER : CLUE_HINT};
    struct text text = {0};
    struct subject failed;
    describe_place(&text, &evidence->pointers, pointer);
    if (pointer->state == POINTER_LIVE) {
        if (alignment_of(pointer->value) >= declared_alignment(evidence, pointer))
            clue.weight = CLUE_HINT;
        text_add(&text, " is aligned to %" PRIu64 " byte%s only", alignment_of(pointer->value),
                 plural(alignment_of(pointer->value)));
    } else if (pointer->state == POINTER_FREED) {
        clue = (struct clue){.weight = is_pointer ? CLUE_FREED_POINTER : CLUE_HINT,
                             .call = pointer->object.destroyed,
                             .role = "freed"};
        text_add(&text, " points into %" PRIu64 " bytes that call %" PRId64 " had freed",
                 pointer->object.size, trace_outermost_id(trace, clue.call));
    } else if (find_failed_allocation(trace, &evidence->at, pointer->value, &failed) &&
               failure_judge(trace, &failed.call) == VERDICT_UNHANDLED) {
        clue.call = failed.call.id;
        clue.role = "left null";
        text_add(&text, " is null, after call %" PRId64 " failed to allocate", clue.call);
    } else if (pointer->state == POINTER_NULL) {
        clue.weight = CLUE_HINT;
        text_add(&text, " is null");
    } else {
        clue.weight = pointer->certain ? CLUE_BAD_POINTER : CLUE_HINT;
        text_add(&text, " lies in no CUDA allocation");
    }
    clue.text = text.data;
    clue.buffer = pointer->object.id;
    clue.address = pointer->value;
    return clue;
}

// Whether a call freed memory with nothing to keep that behind a pending launch.
static bool is_freed_under(struct trace *trace, const struct call *launch, int64_t id)
{
    struct call release;
    if (!trace_call(trace, id, &release) || release.api->kind != KIND_FREE)
        return false;
    // Had this free waited, the launch would be no suspect.
    if (!api_role(release.api, ROLE_STREAM))
        return true;
    struct order *order = order_at_work(trace, &release);
    order_stop_at(order, launch->id);
    bool is_pending = false;
    for (struct call call; !is_pending && order_next_pending(order, &call);)
        is_pending = call.id == launch->id;
    order_end(order);
    return is_pending;
}

// What happened to good memory while the launch, or the upload that it reads, was pending.
static struct clue weigh_timing(struct evidence *evidence, const struct call *report, size_t *spent)
{
    struct trace *trace = evidence->inquiry.trace;
    EACH (pointer, &evidence->pointers) {
        int64_t release = pointer->object.destroyed;
        bool is_freed = pointer->state == POINTER_LIVE && release && release < report->id;
        *spent += is_freed ? (release - evidence->at.id) / CALLS_PER_POINTER : 0;
        is_freed = is_freed && is_freed_under(trace, &evidence->at, release);
        if (!is_freed && !(pointer->upload && trace_payload(trace, pointer->upload, PAYLOAD_AT_CALL,
                                                            &(struct payload){0})))
            continue;
        struct clue clue = {.weight = CLUE_UNORDERED,
                            .call = is_freed ? release : pointer->upload,
                            .role = is_freed ? "freed" : "uploaded",
                            .buffer = pointer->object.id,
                            .address = pointer->value};
        struct text text = {0};
        describe_place(&text, &evidence->pointers, pointer);
        text_add(&text, " points into memory that call %" PRId64 " %s",
                 trace_outermost_id(trace, clue.call),
                 is_freed ? "freed with no wait for the launch"
                          : "filled from a pinned source, which changed before the copy ran");
        clue.text = text.data;
        return clue;
    }
    return (struct clue){0};
}

struct clue fault_weigh(struct trace *trace, const struct call *launch, const struct call *report,
                        size_t *spent)
{
    bool is_illegal = is_illegal_address(report->code);
    if (!is_illegal && report->code != CUDA_ERROR_MISALIGNED_ADDRESS)
        return (struct clue){0};
    struct evidence evidence = {.inquiry = {.trace = trace},
                                .fault = &(struct fault){.code = report->code},
                                .at = *launch,
                                .kernel = *launch};
    if (launch->api->kind == KIND_GRAPH_LAUNCH)
        guess_graph_kernel(&evidence);
    gather_pointers(&evidence, spent && is_illegal);
    const struct pointer *suspect = prime_suspect(&evidence);
    struct clue clue = suspect ? weigh_pointer(&evidence, suspect) : (struct clue){0};
    struct clue timing = spent && is_illegal && clue.weight < CLUE_UNORDERED
                             ? weigh_timing(&evidence, report, spent)
                             : (struct clue){0};
    if (timing.weight) {
        free(clue.text);
        clue = timing;
    }
    if (clue.weight && evidence.kernel.id != launch->id) {
        struct text text = {0};
        text_add(&text, "in its kernel ");
        work_add_name(&text, trace, &evidence.kernel);
        text_add(&text, ", %s", clue.text);
        free(clue.text);
        clue.text = text.data;
        clue.node = evidence.kernel.id;
    }
    if (spent)
        *spent += evidence.pointers.count + evidence.nodes;
    free(evidence.pointers.items);
    return clue;
}
