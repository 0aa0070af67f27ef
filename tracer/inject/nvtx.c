#include "tracer/inject/nvtx.h"

#define NVTX_NO_IMPL
#include <nvtx3/nvToolsExt.h>

#include "tracer/inject/nvtx_ranges.h"
#include "tracer/inject/utf8.h"

// The handle of a domain or of a registered string is its text.

typedef char text_buffer[LONGEST_RANGE_TEXT + 1];

static atomic_uint_least64_t last_id;

static const char *narrow(const wchar_t *wide, text_buffer buffer)
{
    size_t size = 0;
    for (; wide && *wide && size + 4 <= LONGEST_RANGE_TEXT; wide++)
        size += utf8_encode(*wide, buffer + size);
    buffer[size] = '\0';
    return buffer;
}

static const char *name_of(const nvtxEventAttributes_t *event, text_buffer buffer)
{
    switch (event ? event->messageType : NVTX_MESSAGE_UNKNOWN) {
    case NVTX_MESSAGE_TYPE_ASCII:
        return event->message.ascii;
    case NVTX_MESSAGE_TYPE_UNICODE:
        return narrow(event->message.unicode, buffer);
    case NVTX_MESSAGE_TYPE_REGISTERED:
        return (const char *)event->message.registered;
    default:
        return NULL;
    }
}

static void mark(const char *domain, const char *name)
{
    nvtx_ranges_send(RANGE_MARK, 0, domain, name);
}

// Pushes and pops answer as they do with no tool attached.
static int push(const char *domain, const char *name)
{
    nvtx_ranges_send(RANGE_PUSH, 0, domain, name);
    return NVTX_NO_PUSH_POP_TRACKING;
}

static nvtxRangeId_t start(const char *domain, const char *name)
{
    nvtxRangeId_t id = atomic_fetch_add(&last_id, 1) + 1;
    nvtx_ranges_send(RANGE_START, id, domain, name);
    return id;
}

// NVTX has four forms of each: with narrow text, wide text, attributes, and attributes in a domain.
#define FORMS(type, action, result)                                                                \
    static type action##_narrow(const char *name)                                                  \
    {                                                                                              \
        result action(NULL, name);                                                                 \
    }                                                                                              \
    static type action##_wide(const wchar_t *name)                                                 \
    {                                                                                              \
        result action(NULL, narrow(name, (text_buffer){0}));                                       \
    }                                                                                              \
    static type action##_in_domain(const char *domain, const nvtxEventAttributes_t *event)         \
    {                                                                                              \
        result action(domain, name_of(event, (text_buffer){0}));                                   \
    }                                                                                              \
    static type action##_event(const nvtxEventAttributes_t *event)                                 \
    {                                                                                              \
        result action##_in_domain(NULL, event);                                                    \
    }

FORMS(void, mark, )
FORMS(int, push, return)
FORMS(nvtxRangeId_t, start, return)

static int pop_in_domain(const char *domain)
{
    nvtx_ranges_send(RANGE_POP, 0, domain, NULL);
    return NVTX_NO_PUSH_POP_TRACKING;
}

static int pop(void)
{
    return pop_in_domain(NULL);
}

static void end(nvtxRangeId_t id)
{
    nvtx_ranges_send(RANGE_END, id, NULL, NULL);
}

static void end_in_domain(const char *domain, nvtxRangeId_t id)
{
    (void)domain;
    end(id);
}

static const char *keep_wide(const wchar_t *text)
{
    return nvtx_ranges_keep_text(narrow(text, (text_buffer){0}));
}

static const char *register_narrow(const char *domain, const char *text)
{
    (void)domain;
    return nvtx_ranges_keep_text(text);
}

static const char *register_wide(const char *domain, const wchar_t *text)
{
    (void)domain;
    return keep_wide(text);
}

#define HOOK(module, name, function)                                                               \
    {NVTX_CB_MODULE_##module, NVTX_CBID_##module##_##name, (NvtxFunctionPointer)(function)}

static const struct hook {
    NvtxCallbackModule module;
    unsigned id;
    NvtxFunctionPointer function;
} hooks[] = {
    HOOK(CORE, MarkA, mark_narrow),
    HOOK(CORE, MarkW, mark_wide),
    HOOK(CORE, MarkEx, mark_event),
    HOOK(CORE, RangePushA, push_narrow),
    HOOK(CORE, RangePushW, push_wide),
    HOOK(CORE, RangePushEx, push_event),
    HOOK(CORE, RangePop, pop),
    HOOK(CORE, RangeStartA, start_narrow),
    HOOK(CORE, RangeStartW, start_wide),
    HOOK(CORE, RangeStartEx, start_event),
    HOOK(CORE, RangeEnd, end),
    HOOK(CORE2, DomainMarkEx, mark_in_domain),
    HOOK(CORE2, DomainRangePushEx, push_in_domain),
    HOOK(CORE2, DomainRangePop, pop_in_domain),
    HOOK(CORE2, DomainRangeStartEx, start_in_domain),
    HOOK(CORE2, DomainRangeEnd, end_in_domain),
    HOOK(CORE2, DomainCreateA, nvtx_ranges_keep_text),
    HOOK(CORE2, DomainCreateW, keep_wide),
    HOOK(CORE2, DomainRegisterStringA, register_narrow),
    HOOK(CORE2, DomainRegisterStringW, register_wide),
};

int nvtx_attach(const void *(*get_export_table)(uint32_t id))
{
    const NvtxExportTableCallbacks *callbacks = get_export_table(NVTX_ETID_CALLBACKS);
    if (!callbacks)
        return 0;
    for (const struct hook *hook = hooks; hook < hooks + sizeof hooks / sizeof *hooks; hook++) {
        NvtxFunctionTable table;
        unsigned size;
        if (callbacks->GetModuleFunctionTable(hook->module, &table, &size) && hook->id < size &&
            table[hook->id])
            *table[hook->id] = hook->function;
    }
    return 1;
}
