// The actions that put back what memory held at a trace's cut.
#include "analysis/model/blockers.h"
#include "analysis/model/plan/private.h"

// Returns false if the replay has not made its object.
static bool locate(struct plan *plan, const struct piece *piece, struct action *restore)
{
    struct object object;
    if (!trace_object(plan->trace, piece->object, &object) || !plan_selects(plan, object.created))
        return false;
    if (piece->width || *piece->name)
        return true;
    const struct placement *placement = placement_at(plan, piece->address);
    restore->object = placement ? placement->object : NULL;
    return placement && placement->live &&
           piece->size <= placement->range.size - (piece->address - placement->range.start);
}

void snapshot_restore(struct plan *plan, struct step *step, const struct cut *cut)
{
    if (!cut->has_snapshot) {
        ADD_ACTION(&step->actions, ACTION_REFUSE, .reason = NO_SNAPSHOT_REASON);
        return;
    }
    // Memory from a pool exists only once its stream has got there.
    contexts_add_wait(plan, &step->actions);
    uint64_t own = contexts_current(plan);
    uint64_t current = own;
    EACH (piece, trace_pieces(plan->trace, cut->process)) {
        struct action restore = {.kind = ACTION_RESTORE,
                                 .piece = piece,
                                 .region = region_of(piece->address, piece->size),
                                 .payload = piece_payload(piece)};
        if (!plan_selects(plan, piece_key(piece)) || !locate(plan, piece, &restore))
            continue;
        uint64_t context = contexts_use(plan, piece->context, cut->before);
        if (context && context != current)
            ADD_ACTION(&step->actions, ACTION_SET_CONTEXT, .handle = current = context);
        PUSH(&step->actions, restore);
    }
    if (current != own)
        ADD_ACTION(&step->actions, ACTION_SET_CONTEXT, .handle = own);
    contexts_add_wait(plan, &step->actions);
}
