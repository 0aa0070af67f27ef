#include "analysis/model/snapshot/variables.h"

#include <ctype.h>
#include <gelf.h>
#include <lz4.h>
#include <string.h>
#include <zstd.h>

#include "analysis/model/memory.h"
#include "base/numbers.h"

#define LARGEST_CODE GIB
#define FATBIN_MAGIC 0xba55ed50

struct fatbin_header {
    uint32_t magic;
    uint16_t version, size;
    uint64_t entries_size;
};

struct fatbin_entry {
    uint16_t kind, version;
    uint32_t header_size;
    uint64_t size;
    uint32_t packed_size, options;
    uint16_t minor, major;
    uint32_t architecture;
    uint32_t name_offset, name_size;
    uint64_t flags, reserved, unpacked_size;
};
enum { ENTRY_PTX = 1, ENTRY_CUBIN = 2, PACKED_BY_LZ4 = 0x2000, PACKED_BY_ZSTD = 0x8000 };

// The compiler's own, such as the text of an assert.
static bool is_literal(const char *name)
{
    return *name == '$' || strncmp(name, "__unnamed", strlen("__unnamed")) == 0;
}

static const char *section_name(Elf *elf, size_t index)
{
    size_t names;
    GElf_Shdr header;
    const char *name =
        !elf_getshdrstrndx(elf, &names) && gelf_getshdr(elf_getscn(elf, index), &header)
            ? elf_strptr(elf, names, header.sh_name)
            : NULL;
    return name ? name : "";
}

// Such a variable starts with an address that differs in each process, as a table of functions
// does.
static bool is_relocated(Elf *elf, const GElf_Sym *symbol)
{
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        GElf_Shdr header;
        if (!gelf_getshdr(section, &header) || header.sh_info != symbol->st_shndx ||
            (header.sh_type != SHT_REL && header.sh_type != SHT_RELA))
            continue;
        Elf_Data *data = elf_getdata(section, NULL);
        GElf_Rela with_addend;
        GElf_Rel plain;
        for (int i = 0; header.sh_type == SHT_RELA ? gelf_getrela(data, i, &with_addend) != NULL
                                                   : gelf_getrel(data, i, &plain) != NULL;
             i++) {
            uint64_t offset = header.sh_type == SHT_RELA ? with_addend.r_offset : plain.r_offset;
            if (offset - symbol->st_value < symbol->st_size)
                return true;
        }
    }
    return false;
}

static void read_symbols(struct variables *variables, Elf *elf, Elf_Scn *table, size_t strings)
{
    Elf_Data *data = elf_getdata(table, NULL);
    GElf_Sym symbol;
    for (int i = 0; gelf_getsym(data, i, &symbol); i++) {
        const char *name = elf_strptr(elf, strings, symbol.st_name);
        if (!name || is_literal(name))
            continue;
        variables->uses_heap |= symbol.st_shndx == SHN_UNDEF && strcmp(name, "malloc") == 0;
        if (symbol.st_size && GELF_ST_TYPE(symbol.st_info) != STT_SECTION &&
            strncmp(section_name(elf, symbol.st_shndx), ".nv.global", strlen(".nv.global")) == 0 &&
            !is_relocated(elf, &symbol))
            PUSH(&variables->names, duplicate(name));
    }
}

static void read_cubin(struct variables *variables, char *code, size_t size)
{
    elf_version(EV_CURRENT);
    Elf *elf = elf_memory(code, size);
    for (Elf_Scn *section = NULL; elf && (section = elf_nextscn(elf, section));) {
        GElf_Shdr header;
        if (gelf_getshdr(section, &header) && header.sh_type == SHT_SYMTAB) {
            read_symbols(variables, elf, section, header.sh_link);
            variables->is_known = true;
        }
    }
    elf_end(elf);
}

// As in ".visible .global .align 4 .b8 counter[128];". An instruction has no space before
// ".global".
static void read_declaration(struct variables *variables, char *line)
{
    const char *values = strchr(line, '=');
    bool is_global = false;
    variables->uses_heap |= strstr(line, ".extern") && strstr(line, " malloc");
    if (values && strpbrk(values, "_(")) // relocated
        return;
    for (char *rest = line, *word; (word = strsep(&rest, " \t[=;"));) {
        is_global |= strcmp(word, ".global") == 0;
        if (!*word || *word == '.' || isdigit((unsigned char)*word))
            continue;
        if (is_global && !is_literal(word))
            PUSH(&variables->names, duplicate(word));
        return;
    }
}

