// Arrays, textures and surfaces.
#include <driver_types.h>

#include "analysis/explain/inquiry.h"

#define VOLUME "%" PRIu64 " x %" PRIu64 " x %" PRIu64

static bool check_extent(struct inquiry *inquiry, const char *name, uint64_t value,
                         CUdevice_attribute attribute)
{
    uint64_t limit = device_limit(inquiry, attribute);
    return limit && value > limit &&
           conclude(inquiry, "texture-too-large",
                    "%s is %" PRIu64 " elements, and the device allows %" PRIu64 ".", name, value,
                    limit);
}

// Compressed and video formats may have three.
static bool check_channels(struct inquiry *inquiry, const char *format, uint64_t channels)
{
    return format_size(format, 1) && channels != 1 && channels != 2 && channels != 4 &&
           conclude(inquiry, "texture-format",
                    "The format has %" PRIu64 " channels, and must have 1, 2 or 4.", channels) &&
           advise(inquiry, "pad three channels to four");
}

// A 3D array may keep to either of two sets of limits.
static bool check_volume(struct inquiry *inquiry, const uint64_t extent[3])
{
    uint64_t usual[3];
    uint64_t alternate[3];
    bool fits_usual = true;
    bool fits_alternate = true;
    for (int i = 0; i < 3; i++) {
        usual[i] = device_limit(inquiry, CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE3D_WIDTH + i);
        alternate[i] =
            device_limit(inquiry, CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE3D_WIDTH_ALTERNATE + i);
        fits_usual &= !usual[i] || extent[i] <= usual[i];
        fits_alternate &= extent[i] <= alternate[i];
    }
    if (fits_usual || fits_alternate)
        return false;
    struct text *message = &inquiry->diagnosis->message;
    conclude(inquiry, "texture-too-large",
             "The array has " VOLUME " elements, and the device allows " VOLUME, extent[0],
             extent[1], extent[2], usual[0], usual[1], usual[2]);
    if (alternate[0])
        text_add(message, ", or " VOLUME, alternate[0], alternate[1], alternate[2]);
    text_add(message, ".");
    return true;
}

static bool check_new_array(struct inquiry *inquiry, const cJSON *shape)
{
    uint64_t width = value_number_at(shape, "Width");
    uint64_t height = value_number_at(shape, "Height");
    uint64_t depth = value_number_at(shape, "Depth");
    if (check_channels(inquiry, value_text_at(shape, "Format"),
                       value_number_at(shape, "NumChannels")))
        return true;
    if (!width)
        return conclude(inquiry, "allocation-empty", "The array's width is 0.");
    if (value_number_at(shape, "Flags") & (CUDA_ARRAY3D_LAYERED | CUDA_ARRAY3D_CUBEMAP))
        return false;
    if (depth)
        return check_volume(inquiry, (uint64_t[]){width, height, depth});
    return check_extent(inquiry, "The width", width,
                        height ? CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_WIDTH
                               : CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE1D_WIDTH) ||
           check_extent(inquiry, "The height", height,
                        CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_HEIGHT);
}

static bool check_pitched(struct inquiry *inquiry, const cJSON *memory, uint64_t element)
{
    uint64_t pitch = value_number_at(memory, "pitchInBytes");
    uint64_t width = value_number_at(memory, "width");
    uint64_t alignment = device_limit(inquiry, CU_DEVICE_ATTRIBUTE_TEXTURE_PITCH_ALIGNMENT);
    if (pitch < product(width, element))
        return conclude(inquiry, "pitch-below-width",
                        "pitchInBytes is %" PRIu64 ", less than the %" PRIu64 " bytes of a row.",
                        pitch, product(width, element));
    if (alignment && pitch % alignment) {
        conclude(inquiry, "texture-alignment",
                 "pitchInBytes is %" PRIu64
                 ", which is not a multiple of the device's texture pitch alignment, %" PRIu64
                 " bytes.",
                 pitch, alignment);
        return advise(inquiry, "allocate with cudaMallocPitch, and pass the pitch that it returns");
    }
    return check_extent(inquiry, "width", width,
                        CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_LINEAR_WIDTH) ||
           check_extent(inquiry, "height", value_number_at(memory, "height"),
                        CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_LINEAR_HEIGHT);
}

