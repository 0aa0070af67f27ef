#include "analysis/ranks/sides.h"

static enum conduct conduct_of(const struct attendance *attendance, const struct divergence *at)
{
    const struct rank *rank = attendance->rank;
    if (rank->failure && at->kind == DIVERGENCE_FAILURE)
        return CONDUCT_FAILED;
    if (!attendance->entry)
        return rank->waits_in.call ? CONDUCT_WAITED_ELSEWHERE : CONDUCT_MISSING;
    const struct collective *own = &attendance->entry->form->collective;
    return collective_waits(own)             ? CONDUCT_WAITED
           : own->state == COLLECTIVE_FAILED ? CONDUCT_REJECTED
                                             : CONDUCT_ISSUED;
}

static bool did_the_same(const struct attendance *a, const struct attendance *b)
{
    if (!a->entry || !b->entry)
        return !a->entry && !b->entry && a->rank->ending == b->rank->ending &&
               a->rank->waits_in.kind == b->rank->waits_in.kind;
    const struct form *one = a->entry->form;
    const struct form *other = b->entry->form;
    return one->collective.kind == other->collective.kind && forms_agree(one, other) &&
           one->line == other->line;
}

static void add_to_side(struct sides *sides, const struct attendance *attendance,
                        enum conduct conduct)
{
    EACH (side, &sides->list) {
        if (side->conduct == conduct && did_the_same(&side->example, attendance)) {
            PUSH(&side->numbers, attendance->number);
            side->example = attendance->number < side->example.number ? *attendance : side->example;
            return;
        }
    }
    PUSH(&sides->list, (struct side){.conduct = conduct, .example = *attendance});
    PUSH(&sides->list.items[sides->list.count - 1].numbers, attendance->number);
}

// Where ranks disagree, only a majority tells who is wrong.
static bool is_outvoted(const struct sides *sides, const struct side *side,
                        enum divergence_kind kind)
{
    size_t agreeing = 0;
    size_t all = 0;
    EACH (other, &sides->list) {
        if (!other->example.entry || !side->example.entry)
            continue;
        const struct form *own = side->example.entry->form;
        const struct form *form = other->example.entry->form;
        all += other->numbers.count;
        if (kind == DIVERGENCE_LINES ? own->line == form->line : forms_agree(own, form))
            agreeing += other->numbers.count;
    }
    return 2 * agreeing < all;
}

static bool is_blamed(const struct sides *sides, const struct side *side, enum divergence_kind kind)
{
    switch (kind) {
    case DIVERGENCE_ARGUMENTS:
    case DIVERGENCE_LINES:
        return is_outvoted(sides, side, kind);
    case DIVERGENCE_REJECTED:
        return side->conduct == CONDUCT_REJECTED;
    case DIVERGENCE_FAILURE:
        return side->conduct == CONDUCT_FAILED;
    default:
        return kind == DIVERGENCE_MISSING && side->conduct == CONDUCT_MISSING;
    }
}

static int compare_sides(const void *left, const void *right)
{
    const struct side *a = left;
    const struct side *b = right;
    return a->is_blamed != b->is_blamed ? b->is_blamed - a->is_blamed
                                        : compare_ids(a->numbers.items, b->numbers.items);
}

struct sides sides_gather(const struct job_ranks *job, const struct divergence *at)
{
    attendance_list list = {0};
    struct sides sides = {.absent = divergence_attendance(job, at, &list)};
    EACH (each, &list)
        add_to_side(&sides, each, conduct_of(each, at));
    free(list.items);
    bool has_majority = false;
    EACH (side, &sides.list) {
        id_list_sort(&side->numbers);
        side->is_blamed = at->is_certain && is_blamed(&sides, side, at->kind);
        has_majority |= !side->is_blamed && side->example.entry;
    }
    EACH (side, &sides.list)
        side->is_blamed &= has_majority || at->kind > DIVERGENCE_LINES;
    if (sides.list.items)
        qsort(sides.list.items, sides.list.count, sizeof *sides.list.items, compare_sides);
    return sides;
}

void sides_free(struct sides *sides)
{
    EACH (side, &sides->list)
        free(side->numbers.items);
    free(sides->list.items);
}

void ranks_add_list(struct text *text, const id_list *numbers)
{
    text_add(text, "rank%s ", plural(numbers->count));
    for (size_t first = 0, last; first < numbers->count; first = last + 1) {
        for (last = first;
             last + 1 < numbers->count && numbers->items[last + 1] == numbers->items[last] + 1;)
            last++;
        text_add(text, "%s%" PRId64, first ? ", " : "", numbers->items[first]);
        if (last > first)
            text_add(text, "-%" PRId64, numbers->items[last]);
    }
}
