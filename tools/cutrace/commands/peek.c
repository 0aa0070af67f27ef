#include <errno.h>
#include <math.h>
#include <string.h>

#include "analysis/model/graphs.h"
#include "replay/search/peek.h"
#include "tools/cutrace/commands/command.h"
#include "tools/cutrace/formats/json.h"
#include "tools/cutrace/formats/npy.h"
#include "tools/cutrace/formats/plain.h"

enum { VALUES_SHOWN = 8, NO_PARAMETER = -1 };

struct choice {
    int parameter;
    uint64_t address;
    const struct element_type *type;
};

// A buffer's bytes, taken as a tensor.
struct view {
    const struct element_type *type;
    struct shape shape;
    const char *lowest, *highest; // elements; NULL if all are NaN
    uint64_t nans, infinities;
};

static uint64_t parse_number(const char *option, const char *text, uint64_t largest)
{
    char *end;
    errno = 0;
    uint64_t number = strtoull(text, &end, strncasecmp(text, "0x", 2) == 0 ? 16 : 10);
    if (*end || errno || *text == '-' || number > largest)
        usage_error(&peek_command, "--%s needs a decimal or 0x number, not '%s'", option, text);
    return number;
}

static const struct element_type *parse_type(const char *name)
{
    const struct element_type *type = element_type_find(name);
    struct text names = {0};
    if (!type) {
        element_types_list(&names);
        die(STATUS_BAD_INPUT, "--as %s is not a type. Choose one of %s", name, names.data);
    }
    return type;
}

// A tensor is read whole. An allocation may hold many arrays, so it is read from the pointer on.
static void add_buffer(struct peek *peek, const struct operand *operand)
{
    const struct buffer *buffer = &operand->buffer;
    uint64_t address = buffer->block.id ? buffer->start : operand->pointer;
    EACH (known, &peek->buffers) {
        if (known->address == address)
            return;
    }
    PUSH(&peek->buffers, (struct peeked){.operand = *operand,
                                         .address = address,
                                         .size = buffer->start + buffer->size - address});
}

static void choose_buffers(struct trace *trace, struct peek *peek, const struct choice *choice)
{
    struct work work = work_of(trace, peek->call.id, 0, 0);
    if (graph_capturing(trace, &work.at))
        die(STATUS_BAD_INPUT,
            "call %" PRId64 " only adds to a graph. Give the graph's launch, and --address",
            peek->call.id);
    operand_list operands = buffers_of_work(trace, &work);
    if (choice->address) {
        const struct operand *given = operands_find(&operands, choice->address);
        struct operand operand = {choice->address, NO_PARAMETER,
                                  .buffer = buffer_at(trace, &work, choice->address)};
        operand.type = given ? given->type : operand.buffer.block.type;
        if (!operand.buffer.size)
            die(STATUS_BAD_INPUT, "0x%" PRIx64 " lies in no CUDA memory at call %" PRId64,
                choice->address, peek->call.id);
        add_buffer(peek, &operand);
    }
    EACH (operand, &operands) {
        if (!choice->address &&
            (choice->parameter == NO_PARAMETER || choice->parameter == operand->parameter))
            add_buffer(peek, operand);
    }
    free(operands.items);
    if (!peek->buffers.count && choice->parameter != NO_PARAMETER)
        die(STATUS_BAD_INPUT,
            "parameter %d of call %" PRId64 " points into no buffer. They count from 0",
            choice->parameter, peek->call.id);
    if (!peek->buffers.count)
        die(STATUS_BAD_INPUT, "call %" PRId64 ", %s, is given no buffer. Name one with --address",
            peek->call.id, peek->call.api->name);
}

static struct view view_of(const struct peeked *peeked, const struct element_type *wanted)
{
    const struct block *block = &peeked->operand.buffer.block;
    struct view view = {.type = wanted                 ? wanted
                                : peeked->operand.type ? peeked->operand.type
                                                       : element_type_find("uint8")};
    view.shape =
        block->type && block->type->size == view.type->size
            ? block->shape
            : (struct shape){.rank = 1, .sizes = {peeked->size / view.type->size}, .strides = {1}};
    long double lowest = 0;
    long double highest = 0;
    uint64_t count = peeked->bytes ? shape_count(&view.shape) : 0;
    bool is_dense = shape_span(&view.shape) <= count;
    for (uint64_t i = 0; i < (is_dense && count ? shape_span(&view.shape) : count); i++) {
        const char *element =
            peeked->bytes + (is_dense ? i : shape_offset(&view.shape, i)) * view.type->size;
        long double value = element_value(view.type, element);
        view.nans += isnan(value) != 0;
        view.infinities += isinf(value) != 0;
        if (!isnan(value) && (!view.lowest || value < lowest)) {
            view.lowest = element;
            lowest = value;
        }
        if (!isnan(value) && (!view.highest || value > highest)) {
            view.highest = element;
            highest = value;
        }
    }
    return view;
}

