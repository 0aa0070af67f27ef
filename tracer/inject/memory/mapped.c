#include "tracer/inject/memory/mapped.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "schema/api/scanner.h"
#include "tracer/inject/peek.h"

static struct allocation *allocations; // sorted
static atomic_size_t count;
static size_t capacity;
static bool has_globals;
static pthread_rwlock_t lock = PTHREAD_RWLOCK_INITIALIZER;

void mapped_lock(void)
{
    pthread_rwlock_wrlock(&lock);
}

void mapped_unlock(void)
{
    pthread_rwlock_unlock(&lock);
}

size_t mapped_position(uint64_t address)
{
    size_t low = 0;
    for (size_t high = count; low < high;) {
        size_t middle = (low + high) / 2;
        if (allocations[middle].range.end <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

struct allocation *mapped_find(uint64_t address)
{
    size_t position = mapped_position(address);
    return position < count && allocations[position].range.start <= address &&
                   !allocations[position].is_leaving
               ? &allocations[position]
               : NULL;
}

struct allocation *mapped_next(size_t *position)
{
    while (*position < count && allocations[*position].is_leaving)
        ++*position;
    return *position < count ? &allocations[(*position)++] : NULL;
}

size_t allocation_part_count(const struct allocation *allocation)
{
    return (allocation->range.end - allocation->range.start - 1) / LARGEST_SHADOW + 1;
}

static void free_shadows(struct allocation *allocation)
{
    for (size_t i = 0; allocation->shadows && i < allocation_part_count(allocation); i++)
        shadow_free(allocation->shadows[i]);
    free((void *)allocation->shadows);
    allocation->shadows = NULL;
}

static void remove_at(size_t position)
{
    struct allocation *allocation = &allocations[position];
    free_shadows(allocation);
    free(allocation->uses);
    free(allocation->links);
    memmove(allocation, allocation + 1, (--count - position) * sizeof *allocation);
}

static void forget_after_fork(void)
{
    count = 0;
    pthread_rwlock_init(&lock, NULL);
}

static bool make_room(void)
{
    if (count < capacity)
        return true;
    if (!capacity)
        pthread_atfork(NULL, NULL, forget_after_fork);
    struct allocation *grown = realloc(allocations, (2 * capacity + 16) * sizeof *grown);
    if (grown) {
        allocations = grown;
        capacity = 2 * capacity + 16;
    }
    return grown != NULL;
}

void mapped_add(const struct allocation *allocation)
{
    struct extent range = allocation->range;
    mapped_lock();
    const struct allocation *known = mapped_find(range.start);
    bool is_known =
        known && allocation->is_global && known->is_global && known->range.end == range.end;
    size_t position = mapped_position(range.start);
    while (!is_known && position < count && allocations[position].range.start < range.end)
        remove_at(position);
    if (!is_known && range.start < range.end && make_room()) {
        struct allocation *slot = &allocations[position];
        memmove(slot + 1, slot, (count++ - position) * sizeof *slot);
        *slot = *allocation;
        has_globals |= allocation->is_global;
    }
    mapped_unlock();
}

static bool starts_in(size_t position, struct extent range)
{
    return position < count && allocations[position].range.start >= range.start &&
           allocations[position].range.start < range.end;
}

void mapped_begin_free(struct extent range)
{
    mapped_lock();
    for (size_t position = mapped_position(range.start); starts_in(position, range); position++)
        allocations[position].is_leaving = true;
    mapped_unlock();
}

void mapped_end_free(struct extent range, bool freed)
{
    mapped_lock();
    for (size_t position = mapped_position(range.start); starts_in(position, range);) {
        if (freed && allocations[position].is_leaving)
            remove_at(position);
        else
            allocations[position++].is_leaving = false;
    }
    mapped_unlock();
}

void mapped_end_context(uint64_t context)
{
    mapped_lock();
    for (size_t position = count; position-- > 0;) {
        if (allocations[position].context == context)
            remove_at(position);
    }
    mapped_unlock();
}

void mapped_forget_shadows(void)
{
    mapped_lock();
    for (size_t position = 0; position < count; position++)
        free_shadows(&allocations[position]);
    mapped_unlock();
}

bool mapped_any(void)
{
    return atomic_load_explicit(&count, memory_order_relaxed) > 0;
}

bool mapped_describe(uint64_t address, struct allocation *allocation)
{
    pthread_rwlock_rdlock(&lock);
    const struct allocation *found = mapped_find(address);
    *allocation = found ? *found : (struct allocation){0};
    mapped_unlock();
    return found != NULL;
}

void touches_add(struct traced_thread *thread, struct touches *touches, struct touch touch)
{
    for (const struct touch *known = touches->items; known < touches->items + touches->count;
         known++) {
        if (known->address == touch.address && known->size == touch.size &&
            known->writes == touch.writes)
            return;
    }
    if (touches->count < MOST_TOUCHES)
        touches->items[touches->count++] = touch;
    else
        channel_send_note(
            thread, RECORD_WARNING, 0,
            "a launch refers to more than 256 ranges of host memory; the rest are not recorded");
}

void mapped_add_touch(struct traced_thread *thread, struct touches *touches, struct touch touch)
{
    struct allocation allocation;
    if (!touch.size || !mapped_describe(touch.address, &allocation))
        return;
    // The host reads and changes what goes into managed memory, with no further call.
    touch.needs_shadow |= touch.writes && allocation.source == FROM_MANAGED;
    if (touch.writes || allocation.shadows || allocation.source == FROM_MANAGED)
        touches_add(thread, touches, touch);
}

struct touch allocation_touch(const struct allocation *allocation, uint64_t pointer)
{
    bool is_whole = allocation->range.end - allocation->range.start <= LARGEST_WHOLE;
    return (struct touch){is_whole ? allocation->range.start : pointer, 0, true, true};
}

static void scan(struct traced_thread *thread, uint64_t address, uint64_t size,
                 struct touches *found)
{
    if (size < sizeof address || size > sizeof thread->scratch ||
        !peek(thread->scratch, address, size))
        return;
    struct scanner scanner = scan_between(thread->scratch, size, allocations[0].range.start,
                                          allocations[count - 1].range.end - 1);
    while (scanner_next(&scanner)) {
        const struct allocation *allocation = mapped_find(scanner.word);
        if (allocation)
            touches_add(thread, found, allocation_touch(allocation, scanner.word));
    }
}

void mapped_find_in_parameters(struct traced_thread *thread, const struct kernel *kernel,
                               uint64_t parameters, uint64_t extra, struct touches *found)
{
    pthread_rwlock_rdlock(&lock);
    uint64_t address;
    uint64_t size;
    for (size_t i = 0; has_globals && kernel && i < count; i++) {
        if (allocations[i].is_global)
            touches_add(thread, found,
                        allocation_touch(&allocations[i], allocations[i].range.start));
    }
    if (count && extra && kernels_extra_buffer(extra, &address, &size))
        scan(thread, address, size, found);
    for (uint32_t i = 0; count && kernel && parameters && i < kernel->count; i++) {
        if (kernel->sizes[i] >= sizeof address &&
            peek(&address, parameters + i * sizeof address, sizeof address))
            scan(thread, address, kernel->sizes[i], found);
    }
    mapped_unlock();
}
