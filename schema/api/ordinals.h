// The ordinals of devices among a call's arguments, by the API tables.
#pragma once

#include "schema/api/value.h"

enum { MOST_DEVICES = 64 };

// For a set of devices. A number that is no device's ordinal, such as CU_DEVICE_CPU, has no bit.
static inline uint64_t device_bit(int64_t ordinal)
{
    return ordinal >= 0 && ordinal < MOST_DEVICES ? (uint64_t)1 << ordinal : 0;
}

// Whether a field of `object`, which has that type, holds an ordinal or a list of them.
bool ordinals_in_field(const struct api_type *type, const struct api_field *field,
                       const cJSON *object);

// The set of devices that a call's inputs name.
uint64_t ordinals_named(const struct api *api, const cJSON *arguments);

// Takes the elements for a set of devices out of each list that has one element for each device.
void ordinals_remove(const struct api *api, cJSON *arguments, uint64_t devices);
