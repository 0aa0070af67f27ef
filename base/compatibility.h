// What cutrace uses and glibc 2.28 lacks. The build includes this before every source file.
#pragma once

#include <features.h>

#if !__GLIBC_PREREQ(2, 30)
#include <sys/syscall.h>
#include <unistd.h>

// Some distributions have added the function to their older glibc, so this one has another name.
#define gettid() ((pid_t)syscall(SYS_gettid))
#endif

#if !__GLIBC_PREREQ(2, 32)
#include <signal.h>
#include <stddef.h>
#include <string.h>

static inline const char *signal_abbreviation(int number)
{
#define NAMED(name) [SIG##name] = #name
    static const char *const names[] = {
        NAMED(HUP),  NAMED(INT),    NAMED(QUIT), NAMED(ILL),    NAMED(TRAP), NAMED(ABRT),
        NAMED(BUS),  NAMED(FPE),    NAMED(KILL), NAMED(USR1),   NAMED(SEGV), NAMED(USR2),
        NAMED(PIPE), NAMED(ALRM),   NAMED(TERM), NAMED(STKFLT), NAMED(CHLD), NAMED(CONT),
        NAMED(STOP), NAMED(TSTP),   NAMED(TTIN), NAMED(TTOU),   NAMED(URG),  NAMED(XCPU),
        NAMED(XFSZ), NAMED(VTALRM), NAMED(PROF), NAMED(WINCH),  NAMED(POLL), NAMED(PWR),
        NAMED(SYS),
    };
#undef NAMED
    return (size_t)number < sizeof names / sizeof *names ? names[number] : NULL;
}
#define sigabbrev_np signal_abbreviation
#endif

#if !__GLIBC_PREREQ(2, 35)
#include <sys/mman.h>

// Kernels before 5.14 refuse this advice, and the pages then come at their first use.
#ifndef MADV_POPULATE_WRITE
#define MADV_POPULATE_WRITE 23
#endif
#endif
