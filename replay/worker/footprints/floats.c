#include "replay/worker/footprints/floats.h"

#include "analysis/model/collectives.h"
#include "analysis/model/kernels.h"

#define COMPUTED_NAN32 0x7fffffffU
#define QUIET_NAN32 0x7fc00000U
#define QUIET_NAN64 0x7ff8000000000000U

static const struct element_type no_type;

const struct element_type *floats_type(struct floats *floats, const struct footprint *footprint,
                                       const struct use *use)
{
    const struct element_type *type = tracker_type(footprint->tracker, use->buffer);
    struct collective collective;
    // Integers may be the bytes of anything.
    if (!type && collective_of(footprint->worker->trace, &footprint->work.source, &collective)) {
        type = element_type_find(collective_type_name(collective.type));
        return type_has_nans(type) ? type : NULL;
    }
    if (type || !use->is_alone)
        return type;
    int64_t kernel = footprint->work.source.kernel;
    uint64_t key = (uint64_t)kernel << 16 | use->parameter;
    type = map_get_pointer(&floats->declared, key);
    if (!type) {
        type =
            kernel_target_type(trace_kernel_name(footprint->worker->trace, kernel), use->parameter);
        type = type ? type : &no_type;
        map_set_pointer(&floats->declared, key, (void *)type);
    }
    return type == &no_type ? NULL : type;
}

bool type_has_nans(const struct element_type *type)
{
    return type && type->class >= ELEMENT_FLOAT && type->specials != SPECIALS_FNUZ;
}

struct scan floats_scan_of(const struct tracked *buffer, struct span span,
                           const struct element_type *type)
{
    if (type->class == ELEMENT_COMPLEX)
        type = element_type_find(type->size == 2 * sizeof(float) ? "float" : "double");
    uint64_t start = round_up(span.start + buffer->shift, type->size);
    uint64_t infinity = (((uint64_t)1 << type->exponent_bits) - 1) << type->fraction_bits;
    bool is_ieee = type->specials == SPECIALS_IEEE;
    return (struct scan){
        .address = start,
        .count = span_size((struct span){start, span.end + buffer->shift}) / type->size,
        .width = type->size,
        .has_infinity = is_ieee,
        .highest = is_ieee ? infinity : infinity + ((uint64_t)1 << type->fraction_bits) - 2};
}

struct span floats_odd_span(const struct tracked *buffer, const struct scan *scan, enum oddity kind)
{
    uint64_t start = scan->address - buffer->shift;
    return scan->odd[kind].count ? (struct span){start + ~scan->odd[kind].first * scan->width,
                                                 start + scan->odd[kind].end * scan->width}
                                 : (struct span){0};
}

const struct element_type *floats_guess(struct footprint *footprint, const struct tracked *buffer,
                                        struct span span, unsigned traits, bool is_computed)
{
    const struct element_type *types[2];
    struct scan scans[LENGTH(types)];
    size_t count = 0;
    if (traits & TRAIT_FLOAT64)
        types[count++] = element_type_find("double");
    if (traits & TRAIT_FLOAT32)
        types[count++] = element_type_find("float");
    for (size_t i = 0; i < count; i++) {
        bool is_wide = types[i]->size == sizeof(double);
        scans[i] = floats_scan_of(buffer, span, types[i]);
        scans[i].quiet = is_wide ? QUIET_NAN64 : QUIET_NAN32;
        scans[i].computed = is_computed && !is_wide ? COMPUTED_NAN32 : scans[i].quiet;
        scans[i].lowest = (uint64_t)1 << types[i]->fraction_bits;
    }
    if (!tracked_is_solid(buffer) || !probe_scan(footprint->probe, scans, count))
        return NULL;
    for (size_t i = 0; i < count; i++) {
        if (scans[i].odd[ODD_NAN].count && !scans[i].is_unlike_floats)
            return types[i];
    }
    return NULL;
}
