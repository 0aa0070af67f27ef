// Stands in for libunwind under ThreadSanitizer. The real one takes a lock in a thread's very last
// destructor, after the sanitizer has forgotten the thread, and that crashes the sanitizer.
#include <execinfo.h>

__attribute__((visibility("default"))) int unw_backtrace(void **addresses, int capacity);

int unw_backtrace(void **addresses, int capacity)
{
    return backtrace(addresses, capacity);
}
