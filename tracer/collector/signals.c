#include "tracer/collector/signals.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/companion.h"
#include "base/fatal.h"

// A scheduler signals the processes of a job one by one, within this many milliseconds.
enum { SPREAD = 20, WITNESS_PATIENCE = 1000 };

int signals_witness_main(void)
{
    sigset_t all;
    sigfillset(&all);
    for (char question; read(STDIN_FILENO, &question, 1) == 1;) {
        sigset_t seen;
        sigemptyset(&seen);
        for (int number; (number = sigtimedwait(&all, NULL, &(struct timespec){0})) > 0;)
            sigaddset(&seen, number);
        send(STDIN_FILENO, &seen, sizeof seen, MSG_NOSIGNAL);
    }
    return 0;
}

// It has another name, so that `pkill -f cutrace` is not taken for a signal to the group.
static _Noreturn void become_witness(int socket, const void *unused)
{
    (void)unused;
    dup2(socket, STDIN_FILENO);
    close(STDOUT_FILENO);
    close(STDERR_FILENO);
    execl("/proc/self/exe", "signal", "witness", NULL);
    _Exit(1);
}

static sigset_t ask_witness(struct signals *signals)
{
    sigset_t seen;
    struct pollfd answer = {.fd = signals->witness, .events = POLLIN};
    if (send(signals->witness, "?", 1, MSG_NOSIGNAL) == 1 &&
        poll(&answer, 1, WITNESS_PATIENCE) == 1 &&
        recv(signals->witness, &seen, sizeof seen, MSG_WAITALL) == sizeof seen)
        return seen;
    if (signals->witness >= 0)
        close(signals->witness);
    signals->witness = -1;
    sigemptyset(&seen);
    return seen;
}

void signals_take_over(struct signals *signals)
{
    static const int left_alone[] = {SIGTSTP, SIGTTIN, SIGTTOU, SIGSEGV, SIGBUS,
                                     SIGILL,  SIGFPE,  SIGTRAP, SIGSYS};
    sigset_t taken;
    sigfillset(&taken);
    for (size_t i = 0; i < LENGTH(left_alone); i++)
        sigdelset(&taken, left_alone[i]);
    sigemptyset(&signals->inherited_ignored);
    for (int number = 1; number < NSIG; number++) {
        struct sigaction action;
        if (sigaction(number, NULL, &action) == 0 && action.sa_handler == SIG_IGN)
            sigaddset(&signals->inherited_ignored, number);
    }
    sigprocmask(SIG_BLOCK, &taken, &signals->inherited_mask);
    signal(SIGCHLD, SIG_DFL);
    signals->witness = companion_start(become_witness, NULL, false);
    signals->file = signalfd(-1, &taken, SFD_CLOEXEC | SFD_NONBLOCK);
    if (signals->file < 0)
        die(STATUS_RECORD_FAILED, "cannot watch for signals: %s", strerror(errno));
}

void signals_forget_group(struct signals *signals)
{
    ask_witness(signals);
}

void signals_restore(const struct signals *signals)
{
    if (sigismember(&signals->inherited_ignored, SIGCHLD))
        signal(SIGCHLD, SIG_IGN);
    sigprocmask(SIG_SETMASK, &signals->inherited_mask, NULL);
}

static bool is_own(const struct signalfd_siginfo *details)
{
    return details->ssi_signo == SIGCHLD || (pid_t)details->ssi_pid == getpid() ||
           (details->ssi_signo == SIGXCPU && details->ssi_code == SI_KERNEL);
}

static void read_pending(const struct signals *signals, signal_list *list)
{
    struct signalfd_siginfo details;
    while (read(signals->file, &details, sizeof details) == sizeof details) {
        if (!is_own(&details))
            PUSH(list, (struct received_signal){.details = details});
    }
}

signal_list signals_receive(struct signals *signals)
{
    signal_list list = {0};
    read_pending(signals, &list);
    if (!list.count)
        return list;
    poll(NULL, 0, SPREAD);
    sigset_t seen = ask_witness(signals);
    read_pending(signals, &list);
    EACH (received, &list)
        received->reached_group = sigismember(&seen, (int)received->details.ssi_signo);
    return list;
}
