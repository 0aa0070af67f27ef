#include "tracer/inject/memory/changes.h"

#include <stdlib.h>
#include <string.h>

#include "schema/api/scanner.h"
#include "tracer/inject/memory/pages.h"
#include "tracer/inject/peek.h"

enum { WORD = 8, BATCH = BATCH_PAGES * PAGE };

// Changes that are this near form one run. For data, the gap doubles with each so many runs.
enum { GAP = 64, RUNS_PER_DOUBLING = 256, MOST_RESULTS = 1024 };

// So much is passed over at once if it is unchanged. It is too wide a gap for a run of results.
enum { STRIDE = 2 * GAP };

// The offsets in a page between which changes were taken in, and are yet to be sent as a result.
struct owed {
    uint16_t start, end;
};

static char now[BATCH]; // what the batch holds
static char pair[2 * BATCH];

static uint64_t length_of(struct extent extent)
{
    return extent.end - extent.start;
}

static char *copied(const struct copy *copy, uint64_t address)
{
    return copy->bytes + (address - copy->range.start);
}

static const char *current(const struct changes *changes, uint64_t address)
{
    return now + (address - changes->batch.start);
}

bool copy_create(struct copy *copy, struct extent range)
{
    *copy = (struct copy){range, calloc(1, length_of(range)),
                          calloc(length_of(range) / PAGE + 2, sizeof *copy->owed)};
    if (copy->bytes && copy->owed)
        return true;
    copy_free(copy);
    return false;
}

void copy_free(struct copy *copy)
{
    free(copy->bytes);
    free(copy->owed);
}

static void send_bytes(struct look *look, enum payload_role role, uint64_t address,
                       const char *bytes, uint64_t size)
{
    for (size_t i = 0; i < larger(look->token_count, 1); i++)
        payload_send_copy(look->thread, role, address, bytes, size,
                          look->token_count ? look->tokens[i] : 0);
    look->sent++;
}

// Pages that cannot be read, such as guard pages, count as unchanged. Returns false if there is
// one.
static bool read_into(char *bytes, const struct copy *copy, struct extent range)
{
    bool is_whole = true;
    for (uint64_t at = range.start; at < range.end;) {
        at += peek_some(bytes + (at - range.start), at, range.end - at);
        uint64_t skipped = smaller(range.end - at, PAGE - at % PAGE);
        memmove(bytes + (at - range.start), copied(copy, at), skipped);
        is_whole &= !skipped;
        at += skipped;
    }
    return is_whole;
}

// The first target that ends after an address.
static struct extent next_target(const struct look *look, uint64_t address)
{
    struct extent next = {UINT64_MAX, UINT64_MAX};
    for (size_t i = 0; i < look->target_count; i++) {
        if (look->targets[i].end > address && look->targets[i].start < next.start)
            next = look->targets[i];
    }
    return next;
}

void copy_send_whole(struct copy *copy, struct look *look)
{
    if (!read_into(copy->bytes, copy, copy->range))
        channel_send_note(look->thread, RECORD_WARNING, 0,
                          "a kernel points into host memory of which some pages cannot be read; "
                          "those are not recorded");
    for (struct scanner scan = scan_likely(copy->bytes, length_of(copy->range));
         scanner_next(&scan);)
        look->note_pointer(scan.word, look->data);
    for (uint64_t at = copy->range.start; at < copy->range.end;) {
        struct extent target = next_target(look, at);
        uint64_t end = smaller(target.start, copy->range.end);
        if (at < end)
            send_bytes(look, PAYLOAD_WRITTEN, at, copied(copy, at), end - at);
        at = target.end;
    }
}

static bool differs(const struct changes *changes, uint64_t start, uint64_t end)
{
    return memcmp(copied(changes->copy, start), current(changes, start), end - start) != 0;
}

bool changes_read(struct changes *changes, struct extent batch)
{
    if (batch.start != changes->batch.end)
        changes_flush(changes);
    changes->batch = batch;
    read_into(now, changes->copy, batch);
    return differs(changes, batch.start, batch.end);
}

void changes_flush(struct changes *changes)
{
    struct extent run = changes->run;
    changes->run = (struct extent){0};
    if (run.end && (changes->role != PAYLOAD_RESULT || changes->run_count < MOST_RESULTS))
        send_bytes(changes->look, changes->role, run.start, copied(changes->copy, run.start),
                   length_of(run));
    changes->run_count += run.end != 0;
}

static void extend_run(struct changes *changes, struct extent word)
{
    unsigned doublings =
        changes->role == PAYLOAD_WRITTEN ? smaller(changes->run_count / RUNS_PER_DOUBLING, 16) : 0;
    if (word.start - changes->run.end > (uint64_t)GAP << doublings)
        changes_flush(changes);
    changes->run.start = changes->run.end ? changes->run.start : word.start;
    changes->run.end = word.end;
}

