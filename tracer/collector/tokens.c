#include "tracer/collector/tokens.h"

#include <string.h>

void tokens_note(struct tokens *tokens, uint64_t token, int64_t call)
{
    token -= tokens->first;
    // Threads send theirs only a little out of turn.
    if (token > tokens->calls.count + MOST_RINGS)
        return;
    while (tokens->calls.count <= token)
        PUSH(&tokens->calls, 0);
    tokens->calls.items[token] = call;
}

int64_t tokens_call(const struct tokens *tokens, uint64_t token)
{
    token -= tokens->first;
    return token < tokens->calls.count ? tokens->calls.items[token] : 0;
}

void tokens_add_wait(const struct tokens *tokens, struct writer *writer, int64_t before,
                     uint64_t token)
{
    int64_t call = tokens_call(tokens, token);
    if (call && call < before)
        writer_add_wait(writer, before, call);
}

void tokens_forget(struct tokens *tokens, int64_t before)
{
    id_list *calls = &tokens->calls;
    size_t gone = 0;
    for (size_t i = 0; i < calls->count && calls->items[i] < before; i++)
        gone = calls->items[i] ? i + 1 : gone;
    if (!gone)
        return;
    tokens->first += gone;
    calls->count -= gone;
    memmove(calls->items, calls->items + gone, calls->count * sizeof *calls->items);
}

void tokens_free(struct tokens *tokens)
{
    free(tokens->calls.items);
}