static bool check_texture_memory(struct inquiry *inquiry, const cJSON *memory)
{
    uint64_t address = value_number_at(memory, "devPtr");
    uint64_t channels = value_number_at(memory, "numChannels");
    uint64_t element = format_size(value_text_at(memory, "format"), channels);
    uint64_t alignment = device_limit(inquiry, CU_DEVICE_ATTRIBUTE_TEXTURE_ALIGNMENT);
    struct object object;
    if (check_channels(inquiry, value_text_at(memory, "format"), channels))
        return true;
    if (imports_may_hold(inquiry->trace, &inquiry->inner.call, address))
        return false;
    if (check_device_address(inquiry, "devPtr", address, &object))
        return true;
    bool pitched = value_at(memory, "pitchInBytes") != NULL;
    uint64_t size = pitched ? product(value_number_at(memory, "pitchInBytes"),
                                      value_number_at(memory, "height"))
                            : value_number_at(memory, "sizeInBytes");
    uint64_t offset = address - object.value;
    bool found =
        (alignment && address % alignment &&
         conclude(inquiry, "texture-alignment",
                  "devPtr is %" PRIu64 " bytes into its allocation, which is not a multiple of the "
                  "device's texture alignment, %" PRIu64 " bytes.",
                  offset, alignment)) ||
        (pitched ? check_pitched(inquiry, memory, element)
                 : check_extent(inquiry, "The size", size / larger(element, 1),
                                CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE1D_LINEAR_WIDTH)) ||
        (sum(offset, size) > object.size &&
         conclude(inquiry, "allocation-too-small",
                  "The texture covers %" PRIu64 " bytes of an allocation of %" PRIu64 " bytes.",
                  sum(offset, size), object.size));
    if (found)
        relate_memory(inquiry->diagnosis, inquiry->trace, &object, inquiry->inner.call.id);
    return found;
}

static bool check_surface(struct inquiry *inquiry)
{
    struct object array;
    struct subject creator;
    uint64_t handle = value_number_at(inquiry->inner.arguments, "pResDesc.res.array.hArray");
    if (!trace_handle(inquiry->trace, &inquiry->inner.call, OBJECT_ARRAY, handle, &array) ||
        !subject_creator(inquiry, &array, &creator) ||
        value_number_at(creator.arguments, "pAllocateArray.Flags") & CUDA_ARRAY3D_SURFACE_LDST)
        return false;
    relate(inquiry, array.created, "allocated");
    conclude(inquiry, "array-not-for-surfaces",
             "The array was not allocated for use as a surface.");
    return advise(inquiry, "allocate it with cudaArraySurfaceLoadStore");
}

bool explain_texture(struct inquiry *inquiry)
{
    const cJSON *arguments = inquiry->inner.arguments;
    if (inquiry->code == cudaErrorInvalidChannelDescriptor)
        return conclude(
            inquiry, "texture-format",
            "The channels must number 1, 2 or 4, and all have the same 8, 16 or 32 bits.");
    if (inquiry->code == cudaErrorInvalidFilterSetting ||
        inquiry->code == cudaErrorInvalidNormSetting)
        return conclude(inquiry, "texture-format",
                        "Linear filtering needs a texture that is read as floats, and only "
                        "integers of 8 or 16 bits can be read as normalized floats.");
    if (inner_is(inquiry, "cuArray*Create") &&
        cJSON_IsObject(value_at(arguments, "pAllocateArray")))
        return check_new_array(inquiry, value_at(arguments, "pAllocateArray"));
    if (inner_is(inquiry, "cuSurfObjectCreate"))
        return check_surface(inquiry);
    const cJSON *memory = value_at(arguments, "pResDesc.res.pitch2D");
    memory = memory ? memory : value_at(arguments, "pResDesc.res.linear");
    return inner_is(inquiry, "cuTexObjectCreate") && memory &&
           check_texture_memory(inquiry, memory);
}
