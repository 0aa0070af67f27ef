#include "tracer/inject/images.h"

#include <elf.h>
#include <fatbinary_section.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tracer/inject/payloads.h"
#include "tracer/inject/peek.h"

#define FATBIN_MAGIC 0xba55ed50
#define LARGEST_REJECTED_IMAGE (64 * MIB)

struct fatbin_header {
    uint32_t magic;
    uint16_t version;
    uint16_t header_size;
    uint64_t body_size;
};

static uint64_t elf_size(uint64_t image, const Elf64_Ehdr *header)
{
    uint64_t size = larger(sum(header->e_shoff, (uint64_t)header->e_shnum * header->e_shentsize),
                           sum(header->e_phoff, (uint64_t)header->e_phnum * header->e_phentsize));
    Elf64_Shdr section;
    for (uint64_t i = 0; i < header->e_shnum; i++) {
        if (!peek(&section, image + header->e_shoff + i * header->e_shentsize, sizeof section))
            break;
        // NVIDIA's own section types include some that take no room in the file.
        if (section.sh_type != SHT_NOBITS && section.sh_type < SHT_LOPROC)
            size = larger(size, sum(section.sh_offset, section.sh_size));
    }
    return larger(size, sizeof *header);
}

static uint64_t image_size(uint64_t image, uint64_t limit)
{
    struct fatbin_header fatbin;
    Elf64_Ehdr elf;
    if (peek(&fatbin, image, sizeof fatbin) && fatbin.magic == FATBIN_MAGIC)
        return smaller(sum(fatbin.header_size, fatbin.body_size), limit);
    if (peek(&elf, image, sizeof elf) && memcmp(elf.e_ident, ELFMAG, SELFMAG) == 0)
        return smaller(elf_size(image, &elf), limit);
    return peek_string_length(image, limit) + 1;
}

static void send_image(struct traced_thread *thread, enum payload_role role, uint64_t image,
                       bool loaded)
{
    uint64_t size = image_size(image, loaded ? UINT32_MAX : LARGEST_REJECTED_IMAGE);
    // A lazy load succeeds without reading the image, so success does not make it safe to read.
    payload_send(thread, &(struct host_range){role, region_of(image, size), .careful = true}, 0);
}

static void send_file(struct traced_thread *thread, const char *path, bool loaded)
{
    struct stat status = {0};
    void *bytes = MAP_FAILED;
    int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (file >= 0) {
        fstat(file, &status);
        bytes = mmap(NULL, status.st_size, PROT_READ, MAP_PRIVATE, file, 0);
        close(file);
    }
    if (bytes == MAP_FAILED) {
        if (loaded)
            channel_send_note(thread, RECORD_WARNING, 0,
                              "a module was loaded from a file that the tracer could not read, so "
                              "its code is not recorded");
        return;
    }
    payload_send(thread,
                 &(struct host_range){PAYLOAD_IMAGE, region_of((uintptr_t)bytes, status.st_size),
                                      .careful = true},
                 0);
    munmap(bytes, status.st_size);
}

void images_send(struct traced_thread *thread, const struct roles *roles, bool loaded)
{
    uint64_t image = roles->value[ROLE_IMAGE];
    __fatBinC_Wrapper_t wrapper;
    if (roles->value[ROLE_FILE]) {
        send_file(thread, (const char *)roles->value[ROLE_FILE], loaded);
    } else if (peek(&wrapper, image, sizeof wrapper) && wrapper.magic == FATBINC_MAGIC) {
        send_image(thread, PAYLOAD_WRAPPED, (uintptr_t)wrapper.data, loaded);
        uint64_t list =
            wrapper.version == FATBINC_LINK_VERSION ? (uintptr_t)wrapper.filename_or_fatbins : 0;
        for (uint64_t part; peek(&part, list, sizeof part) && part; list += sizeof part)
            send_image(thread, PAYLOAD_PRELINKED, part, loaded);
    } else if (image) {
        send_image(thread, PAYLOAD_IMAGE, image, loaded);
    }
}
