// The pages of a recorded trace. Each ends in a stamp, in bytes that SQLite leaves alone, by which
// a reader can tell without any lock whether the page belongs to the commit that it is reading.
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum { PAGE_BYTES = 32768 };

// Offsets and values in the SQLite header, which starts page 0.
enum {
    HEADER_BYTES = 100,
    HEADER_WRITE_VERSION = 18,
    HEADER_READ_VERSION = 19,
    HEADER_PAGE_COUNT = 28,
    VERSION_PLAIN = 1,
    VERSION_WAL = 2,
    // The write version until a recording ends. SQLite reads such a file, and refuses to change it.
    VERSION_LIVE = 3,
};

struct stamp {
    uint32_t recording; // a random number
    uint32_t commit;    // the one that wrote the page, counted from 1
    uint32_t pages;     // in page 0, how many that commit has
    uint32_t checksum;
};

struct page {
    unsigned char bytes[PAGE_BYTES - sizeof(struct stamp)];
    struct stamp stamp;
};

static inline uint64_t page_offset(uint64_t number)
{
    return number * PAGE_BYTES;
}

void page_stamp(struct page *page, uint32_t number, struct stamp stamp);

// Whether a page is whole, and was written no later than the commit that has this stamp in page 0.
bool page_belongs(const struct page *page, uint32_t number, struct stamp commit);
