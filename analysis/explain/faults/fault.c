#include "analysis/explain/faults/fault.h"

#include "analysis/explain/evidence.h"
#include "analysis/explain/faults/reach.h"
#include "analysis/model/parameters.h"

enum { MOST_PARAMETERS_SHOWN = 32, MOST_POINTERS_SHOWN = 6 };

static struct work work_in(const struct reach *reach)
{
    return (struct work){
        .at = reach->at, .node = reach->kernel.id != reach->at.id, .source = reach->kernel};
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
static bool add_float(struct text *line, const struct reach *reach, int index)
{
    parameter_list parameters = parameters_of(reach->inquiry.trace, &reach->kernel);
    const struct parameter *parameter =
        (size_t)index < parameters.count && parameters.items[index].bytes ? &parameters.items[index]
                                                                          : NULL;
    bool found = parameter && parameter_is_real(parameter);
    if (found)
        parameter_format(line, parameter);
    free(parameters.items);
    return found;
}

static void describe_parameter(struct reach *reach, const cJSON *parameter, int index)
{
    struct text line = {0};
    size_t size = value_byte_count(parameter);
    struct work work = work_in(reach);
    int shown = 0;
    EACH (pointer, &reach->pointers) {
        bool doubtful = !pointer->certain && pointer->state >= POINTER_NULL;
        if (pointer->parameter != index || pointer->holder >= 0 || doubtful ||
            shown++ >= MOST_POINTERS_SHOWN)
            continue;
        text_add(&line, "%s", line.length ? "; " : "");
        if (size > sizeof(uint64_t))
            text_add(&line, "[%" PRIu64 "] ", pointer->offset);
        describe_target(&line, reach->inquiry.trace, &work, pointer);
    }
    if (shown > MOST_POINTERS_SHOWN)
        text_add(&line, "; and %d more", shown - MOST_POINTERS_SHOWN);
    uint64_t value = 0;
    value_read_bytes(parameter, &value, sizeof value);
    // An integer that looks like a small negative one most likely is, and makes a bad index.
    uint64_t negated = size == sizeof(uint32_t) ? (uint32_t)-value : -value;
    if (!shown && add_float(&line, reach, index))
        shown++;
    if (!shown && size <= sizeof value && negated && negated < MIB)
        text_add(&line, "-%" PRIu64 " (0x%" PRIx64 ")", negated, value);
    else if (!shown && size <= sizeof value)
        text_add(&line, "%" PRIu64 " (0x%" PRIx64 ")", value, value);
    else if (!shown)
        text_add(&line, "%zu bytes", size);
    diagnosis_add_detail(reach->inquiry.diagnosis, "parameter %d: %s", index, line.data);
    text_free(&line);
}

static void blame_pointer(struct reach *reach, const struct pointer *pointer)
{
    struct inquiry *inquiry = &reach->inquiry;
    struct text place = {0};
    reach_describe_place(&place, &reach->pointers, pointer);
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
               reach->kernel.id == reach->at.id
                   ? ""
                   : ", or update the graph, which keeps the old address");
    } else if (find_failed_allocation(inquiry->trace, &reach->at, pointer->value, &failed)) {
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
        relate_memory(inquiry->diagnosis, inquiry->trace, &pointer->object, reach->at.id);
    for (; pointer->holder >= 0; pointer = &reach->pointers.items[pointer->holder])
        relate(inquiry, reach->pointers.items[pointer->holder].upload, "uploaded");
    text_free(&place);
}

