#include "tools/cutrace/formats/html.h"

#include <inttypes.h>
#include <string.h>

static void write_escaped(FILE *stream, const char *format, va_list arguments)
{
    struct text raw = {0};
    struct text printable = {0};
    text_add_list(&raw, format, arguments);
    text_add_printable(&printable, text_string(&raw));
    for (const char *at = text_string(&printable); *at;) {
        size_t run = strcspn(at, "<>&\"'");
        fwrite(at, 1, run, stream);
        at += run;
        if (*at)
            fprintf(stream, "&#%d;", *at++);
    }
    text_free(&raw);
    text_free(&printable);
}

void html_text(FILE *stream, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    write_escaped(stream, format, arguments);
    va_end(arguments);
}

void html_element(FILE *stream, const char *tag, const char *format, ...)
{
    fprintf(stream, "<%s>", tag);
    va_list arguments;
    va_start(arguments, format);
    write_escaped(stream, format, arguments);
    va_end(arguments);
    fprintf(stream, "</%.*s>", (int)strcspn(tag, " "), tag);
}

void html_block_begin(struct html_block *block)
{
    block->lines = open_memstream(&block->text, &block->size);
    if (!block->lines)
        die(STATUS_CANNOT, "out of memory");
}

void html_block_end(struct html_block *block, FILE *stream)
{
    fclose(block->lines);
    fputs(block->size ? "<pre>" : "", stream);
    for (char *rest = block->text + strspn(block->text, "\n"); rest && *rest;) {
        html_text(stream, "%s", strsep(&rest, "\n"));
        fputc('\n', stream);
    }
    fputs(block->size ? "</pre>" : "", stream);
    free(block->text);
}

void html_location(FILE *stream, struct trace *trace, const struct call *call)
{
    const struct frame *location = trace_location(trace, call);
    if (location)
        html_text(stream, "%s:%d", path_base(location->path), location->line);
}

static struct amount scale(uint64_t count, double step, const char *const *units, size_t unit_count)
{
    double value = (double)count;
    size_t unit = 0;
    for (; value >= step && unit + 1 < unit_count; unit++)
        value /= step;
    struct amount amount;
    snprintf(amount.text, sizeof amount.text, "%.*f %s", unit && value < 100, value, units[unit]);
    return amount;
}

struct amount amount_of_bytes(uint64_t bytes)
{
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
    return scale(bytes, 1024, units, LENGTH(units));
}

struct amount amount_of_time(uint64_t nanoseconds)
{
    static const char *const units[] = {"ns", "µs", "ms", "s"};
    return scale(nanoseconds, 1000, units, LENGTH(units));
}
