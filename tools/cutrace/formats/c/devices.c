// Ordinals as C. If the recorded process saw several GPUs, the program chooses its own as it
// starts.
#include <inttypes.h>
#include <string.h>

#include "tools/cutrace/formats/c/writer.h"

// With one recorded GPU that is only an ordinal which must go on failing.
static bool may_differ(const struct c_writer *writer, int64_t ordinal)
{
    int count = writer->devices.count;
    return device_bit(ordinal) && (count > 1 || (count == 1 && ordinal > 0));
}

void c_add_device(struct c_writer *writer, struct text *text, int64_t ordinal)
{
    writer->needs[SUPPORT_DEVICES] |= may_differ(writer, ordinal);
    text_add(text, may_differ(writer, ordinal) ? "device_here[%" PRId64 "]" : "%" PRId64, ordinal);
}

void c_add_device_set(struct c_writer *writer, struct text *text, uint64_t devices)
{
    const char *separator = "";
    for (int ordinal = 0; ordinal < MOST_DEVICES; ordinal++) {
        if (!(devices & device_bit(ordinal)))
            continue;
        text_add(text, "%s1ull << ", separator);
        c_add_device(writer, text, ordinal);
        separator = " | ";
    }
    text_add(text, "%s", devices ? "" : "0");
}

void c_choose_devices(struct c_writer *writer)
{
    if (!writer->needs[SUPPORT_DEVICES])
        return;
    struct text used = {0};
    for (int ordinal = 0; ordinal < MOST_DEVICES; ordinal++) {
        if (!(writer->devices.used & device_bit(ordinal)))
            continue;
        const struct device *device = process_device(writer->trace, writer->process, ordinal);
        const char *name = device ? device->name : "";
        text_add(&used, "%s[%d] = ", used.length ? ", " : "", ordinal);
        c_add_string(&used, name, strlen(name));
    }
    c_statement(writer, "choose_devices(%d, (const char *[MOST_DEVICES]){%s});",
                writer->devices.count, used.data);
    text_free(&used);
}
