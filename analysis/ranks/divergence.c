#include "analysis/ranks/divergence.h"

// What one collective shows.
struct survey {
    const struct attendance *first;  // that is present
    const struct attendance *waiter; // the first
    size_t present, missing;
    bool differs, is_rejected, has_failure, mixes_graphs;
    bool has_idle_missing;
    int64_t waited;         // the longest
    bool has_given_up;      // a rank that waited, or one that is missing
    bool was_left_unpaired; // by a rank that went on to a good end
    bool follows_failure;   // a rank had failed before it could finish this
};

enum line_match { LINES_AGREE, LINES_DIFFER, LINES_SHIFTED, LINES_SWAPPED };

bool forms_agree(const struct form *a, const struct form *b)
{
    const struct collective *one = &a->collective;
    const struct collective *other = &b->collective;
    return (one->kind == other->kind || collective_has_peer(one->kind)) &&
           one->count == other->count && one->type == other->type &&
           one->reduction == other->reduction && one->peer == other->peer;
}

static void attend(const struct member *member, const struct divergence *at, attendance_list *list)
{
    const struct entry *entry = member_entry(member, at->series, at->sequence);
    if (entry || at->sequence > member_last(member, at->series))
        PUSH(list, (struct attendance){member->rank, member->number, member, entry});
}

static bool is_member(const struct group *group, const struct rank *rank)
{
    EACH (member, &group->members) {
        if ((*member)->rank == rank)
            return true;
    }
    return false;
}

int divergence_attendance(const struct job_ranks *job, const struct divergence *at,
                          attendance_list *list)
{
    const struct group *group = at->group;
    list->count = 0;
    if (at->series > SERIES_OF_SET_UP) {
        const struct member *sender = map_get_pointer(&group->by_rank, series_sender(at->series));
        const struct member *receiver =
            map_get_pointer(&group->by_rank, series_receiver(at->series));
        if (sender)
            attend(sender, at, list);
        if (receiver && receiver != sender)
            attend(receiver, at, list);
        return !sender + !receiver;
    }
    EACH (member, &group->members)
        attend(*member, at, list);
    int absent = group->size - (int)group->members.count;
    // Every rank belongs to a communicator of the job's size.
    bool is_making = at->series == SERIES_OF_SET_UP && at->sequence == 1;
    EACH (rank, &job->ranks) {
        if (!absent || !is_making)
            break;
        if ((*rank)->place.size == group->size && !is_member(group, *rank) &&
            !map_get(&group->by_rank, (*rank)->place.rank)) {
            PUSH(list, (struct attendance){.rank = *rank, .number = (*rank)->place.rank});
            absent--;
        }
    }
    return absent;
}

static bool is_captured(const struct attendance *attendance)
{
    return attendance->entry->form->collective.state == COLLECTIVE_CAPTURED;
}

static void survey_present(struct survey *survey, const struct attendance *each)
{
    const struct collective *own = &each->entry->form->collective;
    const struct rank *rank = each->rank;
    survey->first = survey->first ? survey->first : each;
    survey->present++;
    survey->differs |= !forms_agree(each->entry->form, survey->first->entry->form);
    survey->mixes_graphs |= is_captured(each) != is_captured(survey->first);
    survey->is_rejected |=
        own->state == COLLECTIVE_FAILED && !collective_waits(own) && !rank->failure;
    bool has_failed =
        rank->failure && (rank->failure < each->entry->call || own->state != COLLECTIVE_FINISHED);
    survey->follows_failure |= has_failed;
    survey->has_failure |= has_failed;
    if (!collective_waits(own) && !(own->state == COLLECTIVE_FAILED && has_failed))
        return;
    survey->waiter = survey->waiter ? survey->waiter : each;
    survey->waited = rank->waited > survey->waited ? rank->waited : survey->waited;
    survey->has_given_up |= own->state == COLLECTIVE_FAILED;
}

// Only a side that just sends can finish without the others.
static bool may_finish_alone(const struct attendance *attendance)
{
    const struct collective *own = &attendance->entry->form->collective;
    bool is_root = attendance->member->communicator.rank == own->peer;
    bool spreads = own->kind == COLLECTIVE_BROADCAST || own->kind == COLLECTIVE_SCATTER;
    return own->state == COLLECTIVE_FINISHED &&
           (own->kind == COLLECTIVE_SEND || (collective_has_root(own->kind) && spreads == is_root));
}

static struct survey take_survey(const attendance_list *list)
{
    struct survey survey = {0};
    EACH (each, list) {
        if (each->entry)
            survey_present(&survey, each);
    }
    EACH (each, list) {
        const struct rank *rank = each->rank;
        // Ranks that are stopped together end alike, wherever each has got to.
        survey.has_given_up |=
            survey.waiter && rank->is_whole && rank->ending != survey.waiter->rank->ending;
        if (each->entry || !survey.first)
            continue;
        survey.missing++;
        survey.has_failure |= rank->failure != 0;
        survey.has_idle_missing |= !rank->waits_in.call;
        survey.was_left_unpaired |=
            rank->is_whole && rank->ended_well && may_finish_alone(survey.first);
    }
    return survey;
}

