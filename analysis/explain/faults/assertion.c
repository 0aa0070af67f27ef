#include "analysis/explain/faults/assertion.h"

#include <ctype.h>
#include <cuda.h>
#include <string.h>

#include "analysis/model/kernels.h"

enum { FAILURES_SEARCHED = 64, SHORTEST_TOPIC = 4 };

// The parts of "PATH:LINE: FUNCTION: block: [0,0,0], thread: [3,0,0] Assertion `CONDITION` failed."
struct parts {
    char *place, *function, *condition; // each may be empty
};

static void read_coordinates(const char *line, const char *label, uint64_t place[3])
{
    const char *at = strstr(line, label);
    char *rest = at ? (char *)at + strlen(label) : NULL;
    for (int i = 0; i < 3; i++)
        place[i] = rest && *rest ? strtoull(rest + 1, &rest, 10) : 0;
}

static bool comes_first(const struct assertion *a, const struct assertion *b)
{
    for (int i = 5; i >= 0; i--) {
        uint64_t own = i < 3 ? a->thread[i] : a->block[i - 3];
        uint64_t other = i < 3 ? b->thread[i] : b->block[i - 3];
        if (own != other)
            return own < other;
    }
    return false;
}

struct assertion assertion_find(const char *output, const uint64_t *focus)
{
    struct assertion first = {0};
    char *lines = duplicate(output);
    for (char *rest = lines; rest;) {
        struct assertion each = {.text = strsep(&rest, "\n")};
        read_coordinates(each.text, "block: ", each.block);
        read_coordinates(each.text, "thread: ", each.thread);
        if (strstr(each.text, "Assertion") &&
            (!focus || memcmp(focus, each.block, sizeof each.block) == 0) &&
            (!first.text || comes_first(&each, &first)))
            first = each;
    }
    first.text = first.text ? duplicate(first.text) : NULL;
    free(lines);
    return first;
}

bool assertion_is_line(const char *line)
{
    return strstr(line, "block: [") && strstr(line, "] Assertion ");
}

static void add_lines(struct trace *trace, const struct call *call, string_list *lines)
{
    string_list logs = trace_logs(trace, call->id);
    EACH (line, &logs) {
        if (assertion_is_line(*line))
            PUSH(lines, *line);
    }
    free(logs.items);
}

string_list assertion_recorded_lines(struct trace *trace, int64_t process)
{
    string_list lines = {0};
    struct cursor *cursor =
        trace_select(trace, (struct call_filter){.process = process, .failed = true});
    int seen = 0;
    for (struct call call;
         !lines.count && seen < FAILURES_SEARCHED && cursor_next(cursor, &call);) {
        if (call.code != CUDA_ERROR_ASSERT)
            continue;
        seen++;
        add_lines(trace, &call, &lines);
        call_list nested = trace_nested(trace, &call);
        EACH (inner, &nested)
            add_lines(trace, inner, &lines);
        free(nested.items);
    }
    cursor_close(cursor);
    return lines;
}

static char *copy_between(const char *start, const char *end)
{
    return format_string("%.*s", start < end ? (int)(end - start) : 0, start);
}

// "f" for "void space::f<T>(int *) [with T = float]".
static char *bare_name(const char *function)
{
    const char *with = strstr(function, " [with ");
    char *declaration = copy_between(function, with ? with : function + strlen(function));
    char *plain = kernel_plain_name(declaration);
    const char *start = plain + strlen(plain);
    while (start > plain && !strchr(": *&", start[-1]))
        start--;
    char *name = duplicate(start);
    free(plain);
    free(declaration);
    return name;
}

static struct parts take_apart(const char *line)
{
    const char *block = strstr(line, ": block: [");
    const char *colon = strstr(line, ": ");
    const char *opening = strstr(line, "] Assertion ");
    const char *condition = opening ? opening + strlen("] Assertion ") : line + strlen(line);
    const char *closing = strrchr(condition, '`');
    char *function = block ? copy_between(colon + 2, block) : duplicate("");
    struct parts parts = {
        .place = copy_between(line, block ? colon : line),
        .function = bare_name(function),
        .condition = copy_between(condition, closing && closing > condition
                                                 ? closing + 1
                                                 : condition + strcspn(condition, "\n")),
    };
    free(function);
    return parts;
}

static void parts_free(struct parts *parts)
{
    free(parts->place);
    free(parts->function);
    free(parts->condition);
}

bool assertion_is_same(const char *a, const char *b)
{
    struct parts first = take_apart(a);
    struct parts second = take_apart(b);
    bool is_same =
        strcmp(first.place, second.place) == 0 && strcmp(first.condition, second.condition) == 0;
    parts_free(&first);
    parts_free(&second);
    return is_same;
}

// A lambda has no name, and Triton gives none.
static bool is_named(const char *function)
{
    return *function && strcmp(function, "operator") != 0 && strcmp(function, "unknown") != 0 &&
           strncmp(function, "lambda", strlen("lambda")) != 0;
}

static void add_coordinates(struct text *text, const char *label, const uint64_t place[3])
{
    text_add(text, "%s[%" PRIu64 ",%" PRIu64 ",%" PRIu64 "]", label, place[0], place[1], place[2]);
}

void assertion_describe(struct text *text, const struct assertion *assertion)
{
    struct parts parts = take_apart(assertion->text);
    text_add(text, "%s", parts.condition);
    if (is_named(parts.function))
        text_add(text, ", in %s", parts.function);
    if (*parts.place)
        text_add(text, "%s at %s", is_named(parts.function) ? "" : ",", path_base(parts.place));
    add_coordinates(text, ", by thread ", assertion->thread);
    add_coordinates(text, " of block ", assertion->block);
    text_add(text, ".");
    parts_free(&parts);
}

// "_scatter_gather_" for ScatterGatherKernel.cu.
static char *topic_of(const char *place)
{
    const char *file = path_base(place);
    const char *suffix = strstr(file, "Kernel");
    const char *end = suffix ? suffix : file + strcspn(file, ".:");
    struct text topic = {0};
    for (const char *at = file; at < end; at++)
        text_add(&topic, "%s%c", at == file || isupper((unsigned char)*at) ? "_" : "",
                 tolower((unsigned char)*at));
    text_add(&topic, "_");
    return topic.data;
}

enum assertion_match assertion_match(const struct assertion *assertion, const char *signature)
{
    if (!assertion->text)
        return ASSERTION_ELSEWHERE;
    struct parts parts = take_apart(assertion->text);
    char *kernel = bare_name(signature);
    char *words = format_string("_%s_", kernel);
    char *topic = topic_of(parts.place);
    enum assertion_match match = ASSERTION_ELSEWHERE;
    if (is_named(parts.function) && strcmp(parts.function, kernel) == 0)
        match = ASSERTION_IN_KERNEL;
    else if (strlen(topic) >= SHORTEST_TOPIC + 2 && strstr(words, topic))
        match = ASSERTION_IN_LIKE_FILE;
    free(topic);
    free(words);
    free(kernel);
    parts_free(&parts);
    return match;
}
