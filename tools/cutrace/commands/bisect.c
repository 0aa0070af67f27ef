#include <inttypes.h>

#include "replay/search/experiments/experiments.h"
#include "tools/cutrace/commands/target.h"
#include "tools/cutrace/formats/json.h"
#include "tools/cutrace/formats/plain.h"
#include "tools/cutrace/formats/traceback.h"

static void print_text(const struct search *search, const struct bisection *bisection,
                       const struct experiments *experiments)
{
    plain_print_diagnosis(stdout, search->trace, &bisection->diagnosis, "error");
    traceback_print(stdout, search->trace, &bisection->diagnosis, false);
    if (!search->trials) {
        print_line(stdout, "no proof: %s", bisection->diagnosis.beyond_replay);
        return;
    }
    struct text before = {0};
    if (bisection->other_code)
        text_add(&before, "a replay up to call %" PRId64 " has only another failure, %s, and one",
                 bisection->passing, api_result_name(DOMAIN_DRIVER, bisection->other_code));
    else if (bisection->passing)
        text_add(&before, "a replay up to call %" PRId64 " passes, and one", bisection->passing);
    else
        text_add(&before, "it is the first call, and a replay");
    print_line(stdout, "proof: %s up to call %" PRId64 " fails (%d trial%s)", before.data,
               bisection->failing, search->trials, plural(search->trials));
    if (bisection->failed_runs < bisection->runs)
        print_line(
            stdout,
            "flaky: the fault appeared in %d of %d runs, so each pass was confirmed %d times",
            bisection->failed_runs, bisection->runs, search->repeats);
    if (experiments->workers)
        print_line(stdout, "experiments: %zu change%s tried, in %d replay%s",
                   experiments->log.count, plural(experiments->log.count), experiments->workers,
                   plural(experiments->workers));
    text_free(&before);
}

static void add_experiments(cJSON *result, const struct bisection *bisection,
                            const struct experiments *experiments)
{
    cJSON *log = cJSON_AddArrayToObject(result, "experiments");
    EACH (experiment, bisection->log.count ? &bisection->log : &experiments->log) {
        cJSON *entry = value_append_object(log);
        value_add(entry, "change", value_from_text(experiment->change));
        value_add(entry, "code", value_from_signed(experiment->code));
    }
    value_add(result, "argument", value_from_text(experiments->argument));
    cJSON *edits = cJSON_AddArrayToObject(result, "set");
    EACH (edit, &experiments->accepted.edits)
        cJSON_AddItemToArray(edits, value_from_text(*edit));
}

static void experiment(struct search *search, struct diagnosis *diagnosis, bool no_rules,
                       struct experiments *experiments)
{
    struct call call;
    if (api_result_is_sticky(search->code) ||
        !trace_call(search->trace, diagnosis->call.id, &call) || !call.code)
        return;
    if (no_rules) {
        diagnosis_free(diagnosis);
        *diagnosis = diagnose_without_rules(search->trace, &call);
    }
    experiments_run(search, diagnosis, experiments);
}

static void print_json(const struct search *search, const struct bisection *bisection,
                       const struct target *target, const struct experiments *experiments)
{
    cJSON *result = json_diagnosis(search->trace, &bisection->diagnosis);
    if (!bisection->diagnosis.kind && bisection->diagnosis.message.length)
        value_replace(result, "message", value_from_text(bisection->diagnosis.message.data));
    value_add(result, "trials", value_from_signed(search->trials));
    value_add(result, "passed_over", value_from_signed(target->passed_over));
    bool has_passed = bisection->diagnosis.kind && bisection->passing && !bisection->other_code;
    value_add(result, "last_passing",
              has_passed ? value_from_signed(bisection->passing) : cJSON_CreateNull());
    value_add(result, "runs", value_from_signed(bisection->runs));
    value_add(result, "failed_runs", value_from_signed(bisection->failed_runs));
    add_experiments(result, bisection, experiments);
    json_print(result);
}

static int run(int argc, char **argv)
{
    struct target target = {0};
    bool json = false;
    bool no_rules = false;
    const struct option_spec specs[] = {TARGET_OPTIONS(&target),
                                        REPLACE_OPTION(&target.replacements),
                                        {"no-rules", 0, OPTION_FLAG, &no_rules, NULL,
                                         "explain a rejected call by experiments alone"},
                                        JSON_OPTION(&json)};
    int first = options_parse(&bisect_command, specs, LENGTH(specs), argc, argv);
    struct trace *trace = command_open_trace(&bisect_command, argc - first, argv + first);

    struct search search;
    struct bisection bisection;
    struct experiments experiments = {0};
    if (target_bisect(&target, trace, &search, &bisection))
        experiment(&search, &bisection.diagnosis, no_rules, &experiments);
    bool found = bisection.diagnosis.kind != NULL;
    if (json)
        print_json(&search, &bisection, &target, &experiments);
    else if (found)
        print_text(&search, &bisection, &experiments);
    experiments_free(&experiments);
    bisection_free(&bisection);
    free(target.replacements.items);
    search_free(&search);
    trace_close(trace);
    return found ? STATUS_DONE : STATUS_DIFFERENT;
}

const struct command bisect_command = {
    "bisect",
    "[TRACE]",
    "Find by replay the call that fails, and by experiment why",
    "cutrace bisect --error CUDA_ERROR_ILLEGAL_ADDRESS",
    run,
    .wraps_program = false,
};
