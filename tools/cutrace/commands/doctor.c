#include <dlfcn.h>
#include <fcntl.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/driver.h"
#include "base/paths.h"
#include "base/unwinder.h"
#include "replay/worker/runtime.h"
#include "replay/worker/watch/sanitizer.h"
#include "tools/cutrace/commands/command.h"
#include "tools/cutrace/formats/json.h"
#include "tracer/protocol.h"

enum { OLDEST_VERSION = 12040 };

enum health { HEALTH_OK, HEALTH_WARNING, HEALTH_FAILED };

struct examination {
    cJSON *checks;
    bool failed;
    int driver_version; // these two as in 12040, or 0
    int cupti_version;
};

static void PRINTF_LIKE(5) report(struct examination *examination, const char *name,
                                  enum health health, const char *fix, const char *format, ...)
{
    static const char *const words[] = {"ok", "warning", "failed"};
    struct text finding = {0};
    va_list arguments;
    va_start(arguments, format);
    text_add_list(&finding, format, arguments);
    va_end(arguments);
    cJSON *check = value_append_object(examination->checks);
    value_add(check, "check", value_from_text(name));
    value_add(check, "status", value_from_text(words[health]));
    value_add(check, "message", value_from_text(finding.data));
    value_add(check, "fix", value_from_text(health == HEALTH_OK ? NULL : fix));
    examination->failed |= health == HEALTH_FAILED;
    text_free(&finding);
}

// A problem is a sentence with the cause, followed by the remedy.
static int cause_length(const char *problem)
{
    return (int)(strstr(problem, ". ") - problem);
}

static const char *remedy_of(const char *problem)
{
    return problem + cause_length(problem) + strlen(". ");
}

// How to get one of NVIDIA's libraries, which `wheel` holds. The caller frees it.
static char *remedy_for_library(const struct examination *examination, const char *wheel,
                                const char *variable, const char *file)
{
    int version = examination->driver_version ? examination->driver_version : api_cuda_version;
    bool is_cuda_12 = version < 13000;
    char *tracer = path_of_tracer();
    char *package = path_is_in_wheel(tracer)
                        ? format_string("'cutrace[cu%d]'", is_cuda_12 ? 12 : 13)
                        : format_string("%s%s", wheel, is_cuda_12 ? "-cu12" : "");
    char *remedy =
        format_string("Run pip install %s, or install the CUDA toolkit, or set %s to a %s", package,
                      variable, file);
    free(package);
    free(tracer);
    return remedy;
}

static void check_driver(struct examination *examination)
{
    const char *problem = driver_load();
    if (problem) {
        report(examination, "driver", HEALTH_FAILED, remedy_of(problem), "%.*s",
               cause_length(problem), problem);
        return;
    }
    int *version = &examination->driver_version;
    driver.cuDriverGetVersion(version);
    report(examination, "driver", HEALTH_OK, NULL, "for CUDA %d.%d", *version / 1000,
           *version % 1000 / 10);
}

static const char *remedy_for_start(int result)
{
    if (result == CUDA_ERROR_SYSTEM_DRIVER_MISMATCH)
        return "Reboot: the driver's library and its kernel module are of different versions";
    if (result == CUDA_ERROR_COMPAT_NOT_SUPPORTED_ON_DEVICE)
        return "Take the cuda-compat folder off LD_LIBRARY_PATH";
    if (result == CUDA_ERROR_NO_DEVICE && getenv("CUDA_VISIBLE_DEVICES"))
        return "Unset CUDA_VISIBLE_DEVICES, or name a GPU in it";
    return "Check that nvidia-smi lists a GPU, and that you may open /dev/nvidia*";
}

static void check_gpu(struct examination *examination)
{
    int count = 0;
    int result = driver_start(&count);
    if (result) {
        report(examination, "GPU", HEALTH_FAILED, remedy_for_start(result),
               "the driver found none (%s)", api_result_name(DOMAIN_DRIVER, result));
        return;
    }
    char name[100] = "";
    driver.cuDeviceGetName(name, sizeof name, 0);
    if (count == 1)
        report(examination, "GPU", HEALTH_OK, NULL, "%s", name);
    else
        report(examination, "GPU", HEALTH_OK, NULL, "%s, and %d more", name, count - 1);
}

