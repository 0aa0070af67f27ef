#include "tracer/inject/frameworks/modules.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/numbers.h"

struct hooking {
    const struct hook *hooks;
    size_t count;
    const char *prefix; // of the library that is taken over, or NULL
    const char *caller; // the same of the only library whose calls are redirected
    struct span library;
};

enum { GNU_HASH_SLOT = DT_NULL }; // where a list of dynamic values has room for that one

static void search_table(const char *file, size_t size, ElfW(Addr) bias,
                         const char *const *prefixes, void **addresses, size_t count)
{
    const ElfW(Ehdr) *header = (const ElfW(Ehdr) *)file;
    if (sum(header->e_shoff, header->e_shnum * sizeof(ElfW(Shdr))) > size)
        return;
    const ElfW(Shdr) *sections = (const ElfW(Shdr) *)(file + header->e_shoff);
    for (const ElfW(Shdr) *table = sections; table < sections + header->e_shnum; table++) {
        if (table->sh_type != SHT_SYMTAB)
            continue;
        const ElfW(Sym) *symbols = (const ElfW(Sym) *)(file + table->sh_offset);
        const char *names = file + sections[table->sh_link].sh_offset;
        for (size_t i = 0; i < table->sh_size / sizeof *symbols; i++) {
            const char *name = names + symbols[i].st_name;
            // A dot marks a part that the compiler has split off.
            for (size_t k = 0; k < count && symbols[i].st_shndx != SHN_UNDEF; k++) {
                if (strncmp(name, prefixes[k], strlen(prefixes[k])) == 0 && !strchr(name, '.'))
                    addresses[k] = (void *)(bias + symbols[i].st_value);
            }
        }
    }
}

