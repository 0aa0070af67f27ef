#include "base/paths.h"

#include <dlfcn.h>
#include <errno.h>
#include <glob.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/fatal.h"

enum { OLDEST_MAJOR = 12 };

char *path_of_executable(void)
{
    char *path = realpath("/proc/self/exe", NULL);
    if (!path)
        die(STATUS_CANNOT, "cannot find the cutrace executable: /proc/self/exe: %s",
            strerror(errno));
    return path;
}

char *path_of_tracer(void)
{
    static const char *const folders[] = {".", PRIVATE_LIBRARY_FOLDER};
    char *folder = path_of_executable();
    *strrchr(folder, '/') = '\0';
    char *found = NULL;
    for (size_t i = 0; i < LENGTH(folders) && !found; i++) {
        char *candidate = format_string("%s/%s/libcutrace-tracer.so", folder, folders[i]);
        found = realpath(candidate, NULL);
        free(candidate);
    }
    free(folder);
    return found;
}

static char *ask_loader(const char *file)
{
    void *library = dlopen(file, RTLD_LAZY | RTLD_LOCAL);
    struct link_map *loaded = NULL;
    if (!library || dlinfo(library, RTLD_DI_LINKMAP, &loaded) != 0)
        return NULL;
    return realpath(loaded->l_name, NULL);
}

static char *search_prefix(const char *prefix, const char *file)
{
    static const char *const folders[] = {
        "lib64",
        "lib",
        "extras/CUPTI/lib64",
        "targets/*/lib",
        "lib/python3*/*-packages/nvidia/*/lib",
    };
    char *found = NULL;
    for (size_t i = 0; prefix && *prefix && i < LENGTH(folders) && !found; i++) {
        char *pattern = format_string("%s/%s/%s", prefix, folders[i], file);
        glob_t matches = {0};
        if (glob(pattern, 0, NULL, &matches) == 0)
            found = realpath(matches.gl_pathv[0], NULL);
        globfree(&matches);
        free(pattern);
    }
    return found;
}

// A toolkit or a Python environment that is in use has its bin folder on PATH.
static char *search_beside_path(const char *file)
{
    const char *path = getenv("PATH");
    char *folders = duplicate(path ? path : "");
    char *found = NULL;
    for (char *rest = folders; rest && !found;) {
        char *prefix = format_string("%s/..", strsep(&rest, ":"));
        found = search_prefix(prefix, file);
        free(prefix);
    }
    free(folders);
    return found;
}

static char *search(const char *file)
{
    const char *prefixes[] = {getenv("CUDA_HOME"),   getenv("CUDA_PATH"), getenv("CONDA_PREFIX"),
                              getenv("VIRTUAL_ENV"), "/usr/local/cuda*",  "/opt/cuda*"};
    char *found = ask_loader(file);
    for (size_t i = 0; i < LENGTH(prefixes) && !found; i++)
        found = search_prefix(prefixes[i], file);
    return found ? found : search_beside_path(file);
}

char *path_of_cuda_library(const char *name, int major, const char *override)
{
    const char *chosen = getenv(override);
    if (chosen && *chosen)
        return realpath(chosen, NULL);
    char *found = NULL;
    for (; major >= OLDEST_MAJOR && !found; major--) {
        char *file = format_string("lib%s.so.%d", name, major);
        found = search(file);
        free(file);
    }
    return found;
}
