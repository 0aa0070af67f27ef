// Says what a checkup has not checked. Each gap reads on from "not checked: ".
#include <inttypes.h>
#include <string.h>

#include "base/numbers.h"
#include "replay/search/checks/sites.h"

static void add_launches(struct checkup *checkup, uint64_t count, const char *reason)
{
    checkup->unchecked += count;
    if (count)
        ADD_GAP(checkup, "%" PRIu64 " launch%s %s", count, plural_es(count), reason);
}

static void describe_stop(struct text *text, const struct survey *survey)
{
    const struct outcome *outcome = &survey->outcome;
    uint64_t lacking = value_number_at(survey_tallies(survey), "MiB lacking");
    if (outcome->fault.code)
        text_add(text, "faulted with %s; see 'cutrace bisect'",
                 api_result_name(DOMAIN_DRIVER, outcome->fault.code));
    else if (outcome->progress.ending == ENDING_UNSUPPORTED)
        text_add(text, "cannot be replayed: %s", outcome_refusal(outcome));
    else if (outcome->progress.ending == ENDING_TIMED_OUT)
        text_add(text, "did not end in time. Kernels run one at a time here, so none may wait for "
                       "another");
    else if (outcome->progress.ending != ENDING_FINISHED)
        text_add(text, "crashed the replay with signal %d (%s)", outcome->signal,
                 strsignal(outcome->signal));
    else if (lacking)
        text_add(text,
                 "ran out of memory: the job and the checks need at least %" PRIu64
                 " MiB more than this GPU has free",
                 lacking);
    else
        text_add(text, "failed with %s in the replay",
                 api_result_name(DOMAIN_DRIVER, outcome_code(outcome, survey->stop)));
}

static void add_stop(struct checkup *checkup, const struct survey *survey)
{
    struct cursor *cursor = trace_select(
        checkup->trace,
        (struct call_filter){.process = checkup->process,
                             .first = (int64_t)larger(survey->stop + 1, checkup->first),
                             .last = checkup->last,
                             .kinds = KIND_BIT(KIND_LAUNCH) | KIND_BIT(KIND_GRAPH_LAUNCH),
                             .outermost = true});
    for (struct call call; cursor_next(cursor, &call);)
        checkup->unchecked++;
    cursor_close(cursor);
    struct text reason = {0};
    describe_stop(&reason, survey);
    ADD_GAP(checkup, "all from call %" PRId64 " on, which %s", survey->stop, reason.data);
    text_free(&reason);
}

void gaps_of_survey(struct checkup *checkup, const struct survey *survey)
{
    const cJSON *tallies = survey_tallies(survey);
    const char *problem = value_text_at(tallies, "problem");
    char *unwatched = format_string("whose accesses were not seen, as %s", problem);
    checkup->checked = value_number_at(tallies, "checked");
    add_launches(checkup, value_number_at(tallies, "unseen"),
                 *problem ? unwatched
                          : "whose accesses cannot all be seen, such as tensor-map copies");
    free(unwatched);
    add_launches(checkup, value_number_at(tallies, "doubtful"),
                 "that touched memory to which no pointer was found");
    add_launches(checkup, value_number_at(tallies, "in whole graphs"),
                 "in graphs that cannot be run node by node");
    add_launches(checkup, value_number_at(tallies, "after a wait for a value"),
                 "after a stream began to wait for a value");
    uint64_t textured = value_number_at(tallies, "textured");
    if (textured)
        ADD_GAP(checkup, "what %" PRIu64 " launch%s reached through textures and surfaces",
                textured, plural_es(textured));
    if (survey->stop)
        add_stop(checkup, survey);
    if (value_number_at(tallies, "data missing"))
        ADD_GAP(checkup, "NaNs, and whatever else depends on the uploads that the trace lacks; "
                         "record without --no-data");
    EACH_FINDING (report, &survey->outcome, check_names[CHECK_NAN]) {
        uint64_t untyped = value_number_at(report, "untyped");
        if (untyped && checkup->checks & CHECK_BIT(CHECK_NAN))
            ADD_GAP(checkup,
                    "whether %" PRIu64
                    " launch%s made NaNs, other than by a guess, in outputs of no known type",
                    untyped, plural_es(untyped));
    }
    if (survey->difference && !checkup->replacements.count &&
        !(checkup->checks & CHECK_BIT(CHECK_DETERMINISM)))
        checkup->difference = trace_outermost_id(checkup->trace, survey->difference);
    const struct cut *cut = trace_cut(checkup->trace, checkup->process);
    if (cut && cut->calls)
        ADD_GAP(checkup,
                "the %" PRId64 " dropped call%s before call %" PRId64
                ", and whether those left NaNs or unwritten bytes behind",
                cut->calls, plural(cut->calls), cut->before);
    size_t others = trace_processes(checkup->trace)->count - 1;
    if (others)
        ADD_GAP(checkup, "%zu other process%s; choose one with --process", others,
                plural_es(others));
}

static void add_sites(struct checkup *checkup, const site_list *sites, enum standing standing,
                      unsigned checks, const char *noun, const char *reason)
{
    size_t count = 0;
    int64_t first = 0;
    EACH (site, sites) {
        if (site->standing == standing && checks & CHECK_BIT(site->check) && !count++)
            first = trace_outermost_id(checkup->trace, site->launches.items[0]);
    }
    if (count)
        ADD_GAP(checkup, "%zu %s%s (%scall %" PRId64 ") %s", count, noun, plural(count),
                count > 1 ? "from " : "", first, reason);
}

void gaps_of_sites(struct checkup *checkup, const site_list *sites)
{
    add_sites(checkup, sites, SITE_UNTESTED, DEFAULT_CHECKS, "suspect",
              "that no replay could prove or clear, as later results vary or are never read");
    add_sites(checkup, sites, SITE_EXCUSED, CHECK_BIT(CHECK_UNINITIALISED), "download",
              "with unwritten bytes that may be padding or spare room");
    add_sites(checkup, sites, SITE_EXCUSED, CHECK_BIT(CHECK_RACES), "use",
              "of a blocking upload on a stream that does not wait for its last bytes");
    if (checkup->difference && !checkup->findings.count)
        ADD_GAP(checkup,
                "why call %" PRId64 " read other data than in the recording; try --for determinism",
                checkup->difference);
}
