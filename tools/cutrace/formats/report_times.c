// The report's start-up time, and the calls and kernels that took longest apart from that.
#include <inttypes.h>

#include "analysis/summary/statistics.h"
#include "base/numbers.h"
#include "tools/cutrace/formats/html.h"
#include "tools/cutrace/formats/report.h"

enum { TOP = 10, LONGEST_NAME = 200 };

enum table { TABLE_CALLS, TABLE_LAUNCHES, TABLE_GPU_TIMES };

static void write_startup(FILE *stream, const struct startup *startup)
{
    static const char *const parts[STARTUP_PARTS] = {
        [STARTUP_INIT] = "to initialise the driver",
        [STARTUP_CONTEXT] = "to create contexts",
        [STARTUP_MODULES] = "to load code",
        [STARTUP_FIRST_LAUNCH] = "in each kernel's first launch",
    };
    if (!startup_total(startup))
        return;
    fputs("<h2>Start-up</h2><p id=startup>", stream);
    html_text(stream, "Start-up took %s", amount_of_time(startup_total(startup)).text);
    const char *separator = ":";
    for (enum startup_part part = 0; part < STARTUP_PARTS; part++) {
        if (!startup->times[part] || (part == STARTUP_INIT && startup->lacks_init))
            continue;
        html_text(stream, "%s %s %s", separator, amount_of_time(startup->times[part]).text,
                  parts[part]);
        separator = ",";
    }
    fputs(startup->lacks_init ? ". The time of cuInit is not known." : ".", stream);
    fputs(" The times of calls below leave start-up out.</p>\n", stream);
}

static void write_tally(FILE *stream, const struct tally *tally, enum table table)
{
    const struct distribution *time =
        table == TABLE_GPU_TIMES ? &tally->gpu_time : &tally->steady_time;
    int length = function_name_length(tally->name);
    fputs("<tr>", stream);
    html_element(stream, "td class=name", "%.*s%s", (int)smaller(length, LONGEST_NAME), tally->name,
                 length > LONGEST_NAME ? "…" : "");
    if (table == TABLE_LAUNCHES)
        html_element(stream, "td", "%" PRIu64, tally->runs);
    html_element(stream, "td", "%" PRIu64, table == TABLE_GPU_TIMES ? time->count : tally->calls);
    html_element(stream, "td", "%" PRIu64, tally->failed - tally->expected);
    const uint64_t times[] = {time->total, distribution_percentile(time, 50),
                              distribution_percentile(time, 99)};
    for (size_t i = 0; i < LENGTH(times); i++)
        html_element(stream, "td", "%s", time->count ? amount_of_time(times[i]).text : "–");
    fputs("</tr>\n", stream);
}

static void write_top(FILE *stream, tally_list *tallies, enum table table)
{
    const char *what = table == TABLE_CALLS ? "call" : "kernel";
    if (!tallies->count)
        return;
    tallies_sort_by_steady_time(tallies);
    html_element(stream, "h2", "Top %ss, by time %s", what,
                 table == TABLE_GPU_TIMES ? "on the GPU" : "on the calling thread");
    fprintf(stream,
            "<table class=numbers><tr><th class=name>%s<th>%s<th>failed<th>total<th>median"
            "<th>99th percentile</tr>\n",
            what, table == TABLE_LAUNCHES ? "runs<th>launch calls" : "count");
    for (size_t i = 0; i < tallies->count && i < TOP; i++)
        write_tally(stream, &tallies->items[i], table);
    fputs("</table>", stream);
    if (tallies->count > TOP)
        html_element(stream, "p class=quiet",
                     "%zu more are left out; 'cutrace export --summary' has all.",
                     tallies->count - TOP);
}

static void write_graphs(FILE *stream, const struct statistics *statistics)
{
    uint64_t launches = statistics->graph_launches;
    if (!launches || !statistics->kernels.count)
        return;
    fputs("<p class=quiet>", stream);
    html_text(
        stream,
        "Runs include those by %" PRIu64
        " launch%s of graphs, and no captured launch. The times are those of the launch calls.",
        launches, plural_es(launches));
    if (statistics->incomplete_graph_launches)
        html_text(stream, " Of %" PRIu64 ", not all kernels are known.",
                  statistics->incomplete_graph_launches);
    fputs("</p>", stream);
}

void report_write_times(const struct report *report)
{
    FILE *stream = report->stream;
    struct statistics statistics = statistics_gather(report->trace, report->process, diagnose_kind);
    bool on_gpu = statistics.kernels.count && statistics.kernels.items[0].gpu_time.count;
    fputs("<section id=top>", stream);
    write_startup(stream, &statistics.startup);
    write_top(stream, &statistics.apis, TABLE_CALLS);
    write_top(stream, &statistics.kernels, on_gpu ? TABLE_GPU_TIMES : TABLE_LAUNCHES);
    if (!on_gpu)
        write_graphs(stream, &statistics);
    fputs("</section>\n", stream);
    statistics_free(&statistics);
}