// Before CUDA 13, CUPTI counted its releases: 19 came with CUDA 12.0, and 28 with 12.9.
static int toolkit_of_cupti(uint32_t version)
{
    static const int minors[] = {0, 2, 3, 4, 5, 6, 7, 8, 9, 9};
    if (version >= 19 && version < 19 + LENGTH(minors))
        return 12000 + 10 * minors[version - 19];
    return version < 19 ? 11000 : (int)(version / 10000 * 1000 + version / 100 % 100 * 10);
}

static char *find_cupti(const struct examination *examination)
{
    int newest = (int)larger(api_cuda_version, examination->driver_version) / 1000 + 1;
    char *path = path_of_cuda_library("cupti", examination->driver_version / 1000, ENV_CUPTI, NULL);
    return path ? path : path_of_cuda_library("cupti", newest, ENV_CUPTI, NULL);
}

static void check_cupti(struct examination *examination)
{
    char *install = remedy_for_library(examination, "nvidia-cuda-cupti", ENV_CUPTI, "libcupti.so");
    char *path = find_cupti(examination);
    const char *named = getenv(ENV_CUPTI);
    void *library = path ? dlopen(path, RTLD_LAZY | RTLD_LOCAL) : NULL;
    int (*get_version)(uint32_t *) = library ? dlsym(library, "cuptiGetVersion") : NULL;
    uint32_t version = 0;
    if (!path && named && *named) {
        report(examination, "CUPTI", HEALTH_FAILED, "Set it to a libcupti.so, or unset it",
               "%s names %s, which does not exist", ENV_CUPTI, named);
    } else if (!path) {
        report(examination, "CUPTI", HEALTH_FAILED, install,
               "it is in no toolkit, conda environment or Python wheel in use");
    } else if (!get_version || get_version(&version) != 0) {
        const char *reason = dlerror();
        report(examination, "CUPTI", HEALTH_FAILED, install, "%s does not work: %s", path,
               reason ? reason : "it gives no version");
    } else {
        int toolkit = examination->cupti_version = toolkit_of_cupti(version);
        report(examination, "CUPTI", HEALTH_OK, NULL, "of CUDA %d.%d, in %s", toolkit / 1000,
               toolkit % 1000 / 10, path);
    }
    free(install);
    free(path);
}

static void check_versions(struct examination *examination)
{
    int cupti = examination->cupti_version / 1000;
    int installed = examination->driver_version / 1000;
    if (examination->cupti_version < OLDEST_VERSION)
        report(examination, "versions", HEALTH_FAILED, "Install the CUPTI of CUDA 12.4 or later",
               "this CUPTI is too old");
    else if (cupti > installed)
        report(examination, "versions", HEALTH_FAILED,
               "Upgrade the driver, or install the CUPTI of the driver's CUDA version",
               "CUPTI is of CUDA %d, and the driver runs only CUDA %d", cupti, installed);
    else if (cupti < installed)
        report(examination, "versions", HEALTH_WARNING,
               "Install the CUPTI of the CUDA version that your program is built with",
               "CUPTI is of CUDA %d, and may miss calls of a program for CUDA %d", cupti,
               installed);
    else
        report(examination, "versions", HEALTH_OK, NULL, "CUPTI matches the driver");
}

static void check_libraries(struct examination *examination)
{
    char *tracer = path_of_tracer();
    report(examination, "tracer", tracer ? HEALTH_OK : HEALTH_FAILED, "Install cutrace again", "%s",
           tracer ? tracer : "libcutrace-tracer.so is missing from this installation");
    free(tracer);
    bool unwinds = unwinder_open() != NULL;
    report(examination, "libunwind", unwinds ? HEALTH_OK : HEALTH_WARNING, "Install libunwind8",
           "%s", unwinds ? "found" : "it is missing, so calls will have no file and line");
    int major = runtime_major(examination->driver_version);
    char *runtime = path_of_cuda_library("cudart", major, ENV_RUNTIME, NULL);
    char *install =
        remedy_for_library(examination, "nvidia-cuda-runtime", ENV_RUNTIME, "libcudart.so");
    report(examination, "runtime", runtime ? HEALTH_OK : HEALTH_WARNING, install, "%s",
           runtime ? runtime : "libcudart is missing, which some replays need");
    free(install);
    free(runtime);
}

