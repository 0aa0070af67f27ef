// The file that a recording goes to, and what had that name before.
#pragma once

#include "schema/trace/writer.h"

struct destination {
    char *path; // with links followed
    int claim;  // keeps other recordings off the file, until the command ends
    bool moved; // an earlier file became PATH.old
    char *held; // where the PATH.old before that lies, while the move may be undone; or NULL
};

// Ends the command if the name is not free to take. `program` is the file that `command` runs.
struct writer *destination_create(struct destination *destination, const char *name,
                                  const char *program, char *const *command);

// Once the program has started, the earlier files stay as they are now.
void destination_keep(struct destination *destination);

// Removes the trace and puts the earlier files back. Returns false, and does nothing, if there
// were none or after destination_keep().
bool destination_withdraw(struct destination *destination);

// Without locks, another recording can take the name.
bool destination_is_ours(const struct destination *destination);