static void describe_fault(struct reach *reach, const char *subject)
{
    struct inquiry *inquiry = &reach->inquiry;
    const struct fault *fault = reach->fault;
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

// With no suspect among the pointers, a buffer that was uploaded is the likeliest to hold a bad
// index.
static void choose_buffer(struct reach *reach, const struct pointer *suspect)
{
    struct diagnosis *diagnosis = reach->inquiry.diagnosis;
    const struct pointer *chosen = suspect;
    EACH (pointer, &reach->pointers) {
        if (!suspect && pointer->object.id && (!chosen || pointer->upload > chosen->upload))
            chosen = pointer;
    }
    if (chosen && !chosen->object.id && chosen->holder >= 0)
        chosen = &reach->pointers.items[chosen->holder];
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

static void guess_cause(struct reach *reach)
{
    struct inquiry *inquiry = &reach->inquiry;
    const struct pointer *suspect = reach_prime_suspect(reach);
    address_list addresses = {0};
    EACH (pointer, &reach->pointers) {
        if (!suspect || suspect == pointer)
            PUSH(&addresses, pointer->value);
    }
    evidence_link_memory(inquiry, &reach->fault->launch, &addresses);
    free(addresses.items);
    // A watch that has blamed no buffer leaves no reason to name an upload.
    bool was_watched = reach->fault->measurement && reach->fault->measurement->sighting.watched;
    if (inquiry->diagnosis->caused_by) {
        advise(inquiry, "check the result of that call");
    } else if (was_watched && !(suspect && suspect->certain)) {
        text_add(&inquiry->diagnosis->message,
                 is_illegal_address(reach->fault->code)
                     ? " No access of it was seen to be at fault. A texture, a tensor map, a bulk "
                       "copy or a call through a bad pointer could not be seen."
                     : " No value that it read was found to cause this.");
        return;
    } else if (reach->fault->unordered) {
        const struct clue *clue = reach->fault->unordered;
        text_add(&inquiry->diagnosis->message, " Perhaps the cause is that %s.", clue->text);
        relate(inquiry, clue->call, clue->role);
    } else if (suspect) {
        blame_pointer(reach, suspect);
    } else if (is_illegal_address(reach->fault->code) && reach->pointers.count) {
        text_add(&inquiry->diagnosis->message, " None of the pointers that it is given looks bad, "
                                               "so perhaps an index is out of range.");
        advise(inquiry,
               "run 'cutrace bisect' on a GPU with the Sanitizer API, which measures the access");
    }
    struct work work = work_in(reach);
    EACH (pointer, &reach->pointers) {
        // An earlier upload filled another tensor that lay there.
        if (pointer->upload && (reach->fault->measurement ||
                                pointer->upload > made_after(inquiry->trace, &work, pointer)))
            relate_filling(inquiry, pointer->upload);
    }
    choose_buffer(reach, suspect);
}

static void explain(struct reach *reach)
{
    struct inquiry *inquiry = &reach->inquiry;
    const struct fault *fault = reach->fault;
    bool is_measured = fault->measurement && measurement_has_result(fault->measurement);
    reach_gather(reach, !is_measured && !fault->race);
    struct work work = work_in(reach);
    struct text subject = {0};
    work_add_subject(&subject, inquiry->trace, &work,
                     reach->at.api->kind == KIND_GRAPH_LAUNCH ? "A node of this graph"
                                                              : "The work of this call");
    if (work.node)
        relate(inquiry, reach->kernel.id, "added to the graph");
    if (is_measured)
        measurement_explain(inquiry, &work, fault->measurement, subject.data, fault->assertion);
    else
        describe_fault(reach, subject.data);
    if (fault->race)
        race_explain(inquiry, fault->race);
    else if (!is_measured)
        guess_cause(reach);
    text_free(&subject);
}

struct diagnosis diagnose_fault(struct trace *trace, const struct fault *fault)
{
    struct diagnosis diagnosis = {.call = fault->launch};
    diagnosis.call.code = fault->code;
    struct reach reach = {.inquiry = {.trace = trace, .diagnosis = &diagnosis},
                          .fault = fault,
                          .at = accesses_driver_call(trace, &fault->launch)};
    reach.kernel = reach.at;
    if (reach.at.api->kind == KIND_GRAPH_LAUNCH &&
        !trace_call(trace, fault->graph_kernel, &reach.kernel))
        reach_guess_graph_kernel(&reach);
    explain(&reach);

    struct subject kernel = subject_of(trace, &reach.kernel);
    const cJSON *parameter;
    for (int i = 0; i < MOST_PARAMETERS_SHOWN &&
                    (parameter = launch_parameter(kernel.arguments, &kernel.roles, i));
         i++)
        describe_parameter(&reach, parameter, i);
    if (launch_parameter(kernel.arguments, &kernel.roles, MOST_PARAMETERS_SHOWN))
        limit_reached(trace, "only the first %d parameters are shown", MOST_PARAMETERS_SHOWN);
    free(reach.pointers.items);
    limits_take(trace, fault->limits, &diagnosis.details);
    diagnosis_note_cut(&diagnosis, trace);
    return diagnosis;
}
