#include "tools/cutrace/commands/subjects.h"

#include <ctype.h>
#include <cuda.h>
#include <errno.h>
#include <string.h>

#include "analysis/model/parameters.h"
#include "schema/api/scanner.h"
#include "tools/cutrace/commands/command.h"
#include "tools/cutrace/formats/labels.h"

// What may follow a number in a label or an address that was copied from dump's output.
static const char after_number[] = "+:<> ,";

static bool take_number(const char *text, int base, uint64_t *number)
{
    char *end;
    errno = 0;
    *number = strtoull(text, &end, base);
    return isxdigit((unsigned char)*text) && !errno && end > text && strchr(after_number, *end);
}

static bool take_label(const char *text, const char *prefix, uint64_t *number)
{
    return strncasecmp(text, prefix, strlen(prefix)) == 0 &&
           take_number(text + strlen(prefix), 10, number) && *number;
}

static struct subject parse_stream(const char *text)
{
    uint64_t number;
    if (strcasecmp(text, "default") == 0 || strcasecmp(text, "cudaStreamLegacy") == 0 ||
        strcmp(text, "0") == 0)
        return (struct subject){FORM_VALUE, 0};
    if (strcasecmp(text, "cudaStreamPerThread") == 0)
        return (struct subject){FORM_VALUE, (uintptr_t)CU_STREAM_PER_THREAD};
    if (take_label(text, "stream#", &number) || take_label(text, "#", &number) ||
        take_label(text, "", &number))
        return (struct subject){FORM_STREAM, number};
    if (!take_number(text, 16, &number))
        usage_error(&dump_command, "--stream needs stream#N, a handle in hex or 0, not '%s'", text);
    return (struct subject){FORM_VALUE, number == (uintptr_t)CU_STREAM_LEGACY ? 0 : number};
}

static struct subject parse_address(const char *text)
{
    uint64_t number;
    if (take_label(text, "alloc#", &number))
        return (struct subject){FORM_ALLOCATION, number};
    if (take_label(text, "tensor#", &number))
        return (struct subject){FORM_TENSOR, number};
    // PyTorch's data_ptr() prints in decimal.
    if (!take_number(text, 10, &number) && !take_number(text, 16, &number))
        usage_error(&dump_command, "--address needs an address, alloc#N or tensor#N, not '%s'",
                    text);
    return (struct subject){FORM_VALUE, number};
}

static void parse_line(struct subjects *subjects, const char *text)
{
    const char *colon = strrchr(text, ':');
    const char *lines = colon ? colon + 1 : text;
    bool has_lines = colon || !lines[strspn(lines, "0123456789-")];
    if (has_lines && !options_parse_range(lines, subjects->lines))
        usage_error(&dump_command, "--line needs FILE, FILE:LINE or FILE:FIRST-LAST, not '%s'",
                    text);
    int length = colon ? (int)(colon - text) : has_lines ? 0 : (int)strlen(text);
    subjects->file = format_string("%.*s", length, text);
}

static const char *past_spaces(const char *text)
{
    return text + strspn(text, " ");
}

struct subjects subjects_parse(struct trace *trace, const char *stream, const char *address,
                               const char *line)
{
    struct subjects subjects = {.trace = trace};
    if (stream)
        subjects.stream = parse_stream(past_spaces(stream));
    if (address)
        subjects.memory = parse_address(past_spaces(address));
    if (line)
        parse_line(&subjects, past_spaces(line));
    return subjects;
}

void subjects_free(struct subjects *subjects)
{
    free(subjects->file);
    map_free(&subjects->stacks, NULL);
}

static bool path_ends_with(const char *path, const char *end)
{
    end += strncmp(end, "./", 2) == 0 ? 2 : 0;
    size_t length = strlen(path);
    size_t own = strlen(end);
    return own <= length && strcmp(path + length - own, end) == 0 &&
           (own == length || path[length - own - 1] == '/');
}

// The trace may have been recorded in another folder, so either path may be the longer one.
static bool frame_matches(const struct subjects *subjects, const struct frame *frame)
{
    return frame && frame->line >= subjects->lines[0] &&
           (!subjects->lines[1] || frame->line <= subjects->lines[1]) &&
           (!*subjects->file || path_ends_with(frame->path, subjects->file) ||
            path_ends_with(subjects->file, frame->path));
}

