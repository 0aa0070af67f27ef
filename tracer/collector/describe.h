// Turns what a process says of itself and of its devices into their rows.
#pragma once

#include "tracer/collector/recording.h"

// The words have a zero after each, and one past their end. The row points into `command`.
void describe_process(struct process *process, struct text *command,
                      const struct record_process *record, struct bytes words);

void describe_device(struct writer *writer, int64_t process, struct record_device record,
                     struct bytes tail);
