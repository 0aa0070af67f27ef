#include "schema/trace/storage/spool.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "base/fatal.h"
#include "schema/trace/storage/file.h"

enum { BATCH_PAGES = 64 };

struct batch {
    struct page pages[BATCH_PAGES];
    uint32_t numbers[BATCH_PAGES];
    size_t count;
    struct stamp stamp;
    int file;
    int error;
};

struct spool {
    struct batch batches[2];
    struct batch *filling, *writing;
    pthread_t thread;
    bool running;
    int error;
};

struct spool *spool_create(int file)
{
    struct spool *spool = allocate(sizeof *spool);
    spool->filling = &spool->batches[0];
    spool->writing = &spool->batches[1];
    spool->filling->file = spool->writing->file = file;
    return spool;
}

static void *write_batch(void *argument)
{
    struct batch *batch = argument;
    size_t first = 0;
    for (size_t i = 0; i < batch->count && !batch->error; i++) {
        page_stamp(&batch->pages[i], batch->numbers[i], batch->stamp);
        if (i + 1 < batch->count && batch->numbers[i + 1] == batch->numbers[i] + 1)
            continue;
        if (!file_write(batch->file, &batch->pages[first], page_offset(i + 1 - first),
                        page_offset(batch->numbers[first])))
            batch->error = errno;
        first = i + 1;
    }
    return NULL;
}

static bool wait_for_writing(struct spool *spool)
{
    if (spool->running)
        pthread_join(spool->thread, NULL);
    spool->running = false;
    spool->writing->count = 0;
    spool->error = spool->error ? spool->error : spool->writing->error;
    errno = spool->error;
    return !spool->error;
}

static bool start_writing(struct spool *spool, bool in_background)
{
    if (!wait_for_writing(spool))
        return false;
    struct batch *full = spool->filling;
    spool->filling = spool->writing;
    spool->writing = full;
    spool->running = in_background && pthread_create(&spool->thread, NULL, write_batch, full) == 0;
    if (!spool->running)
        write_batch(full);
    return true;
}

bool spool_add(struct spool *spool, uint32_t number, const struct page *page, struct stamp stamp)
{
    if (spool->filling->count == BATCH_PAGES && !start_writing(spool, true))
        return false;
    struct batch *batch = spool->filling;
    batch->stamp = stamp;
    batch->numbers[batch->count] = number;
    memcpy(&batch->pages[batch->count++], page, sizeof *page);
    return true;
}

bool spool_flush(struct spool *spool)
{
    return start_writing(spool, false) && wait_for_writing(spool);
}

static bool find_latest(const struct batch *batch, uint32_t number, struct page *page)
{
    for (size_t left = batch->count; left > 0; left--) {
        if (batch->numbers[left - 1] == number) {
            memcpy(page->bytes, batch->pages[left - 1].bytes, sizeof page->bytes);
            return true;
        }
    }
    return false;
}

bool spool_find(const struct spool *spool, uint32_t number, struct page *page)
{
    return find_latest(spool->filling, number, page) || find_latest(spool->writing, number, page);
}

void spool_free(struct spool *spool)
{
    wait_for_writing(spool);
    free(spool);
}
