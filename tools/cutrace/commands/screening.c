#include "tools/cutrace/commands/screening.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/fatal.h"

static void start(struct screening *screening)
{
    int ends[2];
    fflush(NULL);
    if (pipe(ends) != 0 || (screening->child = fork()) < 0)
        die(STATUS_CANNOT, "cannot start a process to read the traces: %s", strerror(errno));
    close(ends[!screening->child ? 0 : 1]);
    screening->passed = ends[0];
    if (screening->child)
        return;
    for (int i = screening->next; i < screening->count; i++) {
        screening->read(screening->paths[i]);
        if (write(ends[1], "", 1) != 1)
            break;
    }
    _exit(0);
}

bool screening_passes(struct screening *screening)
{
    if (!screening->child)
        start(screening);
    bool passes = read(screening->passed, &(char){0}, 1) == 1;
    if (++screening->next == screening->count || !passes) {
        close(screening->passed);
        waitpid(screening->child, NULL, 0);
        screening->child = 0;
    }
    return passes;
}
