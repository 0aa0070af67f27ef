#include "analysis/summary/collective_use.h"

static void count(struct collective_tally *tally, const struct collective *collective,
                  const struct communicator *own)
{
    tally->calls++;
    tally->states[collective->state]++;
    if (collective->state != COLLECTIVE_FINISHED)
        return;
    tally->bytes_sent =
        sum(tally->bytes_sent, collective_bytes_read(collective, own->rank, own->size));
    tally->bytes_received =
        sum(tally->bytes_received, collective_bytes_delivered(collective, own->rank, own->size));
}

struct collective_use collective_use_gather(struct trace *trace, int64_t process)
{
    struct collective_use use = {0};
    struct cursor *cursor = trace_select_collectives(trace, process);
    for (struct collective each; cursor_next_collective(cursor, &each);) {
        if (collective_sets_up(each.kind))
            continue;
        count(&use.kinds[each.kind], &each, trace_communicator(trace, &each));
        count(&use.all, &each, trace_communicator(trace, &each));
    }
    cursor_close(cursor);
    return use;
}
