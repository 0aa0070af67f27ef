// Stream capture and graphs.
#include "analysis/explain/inquiry.h"
#include "analysis/model/involved.h"

// The capture that is under way, on the call's own stream if there is one.
static bool find_capture(struct inquiry *inquiry, struct subject *beginning)
{
    uint64_t own = inquiry->inner.roles.value[ROLE_STREAM];
    call_list captures = involved_captures(inquiry->trace, &inquiry->inner.call);
    EACH (call, &captures) {
        if (call == captures.items || trace_role(inquiry->trace, call, ROLE_STREAM) == own)
            *beginning = subject_of(inquiry->trace, call);
    }
    free(captures.items);
    return captures.count > 0;
}

static void relate_invalidation(struct inquiry *inquiry, int64_t beginning)
{
    struct call breaker;
    struct call_filter filter = {.process = inquiry->outer.call.process,
                                 .first = beginning,
                                 .outermost = true,
                                 .failed = true};
    if (!trace_find(inquiry->trace, filter, &breaker) || breaker.id >= inquiry->outer.call.id)
        return;
    relate(inquiry, breaker.id, "invalidated");
    propose_without(inquiry, breaker.id);
    // Within one thread the forbidden call is the mistake. Across threads neither side is, and this
    // is the one that suffers.
    if (breaker.thread != inquiry->outer.call.thread)
        inquiry->diagnosis->caused_by = breaker.id;
}

static bool conclude_capture(struct inquiry *inquiry, const struct subject *beginning)
{
    const char *name = inquiry->outer.call.api->name;
    bool elsewhere = beginning->call.thread != inquiry->outer.call.thread;
    switch (inquiry->code) {
    case CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED:
        conclude(inquiry, "call-during-capture",
                 "%s is not allowed while a stream is being captured into a graph%s.", name,
                 elsewhere ? ", which another thread is doing" : "");
        propose_without(inquiry, beginning->call.id);
        return advise(inquiry, "%s",
                      elsewhere ? "capture in thread-local mode, or keep other threads idle"
                                : "move it before the capture begins, or after it ends");
    case CUDA_ERROR_STREAM_CAPTURE_INVALIDATED:
        relate_invalidation(inquiry, beginning->call.id);
        return conclude(
            inquiry, "capture-invalidated",
            "An earlier call that was not allowed during this capture has invalidated it.");
    case CUDA_ERROR_STREAM_CAPTURE_UNJOINED:
        conclude(
            inquiry, "capture-unjoined",
            "A stream that joined this capture has work that the first stream never waited for.");
        return advise(inquiry,
                      "record an event on each side stream, and make the first stream wait for it");
    case CUDA_ERROR_STREAM_CAPTURE_IMPLICIT:
        conclude(inquiry, "capture-legacy-stream",
                 "%s uses the legacy default stream, which would wait for a stream that is being "
                 "captured.",
                 name);
        return advise(inquiry,
                      "pass the capturing stream, or create it with cudaStreamNonBlocking");
    case CUDA_ERROR_STREAM_CAPTURE_ISOLATION:
    case CUDA_ERROR_STREAM_CAPTURE_MERGE:
        conclude(inquiry, "capture-crossing",
                 "It would make captured work depend on work outside this capture.");
        return advise(inquiry, "wait only for events that were recorded inside the capture");
    case CUDA_ERROR_STREAM_CAPTURE_UNMATCHED:
    case CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD:
        return conclude(inquiry, "capture-ended-elsewhere",
                        "A capture must end on the stream, and in the thread, where it began.");
    case CUDA_ERROR_CAPTURED_EVENT:
        return conclude(
            inquiry, "event-captured",
            "The event was last recorded during a capture, so it stands for no real work.");
    default:
        return inquiry->inner.call.api->effect == EFFECT_BEGIN_CAPTURE &&
               conclude(inquiry, "capture-state", "The stream is already being captured.");
    }
}

bool explain_capture(struct inquiry *inquiry)
{
    bool wrong_state =
        inquiry->code == CUDA_ERROR_ILLEGAL_STATE && inner_is(inquiry, "cuStream*Capture*");
    if (!wrong_state && (inquiry->code < CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED ||
                         inquiry->code > CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD))
        return false;
    const struct subject *inner = &inquiry->inner;
    bool on_legacy_stream =
        api_stream(inner->call.api, inner->roles.value[ROLE_STREAM]) <= (uintptr_t)CU_STREAM_LEGACY;
    if (inner->call.api->effect == EFFECT_BEGIN_CAPTURE && on_legacy_stream && !wrong_state) {
        conclude(inquiry, "capture-legacy-stream", "The legacy default stream cannot be captured.");
        return advise(inquiry, "create a stream, and capture that");
    }
    if (wrong_state && inquiry->inner.call.api->effect == EFFECT_END_CAPTURE)
        return conclude(inquiry, "capture-state", "The stream is not being captured.");
    struct subject beginning = {.call.thread = inquiry->outer.call.thread};
    bool under_way = find_capture(inquiry, &beginning);
    if (!conclude_capture(inquiry, &beginning))
        return false;
    if (!under_way)
        return true;
    relate(inquiry, beginning.call.id, "capture begun");
    struct object stream;
    struct call maker;
    if (trace_handle(inquiry->trace, &beginning.call, OBJECT_STREAM,
                     beginning.roles.value[ROLE_STREAM], &stream) &&
        trace_call(inquiry->trace, stream.created, &maker))
        diagnosis_add_detail(inquiry->diagnosis,
                             "the stream being captured is 0x%" PRIx64 ", from call %" PRId64,
                             stream.value, trace_outermost(inquiry->trace, &maker).id);
    return true;
}

bool explain_graph(struct inquiry *inquiry)
{
    if (inquiry->code != CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE)
        return false;
    const struct subject *inner = &inquiry->inner;
    const char *reason = value_text_at(inner->arguments, "resultInfo.result");
    conclude(inquiry, "graph-update",
             "The new graph differs too much from the one that was instantiated%s%s.",
             *reason ? ": " : "", reason);
    struct object executable;
    if (trace_handle(inquiry->trace, &inner->call, OBJECT_EXECUTABLE,
                     inner->roles.value[ROLE_EXECUTABLE], &executable))
        relate(inquiry, executable.created, "instantiated");
    return advise(inquiry, "instantiate the new graph when its nodes or edges have changed");
}
