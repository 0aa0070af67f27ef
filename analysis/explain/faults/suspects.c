#include "analysis/explain/faults/suspects.h"

#include <string.h>

#include "base/numbers.h"

enum { MOST_BASES = 64, STRIDES_TRIED = 4096, LARGEST_ELEMENT = 16 };
#define LONGEST_REACH (4 * GIB) // from a bad pointer

// The order of suspects, above their distance or age.
enum standing { BY_POINTER, BY_EXACT_INDEX, BY_ROW_INDEX, BY_LOOSE_INDEX, BY_INTEGER, BY_ANY };

struct launch_view {
    struct trace *trace;
    const struct work *work;
    const struct sighting *sighting;
    operand_list operands;
    operand_list bases; // those that are live, and the good pointers that the thread read
    suspect_list suspects;
};

int64_t suspect_signed(const struct suspect *suspect)
{
    unsigned spare = 64 - 8 * suspect->width;
    return (int64_t)(suspect->value << spare) >> spare;
}

static uint64_t word_of(const struct load *load, unsigned offset, unsigned width)
{
    uint64_t word = 0;
    memcpy(&word, load->bytes + offset, width);
    return word;
}

static void add_base(struct launch_view *view, uint64_t pointer, uint64_t near)
{
    EACH (base, &view->bases) {
        if (base->pointer == pointer)
            return;
    }
    if (view->bases.count >= MOST_BASES + view->operands.count ||
        !memory_is_near(memory_of(view->trace, view->work->at.process), near))
        return;
    struct buffer buffer = buffer_at(view->trace, view->work, near);
    if (buffer.live)
        PUSH(&view->bases,
             (struct operand){.pointer = pointer ? pointer : buffer.start, .buffer = buffer});
}

static struct launch_view begin(struct trace *trace, const struct work *work,
                                const struct sighting *sighting)
{
    struct launch_view view = {trace, work, sighting, .operands = buffers_of_work(trace, work)};
    EACH (operand, &view.operands) {
        if (operand->buffer.live)
            PUSH(&view.bases, *operand);
    }
    EACH (load, &sighting->loads) {
        for (unsigned at = 0; load->own && at + sizeof(uint64_t) <= load->size;
             at += sizeof(uint64_t)) {
            uint64_t pointer = sighting_recorded(sighting, word_of(load, at, sizeof(uint64_t)));
            add_base(&view, pointer, pointer);
        }
    }
    pointer_list globals = {0};
    accesses_add_globals(trace, &work->source, &work->at, &globals);
    EACH (global, &globals)
        add_base(&view, global->value, global->value);
    free(globals.items);
    return view;
}

static void end(struct launch_view *view)
{
    free(view->operands.items);
    free(view->bases.items);
}

static int64_t offset_from(const struct launch_view *view, uint64_t pointer)
{
    const struct sighting *sighting = view->sighting;
    return (int64_t)(sighting_actual(sighting, sighting->access.address) -
                     sighting_actual(sighting, pointer));
}

static void add(struct launch_view *view, struct suspect suspect, enum standing standing, bool own,
                uint64_t order)
{
    suspect.rank = (uint64_t)!suspect.conclusive << 63 | (uint64_t)standing << 56 |
                   (uint64_t)!own << 55 | (uint64_t)!!suspect.address << 54 |
                   smaller(order, UINT32_MAX);
    suspect.own = own;
    PUSH(&view->suspects, suspect);
}

