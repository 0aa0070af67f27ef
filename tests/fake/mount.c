// Preloaded, it makes the file system misbehave as the environment says:
//
//   FAKE_LOCKS=local     every lock is granted, and no other process sees it
//   FAKE_LOCKS=refused   every lock fails
//   FAKE_KILL_AT=N       the Nth write stops halfway, and the process group is killed
//   FAKE_ONE_GROUP=1     no process leaves the group, so a kill ends all, as a cgroup's does
#undef _FILE_OFFSET_BITS
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#pragma GCC visibility push(default)

static pid_t first_process;
static atomic_long writes;

__attribute__((constructor)) static void note_process(void)
{
    first_process = getpid();
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
int fcntl64(int file, int command, ...)
{
    va_list arguments;
    va_start(arguments, command);
    void *argument = va_arg(arguments, void *);
    va_end(arguments);
    const char *locks = getenv("FAKE_LOCKS");
    bool asks = command == F_GETLK || command == F_OFD_GETLK;
    if (!locks || !(asks || command == F_SETLK || command == F_OFD_SETLK))
        return (int)syscall(SYS_fcntl, file, command, argument);
    if (strcmp(locks, "refused") == 0) {
        errno = ENOLCK;
        return -1;
    }
    if (asks)
        ((struct flock *)argument)->l_type = F_UNLCK;
    return 0;
}

ssize_t pwrite64(int file, const void *bytes, size_t size, off64_t offset)
{
    const char *last = getenv("FAKE_KILL_AT");
    if (last && getpid() == first_process && ++writes == strtol(last, NULL, 10)) {
        syscall(SYS_pwrite64, file, bytes, size / 2, offset);
        kill(0, SIGKILL);
    }
    return syscall(SYS_pwrite64, file, bytes, size, offset);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

pid_t setsid(void)
{
    return getenv("FAKE_ONE_GROUP") ? getpid() : (pid_t)syscall(SYS_setsid);
}
