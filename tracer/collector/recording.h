// What the collector keeps for a whole recording, whichever process a record comes from.
#pragma once

#include "tracer/collector/frames.h"

struct recording {
    struct writer *writer;
    int64_t start;
    uint64_t max_size; // less the room of the side file, or 0
    bool has_window;
    bool drops_data;
    bool complete;
    bool has_job;
    struct frame_store frames;
    struct map kernels;      // a key to an id
    struct map declarations; // a kernel's id to those of its parameters
    struct map unknown_apis; // a hash of the name to a struct api *
    struct map derived_apis; // by their base, or by the name of their collective
    struct interned *interned;
};

void recording_begin(struct recording *recording, struct writer *writer, uint64_t max_size);
void recording_free(struct recording *recording);

// Notes that calls are missing from the trace, and why.
void recording_lose(struct recording *recording, int64_t process, const char *reason);

// The first id counts. NULL is none.
void recording_name_job(struct recording *recording, const char *id);

// Applies --max-size. Returns false when nothing more can be written.
bool recording_has_room(struct recording *recording);

// The size of the trace past which it gets no more data, under --max-size.
uint64_t recording_data_limit(const struct recording *recording);

// The id of a call's arguments. Equal ones are stored once, as long as they recur soon enough.
int64_t recording_arguments(struct recording *recording, const struct call *call,
                            struct bytes entry, struct bytes segments);

// Makes later calls store their arguments anew, so that the earlier ones can be dropped.
struct epoch recording_begin_epoch(struct recording *recording);

// Returns the kernel's id, which is the same for the same key.
int64_t recording_add_kernel(struct recording *recording, uint64_t key, const char *symbol);
const struct api *recording_unknown_api(struct recording *recording, const char *symbol,
                                        enum api_domain domain);
const struct api *recording_api_of_nccl(struct recording *recording, const struct api *base);
const struct api *recording_api_of_collective(struct recording *recording,
                                              enum collective_kind kind);
