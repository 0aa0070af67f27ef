#include "analysis/ranks/clocks.h"

#include <string.h>

struct aligning {
    const struct job_ranks *job;
    struct map moments; // of collectives on the common clock, plus ZERO
    id_list leads;
};

#define ZERO ((int64_t)1 << 62)

// A side that only sends may finish long before the other.
static bool ends_together(const struct collective *collective)
{
    return collective->state == COLLECTIVE_FINISHED &&
           (collective->kind == COLLECTIVE_ALL_REDUCE ||
            collective->kind == COLLECTIVE_ALL_GATHER ||
            collective->kind == COLLECTIVE_REDUCE_SCATTER ||
            collective->kind == COLLECTIVE_ALL_TO_ALL || collective_sets_up(collective->kind));
}

// Notes the moments of a trace that has its place, or else how far the known ones are from its own.
static void visit_run(struct aligning *aligning, uint64_t key, const struct run *run,
                      const int64_t *offset)
{
    EACH (entry, &run->entries) {
        if (!ends_together(&entry->form->collective))
            continue;
        uint64_t own = hash_word(run->first + (entry - run->entries.items), key);
        int64_t known = (int64_t)map_get(&aligning->moments, own);
        if (offset && !known)
            map_set(&aligning->moments, own, (uint64_t)ZERO + entry->end + *offset);
        else if (!offset && known)
            PUSH(&aligning->leads, (int64_t)((uint64_t)known - ZERO - entry->end));
    }
}

static void visit(struct aligning *aligning, const char *path, const int64_t *offset)
{
    EACH (group, &aligning->job->groups) {
        EACH (member, &(*group)->members) {
            struct map_entry run;
            bool is_own = strcmp((*member)->rank->path, path) == 0;
            for (size_t position = 0; is_own && map_next(&(*member)->runs, &position, &run);)
                visit_run(aligning, hash_word((*group)->key, run.key),
                          (const struct run *)run.value, offset);
        }
    }
}

// Returns false if none of those that are left shares a collective with the others.
static bool place_some(struct aligning *aligning, struct clock *clocks, size_t count)
{
    bool has_placed = false;
    for (struct clock *clock = clocks; clock < clocks + count; clock++) {
        aligning->leads.count = 0;
        if (!clock->is_placed)
            visit(aligning, clock->path, NULL);
        if (!aligning->leads.count)
            continue;
        id_list_sort(&aligning->leads);
        clock->offset = aligning->leads.items[aligning->leads.count / 2];
        visit(aligning, clock->path, &clock->offset);
        has_placed = clock->is_placed = true;
    }
    return has_placed;
}

size_t clocks_align(const struct job_ranks *job, struct clock *clocks, size_t count)
{
    struct aligning aligning = {.job = job};
    size_t by_host = 0;
    for (struct clock *clock = clocks; clock < clocks + count; clock++) {
        if (clock->is_placed)
            continue;
        by_host += clock > clocks;
        clock->offset = (int64_t)((uint64_t)clock->started - clocks->started);
        clock->is_placed = true;
        visit(&aligning, clock->path, &clock->offset);
        while (place_some(&aligning, clocks, count))
            continue;
    }
    int64_t earliest = 0;
    for (size_t i = 0; i < count; i++)
        earliest = clocks[i].offset < earliest ? clocks[i].offset : earliest;
    for (size_t i = 0; i < count; i++)
        clocks[i].offset = (int64_t)smaller((uint64_t)clocks[i].offset - earliest, ZERO / 4);
    free(aligning.leads.items);
    map_free(&aligning.moments, NULL);
    return by_host;
}
