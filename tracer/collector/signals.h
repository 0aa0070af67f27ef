// The signals that reach `cutrace record`, and whether the program got them too.
//
// The kernel does not say whether a signal was sent to a process or to its group. So a second
// process of the group, the witness, does nothing but collect what the group gets.
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <sys/signalfd.h>

#include "base/vector.h"

struct signals {
    int file;    // readable when signals_receive() has something
    int witness; // a socket, or -1
    sigset_t inherited_mask, inherited_ignored;
};

struct received_signal {
    struct signalfd_siginfo details;
    bool reached_group;
};
typedef VECTOR(struct received_signal) signal_list;

// From here on no signal ends the command, but for SIGKILL and its own crash.
void signals_take_over(struct signals *signals);

// Forgets what the group has got so far, as a program that starts now has not.
void signals_forget_group(struct signals *signals);

// In a child: puts back the mask and the actions that the command started with.
void signals_restore(const struct signals *signals);

// All but SIGCHLD and those that the command's own work raised. The caller frees the items.
signal_list signals_receive(struct signals *signals);

int signals_witness_main(void);
