#include "tracer/collector/program.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/fatal.h"
#include "base/numbers.h"

// What Slurm and Kubernetes leave between SIGTERM and SIGKILL.
#define GRACE_PERIOD (30 * SECOND)

static _Noreturn void refuse(const char *name, int error)
{
    if (error == ENOENT)
        die(STATUS_NOT_FOUND, "cannot run %s: %s. %s", name, strerror(error),
            strchr(name, '/') ? "Check the path"
                              : "It is not on PATH; write ./NAME for a program in this folder");
    die(STATUS_NOT_EXECUTABLE, "cannot run %s: %s. It must be an executable file", name,
        strerror(error));
}

static int check_file(const char *path)
{
    struct stat status;
    if (stat(path, &status) != 0)
        return errno == ENOTDIR ? ENOENT : errno;
    return S_ISREG(status.st_mode) && access(path, X_OK) == 0 ? 0 : EACCES;
}

static char *find_on_path(const char *name, int *error)
{
    const char *path = getenv("PATH");
    char *folders = duplicate(path ? path : "/bin:/usr/bin");
    char *candidate = NULL;
    *error = ENOENT;
    for (char *rest = folders; rest && *error;) {
        const char *folder = strsep(&rest, ":");
        free(candidate);
        candidate = format_string("%s/%s", *folder ? folder : ".", name);
        int result = access(candidate, F_OK) == 0 ? check_file(candidate) : ENOENT;
        *error = result == ENOENT ? *error : result;
    }
    free(folders);
    return candidate;
}

char *program_find(const char *name)
{
    int error = check_file(name);
    char *file = strchr(name, '/') || !*name ? duplicate(name) : find_on_path(name, &error);
    if (error)
        refuse(name, error);
    return file;
}

static pid_list list_children(void)
{
    pid_list children = {0};
    char *path = format_string("/proc/self/task/%d/children", getpid());
    FILE *file = fopen(path, "re");
    for (char word[16]; file && fscanf(file, "%15s", word) == 1;)
        PUSH(&children, (pid_t)strtol(word, NULL, 10));
    if (file)
        fclose(file);
    free(path);
    return children;
}

static void lift_limit(int resource)
{
    struct rlimit limit;
    if (getrlimit(resource, &limit) == 0)
        setrlimit(resource, &(struct rlimit){limit.rlim_max, limit.rlim_max});
}

void program_start(struct program *program, char *const *command, const char *const *environment)
{
    program->strangers = list_children();
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    signals_forget_group(&program->signals);
    program->pid = fork();
    if (program->pid < 0)
        die(STATUS_RECORD_FAILED, "cannot start %s: %s", command[0], strerror(errno));
    if (program->pid == 0) {
        signals_restore(&program->signals);
        for (const char *const *pair = environment; pair[0]; pair += 2) {
            if (pair[1])
                setenv(pair[0], pair[1], 1);
            else
                unsetenv(pair[0]);
        }
        execvp(command[0], command);
        if (errno == ENOENT)
            die(STATUS_NOT_FOUND, "cannot run %s: its interpreter is missing. Check its first line",
                command[0]);
        refuse(command[0], errno);
    }
    // They were set for the program, and the collector works for all of its processes.
    lift_limit(RLIMIT_NOFILE);
    lift_limit(RLIMIT_CPU);
}

static void pass_on(struct program *program, const struct received_signal *received)
{
    const struct signalfd_siginfo *details = &received->details;
    int number = (int)details->ssi_signo;
    bool has_it = received->reached_group && getpgid(program->pid) == getpgrp();
    if (has_it || (pid_t)details->ssi_pid == program->pid)
        return;
    program->hung_up |= number == SIGHUP && details->ssi_code == SI_KERNEL;
    if (details->ssi_code == SI_QUEUE)
        sigqueue(program->pid, number, (union sigval){.sival_ptr = (void *)details->ssi_ptr});
    else
        kill(program->pid, number);
}

// How long a signal leaves the command to finish, or -1 if it does not ask for that.
static int64_t time_left_by(const struct program *program, const struct received_signal *received)
{
    int number = (int)received->details.ssi_signo;
    if (sigismember(&program->signals.inherited_ignored, number))
        return -1;
    if (number == SIGINT || number == SIGQUIT)
        return 0;
    // The processes of a group decide for themselves when to end.
    return (number == SIGTERM || number == SIGHUP) && !received->reached_group ? GRACE_PERIOD : -1;
}

static void reap(struct program *program)
{
    int status;
    for (pid_t child; (child = waitpid(-1, &status, WNOHANG)) > 0;) {
        if (child != program->pid || program->ended)
            continue;
        program->ended = true;
        program->status = status;
        // As the kernel would have at this moment, had the program led the terminal.
        if (program->hung_up && getsid(0) == getpid())
            kill(0, SIGHUP);
    }
}

void program_handle_signals(struct program *program)
{
    signal_list list = signals_receive(&program->signals);
    EACH (received, &list) {
        int64_t left = time_left_by(program, received);
        if (!program->ended)
            pass_on(program, received);
        else if (left >= 0)
            program->deadline = clock_now() + (program->deadline ? 0 : left);
    }
    free(list.items);
    reap(program);
}

pid_t program_find_orphan(const struct program *program)
{
    pid_list children = list_children();
    pid_t found = 0;
    EACH (child, &children) {
        bool is_stranger = false;
        EACH (stranger, &program->strangers)
            is_stranger |= *stranger == *child;
        found = found || is_stranger ? found : *child;
    }
    free(children.items);
    return found;
}

void program_follow_with(struct program *program, void (*work)(const char *), const char *argument)
{
    pid_t child = fork();
    if (child == 0) {
        signals_restore(&program->signals);
        work(argument);
        _Exit(0);
    }
    while (child > 0 && waitpid(child, NULL, WNOHANG) == 0) {
        poll(&(struct pollfd){.fd = program->signals.file, .events = POLLIN}, 1, -1);
        signal_list list = signals_receive(&program->signals);
        EACH (received, &list) {
            if (time_left_by(program, received) >= 0)
                kill(child, SIGKILL);
        }
        free(list.items);
    }
}

void program_imitate_end(int status)
{
    fflush(NULL);
    if (WIFSIGNALED(status)) {
        // The program has left its own core file.
        setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
        sigset_t only;
        sigemptyset(&only);
        sigaddset(&only, WTERMSIG(status));
        signal(WTERMSIG(status), SIG_DFL);
        sigprocmask(SIG_UNBLOCK, &only, NULL);
        raise(WTERMSIG(status));
    }
    exit(WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status));
}
