#include "tracer/inject/peek.h"

#include <fcntl.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

#include "tracer/inject/channel.h"

enum { PAGE = 4096 };

// For sandboxes that forbid process_vm_readv: the kernel checks the buffer of a write as well.
static size_t peek_through_pipe(char *to, uint64_t from, size_t size)
{
    int ends[2];
    size_t done = 0;
    if (pipe2(ends, O_CLOEXEC) != 0)
        return 0;
    while (done < size) {
        ssize_t step = (ssize_t)smaller(size - done, PAGE - (from + done) % PAGE);
        if (write(ends[1], (void *)(from + done), step) != step ||
            read(ends[0], to + done, step) != step)
            break;
        done += step;
    }
    close(ends[0]);
    close(ends[1]);
    return done;
}

size_t peek_some(void *to, uint64_t from, size_t size)
{
    if (channel_on_stack(from, size)) {
        memcpy(to, (const void *)from, size);
        return size;
    }
    struct iovec local = {to, size};
    struct iovec remote = {(void *)from, size};
    ssize_t done = process_vm_readv(getpid(), &local, 1, &remote, 1, 0);
    // It also refuses memory that a device driver mapped, such as pinned and managed memory.
    return done == (ssize_t)size ? size : peek_through_pipe(to, from, size);
}

bool peek(void *to, uint64_t from, size_t size)
{
    return from >= PAGE && peek_some(to, from, size) == size;
}

size_t peek_string_length(uint64_t from, size_t limit)
{
    // Copying a page would reach into the frames around the string, which a sanitizer reports.
    if (channel_on_stack(from, 1))
        return strnlen((const char *)from, smaller(limit, (uintptr_t)channel_stack_top() - from));
    char page[PAGE];
    size_t length = 0;
    while (length < limit) {
        size_t step = smaller(limit - length, PAGE - (from + length) % PAGE);
        size_t text = strnlen(page, peek_some(page, from + length, step));
        length += text;
        if (text < step)
            break;
    }
    return length;
}
