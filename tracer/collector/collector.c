#include "tracer/collector/collector.h"

#include <poll.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/driver.h"
#include "base/paths.h"
#include "tracer/collector/client.h"
#include "tracer/collector/destination.h"
#include "tracer/collector/driver_build.h"
#include "tracer/collector/listener.h"
#include "tracer/collector/program.h"
#include "tracer/collector/verdicts.h"

#define COMMIT_INTERVAL (100 * MILLISECOND)
// A commit waits this long for a moment between the queries of other programs. The two together
// stay below the quarter second that a kill may lose.
#define COMMIT_GRACE (100 * MILLISECOND)
// A burst of records is committed sooner, once it is this large and an eighth of all so far.
#define COMMIT_BYTES (2 * MIB)
#define ACTIVE_INTERVAL (200 * MILLISECOND)
#define CHORE_INTERVAL (10 * MILLISECOND)
#define ORPHAN_PATIENCE (3 * SECOND)
#define ENV_INJECTION "CUDA_INJECTION64_PATH"
#define ENV_NVTX_INJECTION "NVTX_INJECTION64_PATH"

struct collector {
    struct recording recording;
    struct window *window; // or NULL
    struct program program;
    struct destination destination;
    struct listener listener;
    bool stopped; // nothing more can be recorded
    VECTOR(struct client *) clients;
    bool changed;
    uint64_t committed, uncommitted; // bytes of records
    int64_t last_needed;             // when the program or a traced process last ran
    int64_t last_commit;
    int64_t last_safe; // when a kill would last have lost nothing
};

static char *find_cupti(const char *program)
{
    const char *problem = driver_load();
    int version = 0;
    if (problem)
        die(STATUS_RECORD_FAILED, "%s", problem);
    driver.cuDriverGetVersion(&version);
    char *path = path_of_cuda_library("cupti", version / 1000, ENV_CUPTI, program);
    const char *named = getenv(ENV_CUPTI);
    if (!path && named && *named)
        die(STATUS_RECORD_FAILED,
            "%s names %s, which does not exist. Set it to a libcupti.so, or unset it", ENV_CUPTI,
            named);
    if (!path)
        die(STATUS_RECORD_FAILED,
            "CUPTI (libcupti.so.%d) was not found. Install the CUDA toolkit or NVIDIA's CUPTI "
            "wheel for Python, or set %s to the library. 'cutrace doctor' tells more",
            version / 1000, ENV_CUPTI);
    return path;
}

static struct writer *create_trace(struct destination *destination,
                                   const struct record_options *options, const char *program)
{
    struct writer *writer =
        destination_create(destination, options->output, program, options->command);
    struct text command = {0};
    for (char *const *word = options->command; *word; word++) {
        text_add(&command, "%s", command.length ? " " : "");
        text_add_shell_word(&command, *word);
    }
    char host[256] = "";
    gethostname(host, sizeof host - 1);
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    writer_set_text(writer, "cutrace version", CUTRACE_VERSION);
    writer_set_text(writer, "command", command.data);
    writer_set_text(writer, "host", host);
    writer_set_number(writer, "started", now.tv_sec * SECOND + now.tv_nsec);
    writer_set_number(writer, "all calls", options->all_calls);
    writer_set_number(writer, "no data", options->no_data);
    writer_set_number(writer, "collectives", options->collectives);
    writer_set_number(writer, "gpu times", options->gpu_times);
    writer_set_number(writer, "complete", false);
    char *build = driver_build_find();
    if (build)
        writer_set_text(writer, "driver build", build);
    free(build);
    EACH (label, &options->labels)
        writer_set_label(writer, *label);
    writer_commit(writer, NULL, 0);
    text_free(&command);
    if (writer_error(writer)) {
        writer_finish(writer);
        if (!destination_withdraw(destination) && destination_is_ours(destination))
            unlink(destination->path);
        die(STATUS_RECORD_FAILED, "cannot write %s: %s. Choose another file with -o",
            options->output, writer_error(writer));
    }
    return writer;
}

static void accept_clients(struct collector *collector)
{
    for (int socket; (socket = listener_accept(&collector->listener)) >= 0;) {
        destination_keep(&collector->destination);
        collector->changed = true;
        struct client *client = client_accept(&collector->recording, collector->window, socket,
                                              collector->clients.count);
        if (client)
            PUSH(&collector->clients, client);
    }
}

static void close_clients(struct collector *collector, bool all)
{
    size_t kept = 0;
    EACH (client, &collector->clients) {
        if (client_has_ended(*client) || all)
            client_close(*client);
        else
            collector->clients.items[kept++] = *client;
    }
    collector->changed |= kept != collector->clients.count;
    collector->clients.count = kept;
}

