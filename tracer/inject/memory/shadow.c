#include "tracer/inject/memory/shadow.h"

#include <stdlib.h>
#include <string.h>

#include "tracer/inject/memory/changes.h"
#include "tracer/inject/memory/pages.h"

// With tracking, a wait reads a whole range only while it has credit for that, so that a large
// buffer costs a loop little. The rest of the time, it reads the pages that the host wrote last.
#define FIRST_CREDIT LARGEST_SHADOW
#define CREDIT_PER_WAIT (16 * KIB)
#define CREDIT_PER_WRITTEN_PAGE (4 * (uint64_t)PAGE)
#define COSTLY (1 * GIB) // so much reading without tracking earns a warning
enum { HOT_PAGES = 16, BITMAP_WORDS = LARGEST_SHADOW / PAGE / 64 + 1 };

struct shadow {
    struct shadow *next, **link; // among the tracked ones
    struct copy copy;
    enum memory_source source;
    uint64_t first_page, page_count;
    uint64_t faults; // at the last scan
    uint64_t credit;
    bool stale; // the GPU may have changed pages that are not hot
    uint64_t hot[HOT_PAGES];
    size_t hot_count;
    uint64_t written[]; // by the host
};

static struct shadow *tracked;

static bool has_bit(const uint64_t *bitmap, uint64_t index)
{
    return bitmap[index / 64] >> index % 64 & 1;
}

static void set_bit(uint64_t *bitmap, uint64_t index)
{
    bitmap[index / 64] |= (uint64_t)1 << index % 64;
}

static size_t bitmap_size(uint64_t page_count)
{
    return (page_count / 64 + 1) * sizeof(uint64_t);
}

static void set_written(struct shadow *shadow, uint64_t start, uint64_t end)
{
    uint64_t last = smaller(end / PAGE, shadow->first_page + shadow->page_count);
    for (uint64_t page = larger(start / PAGE, shadow->first_page); page < last; page++)
        set_bit(shadow->written, page - shadow->first_page);
}

// A scan erases the kernel's note of a page for all the ranges that share it.
static void note_written(uint64_t start, uint64_t end, void *data)
{
    struct shadow *scanned = data;
    set_written(scanned, start, end);
    if (start >= scanned->copy.range.start && end <= scanned->copy.range.end)
        return;
    for (struct shadow *shadow = tracked; shadow; shadow = shadow->next)
        set_written(shadow, start, end);
}

static void stop_tracking(struct shadow *shadow)
{
    if (shadow->link && (*shadow->link = shadow->next))
        shadow->next->link = shadow->link;
    shadow->link = NULL;
}

static void scan(struct shadow *shadow, struct extent range)
{
    if (shadow->link && !pages_take_written(range.start, range.end, note_written, shadow))
        stop_tracking(shadow);
}

static void scan_whole(struct shadow *shadow)
{
    uint64_t faults = shadow->link ? pages_faults() : 0;
    if (faults != shadow->faults)
        scan(shadow, shadow->copy.range);
    shadow->faults = faults;
}

struct shadow *shadow_create(struct extent range, enum memory_source source, struct look *look)
{
    uint64_t page_count = round_up(range.end, PAGE) / PAGE - range.start / PAGE;
    struct shadow *shadow = calloc(1, sizeof *shadow + bitmap_size(page_count));
    if (!shadow || !copy_create(&shadow->copy, range)) {
        free(shadow);
        return NULL;
    }
    shadow->source = source;
    shadow->first_page = range.start / PAGE;
    shadow->page_count = page_count;
    shadow->credit = FIRST_CREDIT;
    if (source != FROM_MANAGED && pages_track(range.start, range.end, source == FROM_DRIVER)) {
        if ((shadow->next = tracked))
            tracked->link = &shadow->next;
        shadow->link = &tracked;
        tracked = shadow;
        scan(shadow, range);
        memset(shadow->written, 0, bitmap_size(page_count));
    }
    copy_send_whole(&shadow->copy, look);
    return shadow;
}

void shadow_free(struct shadow *shadow)
{
    if (!shadow)
        return;
    stop_tracking(shadow);
    copy_free(&shadow->copy);
    free(shadow);
}

void shadow_note_present(struct shadow *shadow)
{
    if (shadow->source != FROM_MANAGED)
        return;
    memset(shadow->written, 0xff, bitmap_size(shadow->page_count));
    pages_clear_absent(shadow->copy.range.start, shadow->copy.range.end, shadow->written);
}

static bool is_hot(const struct shadow *shadow, uint64_t page)
{
    for (size_t i = 0; i < smaller(shadow->hot_count, HOT_PAGES); i++) {
        if (shadow->hot[i] == page)
            return true;
    }
    return false;
}

static enum treatment for_gpu_page(const struct look *look)
{
    return look->activity != RUNNING && look->moment != BEFORE_CALLBACK ? AS_RESULT
                                                                        : AS_LATER_RESULT;
}

static enum treatment for_host_page(const struct shadow *shadow, const struct look *look,
                                    uint64_t page)
{
    if (look->moment == AFTER_HOST_NODES)
        return AS_WRITTEN_BY_NODES;
    if (look->moment >= BEFORE_CALLBACK)
        return AS_CHANGED_IN_STREAM;
    if (look->activity == RUNNING)
        return AS_CHANGED;
    bool is_fresh = look->activity == SETTLED && (!shadow->stale || is_hot(shadow, page));
    if (is_fresh)
        return AS_WRITTEN;
    if (shadow->link)
        return AS_REWRITTEN;
    return look->moment == AFTER_WAIT ? AS_CHANGED_OR_RESULT : AS_CHANGED;
}

