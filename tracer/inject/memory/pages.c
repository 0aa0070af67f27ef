#include "tracer/inject/memory/pages.h"

#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/numbers.h"
#include "tracer/inject/descriptors.h"

// The kernel's interface, which the headers of older systems lack.
struct found_pages {
    uint64_t start, end, categories;
};
struct scan_request {
    uint64_t size, flags, start, end, walk_end, found, most_found, most_pages;
    uint64_t inverted, all_of, any_of, returned;
};
#define SCAN_PAGEMAP _IOWR('f', 16, struct scan_request)
enum { SCAN_PROTECTS = 1, SCAN_NEEDS_TRACKING = 2 };
enum { IS_WRITTEN = 2, IS_FILE = 4 };
enum { USER_MODE_ONLY = 1, FEATURE_UNPOPULATED = 1 << 13, FEATURE_ASYNCHRONOUS = 1 << 15 };
#define IS_PRESENT ((uint64_t)1 << 63)

enum { FOUND_AT_ONCE = 128, ENTRIES_AT_ONCE = 512 };

static int pagemap(void)
{
    static bool tried;
    static int file;
    if (!tried)
        file = descriptor_set_aside(open("/proc/self/pagemap", O_RDONLY | O_CLOEXEC));
    tried = true;
    return file;
}

// In the asynchronous mode, the kernel lifts a page's protection by itself at the first write.
static int tracker(void)
{
    static bool tried;
    static int file;
    if (tried)
        return file;
    tried = true;
    file = descriptor_set_aside((int)syscall(SYS_userfaultfd, O_CLOEXEC | USER_MODE_ONLY));
    struct uffdio_api api = {UFFD_API, FEATURE_UNPOPULATED | FEATURE_ASYNCHRONOUS, 0};
    if (file >= 0 && ioctl(file, UFFDIO_API, &api) != 0) {
        close(file);
        file = -1;
    }
    return file;
}

static struct scan_request request_for(uint64_t start, uint64_t end, uint64_t category,
                                       struct found_pages found[FOUND_AT_ONCE])
{
    return (struct scan_request){.size = sizeof(struct scan_request),
                                 .start = round_down(start, PAGE),
                                 .end = round_up(end, PAGE),
                                 .found = (uintptr_t)found,
                                 .most_found = FOUND_AT_ONCE,
                                 .all_of = category,
                                 .returned = category};
}

bool pages_track(uint64_t start, uint64_t end, bool ours)
{
    struct found_pages found[FOUND_AT_ONCE];
    struct scan_request files = request_for(start, end, IS_FILE, found);
    struct uffdio_register range = {.range = {files.start, files.end - files.start},
                                    .mode = UFFDIO_REGISTER_MODE_WP};
    return (ours || ioctl(pagemap(), SCAN_PAGEMAP, &files) == 0) &&
           ioctl(tracker(), UFFDIO_REGISTER, &range) == 0;
}

bool pages_take_written(uint64_t start, uint64_t end,
                        void (*report)(uint64_t start, uint64_t end, void *data), void *data)
{
    struct found_pages found[FOUND_AT_ONCE] = {0};
    struct scan_request request = request_for(start, end, IS_WRITTEN, found);
    request.flags = SCAN_PROTECTS | SCAN_NEEDS_TRACKING;
    for (; request.start < request.end; request.start = request.walk_end) {
        int count = ioctl(pagemap(), SCAN_PAGEMAP, &request);
        if (count < 0 || request.walk_end <= request.start)
            return false;
        for (int i = 0; i < count; i++)
            report(found[i].start, found[i].end, data);
    }
    return true;
}

uint64_t pages_faults(void)
{
    struct rusage usage = {0};
    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_minflt + usage.ru_majflt;
}

void pages_clear_absent(uint64_t start, uint64_t end, uint64_t *bitmap)
{
    uint64_t entries[ENTRIES_AT_ONCE];
    uint64_t first = start / PAGE;
    uint64_t count = round_up(end, PAGE) / PAGE - first;
    for (uint64_t done = 0; done < count; done += ENTRIES_AT_ONCE) {
        ssize_t size =
            pread(pagemap(), entries, smaller(count - done, ENTRIES_AT_ONCE) * sizeof *entries,
                  (off_t)((first + done) * sizeof *entries));
        for (ssize_t i = 0; i < size / (ssize_t)sizeof *entries; i++) {
            if (!(entries[i] & IS_PRESENT))
                bitmap[(done + i) / 64] &= ~((uint64_t)1 << (done + i) % 64);
        }
    }
}
