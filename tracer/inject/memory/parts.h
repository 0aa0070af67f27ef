// An allocation has a shadow for each part of it that work has reached. These act on all of them,
// and need the lock of mapped.h.
#pragma once

#include "tracer/inject/memory/mapped.h"

// One look is under way at a time. It notes the pointers that it meets as the allocation's links.
struct look parts_begin_look(struct traced_thread *thread, struct allocation *allocation,
                             enum moment moment);

// Adds what a copy writes to the look's targets.
void parts_leave_out(struct look *look, struct touch touch);

// Makes the shadows that a touch needs, and sends their contents.
void parts_create(struct allocation *allocation, struct touch touch, struct look *look);

// A look after a wait needs this first. Any other does it by itself.
void parts_note_present(struct allocation *allocation);
void parts_look(struct allocation *allocation, struct look *look);

// Takes in what a finished copy or memset wrote.
void parts_take_in(struct traced_thread *thread, struct allocation *allocation, struct touch touch);
