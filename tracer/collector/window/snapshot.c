// Answers a tracer that takes a snapshot, and stores what it sends.
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "analysis/model/limits.h"
#include "tracer/collector/calls.h"
#include "tracer/collector/window/history.h"

enum {
    PAUSE_PER_LOSS = 20, // so that attempts that fail take a twentieth of the time at most
    MOST_DOUBLINGS = 6,
};

#define UNFIT_WARNING                                                                              \
    "a snapshot does not fit into --max-size or onto the disk, so --window cannot drop the start " \
    "of the run and stay replayable. Give it room for twice the program's GPU memory"

#define OVERDUE(reason) "--window has had no snapshot for a whole window, as " reason

static const char *const obstacles[SNAPSHOT_RESULTS] = {
    [SNAPSHOT_BUSY] = OVERDUE("other threads or the GPU's work went on past each wait"),
    [SNAPSHOT_FAULTED] = OVERDUE("the GPU has faulted"),
    [SNAPSHOT_OLD_DRIVER] = OVERDUE("the driver is older than 555"),
    [SNAPSHOT_BROKEN] = OVERDUE("the tracer could not read the program's memory"),
};

void snapshot_clear(struct snapshot *snapshot)
{
    set_up_free(&snapshot->set_up);
    parts_free(&snapshot->parts);
    free(snapshot->chunks.items);
    *snapshot = (struct snapshot){0};
}

void snapshot_refuse(struct history *history, const char *obstacle)
{
    struct snapshot *snapshot = &history->snapshot;
    if (snapshot->state != TAKING)
        return;
    writer_add_piece(history->window->recording->writer, NULL, snapshot->chunks.items,
                     snapshot->chunks.count);
    snapshot->state = ABANDONED;
    history->obstacle = obstacle;
    atomic_store(&history->channel->refuses_snapshot, true);
}

static void answer(const struct history *history)
{
    const struct parts *parts = &history->snapshot.parts;
    size_t size = parts->list.count * sizeof *parts->list.items;
    int file = history->snapshot.state == TAKING ? memfd_create("cutrace-parts", MFD_CLOEXEC) : -1;
    if (file < 0 || write(file, parts->list.items, size) != (ssize_t)size ||
        !socket_send_file(history->socket, file))
        send(history->socket, "", 1, MSG_NOSIGNAL | MSG_DONTWAIT);
    if (file >= 0)
        close(file);
}

static void begin(struct history *history, int64_t time)
{
    struct recording *recording = history->window->recording;
    struct writer *writer = recording->writer;
    struct snapshot *snapshot = &history->snapshot;
    assembler_flush(history->assembler, NULL);
    if (snapshot->state != ASKED || atomic_load(&history->channel->closed) || writer_error(writer))
        return;
    snapshot->state = TAKING;
    snapshot->epoch = recording_begin_epoch(recording);
    snapshot->size_at_begin = writer_size(writer);
    snapshot->largest_size =
        smaller(room_for_snapshot(history->window),
                sum(snapshot->size_at_begin, writer_disk_room(writer) / 5 * 4));
    struct trace *trace = writer_read(writer);
    size_t mark = limits_mark(trace);
    snapshot->set_up = set_up_find(trace, history->process, snapshot->epoch.call);
    snapshot->parts = parts_list(trace, &snapshot->set_up);
    limits_forget(trace, mark);
    trace_close(trace);
    snapshot->set_up.cut.time = time - recording->start;
    snapshot->set_up.cut.has_snapshot = true;
    timeline_note_pause(&history->assembler->timeline, (struct span){time, UINT64_MAX});
    if (snapshot->parts.obstacle)
        snapshot_refuse(history, OVERDUE("memory that a graph's launch allocated was in use"));
}

static void add_chunk(struct history *history, struct digest hash, struct bytes bytes)
{
    struct writer *writer = history->window->recording->writer;
    struct snapshot *snapshot = &history->snapshot;
    PUSH(&snapshot->chunks, writer_add_chunk(writer, hash, bytes.data, bytes.size));
    if (writer_size(writer) <= snapshot->largest_size)
        return;
    history->was_crowded = snapshot->size_at_begin > snapshot->largest_size / 2;
    snapshot_refuse(history, UNFIT_WARNING);
    window_warn(history->window, history->process, UNFIT_WARNING);
}

