// The subcommands, and the option parser that they share.
#pragma once

#include "schema/trace/trace.h"

struct command {
    const char *name;
    const char *operands;
    const char *summary;
    const char *example;
    int (*run)(int argc, char **argv);
    bool wraps_program; // options end at the first operand, and bad usage exits as for env(1)
};

extern const struct command record_command, dump_command, explain_command, info_command,
    replay_command, bisect_command, check_command, reduce_command, trim_command, peek_command,
    diff_command, export_command, doctor_command;

// The program that `doctor` records.
int doctor_probe_main(void);

enum option_type {
    OPTION_FLAG,    // bool
    OPTION_TEXT,    // const char *
    OPTION_LIST,    // string_list; may be repeated
    OPTION_NUMBER,  // int64_t, above 0
    OPTION_SIZE,    // int64_t bytes, as in 500M or 1.5 GiB
    OPTION_SECONDS, // int64_t nanoseconds, as in 90, 90s or 10m
    OPTION_RANGE,   // int64_t[2], from N, N-M, N- or -M; 0 where open
};

struct option_spec {
    const char *name;
    char letter; // or 0
    enum option_type type;
    void *target;
    const char *value_name;
    const char *help;
};

#define JSON_OPTION(target) {"json", 0, OPTION_FLAG, target, NULL, "print JSON"}
#define PROCESS_OPTION(target)                                                                     \
    {"process", 'p', OPTION_NUMBER, target, "N", "the process with that number or pid"}
#define REPLACE_OPTION(target)                                                                     \
    {"replace-kernel", 0,           OPTION_LIST,                                                   \
     target,           "NAME=FILE", "use that cubin, fatbin or PTX for a kernel; may be repeated"}

// Stores the options and returns the index of the first operand. --help and bad usage end the
// command.
int options_parse(const struct command *command, const struct option_spec *specs, size_t count,
                  int argc, char **argv);
bool options_parse_range(const char *text, int64_t range[2]); // as OPTION_RANGE
_Noreturn void usage_error(const struct command *command, const char *format, ...) PRINTF_LIKE(2);

// Opens the one trace among the operands, or trace.db.
struct trace *command_open_trace(const struct command *command, int count, char **operands);

// The process that --process names. With none named: the one that failed first, or else the
// busiest.
int64_t command_pick_process(struct trace *trace, int64_t named);

// Warns of what the trace lacks.
void command_warn_of_gaps(struct trace *trace);

// Ends the command if a call up to `until` will stop a replay.
void command_require_replayable(struct trace *trace, int64_t process, int64_t until);

// Ends the command unless each NAME=FILE has a kernel of the trace, and a file that can be read.
void command_check_replacements(struct trace *trace, const string_list *replacements);

// The call that --until or --call names. Ends the command if the trace lacks it.
struct call command_find_call(struct trace *trace, int64_t id);

// Creates a file that only its owner can read, or ends the command.
FILE *command_create_output(struct trace *trace, const char *path);

// Ends the command if an output would overwrite the trace that it is made from.
void command_protect_trace(struct trace *trace, const char *output);
void command_protect_file(const char *path, const char *output); // one that is not open

// The same for an output that is a trace, and also if that cannot be written.
void command_check_trace_output(struct trace *trace, const char *output);

// Ends the command if anything written to the stream was lost.
void command_finish_output(FILE *stream, const char *name);