static void commit(struct collector *collector)
{
    flight_list in_flight = {0};
    EACH (client, &collector->clients)
        client_flush(*client, &in_flight);
    writer_commit(collector->recording.writer, in_flight.items, in_flight.count);
    free(in_flight.items);
    if (collector->window)
        window_note_commit(collector->window);
    collector->changed = false;
    collector->committed += collector->uncommitted;
    collector->uncommitted = 0;
    collector->last_commit = collector->last_safe = clock_now();
}

static bool should_commit(struct collector *collector, int64_t now, bool is_wanted)
{
    uint64_t max_size = collector->recording.max_size;
    uint64_t so_far = max_size ? smaller(collector->committed, max_size / 4) : collector->committed;
    if (!collector->changed)
        collector->last_safe = now;
    bool due = is_wanted ||
               (collector->changed && now - collector->last_commit > COMMIT_INTERVAL) ||
               collector->uncommitted > larger(COMMIT_BYTES, so_far / 8);
    return due && (writer_prepare_commit(collector->recording.writer) ||
                   now - collector->last_safe > COMMIT_INTERVAL + COMMIT_GRACE);
}

static void stop_recording(struct collector *collector)
{
    listener_close(&collector->listener);
    collector->stopped = true;
    close_clients(collector, true);
}

// Returns how many bytes it read.
static uint64_t drain(struct collector *collector)
{
    uint64_t bytes = 0;
    for (size_t i = 0; i < collector->clients.count; i++) {
        if (recording_has_room(&collector->recording))
            bytes += client_drain(collector->clients.items[i]);
        else
            stop_recording(collector);
    }
    collector->changed |= bytes > 0;
    collector->uncommitted += bytes;
    return bytes;
}

static void give_up_on(struct collector *collector, pid_t orphan)
{
    char *warning = format_string("process %d outlived the program, and is not recorded if it "
                                  "starts CUDA later. To include it, have the program wait for it",
                                  orphan);
    recording_lose(&collector->recording, 0, warning);
    free(warning);
}

// Whether the program has ended, and all that it left behind. A process that has not started CUDA
// may be a daemon, so it is waited for only briefly.
static bool is_over(struct collector *collector, int64_t now)
{
    const struct program *program = &collector->program;
    // Before the connections are looked at, as one may be made just before its process ends.
    pid_t orphan = program->ended && !collector->stopped ? program_find_orphan(program) : 0;
    accept_clients(collector);
    close_clients(collector, false);
    bool is_late = program->deadline && now >= program->deadline;
    if (!program->ended || collector->clients.count) {
        collector->last_needed = now;
        if (is_late)
            recording_lose(&collector->recording, 0,
                           "recording was interrupted while processes of the program still ran");
        return is_late;
    }
    if (orphan && !is_late && now - collector->last_needed < ORPHAN_PATIENCE)
        return false;
    if (orphan)
        give_up_on(collector, orphan);
    return true;
}

static void collect(struct collector *collector)
{
    int64_t last_chores = 0;
    int64_t last_record = 0;
    collector->last_needed = clock_now();
    for (;;) {
        uint64_t bytes = drain(collector);
        enum window_need need = collector->window ? window_advance(collector->window) : WINDOW_IDLE;
        collector->changed |= need != WINDOW_IDLE;
        // Reading close behind a tracer takes from it the cache lines that it is writing, so a
        // collector that has caught up lets a millisecond of records gather.
        bool busy = bytes >= BYTES_PER_DRAIN || need == WINDOW_BUSY;
        int64_t now = clock_now();
        last_record = bytes ? now : last_record;
        if (should_commit(collector, now, need == WINDOW_WANTS_COMMIT))
            commit(collector);
        if (busy && now - last_chores < CHORE_INTERVAL)
            continue;
        last_chores = now;
        struct pollfd sources[] = {{collector->program.signals.file, POLLIN, 0},
                                   {collector->listener.sockets[SOCKET_ABSTRACT], POLLIN, 0},
                                   {collector->listener.sockets[SOCKET_FILE], POLLIN, 0}};
        // Tracers make no system call to wake the collector, so it looks often while they are
        // active.
        int pause = busy ? 0 : now - last_record < ACTIVE_INTERVAL ? 1 : 10;
        poll(sources, LENGTH(sources), pause);
        program_handle_signals(&collector->program);
        if (is_over(collector, now))
            return;
    }
}

