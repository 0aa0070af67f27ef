#include "tools/cutrace/formats/traceback.h"

#include <string.h>

#include "analysis/model/nvtx.h"
#include "base/numbers.h"
#include "tools/cutrace/formats/json.h"
#include "tools/cutrace/formats/plain.h"
#include "tracer/collector/location.h"

enum { MOST_FRAMES = 16, MOST_RANGES = 8, WIDEST_PLACE = 48 };

// The recorder keeps the source of the user's frames alone. Where it could read none, a native
// frame must lie in the same binary as the call's location, as installed libraries may have lines
// too.
static bool is_users(const struct frame *frame, const struct frame *location)
{
    if (*frame->source)
        return true;
    if (strcmp(frame->module, "python") == 0)
        return location_is_users_python(frame);
    return !*location->source && strcmp(frame->module, location->module) == 0 &&
           location_is_users_native(frame, frame->module);
}

// They start at the call's location. In a backward pass that is the forward operation's line, which
// is not on the stack.
static frame_list users_frames(struct trace *trace, const struct call *call)
{
    frame_list frames = {0};
    const struct frame *location = call->id ? trace_location(trace, call) : NULL;
    if (!location)
        return frames;
    PUSH(&frames, location);
    frame_list stack = trace_stack(trace, call);
    bool is_outside = false;
    EACH (frame, &stack) {
        if (is_outside && is_users(*frame, location))
            PUSH(&frames, *frame);
        is_outside |= *frame == location;
    }
    free(stack.items);
    return frames;
}

void traceback_add_ranges(struct text *text, struct trace *trace, const struct call *call,
                          int64_t time)
{
    string_list names = nvtx_open_ranges(trace, call, time);
    size_t first = names.count > MOST_RANGES ? names.count - MOST_RANGES : 0;
    text_add(text, "%s", first ? "..." : "");
    for (size_t i = first; i < names.count; i++)
        text_add(text, "%s%s", i ? "/" : "", names.items[i]);
    free(names.items);
}

static int widest_place(const frame_list *frames)
{
    size_t width = 0;
    struct text place = {0};
    EACH (frame, frames) {
        text_clear(&place);
        plain_add_frame(&place, *frame);
        width =
            *(*frame)->source && place.length <= WIDEST_PLACE ? larger(width, place.length) : width;
    }
    text_free(&place);
    return (int)width;
}

static void print_frames(FILE *stream, const frame_list *frames, bool whole, int indent)
{
    int width = widest_place(frames);
    struct text place = {0};
    size_t next = 0;
    for (size_t lines = 0; next < frames->count && (whole || lines < MOST_FRAMES); lines++) {
        const struct frame *frame = frames->items[next];
        size_t times = 0;
        for (; next < frames->count && frames->items[next] == frame; next++)
            times++;
        text_clear(&place);
        plain_add_frame(&place, frame);
        if (times > 1)
            text_add(&place, " (%zu times)", times);
        if (*frame->source)
            print_line(stream, "%*s%-*s  %s", indent, "", width, place.data, frame->source);
        else
            print_line(stream, "%*s%s", indent, "", place.data);
    }
    if (next < frames->count)
        print_line(stream, "%*s%zu more; see 'cutrace explain --stacks'", indent, "",
                   frames->count - next);
    text_free(&place);
}

void traceback_print_frames(FILE *stream, struct trace *trace, const struct call *call, bool whole,
                            int indent)
{
    frame_list frames = whole ? trace_stack(trace, call) : users_frames(trace, call);
    print_frames(stream, &frames, whole, indent);
    free(frames.items);
}

static void print_traceback(FILE *stream, struct trace *trace, const struct call *call)
{
    frame_list frames = users_frames(trace, call);
    if (frames.count > 1) {
        print_line(stream, "  traceback of call %" PRId64 ", innermost first:", call->id);
        print_frames(stream, &frames, false, 4);
    }
    free(frames.items);
}

static void print_stack(FILE *stream, struct trace *trace, const struct call *call,
                        const struct related *related)
{
    frame_list frames = trace_stack(trace, call);
    const char *end = frames.count ? ", innermost first:" : ": none was recorded";
    if (related)
        print_line(stream, "  stack where %s %s call %" PRId64 "%s", related->role,
                   related->is_after ? "after" : "by", call->id, end);
    else
        print_line(stream, "  stack of call %" PRId64 "%s", call->id, end);
    print_frames(stream, &frames, true, 4);
    free(frames.items);
}

void traceback_print(FILE *stream, struct trace *trace, const struct diagnosis *diagnosis,
                     bool whole)
{
    struct call likeliest;
    if (!whole) {
        if (trace_call(trace, diagnosis->likeliest, &likeliest))
            print_traceback(stream, trace, &likeliest);
        print_traceback(stream, trace, &diagnosis->call);
        return;
    }
    print_stack(stream, trace, &diagnosis->call, NULL);
    for (size_t i = 0; i < diagnosis->related_count; i++) {
        const struct related *related = &diagnosis->related[i];
        print_stack(stream, trace, &related->call, related->is_after ? related : NULL);
    }
}

// Frees the list.
static cJSON *json_frames(frame_list frames)
{
    cJSON *list = cJSON_CreateArray();
    EACH (each, &frames) {
        const struct frame *frame = *each;
        cJSON *object = value_append_object(list);
        value_add(object, "function", json_text_or_null(frame->function));
        value_add(object, "file", json_text_or_null(path_base(frame->path)));
        value_add(object, "line",
                  *frame->path ? value_from_signed(frame->line) : cJSON_CreateNull());
        value_add(object, "path", json_text_or_null(frame->path));
        value_add(object, "module", json_text_or_null(frame->module));
        value_add(object, "offset",
                  frame->offset ? value_from_address(frame->offset) : cJSON_CreateNull());
        value_add(object, "source", json_text_or_null(frame->source));
    }
    free(frames.items);
    return list;
}

void traceback_add_json(cJSON *object, struct trace *trace, const struct call *call, int64_t time)
{
    value_add(object, "traceback", json_frames(users_frames(trace, call)));
    cJSON *list = cJSON_AddArrayToObject(object, "ranges");
    string_list names = call->id ? nvtx_open_ranges(trace, call, time) : (string_list){0};
    EACH (name, &names)
        cJSON_AddItemToArray(list, value_from_text(*name));
    free(names.items);
}

void traceback_add_json_stack(cJSON *object, struct trace *trace, const struct call *call)
{
    value_add(object, "stack", json_frames(call->id ? trace_stack(trace, call) : (frame_list){0}));
}
