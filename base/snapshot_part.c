#include "base/snapshot_part.h"

#include <string.h>

#include "base/driver.h"

enum { LARGEST_ELEMENT = 16 };

static CUDA_MEMCPY3D rows_of(const struct snapshot_part *part, uint64_t offset, size_t size)
{
    uint64_t row = offset / part->width;
    return (CUDA_MEMCPY3D){.srcY = row % part->height,
                           .srcZ = row / part->height,
                           .srcMemoryType = CU_MEMORYTYPE_ARRAY,
                           .srcArray = (CUarray)part->handle,
                           .dstMemoryType = CU_MEMORYTYPE_HOST,
                           .dstPitch = part->width,
                           .dstHeight = size / part->width,
                           .WidthInBytes = part->width,
                           .Height = size / part->width,
                           .Depth = 1};
}

// The size of an element is the largest with which the driver copies a row's last one, whatever the
// format.
static int open_array(struct snapshot_part *part)
{
    CUDA_ARRAY3D_DESCRIPTOR shape;
    int result = driver.cuArray3DGetDescriptor(&shape, (CUarray)part->handle);
    if (result)
        return result;
    part->height = larger(shape.Height, 1);
    for (size_t element = LARGEST_ELEMENT; element; element /= 2) {
        char bytes[LARGEST_ELEMENT];
        part->width = element;
        CUDA_MEMCPY3D copy = rows_of(part, 0, element);
        copy.srcXInBytes = (shape.Width - 1) * element;
        copy.dstHost = bytes;
        result = driver.cuMemcpy3D(&copy);
        if (!result)
            break;
    }
    part->width *= shape.Width;
    part->size = part->width * part->height * larger(shape.Depth, 1);
    return result;
}

int snapshot_part_open(struct snapshot_part *part)
{
    CUdeviceptr *address = (CUdeviceptr *)&part->address;
    if (part->kind == PART_ARRAY)
        return open_array(part);
    if (part->kind == PART_MODULE_VARIABLE)
        return driver.cuModuleGetGlobal(address, &part->size, (CUmodule)part->handle, part->name);
    if (part->kind == PART_LIBRARY_VARIABLE)
        return driver.cuLibraryGetGlobal(address, &part->size, (CUlibrary)part->handle, part->name);
    return CUDA_SUCCESS;
}

// That of an array has whole rows of one layer.
uint64_t snapshot_part_piece(const struct snapshot_part *part, uint64_t offset)
{
    uint64_t layer = part->width * part->height;
    if (part->kind != PART_ARRAY || offset >= part->size)
        return smaller(part->size - offset, LARGEST_PIECE);
    return smaller(layer - offset % layer, round_down(LARGEST_PIECE, part->width));
}

int snapshot_part_read(const struct snapshot_part *part, uint64_t offset, void *bytes, size_t size)
{
    if (part->kind != PART_ARRAY)
        return driver.cuMemcpy((uintptr_t)bytes, part->address + offset, size);
    CUDA_MEMCPY3D copy = rows_of(part, offset, size);
    copy.dstHost = bytes;
    return driver.cuMemcpy3D(&copy);
}

int snapshot_part_write(const struct snapshot_part *part, uint64_t offset, const void *bytes,
                        size_t size)
{
    if (part->kind != PART_ARRAY)
        return driver.cuMemcpy(part->address + offset, (uintptr_t)bytes, size);
    CUDA_MEMCPY3D rows = rows_of(part, offset, size);
    return driver.cuMemcpy3D(&(CUDA_MEMCPY3D){.srcMemoryType = CU_MEMORYTYPE_HOST,
                                              .srcHost = bytes,
                                              .srcPitch = rows.dstPitch,
                                              .srcHeight = rows.Height,
                                              .dstY = rows.srcY,
                                              .dstZ = rows.srcZ,
                                              .dstMemoryType = CU_MEMORYTYPE_ARRAY,
                                              .dstArray = rows.srcArray,
                                              .WidthInBytes = rows.WidthInBytes,
                                              .Height = rows.Height,
                                              .Depth = 1});
}

bool bytes_are_zeros(const void *bytes, size_t size)
{
    const char *start = bytes;
    return !size || (!*start && memcmp(start, start + 1, size - 1) == 0);
}
