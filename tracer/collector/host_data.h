// Writes payloads and their chunks.
#pragma once

#include "tracer/collector/recording.h"

// Returns its id. The bytes are empty if they came before.
int64_t host_data_add_chunk(struct recording *recording, struct digest hash, struct bytes bytes);

// It empties the list. `pointerless` is for FACT_POINTERLESS, or 0.
void host_data_add_payload(struct recording *recording, const struct payload *payload,
                           id_list *chunks, uint64_t pointerless);
