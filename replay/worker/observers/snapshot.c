// Writes a trace that starts at the outermost call that it is asked for, to the path in `output`,
// and ends the replay. With `last`, that trace ends there. With `objects`, a list of ids, it has
// the contents of those alone, of variables, and of what their pointers lead to.
//
// It reports the `error`, or else the `bytes` of the snapshot.
#include "analysis/model/snapshot/parts.h"
#include "base/ranges.h"
#include "replay/worker/contents.h"
#include "replay/worker/observer.h"

// Memory that lies elsewhere than in the recording.
struct moved {
    struct range actual;
    uint64_t recorded;
};

struct saver {
    struct worker *worker;
    const struct step *step;
    struct trimmed *trimmed;
    struct ranges moved;
    uint64_t lowest, highest; // of those
    bool has_all;
    struct map wanted; // objects
    char *bytes;
    uint64_t total;
    bool failed;
};

static void find_moved(struct saver *saver)
{
    const struct worker *worker = saver->worker;
    object_list live = memory_live(plan_memory(worker->plan), saver->step->now, 0, UINT64_MAX);
    saver->lowest = UINT64_MAX;
    EACH (object, &live) {
        uint64_t actual = map_get(&worker->addresses.moved, object->id);
        if (!actual || ranges_first(&saver->moved, actual, object->size))
            continue;
        struct moved *moved = allocate(sizeof *moved);
        *moved = (struct moved){{actual, object->size}, object->value};
        ranges_add(&saver->moved, &moved->actual);
        saver->lowest = smaller(saver->lowest, actual);
        saver->highest = larger(saver->highest, actual + object->size);
    }
    free(live.items);
}

// A trace holds recorded addresses. A pointer may lie just past its object's end.
static void move_pointers_back(const struct saver *saver, size_t size)
{
    for (struct scanner scan = scan_between(saver->bytes, size, saver->lowest, saver->highest);
         saver->highest && scanner_next(&scan);) {
        const struct range *range = ranges_first(&saver->moved, scan.word, 1);
        range = range ? range : ranges_first(&saver->moved, scan.word - 1, 1);
        if (range && !scanner_is_two_integers(&scan))
            scanner_replace(&scan,
                            ((const struct moved *)range)->recorded + scan.word - range->start);
    }
}

static void want_pointees(struct saver *saver, size_t size)
{
    const struct memory *memory = plan_memory(saver->worker->plan);
    for (struct scanner scan = memory_scan(memory, saver->bytes, size); scanner_next(&scan);) {
        for (uint64_t below = 0; below <= 1; below++) {
            const struct object *object = memory_find(memory, saver->step->now, scan.word - below);
            if (object)
                map_set(&saver->wanted, object->id, true);
        }
    }
}

static void save_part(struct saver *saver, const struct snapshot_part *recorded)
{
    const struct addresses *addresses = &saver->worker->addresses;
    struct snapshot_part part = *recorded;
    driver.cuCtxSetCurrent(
        (CUcontext)handles_translate(addresses, OBJECT_CONTEXT, part.context_handle));
    part.handle = handles_translate(
        addresses, part.kind == PART_ARRAY ? OBJECT_ARRAY : OBJECT_MODULE, part.handle);
    if (part.address)
        part.address = contents_locate(saver->worker, saver->step, part.address);
    int result =
        recorded->handle && !part.handle ? CUDA_ERROR_INVALID_HANDLE : snapshot_part_open(&part);
    for (uint64_t offset = 0, size;
         !result && !saver->failed && (size = snapshot_part_piece(&part, offset)) &&
         !(result = snapshot_part_read(&part, offset, saver->bytes, size));
         offset += size) {
        struct piece piece = parts_piece(&part, offset, size);
        piece.address = recorded->address + offset;
        if (part.kind != PART_ARRAY)
            move_pointers_back(saver, size);
        if (!saver->has_all)
            want_pointees(saver, size);
        saver->total += size;
        saver->failed = !trimmed_add_piece(
            saver->trimmed, piece, bytes_are_zeros(saver->bytes, size) ? NULL : saver->bytes);
    }
    if (result && !part.may_be_absent)
        trimmed_add_warning(saver->trimmed, UNREAD_PART_WARNING);
}

static bool is_wanted(const struct saver *saver, const struct snapshot_part *part)
{
    struct object object;
    return saver->has_all || map_get(&saver->wanted, part->object) || *part->name ||
           (trace_object(saver->worker->trace, part->object, &object) && *object.name);
}

// A part may point at one that has been passed over.
static void save_parts(struct saver *saver, struct parts *parts)
{
    for (bool saved_any = true; saved_any;) {
        saved_any = false;
        EACH (part, &parts->list) {
            if (part->kind == PART_CONTEXT || !is_wanted(saver, part))
                continue;
            save_part(saver, part);
            part->kind = PART_CONTEXT;
            saved_any = true;
        }
    }
}

static void save(struct observation *observation, const struct step *step, cJSON *finding)
{
    struct worker *worker = observation->worker;
    const cJSON *settings = observation->request.settings;
    struct set_up set_up = set_up_find(worker->trace, worker->job.process, step->outer.id);
    struct parts parts = parts_list(worker->trace, &set_up);
    if (parts.obstacle)
        worker_refuse(worker, "no snapshot can be taken before it, as %s", parts.obstacle);
    set_up.cut.time = step->outer.start;
    set_up.cut.has_snapshot = true;
    struct saver saver = {.worker = worker,
                          .step = step,
                          .trimmed = trimmed_begin(worker->trace, &set_up.cut, &set_up.calls,
                                                   (int64_t)value_number_at(settings, "last"),
                                                   value_text_at(settings, "output")),
                          .has_all = !value_at(settings, "objects"),
                          .bytes = allocate(LARGEST_PIECE)};
    const cJSON *object;
    cJSON_ArrayForEach (object, value_at(settings, "objects"))
        map_set(&saver.wanted, value_number_at(object, ""), true);
    find_moved(&saver);
    save_parts(&saver, &parts);
    EACH (gap, &parts.gaps)
        trimmed_add_warning(saver.trimmed, *gap);
    if (worker->data_missing)
        trimmed_add_warning(saver.trimmed, "the snapshot is of a replay that had zeros for uploads "
                                           "that its trace lacked");
    char *error = trimmed_end(saver.trimmed);
    if (error)
        value_add(finding, "error", value_from_text(error));
    else
        value_add(finding, "bytes", value_from_unsigned(saver.total));
    free(error);
    free(saver.bytes);
    map_free(&saver.wanted, NULL);
    ranges_clear(&saver.moved, free);
    parts_free(&parts);
    set_up_free(&set_up);
}

static void before(struct observation *observation, struct step *step)
{
    struct worker *worker = observation->worker;
    if (!step->begins || step->outer.id != observation->request.call ||
        !contents_settle(worker, step, step->outer.id - 1))
        return;
    cJSON *finding = cJSON_CreateObject();
    save(observation, step, finding);
    observation_report(observation, finding);
    worker_end(worker, ENDING_FINISHED);
}

OBSERVER(.name = "snapshot", .before = before);
