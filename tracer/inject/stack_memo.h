// Knows a stack again without unwinding it, which is the largest cost of a call in a launch loop.
//
// A function's frame has one size at a given return address. So from the same stack pointer, the
// same words in the places of the return addresses mean the same stack. The unwinder does not tell
// those places, so every word that holds one of the addresses is noted: a stale copy can then cost
// a match, and never give a wrong one.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { MEMO_STACKS = 16, MEMO_WORDS = 48 };

// A zeroed struct is an empty one.
struct stack_memo {
    const uintptr_t *bases[MEMO_STACKS];
    struct {
        uint64_t key;
        size_t count;
        uint16_t places[MEMO_WORDS];
        uintptr_t words[MEMO_WORDS];
    } stacks[MEMO_STACKS];
    unsigned misses;
    unsigned next;
};

// `base` is a place in the caller's frame, below its return address. Returns the key, or 0.
uint64_t stack_memo_find(const struct stack_memo *memo, const uintptr_t *base);

// Offers a stack that was not found, and that ends at `top`. Only some are taken.
void stack_memo_offer(struct stack_memo *memo, const uintptr_t *base, const uintptr_t *top,
                      void *const *addresses, size_t count, uint64_t key);
