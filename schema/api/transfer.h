// One form for every copy and memset, whatever its API, variant and number of dimensions.
#pragma once

#include "schema/api/native.h"

// Where the call says that a side lies. Only the address tells where it really does.
enum space { SPACE_NONE, SPACE_HOST, SPACE_DEVICE, SPACE_ANY, SPACE_ARRAY, SPACE_SYMBOL };

// `depth` slices of `height` rows of `width` bytes.
struct region {
    uint64_t address;
    uint64_t width, height, depth;
    uint64_t pitch, slice_pitch;
};

struct transfer_side {
    enum space space;
    uint64_t base;          // the address, array or symbol as it was passed
    const char *path;       // the argument that holds `base`
    const char *pitch_path; // NULL for a one-dimensional call
    uint64_t x, y, z, rows;
    struct region region; // with the offsets applied
};

struct transfer {
    struct transfer_side dst, src; // a memset has no source
    const char *width_path;
    uint64_t element;
    bool bad_direction;
};

// Returns false if the roles are not those of a copy or a memset.
bool transfer_describe(struct transfer *transfer, const struct roles *roles);

// "host to device" and so on, as the call declares it.
const char *transfer_direction(const struct transfer *transfer);

// Whether it leaves its direction to the addresses, as cudaMemcpyDefault and cuMemcpy do.
bool transfer_is_by_address(const struct transfer *transfer);

bool side_is_linear(const struct transfer_side *side);

struct region region_of(uint64_t address, uint64_t size);
uint64_t region_bytes(const struct region *region);
uint64_t region_span(const struct region *region); // from its first byte to its last

// The address of the byte at `offset` among the packed rows, and how many follow it unbroken.
uint64_t region_locate(const struct region *region, uint64_t offset, uint64_t *run);
