// Records, as a program that overwrites its ring may send them, through the collector.
#include <unistd.h>

#include "tests/fuzz/fuzz.h"
#include "tracer/collector/assembler.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static struct recording recording;
    if (!recording.writer) {
        unlink("fuzzed.db");
        recording_begin(&recording, writer_create("fuzzed.db"), 0);
    }
    struct assembler *assembler = assembler_create(&recording, 1, NULL);
    // Each record is a type, a length and its body.
    for (size_t at = 0; at + 2 <= size;) {
        size_t length = smaller(data[at + 1], size - at - 2);
        char *body = memcpy(allocate(length), data + at + 2, length);
        assembler_take(assembler, data[at] >> 7, data[at] & 31, (struct bytes){body, length});
        free(body);
        at += 2 + length;
    }
    assembler_finish(assembler, PROCESS_STOPPED);
    return 0;
}
