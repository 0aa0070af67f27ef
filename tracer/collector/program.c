#include "tracer/collector/program.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/fatal.h"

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

static int check_on_path(const char *name)
{
    const char *path = getenv("PATH");
    char *folders = duplicate(path ? path : "/bin:/usr/bin");
    int error = ENOENT;
    for (char *rest = folders; rest && error;) {
        const char *folder = strsep(&rest, ":");
        char *candidate = format_string("%s/%s", *folder ? folder : ".", name);
        int result = access(candidate, F_OK) == 0 ? check_file(candidate) : ENOENT;
        error = result == ENOENT ? error : result;
        free(candidate);
    }
    free(folders);
    return error;
}

void program_check(const char *name)
{
    int error = strchr(name, '/') || !*name ? check_file(name) : check_on_path(name);
    if (error)
        refuse(name, error);
}

void program_start(struct program *program, char *const *command, const char *const *environment)
{
    static const int handled[] = {SIGCHLD, SIGINT, SIGQUIT, SIGTERM, SIGHUP, SIGUSR1, SIGUSR2};
    sigset_t signals;
    sigset_t inherited_mask;
    sigemptyset(&signals);
    for (size_t i = 0; i < LENGTH(handled); i++)
        sigaddset(&signals, handled[i]);
    sigprocmask(SIG_BLOCK, &signals, &inherited_mask);
    void (*inherited_action)(int) = signal(SIGCHLD, SIG_DFL);

    *program = (struct program){.signals = signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK)};
    program->pid = program->signals < 0 ? -1 : fork();
    if (program->pid < 0)
        die(STATUS_RECORD_FAILED, "cannot start %s: %s", command[0], strerror(errno));
    if (program->pid == 0) {
        signal(SIGCHLD, inherited_action);
        sigprocmask(SIG_SETMASK, &inherited_mask, NULL);
        for (const char *const *pair = environment; pair[0]; pair += 2) {
            if (pair[1])
                setenv(pair[0], pair[1], 1);
            else
                unsetenv(pair[0]);
        }
        execvp(command[0], command);
        refuse(command[0], errno);
    }
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
}

void program_handle_signals(struct program *program)
{
    struct signalfd_siginfo received;
    while (read(program->signals, &received, sizeof received) == sizeof received) {
        int number = (int)received.ssi_signo;
        if (number == SIGCHLD)
            program->ended = program->ended || waitpid(program->pid, &program->status, WNOHANG) > 0;
        else if (program->ended)
            program->interrupted = number != SIGUSR1 && number != SIGUSR2;
        else if (received.ssi_code != SI_KERNEL && (pid_t)received.ssi_pid != program->pid)
            kill(program->pid, number); // what the terminal sends has reached the program already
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
