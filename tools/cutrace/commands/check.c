#include "tools/cutrace/commands/checks.h"
#include "tools/cutrace/formats/json.h"
#include "tools/cutrace/formats/plain.h"
#include "tools/cutrace/formats/traceback.h"

static void print_text(const struct checkup *checkup)
{
    size_t number = 0;
    EACH (finding, &checkup->findings) {
        plain_print_diagnosis(stdout, checkup->trace, finding, "error");
        // Later findings often follow from the first.
        if (!number)
            traceback_print(stdout, checkup->trace, finding, false);
        print_line(stdout, "  finding %zu, by the check for %s", ++number, finding->check);
        putchar('\n');
    }
    struct text line = {0};
    checks_describe(&line, checkup);
    text_print_line(&line, stdout);
    text_free(&line);
}

static void print_json(const struct checkup *checkup)
{
    cJSON *result = cJSON_CreateObject();
    value_add(result, "findings", json_findings(checkup->trace, &checkup->findings));
    cJSON *launches = cJSON_AddObjectToObject(result, "launches");
    value_add(launches, "checked", value_from_unsigned(checkup->checked));
    value_add(launches, "unchecked", value_from_unsigned(checkup->unchecked));
    cJSON *checks = cJSON_AddArrayToObject(result, "checks");
    for (enum check check = 0; check < CHECKS; check++) {
        if (checkup->checks & CHECK_BIT(check))
            cJSON_AddItemToArray(checks, value_from_text(check_names[check]));
    }
    cJSON *gaps = cJSON_AddArrayToObject(result, "not_checked");
    EACH (gap, &checkup->gaps)
        cJSON_AddItemToArray(gaps, value_from_text(*gap));
    value_add(result, "replays", value_from_signed(checkup->replays));
    json_print(result);
}

static int run(int argc, char **argv)
{
    struct check_options options = {0};
    int64_t process = 0;
    bool json = false;
    const struct option_spec specs[] = {
        CHECK_OPTIONS(&options),
        REPLACE_OPTION(&options.replacements),
        {"time-limit", 0, OPTION_SECONDS, &options.time_limit, "SECONDS",
         "end a replay that stays that long at one call"},
        PROCESS_OPTION(&process),
        JSON_OPTION(&json),
    };
    int first = options_parse(&check_command, specs, LENGTH(specs), argc, argv);
    struct trace *trace = command_open_trace(&check_command, argc - first, argv + first);
    struct checkup checkup = checks_run(&options, trace, command_pick_process(trace, process));
    (json ? print_json : print_text)(&checkup);
    int status = checkup.findings.count           ? STATUS_DIFFERENT
                 : checkup_saw_anything(&checkup) ? STATUS_DONE
                                                  : STATUS_CANNOT;
    checkup_free(&checkup);
    free(options.replacements.items);
    trace_close(trace);
    return status;
}

const struct command check_command = {
    "check",
    "[TRACE]",
    "Find by replay the mistakes that raise no CUDA error",
    "cutrace check --for bounds,races",
    run,
    .wraps_program = false,
};
