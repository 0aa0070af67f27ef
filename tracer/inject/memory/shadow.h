// The tracer's copy of a range that both the host and the GPU write. A look compares the two, tells
// who made each change, and sends it: the host's as data, and the GPU's as a hash. Callers take
// turns.
#pragma once

#include "tracer/inject/memory/changes.h"

#define LARGEST_SHADOW (64 * MIB)

struct shadow;

enum memory_source { FROM_DRIVER, FROM_PROGRAM, FROM_MANAGED };

// Sends the whole range, as the first look. Returns NULL if there is no memory for it.
struct shadow *shadow_create(struct extent range, enum memory_source source, struct look *look);
void shadow_free(struct shadow *shadow);

// A look at managed memory needs this first. Pages that the host holds now count as written by it.
void shadow_note_present(struct shadow *shadow);
void shadow_look(struct shadow *shadow, struct look *look);

// Takes in what a finished copy or memset wrote.
void shadow_take_in(struct shadow *shadow, struct extent written, struct look *look);
