#include "schema/trace/storage/file.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/fatal.h"

// Where SQLite's file format puts its locks.
enum { WRITER_BYTE = 0x40000001, READER_BYTES = 0x40000002, READER_BYTE_COUNT = 510 };
enum { CLAIM_BYTE = READER_BYTES + READER_BYTE_COUNT, PIN_BYTE };

enum { LEASE_TRIES = 1000, LEASE_MICROSECONDS = 1000 };

int file_open(const char *path)
{
    int file;
    // A recorder holds a lease for a moment, in file_is_ours_alone().
    for (int tries = 0; (file = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC)) < 0 &&
                        errno == EWOULDBLOCK && tries < LEASE_TRIES;
         tries++)
        usleep(LEASE_MICROSECONDS);
    return file;
}

int file_create(const char *path)
{
    return open(path, O_CREAT | O_EXCL | O_RDWR | O_CLOEXEC, S_IRUSR | S_IWUSR);
}

bool file_read(int file, void *bytes, size_t size, uint64_t offset)
{
    for (size_t done = 0; done < size;) {
        ssize_t count = pread(file, (char *)bytes + done, size - done, (off_t)(offset + done));
        if (count < 0 && errno != EINTR)
            return false;
        if (count == 0) {
            memset((char *)bytes + done, 0, size - done);
            break;
        }
        done += count < 0 ? 0 : count;
    }
    return true;
}

bool file_write(int file, const void *bytes, size_t size, uint64_t offset)
{
    for (size_t done = 0; done < size;) {
        ssize_t count =
            pwrite(file, (const char *)bytes + done, size - done, (off_t)(offset + done));
        if (count < 0 && errno != EINTR)
            return false;
        done += count < 0 ? 0 : count;
    }
    return true;
}

uint64_t file_size(int file)
{
    struct stat status;
    return fstat(file, &status) == 0 ? status.st_size : 0;
}

const char *file_unpacker(int file)
{
    static const struct {
        const char *magic, *tool;
    } kinds[] = {{"\x1f\x8b", "gunzip"},
                 {"\x28\xb5\x2f\xfd", "unzstd"},
                 {"\xfd\x37zXZ", "unxz"},
                 {"BZh", "bunzip2"},
                 {"PK\3\4", "unzip"}};
    char start[8] = "";
    file_read(file, start, sizeof start, 0);
    for (size_t i = 0; i < LENGTH(kinds); i++) {
        if (memcmp(start, kinds[i].magic, strlen(kinds[i].magic)) == 0)
            return kinds[i].tool;
    }
    return NULL;
}

// NFS keeps caches consistent from a close to the next open.
bool file_publish(int file)
{
    int copy = fcntl(file, F_DUPFD_CLOEXEC, 0);
    return copy < 0 || close(copy) == 0;
}

void file_refresh(const char *path)
{
    int file = file_open(path);
    if (file >= 0)
        close(file);
}

// These locks belong to the open file, so closing another descriptor of it does not drop them.
static bool set_lock(int file, short type, off_t start, off_t length)
{
    struct flock lock = {.l_type = type, .l_start = start, .l_len = length};
    return fcntl(file, F_OFD_SETLK, &lock) == 0 || (errno != EAGAIN && errno != EACCES);
}

bool file_lock(int file, short type)
{
    return set_lock(file, type, READER_BYTES, READER_BYTE_COUNT);
}

static bool is_locked(int file, off_t start, off_t length)
{
    struct flock lock = {.l_type = F_WRLCK, .l_start = start, .l_len = length};
    return fcntl(file, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}

bool file_has_reader(int file)
{
    return is_locked(file, READER_BYTES, READER_BYTE_COUNT);
}

bool file_has_writer(int file)
{
    return is_locked(file, WRITER_BYTE, 1);
}

void file_pin(int file)
{
    set_lock(file, F_RDLCK, PIN_BYTE, 1);
}

bool file_is_pinned(int file)
{
    return is_locked(file, PIN_BYTE, 1);
}

// Only then is a write lease granted. An open meanwhile raises a signal, so that is a harmless one.
bool file_is_ours_alone(int file)
{
    return fcntl(file, F_SETSIG, SIGURG) == 0 && fcntl(file, F_SETLEASE, F_WRLCK) == 0 &&
           fcntl(file, F_SETLEASE, F_UNLCK) == 0;
}

bool file_claim(int file, const char *path)
{
    return set_lock(file, F_WRLCK, CLAIM_BYTE, 1) && file_is_at(file, path);
}

bool file_is_claimed(int file)
{
    return is_locked(file, CLAIM_BYTE, 1);
}

bool file_is_at(int file, const char *path)
{
    struct stat ours;
    struct stat found;
    return fstat(file, &ours) == 0 && stat(path, &found) == 0 && ours.st_dev == found.st_dev &&
           ours.st_ino == found.st_ino;
}
