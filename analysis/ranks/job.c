#include "analysis/ranks/job.h"

#include <string.h>

#include "analysis/model/collectives.h"
#include "analysis/model/failures.h"

struct reading {
    struct job_ranks *job;
    struct trace *trace;
    struct rank *rank;
    struct map members; // by the id of their communicator
    struct map lines;   // by stack, plus one
    int64_t latest, last_finish, first_abort;
    int64_t finished_calls[2]; // the last, and the one before
};

bool collective_waits(const struct collective *collective)
{
    int result = collective->result;
    return collective_is_unfinished(collective) ||
           (collective->state == COLLECTIVE_FAILED && result != NCCL_CUDA_ERROR &&
            result != NCCL_INVALID_ARGUMENT && result != NCCL_INVALID_USAGE);
}

// Hosts may keep a program in different folders. In a backward pass, the line is that of whichever
// gradient came last.
static uint64_t line_of(struct reading *reading, int64_t stack)
{
    uint64_t known = map_get(&reading->lines, stack);
    if (known)
        return known - 1;
    const struct frame *frame = trace_stack_location(reading->trace, stack);
    uint64_t line = 0;
    if (frame && !trace_operation(reading->trace, &(struct call){.stack = stack}).backward) {
        const char *file = path_base(frame->path);
        line = hash_bytes(file, strlen(file), frame->line) / 2 + 1;
        map_set(&reading->rank->lines, line, true);
    }
    map_set(&reading->lines, stack, line + 1);
    return line;
}

static const struct form *form_of(struct reading *reading, const struct collective *collective)
{
    enum collective_kind kind = collective->kind;
    int root = collective_has_root(kind) ? collective->peer : 0;
    // Each rank has its own number for a reduction that the program defines.
    int reduction = (int)smaller((unsigned)collective->reduction, NCCL_FIRST_CUSTOM_REDUCTION);
    uint64_t line = line_of(reading, collective->stack);
    const uint64_t parts[] = {kind,
                              collective->state,
                              collective->result,
                              collective->type,
                              reduction,
                              root,
                              collective->count,
                              line};
    uint64_t key = hash_bytes(parts, sizeof parts, 0);
    struct form *form = map_get_pointer(&reading->job->forms, key);
    if (form)
        return form;
    form = allocate(sizeof *form);
    *form = (struct form){{.kind = kind,
                           .state = collective->state,
                           .result = collective->result,
                           .type = collective->type,
                           .reduction = reduction,
                           .peer = root,
                           .count = collective->count},
                          line};
    map_set_pointer(&reading->job->forms, key, form);
    return form;
}

static void add_entry(struct reading *reading, const struct collective *collective)
{
    struct member *member = map_get_pointer(&reading->members, collective->communicator);
    uint64_t series = collective_series(collective, member->communicator.rank);
    struct run *run = map_get_pointer(&member->runs, series);
    if (!run) {
        run = allocate(sizeof *run);
        map_set_pointer(&member->runs, series, run);
    }
    // A trace that was cut keeps a few from before.
    if (collective->sequence != run->first + (int64_t)run->entries.count) {
        run->first = collective->sequence;
        run->entries.count = 0;
    }
    PUSH(&run->entries,
         (struct entry){collective->call, collective->end, form_of(reading, collective)});
}

static void read_collectives(struct reading *reading)
{
    struct rank *rank = reading->rank;
    struct cursor *cursor = trace_select_collectives(reading->trace, rank->process);
    for (struct collective each; cursor_next_collective(cursor, &each);) {
        add_entry(reading, &each);
        reading->latest = (int64_t)larger(reading->latest, each.end);
        if (each.state == COLLECTIVE_FINISHED) {
            reading->last_finish = (int64_t)larger(reading->last_finish, each.end);
            reading->finished_calls[1] = reading->finished_calls[0];
            reading->finished_calls[0] = each.call;
        }
        if (each.state == COLLECTIVE_ABORTED && !reading->first_abort)
            reading->first_abort = each.end;
        if (!rank->waits_in.call && collective_waits(&each))
            rank->waits_in = each;
    }
    cursor_close(cursor);
    if (rank->waits_in.call)
        rank->waited =
            reading->latest - (int64_t)larger(rank->waits_in.start, reading->last_finish);
}

// A rank that goes on with the others has got over its failure, though its handler may issue one
// collective. What fails after an abort has been given data that never came.
static int64_t find_failure(const struct reading *reading)
{
    struct failures failures = failures_survey(reading->trace, reading->rank->process);
    int64_t id = 0;
    EACH (call, &failures.unhandled) {
        if (!id && call->returned && call->id > reading->finished_calls[1] &&
            (!reading->first_abort || call->start < reading->first_abort))
            id = call->id;
    }
    failures_free(&failures);
    return id;
}

static struct rank *new_rank(struct trace *trace, const struct process *process)
{
    bool is_program = process->pid == trace_number(trace, "pid");
    int64_t status = trace_number(trace, "exit status");
    int64_t signal = trace_number(trace, "signal");
    const int64_t ending[] = {trace_process_end(trace, process->id), status, signal};
    struct rank *rank = allocate(sizeof *rank);
    *rank =
        (struct rank){.path = duplicate(trace_path(trace)),
                      .process = process->id,
                      .place = trace_rank(trace, process->id),
                      .is_whole = trace_number(trace, "complete") && !trace_cut(trace, process->id),
                      .ended_well = *trace_text(trace, "exit status") && !status &&
                                    (is_program || ending[0] == PROCESS_EXITED),
                      .ending = hash_bytes(ending, sizeof ending, 0)};
    return rank;
}

