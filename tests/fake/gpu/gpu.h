// A stand-in for the driver and the runtime that can carry a replay: memory at the hinted address,
// copies with bounds, a scripted failure, and a log. Kernels do nothing, unless they are given
// code. It proves nothing about CUDA.
//
//   FAKE_LOG=FILE              gets a line for each call
//   FAKE_KERNELS="NAME=8,4 …"  the sizes of each kernel's parameters
//   FAKE_REJECT="APIS CODE"    the calls with that pattern fail; CODE may be crash, abort or hang
//   FAKE_UNLESS=REGEX          but not if their line of the log matches,
//   FAKE_MOST="NAME NUMBER"    nor if that argument is at most that,
//   FAKE_AFTER=REGEX           nor before a line has matched,
//   FAKE_ONLY_RUN=N            nor in any process but the Nth
//   FAKE_CRASH=REGEX           a call with such a line crashes; with FAKE_HANG, it hangs
//   FAKE_DRIVER_VERSION=N      as in 12040; otherwise it is 13000
//   FAKE_MODEL=NAME            of the GPU, which otherwise has none
//   FAKE_GPUS=NAME,NAME…       it has those GPUs, and rejects a call whose device is none of them
//   FAKE_WHOLE_GRAPHS=1        the first node of a graph allocates
//   FAKE_HIDDEN_STORES=1       the checks' patches see no store
//   FAKE_FAULT="CODE KERNEL [holds HEX | follows KERNEL | overlaps KERNEL | dangles | outlives]"
//       A kernel faults, if a parameter has those bytes, another has run, another has not been
//       waited for, a pointer stored behind its parameters is not mapped, or a free comes before a
//       wait.
//   FAKE_CODE="KERNEL VERB A B", a line for each kernel. A and B are parameters by number, or
//   values:
//       fills A COUNT<<32|WORD, widens A B, indexes A B (or indexes64), offsets A BYTES, follows A,
//       asserts A LIMIT, recurses A BYTES, stages A, descends A FROM, shares A B,
//       copies A B, smooths A B, skims A B, adds A B, divides A B, jitters A B
#pragma once

#include <stdio.h>

#include "schema/api/transfer.h"

int answer(const char *symbol, const void *parameters);

// memory.c
int memory_answer(const struct api *api, const void *parameters, const struct roles *roles,
                  FILE *line);
bool memory_is_on_host(uint64_t address);
bool memory_is_readable(uint64_t address, uint64_t size);

// kernels.c
struct kernel_parameters {
    size_t count;
    struct {
        const char *bytes;
        size_t size;
    } items[64];
};
void kernels_name(uint64_t handle, const char *name, uint64_t same_as);
const char *kernels_find(const struct roles *roles, struct kernel_parameters *parameters);

// The scripted code if a launch with these arguments faults, or 0.
int kernels_run(const struct roles *roles);
void kernels_finish(void);
int kernels_meet_free(void); // the same for the kernels that have not been waited for

// code.c
extern uint64_t code_stack_limit;
int code_run(const struct roles *roles);

// patches.cc
struct scan;
void patches_note(void *table, uint64_t thread, uint64_t pc, uint64_t address, uint32_t size,
                  bool writes);
void patches_scan(struct scan *ranges, unsigned count);

// log.c
void log_arguments(FILE *line, const struct api *api, const void *parameters, unsigned direction);
void log_bytes(FILE *line, const void *bytes, size_t size);
void log_data(FILE *line, const struct roles *roles);

// Stores a value in the argument that has a role.
void store_role(const struct api *api, enum role role, const void *parameters, uint64_t value);