// Returns false if nothing is wrong with it.
static bool judge(const struct survey *survey, int absent, struct divergence *at)
{
    at->is_certain = true;
    if (survey->differs && !survey->follows_failure)
        at->kind = DIVERGENCE_ARGUMENTS;
    else if (survey->is_rejected)
        at->kind = DIVERGENCE_REJECTED;
    else if (!survey->waiter && !survey->differs && !survey->was_left_unpaired)
        return false;
    else if (survey->has_failure)
        at->kind = DIVERGENCE_FAILURE;
    else if (survey->has_idle_missing)
        at->kind = DIVERGENCE_MISSING;
    else if (survey->missing)
        at->kind = DIVERGENCE_DEADLOCK;
    else
        at->kind = absent ? DIVERGENCE_ABSENT : DIVERGENCE_STUCK;
    if (at->kind >= DIVERGENCE_MISSING)
        at->is_certain =
            survey->has_given_up || survey->was_left_unpaired ||
            survey->waited >= (at->sequence > 1 || survey->missing ? LONG_WAIT : LONG_START);
    return true;
}

// A root often has a line of its own, and a send always has.
static uint64_t comparable_line(const struct attendance *attendance)
{
    const struct form *form = attendance->entry ? attendance->entry->form : NULL;
    bool is_root = form && collective_has_root(form->collective.kind) &&
                   form->collective.peer == attendance->member->communicator.rank;
    return form && !is_root && form->collective.kind < COLLECTIVE_SEND ? form->line : 0;
}

// Code that depends on the rank has lines that the other ranks never come from.
static enum line_match match_lines(const attendance_list *list)
{
    const struct attendance *first = NULL;
    enum line_match worst = LINES_AGREE;
    EACH (each, list) {
        uint64_t line = comparable_line(each);
        first = first || !line ? first : each;
        if (line && line != comparable_line(first))
            worst = larger(worst, LINES_DIFFER + map_get(&first->rank->lines, line) +
                                      map_get(&each->rank->lines, comparable_line(first)));
    }
    return worst;
}

static int64_t next_sequence(const struct group *group, uint64_t series, int64_t after)
{
    int64_t next = INT64_MAX;
    EACH (member, &group->members) {
        const struct run *run = map_get_pointer(&(*member)->runs, series);
        if (run && member_last(*member, series) > after)
            next = (int64_t)smaller(next, larger(run->first, after + 1));
        if (next == after + 1)
            break;
    }
    return next;
}

static struct comparison compare_series(const struct job_ranks *job, struct divergence at)
{
    struct comparison found = {0};
    struct divergence lines[LINES_SWAPPED + 1] = {0}; // the first that is at least so bad
    attendance_list list = {0};
    while ((at.sequence = next_sequence(at.group, at.series, at.sequence)) < INT64_MAX) {
        int absent = divergence_attendance(job, &at, &list);
        struct survey survey = take_survey(&list);
        if ((found.mixes_graphs = survey.mixes_graphs))
            break;
        found.matched += survey.present > 1 && at.series != SERIES_OF_SET_UP;
        enum line_match match = survey.follows_failure ? LINES_AGREE : match_lines(&list);
        for (; match > LINES_AGREE && !lines[match].group && !survey.differs; match--)
            lines[match] = (struct divergence){at.group, at.series, at.sequence, DIVERGENCE_LINES,
                                               .is_certain = true};
        if (judge(&survey, absent, &at)) {
            found.first = at;
            break;
        }
    }
    free(list.items);
    bool may_be_shifted = found.first.group && found.first.kind != DIVERGENCE_FAILURE &&
                          found.first.kind != DIVERGENCE_REJECTED &&
                          (found.first.is_certain || found.first.kind == DIVERGENCE_MISSING);
    struct divergence earlier = lines[may_be_shifted ? LINES_SHIFTED : LINES_SWAPPED];
    if (earlier.group) {
        found.outcome = found.first.sequence > earlier.sequence ? found.first : found.outcome;
        found.first = earlier;
    } else if (!found.first.group) {
        found.first = lines[LINES_DIFFER];
        found.first.is_certain = false;
    }
    return found;
}

// By the order of calls in a rank that came to both.
static bool precedes(const struct job_ranks *job, const struct divergence *a,
                     const struct divergence *b)
{
    attendance_list list = {0};
    struct map calls = {0};
    divergence_attendance(job, a, &list);
    EACH (each, &list) {
        if (each->entry)
            map_set(&calls, (uintptr_t)each->rank, each->entry->call);
    }
    divergence_attendance(job, b, &list);
    bool is_earlier = false;
    EACH (each, &list) {
        int64_t call = (int64_t)map_get(&calls, (uintptr_t)each->rank);
        is_earlier |= call && each->entry && call < each->entry->call;
    }
    free(list.items);
    map_free(&calls, NULL);
    return is_earlier;
}

static int weight_of(const struct divergence *divergence)
{
    if (!divergence->group)
        return 0;
    if (!divergence->is_certain)
        return divergence->kind == DIVERGENCE_LINES ? 1 : 2;
    return 3 + DIVERGENCE_STUCK - (int)larger(divergence->kind, DIVERGENCE_LINES);
}

struct comparison divergence_find(const struct job_ranks *job)
{
    struct comparison all = {0};
    EACH (group, &job->groups) {
        struct map_entry series;
        for (size_t position = 0; map_next(&(*group)->series, &position, &series);) {
            struct comparison found =
                compare_series(job, (struct divergence){.group = *group, .series = series.key});
            all.matched += found.matched;
            all.mixes_graphs |= found.mixes_graphs;
            int lead = weight_of(&found.first) - weight_of(&all.first);
            if (lead > 0 || (!lead && all.first.group && precedes(job, &found.first, &all.first))) {
                all.first = found.first;
                all.outcome = found.outcome;
            }
        }
    }
    return all;
}
