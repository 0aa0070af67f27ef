// Prints a plan, step by step, and puts the pieces of the program together.
#include "tools/cutrace/formats/c/program.h"

#include <cuda.h>
#include <inttypes.h>

#include "analysis/model/accesses.h"
#include "base/numbers.h"
#include "tools/cutrace/formats/c/writer.h"

// A function keeps all its literals on the stack at once, so a long program is cut into parts.
#define LARGEST_FRAME (256 * KIB)
enum { FRAME_OF_A_STEP = 256 };

#define LARGEST_GUARD MIB

struct program {
    struct c_writer writer;
    const struct diagnosis *diagnosis;
    int64_t until;   // the last call that a finding names, or 0
    int64_t failure; // the call that the program is to fail at, unless that is a fault
    bool keep_addresses;
    int64_t commented; // the outermost call whose comment came last

    struct text parts; // the finished ones
    size_t part_count;
    struct text part; // the statements of the current one
    uint64_t frame;
    int64_t thread, first_thread;
    struct map threads; // those that have run a part, and not ended
    struct text main;
};

// A query matters only if it gave an object, or if the program saw it fail.
static bool is_left_out(struct c_writer *writer)
{
    const struct step *step = writer->step;
    const struct call *call = &step->call;
    if (!call->code)
        return call->api->class == CLASS_QUERY && !c_call_makes_object(writer);
    bool only_asks = call->api->class == CLASS_QUERY || call->api->kind == KIND_POLL ||
                     call->api->flags & API_PROBE;
    return only_asks && !api_result_is_sticky(call->code) &&
           (call->code == CUDA_ERROR_NOT_READY || call->api->flags & API_PROBE ||
            !step->outer.code);
}

// `function` sets or checks the bytes that the finding's work overwrites.
static void add_guard(struct program *program, const char *function)
{
    struct c_writer *writer = &program->writer;
    const struct diagnosis *finding = program->diagnosis;
    struct object buffer;
    struct text address = {0};
    if (finding->overwrites && writer->step->outer.id == finding->call.id &&
        KIND_BIT(writer->step->call.api->kind) & KINDS_OF_WORK &&
        trace_object(writer->trace, finding->buffer, &buffer) &&
        c_add_address(writer, &address, &buffer, finding->access_address, false)) {
        writer->needs[SUPPORT_GUARD] = true;
        c_statement(writer, "%s(%s, %" PRIu64 ");", function, address.data,
                    smaller(finding->access_size, LARGEST_GUARD));
    }
    text_free(&address);
}

// Goes through the plan as if each call gave its recorded result, up to the failure.
static void follow_plan(struct program *program, void (*take_actions)(struct c_writer *),
                        void (*end_step)(struct program *))
{
    struct c_writer *writer = &program->writer;
    writer->plan = plan_begin(
        writer->trace, (struct plan_options){.process = writer->process,
                                             .until = program->until,
                                             .keep_addresses = program->keep_addresses,
                                             .absent_devices = devices_unused(writer->devices)});
    writer->is_failure = false;
    for (struct step *step; !writer->is_failure && (step = plan_next(writer->plan));) {
        writer->step = step;
        take_actions(writer);
        if (step->issued && !is_left_out(writer)) {
            writer->is_failure =
                step->call.id == program->failure || api_result_is_sticky(step->call.code);
            if (end_step)
                add_guard(program, "set_guard");
            plan_issue(writer->plan, step);
            take_actions(writer);
            plan_follow(writer->plan, step, step->call.code);
            take_actions(writer);
            if (end_step)
                add_guard(program, "check_guard");
        }
        if (end_step)
            end_step(program);
    }
    plan_end(writer->plan);
}

static void end_part(struct program *program)
{
    if (!program->part.length)
        return;
    size_t number = ++program->part_count;
    text_add(&program->parts, "static void part_%zu(void)\n{%s}\n\n", number, program->part.data);
    if (program->thread == program->first_thread) {
        text_add(&program->main, "    part_%zu();\n", number);
    } else {
        program->writer.needs[SUPPORT_THREAD] = true;
        map_set(&program->threads, program->thread, true);
        c_declare_once(&program->writer, "static struct thread thread_%" PRId64 ";",
                       program->thread);
        text_add(&program->main, "    on_thread(&thread_%" PRId64 ", part_%zu);\n", program->thread,
                 number);
    }
    text_clear(&program->part);
    program->frame = 0;
    program->commented = 0;
}

static void add_origin(struct program *program, const struct call *outer)
{
    const struct frame *location = trace_location(program->writer.trace, outer);
    struct text comment = {0};
    text_add(&comment, "call %" PRId64, outer->id);
    if (location)
        text_add(&comment, ", %s:%d%s%s", path_base(location->path), location->line,
                 *location->source ? ": " : "", location->source);
    text_add(&program->part, "\n");
    c_add_comment(&program->part, "    ", comment.data);
    text_free(&comment);
    program->commented = outer->id;
}

