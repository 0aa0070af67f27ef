#include "tracer/inject/stack_memo.h"

// Noting a stack costs as much as dozens of unwindings. The period is a prime, so that in a loop
// each call gets its turn.
enum { MISSES_PER_NOTE = 251, DEEPEST_IN_WORDS = 4096 };

// These read other functions' frames, padding and all.
#define READS_FRAMES __attribute__((no_sanitize("address", "thread")))

READS_FRAMES uint64_t stack_memo_find(const struct stack_memo *memo, const uintptr_t *base)
{
    for (size_t i = 0; i < MEMO_STACKS; i++) {
        if (memo->bases[i] != base)
            continue;
        size_t same = 0;
        while (same < memo->stacks[i].count &&
               base[memo->stacks[i].places[same]] == memo->stacks[i].words[same])
            same++;
        if (same == memo->stacks[i].count)
            return memo->stacks[i].key;
    }
    return 0;
}

static size_t position_among(void *const *addresses, size_t count, uintptr_t word)
{
    size_t position = 0;
    while (position < count && (uintptr_t)addresses[position] != word)
        position++;
    return position;
}

READS_FRAMES void stack_memo_offer(struct stack_memo *memo, const uintptr_t *base,
                                   const uintptr_t *top, void *const *addresses, size_t count,
                                   uint64_t key)
{
    if (++memo->misses % MISSES_PER_NOTE || top - base > DEEPEST_IN_WORDS || !count)
        return;
    size_t slot = memo->next++ % MEMO_STACKS;
    size_t noted = 0;
    size_t in_order = 0;
    memo->bases[slot] = NULL;
    for (const uintptr_t *at = base; at < top; at++) {
        if (position_among(addresses, count, *at) == count)
            continue;
        if (noted == MEMO_WORDS)
            return;
        memo->stacks[slot].places[noted] = at - base;
        memo->stacks[slot].words[noted++] = *at;
        in_order += in_order < count && *at == (uintptr_t)addresses[in_order];
    }
    // Where return addresses are signed, or kept on another stack, they are not all found.
    if (in_order < count)
        return;
    memo->stacks[slot].key = key;
    memo->stacks[slot].count = noted;
    memo->bases[slot] = base;
}
