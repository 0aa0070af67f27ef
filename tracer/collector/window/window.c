#include "tracer/collector/window/window.h"

#include "tracer/collector/calls.h"
#include "tracer/collector/window/history.h"

// Nothing is dropped for so long, or for a window, while another program has the trace open.
#define READER_PATIENCE (60 * SECOND)

#define NO_WAIT_WARNING                                                                            \
    "--window has had no snapshot for a whole window, as the program has not waited for the GPU "  \
    "outside a capture"

struct window *window_create(struct recording *recording, int64_t duration)
{
    struct window *window = allocate(sizeof *window);
    *window = (struct window){.recording = recording, .duration = duration};
    recording->has_window = true;
    writer_allow_drops(recording->writer);
    writer_set_number(recording->writer, "window", duration);
    return window;
}

struct history *window_add(struct window *window, struct assembler *assembler,
                           struct channel *channel, int socket)
{
    struct history *history = allocate(sizeof *history);
    *history = (struct history){.window = window,
                                .process = assembler->process.id,
                                .assembler = assembler,
                                .channel = channel,
                                .socket = socket,
                                .since = clock_now() - window->recording->start};
    PUSH(&window->histories, history);
    return history;
}

void window_end_process(struct history *history)
{
    snapshot_refuse(history, NULL);
    // Its calls in flight get their rows now, so that the count is final.
    for (unsigned ring = 0; ring < MOST_RINGS; ring++) {
        struct ring_thread *thread = history->assembler->threads[ring];
        if (thread && thread->depth)
            calls_place(history->assembler, thread);
    }
    history->last_call = history_now(history);
    history->row = history->assembler->process;
    history->row.command = duplicate(history->row.command ? history->row.command : "");
    history->assembler = NULL;
    history->channel = NULL;
}

void window_warn(struct window *window, int64_t process, const char *warning)
{
    if (process)
        writer_add_warning(window->recording->writer, process, warning);
    EACH (given, &window->warnings) {
        if (*given == warning)
            return;
    }
    PUSH(&window->warnings, warning);
    warn("%s", warning);
}

static void check_cost(struct window *window)
{
    if (window->held > (clock_now() - window->recording->start) / 10)
        window_warn(window, 0, SNAPSHOT_COST_WARNING);
}

static bool may_free(struct window *window)
{
    struct writer *writer = window->recording->writer;
    int64_t now = clock_now();
    window->read_since = !writer_is_read(writer) ? 0
                         : window->read_since    ? window->read_since
                                                 : now;
    bool is_late = window->read_since &&
                   (uint64_t)(now - window->read_since) > larger(window->duration, READER_PATIENCE);
    writer_mind_readers(writer, !is_late);
    return !window->read_since || is_late;
}

static bool is_due(const struct history *history)
{
    return history_now(history) - history->since >= history->window->duration ||
           room_is_used_up(history);
}

// Returns whether it has begun a sweep. What lies before a cut with no snapshot is of no use to a
// replay, so that goes at once.
static bool drop_what_is_due(struct history *history)
{
    struct window *window = history->window;
    enum snapshot_state state = history->snapshot.state;
    bool is_unplayable = history->cut.before && !history->cut.has_snapshot;
    bool is_old = !history->assembler && history->row.calls && !history->has_failure &&
                  window->latest_call - history->last_call >= window->duration;
    bool starts_anew = state == WHOLE && (is_unplayable || is_due(history));
    if (!(starts_anew || state == ABANDONED || is_old) || !may_free(window))
        return false;
    if (starts_anew)
        history_drop_to_snapshot(history);
    else if (is_old && !(history->has_failure = history_has_failure(history)))
        history_drop_all(history);
    else if (state == WHOLE || state == ABANDONED)
        history_drop_snapshot(history);
    else
        return false;
    return true;
}

static void ask_if_due(struct history *history)
{
    struct window *window = history->window;
    int64_t now = history_now(history);
    // A program that sits idle owes no wait.
    if (history->is_attempting || history->failed_attempts)
        history->lacking +=
            (int64_t)smaller(now - smaller(now, history->seen), window->duration / 10);
    history->seen = (int64_t)larger(now, history->seen);
    const char *warning = history->obstacle ? history->obstacle : NO_WAIT_WARNING;
    if (history->lacking > window->duration && history->snapshot.state != TAKING &&
        warning != history->warned) {
        window_warn(window, history->process, warning);
        history->warned = warning;
    }
    if (history->snapshot.state != NO_SNAPSHOT || history->is_attempting ||
        now < history->next_attempt || !is_due(history))
        return;
    history->snapshot.state = ASKED;
    history->is_attempting = true;
    // The collector may be behind, and calls that were made before the request owe nothing.
    history->seen = clock_now() - window->recording->start;
    atomic_store(&history->channel->refuses_snapshot, false);
    atomic_store(&history->channel->wants_snapshot, true);
    // The first snapshot writes all, and later ones may cost much less.
    if (window->snapshots > 1)
        check_cost(window);
}

static void free_history(struct history *history)
{
    snapshot_clear(&history->snapshot);
    free((void *)history->row.command);
    free(history);
}

static void forget_dropped(struct window *window)
{
    size_t kept = 0;
    EACH (history, &window->histories) {
        window->latest_call = (int64_t)larger(window->latest_call, history_now(*history));
        if ((*history)->assembler || (*history)->row.calls)
            window->histories.items[kept++] = *history;
        else
            free_history(*history);
    }
    window->histories.count = kept;
}

// Room that a reader may still need is reused through the undo log, which a snapshot would flood.
static bool may_reuse(struct window *window)
{
    return window->recording->max_size || may_free(window);
}

enum window_need window_advance(struct window *window)
{
    struct writer *writer = window->recording->writer;
    forget_dropped(window);
    if (writer_error(writer))
        return WINDOW_IDLE;
    if (writer_is_sweeping(writer)) {
        if (!may_free(window))
            return WINDOW_IDLE;
        writer_sweep(writer);
        return WINDOW_BUSY;
    }
    // The next snapshot takes the room of the last, which is cheap to reuse only after a commit.
    if (window->is_uncommitted)
        return may_reuse(window) ? WINDOW_WANTS_COMMIT : WINDOW_IDLE;
    EACH (history, &window->histories) {
        if ((*history)->assembler)
            ask_if_due(*history);
    }
    EACH (history, &window->histories) {
        if (drop_what_is_due(*history))
            return WINDOW_BUSY;
    }
    return WINDOW_IDLE;
}

void window_note_commit(struct window *window)
{
    window->is_uncommitted = window->is_uncommitted &&
                             (writer_is_sweeping(window->recording->writer) || !may_reuse(window));
}

void window_finish(struct window *window)
{
    for (enum window_need need; (need = window_advance(window)) != WINDOW_IDLE;)
        window->is_uncommitted &= need != WINDOW_WANTS_COMMIT;
    check_cost(window);
    EACH (history, &window->histories)
        free_history(*history);
    free(window->histories.items);
    free((void *)window->warnings.items);
    free(window);
}
