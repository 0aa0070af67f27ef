#include "tracer/collector/host_data.h"

int64_t host_data_add_chunk(struct recording *recording, struct digest hash, struct bytes bytes)
{
    bool kept = bytes.size && recording_has_room(recording) && !recording->drops_data;
    return writer_add_chunk(recording->writer, hash, kept ? bytes.data : NULL, bytes.size);
}

void host_data_add_payload(struct recording *recording, const struct payload *payload,
                           id_list *chunks, uint64_t pointerless)
{
    writer_add_payload(recording->writer, payload, chunks->items, chunks->count);
    chunks->count = 0;
    if (pointerless) {
        char *name = format_string(FACT_POINTERLESS, payload->digest.low);
        writer_add_fact(recording->writer, payload->call, name, pointerless);
        free(name);
    }
}
