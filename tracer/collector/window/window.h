// Keeps the end of a recording. Each process is asked for a snapshot once a window, and when that
// is a window old, all before it is dropped. docs/long-jobs.md has the method.
#pragma once

#include "tracer/collector/assembler.h"

#define SNAPSHOT_COST_WARNING                                                                      \
    "snapshots hold the program up for over a tenth of its run. A longer --window takes fewer"

struct window;
struct history; // of one process

struct window *window_create(struct recording *recording, int64_t duration);

struct history *window_add(struct window *window, struct assembler *assembler,
                           struct channel *channel, int socket);

// For the records of a snapshot. Returns false if one makes no sense.
bool window_take(struct history *history, enum record_type type, struct bytes body);

// Just before the process's assembler is finished.
void window_end_process(struct history *history);

// Applies --max-size.
void window_make_room(struct window *window);

// Does a little of what is due.
enum window_need { WINDOW_IDLE, WINDOW_BUSY, WINDOW_WANTS_COMMIT };
enum window_need window_advance(struct window *window);
void window_note_commit(struct window *window);

// Drops what is due, and frees the window. Every process must have ended.
void window_finish(struct window *window);