static void consider_pointer(struct launch_view *view, struct suspect suspect, bool declared,
                             bool own)
{
    const struct access *access = &view->sighting->access;
    uint64_t pointer =
        suspect.address ? sighting_recorded(view->sighting, suspect.value) : suspect.value;
    uint64_t distance = offset_from(view, pointer);
    // An empty array is often null, and its last element lies just below.
    distance = declared && !pointer && -distance < NEAR_NULL ? -distance : distance;
    if (distance >= LONGEST_REACH)
        return;
    struct buffer buffer = buffer_at(view->trace, view->work, pointer);
    bool is_good = (buffer.size && object_is_live(&buffer.allocation, view->work->at.id)) ||
                   memory_ends_at(view->trace, &view->work->at, pointer);
    // A small number may be anything, unless the kernel declares it a pointer.
    bool is_plain = pointer >= LONGEST_REACH ? distance < larger(buffer.size, MIB)
                                             : pointer && !distance && own;
    if (access->misaligned
            ? !is_good || !buffer_holds(&buffer, access->address) || distance % access->size
            : is_good || (!suspect.address && !declared && !is_plain))
        return;
    suspect.role = SUSPECT_POINTER;
    suspect.conclusive = declared || is_plain;
    add(view, suspect, BY_POINTER, own, pointer ? distance : 0);
}

// Finds the row that makes an index give an offset, of which a buffer holds a whole number.
static enum standing fit_index(struct suspect *suspect, int64_t index, int64_t offset,
                               uint64_t room)
{
    if (index >= -1 && index <= 1 && (index >= 0 || suspect->width < sizeof(uint32_t)))
        return BY_ANY;
    int64_t stride = offset == INT64_MIN ? 0 : offset / index + (index < 0 && offset % index);
    int64_t rest =
        stride > 0 ? (int64_t)((uint64_t)offset - (uint64_t)stride * (uint64_t)index) : -1;
    if (rest < 0)
        return BY_ANY;
    bool is_out = index < 0 || product(index, stride) >= room;
    bool is_round = !rest && !(stride & (stride - 1));
    suspect->stride = stride;
    if (is_out && is_round && (stride <= LARGEST_ELEMENT || !suspect->address))
        return BY_EXACT_INDEX;
    for (int i = 0; is_out && i < STRIDES_TRIED && stride > 0 && rest < stride; i++) {
        suspect->stride = stride;
        if (room % stride == 0)
            return BY_ROW_INDEX;
        stride += index < 0 ? 1 : -1;
        rest += index < 0 ? -index : index;
    }
    bool fits =
        is_out && suspect->stride <= room && (uint64_t)offset - suspect->stride * index < room;
    suspect->stride = 0;
    return fits ? BY_LOOSE_INDEX : BY_ANY;
}

static bool consider_index(struct launch_view *view, struct suspect suspect, bool own, uint64_t age)
{
    const struct operand *home = operands_find(&view->bases, view->sighting->access.home);
    const int64_t readings[] = {suspect_signed(&suspect), (int64_t)suspect.value};
    enum standing best = BY_ANY;
    struct suspect fitted = suspect;
    EACH (base, &view->bases) {
        uint64_t room = base->buffer.start + base->buffer.size - base->pointer;
        for (size_t i = 0; i < LENGTH(readings); i++) {
            enum standing standing =
                fit_index(&suspect, readings[i], offset_from(view, base->pointer), room);
            if (standing > best || standing == BY_ANY || (standing == best && base != home))
                continue;
            best = standing;
            fitted = suspect;
            // An inexact sum fits a neighbour as well, so only the instruction's own buffer is
            // named.
            bool is_known =
                standing == BY_EXACT_INDEX || base == home || (!home && standing == BY_ROW_INDEX);
            fitted.base = is_known ? base->buffer : (struct buffer){0};
            fitted.limit = is_known && suspect.stride ? room / suspect.stride : 0;
            fitted.type = fitted.type ? fitted.type : element_type_of_integer(suspect.width, !i);
        }
    }
    // A launch that runs off a buffer's end comes to any count that it was given, so a match must
    // be far from the buffer to be conclusive.
    fitted.role = SUSPECT_INDEX;
    fitted.conclusive = best == BY_EXACT_INDEX && own &&
                        (suspect_signed(&fitted) < 0 || fitted.value > 2 * fitted.limit + MIB);
    bool found = best != BY_ANY && (suspect.address || fitted.conclusive);
    if (found)
        add(view, fitted, best, own, age);
    return found;
}

