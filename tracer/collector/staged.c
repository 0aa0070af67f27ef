#include "tracer/collector/staged.h"

#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tracer/collector/host_data.h"

#define BYTES_PER_TURN (2 * MIB)

struct slot {
    struct record_staged record;
    struct payload payload; // so far
    id_list chunks;
};

void staged_add_area(struct staged *staged, int file)
{
    struct stat status = {0};
    fstat(file, &status);
    char *data = mmap(NULL, status.st_size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    PUSH(&staged->areas, (struct bytes){data, data == MAP_FAILED ? 0 : status.st_size});
    if (file >= 0)
        close(file);
}

bool staged_expect(struct staged *staged, struct record_staged record, int64_t call)
{
    if (!record.area || record.area >= staged->areas.count || record.role > PAYLOAD_READBACK ||
        staged->areas.items[0].size < sizeof(struct marks) ||
        record.at_call_size > smaller(record.size, CHUNK_SIZE) ||
        record.offset < sizeof(struct staging) ||
        sum(record.offset, sum(record.size, record.at_call_size)) >
            staged->areas.items[record.area].size)
        return false;
    PUSH(&staged->slots,
         (struct slot){record,
                       .payload = {.call = call, .role = record.role, .address = record.address}});
    return true;
}

bool staged_has_mark(const struct staged *staged, uint64_t token)
{
    return staged->areas.count && staged->areas.items[0].size >= sizeof(struct marks) &&
           mark_is_set((struct marks *)staged->areas.items[0].data, token);
}

static const char *data_of(const struct staged *staged, const struct slot *slot)
{
    return staged->areas.items[slot->record.area].data + slot->record.offset;
}

static void add_chunk(struct staged *staged, struct slot *slot, struct bytes bytes)
{
    struct digest hash = digest_bytes(bytes.data, bytes.size);
    if (slot->record.stored)
        PUSH(&slot->chunks, host_data_add_chunk(staged->recording, hash, bytes));
    digest_extend(&slot->payload.digest, hash);
    slot->payload.size += bytes.size;
}

static void end_payload(struct staged *staged, struct slot *slot, const char *data)
{
    uint64_t pointerless = 0;
    if (!slot->record.stored && slot->payload.size <= CHUNK_SIZE) {
        staged->scratch = staged->scratch ? staged->scratch : allocate(CHUNK_SIZE);
        pointerless =
            pointers_hash_without(staged->pointers, staged->scratch, data, slot->payload.size);
    }
    host_data_add_payload(staged->recording, &slot->payload, &slot->chunks, pointerless);
}

static void add_start_at_call(struct staged *staged, struct slot *slot, enum payload_role role)
{
    const char *start = data_of(staged, slot) + slot->record.size;
    slot->payload = (struct payload){slot->payload.call, role, .address = slot->record.address};
    add_chunk(staged, slot, (struct bytes){start, slot->record.at_call_size});
    end_payload(staged, slot, start);
}

// Returns whether the slot is done with.
static bool take_some(struct staged *staged, struct slot *slot, uint64_t *taken)
{
    const struct record_staged *record = &slot->record;
    const char *data = data_of(staged, slot);
    if (!staged_has_mark(staged, record->token))
        return false;
    while (slot->payload.size < record->size) {
        if (*taken >= BYTES_PER_TURN)
            return false;
        uint64_t size = smaller(CHUNK_SIZE, record->size - slot->payload.size);
        add_chunk(staged, slot, (struct bytes){data + slot->payload.size, size});
        *taken += size;
    }
    end_payload(staged, slot, data);
    if (memcmp(data, data + record->size, record->at_call_size) != 0)
        add_start_at_call(staged, slot, PAYLOAD_AT_CALL);
    free(slot->chunks.items);
    ((struct staging *)staged->areas.items[record->area].data)->released++;
    return true;
}

uint64_t staged_collect(struct staged *staged)
{
    uint64_t taken = 0;
    size_t kept = 0;
    EACH (slot, &staged->slots) {
        if (taken >= BYTES_PER_TURN || !take_some(staged, slot, &taken))
            staged->slots.items[kept++] = *slot;
    }
    staged->slots.count = kept;
    return taken;
}

// The GPU had faulted, or the process ended first. A replay that gets further needs a source.
static void add_unfinished(struct staged *staged, struct slot *slot)
{
    slot->chunks.count = 0;
    if (slot->record.at_call_size == slot->record.size) {
        add_start_at_call(staged, slot, PAYLOAD_UPLOAD);
        return;
    }
    slot->payload.size = slot->record.size;
    slot->payload.digest = (struct digest){0};
    host_data_add_payload(staged->recording, &slot->payload, &slot->chunks, 0);
    writer_add_warning(staged->recording->writer, staged->process,
                       "the trace lacks the data of an upload that had not run when the recording "
                       "ended");
}

void staged_finish(struct staged *staged)
{
    while (staged_collect(staged))
        continue;
    EACH (slot, &staged->slots) {
        if (slot->record.role == PAYLOAD_UPLOAD && !slot->record.is_delivery)
            add_unfinished(staged, slot);
        free(slot->chunks.items);
    }
    EACH (area, &staged->areas) {
        if (area->size)
            munmap((void *)area->data, area->size);
    }
    free(staged->areas.items);
    free(staged->slots.items);
    free(staged->scratch);
}
