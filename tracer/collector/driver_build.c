#include "tracer/collector/driver_build.h"

#include <dlfcn.h>
#include <link.h>
#include <regex.h>
#include <stdlib.h>

#include "base/driver.h"
#include "base/text.h"

static char *find_in_text(const char *text)
{
    regex_t pattern;
    regmatch_t match;
    if (regcomp(&pattern, "[0-9]{3,}(\\.[0-9]+){1,2}", REG_EXTENDED) != 0)
        return NULL;
    bool found = regexec(&pattern, text, 1, &match, 0) == 0;
    regfree(&pattern);
    return found ? format_string("%.*s", (int)(match.rm_eo - match.rm_so), text + match.rm_so)
                 : NULL;
}

static char *find_in_first_line(const char *path)
{
    FILE *file = fopen(path, "re");
    if (!file)
        return NULL;
    char line[256];
    char *build = fgets(line, sizeof line, file) ? find_in_text(line) : NULL;
    fclose(file);
    return build;
}

// libcuda.so.1 is a link to a file such as libcuda.so.580.65.06.
static char *find_in_library_name(void)
{
    struct link_map *library;
    if (!driver.library || dlinfo(driver.library, RTLD_DI_LINKMAP, (void *)&library) != 0)
        return NULL;
    char *path = realpath(library->l_name, NULL);
    char *build = path ? find_in_text(path_base(path)) : NULL;
    free(path);
    return build;
}

char *driver_build_find(void)
{
    char *build = find_in_first_line("/sys/module/nvidia/version");
    build = build ? build : find_in_first_line("/proc/driver/nvidia/version");
    return build ? build : find_in_library_name();
}
