#include "base/text.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

static void reserve(struct text *text, size_t extra)
{
    if (text->data && text->length + extra < text->capacity)
        return;
    text->capacity = 2 * (text->length + extra) + 64;
    text->data = reallocate(text->data, text->capacity);
}

void text_add_list(struct text *text, const char *format, va_list arguments)
{
    reserve(text, 0);
    va_list again;
    va_copy(again, arguments);
    size_t room = text->capacity - text->length;
    int length = vsnprintf(text->data + text->length, room, format, arguments);
    if (length > 0 && (size_t)length >= room) {
        reserve(text, length);
        vsnprintf(text->data + text->length, (size_t)length + 1, format, again);
    }
    va_end(again);
    text->length += length > 0 ? length : 0;
}

void text_add(struct text *text, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    text_add_list(text, format, arguments);
    va_end(arguments);
}

void text_add_bytes(struct text *text, const void *bytes, size_t size)
{
    reserve(text, size);
    memcpy(text->data + text->length, bytes, size);
    text->length += size;
    text->data[text->length] = '\0';
}

size_t utf8_length(const char *string)
{
    const unsigned char *bytes = (const unsigned char *)string;
    if (bytes[0] < 0x80)
        return 1;
    if (bytes[0] < 0xc2 || bytes[0] > 0xf4)
        return 0;
    size_t length = bytes[0] < 0xe0 ? 2 : bytes[0] < 0xf0 ? 3 : 4;
    unsigned point = bytes[0] & (0x7fU >> length);
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        point = point << 6 | (bytes[i] & 0x3f);
    }
    static const unsigned smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    bool surrogate = point >= 0xd800 && point <= 0xdfff;
    return point < smallest[length] || point > 0x10ffff || surrogate ? 0 : length;
}

static size_t printable_length(const char *string)
{
    const unsigned char *bytes = (const unsigned char *)string;
    bool control = bytes[0] < 0x20 || bytes[0] == 0x7f || (bytes[0] == 0xc2 && bytes[1] < 0xa0);
    return control ? 0 : utf8_length(string);
}

void text_add_printable(struct text *text, const char *string)
{
    while (*string) {
        size_t run = 0;
        for (size_t length; (length = printable_length(string + run)) > 0;)
            run += length;
        text_add_bytes(text, string, run);
        string += run;
        if (*string)
            text_add(text, "\\x%02x", (unsigned char)*string++);
    }
}

void text_add_shell_word(struct text *text, const char *word)
{
    if (*word && !strpbrk(word, " \t\n'\"\\$`*?[]{}()<>|&;#~!")) {
        text_add(text, "%s", word);
        return;
    }
    text_add(text, "'");
    for (; *word; word++)
        text_add(text, *word == '\'' ? "'\\%c'" : "%c", *word);
    text_add(text, "'");
}

const char *text_string(const struct text *text)
{
    return text->data ? text->data : "";
}

void text_clear(struct text *text)
{
    text->length = 0;
    if (text->data)
        text->data[0] = '\0';
}

void text_free(struct text *text)
{
    free(text->data);
    *text = (struct text){0};
}

void text_print_line(const struct text *text, FILE *stream)
{
    struct text safe = {0};
    text_add_printable(&safe, text_string(text));
    text_add_bytes(&safe, "\n", 1);
    fwrite(safe.data, 1, safe.length, stream);
    text_free(&safe);
}

void print_line(FILE *stream, const char *format, ...)
{
    struct text line = {0};
    va_list arguments;
    va_start(arguments, format);
    text_add_list(&line, format, arguments);
    va_end(arguments);
    text_print_line(&line, stream);
    text_free(&line);
}

const char *path_base(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

bool path_matches(const char *path, const char *const *patterns, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (fnmatch(patterns[i], path, 0) == 0)
            return true;
    }
    return false;
}

const char *plural(unsigned long long count)
{
    return count == 1 ? "" : "s";
}

const char *plural_es(unsigned long long count)
{
    return count == 1 ? "" : "es";
}

int function_name_length(const char *name)
{
    const char *end = strrchr(name, ')');
    for (int depth = 0; end && end > name; end--) {
        depth += (*end == ')') - (*end == '(');
        if (depth == 0)
            return (int)(end - name);
    }
    return (int)strlen(name);
}

// From the C++ runtime, whose header is not for C.
// NOLINTNEXTLINE(bugprone-reserved-identifier)
char *__cxa_demangle(const char *symbol, char *buffer, size_t *size, int *status);

// With separate compilation, nvcc names a static kernel __nv_static_N_FILE_SYMBOL, where FILE has N
// characters.
static const char *without_file_prefix(const char *symbol)
{
    static const char prefix[] = "__nv_static_";
    if (strncmp(symbol, prefix, strlen(prefix)) != 0)
        return symbol;
    char *end;
    size_t length = strtoul(symbol + strlen(prefix), &end, 10);
    const char *file = end + 1;
    bool fits = *end == '_' && length < strlen(file) && file[length] == '_';
    return fits && file[length + 1] ? file + length + 1 : symbol;
}

char *demangle(const char *symbol)
{
    symbol = without_file_prefix(symbol);
    int status;
    char *name = strncmp(symbol, "_Z", 2) == 0 ? __cxa_demangle(symbol, NULL, NULL, &status) : NULL;
    // Only templates have their result in their name, and a kernel's says nothing.
    static const char nothing[] = "void ";
    if (name && strncmp(name, nothing, strlen(nothing)) == 0)
        memmove(name, name + strlen(nothing), strlen(name) - strlen(nothing) + 1);
    return name ? name : duplicate(symbol);
}
