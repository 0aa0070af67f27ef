// Reaches into the libraries that a program has loaded, with no link against them.
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/span.h"

// The addresses of symbols in a loaded library, local ones too. Each is given by the start of its
// name, and stays NULL if the library lacks it. Returns false if no such library is loaded.
bool modules_find_symbols(const char *library, const char *const *prefixes, void **addresses,
                          size_t count);

// An exported symbol of a loaded library, or NULL.
void *modules_find_export(const char *library, const char *symbol);

struct hook {
    const char *symbol;
    void *replacement; // or NULL, to get the original alone
    void **original;
};

// Redirects the calls that the loaded libraries make to functions of `library`. One that it does
// not export is left alone: a mangled name spells the signature, so a changed function is not
// found.
void modules_hook(const char *library, const struct hook *hooks, size_t count);

// The same for a library of plain C, whose file name starts with `prefix`, and which exports the
// first hook's function. This also redirects what is loaded or looked up later. Returns the
// library's addresses, which are empty if it is not loaded.
struct span modules_take_over(const char *prefix, const struct hook *hooks, size_t count);

// Redirects the calls of the one library whose file name starts with `prefix`. The hook must have
// its original already.
void modules_hook_caller(const char *prefix, const struct hook *hook);

struct dl_phdr_info;
struct span modules_extent(const struct dl_phdr_info *module);
