// Keeps a windowed trace within --max-size, by shortening the window.
#include "tracer/collector/window/history.h"

// In hundredths of the room for data.
enum {
    SHORTEST_WINDOW = 3,
    FIRST_SNAPSHOT = 25,
    PLANNED = 70,
    FULL = 80,
};

#define NO_ROOM_WARNING                                                                            \
    "--max-size was reached with no snapshot to start from. The end of the run is kept, and "      \
    "cannot be replayed until there is one"

static uint64_t share(const struct window *window, unsigned hundredths)
{
    const struct recording *recording = window->recording;
    return recording->max_size ? recording_data_limit(recording) / 100 * hundredths : UINT64_MAX;
}

uint64_t room_for_snapshot(const struct window *window)
{
    return share(window, FULL);
}

// Two windows share what two snapshots leave. The size counts the last window, and after the first
// time both snapshots.
void room_begin_window(struct history *history)
{
    const struct window *window = history->window;
    if (!window->recording->max_size)
        return;
    uint64_t size = history->size_then = writer_size(window->recording->writer);
    if (!history->cut.has_snapshot)
        size += size - smaller(size, history->snapshot.size_at_begin);
    uint64_t left = share(window, PLANNED) - smaller(size, share(window, PLANNED));
    history->growth_limit =
        larger(smaller(left, (left + history->growth_limit) / 2), share(window, SHORTEST_WINDOW));
}

bool room_is_used_up(const struct history *history)
{
    const struct window *window = history->window;
    if (!window->recording->max_size)
        return false;
    if (history->snapshot.state != WHOLE && history->growth_limit)
        return true;
    return writer_size(window->recording->writer) >=
           (history->growth_limit ? history->size_then + history->growth_limit
                                  : share(window, FIRST_SNAPSHOT));
}

// What costs least goes first.
static bool drop_something(struct window *window)
{
    EACH (each, &window->histories) {
        struct history *history = *each;
        snapshot_refuse(history, NULL);
        if (history->snapshot.state == ABANDONED)
            history_drop_snapshot(history);
        else if (history->snapshot.state == WHOLE)
            history_drop_to_snapshot(history);
        else if (!history->assembler && history->row.calls && !history->has_failure &&
                 history->last_call < window->latest_call && !history_has_failure(history))
            history_drop_all(history);
        else
            continue;
        return true;
    }
    struct map tried = {0};
    struct history *oldest;
    do {
        oldest = NULL;
        EACH (history, &window->histories) {
            if (!map_get(&tried, (*history)->process) &&
                (!oldest || (*history)->cut.time < oldest->cut.time))
                oldest = *history;
        }
        if (oldest)
            map_set(&tried, oldest->process, true);
    } while (oldest && !history_drop_half(oldest));
    map_free(&tried, NULL);
    if (oldest)
        window_warn(window, 0, NO_ROOM_WARNING);
    if (oldest && oldest->was_crowded)
        oldest->next_attempt = 0;
    return oldest != NULL;
}

void window_make_room(struct window *window)
{
    struct writer *writer = window->recording->writer;
    uint64_t full = larger(share(window, FULL), window->size_when_stuck);
    if (full == UINT64_MAX || writer_size(writer) <= full)
        return;
    writer_mind_readers(writer, false);
    do {
        while (writer_is_sweeping(writer))
            writer_sweep(writer);
    } while (writer_size(writer) > share(window, PLANNED) && !writer_error(writer) &&
             drop_something(window));
    // One call's data may fill the trace, and then the search is not repeated for each chunk.
    window->size_when_stuck = writer_size(writer) + share(window, 2);
}