static struct extent word_at(uint64_t address, uint64_t limit)
{
    return (struct extent){address, smaller(round_down(address, WORD) + WORD, limit)};
}

// All of the batch, or else from its first change to its last.
static void send_pair(struct changes *changes, enum payload_role role)
{
    struct extent range = changes->batch;
    if (role != PAYLOAD_REWRITTEN) {
        if (!differs(changes, range.start, range.end))
            return;
        while (!differs(changes, range.start, word_at(range.start, range.end).end))
            range.start = word_at(range.start, range.end).end;
        for (uint64_t last; !differs(
                 changes, last = larger(round_down(range.end - 1, WORD), range.start), range.end);)
            range.end = last;
    }
    uint64_t half = round_up(length_of(range), WORD);
    memset(pair, 0, 2 * half);
    memcpy(pair, copied(changes->copy, range.start), length_of(range));
    memcpy(pair + half, current(changes, range.start), length_of(range));
    send_bytes(changes->look, role, range.start, pair, 2 * half);
}

// Whether a word must stay out of the run.
static bool is_excluded(struct changes *changes, struct extent word, enum treatment treatment)
{
    struct look *look = changes->look;
    uint64_t value = 0;
    if (length_of(word) == WORD)
        memcpy(&value, current(changes, word.start), WORD);
    bool may_move = could_be_address(value) && look->note_pointer(value, look->data);
    bool is_target = next_target(look, word.start).start < word.end;
    return changes->role == PAYLOAD_RESULT ? may_move || is_target
                                           : is_target && treatment == AS_WRITTEN_BY_NODES;
}

static void take_page(struct changes *changes, struct extent page, enum treatment treatment)
{
    struct copy *copy = changes->copy;
    struct owed *owed = &copy->owed[page.start / PAGE - copy->range.start / PAGE];
    bool is_result = treatment == AS_RESULT || treatment == AS_CHANGED_OR_RESULT;
    bool makes_runs = is_result || treatment == AS_WRITTEN || treatment == AS_WRITTEN_BY_NODES;
    bool owes = treatment == AS_LATER_RESULT || treatment == AS_CHANGED ||
                treatment == AS_CHANGED_IN_STREAM;
    if (!(is_result && owed->end) && !differs(changes, page.start, page.end))
        return;
    for (struct extent word = {.end = page.start}; word.end < page.end;) {
        uint16_t offset = word.end % PAGE;
        bool is_owed = is_result && offset < owed->end;
        if (offset % STRIDE == 0 && !is_owed && word.end + STRIDE <= page.end &&
            !differs(changes, word.end, word.end + STRIDE)) {
            word.end += STRIDE;
            continue;
        }
        word = word_at(word.end, page.end);
        if (is_excluded(changes, word, treatment)) {
            changes_flush(changes);
            if (treatment == AS_WRITTEN_BY_NODES)
                continue;
        } else if (!differs(changes, word.start, word.end) && !(is_owed && offset >= owed->start)) {
            continue;
        } else if (makes_runs) {
            extend_run(changes, word);
        } else if (owes) {
            owed->start = owed->end ? smaller(owed->start, offset) : offset;
            owed->end = larger(owed->end, offset + length_of(word));
        }
        memcpy(copied(copy, word.start), current(changes, word.start), length_of(word));
    }
    if (is_result)
        *owed = (struct owed){0};
}

void changes_take(struct changes *changes, enum treatment treatment)
{
    static const enum payload_role roles[] = {
        [AS_WRITTEN] = PAYLOAD_WRITTEN,     [AS_WRITTEN_BY_NODES] = PAYLOAD_MAPPED_AFTER,
        [AS_CHANGED] = PAYLOAD_CHANGED,     [AS_CHANGED_IN_STREAM] = PAYLOAD_CHANGED_IN_STREAM,
        [AS_REWRITTEN] = PAYLOAD_REWRITTEN, [AS_CHANGED_OR_RESULT] = PAYLOAD_RESULT,
        [AS_RESULT] = PAYLOAD_RESULT,       [AS_LATER_RESULT] = PAYLOAD_ROLES,
        [AS_KNOWN] = PAYLOAD_ROLES,
    };
    if (roles[treatment] != changes->role)
        changes_flush(changes);
    changes->role = roles[treatment];
    if (treatment == AS_CHANGED_OR_RESULT)
        send_pair(changes, PAYLOAD_CHANGED);
    else if (payload_is_pair(changes->role))
        send_pair(changes, changes->role);
    for (uint64_t at = changes->batch.start, end; at < changes->batch.end; at = end) {
        end = smaller(round_down(at, PAGE) + PAGE, changes->batch.end);
        take_page(changes, (struct extent){at, end}, treatment);
    }
}