static bool passes_line(struct subjects *subjects, const struct call *call)
{
    if (!map_get(&subjects->stacks, call->stack)) {
        bool found = frame_matches(subjects, trace_location(subjects->trace, call));
        frame_list frames = *subjects->file ? trace_stack(subjects->trace, call) : (frame_list){0};
        EACH (frame, &frames)
            found = found || frame_matches(subjects, *frame);
        free(frames.items);
        map_set(&subjects->stacks, call->stack, 1 + found);
    }
    return map_get(&subjects->stacks, call->stack) == 2;
}

struct search {
    const struct subjects *subjects;
    const struct call *call;
    bool has_stream, has_memory;
};

static bool is_the_stream(const struct search *search, uint64_t handle)
{
    const struct subject *stream = &search->subjects->stream;
    if (stream->form == FORM_STREAM)
        return (uint64_t)label_stream_number(search->subjects->trace, search->call, handle) ==
               stream->number;
    handle = api_stream(search->call->api, handle);
    return (handle == (uintptr_t)CU_STREAM_LEGACY ? 0 : handle) == stream->number;
}

static bool is_the_memory(const struct search *search, uint64_t pointer)
{
    const struct subject *memory = &search->subjects->memory;
    struct trace *trace = search->subjects->trace;
    struct label label = label_find(trace, search->call, pointer);
    if (memory->form == FORM_TENSOR)
        return label.block && (uint64_t)label.block->id == memory->number;
    if (memory->form == FORM_ALLOCATION)
        return label.allocation &&
               (uint64_t)label_number(trace, label.allocation) == memory->number;
    const struct object *buffer = label.block ? label.block : label.allocation;
    return pointer == memory->number || (buffer && object_holds(buffer, memory->number));
}

static void visit(const struct reference *reference, void *context)
{
    struct search *search = context;
    // What a call gives out exists only after it.
    struct call after = *search->call;
    struct search at = {search->subjects, &after, false, false};
    after.id += !(reference->direction & FIELD_IN);
    if (reference->handle == OBJECT_STREAM && !search->has_stream)
        search->has_stream = is_the_stream(&at, reference->value);
    else if (reference->handle == OBJECT_NONE && !search->has_memory)
        search->has_memory = is_the_memory(&at, reference->value);
}

static void search_parameters(struct search *search)
{
    struct trace *trace = search->subjects->trace;
    parameter_list parameters = parameters_of(trace, search->call);
    EACH (parameter, &parameters) {
        size_t size = parameter->size;
        uint64_t *words = size > sizeof *words ? value_words(parameter->bytes, &size) : NULL;
        struct scanner scan = scan_likely(words ? words : &parameter->word, size);
        while (!search->has_memory && scanner_next(&scan))
            search->has_memory = is_the_memory(search, scan.word);
        free(words);
    }
    free(parameters.items);
}

static void search_call(struct search *search, const struct call *call)
{
    const struct api *api = call->api;
    search->call = call;
    value_each_reference(api, trace_arguments(search->subjects->trace, call), visit, search);
    bool is_work = KIND_BIT(api_real_kind(api)) & KINDS_OF_WORK;
    if (!search->has_stream && is_work && api->domain == DOMAIN_DRIVER)
        search->has_stream =
            is_the_stream(search, trace_role(search->subjects->trace, call, ROLE_STREAM));
    if (!search->has_memory && api_role(api, ROLE_PARAMETERS))
        search_parameters(search);
}

bool subjects_match(struct subjects *subjects, const struct call *call)
{
    if (subjects->file && !passes_line(subjects, call))
        return false;
    struct search search = {.subjects = subjects,
                            .has_stream = !subjects->stream.form,
                            .has_memory = !subjects->memory.form};
    if (search.has_stream && search.has_memory)
        return true;
    search_call(&search, call);
    call_list nested = trace_nested(subjects->trace, call);
    EACH (inner, &nested)
        search_call(&search, inner);
    free(nested.items);
    return search.has_stream && search.has_memory;
}