static const char *element_at(const struct peeked *peeked, const struct view *view, uint64_t number)
{
    return peeked->bytes && number < shape_count(&view->shape)
               ? peeked->bytes + shape_offset(&view->shape, number) * view->type->size
               : NULL;
}

static void print_writer(struct trace *trace, const struct peeked *peeked)
{
    struct text line = {0};
    struct call writer;
    const struct cut *cut = trace_cut(trace, peeked->operand.buffer.allocation.process);
    if (trace_call(trace, peeked->writer, &writer)) {
        text_add(&line, "last written by %scall %" PRId64 ", ",
                 peeked->by_host ? "the host, before " : "", writer.id);
        plain_add_brief_call(&line, trace, &writer);
        text_add(&line, ", ");
        plain_add_place(&line, trace, &writer);
    } else if (peeked->changed_before) {
        text_add(&line, "last changed between calls %" PRId64 " and %" PRId64,
                 peeked->changed_after, peeked->changed_before);
    } else if (peeked->unchanged_since) {
        text_add(&line, "unchanged since call %" PRId64 "; earlier calls were not followed",
                 peeked->unchanged_since);
    } else {
        text_add(&line, "no call was seen to change it");
        if (cut)
            text_add(&line, " since call %" PRId64 ", where this trace starts", cut->before);
    }
    print_line(stdout, "  %s", line.data);
    text_free(&line);
}

static void print_text(struct trace *trace, const struct peeked *peeked, const struct view *view)
{
    const struct operand *operand = &peeked->operand;
    struct text line = {0};
    if (operand->parameter != NO_PARAMETER)
        text_add(&line, "parameter %d: ", operand->parameter);
    text_add(&line, "0x%" PRIx64 ", ", operand->pointer);
    if (operand->pointer != operand->buffer.start)
        text_add(&line, "at offset %" PRIu64 " of ", operand->pointer - operand->buffer.start);
    buffer_describe(&line, trace, &operand->buffer);
    text_print_line(&line, stdout);
    text_clear(&line);
    text_add(&line, "  %s", view->type->name);
    shape_add_list(&line, view->shape.sizes, view->shape.rank);
    for (uint64_t i = 0; i < VALUES_SHOWN && element_at(peeked, view, i); i++) {
        text_add(&line, i ? ", " : ": ");
        element_format(&line, view->type, element_at(peeked, view, i));
    }
    text_add(&line, "%s",
             !peeked->bytes ? ": it cannot be read, as it is freed or not mapped"
             : element_at(peeked, view, VALUES_SHOWN) ? ", ..."
                                                      : "");
    text_print_line(&line, stdout);
    text_clear(&line);
    if (view->lowest) {
        text_add(&line, "minimum ");
        element_format(&line, view->type, view->lowest);
        text_add(&line, ", maximum ");
        element_format(&line, view->type, view->highest);
    }
    if (view->type->class >= ELEMENT_FLOAT)
        text_add(&line, "%s%" PRIu64 " NaN%s, %" PRIu64 " infinite", line.length ? ", " : "",
                 view->nans, plural(view->nans), view->infinities);
    if (peeked->bytes) {
        print_line(stdout, "  %s", text_string(&line));
        print_writer(trace, peeked);
    }
    text_free(&line);
}

// JSON has no infinities, NaNs or complex numbers, so those are text.
static cJSON *json_element(const struct element_type *type, const char *element)
{
    if (!element)
        return cJSON_CreateNull();
    long double value = element_value(type, element);
    if (type->class <= ELEMENT_UNSIGNED)
        return value < 0 ? value_from_signed((int64_t)value) : value_from_unsigned((uint64_t)value);
    if (type->class == ELEMENT_FLOAT && isfinite(value))
        return cJSON_CreateNumber((double)value);
    struct text text = {0};
    element_format(&text, type, element);
    cJSON *string = value_from_text(text.data);
    text_free(&text);
    return string;
}

static void add_json(cJSON *object, struct trace *trace, const struct peeked *peeked,
                     const struct view *view)
{
    struct call writer = {0};
    trace_call(trace, peeked->writer, &writer);
    int parameter = peeked->operand.parameter;
    value_add(object, "parameter",
              parameter == NO_PARAMETER ? cJSON_CreateNull() : value_from_signed(parameter));
    value_add(object, "address", value_from_address(peeked->address));
    value_add(object, "bytes", value_from_unsigned(peeked->size));
    value_add(object, "type", value_from_text(view->type->name));
    cJSON *shape = cJSON_AddArrayToObject(object, "shape");
    for (unsigned i = 0; i < view->shape.rank; i++)
        cJSON_AddItemToArray(shape, value_from_unsigned(view->shape.sizes[i]));
    value_add(object, "readable", cJSON_CreateBool(peeked->bytes != NULL));
    cJSON *values = cJSON_AddArrayToObject(object, "values");
    for (uint64_t i = 0; i < VALUES_SHOWN && element_at(peeked, view, i); i++)
        cJSON_AddItemToArray(values, json_element(view->type, element_at(peeked, view, i)));
    value_add(object, "minimum", json_element(view->type, view->lowest));
    value_add(object, "maximum", json_element(view->type, view->highest));
    value_add(object, "nans", value_from_unsigned(view->nans));
    value_add(object, "infinities", value_from_unsigned(view->infinities));
    value_add(object, "writer", json_call(trace, &writer));
}

