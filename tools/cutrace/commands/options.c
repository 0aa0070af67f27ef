#include <ctype.h>
#include <errno.h>
#include <getopt.h>
#include <string.h>
#include <strings.h>

#include "base/numbers.h"
#include "tools/cutrace/commands/command.h"

enum { FIRST_LONG_ONLY = 256 };

void usage_error(const struct command *command, const char *format, ...)
{
    struct text message = {0};
    va_list arguments;
    va_start(arguments, format);
    text_add_list(&message, format, arguments);
    va_end(arguments);
    die(command->wraps_program ? STATUS_RECORD_FAILED : STATUS_BAD_INPUT,
        "%s. See 'cutrace %s --help'", message.data, command->name);
}

static _Noreturn void print_help(const struct command *command, const struct option_spec *specs,
                                 size_t count)
{
    printf("usage: cutrace %s [OPTIONS]%s%s\n\n%s.\n\n", command->name,
           *command->operands ? " " : "", command->operands, command->summary);
    for (const struct option_spec *spec = specs; spec < specs + count; spec++) {
        char *form = format_string("--%s %s", spec->name, spec->value_name ? spec->value_name : "");
        printf("  %c%c%c %-26s  %s\n", spec->letter ? '-' : ' ', spec->letter ? spec->letter : ' ',
               spec->letter ? ',' : ' ', form, spec->help);
        free(form);
    }
    printf("\nexample: %s\n", command->example);
    command_finish_output(stdout, "the help");
    _Exit(STATUS_DONE);
}

// Reads a number above 0, and moves past it.
static bool take_number(const char **text, int64_t *number)
{
    char *end;
    errno = 0;
    bool digit = **text >= '0' && **text <= '9';
    *number = strtoll(*text, &end, 10);
    *text = end;
    return digit && !errno && *number > 0;
}

static bool parse_size(const char *text, int64_t *size)
{
    static const char units[] = "KMGT";
    char *end;
    double bytes = strtod(text, &end);
    if (end != text + strspn(text, "0123456789."))
        return false;
    text = end + strspn(end, " ");
    const char *unit = *text ? strchr(units, toupper((unsigned char)*text)) : NULL;
    if (unit) {
        bytes *= (double)((uint64_t)1 << 10 * (unit - units + 1));
        text += 1 + (tolower((unsigned char)text[1]) == 'i');
    }
    *size = bytes < (double)INT64_MAX ? (int64_t)bytes : INT64_MAX;
    return *size > 0 && (!*text || strcasecmp(text, "B") == 0);
}

static bool parse_seconds(const char *text, int64_t *nanoseconds)
{
    char *end;
    double seconds = strtod(text, &end);
    static const struct {
        const char *name;
        double seconds;
    } units[] = {{"", 1}, {"ms", 0.001}, {"s", 1}, {"sec", 1}, {"m", 60}, {"min", 60}, {"h", 3600}};
    size_t unit = 0;
    while (unit < LENGTH(units) && strcasecmp(end + strspn(end, " "), units[unit].name) != 0)
        unit++;
    seconds *= unit < LENGTH(units) ? units[unit].seconds : 0;
    bool valid = end != text && seconds > 0 && seconds < 1e9;
    *nanoseconds = valid ? (int64_t)larger((uint64_t)(seconds * SECOND), 1) : 0;
    return valid;
}

bool options_parse_range(const char *text, int64_t range[2])
{
    range[0] = range[1] = 0;
    if (*text != '-' && !take_number(&text, &range[0]))
        return false;
    if (*text != '-') {
        range[1] = range[0];
        return !*text;
    }
    text++;
    if (*text && !take_number(&text, &range[1]))
        return false;
    return !*text && (!range[1] || range[0] <= range[1]);
}

// Returns NULL, or what the value should have been.
static const char *store(const struct option_spec *spec, const char *value)
{
    switch (spec->type) {
    case OPTION_FLAG:
        *(bool *)spec->target = true;
        return NULL;
    case OPTION_TEXT:
        *(const char **)spec->target = value;
        return *value ? NULL : "a value";
    case OPTION_LIST:
        PUSH((string_list *)spec->target, value);
        return NULL;
    case OPTION_NUMBER:
        return take_number(&value, spec->target) && !*value ? NULL : "a whole number above 0";
    case OPTION_SIZE:
        return parse_size(value, spec->target) ? NULL : "a size such as 500M or 1.5G";
    case OPTION_SECONDS:
        return parse_seconds(value, spec->target)
                   ? NULL
                   : "a number of seconds above 0, or a time such as 10m or 1.5h";
    default:
        return options_parse_range(value, spec->target) ? NULL
                                                        : "a range such as 16, 10-20, 10- or -20";
    }
}

int options_parse(const struct command *command, const struct option_spec *specs, size_t count,
                  int argc, char **argv)
{
    struct option *longs = allocate((count + 2) * sizeof *longs);
    struct text letters = {0};
    text_add(&letters, "%s:h", command->wraps_program ? "+" : "");
    for (size_t i = 0; i < count; i++) {
        bool has_value = specs[i].type != OPTION_FLAG;
        longs[i] = (struct option){specs[i].name, has_value, NULL,
                                   specs[i].letter ? specs[i].letter : FIRST_LONG_ONLY + (int)i};
        if (specs[i].letter)
            text_add(&letters, "%c%s", specs[i].letter, has_value ? ":" : "");
    }
    longs[count] = (struct option){"help", no_argument, NULL, 'h'};

    for (int found; (found = getopt_long(argc, argv, letters.data, longs, NULL)) != -1;) {
        if (found == 'h')
            print_help(command, specs, count);
        if (found == ':' || found == '?')
            usage_error(command, "%s %s", argv[optind - 1],
                        found == ':' ? "needs a value" : "is not an option of this command");
        for (size_t i = 0; i < count; i++) {
            const char *expected = longs[i].val == found ? store(&specs[i], optarg) : NULL;
            if (expected)
                usage_error(command, "--%s needs %s, not '%s'", specs[i].name, expected, optarg);
        }
    }
    free(longs);
    text_free(&letters);
    return optind;
}
