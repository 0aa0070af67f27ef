#include "tracer/inject/payloads.h"

#include <string.h>

#include "tracer/inject/peek.h"

static bool keeps_data;
static atomic_uint generation;

void payloads_start(bool keep_data)
{
    keeps_data = keep_data;
}

bool payloads_are_stored(enum payload_role role)
{
    return role >= PAYLOAD_IMAGE || (keeps_data && !payload_is_compared(role));
}

// Returns the next packed bytes, and shortens *size to what is readable. They stay in place if that
// is allowed and they are unbroken.
static const void *gather(struct traced_thread *thread, const struct host_range *range,
                          bool in_place, uint64_t offset, size_t *size)
{
    size_t done = 0;
    while (done < *size) {
        uint64_t run;
        uint64_t address = region_locate(&range->region, offset + done, &run);
        if (in_place && !range->careful && !done && run >= *size)
            return (const void *)address;
        size_t step = smaller(run, *size - done);
        if (range->careful) {
            size_t read = peek_some(thread->scratch + done, address, step);
            *size = read < step ? done + read : *size;
        } else {
            memcpy(thread->scratch + done, (const void *)address, step);
        }
        done += step;
    }
    return thread->scratch;
}

void payloads_forget_chunks(void)
{
    generation++;
}

// An image outlasts any cut, also one that --max-size makes without the tracer.
static void send_chunk(struct traced_thread *thread, struct digest hash, const void *bytes,
                       size_t size, bool is_image)
{
    unsigned latest = generation;
    if (thread->chunk_generation != latest)
        memset(thread->sent_chunks, 0, sizeof thread->sent_chunks);
    thread->chunk_generation = latest;
    struct digest *sent = &thread->sent_chunks[hash.low % SENT_CHUNKS];
    channel_send(thread, RECORD_CHUNK, &(struct record_chunk){hash}, sizeof(struct record_chunk),
                 bytes, digest_equal(*sent, hash) && !is_image ? 0 : size);
    *sent = hash;
}

// Memory that may change is copied before it is hashed, so that no chunk is filed under the hash of
// other bytes.
static void send_range(struct traced_thread *thread, const struct host_range *range,
                       uint64_t address, bool may_change, uint64_t token)
{
    bool stored = payloads_are_stored(range->role);
    struct record_payload record = {.token = token,
                                    .payload = {.role = range->role, .address = address}};
    struct payload *payload = &record.payload;
    uint64_t total = region_bytes(&range->region);
    for (size_t size = CHUNK_SIZE; size == CHUNK_SIZE && payload->size < total;) {
        size = smaller(CHUNK_SIZE, total - payload->size);
        const void *bytes = gather(thread, range, !(stored && may_change), payload->size, &size);
        if (!size)
            break;
        struct digest hash = digest_bytes(bytes, size);
        if (stored)
            send_chunk(thread, hash, bytes, size, range->role >= PAYLOAD_IMAGE);
        else if (total <= CHUNK_SIZE)
            record.pointerless =
                pointers_hash_without(channel_pointers(), thread->scratch, bytes, size);
        digest_extend(&payload->digest, hash);
        payload->size += size;
    }
    if (payload->size)
        channel_send(thread, RECORD_PAYLOAD, &record, sizeof record, NULL, 0);
}

void payload_send(struct traced_thread *thread, const struct host_range *range, uint64_t token)
{
    send_range(thread, range, range->region.address, true, token);
}

void payload_send_copy(struct traced_thread *thread, enum payload_role role, uint64_t address,
                       const void *copy, uint64_t size, uint64_t token)
{
    struct host_range range = {.role = role, .region = region_of((uintptr_t)copy, size)};
    send_range(thread, &range, address, false, token);
}
