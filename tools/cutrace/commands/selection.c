#include "tools/cutrace/commands/selection.h"

#include <fnmatch.h>
#include <string.h>

#include "analysis/model/kernels.h"
#include "tools/cutrace/commands/subjects.h"
#include "tools/cutrace/formats/plain_launch.h"

enum { KERNELS_SUGGESTED = 5 };

// A nested call is shown or left out with its outermost one.
struct family {
    int64_t first, last;
    bool is_wanted;
};

struct selection {
    struct trace *trace;
    const struct criteria *criteria;
    struct subjects subjects;
    id_list kernels, excluded_kernels; // sorted
    struct map families;               // the latest of each thread
    id_list last;                      // the outermost calls that --last leaves, sorted
    struct cursor *cursor;
    bool has_matched;
};

static bool kernel_matches(struct trace *trace, int64_t kernel, const char *pattern)
{
    const char *signature = trace_kernel_name(trace, kernel);
    char *plain = kernel_plain_name(signature);
    const char *colon = strrchr(plain, ':');
    const char *names[] = {signature, plain, colon ? colon + 1 : plain,
                           plain_short_kernel_name(trace, kernel)};
    bool found = kernel_is_named(trace_kernel_symbol(trace, kernel), pattern);
    for (size_t i = 0; i < LENGTH(names); i++)
        found = found || fnmatch(pattern, names[i], 0) == 0;
    free(plain);
    return found;
}

// The patterns have commas between them, but so have a template's arguments.
static void add_kernels(id_list *found, struct trace *trace, const char *patterns)
{
    id_list kernels = trace_kernels(trace);
    char *copy = duplicate(patterns);
    for (char *rest = copy; rest;) {
        const char *pattern = strsep(&rest, strpbrk(patterns, "<(") ? "" : ", ");
        EACH (kernel, &kernels) {
            if (*pattern && kernel_matches(trace, *kernel, pattern))
                PUSH(found, *kernel);
        }
    }
    id_list_sort(found);
    free(copy);
    free(kernels.items);
}

static bool is_excluded(const struct selection *selection, const struct call *call)
{
    bool found = id_list_has(&selection->excluded_kernels, call->kernel);
    EACH (patterns, &selection->criteria->excluded)
        found = found || api_is_named(*patterns, call->api);
    return found;
}

static const struct family *family_of(struct selection *selection, const struct call *call)
{
    struct family *family = map_get_pointer(&selection->families, call->thread);
    if (!family) {
        family = allocate(sizeof *family);
        map_set_pointer(&selection->families, call->thread, family);
    }
    if (call->id < family->first || call->id > family->last) {
        struct call outer = trace_outermost(selection->trace, call);
        *family = (struct family){
            .first = outer.id,
            .last = outer.id + outer.span,
            .is_wanted = !is_excluded(selection, &outer) &&
                         (!selection->last.count || id_list_has(&selection->last, outer.id)) &&
                         subjects_match(&selection->subjects, &outer)};
    }
    return family;
}

static bool is_wanted(struct selection *selection, const struct call *call)
{
    return family_of(selection, call)->is_wanted && !(call->parent && is_excluded(selection, call));
}

// Returns the first of the calls that it finds.
static int64_t find_last(struct selection *selection, struct call_filter filter)
{
    id_list last = {0};
    struct map seen = {0};
    filter.backward = true;
    struct cursor *cursor = trace_select(selection->trace, filter);
    for (struct call call;
         (int64_t)last.count < selection->criteria->last && cursor_next(cursor, &call);
         trace_trim(selection->trace)) {
        int64_t outer = family_of(selection, &call)->first;
        if (is_wanted(selection, &call) && !map_get(&seen, outer)) {
            map_set(&seen, outer, true);
            PUSH(&last, outer);
        }
    }
    cursor_close(cursor);
    map_free(&seen, NULL);
    map_free(&selection->families, free);
    id_list_sort(&last);
    selection->last = last;
    return last.count && last.items[0] > filter.first ? last.items[0] : filter.first;
}

struct selection *selection_begin(struct trace *trace, const struct criteria *criteria)
{
    struct selection *selection = allocate(sizeof *selection);
    *selection = (struct selection){
        .trace = trace,
        .criteria = criteria,
        .subjects = subjects_parse(trace, criteria->stream, criteria->address, criteria->line)};
    struct call_filter filter = criteria->filter;
    if (criteria->kernel) {
        add_kernels(&selection->kernels, trace, criteria->kernel);
        filter.kernel_ids = &selection->kernels;
    }
    EACH (patterns, &criteria->excluded)
        add_kernels(&selection->excluded_kernels, trace, *patterns);
    if (criteria->last)
        filter.first = find_last(selection, filter);
    selection->cursor = trace_select(trace, filter);
    return selection;
}

bool selection_next(struct selection *selection, struct call *call)
{
    do {
        trace_trim(selection->trace);
        if (!cursor_next(selection->cursor, call))
            return false;
    } while (!is_wanted(selection, call));
    selection->has_matched = true;
    return true;
}

static void suggest_kernels(struct trace *trace, const char *pattern)
{
    id_list kernels = trace_kernels(trace);
    struct text names = {0};
    int count = 0;
    for (int any = 0; any < 2 && !count; any++) {
        EACH (kernel, &kernels) {
            const char *name = plain_short_kernel_name(trace, *kernel);
            if ((any || strcasestr(trace_kernel_name(trace, *kernel), pattern)) &&
                !strstr(text_string(&names), name) && count++ < KERNELS_SUGGESTED)
                text_add(&names, "%s%s", names.length ? ", " : "", name);
        }
    }
    inform("no kernel matches '%s'. The trace has %s%s", pattern, count ? names.data : "none",
           count > KERNELS_SUGGESTED ? " and others" : "");
    text_free(&names);
    free(kernels.items);
}

void selection_end(struct selection *selection)
{
    struct trace *trace = selection->trace;
    cursor_close(selection->cursor);
    if (selection->criteria->kernel && !selection->kernels.count)
        suggest_kernels(trace, selection->criteria->kernel);
    else if (!selection->has_matched && trace_last_call(trace))
        inform("no call matches; the ids in %s go up to %" PRId64, trace_path(trace),
               trace_last_call(trace));
    else if (!selection->has_matched)
        inform("%s has no calls", trace_path(trace));
    subjects_free(&selection->subjects);
    map_free(&selection->families, free);
    free(selection->kernels.items);
    free(selection->excluded_kernels.items);
    free(selection->last.items);
    free(selection);
}
