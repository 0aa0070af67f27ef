#include "tracer/inject/memory/parts.h"

#include <stdlib.h>

#include "tracer/inject/memory/uses.h"

enum { MOST_TARGETS = 2048 };

static struct extent targets[MOST_TARGETS];

static bool note_pointer(uint64_t word, void *data)
{
    struct allocation *holder = data;
    const struct allocation *target = mapped_find(word);
    if (!target || target == holder)
        return target && target->may_move;
    uint64_t link = allocation_touch(target, word).address;
    size_t known = 0;
    while (known < holder->link_count && holder->links[known] != link)
        known++;
    if (!holder->links)
        holder->links = calloc(MOST_TOUCHES, sizeof *holder->links);
    if (holder->links && known == holder->link_count && known < MOST_TOUCHES)
        holder->links[holder->link_count++] = link;
    return target->may_move;
}

struct look parts_begin_look(struct traced_thread *thread, struct allocation *allocation,
                             enum moment moment)
{
    return (struct look){.thread = thread,
                         .moment = moment,
                         .activity = uses_update(allocation),
                         .may_have_lost_pages = allocation->overlapped,
                         .targets = targets,
                         .note_pointer = note_pointer,
                         .data = allocation};
}

void parts_note_present(struct allocation *allocation)
{
    if (allocation->overlapped) // then all its pages count as the host's
        return;
    for (size_t i = 0; allocation->shadows && i < allocation_part_count(allocation); i++) {
        if (allocation->shadows[i])
            shadow_note_present(allocation->shadows[i]);
    }
}

void parts_look(struct allocation *allocation, struct look *look)
{
    if (look->moment != AFTER_WAIT)
        parts_note_present(allocation);
    for (size_t i = 0; allocation->shadows && i < allocation_part_count(allocation); i++) {
        if (allocation->shadows[i])
            shadow_look(allocation->shadows[i], look);
    }
    bool is_idle = look->moment <= AFTER_WAIT;
    EACH_USE (use, allocation)
        is_idle &= use->finished;
    allocation->overlapped &= !is_idle;
}

void parts_leave_out(struct look *look, struct touch touch)
{
    if (touch.size && look->target_count < MOST_TARGETS)
        targets[look->target_count++] =
            (struct extent){touch.address, sum(touch.address, touch.size)};
}

void parts_create(struct allocation *allocation, struct touch touch, struct look *look)
{
    struct extent range = allocation->range;
    uint64_t reach = touch.size ? touch.size : range.end - range.start;
    if (!touch.size && reach > LARGEST_WHOLE)
        reach = LARGEST_SHADOW;
    if (!allocation->shadows)
        allocation->shadows =
            (struct shadow **)calloc(allocation_part_count(allocation), sizeof(struct shadow *));
    size_t last =
        (smaller(sum(touch.address, reach), range.end) - 1 - range.start) / LARGEST_SHADOW;
    for (size_t i = (touch.address - range.start) / LARGEST_SHADOW; i <= last; i++) {
        if (allocation->shadows && allocation->shadows[i])
            continue;
        look->target_count = 0;
        EACH_USE (use, allocation) {
            if (use->touch.writes && !use->finished)
                parts_leave_out(look, use->touch);
        }
        uint64_t start = range.start + i * LARGEST_SHADOW;
        struct extent part = {start, smaller(start + LARGEST_SHADOW, range.end)};
        if (!allocation->shadows ||
            !(allocation->shadows[i] = shadow_create(part, allocation->source, look)))
            channel_send_note(look->thread, RECORD_WARNING, 0,
                              "pinned or managed memory that a kernel reads is not recorded: the "
                              "tracer ran out of memory");
        else if (!touch.size && range.end - range.start > LARGEST_WHOLE)
            channel_send_note(look->thread, RECORD_WARNING, 0,
                              "a kernel reads pinned or managed memory larger than 256 MiB; only "
                              "the 64 MiB or more after each pointer are recorded");
    }
}

void parts_take_in(struct traced_thread *thread, struct allocation *allocation, struct touch touch)
{
    struct look look = parts_begin_look(thread, allocation, AFTER_WAIT);
    struct extent written = {touch.address, sum(touch.address, touch.size)};
    for (size_t i = 0; i < allocation_part_count(allocation); i++) {
        if (allocation->shadows[i])
            shadow_take_in(allocation->shadows[i], written, &look);
    }
}
