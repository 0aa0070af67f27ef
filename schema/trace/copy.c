#include "schema/trace/private.h"
#include "schema/trace/storage/page.h"

char *trace_write_copy(struct trace *trace, const char *path)
{
    struct database copy;
    database_connect(&copy, store_create(path));
    database_copy(&copy, &trace->database);
    // The header came with the pages, and may be that of a live trace or of one with a log.
    const unsigned char versions[] = {VERSION_PLAIN, VERSION_PLAIN};
    if (!copy.error &&
        !copy.store->write(copy.store, versions, sizeof versions, HEADER_WRITE_VERSION))
        copy.error = duplicate(copy.store->error);
    return database_close_derived(&copy, &trace->database);
}
