// Says which value was bad, and what wrote it.
#include <string.h>

#include "analysis/explain/faults/measurement.h"
#include "analysis/model/kernels.h"
#include "analysis/model/snapshot/pieces.h"

static void add_value(struct text *text, const struct sighting *sighting,
                      const struct suspect *value)
{
    if (value->role == SUSPECT_POINTER) {
        text_add(text, "0x%" PRIx64, sighting_recorded(sighting, value->value));
        return;
    }
    const struct element_type *type =
        value->type ? value->type : element_type_of_integer(value->width, true);
    element_format(text, type, &value->value);
    if (type->class == ELEMENT_UNSIGNED && value->width > 1 && suspect_signed(value) < 0 &&
        suspect_signed(value) > -(int64_t)KIB)
        text_add(text, " (%" PRId64 " if signed)", suspect_signed(value));
}

static void add_element(struct text *text, struct trace *trace, const struct buffer *holder,
                        const struct suspect *value)
{
    uint64_t offset = value->address - holder->start;
    const struct block *block = &holder->block;
    if (!holder->size) {
        text_add(text,
                 "at 0x%" PRIx64 ", which is a variable of the kernel's or in the device heap",
                 value->address);
        return;
    }
    if (holder->size == value->width) {
        text_add(text, "in ");
    } else if (block->type && block->type->size == value->width) {
        text_add(text, "element ");
        shape_add_indices(text, &block->shape, offset / value->width);
        text_add(text, " of ");
    } else if (value->type) {
        text_add(text, "element %" PRIu64 " of ", offset / value->width);
    } else {
        text_add(text, "at offset %" PRIu64 " of ", offset);
    }
    buffer_describe(text, trace, holder);
}

static void add_writer(struct text *text, struct trace *trace, const struct work *work)
{
    struct operation operation = trace_operation(trace, &work->source);
    char *name = kernel_plain_name(trace_kernel_name(trace, work->source.kernel));
    struct call outer = trace_outermost(trace, &work->at);
    const struct frame *place = trace_location(trace, &work->source);
    text_add(text, "%s (call %" PRId64,
             *operation.name && *name ? operation.name
             : *name                  ? name
                                      : outer.api->name,
             outer.id);
    if (place)
        text_add(text, ", at %s:%d", path_base(place->path), place->line);
    text_add(text, ")");
    free(name);
}

static void advise_instead(struct inquiry *inquiry, const char *kind)
{
    inquiry->diagnosis->kind = kind;
    text_clear(&inquiry->diagnosis->fix);
}

static void explain_overrun(struct inquiry *inquiry, const struct origin *origin)
{
    struct text *message = &inquiry->diagnosis->message;
    const struct buffer *buffer = &origin->overrun;
    bool is_before = origin->address < buffer->start;
    text_add(message, ", ");
    buffer_add_distance(message, buffer, (int64_t)(origin->address - buffer->start));
    buffer_describe(message, inquiry->trace, buffer);
    if (origin->store.size) {
        text_add(message, ". It did so ");
        measurement_add_place(message, &origin->store);
    }
    if (!buffer->block.id)
        relate(inquiry, buffer->allocation.created, "allocated too small");
    advise_instead(inquiry, "fault-overrun");
    advise(inquiry, origin->store.size
                        ? "keep that kernel's stores inside its buffer, with a mask or a bound"
                        : "write fewer bytes");
    unsigned element = buffer->block.type ? buffer->block.type->size : 1;
    if (!is_before)
        advise(inquiry, ", or allocate at least %" PRIu64 " %s",
               round_up(origin->needed, element) / element, element > 1 ? "elements" : "bytes");
}

static void explain_stale_address(struct inquiry *inquiry, const struct origin *origin)
{
    struct text *message = &inquiry->diagnosis->message;
    const struct frame *place = trace_stack_location(inquiry->trace, origin->holder.block.freed_at);
    text_add(message, " By then the graph's tensor had been freed");
    if (place)
        text_add(message, ", at %s:%d,", path_base(place->path), place->line);
    text_add(message, " and its memory given to another.");
    advise_instead(inquiry, "fault-freed-pointer");
    advise(inquiry, "keep the tensor for as long as the graph, which has its address, and refill "
                    "it with copy_()");
}

