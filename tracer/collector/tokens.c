#include "tracer/collector/tokens.h"

void tokens_note(struct tokens *tokens, uint64_t token, int64_t call)
{
    // Threads send theirs only a little out of turn.
    if (token > tokens->calls.count + MOST_RINGS)
        return;
    while (tokens->calls.count <= token)
        PUSH(&tokens->calls, 0);
    tokens->calls.items[token] = call;
}

int64_t tokens_call(const struct tokens *tokens, uint64_t token)
{
    return token < tokens->calls.count ? tokens->calls.items[token] : 0;
}

void tokens_add_wait(const struct tokens *tokens, struct writer *writer, int64_t before,
                     uint64_t token)
{
    int64_t call = tokens_call(tokens, token);
    if (call && call < before)
        writer_add_wait(writer, before, call);
}

void tokens_free(struct tokens *tokens)
{
    free(tokens->calls.items);
}
