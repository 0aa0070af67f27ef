#include "schema/trace/storage/live_reader.h"

#include <endian.h>
#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "base/fatal.h"
#include "base/numbers.h"
#include "schema/trace/storage/free_pages.h"
#include "schema/trace/storage/side_files.h"
#include "schema/trace/storage/undo.h"

#define FOLLOW_INTERVAL (100 * MILLISECOND)

enum { TRIES = 5, PAUSE_MICROSECONDS = 20000 };

struct live_reader {
    struct store *store;
    struct stamp commit;
    struct free_pages unused; // at that commit. They read as zeros
    char *log_path;
    int log;       // or -1
    int log_error; // why it could not be opened
    pthread_t follower;
    pthread_cond_t wake;
    pthread_mutex_t mutex; // for the rest
    bool following;
    struct map restored; // struct page *, by number
};

static bool has_log(const struct live_reader *reader)
{
    return reader->log >= 0 && undo_belongs(reader->log, reader->commit);
}

static char *describe_loss(const struct live_reader *reader)
{
    if (has_log(reader))
        return format_string("%s changed while it was read or copied, and %s does not reach back "
                             "to that moment. Read it again, or copy the trace and then that file",
                             reader->store->path, reader->log_path);
    return format_string("%s was copied or stopped while it was being written, and needs %s: %s. "
                         "Copy the trace and then that file, or the finished trace",
                         reader->store->path, reader->log_path,
                         reader->log >= 0 ? "that is of another recording"
                                          : strerror(reader->log_error));
}

static void restore_changed_pages(struct live_reader *reader)
{
    file_refresh(reader->store->path);
    file_refresh(reader->log_path);
    undo_restore(reader->log, reader->store->file, reader->commit, &reader->restored);
}

static uint32_t latest_commit(const struct store *store)
{
    struct stamp stamp = {0};
    file_refresh(store->path);
    file_read(store->file, &stamp, sizeof stamp, offsetof(struct page, stamp));
    return stamp.commit;
}

// The log drops its older records, so this thread restores pages as they change, also while the
// command waits for a pager or the GPU. It takes at most a tenth of the time.
static void *follow_log(void *argument)
{
    struct live_reader *reader = argument;
    uint32_t seen = reader->commit.commit;
    pthread_mutex_lock(&reader->mutex);
    for (int64_t took = 0; reader->following;) {
        int64_t next = clock_now() + (int64_t)larger(FOLLOW_INTERVAL, 10 * took);
        struct timespec until = {.tv_sec = next / SECOND, .tv_nsec = next % SECOND};
        if (pthread_cond_timedwait(&reader->wake, &reader->mutex, &until) != ETIMEDOUT)
            continue;
        int64_t start = clock_now();
        uint32_t latest = latest_commit(reader->store);
        if (latest != seen)
            restore_changed_pages(reader);
        seen = latest;
        took = clock_now() - start;
    }
    pthread_mutex_unlock(&reader->mutex);
    return NULL;
}

static void start_following(struct live_reader *reader)
{
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(&reader->wake, &attributes);
    pthread_condattr_destroy(&attributes);
    pthread_mutex_lock(&reader->mutex);
    reader->following = pthread_create(&reader->follower, NULL, follow_log, reader) == 0;
    pthread_mutex_unlock(&reader->mutex);
}

static void stop_following(struct live_reader *reader)
{
    pthread_mutex_lock(&reader->mutex);
    reader->following = false;
    pthread_cond_signal(&reader->wake);
    pthread_mutex_unlock(&reader->mutex);
    pthread_join(reader->follower, NULL);
    pthread_cond_destroy(&reader->wake);
}

static bool read_page(struct live_reader *reader, uint32_t number, struct page *page)
{
    if (free_pages_have(&reader->unused, number)) {
        memset(page, 0, sizeof *page);
        return true;
    }
    // A try can fail because the recorder is trimming the log.
    for (int tries = 0;; tries++) {
        const struct page *restored = map_get_pointer(&reader->restored, number);
        if (restored) {
            *page = *restored;
            return true;
        }
        if (!store_read_file(reader->store, page, sizeof *page, page_offset(number)))
            return false;
        if (page_belongs(page, number, reader->commit))
            return true;
        if (reader->log < 0 || tries == TRIES)
            return store_fail(reader->store, describe_loss(reader));
        usleep(tries * PAUSE_MICROSECONDS);
        restore_changed_pages(reader);
    }
}

