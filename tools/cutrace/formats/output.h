// The files that an export writes. Their contents come from a trace, so they are as private as one.
#pragma once

#include <stdio.h>

// Ends the command if there is a trace or a compressed file under that name, or behind that link.
void output_refuse_trace(const char *path);

// Makes or empties a file that only its owner can read, and that is no trace, or ends the command.
FILE *output_create(const char *path);

// The same in two steps, so that the file keeps its contents until there is something to write.
FILE *output_open(const char *path);
void output_empty(FILE *stream, const char *path);
