// What the files of the window share: how much of each process the trace holds.
#pragma once

#include "analysis/model/snapshot/parts.h"
#include "tracer/collector/window/window.h"

enum snapshot_state {
    NO_SNAPSHOT,
    ASKED,
    TAKING,
    WHOLE,
    ABANDONED, // its pieces are still in the trace
};

// The one that the trace will start from next.
struct snapshot {
    enum snapshot_state state;
    struct set_up set_up;
    struct parts parts;
    struct epoch epoch;
    id_list chunks;                       // of the piece that is coming
    uint64_t size_at_begin, largest_size; // of the trace
    bool lacks_part;
};

// Times count from the start of the recording, and pass only with calls.
struct history {
    struct window *window;
    int64_t process;
    struct assembler *assembler; // NULL once the process has ended
    struct channel *channel;
    int socket;
    struct process row; // of a process that has ended, with a command of its own
    int64_t last_call;  // its time, likewise

    struct cut cut; // zeroed until something is dropped
    struct snapshot snapshot;
    bool is_attempting;    // a request has not been answered yet
    int64_t since;         // the first call, or else the end of the last whole snapshot
    uint64_t size_then;    // of the trace
    uint64_t growth_limit; // from then on, under --max-size
    int64_t seen;          // the time up to which the next has been counted
    int64_t lacking;       // how long it has been at work with a snapshot due
    const char *obstacle;  // why the last attempt failed
    const char *warned;    // the last warning of a lack, which the trace has
    int failed_attempts;   // in a row
    int64_t next_attempt;
    bool was_crowded; // the last one might have fitted into an empty trace
    bool has_failure; // of a process that has ended, which is then kept
};

struct window {
    struct recording *recording;
    int64_t duration;
    VECTOR(struct history *) histories;
    int64_t latest_call;
    bool is_uncommitted; // the room that was freed last
    int64_t read_since;  // when a reader first held up a drop, by the clock, or 0
    uint64_t size_when_stuck;
    string_list warnings;
    int64_t snapshots, held;
    uint64_t bytes_read, bytes_written;
};

// Says it at once, and only once. The text must last.
void window_warn(struct window *window, int64_t process, const char *warning);

int64_t history_now(const struct history *history);

// Each of these begins a sweep, and the last one must have ended.
void history_drop_to_snapshot(struct history *history);
void history_drop_snapshot(struct history *history);
void history_drop_all(struct history *history); // of a process that has ended well
// Drops about half of the calls, with no snapshot to start from. Returns false if none can go.
bool history_drop_half(struct history *history);

bool history_has_failure(const struct history *history);

// Makes the tracer stop reading, if it is.
void snapshot_refuse(struct history *history, const char *obstacle);
void snapshot_clear(struct snapshot *snapshot);

// --max-size. Without it, none of these finds anything to do.
bool room_is_used_up(const struct history *history); // that of the present window
void room_begin_window(struct history *history);
uint64_t room_for_snapshot(const struct window *window); // the largest size of the trace with it