// Whether a value could have taken an access of this size out of its memory.
static bool is_large(const struct launch_view *view, uint64_t value)
{
    const struct sighting *sighting = view->sighting;
    const struct access *access = &sighting->access;
    const struct operand *home = operands_find(&view->bases, access->home);
    if (!access->size || access->misaligned)
        return !access->size;
    uint64_t room = access->space != ACCESS_GLOBAL ? KIB : home ? home->buffer.size : MIB;
    return product(value, access->size) >= room;
}

static void consider_element(struct launch_view *view, struct suspect suspect,
                             const struct load *load)
{
    const struct access *access = &view->sighting->access;
    uint64_t age = (load - view->sighting->loads.items) * 256 +
                   (63 ^ (63 - __builtin_clzll(suspect.value | 1)));
    bool is_integer = !suspect.type || suspect.type->class <= ELEMENT_UNSIGNED;
    bool is_global = access->size && access->space == ACCESS_GLOBAL;
    if (is_global && suspect.width == sizeof(uint64_t) && is_integer)
        consider_pointer(view, suspect, false, load->own);
    if (is_global && access_is_near_null(access))
        return;
    if (is_global && !access->misaligned && is_integer &&
        consider_index(view, suspect, load->own, age))
        return;
    suspect.role = SUSPECT_INPUT;
    if (load->own && (is_integer || !access->size) && is_large(view, suspect.value))
        add(view, suspect, is_integer ? BY_INTEGER : BY_ANY, true, age);
}

static void consider_load(struct launch_view *view, const struct load *load)
{
    const struct operand *holder = operands_find(&view->operands, load->address);
    const struct element_type *type = holder ? holder->type : NULL;
    type = type && type->size <= smaller(load->size, sizeof(uint64_t)) ? type : NULL;
    // A load of unknown type may be of one value or of several.
    unsigned widest = type ? type->size : smaller(load->size, sizeof(uint64_t));
    unsigned narrowest = type ? type->size : smaller(load->size, sizeof(uint32_t));
    for (unsigned width = widest; width && width >= narrowest; width /= 2) {
        for (unsigned at = 0; at + width <= load->size; at += width)
            consider_element(view,
                             (struct suspect){.address = load->address + at,
                                              .width = width,
                                              .value = word_of(load, at, width),
                                              .type = type},
                             load);
    }
}

static size_t count_null_loads(const struct launch_view *view)
{
    size_t count = 0;
    EACH (load, &view->sighting->loads) {
        for (struct scanner scan = scan_between(load->bytes, load->size, 0, 0);
             load->own && scanner_next(&scan);)
            count++;
    }
    return count;
}

static void consider_parameters(struct launch_view *view)
{
    const struct work *work = view->work;
    pointer_list pointers = accesses_of_parameters(view->trace, &work->source, &work->at);
    // Null also marks an unused parameter, so it is blamed only if it is the one null at hand.
    size_t nulls = count_null_loads(view);
    EACH (pointer, &pointers)
        nulls += !pointer->value;
    EACH (pointer, &pointers) {
        bool declared =
            pointer->value
                ? pointer->certain
                : nulls == 1 && (pointer->certain || access_is_near_null(&view->sighting->access));
        consider_pointer(view,
                         (struct suspect){.parameter = pointer->parameter,
                                          .width = sizeof(uint64_t),
                                          .value = pointer->value},
                         declared, true);
    }
    free(pointers.items);
    struct roles roles;
    trace_roles(view->trace, &work->source, &roles);
    const cJSON *parameter;
    for (int i = 0;
         !view->sighting->access.misaligned &&
         (parameter = launch_parameter(trace_arguments(view->trace, &work->source), &roles, i));
         i++) {
        struct suspect suspect = {.parameter = i, .width = value_byte_count(parameter)};
        value_read_bytes(parameter, &suspect.value, sizeof suspect.value);
        if (suspect.width == sizeof(uint32_t) || suspect.width == sizeof(uint64_t))
            consider_index(view, suspect, true, i);
    }
}

