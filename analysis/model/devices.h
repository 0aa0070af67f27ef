// The devices that a process used, and which of another machine's take their places.
#pragma once

#include "schema/api/ordinals.h"
#include "schema/trace/trace.h"

struct recorded_devices {
    int count;     // that the process could see, or 0 if the trace does not say
    uint64_t used; // those that it made a context or memory on, or else the first; by device_bit()
};

struct recorded_devices devices_recorded(struct trace *trace, int64_t process);

// The set of those that it could see, and did not use.
uint64_t devices_unused(struct recorded_devices recorded);
int devices_first_used(struct recorded_devices recorded);

struct present_devices {
    int count; // at most MOST_DEVICES
    char names[MOST_DEVICES][128];
};

struct device_map {
    struct recorded_devices recorded;
    uint64_t absent;        // unused devices that have no place here, and share a used one's
    int here[MOST_DEVICES]; // by recorded ordinal. One that did not exist gets one that does not
};

// Gives each used device a place of its own: by preference one with its name, and then one with its
// ordinal. Returns false if too few are present. The C export's choose_devices() does the same.
bool device_map_make(struct device_map *map, struct trace *trace, int64_t process,
                     const struct present_devices *present);

static inline int64_t device_here(const struct device_map *map, int64_t recorded)
{
    return device_bit(recorded) ? map->here[recorded] : recorded;
}

// The same for a set.
uint64_t devices_here(const struct device_map *map, uint64_t recorded);