static bool add_piece(struct history *history, const struct record_piece *record)
{
    struct snapshot *snapshot = &history->snapshot;
    if (record->part >= snapshot->parts.list.count || record->size > LARGEST_PIECE)
        return false;
    struct piece piece =
        parts_piece(&snapshot->parts.list.items[record->part], record->offset, record->size);
    piece.process = history->process;
    piece.before = snapshot->set_up.cut.before;
    piece.width = record->width;
    piece.height = record->height;
    piece.digest = record->digest;
    writer_add_piece(history->window->recording->writer, &piece, snapshot->chunks.items,
                     snapshot->chunks.count);
    snapshot->chunks.count = 0;
    history->window->bytes_read += piece.size;
    return true;
}

static void note_cost(struct window *window, const struct record_snapshot *record)
{
    struct writer *writer = window->recording->writer;
    window->held += record->end - record->start;
    writer_set_number(writer, "snapshots", window->snapshots);
    writer_set_number(writer, "snapshot time", window->held);
    writer_set_number(writer, "snapshot bytes read", (int64_t)window->bytes_read);
    writer_set_number(writer, "snapshot bytes written", (int64_t)window->bytes_written);
}

static void end_whole(struct history *history, const struct record_snapshot *record)
{
    struct window *window = history->window;
    struct snapshot *snapshot = &history->snapshot;
    uint64_t size = writer_size(window->recording->writer);
    snapshot->state = WHOLE;
    snapshot->lacks_part = record->lacks_part;
    history->since = record->end - window->recording->start;
    history->lacking = history->failed_attempts = 0;
    history->obstacle = NULL;
    room_begin_window(history);
    window->snapshots++;
    window->bytes_written += size - smaller(size, snapshot->size_at_begin);
}

static void end_failed(struct history *history, const struct record_snapshot *record)
{
    const char *obstacle =
        obstacles[record->result] ? obstacles[record->result] : obstacles[SNAPSHOT_BROKEN];
    if (history->snapshot.state == ASKED) {
        history->snapshot.state = NO_SNAPSHOT;
        history->obstacle = obstacle;
    }
    snapshot_refuse(history, obstacle);
    uint64_t pause = product(larger(record->end - record->start, MILLISECOND), PAUSE_PER_LOSS)
                     << smaller(history->failed_attempts++, MOST_DOUBLINGS);
    history->next_attempt = record->end - history->window->recording->start + (int64_t)pause;
}

static bool end(struct history *history, const struct record_snapshot *record)
{
    if (!history->is_attempting || record->result >= SNAPSHOT_RESULTS ||
        !is_a_time(record->start) || !is_a_time(record->end) || record->end < record->start)
        return false;
    history->is_attempting = false;
    if (history->snapshot.state != ASKED)
        timeline_note_pause(&history->assembler->timeline, (struct span){0, record->end});
    if (history->snapshot.state == TAKING && record->result == SNAPSHOT_WHOLE)
        end_whole(history, record);
    else
        end_failed(history, record);
    note_cost(history->window, record);
    return true;
}

bool window_take(struct history *history, enum record_type type, struct bytes body)
{
    const void *head = body.data;
    bool is_taking = history->snapshot.state == TAKING;
    size_t size = sizeof(struct record_chunk);
    if (type == RECORD_SNAPSHOT_BEGIN && body.size == sizeof(struct record_note)) {
        int64_t time = (int64_t)((const struct record_note *)head)->number;
        if (is_a_time(time))
            begin(history, time);
        answer(history);
        return is_a_time(time);
    }
    if (type == RECORD_SNAPSHOT_CHUNK && body.size > size && body.size - size <= CHUNK_SIZE) {
        if (is_taking)
            add_chunk(history, ((const struct record_chunk *)head)->hash,
                      (struct bytes){body.data + size, body.size - size});
        return true;
    }
    if (type == RECORD_SNAPSHOT_PIECE && body.size == sizeof(struct record_piece))
        return !is_taking || add_piece(history, head);
    return type == RECORD_SNAPSHOT_END && body.size == sizeof(struct record_snapshot) &&
           end(history, head);
}