// The code is followed by a null.
static void read_code(struct variables *variables, char *code, size_t size)
{
    if (size >= SELFMAG && memcmp(code, ELFMAG, SELFMAG) == 0) {
        read_cubin(variables, code, size);
        return;
    }
    variables->is_known = strstr(code, ".version") != NULL;
    for (char *rest = code; rest;)
        read_declaration(variables, strsep(&rest, "\n"));
}

static char *read_bytes(struct trace *trace, const struct payload *image, uint64_t offset,
                        size_t *size)
{
    *size = smaller(*size, smaller(trace_stored_size(trace, image), LARGEST_CODE));
    char *bytes = allocate(*size + 1);
    *size = trace_read_payload(trace, image, offset, bytes, *size);
    return bytes;
}

// The code that the driver is likeliest to take: the newest that the GPU can run, and a cubin
// first.
static uint64_t choose_entry(struct trace *trace, const struct payload *image, uint64_t offset,
                             uint32_t architecture, struct fatbin_entry *chosen)
{
    uint64_t found = 0;
    uint64_t best = 0;
    for (struct fatbin_entry entry;
         trace_read_payload(trace, image, offset, &entry, sizeof entry) == sizeof entry &&
         entry.header_size >= sizeof entry;
         offset = sum(offset + entry.header_size, entry.size)) {
        uint64_t rank = entry.architecture > architecture
                            ? 1
                            : 2 * (uint64_t)entry.architecture + (entry.kind == ENTRY_CUBIN);
        if ((entry.kind == ENTRY_PTX || entry.kind == ENTRY_CUBIN) && rank > best) {
            best = rank;
            found = offset + entry.header_size;
            *chosen = entry;
        }
    }
    return found;
}

static void read_fatbin(struct variables *variables, struct trace *trace,
                        const struct payload *image, uint64_t first_entry, uint32_t architecture)
{
    struct fatbin_entry entry = {0};
    uint64_t offset = choose_entry(trace, image, first_entry, architecture, &entry);
    if (!offset || entry.unpacked_size > LARGEST_CODE)
        return;
    bool is_packed = entry.flags & (PACKED_BY_LZ4 | PACKED_BY_ZSTD);
    size_t size = is_packed ? entry.packed_size : entry.size;
    char *code = read_bytes(trace, image, offset, &size);
    if (is_packed) {
        char *packed = code;
        code = allocate(entry.unpacked_size + 1);
        size = entry.flags & PACKED_BY_ZSTD
                   ? ZSTD_decompress(code, entry.unpacked_size, packed, size)
                   : (size_t)LZ4_decompress_safe(packed, code, (int)size, (int)entry.unpacked_size);
        free(packed);
    }
    if (!is_packed || size <= entry.unpacked_size)
        read_code(variables, code, size);
    free(code);
}

static uint32_t architecture_of(struct trace *trace, const struct call *load)
{
    const struct device *device = call_device(trace, load);
    cJSON *attributes = device ? value_parse(device->attributes) : NULL;
    uint32_t architecture =
        10 * value_number_at(attributes, "CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR") +
        value_number_at(attributes, "CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR");
    cJSON_Delete(attributes);
    return architecture;
}

static void read_image(struct variables *variables, struct trace *trace, const struct call *load,
                       const struct payload *image)
{
    struct fatbin_header header = {0};
    trace_read_payload(trace, image, 0, &header, sizeof header);
    if (header.magic == FATBIN_MAGIC) {
        read_fatbin(variables, trace, image, header.size, architecture_of(trace, load));
        return;
    }
    size_t size = image->size;
    char *code = read_bytes(trace, image, 0, &size);
    read_code(variables, code, size);
    free(code);
}

const struct variables *variables_of(struct trace *trace, const struct call *load)
{
    // A recording reads its trace anew for each snapshot, and a framework's images are large.
    static struct map by_digest;
    payload_list images = trace_payloads(trace, load->id);
    uint64_t key = images.count ? images.items[0].digest.low : 0;
    struct variables *variables = map_get_pointer(&by_digest, key);
    if (!variables) {
        variables = allocate(sizeof *variables);
        map_set_pointer(&by_digest, key, variables);
        // One that the driver links has its code in the further images.
        for (size_t i = 0; i < images.count && (i != 1 || !variables->is_known); i++)
            read_image(variables, trace, load, &images.items[i]);
    }
    free(images.items);
    return variables;
}
