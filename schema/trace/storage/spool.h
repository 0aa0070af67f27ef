// Stamps new pages and writes them on a second thread, in long runs, while the first makes more.
#pragma once

#include "schema/trace/storage/page.h"

struct spool;

struct spool *spool_create(int file);
void spool_free(struct spool *spool);

// These two return false, with errno set, from the first failed write on. The stamp may
// change only after a flush.
bool spool_add(struct spool *spool, uint32_t number, const struct page *page, struct stamp stamp);
bool spool_flush(struct spool *spool);

// Copies a page that may not be in the file yet, but for its stamp. False if it is not here.
bool spool_find(const struct spool *spool, uint32_t number, struct page *page);