static void finish_trace(struct collector *collector, const char *path)
{
    struct writer *writer = collector->recording.writer;
    int status = collector->program.status;
    stop_recording(collector);
    if (collector->window)
        window_finish(collector->window);
    writer_set_number(writer, WIFSIGNALED(status) ? "signal" : "exit status",
                      WIFSIGNALED(status) ? WTERMSIG(status) : WEXITSTATUS(status));
    writer_set_number(writer, "duration", clock_now() - collector->recording.start);
    writer_set_number(writer, "complete", collector->recording.complete);
    // An incomplete trace may lack the calls that would tell.
    if (collector->recording.complete)
        verdicts_write(writer);
    int64_t deadline = clock_now() + COMMIT_GRACE;
    while (!writer_prepare_commit(writer) && clock_now() < deadline)
        poll(NULL, 0, 1);
    writer_finish(writer);
    if (writer_error(writer))
        warn("cannot write %s: %s. The trace is incomplete; the program was not affected", path,
             writer_error(writer));
    writer_close(writer);
}

// The codes with which a shell, the loader and cutrace say so.
static bool never_started(int status)
{
    return WIFEXITED(status) && (WEXITSTATUS(status) == STATUS_NOT_FOUND ||
                                 WEXITSTATUS(status) == STATUS_NOT_EXECUTABLE);
}

static void conclude(struct collector *collector, const struct record_options *options)
{
    struct destination *destination = &collector->destination;
    if (!destination_is_ours(destination))
        warn("%s was removed, or another recording took its name. Give each its own file, as in "
             "-o 'rank-%%q{RANK}.db'",
             options->output);
    else if (never_started(collector->program.status) && destination_withdraw(destination))
        inform("the program did not start, so %s is as it was", options->output);
    else
        program_follow_with(&collector->program, options->report, options->output);
    destination_keep(destination);
    free(destination->path);
}

void collector_record(const struct record_options *options)
{
    char *program = program_find(options->command[0]);
    char *tracer = path_of_tracer();
    if (!tracer)
        die(STATUS_RECORD_FAILED,
            "libcutrace-tracer.so is missing from this installation. Install cutrace again");
    char *cupti = find_cupti(options->command[0]);
    const char *other = getenv(ENV_INJECTION);
    if (other && *other && strcmp(other, tracer) != 0)
        warn("%s will not be loaded: the driver takes one tool in %s", other, ENV_INJECTION);
    const char *nvtx_tool = getenv(ENV_NVTX_INJECTION);
    if (nvtx_tool && *nvtx_tool && strcmp(nvtx_tool, tracer) != 0)
        warn("NVTX ranges will not be recorded: %s names %s", ENV_NVTX_INJECTION, nvtx_tool);

    struct collector collector = {0};
    signals_take_over(&collector.program.signals);
    struct writer *writer = create_trace(&collector.destination, options, program);
    recording_begin(&collector.recording, writer, options->max_size);
    recording_name_job(&collector.recording, environment_job_id());
    if (options->window)
        collector.window = window_create(&collector.recording, options->window);
    listener_choose_name(&collector.listener);
    writer_start_watchdog(writer, collector.listener.file.sun_path);
    // Only now, or the trace's watchdog would hold it open once the collector has closed it.
    listener_open(&collector.listener);
    const char *named_cupti = getenv(ENV_CUPTI);
    const char *const environment[] = {
        ENV_INJECTION,
        tracer,
        ENV_NVTX_INJECTION,
        nvtx_tool && *nvtx_tool ? nvtx_tool : tracer,
        ENV_COLLECTOR,
        collector.listener.name,
        ENV_CUPTI,
        cupti,
        ENV_CUPTI_NAMED,
        named_cupti && *named_cupti ? "1" : NULL,
        ENV_ALL_CALLS,
        options->all_calls ? "1" : NULL,
        ENV_NO_DATA,
        options->no_data ? "1" : NULL,
        ENV_GPU_TIMES,
        options->gpu_times ? "1" : NULL,
        ENV_COLLECTIVES,
        options->collectives ? "1" : NULL,
        ENV_WINDOW,
        options->window ? "1" : NULL,
        NULL,
    };
    program_start(&collector.program, options->command, environment);
    writer_set_number(writer, "pid", collector.program.pid);
    // Looking for debug information on a server would hold the program up.
    unsetenv("DEBUGINFOD_URLS");

    collect(&collector);
    finish_trace(&collector, options->output);
    recording_free(&collector.recording);
    free(collector.clients.items);
    free(cupti);
    free(tracer);
    free(program);
    conclude(&collector, options);
    free(collector.program.strangers.items);
    program_imitate_end(collector.program.status);
}
