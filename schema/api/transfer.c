#include "schema/api/transfer.h"

#include <cuda.h>
#include <driver_types.h>

#include "base/numbers.h"

static enum space declared_space(const struct roles *roles, bool source)
{
    switch (roles_get(roles, ROLE_DIRECTION, cudaMemcpyDefault)) {
    case cudaMemcpyHostToHost:
        return SPACE_HOST;
    case cudaMemcpyHostToDevice:
        return source ? SPACE_HOST : SPACE_DEVICE;
    case cudaMemcpyDeviceToHost:
        return source ? SPACE_DEVICE : SPACE_HOST;
    case cudaMemcpyDeviceToDevice:
        return SPACE_DEVICE;
    default:
        return SPACE_ANY;
    }
}

static struct transfer_side describe_side(const struct roles *roles, bool source, uint64_t width)
{
    size_t shift = source ? ROLE_SRC - ROLE_DST : 0;
    const uint64_t *value = roles->value + shift;
    const char *const *path = roles->path + shift;
    const enum space spaces[] = {[ROLE_DST] = declared_space(roles, source),
                                 [ROLE_DST_HOST] = SPACE_HOST,
                                 [ROLE_DST_DEVICE] = SPACE_DEVICE,
                                 [ROLE_DST_ARRAY] = SPACE_ARRAY,
                                 [ROLE_DST_SYMBOL] = SPACE_SYMBOL};
    struct transfer_side side = {.pitch_path = path[ROLE_DST_PITCH],
                                 .x = value[ROLE_DST_X],
                                 .y = value[ROLE_DST_Y],
                                 .z = value[ROLE_DST_Z],
                                 .rows = value[ROLE_DST_ROWS]};
    for (enum role role = ROLE_DST; role <= ROLE_DST_SYMBOL; role++) {
        if (path[role] && (!side.path || value[role])) {
            side.space = spaces[role];
            side.base = value[role];
            side.path = path[role];
        }
    }
    if (value[ROLE_DST_TYPE] == CU_MEMORYTYPE_UNIFIED)
        side.space = SPACE_ANY;
    struct region *region = &side.region;
    region->width = width;
    region->height = roles_get(roles, ROLE_HEIGHT, 1);
    region->depth = roles_get(roles, ROLE_DEPTH, 1);
    region->pitch = side.pitch_path ? value[ROLE_DST_PITCH] : width;
    region->slice_pitch = product(region->pitch, side.rows ? side.rows : region->height);
    uint64_t offset = sum(product(side.z, region->slice_pitch), product(side.y, region->pitch));
    region->address = sum(side.base, sum(offset, side.x));
    return side;
}

bool transfer_describe(struct transfer *transfer, const struct roles *roles)
{
    transfer->element = roles_get(roles, ROLE_ELEMENT, 1);
    transfer->width_path = roles->path[ROLE_WIDTH];
    transfer->bad_direction = roles->value[ROLE_DIRECTION] > cudaMemcpyDefault;
    uint64_t width = product(roles->value[ROLE_WIDTH], transfer->element);
    transfer->dst = describe_side(roles, false, width);
    transfer->src = describe_side(roles, true, width);
    return transfer->width_path && transfer->dst.path;
}

bool transfer_is_by_address(const struct transfer *transfer)
{
    return transfer->src.space != SPACE_NONE &&
           (transfer->src.space == SPACE_ANY || transfer->dst.space == SPACE_ANY);
}

const char *transfer_direction(const struct transfer *transfer)
{
    static const char *const names[2][2] = {{"device to device", "device to host"},
                                            {"host to device", "host to host"}};
    if (transfer->src.space == SPACE_NONE)
        return "memset";
    if (transfer_is_by_address(transfer))
        return "by address";
    return names[transfer->src.space == SPACE_HOST][transfer->dst.space == SPACE_HOST];
}

bool side_is_linear(const struct transfer_side *side)
{
    return side->space == SPACE_HOST || side->space == SPACE_DEVICE || side->space == SPACE_ANY;
}

struct region region_of(uint64_t address, uint64_t size)
{
    return (struct region){address, size, 1, 1, size, size};
}

uint64_t region_bytes(const struct region *region)
{
    return product(region->width, product(region->height, region->depth));
}

uint64_t region_span(const struct region *region)
{
    if (!region_bytes(region))
        return 0;
    return sum(sum(product(region->depth - 1, region->slice_pitch),
                   product(region->height - 1, region->pitch)),
               region->width);
}

uint64_t region_locate(const struct region *region, uint64_t offset, uint64_t *run)
{
    bool packed_rows = region->height == 1 || region->pitch == region->width;
    if (packed_rows && region_span(region) == region_bytes(region)) {
        *run = region_bytes(region) - offset;
        return region->address + offset;
    }
    uint64_t row = offset / region->width;
    uint64_t column = offset % region->width;
    *run = region->width - column;
    return region->address + row / region->height * region->slice_pitch +
           row % region->height * region->pitch + column;
}
