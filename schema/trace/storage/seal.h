// Ends a recording's file: makes an ordinary SQLite file of its last commit, and removes its log.
#pragma once

#include <stdbool.h>

struct live_files {
    int trace;
    int log;
    char *log_path;
    const char *scratch_path; // a file of the recorder's, for the watchdog to remove
};

// It goes by the files alone, so another process can do it. Returns false with errno set.
bool seal(const struct live_files *files);

// Starts a process, in a session of its own, that seals the files if this one is killed. It keeps
// all that is open now open. Returns the socket that it waits on, or -1.
int watchdog_start(const struct live_files *files);
void watchdog_dismiss(int socket);