static void check_sanitizer(struct examination *examination)
{
    char *path;
    const char *problem = sanitizer_load(&path);
    char *install = remedy_for_library(examination, "nvidia-cuda-sanitizer-api", ENV_SANITIZER,
                                       "libsanitizer-public.so");
    int built_for = sanitizer_patches_major();
    int installed = examination->driver_version / 1000;
    if (problem)
        report(examination, "sanitizer", HEALTH_WARNING, built_for ? install : remedy_of(problem),
               "%.*s, so bisect can only guess at a fault's cause", cause_length(problem), problem);
    else if (installed && installed < built_for)
        report(examination, "sanitizer", HEALTH_WARNING,
               "Upgrade the driver, or use cutrace's wheel, or build it with the driver's nvcc",
               "the GPU code that bisect and check use is of CUDA %d, and the driver runs only "
               "CUDA %d",
               built_for, installed);
    else
        report(examination, "sanitizer", HEALTH_OK, NULL, "%s", path);
    free(install);
    free(path);
}

int doctor_probe_main(void)
{
    int count;
    return driver_load() || driver.cuInit(0) || driver.cuDeviceGetCount(&count);
}

static bool record_probe(const char *path)
{
    char *self = path_of_executable();
    int status = -1;
    pid_t child = fork();
    if (child == 0) {
        int nowhere = open("/dev/null", O_WRONLY | O_CLOEXEC);
        if (nowhere >= 0)
            dup2(nowhere, STDERR_FILENO);
        execl(self, self, "record", "-o", path, self, "probe", NULL);
        _Exit(STATUS_NOT_EXECUTABLE);
    }
    if (child > 0)
        waitpid(child, &status, 0);
    free(self);
    return status == 0;
}

// The checks above cannot see everything, such as another profiler or a sandbox.
static void check_recording(struct examination *examination)
{
    const char *temporary = getenv("TMPDIR");
    char *folder = format_string("%s/cutrace-XXXXXX", temporary && *temporary ? temporary : "/tmp");
    if (!mkdtemp(folder)) {
        report(examination, "recording", HEALTH_WARNING,
               "Set TMPDIR to a folder that you may write",
               "it was not tried, as there is no place for a trace");
        free(folder);
        return;
    }
    char *path = format_string("%s/probe.db", folder);
    struct trace *trace = record_probe(path) ? trace_open(path) : NULL;
    string_list warnings = trace ? trace_warnings(trace) : (string_list){0};
    if (trace && trace_totals(trace).calls > 1)
        report(examination, "recording", HEALTH_OK, NULL, "a trial recording works");
    else
        report(examination, "recording", HEALTH_FAILED,
               "Run 'cutrace record' on a small CUDA program, with no other profiler, and read its "
               "message",
               "%s", warnings.count ? warnings.items[0] : "a trial recording holds no call");
    free(warnings.items);
    if (trace)
        trace_close(trace);
    unlink(path);
    rmdir(folder);
    free(path);
    free(folder);
}

static void print_text(const struct examination *examination)
{
    for (const cJSON *check = examination->checks->child; check; check = check->next) {
        print_line(stdout, "%-8s %-10s %s", value_text_at(check, "status"),
                   value_text_at(check, "check"), value_text_at(check, "message"));
        if (*value_text_at(check, "fix"))
            print_line(stdout, "%-19s fix: %s", "", value_text_at(check, "fix"));
    }
    print_line(stdout, examination->failed
                           ? "Recording cannot work here. Commands that only read a trace do."
                           : "Recording works here.");
}

static int run(int argc, char **argv)
{
    bool json = false;
    const struct option_spec specs[] = {JSON_OPTION(&json)};
    if (options_parse(&doctor_command, specs, LENGTH(specs), argc, argv) != argc)
        usage_error(&doctor_command, "doctor takes no operand");
    cJSON *result = cJSON_CreateObject();
    struct examination examination = {.checks = cJSON_AddArrayToObject(result, "checks")};
    check_driver(&examination);
    if (examination.driver_version)
        check_gpu(&examination);
    check_cupti(&examination);
    if (examination.driver_version && examination.cupti_version)
        check_versions(&examination);
    check_libraries(&examination);
    check_sanitizer(&examination);
    if (!examination.failed)
        check_recording(&examination);

    value_add(result, "can_record", cJSON_CreateBool(!examination.failed));
    if (json) {
        json_print(result);
    } else {
        print_text(&examination);
        cJSON_Delete(result);
    }
    return examination.failed ? STATUS_CANNOT : STATUS_DONE;
}

const struct command doctor_command = {
    "doctor",         "",  "Check that this machine can record, and say how to mend it",
    "cutrace doctor", run, .wraps_program = false,
};