static void explain_origin(struct inquiry *inquiry, const struct origin *origin, bool is_first,
                           const char *it)
{
    static const char *const roles[] = {
        [ORIGIN_COLLECTIVE] = "delivered", [ORIGIN_UPLOAD] = "uploaded",
        [ORIGIN_COPY] = "copied",          [ORIGIN_MEMSET] = "set",
        [ORIGIN_KERNEL] = "written",       [ORIGIN_OVERRUN] = "overwritten"};
    struct text *message = &inquiry->diagnosis->message;
    if (!is_first) {
        text_add(message, " That took it from ");
        buffer_describe(message, inquiry->trace, &origin->holder);
        text_add(message, ".");
    }
    if (origin->kind == ORIGIN_DROPPED) {
        text_add(message,
                 " %s was already there at call %" PRId64
                 ", where this trace starts, so whatever wrote it has been dropped.",
                 it, cut_after(inquiry->trace, origin->holder.allocation.process, 0));
        advise(inquiry, "%so find its writer, record with a longer --window, or trim from earlier",
               inquiry->diagnosis->fix.length ? ". T" : "t");
        return;
    }
    if (origin->kind == ORIGIN_NOTHING) {
        text_add(message,
                 " %s is left over: nothing has written there since that memory was allocated.",
                 it);
        if (!origin->holder.block.id)
            relate(inquiry, origin->holder.allocation.created, "left unset");
        advise_instead(inquiry, "fault-unset-value");
        advise(inquiry, "set every element of that buffer before it is read");
        return;
    }
    text_add(message, " %s was %s", it,
             origin->kind == ORIGIN_HOST ? "written" : roles[origin->kind]);
    text_add(message, origin->kind == ORIGIN_HOST ? " by the host, before " : " by ");
    add_writer(message, inquiry->trace, &origin->work);
    if (origin->kind != ORIGIN_HOST) {
        relate(inquiry, origin->work.at.id, roles[origin->kind]);
        relate(inquiry, origin->work.source.id, roles[origin->kind]);
    }
    if (origin->kind == ORIGIN_OVERRUN)
        explain_overrun(inquiry, origin);
    else if (origin->kind == ORIGIN_KERNEL && *origin->store.path)
        text_add(message, ", in its line %s:%d", path_base(origin->store.path), origin->store.line);
    text_add(message, ".");
    if (origin->kind == ORIGIN_COLLECTIVE) {
        advise_instead(inquiry, "fault-from-collective");
        point_at_other_ranks(inquiry, &origin->work.source, origin->address);
    }
    if (origin->is_stale)
        explain_stale_address(inquiry, origin);
    if (!origin->source_changed)
        return;
    text_add(message, " The pinned source of that upload held another value at the call, and was "
                      "changed while the copy was still pending.");
    advise_instead(inquiry, "fault-pinned-reused");
    advise(inquiry, "wait for the copy, with an event, before the pinned buffer is written again");
}

static void explain_cure(struct text *message, const struct measurement *measurement)
{
    uint64_t count = measurement->value_count;
    switch (measurement->cure) {
    case CURE_VALUE:
        text_add(message, " With that value replaced,");
        if (count > 1)
            text_add(message, " in all %" PRIu64 " elements that hold it,", count);
        break;
    case CURE_RANGE:
        text_add(message, " With the %" PRIu64 " values that are out of range set to 0,", count);
        break;
    case CURE_BUFFER:
        text_add(message, " With that whole buffer set to 0,");
        break;
    case CURE_UNDO:
        text_add(message, " With that write undone,");
        break;
    case CURE_UPLOAD:
        text_add(message, " With the bytes that it held at the call,");
        break;
    default:
        return;
    }
    text_add(message, " the fault goes.");
}

void measurement_explain_value(struct inquiry *inquiry, const struct work *work,
                               const struct measurement *measurement)
{
    static const char *const nouns[] = {[SUSPECT_POINTER] = "The pointer is",
                                        [SUSPECT_INDEX] = "The index is",
                                        [SUSPECT_INPUT] = "That thread had read"};
    const struct suspect *value = &measurement->value;
    struct diagnosis *diagnosis = inquiry->diagnosis;
    if (!value->role) {
        text_add(&diagnosis->message, " That offset fits an index of ");
        add_value(&diagnosis->message, &measurement->sighting, &measurement->relayed);
        text_add(&diagnosis->message, ", a value that another thread of its thread block had read. "
                                      "It may have come by mistake through shared memory.");
        advise(inquiry, "check how the threads exchange values, and for a missing __syncthreads()");
        return;
    }
    text_add(&diagnosis->message, " %s ", nouns[value->role]);
    add_value(&diagnosis->message, &measurement->sighting, value);
    struct buffer holder =
        value->address ? buffer_at(inquiry->trace, work, value->address) : (struct buffer){0};
    text_add(&diagnosis->message, ", ");
    if (value->address)
        add_element(&diagnosis->message, inquiry->trace, &holder, value);
    else
        text_add(&diagnosis->message, "in parameter %d", value->parameter);
    text_add(&diagnosis->message, ".");
    if (measurement->at_start != value->value) {
        struct suspect earlier = *value;
        earlier.value = measurement->at_start;
        text_add(&diagnosis->message, " The launch itself had changed it, from ");
        add_value(&diagnosis->message, &measurement->sighting, &earlier);
        text_add(&diagnosis->message, ".");
    }
    if (!diagnosis->buffer) {
        diagnosis->buffer = holder.allocation.id;
        diagnosis->access_address = value->address;
    }
    if (!diagnosis->fix.length && value->limit)
        advise(inquiry, "keep that index from 0 to %" PRIu64 ", or make the buffer larger",
               value->limit - 1);
    else if (!diagnosis->fix.length)
        advise(inquiry, "correct that value where it is made");
    for (size_t i = 0; i < measurement->origin_count; i++)
        explain_origin(inquiry, &measurement->origins[i], !i,
                       i                                       ? "There it"
                       : measurement->at_start == value->value ? "It"
                                                               : "That earlier value");
    explain_cure(&diagnosis->message, measurement);
}