static void add_step(struct program *program)
{
    struct c_writer *writer = &program->writer;
    const struct step *step = writer->step;
    program->first_thread = program->first_thread ? program->first_thread : step->thread;
    if (step->ends_thread) {
        end_part(program);
        if (map_get(&program->threads, step->thread))
            text_add(&program->main, "    on_thread(&thread_%" PRId64 ", NULL);\n", step->thread);
        map_remove(&program->threads, step->thread);
    }
    if (!writer->statements.length)
        return;
    if (step->thread != program->thread || program->frame > LARGEST_FRAME)
        end_part(program);
    program->thread = step->thread;
    if (!step->call.id)
        text_add(&program->part, "\n");
    else if (program->commented != step->outer.id)
        add_origin(program, &step->outer);
    text_add(&program->part, "%s", writer->statements.data);
    program->frame = sum(program->frame, sum(FRAME_OF_A_STEP, writer->stack_bytes));
    text_clear(&writer->statements);
    writer->stack_bytes = 0;
}

// A pointer that strays into the gaps between allocations means what it does only at those
// addresses.
static bool addresses_matter(struct trace *trace, int64_t process)
{
    bool found = false;
    const struct memory *memory = memory_of(trace, process);
    struct cursor *cursor = trace_select(
        trace,
        (struct call_filter){.process = process, .kinds = KIND_BIT(KIND_LAUNCH), .driver = true});
    for (struct call call; !found && cursor_next(cursor, &call); trace_trim(trace)) {
        pointer_list pointers = accesses_of_parameters(trace, &call, &call);
        EACH (pointer, &pointers)
            found |= pointer->certain && pointer->state == POINTER_STRAY &&
                     memory_is_near(memory, pointer->value);
        free(pointers.items);
    }
    cursor_close(cursor);
    return found;
}

static void add_heading(struct text *text, const struct program *program)
{
    const struct c_writer *writer = &program->writer;
    const struct call *failure = &program->diagnosis->call;
    struct text line = {0};
    if (failure->code && !program->diagnosis->beyond_replay) {
        text_add(&line, "Fails with %s (%d).", api_result_name(failure->api->domain, failure->code),
                 failure->code);
        c_add_comment(text, "", line.data);
        c_add_comment(text, "", text_string(&program->diagnosis->message));
    }
    if (program->diagnosis->check)
        c_add_comment(text, "", text_string(&program->diagnosis->message));
    const struct device *device =
        process_device(writer->trace, writer->process, devices_first_used(writer->devices));
    if (device) {
        text_clear(&line);
        text_add(&line, "Recorded on %s, from: %s", device->name,
                 trace_text(writer->trace, "command"));
        c_add_comment(text, "", line.data);
    }
    text_clear(&line);
    text_add(&line, "Build with: nvcc %s -lcuda",
             writer->output ? path_base(writer->output) : "repro.c");
    c_add_comment(text, "", line.data);
    text_free(&line);
}

static void print_program(FILE *stream, struct program *program)
{
    struct c_writer *writer = &program->writer;
    bool fits_in_main = !program->part_count && program->thread == program->first_thread;
    if (!fits_in_main)
        end_part(program);
    c_choose_devices(writer);
    c_allocate_host_buffers(writer);
    struct text top = {0};
    add_heading(&top, program);
    c_add_support(&top, writer->needs);
    fprintf(stream, "%s%s\n%sint main(void)\n{\n%s%s\n    puts(\"%s\");\n    return 0;\n}\n",
            top.data, text_string(&writer->declarations), text_string(&program->parts),
            text_string(&writer->statements),
            text_string(fits_in_main ? &program->part : &program->main),
            program->diagnosis->check && !writer->needs[SUPPORT_GUARD]
                ? "the calls have run; their mistake raises no error"
                : "nothing failed");
    text_free(&top);
}

static void free_program(struct program *program)
{
    struct c_writer *writer = &program->writer;
    free(writer->host_buffers.items);
    map_free(&writer->variables, free);
    map_free(&writer->data, free);
    map_free(&writer->names, NULL);
    map_free(&writer->once, NULL);
    map_free(&program->threads, NULL);
    struct text *texts[] = {&writer->declarations, &writer->statements, &writer->after,
                            &program->parts,       &program->part,      &program->main};
    for (size_t i = 0; i < LENGTH(texts); i++)
        text_free(texts[i]);
}

void c_program_write(FILE *stream, struct trace *trace, int64_t process,
                     const struct diagnosis *diagnosis, const char *output, bool keep_addresses)
{
    const struct call *failure = &diagnosis->call;
    bool is_fault = api_result_is_sticky(failure->code);
    if (diagnosis->beyond_replay)
        warn("the program will not show the failure of call %" PRId64 ", as %s", failure->id,
             diagnosis->beyond_replay);
    struct program program = {
        .writer = {.trace = trace,
                   .process = process,
                   .devices = devices_recorded(trace, process),
                   .output = output,
                   .needs[SUPPORT_CHECK] = true},
        .diagnosis = diagnosis,
        .failure = failure->code && !is_fault ? failure_origin(trace, failure).id : 0,
        .until = diagnosis->check ? diagnosis_last_call(diagnosis) : 0,
        .keep_addresses =
            keep_addresses || diagnosis->check || (is_fault && addresses_matter(trace, process)),
    };
    follow_plan(&program, c_note_pageable, NULL);
    c_merge_host_buffers(&program.writer);
    follow_plan(&program, c_add_actions, add_step);
    print_program(stream, &program);
    free_program(&program);
}
