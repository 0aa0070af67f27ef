// Builds a call's parameter struct from its recorded arguments, by the API tables.
#pragma once

#include "analysis/model/devices.h"
#include "base/vector.h"
#include "schema/api/value.h"

// How recorded values become this process's.
struct translator {
    uint64_t (*address)(void *context, uint64_t recorded);
    uint64_t (*handle)(void *context, enum object_kind kind, uint64_t recorded);
    void (*parameter)(void *context, void *bytes, size_t size); // may change a kernel parameter
    void (*bind)(void *context, enum object_kind kind, uint64_t recorded, uint64_t actual);
    void (*callback)(void *); // stands in for every host function
    void *context;
    const struct device_map *devices; // or NULL, to keep the ordinals
};

// Holds what encoded structs point at. A zeroed one is ready for use.
struct encoder {
    VECTOR(char *) buffers;
    size_t used;
    size_t capacity;
    const struct api_type *unreadable; // set when a value is none of its type's
};

// The result lasts until the next encoder_reset().
void *encode_call(struct encoder *encoder, const struct translator *translator,
                  const struct api *api, const cJSON *arguments);
void encoder_reset(struct encoder *encoder);
void encoder_free(struct encoder *encoder);

// After a call has succeeded, pairs each recorded handle among its outputs with the actual one.
void encode_bind_outputs(const struct translator *translator, const struct api *api,
                         const cJSON *arguments, const void *parameters);
