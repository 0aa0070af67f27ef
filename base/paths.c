#include "base/paths.h"

#include <dlfcn.h>
#include <errno.h>
#include <glob.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"

enum { OLDEST_MAJOR = 12 };

#define WHEEL_LIBRARY_FOLDER "../libexec/cutrace"

char *path_of_executable(void)
{
    char *path = realpath("/proc/self/exe", NULL);
    if (!path)
        die(STATUS_CANNOT, "cannot find the cutrace executable: /proc/self/exe: %s",
            strerror(errno));
    return path;
}

static char *folder_of_executable(void)
{
    char *folder = path_of_executable();
    *strrchr(folder, '/') = '\0';
    return folder;
}

char *path_of_tracer(void)
{
    static const char *const folders[] = {".", WHEEL_LIBRARY_FOLDER, PRIVATE_LIBRARY_FOLDER};
    char *folder = folder_of_executable();
    char *found = NULL;
    for (size_t i = 0; i < LENGTH(folders) && !found; i++) {
        char *candidate = format_string("%s/%s/libcutrace-tracer.so", folder, folders[i]);
        found = realpath(candidate, NULL);
        free(candidate);
    }
    free(folder);
    return found;
}

bool path_is_in_wheel(const char *tracer)
{
    return tracer && strstr(tracer, "/libexec/cutrace/libcutrace-tracer.so");
}

static char *ask_loader(const char *file)
{
    void *library = dlopen(file, RTLD_LAZY | RTLD_LOCAL);
    struct link_map *loaded = NULL;
    if (!library || dlinfo(library, RTLD_DI_LINKMAP, &loaded) != 0)
        return NULL;
    return realpath(loaded->l_name, NULL);
}

// `prefix` is a shell pattern.
static char *search_pattern(const char *prefix, const char *file)
{
    static const char *const folders[] = {
        "lib64",
        "lib",
        "extras/CUPTI/lib64",
        "compute-sanitizer",
        "targets/*/lib",
        "lib*/python3*/*-packages/nvidia/*/lib",
        "lib*/python3*/*-packages/nvidia/*/compute-sanitizer",
        "nvidia/*/lib",
        "nvidia/*/compute-sanitizer",
    };
    char *found = NULL;
    for (size_t i = 0; i < LENGTH(folders) && !found; i++) {
        char *pattern = format_string("%s/%s/%s", prefix, folders[i], file);
        glob_t matches = {0};
        if (glob(pattern, 0, NULL, &matches) == 0)
            found = realpath(matches.gl_pathv[0], NULL);
        globfree(&matches);
        free(pattern);
    }
    return found;
}

// Looks below each of some folders, which colons separate as in PATH.
static char *search_folders(const char *folders, const char *below, const char *file)
{
    char *found = NULL;
    struct text prefix = {0};
    for (const char *at = folders; at && *at && !found; at += *at == ':') {
        text_clear(&prefix);
        for (; *at && *at != ':'; at++)
            text_add(&prefix, strchr("*?[\\", *at) ? "\\%c" : "%c", *at);
        if (!prefix.length)
            continue;
        text_add(&prefix, "%s", below);
        found = search_pattern(prefix.data, file);
    }
    text_free(&prefix);
    return found;
}

static char *search(const char *file, const char *program_folder)
{
    // A toolkit or a Python environment that is in use has its bin folder on PATH. The extras of a
    // wheel lie in cutrace's own environment, active or not. The last place is where tools/setup
    // puts a toolkit, seen from a build in the checkout.
    char *own_folder = folder_of_executable();
    const char *const places[][2] = {
        {getenv("CUDA_HOME"), ""},   {getenv("CUDA_PATH"), ""},   {getenv("CONDA_PREFIX"), ""},
        {getenv("VIRTUAL_ENV"), ""}, {own_folder, "/.."},         {"/usr/local", "/cuda*"},
        {"/opt", "/cuda*"},          {program_folder, "/.."},     {getenv("PATH"), "/.."},
        {getenv("PYTHONPATH"), ""},  {getenv("HOME"), "/.local"}, {own_folder, "/../toolkit"},
    };
    char *found = ask_loader(file);
    for (size_t i = 0; i < LENGTH(places) && !found; i++)
        found = search_folders(places[i][0], places[i][1], file);
    free(own_folder);
    return found;
}

char *path_of_cuda_library(const char *name, int major, const char *override, const char *program)
{
    const char *chosen = getenv(override);
    if (chosen && *chosen)
        return realpath(chosen, NULL);
    char *folder =
        program ? format_string("%.*s", (int)(path_base(program) - program), program) : NULL;
    char *found = NULL;
    for (; major >= OLDEST_MAJOR && !found; major--) {
        char *file = format_string("lib%s.so.%d", name, major);
        found = search(file, folder);
        free(file);
    }
    free(folder);
    return found;
}

char *path_of_unversioned_library(const char *name, const char *override)
{
    const char *chosen = getenv(override);
    if (chosen && *chosen)
        return realpath(chosen, NULL);
    char *file = format_string("lib%s.so", name);
    char *found = search(file, NULL);
    free(file);
    return found;
}

bool path_is_library_source(const char *path)
{
    static const char *const patterns[] = {
        "/usr/include/*",     "/usr/local/cuda*",
        "/opt/cuda*",         "*/targets/*-linux/include/*",
        "*/bin/../include/*", "*-packages/*",
        "*/cuda_runtime.h",   "*/include/crt/*",
        "*/include/cccl/*",   "*/include/cub/*",
        "*/include/thrust/*", "*/include/c++/*",
        "*.cudafe1.stub.c",   "*tmpxft_*",
    };
    return path_matches(path, patterns, LENGTH(patterns));
}
