#include "tools/cutrace/commands/selection.h"
#include "tools/cutrace/formats/json.h"
#include "tools/cutrace/formats/listing.h"

static void print_calls(const struct criteria *criteria, struct listing *listing, bool json)
{
    struct trace *trace = listing->trace;
    struct call call;
    listing->threads = trace_thread_count(trace) > 1;
    // Who asks for calls by their ids or their names wants to see them.
    const struct call_filter *filter = &criteria->filter;
    bool folds = !listing->verbose && !filter->first && !filter->last && !filter->names;
    struct folding folding = {.trace = trace,
                              .on_call = listing_print_call,
                              .on_fold = listing_print_fold,
                              .context = listing};
    struct selection *selection = selection_begin(trace, criteria);
    while (!ferror(stdout) && selection_next(selection, &call)) {
        if (json) {
            json_write(stdout, json_full_call(trace, &call));
            putchar('\n');
        } else if (folds) {
            folding_add(&folding, &call);
        } else {
            listing_print_call(&call, listing);
        }
    }
    folding_end(&folding);
    selection_end(selection);
    text_free(&listing->line);
}

static int run(int argc, char **argv)
{
    struct criteria criteria = {0};
    struct call_filter *filter = &criteria.filter;
    struct listing listing = {0};
    int64_t range[2] = {0};
    bool json = false;
    const struct option_spec specs[] = {
        {"calls", 'c', OPTION_RANGE, range, "RANGE", "only these ids, as in 16, 10-20 or 10-"},
        {"name", 'n', OPTION_TEXT, &filter->names, "PATTERNS",
         "only these APIs, as in 'cudaMemcpy*,cudaFree'"},
        {"kernel", 'k', OPTION_TEXT, &criteria.kernel, "PATTERNS",
         "only calls on these kernels, as in gather_row or '*gemm*'"},
        {"exclude", 'x', OPTION_LIST, &criteria.excluded, "PATTERNS",
         "leave out these APIs and kernels; may be repeated"},
        {"stream", 0, OPTION_TEXT, &criteria.stream, "STREAM",
         "only calls on that stream: stream#N, a handle, or 0"},
        {"address", 0, OPTION_TEXT, &criteria.address, "ADDRESS",
         "only calls on that buffer: an address, alloc#N or tensor#N"},
        {"line", 0, OPTION_TEXT, &criteria.line, "FILE:LINE",
         "only calls made under that line, range of lines or file"},
        {"thread", 0, OPTION_NUMBER, &filter->thread, "N", "only the thread that is shown as [N]"},
        PROCESS_OPTION(&filter->process),
        {"failed", 'f', OPTION_FLAG, &filter->failed, NULL,
         "only calls that failed or never returned"},
        {"last", 0, OPTION_NUMBER, &criteria.last, "N", "only the last N calls that match"},
        {"outermost", 0, OPTION_FLAG, &filter->outermost, NULL, "leave out nested calls"},
        {"times", 't', OPTION_FLAG, &listing.times, NULL,
         "add each call's start and duration, in seconds"},
        {"stacks", 's', OPTION_FLAG, &listing.stacks, NULL, "add call stacks"},
        {"verbose", 'v', OPTION_FLAG, &listing.verbose, NULL,
         "show every call whole, with its raw arguments and payloads"},
        {"json", 0, OPTION_FLAG, &json, NULL, "print a JSON object for each call"},
    };
    int first = options_parse(&dump_command, specs, LENGTH(specs), argc, argv);
    listing.trace = command_open_trace(&dump_command, argc - first, argv + first);
    filter->first = range[0];
    filter->last = range[1];
    filter->process = filter->process ? command_pick_process(listing.trace, filter->process) : 0;
    print_calls(&criteria, &listing, json);
    free(criteria.excluded.items);
    trace_close(listing.trace);
    return STATUS_DONE;
}

const struct command dump_command = {
    "dump",
    "[TRACE]",
    "Print a line for each call",
    "cutrace dump --last 20 --outermost",
    run,
    .wraps_program = false,
};