static bool read_at_commit(struct store *store, void *bytes, size_t size, uint64_t offset)
{
    struct live_reader *reader = store->context;
    for (size_t done = 0; done < size;) {
        struct page page;
        pthread_mutex_lock(&reader->mutex);
        bool found = read_page(reader, (offset + done) / PAGE_BYTES, &page);
        pthread_mutex_unlock(&reader->mutex);
        if (!found)
            return false;
        size_t skipped = (offset + done) % PAGE_BYTES;
        size_t length = smaller(size - done, PAGE_BYTES - skipped);
        memcpy((char *)bytes + done, (char *)&page + skipped, length);
        done += length;
    }
    return true;
}

// Without its log, a file is refused at once if any page is too new, and not halfway through a
// command.
static void require_one_commit(const struct live_reader *reader)
{
    for (uint32_t number = 1; number < reader->commit.pages; number++) {
        struct stamp stamp;
        if (!store_read_file(reader->store, &stamp, sizeof stamp,
                             page_offset(number) + offsetof(struct page, stamp)))
            die(STATUS_BAD_INPUT, "%s", reader->store->error);
        if (stamp.commit > reader->commit.commit && !free_pages_have(&reader->unused, number))
            die(STATUS_BAD_INPUT, "%s", describe_loss(reader));
    }
}

// Returns whether the trace is live. A page that is being written is whole a moment later.
static bool read_first_page(struct store *store, struct page *first)
{
    for (int tries = 0; tries < TRIES; tries++) {
        if (!store_read_file(store, first, sizeof *first, 0))
            die(STATUS_BAD_INPUT, "%s", store->error);
        if (first->bytes[HEADER_WRITE_VERSION] != VERSION_LIVE)
            return false;
        if (page_belongs(first, 0, first->stamp))
            return true;
        usleep(PAUSE_MICROSECONDS);
    }
    return false;
}

static void free_reader(struct live_reader *reader)
{
    if (reader->following)
        stop_following(reader);
    if (reader->log >= 0)
        close(reader->log);
    map_free(&reader->restored, free);
    free_pages_free(&reader->unused);
    free(reader->log_path);
    free(reader);
}

static void release(struct store *store)
{
    free_reader(store->context);
}

bool live_reader_attach(struct store *store)
{
    struct live_reader *reader = allocate(sizeof *reader);
    *reader = (struct live_reader){.store = store,
                                   .log_path = side_file_path(store->path, UNDO_SUFFIX),
                                   .mutex = PTHREAD_MUTEX_INITIALIZER};
    file_pin(store->file);
    // Before the header is read, as the log goes once that says that the recording has ended.
    reader->log = file_open(reader->log_path);
    reader->log_error = errno;
    struct page *first = allocate(sizeof *first);
    map_set_pointer(&reader->restored, 0, first);
    if (!read_first_page(store, first)) {
        free_reader(reader);
        return false;
    }
    // The header may be of the next commit already.
    uint32_t pages = htobe32(first->stamp.pages);
    memcpy(first->bytes + HEADER_PAGE_COUNT, &pages, sizeof pages);
    reader->commit = first->stamp;
    store->is_live = true;
    store->context = reader;
    store->read = read_at_commit;
    store->release = release;
    store->size = page_offset(reader->commit.pages);

    file_refresh(store->path);
    if (file_size(store->file) < store->size)
        die(STATUS_BAD_INPUT,
            "%s is cut short, in a copy that was made before its recording had ended. Copy it "
            "again, and then %s if that is there",
            store->path, reader->log_path);
    reader->unused = free_pages_read(store);
    if (store->error)
        die(STATUS_BAD_INPUT, "%s", store->error);
    if (has_log(reader))
        start_following(reader);
    else
        require_one_commit(reader);
    return true;
}
