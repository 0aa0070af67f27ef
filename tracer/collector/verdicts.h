// Gives the `failures` view its verdicts. One depends on what the program did next, so they are
// written when the recording ends.
#pragma once

#include "schema/trace/writer.h"

// Its time and room are bounded. The meta key `judged up to` says how far it got.
void verdicts_write(struct writer *writer);
