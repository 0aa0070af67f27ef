#include "schema/trace/storage/page.h"

#include "base/digest.h"

// The header is left out, as the end of a recording and SQLite's backups change it.
static uint32_t checksum(const struct page *page, uint32_t number)
{
    size_t start = number ? 0 : HEADER_BYTES;
    size_t end = offsetof(struct page, stamp.checksum);
    return (uint32_t)digest_bytes((const char *)page + start, end - start).low ^ number;
}

void page_stamp(struct page *page, uint32_t number, struct stamp stamp)
{
    page->stamp = stamp;
    page->stamp.checksum = checksum(page, number);
}

bool page_belongs(const struct page *page, uint32_t number, struct stamp commit)
{
    return page->stamp.recording == commit.recording && page->stamp.commit <= commit.commit &&
           page->stamp.checksum == checksum(page, number);
}
