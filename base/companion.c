#include "base/companion.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

int companion_start(void (*run)(int socket, const void *data), const void *data, bool own_session)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return -1;
    pid_t child = fork();
    if (child == 0) {
        sigset_t all;
        sigfillset(&all);
        sigprocmask(SIG_SETMASK, &all, NULL);
        close(ends[1]);
        if (own_session)
            setsid();
        if (fork() == 0)
            run(ends[0], data);
        _Exit(0);
    }
    if (child > 0)
        waitpid(child, NULL, 0);
    close(ends[0]);
    return ends[1];
}