static void save(struct trace *trace, const struct peeked *peeked, const struct view *view,
                 const char *path)
{
    if (!peeked->bytes)
        die(STATUS_CANNOT, "that buffer cannot be read, as it is freed or not mapped");
    FILE *stream = command_create_output(trace, path);
    npy_write(stream, view->type, &view->shape, peeked->bytes);
    command_finish_output(stream, path);
    if (!view->type->numpy)
        inform("NumPy has no %s, so %s holds its values as float32", view->type->name, path);
}

static void show(struct trace *trace, const struct peek *peek, const struct element_type *type,
                 const char *output, bool json)
{
    cJSON *result = cJSON_CreateObject();
    value_add(result, "call", json_call(trace, &peek->call));
    value_add(result, "after", cJSON_CreateBool(peek->after));
    cJSON *buffers = cJSON_AddArrayToObject(result, "buffers");
    EACH (peeked, &peek->buffers) {
        struct view view = view_of(peeked, type);
        if (json)
            add_json(value_append_object(buffers), trace, peeked, &view);
        else
            print_text(trace, peeked, &view);
        if (output)
            save(trace, peeked, &view, output);
    }
    if (json)
        json_print(result);
    else
        cJSON_Delete(result);
}

static int run(int argc, char **argv)
{
    struct peek peek = {0};
    int64_t id = 0;
    const char *parameter = NULL, *address = NULL, *type = NULL, *output = NULL;
    bool json = false;
    const struct option_spec specs[] = {
        {"call", 'c', OPTION_NUMBER, &id, "N", "the call whose buffers to show"},
        {"after", 0, OPTION_FLAG, &peek.after, NULL, "show them after the call, and not before it"},
        {"parameter", 0, OPTION_TEXT, &parameter, "I", "only that parameter's, counted from 0"},
        {"address", 0, OPTION_TEXT, &address, "A", "the buffer at that address instead"},
        {"as", 0, OPTION_TEXT, &type, "TYPE", "take the bytes as that type, such as float32"},
        {"output", 'o', OPTION_TEXT, &output, "FILE.npy", "save the one buffer for NumPy"},
        {"time-limit", 0, OPTION_SECONDS, &peek.time_limit, "SECONDS", "give up after that long"},
        JSON_OPTION(&json),
    };
    int first = options_parse(&peek_command, specs, LENGTH(specs), argc, argv);
    if (!id || (parameter && address))
        usage_error(&peek_command,
                    id ? "peek takes --parameter or --address, not both" : "peek needs --call N");
    struct choice choice = {.parameter = parameter
                                             ? (int)parse_number("parameter", parameter, INT32_MAX)
                                             : NO_PARAMETER,
                            .address = address ? parse_number("address", address, UINT64_MAX) : 0,
                            .type = type ? parse_type(type) : NULL};
    if (address && !choice.address)
        die(STATUS_BAD_INPUT, "--address %s is null, and lies in no CUDA memory", address);
    struct trace *trace = command_open_trace(&peek_command, argc - first, argv + first);
    struct call call = command_find_call(trace, id);
    peek.call = trace_outermost(trace, &call);
    peek.time_limit = peek.time_limit ? peek.time_limit : trial_default_time_limit(trace);
    choose_buffers(trace, &peek, &choice);
    if (output && peek.buffers.count > 1)
        die(STATUS_BAD_INPUT, "-o saves one buffer, and there are %zu. Choose one with %s",
            peek.buffers.count, parameter ? "--address" : "--parameter or --address");
    if (output)
        command_protect_trace(trace, output);
    command_warn_of_gaps(trace);
    command_require_replayable(trace, peek.call.process, peek.call.id);
    peek_run(trace, &peek);
    show(trace, &peek, choice.type, output, json);
    peek_free(&peek);
    trace_close(trace);
    return STATUS_DONE;
}

const struct command peek_command = {
    "peek",
    "[TRACE]",
    "Show a call's buffers as a replay finds them, and what last wrote them",
    "cutrace peek --call 1633 --parameter 1 -o tokens.npy",
    run,
    .wraps_program = false,
};
