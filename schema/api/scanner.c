#include "schema/api/scanner.h"

#include <stdlib.h>

#include "base/numbers.h"

enum { WORD = sizeof(uint64_t), REACH = 16 * WORD, FEWEST_WORDS = 16, MOST_ALIKE = 2 };
enum { LARGEST_INTEGER = 1 << 24, ALLOCATION_ALIGNMENT = 256 };

static uint64_t larger_half(uint64_t word)
{
    return larger(llabs((int32_t)word), llabs((int32_t)(word >> 32)));
}

// In doubt it is not, as the halves of a real pointer are seldom both small.
static bool is_like_its_neighbours(const struct scanner *scanner)
{
    uint64_t own = larger_half(scanner->word);
    if (own > LARGEST_INTEGER || scanner->word % ALLOCATION_ALIGNMENT == 0)
        return false;
    size_t end = smaller(scanner->size, scanner->next + REACH);
    size_t count = 0;
    size_t alike = 0; // with its upper half, as the pointers of a table have
    size_t pairs = 0; // with another, but not 0 as 64-bit numbers have
    uint64_t largest = 0;
    for (size_t at = scanner->offset - smaller(scanner->offset, REACH); at + WORD <= end;
         at += WORD) {
        uint64_t word;
        memcpy(&word, scanner->bytes + at, WORD);
        count++;
        if (word >> 32 == scanner->word >> 32) {
            alike++;
        } else if (word >> 32) {
            pairs++;
            largest = larger(largest, larger_half(word));
        }
    }
    return count >= FEWEST_WORDS && alike <= MOST_ALIKE && 2 * pairs > count &&
           largest <= LARGEST_INTEGER && own <= 2 * largest;
}

// The user may have overwritten an earlier pointer, so the bytes cannot tell of it.
bool scanner_is_two_integers(struct scanner *scanner)
{
    if (scanner->offset >= scanner->past_near && is_like_its_neighbours(scanner))
        return true;
    scanner->past_near = scanner->next + REACH;
    return false;
}
