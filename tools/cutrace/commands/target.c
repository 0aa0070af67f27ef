#include "tools/cutrace/commands/target.h"

#include <inttypes.h>

#include "base/numbers.h"

static void report_trial(const struct search *search, const struct job *job, bool failed)
{
    if (job->selection)
        return;
    struct text what = {0};
    if (job->until)
        text_add(&what, "up to call %" PRId64, job->until);
    else
        text_add(&what, "all calls");
    if (job->note)
        text_add(&what, ", %s", job->note);
    if (search->obstacle.code)
        inform("trial %d: %s: has another %s, %s at call %" PRId64, search->trials, what.data,
               search->outcome.fault.code ? "fault" : "failure",
               api_result_name(DOMAIN_DRIVER, search->obstacle.code), search->obstacle.call);
    else
        inform("trial %d: %s: %s", search->trials, what.data,
               failed                                               ? "fails"
               : search->outcome.progress.ending != ENDING_FINISHED ? "stopped"
                                                                    : "passes");
    text_free(&what);
}

static int parse_error(const char *name)
{
    char *end;
    int code = (int)smaller(strtoull(name, &end, 10), INT32_MAX);
    if ((*end && !api_result_value(name, &code)) || !code)
        die(STATUS_BAD_INPUT,
            "--error %s is not a CUDA error. Write it as CUDA_ERROR_INVALID_VALUE, "
            "cudaErrorInvalidValue or 1",
            name);
    return code;
}

static bool aim(struct target *target, struct search *search, struct diagnosis *unproven)
{
    if (!target->error) {
        bool found = bisect_aim_at_failure(search, unproven);
        if (!found && !unproven->kind)
            inform("%s has no failure to look for", trace_path(search->trace));
        return found;
    }
    target->passed_over =
        bisect_aim_at_code(search, parse_error(target->error), target->include_handled);
    if (target->passed_over)
        inform("passed over %" PRId64
               " handled failure%s with that result; --include-handled keeps them",
               target->passed_over, plural(target->passed_over));
    return true;
}

static void describe_absence(const struct search *search, struct text *text)
{
    const struct met_failure *other = &search->first_obstacle;
    const char *sought = api_result_name(DOMAIN_DRIVER, search->code);
    text_add(text, "%s %s in %d trial%s%s", other->code ? "no proof of" : "no replay failed with",
             sought, search->trials, plural(search->trials),
             search->replacements.count ? ", with the kernel replaced" : "");
    if (other->code)
        text_add(text, ": a replay stops with %s at call %" PRId64,
                 api_result_name(DOMAIN_DRIVER, other->code), other->call);
    if (search->fault.report.id && api_results_are_one_fault(other->code, search->code))
        text_add(text,
                 ", in work that the recording saw finish without a fault. 'cutrace bisect "
                 "--error %d' looks at that one",
                 other->code);
    else if (other->code)
        text_add(text, ". 'cutrace replay' shows what differs");
    else if (search->call && !search->replacements.count)
        text_add(text, ", though the recording did. 'cutrace replay' shows what differs");
}

static void report_zeros(const struct search *search, struct diagnosis *diagnosis)
{
    char *note =
        format_string("the trace lacks data that call %" PRId64
                      " uploads, so the trials ran on zeros, and not on the program's data",
                      search->lacking_upload);
    warn("%s", note);
    if (diagnosis->kind)
        diagnosis_add_detail(diagnosis, "limit: %s", note);
    free(note);
}

bool target_bisect(struct target *target, struct trace *trace, struct search *search,
                   struct bisection *bisection)
{
    *bisection = (struct bisection){0};
    *search = (struct search){
        .trace = trace,
        .process = command_pick_process(trace, target->process),
        .time_limit =
            target->trial_time_limit ? target->trial_time_limit : trial_default_time_limit(trace),
        .repeats = (int)smaller(target->repeat, INT32_MAX),
        .replacements = target->replacements,
        .report = report_trial,
    };
    command_check_replacements(trace, &target->replacements);
    command_warn_of_gaps(trace);
    if (!aim(target, search, &bisection->diagnosis))
        return false;
    command_require_replayable(trace, search->process,
                               api_result_is_sticky(search->code) ? 0 : search->call);
    bisect_run(search, bisection);
    if (search->lacking_upload)
        report_zeros(search, &bisection->diagnosis);
    if (bisection->diagnosis.kind)
        return true;
    describe_absence(search, &bisection->diagnosis.message);
    inform("%s", bisection->diagnosis.message.data);
    return false;
}
