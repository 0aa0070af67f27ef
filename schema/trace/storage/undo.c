#include "schema/trace/storage/undo.h"

#include <errno.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>
#include <zstd.h>

#include "base/numbers.h"
#include "base/vector.h"
#include "schema/trace/storage/file.h"

#define LARGEST_LOG GIB

enum { WORD = 8, WORDS = PAGE_BYTES / WORD };

// Mostly zeros, so it packs into little.
struct change {
    unsigned char changed[WORDS / CHAR_BIT];
    char before[WORDS][WORD];
};

// The log is a run of these, each followed by `size` bytes of a struct change, packed by zstd.
struct record {
    uint32_t recording;
    uint32_t commit; // that made the change
    uint32_t number; // of the page
    uint32_t size;
};

struct contents {
    char *bytes;
    VECTOR(size_t) starts; // of the whole records
    size_t size;
    bool readable;
};

bool undo_append(int log, uint32_t number, const struct page *before, const struct page *after)
{
    struct change change = {0};
    for (size_t i = 0; i < WORDS; i++) {
        const char *word = (const char *)before + i * WORD;
        if (memcmp(word, (const char *)after + i * WORD, WORD) != 0) {
            change.changed[i / CHAR_BIT] |= 1 << i % CHAR_BIT;
            memcpy(change.before[i], word, WORD);
        }
    }
    struct {
        struct record head;
        char packed[ZSTD_COMPRESSBOUND(sizeof change)];
    } entry;
    size_t size = ZSTD_compress(entry.packed, sizeof entry.packed, &change, sizeof change, 1);
    if (ZSTD_isError(size)) {
        errno = ENOMEM;
        return false;
    }
    entry.head = (struct record){.recording = after->stamp.recording,
                                 .commit = after->stamp.commit,
                                 .number = number,
                                 .size = size};
    return file_write(log, &entry, sizeof entry.head + size, file_size(log));
}

static struct record record_at(const struct contents *contents, size_t start)
{
    struct record record;
    memcpy(&record, contents->bytes + start, sizeof record);
    return record;
}

static struct contents load(int log)
{
    size_t size = smaller(file_size(log), LARGEST_LOG);
    struct contents contents = {.bytes = allocate(size)};
    contents.readable = file_read(log, contents.bytes, size, 0);
    while (contents.readable && size - contents.size >= sizeof(struct record)) {
        struct record record = record_at(&contents, contents.size);
        if (!record.size || record.size > size - contents.size - sizeof record)
            break;
        PUSH(&contents.starts, contents.size);
        contents.size += sizeof record + record.size;
    }
    return contents;
}

static void unload(struct contents *contents)
{
    free(contents->bytes);
    free(contents->starts.items);
}

// A little at a time, or a recorder's memory would depend on whether it ran long enough to get
// here.
bool undo_trim(int log, uint64_t limit)
{
    uint64_t size = file_size(log);
    if (size <= limit)
        return true;
    uint64_t start = 0;
    for (struct record record; start < size - limit / 2; start += sizeof record + record.size) {
        if (!file_read(log, &record, sizeof record, start))
            return false;
    }
    uint64_t kept = size - smaller(start, size);
    char *bytes = allocate(MIB);
    bool done = true;
    for (uint64_t offset = 0; done && offset < kept; offset += MIB) {
        size_t length = smaller(MIB, kept - offset);
        done =
            file_read(log, bytes, length, start + offset) && file_write(log, bytes, length, offset);
    }
    free(bytes);
    return done && ftruncate(log, (off_t)kept) == 0;
}

bool undo_belongs(int log, struct stamp commit)
{
    struct record first;
    return file_read(log, &first, sizeof first, 0) &&
           (!first.size || first.recording == commit.recording);
}

static bool is_after(struct record record, struct stamp commit)
{
    return record.recording == commit.recording && record.commit > commit.commit &&
           record.number < commit.pages;
}

static bool read_changed_pages(int log, int trace, struct stamp commit, const struct map *known,
                               struct map *pages)
{
    struct contents contents = load(log);
    bool readable = contents.readable;
    EACH (start, &contents.starts) {
        struct record record = record_at(&contents, *start);
        if (!is_after(record, commit) || map_get(known, record.number) ||
            map_get(pages, record.number))
            continue;
        struct page *page = allocate(sizeof *page);
        readable &= file_read(trace, page, sizeof *page, page_offset(record.number));
        map_set_pointer(pages, record.number, page);
    }
    unload(&contents);
    return readable;
}

static void undo_changes(int log, struct stamp commit, const struct map *pages)
{
    struct contents contents = load(log);
    ZSTD_DCtx *decompressor = ZSTD_createDCtx();
    for (size_t left = contents.starts.count; left > 0; left--) {
        size_t start = contents.starts.items[left - 1];
        struct record record = record_at(&contents, start);
        char *page = is_after(record, commit) ? map_get_pointer(pages, record.number) : NULL;
        struct change change;
        if (!page || ZSTD_decompressDCtx(decompressor, &change, sizeof change,
                                         contents.bytes + start + sizeof record,
                                         record.size) != sizeof change)
            continue;
        for (size_t i = 0; i < WORDS; i++) {
            if (change.changed[i / CHAR_BIT] >> i % CHAR_BIT & 1)
                memcpy(page + i * WORD, change.before[i], WORD);
        }
    }
    ZSTD_freeDCtx(decompressor);
    unload(&contents);
}

bool undo_restore(int log, int trace, struct stamp commit, struct map *pages)
{
    // A change is logged before it is made, so a log that is read after the pages has all of
    // theirs.
    struct map changed = {0};
    bool all = read_changed_pages(log, trace, commit, pages, &changed);
    if (changed.count)
        undo_changes(log, commit, &changed);
    struct map_entry entry;
    for (size_t position = 0; map_next(&changed, &position, &entry);) {
        struct page *page = (struct page *)entry.value;
        if (page_belongs(page, entry.key, commit)) {
            map_set_pointer(pages, entry.key, page);
        } else {
            free(page);
            all = false;
        }
    }
    map_free(&changed, NULL);
    return all;
}
