#include "schema/trace/storage/live_writer.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <unistd.h>

#include "base/fatal.h"
#include "base/numbers.h"
#include "base/vector.h"
#include "schema/trace/storage/side_files.h"
#include "schema/trace/storage/undo.h"

#define LOG_LIMIT (16 * MIB)

// SQLite reads whole pages, or a part of the header.
static bool read_page(struct store *store, void *bytes, size_t size, uint64_t offset)
{
    const struct live_writer *live = store->context;
    uint32_t number = offset / PAGE_BYTES;
    const char *changed = map_get_pointer(&live->changed, number);
    bool spooled = size == PAGE_BYTES && spool_find(live->spool, number, bytes);
    if (changed)
        memcpy(bytes, changed + offset % PAGE_BYTES, size);
    else if (!spooled && !store_read_file(store, bytes, size, offset))
        return false;
    if (offset == 0 && size > HEADER_WRITE_VERSION)
        ((char *)bytes)[HEADER_WRITE_VERSION] = VERSION_PLAIN;
    return true;
}

static struct stamp next_stamp(const struct live_writer *live)
{
    return (struct stamp){.recording = live->latest.recording, .commit = live->latest.commit + 1};
}

// SQLite writes whole pages.
static bool write_page(struct store *store, const void *bytes, size_t size, uint64_t offset)
{
    struct live_writer *live = store->context;
    uint32_t number = offset / PAGE_BYTES;
    if (number > 0 && (number >= live->latest.pages || free_pages_have(&live->reusable, number)))
        return spool_add(live->spool, number, bytes, next_stamp(live)) ||
               store_fail_with_errno(store);
    struct page *page = map_get_pointer(&live->changed, number);
    page = page ? page : allocate(sizeof *page);
    map_set_pointer(&live->changed, number, memcpy(page, bytes, size));
    return true;
}

void live_writer_create(struct live_writer *live, const char *path)
{
    struct store *store = store_create(path);
    struct live_files *files = &live->files;
    *live = (struct live_writer){
        .store = store,
        .files = {.trace = store->file, .log = -1, .log_path = side_file_path(path, UNDO_SUFFIX)},
        .spool = spool_create(store->file),
        .log_limit = LOG_LIMIT,
        .watchdog = -1,
    };
    if (!store->error && !file_claim(store->file, store->path)) {
        store_fail(store, duplicate("another recording has taken its name"));
        close(store->file);
        store->file = files->trace = -1;
        store->lost_name = true;
    }
    if (store->error)
        return;
    store->context = live;
    store->read = read_page;
    store->write = write_page;
    if (getrandom(&live->latest.recording, sizeof live->latest.recording, 0) < 0)
        live->latest.recording = clock_now();
    side_files_remove(store->path);
    files->log = file_create(files->log_path);
    if (files->log < 0) {
        store_fail(store, format_string("%s: %s", files->log_path, strerror(errno)));
        unlink(store->path);
    }
}

void live_writer_reuse_pages(struct live_writer *live)
{
    live->reuses_pages = live->minds_readers = true;
    live->has_leases = file_is_ours_alone(live->files.trace);
}

bool live_writer_is_read(const struct live_writer *live)
{
    return file_is_pinned(live->files.trace) || file_has_reader(live->files.trace) ||
           (live->has_leases && !file_is_ours_alone(live->files.trace));
}

// What they hold in the file is of use only to a reader of an earlier commit.
static void leave_unwritten(struct live_writer *live, const struct free_pages *freed)
{
    id_list numbers = {0};
    struct map_entry entry;
    for (size_t position = 0; freed->count && map_next(&live->changed, &position, &entry);) {
        if (free_pages_have(freed, entry.key))
            PUSH(&numbers, (int64_t)entry.key);
    }
    EACH (number, &numbers) {
        free(map_get_pointer(&live->changed, *number));
        map_remove(&live->changed, *number);
    }
    free(numbers.items);
}

// After the commit, so that a reader who comes later reads that or a later one.
static void note_reusable(struct live_writer *live, struct free_pages freed, uint32_t old_pages)
{
    bool is_read = freed.count && live->minds_readers && live_writer_is_read(live);
    for (uint32_t number = 1; is_read && number < old_pages; number++) {
        if (!free_pages_have(&live->reusable, number))
            free_pages_remove(&freed, number);
    }
    free_pages_free(&live->reusable);
    live->reusable = freed;
}

static bool log_changes(struct live_writer *live, struct stamp stamp)
{
    if (!undo_trim(live->files.log, live->log_limit))
        return false;
    struct map_entry entry;
    for (size_t position = 0; map_next(&live->changed, &position, &entry);) {
        struct page *after = (struct page *)entry.value;
        struct page before;
        page_stamp(after, entry.key, stamp);
        if (!file_read(live->files.trace, &before, sizeof before, page_offset(entry.key)) ||
            !undo_append(live->files.log, entry.key, &before, after))
            return false;
    }
    return file_publish(live->files.log);
}

// The stamp of page 0 says which commit the file is at.
static bool write_changes(const struct live_writer *live, const struct page *first)
{
    int file = live->files.trace;
    struct map_entry entry;
    for (size_t position = 0; map_next(&live->changed, &position, &entry);) {
        if (entry.key > 0 &&
            !file_write(file, (void *)entry.value, PAGE_BYTES, page_offset(entry.key)))
            return false;
    }
    return file_publish(file) && file_write(file, first, sizeof *first, 0) && file_publish(file);
}

void live_writer_flush(struct live_writer *live)
{
    if (!spool_flush(live->spool))
        store_fail_with_errno(live->store);
}

bool live_writer_lock(struct live_writer *live)
{
    return file_lock(live->files.trace, F_WRLCK);
}

void live_writer_commit(struct live_writer *live)
{
    live_writer_flush(live);
    // Each transaction that changes anything also counts itself in the header.
    struct page *first = map_get_pointer(&live->changed, 0);
    if (first && !live->store->error) {
        struct stamp stamp = next_stamp(live);
        stamp.pages = live->store->size / PAGE_BYTES;
        first->bytes[HEADER_WRITE_VERSION] = VERSION_LIVE;
        uint32_t old_pages = live->latest.pages;
        struct free_pages freed =
            live->reuses_pages ? free_pages_read(live->store) : (struct free_pages){0};
        leave_unwritten(live, &freed);
        live_writer_lock(live);
        if (log_changes(live, stamp) && write_changes(live, first))
            live->latest = stamp;
        else
            store_fail_with_errno(live->store);
        note_reusable(live, freed, old_pages);
    }
    file_lock(live->files.trace, F_UNLCK);
    map_free(&live->changed, free);
}

void live_writer_seal(struct live_writer *live)
{
    if (live->files.log >= 0 && !seal(&live->files))
        store_fail_with_errno(live->store);
}

void live_writer_close(struct live_writer *live)
{
    if (live->watchdog >= 0)
        watchdog_dismiss(live->watchdog);
    if (live->files.log >= 0)
        close(live->files.log);
    spool_free(live->spool);
    store_close(live->store);
    map_free(&live->changed, free);
    free_pages_free(&live->reusable);
    free(live->files.log_path);
}
