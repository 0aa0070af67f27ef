#include "tracer/inject/python.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

#include "base/digest.h"
#include "tracer/inject/utf8.h"

enum { NONE = -1 };

// Offsets in 64-bit builds that have the global interpreter lock.
struct layout {
    int minor;
    int thread_frame; // in PyThreadState
    int cframe_frame; // in _PyCFrame, where the thread state points at one
    int frame_previous, frame_code, frame_instruction, frame_owner;
    int code_file, code_function;
    int code_version, code_first_line, code_lines; // the first, or else the other two
    int ascii_data, unicode_data;                  // in compact strings
};

static const struct layout layouts[] = {
    {10, 24, NONE, 24, 32, 96, NONE, 104, 112, NONE, 40, 120, 48, 72},
    {11, 56, 8, 48, 32, 56, 69, 112, 120, NONE, 72, 136, 48, 72},
    {12, 56, 0, 8, 0, 56, 70, 112, 120, 92, NONE, NONE, 40, 56},
    {13, 72, NONE, 8, 0, 56, 70, 112, 120, 92, NONE, NONE, 40, 56},
    {14, 72, NONE, 8, 0, 56, 74, 112, 120, 92, NONE, NONE, 40, 56},
};

// The same in every version.
enum {
    OBJECT_TYPE = 8,
    TYPE_BASIC_SIZE = 32,
    STRING_LENGTH = 16, // also of bytes
    BYTES_DATA = 32,
    STRING_STATE = 32,
    STATE_COMPACT = 1 << 5,
    STATE_ASCII = 1 << 6,
    FIRST_SHIM_OWNER = 3, // frames that the interpreter keeps for itself
    REFERENCE_TAG = 3,    // the low bits of a frame's code pointer
};

static const struct layout *layout;
static const char *code_type;
static int (*is_initialized)(void);
static const char *(*thread_state)(void);
static int (*address_to_line)(const void *code, int offset);

static uintptr_t word_at(const void *object, int offset)
{
    return *(const uintptr_t *)((const char *)object + offset);
}

static const char *pointer_at(const void *object, int offset)
{
    return (const char *)word_at(object, offset);
}

void python_start(void)
{
    const char *(*get_version)(void) = dlsym(RTLD_DEFAULT, "Py_GetVersion");
    is_initialized = dlsym(RTLD_DEFAULT, "Py_IsInitialized");
    thread_state = dlsym(RTLD_DEFAULT, "PyGILState_GetThisThreadState");
    address_to_line = dlsym(RTLD_DEFAULT, "PyCode_Addr2Line");
    code_type = dlsym(RTLD_DEFAULT, "PyCode_Type");
    if (!get_version || !is_initialized || !thread_state || !address_to_line || !code_type)
        return;
    // Free-threaded and reference-tracing builds have larger object headers.
    const char *object_type = dlsym(RTLD_DEFAULT, "PyType_Type");
    const char *version = get_version();
    if (pointer_at(code_type, OBJECT_TYPE) != object_type || strncmp(version, "3.", 2) != 0)
        return;
    for (size_t i = 0; i < sizeof layouts / sizeof *layouts; i++) {
        if (layouts[i].minor == strtol(version + 2, NULL, 10))
            layout = &layouts[i];
    }
}

bool python_is_present(void)
{
    return layout != NULL;
}

static intptr_t instruction_of(const char *frame, const char *code)
{
    if (layout->minor == 10)
        return 2 * (intptr_t)*(const int *)(frame + layout->frame_instruction);
    const char *first = code + word_at(code_type, TYPE_BASIC_SIZE);
    return pointer_at(frame, layout->frame_instruction) - first;
}

struct characters {
    const char *data;
    size_t length, width;
};

static struct characters characters_of(const char *string)
{
    unsigned state = (unsigned)word_at(string, STRING_STATE);
    size_t width = state >> 2 & 7;
    return (struct characters){
        .data = string + (state & STATE_ASCII ? layout->ascii_data : layout->unicode_data),
        .length = state & STATE_COMPACT && width <= 4 ? word_at(string, STRING_LENGTH) : 0,
        .width = width};
}

static uint64_t hash_string(const char *string, uint64_t seed)
{
    struct characters characters = characters_of(string);
    return hash_bytes(characters.data, characters.length * characters.width, seed);
}

// From 3.12 on, each code object has a serial number.
static uint64_t identity_of(const char *code)
{
    if (layout->code_version != NONE)
        return *(const uint32_t *)(code + layout->code_version);
    const char *lines = pointer_at(code, layout->code_lines);
    uint64_t hash = hash_bytes(lines + BYTES_DATA, word_at(lines, STRING_LENGTH),
                               *(const uint32_t *)(code + layout->code_first_line));
    return hash_string(pointer_at(code, layout->code_file),
                       hash_string(pointer_at(code, layout->code_function), hash));
}

size_t python_stack(struct python_frame *frames, size_t capacity)
{
    const char *thread = layout && is_initialized() ? thread_state() : NULL;
    const char *frame = thread ? pointer_at(thread, layout->thread_frame) : NULL;
    if (frame && layout->cframe_frame != NONE)
        frame = pointer_at(frame, layout->cframe_frame);
    size_t count = 0;
    for (; frame && count < capacity; frame = pointer_at(frame, layout->frame_previous)) {
        if (layout->frame_owner != NONE && frame[layout->frame_owner] >= FIRST_SHIM_OWNER)
            continue;
        const char *code =
            (const char *)(word_at(frame, layout->frame_code) & ~(uintptr_t)REFERENCE_TAG);
        if (code && pointer_at(code, OBJECT_TYPE) == code_type)
            frames[count++] = (struct python_frame){code, pointer_at(code, layout->code_file),
                                                    pointer_at(code, layout->code_function),
                                                    instruction_of(frame, code), identity_of(code)};
    }
    return count;
}

int python_line(const struct python_frame *frame)
{
    int line = address_to_line(frame->code, (int)frame->instruction);
    return line > 0 ? line : 0;
}

size_t python_text(const void *string, char *buffer, size_t capacity)
{
    struct characters characters = characters_of(string);
    size_t size = 0;
    for (size_t i = 0; i < characters.length && size + 5 <= capacity; i++) {
        uint32_t point = 0;
        memcpy(&point, characters.data + i * characters.width, characters.width);
        size += utf8_encode(point ? point : '?', buffer + size);
    }
    buffer[size] = '\0';
    return size + 1;
}