bool modules_find_symbols(const char *library, const char *const *prefixes, void **addresses,
                          size_t count)
{
    void *handle = dlopen(library, RTLD_LAZY | RTLD_NOLOAD);
    struct link_map *loaded;
    if (!handle || dlinfo(handle, RTLD_DI_LINKMAP, &loaded) != 0)
        return false;
    int file = open(loaded->l_name, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return true;
    struct stat status;
    void *bytes = fstat(file, &status) == 0
                      ? mmap(NULL, status.st_size, PROT_READ, MAP_PRIVATE, file, 0)
                      : MAP_FAILED;
    close(file);
    if (bytes != MAP_FAILED) {
        search_table(bytes, status.st_size, loaded->l_addr, prefixes, addresses, count);
        munmap(bytes, status.st_size);
    }
    return true;
}

void *modules_find_export(const char *library, const char *symbol)
{
    void *handle = dlopen(library, RTLD_LAZY | RTLD_NOLOAD);
    return handle ? dlsym(handle, symbol) : NULL;
}

static const ElfW(Phdr) * find_segment(const struct dl_phdr_info *module, ElfW(Word) type)
{
    for (int i = 0; i < module->dlpi_phnum; i++) {
        if (module->dlpi_phdr[i].p_type == type)
            return &module->dlpi_phdr[i];
    }
    return NULL;
}

// Returns false if the library has none that can be followed. The loader makes a dynamic section's
// addresses absolute, unless it cannot write there.
static bool read_dynamic(const struct dl_phdr_info *module, ElfW(Xword) values[DT_NUM])
{
    const ElfW(Phdr) *dynamic = find_segment(module, PT_DYNAMIC);
    if (!dynamic || !(dynamic->p_flags & PF_W))
        return false;
    for (const ElfW(Dyn) *entry = (const ElfW(Dyn) *)(module->dlpi_addr + dynamic->p_vaddr);
         entry->d_tag != DT_NULL; entry++) {
        if (entry->d_tag > 0 && entry->d_tag < DT_NUM)
            values[entry->d_tag] = entry->d_un.d_val;
        else if (entry->d_tag == DT_GNU_HASH)
            values[GNU_HASH_SLOT] = entry->d_un.d_val;
    }
    return values[DT_SYMTAB] != 0;
}

// The loader protects the whole pages of a library's RELRO segment.
static int protection_at(const struct dl_phdr_info *module, ElfW(Addr) offset)
{
    uint64_t page_size = getpagesize();
    const ElfW(Phdr) *relro = find_segment(module, PT_GNU_RELRO);
    if (relro && offset >= round_down(relro->p_vaddr, page_size) &&
        offset < round_down(relro->p_vaddr + relro->p_memsz, page_size))
        return PROT_READ;
    for (const ElfW(Phdr) *each = module->dlpi_phdr; each < module->dlpi_phdr + module->dlpi_phnum;
         each++) {
        if (each->p_type == PT_LOAD && offset - each->p_vaddr < each->p_memsz)
            return PROT_READ | (each->p_flags & PF_W ? PROT_WRITE : 0) |
                   (each->p_flags & PF_X ? PROT_EXEC : 0);
    }
    return PROT_READ;
}

static void write_word(const struct dl_phdr_info *module, ElfW(Addr) offset, uintptr_t value)
{
    uint64_t page_size = getpagesize();
    int protection = protection_at(module, offset);
    void *page = (void *)round_down(module->dlpi_addr + offset, page_size);
    if (!(protection & PROT_WRITE) && mprotect(page, page_size, protection | PROT_WRITE) != 0)
        return;
    __atomic_store_n((uintptr_t *)(module->dlpi_addr + offset), value, __ATOMIC_RELEASE);
    if (!(protection & PROT_WRITE))
        mprotect(page, page_size, protection);
}

static void hook_slots(const struct dl_phdr_info *module, const ElfW(Xword) values[DT_NUM],
                       const ElfW(Rela) * slots, size_t size, const struct hooking *hooking)
{
    const ElfW(Sym) *symbols = (const ElfW(Sym) *)values[DT_SYMTAB];
    for (const ElfW(Rela) *slot = slots; slots && slot < slots + size / sizeof *slots; slot++) {
        const char *name =
            (const char *)values[DT_STRTAB] + symbols[ELF64_R_SYM(slot->r_info)].st_name;
        if (!ELF64_R_SYM(slot->r_info) || slot->r_addend)
            continue;
        for (const struct hook *hook = hooking->hooks; hook < hooking->hooks + hooking->count;
             hook++) {
            if (*hook->original && hook->replacement && strcmp(name, hook->symbol) == 0)
                write_word(module, slot->r_offset, (uintptr_t)hook->replacement);
        }
    }
}

static bool is_named(const struct dl_phdr_info *module, const char *prefix)
{
    const char *slash = strrchr(module->dlpi_name, '/');
    return strncmp(slash ? slash + 1 : module->dlpi_name, prefix, strlen(prefix)) == 0;
}

static int hook_module(struct dl_phdr_info *module, size_t size, void *context)
{
    (void)size;
    const struct hooking *hooking = context;
    ElfW(Xword) values[DT_NUM] = {0};
    if ((hooking->caller && !is_named(module, hooking->caller)) || !read_dynamic(module, values))
        return 0;
    hook_slots(module, values, (const ElfW(Rela) *)values[DT_JMPREL], values[DT_PLTRELSZ], hooking);
    if (hooking->prefix || hooking->caller)
        hook_slots(module, values, (const ElfW(Rela) *)values[DT_RELA], values[DT_RELASZ], hooking);
    return 0;
}

void modules_hook(const char *library, const struct hook *hooks, size_t count)
{
    for (const struct hook *hook = hooks; hook < hooks + count; hook++)
        *hook->original = modules_find_export(library, hook->symbol);
    dl_iterate_phdr(hook_module, &(struct hooking){.hooks = hooks, .count = count});
}

void modules_hook_caller(const char *prefix, const struct hook *hook)
{
    dl_iterate_phdr(hook_module, &(struct hooking){.hooks = hook, .count = 1, .caller = prefix});
}

// dlsym() would give the address, and not the entry that holds it.
static const ElfW(Sym) * find_definition(const ElfW(Xword) values[DT_NUM], const char *name)
{
    const uint32_t *table = (const uint32_t *)values[GNU_HASH_SLOT];
    if (!table || !table[0])
        return NULL;
    uint32_t hash = 5381;
    for (const char *at = name; *at; at++)
        hash = 33 * hash + (unsigned char)*at;
    const uint32_t *buckets = table + 4 + table[2] * (sizeof(ElfW(Addr)) / sizeof *table);
    const uint32_t *chain = buckets + table[0];
    const ElfW(Sym) *symbols = (const ElfW(Sym) *)values[DT_SYMTAB];
    for (uint32_t i = buckets[hash % table[0]]; i >= table[1]; i++) {
        if (symbols[i].st_shndx != SHN_UNDEF &&
            strcmp((const char *)values[DT_STRTAB] + symbols[i].st_name, name) == 0)
            return &symbols[i];
        if (chain[i - table[1]] & 1)
            break;
    }
    return NULL;
}

static int replace_exports(struct dl_phdr_info *module, size_t size, void *context)
{
    (void)size;
    struct hooking *hooking = context;
    ElfW(Xword) values[DT_NUM] = {0};
    if (!is_named(module, hooking->prefix) || !read_dynamic(module, values) ||
        !find_definition(values, hooking->hooks->symbol))
        return 0;
    hooking->library = modules_extent(module);
    // A replacement may use any of the originals as soon as it is in place.
    for (int pass = 0; pass < 2; pass++) {
        for (const struct hook *hook = hooking->hooks; hook < hooking->hooks + hooking->count;
             hook++) {
            const ElfW(Sym) *symbol = find_definition(values, hook->symbol);
            if (symbol && !pass)
                *hook->original = (void *)(module->dlpi_addr + symbol->st_value);
            else if (symbol && hook->replacement)
                write_word(module, (uintptr_t)&symbol->st_value - module->dlpi_addr,
                           (uintptr_t)hook->replacement - module->dlpi_addr);
        }
    }
    return 1;
}

struct span modules_take_over(const char *prefix, const struct hook *hooks, size_t count)
{
    struct hooking hooking = {.hooks = hooks, .count = count, .prefix = prefix};
    if (dl_iterate_phdr(replace_exports, &hooking))
        dl_iterate_phdr(hook_module, &hooking);
    return hooking.library;
}

struct span modules_extent(const struct dl_phdr_info *module)
{
    struct span extent = {0};
    for (const ElfW(Phdr) *each = module->dlpi_phdr; each < module->dlpi_phdr + module->dlpi_phnum;
         each++) {
        uint64_t start = module->dlpi_addr + each->p_vaddr;
        if (each->p_type == PT_LOAD)
            extent = span_join(extent, (struct span){start, start + each->p_memsz});
    }
    return extent;
}