static void add_process(struct job_ranks *job, struct trace *trace, const struct process *process)
{
    struct reading reading = {.job = job, .trace = trace, .rank = new_rank(trace, process)};
    struct map keys = {0}; // to the process's first member with that key
    PUSH(&job->ranks, reading.rank);
    EACH (communicator, trace_communicators(trace)) {
        if (communicator->process != process->id)
            continue;
        struct member *member = allocate(sizeof *member);
        *member = (struct member){reading.rank, *communicator, .number = reading.rank->place.rank};
        struct member *sibling = map_get_pointer(&keys, communicator_key(communicator));
        if (sibling && sibling->communicator.rank != communicator->rank) {
            sibling->number = sibling->communicator.rank;
            member->number = communicator->rank;
        }
        map_set_pointer(&keys, communicator_key(communicator), member);
        map_set_pointer(&reading.members, communicator->id, member);
        PUSH(&job->members, member);
        reading.rank->has_communicator = true;
    }
    read_collectives(&reading);
    reading.rank->failure = find_failure(&reading);
    map_free(&keys, NULL);
    map_free(&reading.members, NULL);
    map_free(&reading.lines, NULL);
}

void job_add(struct job_ranks *job, struct trace *trace)
{
    // A reduced trace has only some of its collectives.
    EACH (process, trace_processes(trace)) {
        if (trace_rank(trace, process->id).size && !trace_number(trace, "reduced from"))
            add_process(job, trace, process);
    }
}

// A communicator that was made unseen is mostly its process's first. It takes the origin of another
// process's first one, if that has its size.
static void adopt_origins(struct job_ranks *job)
{
    struct map by_size = {0};
    const struct rank *previous = NULL;
    EACH (each, &job->members) {
        const struct communicator *own = &(*each)->communicator;
        if ((*each)->rank != previous && own->origin && !map_get(&by_size, own->size))
            map_set(&by_size, own->size, own->origin);
        previous = (*each)->rank;
    }
    uint64_t adopted = 0;
    EACH (each, &job->members) {
        struct communicator *own = &(*each)->communicator;
        adopted = own->origin || own->splits ? adopted : map_get(&by_size, own->size);
        own->origin = own->origin ? own->origin : adopted;
    }
    map_free(&by_size, NULL);
}

static void join(struct job_ranks *job, struct map *groups, struct member *member)
{
    const struct communicator *own = &member->communicator;
    uint64_t key = hash_word(communicator_key(own), own->size);
    struct group *group = map_get_pointer(groups, key);
    if (!group) {
        group = allocate(sizeof *group);
        *group = (struct group){.key = communicator_key(own), .size = own->size};
        map_set_pointer(groups, key, group);
        PUSH(&job->groups, group);
    }
    if (map_get(&group->by_rank, own->rank)) {
        if (!id_list_has(&job->doubled, member->number))
            PUSH(&job->doubled, member->number);
        id_list_sort(&job->doubled);
        return;
    }
    map_set_pointer(&group->by_rank, own->rank, member);
    PUSH(&group->members, member);
    struct map_entry run;
    for (size_t position = 0; map_next(&member->runs, &position, &run);)
        map_set(&group->series, run.key, true);
}

static void free_rank(struct rank *rank)
{
    map_free(&rank->lines, NULL);
    free(rank->path);
    free(rank);
}

void job_match(struct job_ranks *job)
{
    struct map groups = {0};
    struct map present = {0};
    adopt_origins(job);
    EACH (member, &job->members) {
        join(job, &groups, *member);
        map_set(&present, (*member)->number, true);
    }
    // A rank's helper processes inherit its number.
    size_t kept = 0;
    EACH (each, &job->ranks) {
        struct rank *rank = *each;
        job->size = (int)larger(job->size, rank->place.size);
        if (rank->has_communicator || !map_get(&present, rank->place.rank)) {
            map_set(&present, rank->place.rank, true);
            job->ranks.items[kept++] = rank;
        } else {
            free_rank(rank);
        }
    }
    job->ranks.count = kept;
    for (int number = 0; number < job->size; number++) {
        if (!map_get(&present, number))
            PUSH(&job->absent, number);
    }
    map_free(&groups, NULL);
    map_free(&present, NULL);
}

static void free_run(void *value)
{
    free(((struct run *)value)->entries.items);
    free(value);
}

void job_free(struct job_ranks *job)
{
    EACH (group, &job->groups) {
        map_free(&(*group)->by_rank, NULL);
        map_free(&(*group)->series, NULL);
        free((void *)(*group)->members.items);
        free(*group);
    }
    EACH (member, &job->members) {
        map_free(&(*member)->runs, free_run);
        free(*member);
    }
    EACH (rank, &job->ranks)
        free_rank(*rank);
    map_free(&job->forms, free);
    void *lists[] = {(void *)job->groups.items, (void *)job->members.items,
                     (void *)job->ranks.items, job->absent.items, job->doubled.items};
    for (size_t i = 0; i < LENGTH(lists); i++)
        free(lists[i]);
}

const struct entry *member_entry(const struct member *member, uint64_t series, int64_t sequence)
{
    const struct run *run = map_get_pointer(&member->runs, series);
    return run && (uint64_t)(sequence - run->first) < run->entries.count
               ? &run->entries.items[sequence - run->first]
               : NULL;
}

int64_t member_last(const struct member *member, uint64_t series)
{
    const struct run *run = map_get_pointer(&member->runs, series);
    return run ? run->first + (int64_t)run->entries.count - 1 : 0;
}
