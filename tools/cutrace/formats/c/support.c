// Chooses the pieces of support.inc that an exported program needs.
#include <string.h>

#include "tools/cutrace/formats/c/writer.h"

extern const char c_support[];

static const struct {
    const char *name;
    const char *headers;
} pieces[SUPPORT_KINDS] = {
    [SUPPORT_CHECK] = {"check", "stdint.h stdio.h stdlib.h string.h"},
    [SUPPORT_RUNTIME] = {NULL, "cuda_runtime_api.h"},
    [SUPPORT_POLL] = {"poll", ""},
    [SUPPORT_VARIANT] = {"variant", "dlfcn.h"},
    [SUPPORT_LOAD] = {"load", ""},
    [SUPPORT_POINTER] = {"pointer", ""},
    [SUPPORT_WRAP] = {"wrap", ""},
    [SUPPORT_SYMBOL] = {"symbol", ""},
    [SUPPORT_STAGE] = {"stage", ""},
    [SUPPORT_DELIVER] = {"deliver", ""},
    [SUPPORT_CHANGE] = {"change", ""},
    [SUPPORT_BOUNDED] = {"bounded", "unistd.h"},
    [SUPPORT_OFFER] = {"offer", "pthread.h"},
    [SUPPORT_CALLBACK] = {"callback", ""},
    [SUPPORT_RELAX] = {"relax", ""},
    [SUPPORT_DEVICES] = {"devices", ""},
    [SUPPORT_RESERVE] = {"reserve", "unistd.h"},
    [SUPPORT_MAP] = {"map", ""},
    [SUPPORT_THREAD] = {"thread", "pthread.h semaphore.h"},
    [SUPPORT_GUARD] = {"guard", ""},
};

static void add_includes(struct text *text, const char *headers)
{
    while (*headers) {
        int length = (int)strcspn(headers, " ");
        char *line = format_string("#include <%.*s>\n", length, headers);
        if (!strstr(text_string(text), line))
            text_add(text, "%s", line);
        free(line);
        headers += length + (headers[length] == ' ');
    }
}

static void add_piece(struct text *text, const char *name)
{
    char *heading = format_string("//: %s\n", name);
    const char *start = strstr(c_support, heading) + strlen(heading);
    text_add_bytes(text, start, strstr(start, "//: ") - start);
    free(heading);
}

void c_add_support(struct text *text, const bool needed[SUPPORT_KINDS])
{
    struct text includes = {0};
    add_includes(&includes, "cuda.h");
    for (int kind = 0; kind < SUPPORT_KINDS; kind++)
        add_includes(&includes, needed[kind] ? pieces[kind].headers : "");
    text_add(text, "%s\n", includes.data);
    text_free(&includes);
    for (int kind = 0; kind < SUPPORT_KINDS; kind++) {
        // The piece for host nodes has a host function of its own.
        bool replaced = kind == SUPPORT_CALLBACK && needed[SUPPORT_OFFER];
        if (needed[kind] && pieces[kind].name && !replaced)
            add_piece(text, pieces[kind].name);
    }
}