// `host` gets the pages that the host may have written, and `wanted` those to read.
static void choose_pages(struct shadow *shadow, const struct look *look, uint64_t *host,
                         uint64_t *wanted, bool *is_whole)
{
    size_t size = bitmap_size(shadow->page_count);
    if (shadow->link || (shadow->source == FROM_MANAGED && !look->may_have_lost_pages))
        memcpy(host, shadow->written, size);
    else
        memset(host, 0xff, size);
    memcpy(wanted, host, size);
    bool reads_results = look->moment == AFTER_WAIT || look->moment == BEFORE_CALLBACK;
    uint64_t cost = shadow->copy.range.end - shadow->copy.range.start;
    shadow->credit += reads_results ? CREDIT_PER_WAIT : 0;
    *is_whole =
        look->moment == BEFORE_FREE || (reads_results && (!shadow->link || shadow->credit >= cost));
    if (*is_whole) {
        memset(wanted, 0xff, size);
        shadow->credit -= smaller(cost, shadow->credit);
    }
    for (size_t i = 0; reads_results && i < smaller(shadow->hot_count, HOT_PAGES); i++)
        set_bit(wanted, shadow->hot[i]);
}

static struct extent extent_of(const struct shadow *shadow, uint64_t page, uint64_t count)
{
    return (struct extent){
        larger((shadow->first_page + page) * PAGE, shadow->copy.range.start),
        smaller((shadow->first_page + page + count) * PAGE, shadow->copy.range.end)};
}

// Another thread may write a page between the scan and the read. Adds such pages to the host's, and
// returns whether there was one.
static bool add_written_meanwhile(struct shadow *shadow, uint64_t page, uint64_t count,
                                  uint64_t *host)
{
    bool found = false;
    scan(shadow, extent_of(shadow, page, count));
    for (uint64_t i = page; i < page + count; i++) {
        if (has_bit(shadow->written, i)) {
            set_bit(host, i);
            found = true;
        }
    }
    return found;
}

static void note_taken(struct shadow *shadow, uint64_t page, uint64_t count)
{
    for (uint64_t i = page; shadow->link && i < page + count; i++) {
        shadow->written[i / 64] &= ~((uint64_t)1 << i % 64);
        shadow->credit += CREDIT_PER_WRITTEN_PAGE;
        if (!is_hot(shadow, i))
            shadow->hot[shadow->hot_count++ % HOT_PAGES] = i;
    }
}

static void note_cost(const struct shadow *shadow, const struct look *look, uint64_t bytes)
{
    static uint64_t totals[2];
    bool is_managed = shadow->source == FROM_MANAGED;
    uint64_t before = totals[is_managed];
    totals[is_managed] += shadow->link ? 0 : bytes;
    if (before < COSTLY && totals[is_managed] >= COSTLY)
        channel_send_note(look->thread, RECORD_WARNING, 0,
                          is_managed
                              ? "recording was slow: managed memory that a kernel points into is "
                                "read at each wait for that kernel"
                              : "recording was slow: pinned memory that a kernel points into is "
                                "read whole at each launch and wait, as its writes cannot be "
                                "tracked. That needs Linux 6.7, and userfaultfd to be allowed");
}

void shadow_look(struct shadow *shadow, struct look *look)
{
    uint64_t host[BITMAP_WORDS], wanted[BITMAP_WORDS];
    bool is_whole;
    scan_whole(shadow);
    // Without tracking, nothing tells results from what the host has done with them since.
    if (look->moment == BEFORE_FREE &&
        (!shadow->link || (look->activity == SETTLED && !shadow->stale)))
        return;
    choose_pages(shadow, look, host, wanted, &is_whole);
    struct changes changes = {.copy = &shadow->copy, .look = look};
    uint64_t pages_read = 0;
    for (uint64_t page = 0, count; page < shadow->page_count; page += count) {
        count = wanted[page / 64] >> page % 64 ? 1 : 64 - page % 64;
        if (!has_bit(wanted, page))
            continue;
        bool by_host = has_bit(host, page);
        // What the host writes just before the end, no work will read.
        if (by_host && look->moment == BEFORE_FREE)
            continue;
        enum treatment treatment = by_host ? for_host_page(shadow, look, page) : for_gpu_page(look);
        while (count < BATCH_PAGES && page + count < shadow->page_count &&
               has_bit(wanted, page + count) && has_bit(host, page + count) == by_host &&
               (!by_host || for_host_page(shadow, look, page + count) == treatment))
            count++;
        bool differs = changes_read(&changes, extent_of(shadow, page, count));
        pages_read += count;
        if (differs && !by_host && add_written_meanwhile(shadow, page, count, host)) {
            count = 0; // the other pages still hold results, so they are read again
            continue;
        }
        changes_take(&changes, treatment);
        if (by_host && look->moment != AFTER_HOST_NODES)
            note_taken(shadow, page, count);
    }
    changes_flush(&changes);
    note_cost(shadow, look, pages_read * PAGE);
    if (look->moment == AFTER_WAIT)
        shadow->stale = !is_whole;
}

void shadow_take_in(struct shadow *shadow, struct extent written, struct look *look)
{
    struct changes changes = {.copy = &shadow->copy, .look = look};
    uint64_t end = smaller(written.end, shadow->copy.range.end);
    for (uint64_t at = larger(written.start, shadow->copy.range.start), next; at < end; at = next) {
        next = smaller(end, round_down(at, PAGE) + BATCH_PAGES * (uint64_t)PAGE);
        changes_read(&changes, (struct extent){at, next});
        changes_take(&changes, AS_KNOWN);
    }
}