static int compare_ranks(const void *left, const void *right)
{
    const struct suspect *a = left;
    const struct suspect *b = right;
    return a->rank != b->rank ? compare_addresses(&a->rank, &b->rank)
                              : compare_addresses(&b->value, &a->value);
}

suspect_list suspects_find(struct trace *trace, const struct work *work,
                           const struct sighting *sighting)
{
    struct launch_view view = begin(trace, work, sighting);
    if (sighting->access.size && sighting->access.space == ACCESS_GLOBAL)
        consider_parameters(&view);
    EACH (load, &sighting->loads)
        consider_load(&view, load);
    end(&view);
    if (view.suspects.items)
        qsort(view.suspects.items, view.suspects.count, sizeof(struct suspect), compare_ranks);
    return view.suspects;
}

static void check_wrap(struct position *position, int64_t offset, unsigned access_size)
{
    const int64_t turn = (int64_t)1 << 32;
    const struct element_type *type = position->buffer.block.type;
    for (int64_t size = type ? type->size : access_size; size && !position->wrapped; size /= 2) {
        int64_t index = offset / size;
        // Past the largest int, with room for it or just past; or just below an unsigned zero.
        bool overflowed = index < 0 && index >= -turn / 2 &&
                          ((uint64_t)((index + turn) * size) < position->buffer.size ||
                           index < -turn / 2 + turn / 64);
        bool underflowed = index < turn && index > turn - (int64_t)(64 * KIB);
        position->wrapped = overflowed || underflowed;
        position->became = index;
        position->meant = overflowed ? index + turn : index - turn;
    }
}

static uint64_t distance_to(const struct position *position)
{
    // An access runs past an end far more often than before a start.
    uint64_t distance = buffer_distance(&position->buffer, position->offset);
    return position->offset < 0 ? sum(product(distance, 2), 4 * MIB) : distance;
}

struct position position_find(struct trace *trace, const struct work *work,
                              const struct sighting *sighting, const struct buffer *base)
{
    struct launch_view view = begin(trace, work, sighting);
    const struct operand *home = operands_find(&view.bases, sighting->access.home);
    base = base && base->size ? base : home ? &home->buffer : NULL;
    struct position best = {0};
    EACH (each, &view.bases) {
        struct position position = {.buffer = each->buffer,
                                    .offset = offset_from(&view, each->buffer.start),
                                    .certain = base != NULL};
        check_wrap(&position, offset_from(&view, each->pointer), sighting->access.size);
        bool fits = position.wrapped && (uint64_t)position.meant < position.buffer.size;
        bool best_fits = best.wrapped && (uint64_t)best.meant < best.buffer.size;
        if (base ? each->buffer.start == base->start && !best.wrapped
                 : !best.buffer.size || fits > best_fits ||
                       (fits == best_fits && distance_to(&position) < distance_to(&best)))
            best = position;
    }
    end(&view);
    return best;
}

struct suspect suspect_follow(const struct suspect *stored, const struct sighting *sighting)
{
    // These turn up everywhere.
    if (stored->value <= 1)
        return (struct suspect){0};
    EACH (load, &sighting->loads) {
        for (unsigned width = smaller(load->size, sizeof(uint64_t));
             load->own && width >= smaller(stored->width, sizeof(uint32_t)); width /= 2) {
            for (unsigned at = 0; at + width <= load->size; at += width) {
                struct suspect read = {.role = stored->role,
                                       .address = load->address + at,
                                       .width = width,
                                       .value = word_of(load, at, width)};
                if (read.value == stored->value || suspect_signed(&read) == suspect_signed(stored))
                    return read;
            }
        }
    }
    return (struct suspect){0};
}
