#include "analysis/explain/faults/fault.h"

#include "analysis/explain/evidence.h"
#include "analysis/model/graphs.h"

enum { MOST_PARAMETERS_SHOWN = 32, MOST_POINTERS_SHOWN = 6 };

struct evidence {
    struct inquiry inquiry;
    const struct fault *fault;
    struct call at;     // the driver call that launched it
    struct call kernel; // the same, or the call that put the kernel into the graph
    pointer_list pointers;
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

static void describe_target(struct text *text, struct trace *trace, const struct call *at,
                            const struct pointer *pointer)
{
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
    text_add(text, "0x%" PRIx64 ", at offset %" PRIu64 " of %" PRIu64 " %sbytes", pointer->value,
             pointer->value - pointer->object.value, pointer->object.size,
             pointer->state == POINTER_FREED ? "freed " : "");
    if (trace_call(trace, pointer->object.created, &creator))
        text_add(text, " from call %" PRId64, trace_outermost(trace, &creator).id);
}

static void describe_parameter(struct evidence *evidence, const cJSON *parameter, int index)
{
    struct text line = {0};
    size_t size = value_byte_count(parameter);
    int shown = 0;
    EACH (pointer, &evidence->pointers) {
        bool doubtful = !pointer->certain && pointer->state >= POINTER_NULL;
        if (pointer->parameter != index || pointer->holder >= 0 || doubtful ||
            shown++ >= MOST_POINTERS_SHOWN)
            continue;
        text_add(&line, "%s", line.length ? "; " : "");
        if (size > sizeof(uint64_t))
            text_add(&line, "[%" PRIu64 "] ", pointer->offset);
        describe_target(&line, evidence->inquiry.trace, &evidence->at, pointer);
    }
    if (shown > MOST_POINTERS_SHOWN)
        text_add(&line, "; and %d more", shown - MOST_POINTERS_SHOWN);
    uint64_t value = 0;
    value_read_bytes(parameter, &value, sizeof value);
    // An integer that looks like a small negative one most likely is, and makes a bad index.
    uint64_t negated = size == sizeof(uint32_t) ? (uint32_t)-value : -value;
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
        imports_may_hold(trace, &evidence->at, pointer->value))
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
    if (fault->code == CUDA_ERROR_ASSERT)
        conclude(inquiry, "fault-assert", "%s failed an assertion%s%s", subject,
                 fault->assertion ? ": " : ".", fault->assertion ? fault->assertion : "");
    else if (fault->code == CUDA_ERROR_MISALIGNED_ADDRESS)
        conclude(inquiry, "fault-misaligned", "%s accessed a misaligned address.", subject);
    else if (is_illegal_address(fault->code))
        conclude(inquiry, "fault-illegal-address", "%s accessed an illegal address.", subject);
    else
        conclude(inquiry, "fault-other", "%s stopped the GPU with %s.", subject,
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
    } else if (suspect) {
        blame_pointer(evidence, suspect);
    } else if (is_illegal_address(evidence->fault->code) && evidence->pointers.count) {
        text_add(&inquiry->diagnosis->message, " None of the pointers that it is given looks bad, "
                                               "so perhaps an index is out of range.");
        advise(inquiry,
               "run 'cutrace bisect' on a GPU with the Sanitizer API, which measures the access");
    }
    EACH (pointer, &evidence->pointers)
        relate_filling(inquiry, pointer->upload);
    choose_buffer(evidence, suspect);
}

static void explain(struct evidence *evidence)
{
    struct inquiry *inquiry = &evidence->inquiry;
    const struct fault *fault = evidence->fault;
    bool is_measured = fault->measurement && measurement_has_result(fault->measurement);
    gather_pointers(evidence, !is_measured && !fault->race);
    struct work work = {.at = evidence->at,
                        .node = evidence->kernel.id != evidence->at.id,
                        .source = evidence->kernel};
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
