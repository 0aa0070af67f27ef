// The calls behind one process's tokens, by which records name a call that has already returned.
#pragma once

#include "tracer/collector/recording.h"

// A zeroed struct is an empty one.
struct tokens {
    uint64_t first; // the token of calls[0]
    id_list calls;
};

void tokens_note(struct tokens *tokens, uint64_t token, int64_t call);

// Returns 0 for one that is not known.
int64_t tokens_call(const struct tokens *tokens, uint64_t token);

// Writes that the work of a token's call is awaited before a later call.
void tokens_add_wait(const struct tokens *tokens, struct writer *writer, int64_t before,
                     uint64_t token);

void tokens_forget(struct tokens *tokens, int64_t before);
void tokens_free(struct tokens *tokens);
