// Asks the driver for what a reader of the trace will need, and a call's arguments do not hold.
#pragma once

#include "schema/api/native.h"
#include "tracer/inject/channel.h"
#include "tracer/inject/memory/copies.h"

void facts_send_process(struct traced_thread *thread, int cupti_version);

// Describes the devices, the first time that the driver is ready to.
void facts_send_devices_once(struct traced_thread *thread);

// Whether the host may read managed memory while kernels run.
bool facts_managed_memory_is_shared(void);

// The direction of a copy that succeeded, if it leaves that to its addresses.
void facts_send_direction(struct traced_thread *thread, const struct transfer *transfer,
                          enum residence source, enum residence target);

// The same for a driver call whose data is not recorded, so that nothing has asked where it lies.
void facts_ask_direction(struct traced_thread *thread, const struct api *api,
                         const void *parameters);

// What the views need of a driver call of NCCL's own that succeeded.
void facts_send_work_of_nccl(struct traced_thread *thread, const struct api *api,
                             const void *parameters);

// The limits that a failed call may have run into.
void facts_send_limits(struct traced_thread *thread, const struct api *api,
                       const struct roles *roles, int code);

// Notes an entry of kernelParams that the driver will crash on. To cost no system call, it looks
// only at a list on the stack.
void facts_check_parameters(struct traced_thread *thread, uint64_t list, uint32_t count);

// The size of a global that was looked up, which the program may not have asked for.
uint64_t facts_send_global_size(struct traced_thread *thread, const struct api *api,
                                const void *parameters);
