/* Points the symbols that loaded files define at thunks, so that whatever the dynamic loader looks up later is a thunk,
 * by its own rules of scope and version. What it has bound already is mended. Its lock is held meanwhile. */
#include <errno.h>
#include <sys/mman.h>

#include "calls.h"

#if defined __x86_64__
enum { CALL_SLOT = R_X86_64_JUMP_SLOT, ADDRESS_SLOT = R_X86_64_GLOB_DAT, POINTER = R_X86_64_64 };
#elif defined __aarch64__
enum { CALL_SLOT = R_AARCH64_JUMP_SLOT, ADDRESS_SLOT = R_AARCH64_GLOB_DAT, POINTER = R_AARCH64_ABS64 };
#else
enum { CALL_SLOT = R_PPC64_JMP_SLOT, ADDRESS_SLOT = R_PPC64_GLOB_DAT, POINTER = R_PPC64_ADDR64 };
#endif

/* ---- A loaded file ---- */

typedef const struct dl_phdr_info *loaded_file;

/* Any segment of the type will do if the address is NULL. */
static const ElfW(Phdr) *segment_at(loaded_file file, ElfW(Word) type, const void *address) {
    for (const ElfW(Phdr) *segment = file->dlpi_phdr; segment < file->dlpi_phdr + file->dlpi_phnum; segment++) {
        bool holds = (uintptr_t)address - file->dlpi_addr - segment->p_vaddr < segment->p_memsz;
        if (segment->p_type == type && (holds || !address)) return segment;
    }
    return NULL;
}

/* Returns an entry of the dynamic section, or 0. */
static uintptr_t entry_of(loaded_file file, int tag) {
    const ElfW(Phdr) *section = segment_at(file, PT_DYNAMIC, NULL);
    const ElfW(Dyn) *entry = section ? (void *)(file->dlpi_addr + section->p_vaddr) : NULL;
    for (; entry && entry->d_tag != DT_NULL; entry++) {
        if (entry->d_tag == tag) return entry->d_un.d_val;
    }
    return 0;
}

static void *table_of(loaded_file file, int tag) {
    uintptr_t address = entry_of(file, tag); /* which the loader has made absolute, unless the section is read-only */
    return (void *)(address && address < file->dlpi_addr ? address + file->dlpi_addr : address);
}

/* Only the hash tables tell this. In GNU's, the chain that begins last ends with the last symbol. */
static size_t count_symbols(loaded_file file) {
    const uint32_t *classic = table_of(file, DT_HASH), *gnu = table_of(file, DT_GNU_HASH);
    if (!gnu) return classic ? classic[1] : 0;
    uint32_t bucket_count = gnu[0], first_hashed = gnu[1], filter_words = gnu[2], last = 0;
    const uint32_t *buckets = (const void *)((const uintptr_t *)(gnu + 4) + filter_words);
    for (size_t i = 0; i < bucket_count; i++) last = buckets[i] > last ? buckets[i] : last;
    if (last == 0) return 0;
    while (!(buckets[bucket_count + last - first_hashed] & 1)) last++;
    return last + 1;
}

/* Lets a part of a segment be written, or gives it back the protection that the loader chose. */
static bool set_writable(loaded_file file, const void *start, const void *end, bool writable) {
    const ElfW(Phdr) *segment = segment_at(file, PT_LOAD, start), *sealed = segment_at(file, PT_GNU_RELRO, start);
    uintptr_t size = getpagesize(), page = (uintptr_t)start & -size;
    /* Only the whole pages of that segment are sealed. */
    bool is_sealed = sealed && page + size <= file->dlpi_addr + sealed->p_vaddr + sealed->p_memsz;
    if (segment->p_flags & PF_W && !is_sealed) return true;
    int access = PROT_READ | (writable ? PROT_WRITE : 0) | (segment->p_flags & PF_X ? PROT_EXEC : 0);
    return mprotect((void *)page, (uintptr_t)end - page, access) == 0;
}

/* ---- Definitions ---- */

struct symbols {
    ElfW(Sym) *first, *end;
    const char *names;
};

/* Returns NULL unless the symbol is that of a function of the file's own, and so not yet that of a thunk. */
static void *function_of(loaded_file file, const ElfW(Sym) *symbol) {
    if (symbol->st_shndx == SHN_UNDEF || ELF64_ST_TYPE(symbol->st_info) != STT_FUNC) return NULL;
    void *function = (void *)(file->dlpi_addr + symbol->st_value);
    return segment_at(file, PT_LOAD, function) ? function : NULL;
}

static microtask_invoker *find_invoker(loaded_file file, struct symbols symbols) {
    for (const ElfW(Sym) *symbol = symbols.first; symbol < symbols.end; symbol++) {
        if (strcmp(symbols.names + symbol->st_name, "__kmp_invoke_microtask") == 0) return function_of(file, symbol);
    }
    return NULL;
}

/* Before glibc 2.34, its functions lay in several files. */
static bool is_part_of_libc(loaded_file file) {
    const char *name = basename(file->dlpi_name);
    return starts_with(name, "libc.so") || starts_with(name, "libpthread.so") || starts_with(name, "libdl.so");
}

/* Reports whether the file had functions that are to be watched, and were not. */
static bool redefine(loaded_file file) {
    bool is_libc = is_part_of_libc(file), has_found = false;
    ElfW(Sym) *first = table_of(file, DT_SYMTAB);
    struct symbols symbols = {first, first + count_symbols(file), table_of(file, DT_STRTAB)};
    for (ElfW(Sym) *symbol = first; symbol < symbols.end; symbol++) {
        void *function = function_of(file, symbol);
        struct definition definition = {symbols.names + symbol->st_name, NULL};
        const struct signature *signature = function ? signature_of(definition.name, is_libc) : NULL;
        if (!signature) continue;
        /* A file without an invoker is a tracer's, which will call the runtime. */
        if (signature->arguments == LLVM_BODY && !(definition.invoker = find_invoker(file, symbols))) continue;
        if (!has_found && !set_writable(file, first, symbols.end, true)) return true;
        has_found = true;
#if defined __powerpc64__
        symbol->st_other &= ~STO_PPC64_LOCAL_MASK; /* or the file's own calls would enter the thunk past its start */
#endif
        symbol->st_value = (uintptr_t)thunk_for(function, signature, &definition) - file->dlpi_addr;
    }
    if (has_found) set_writable(file, first, symbols.end, false);
    return has_found;
}

/* ---- What is bound already ---- */

static void rebind_table(loaded_file file, int tag, int size_tag) {
    const ElfW(Rela) *first = table_of(file, tag), *end = first + entry_of(file, size_tag) / sizeof *first;
    const ElfW(Sym) *symbols = table_of(file, DT_SYMTAB);
    const char *names = table_of(file, DT_STRTAB);
    for (const ElfW(Rela) *entry = first; entry < end; entry++) {
        unsigned type = ELF64_R_TYPE(entry->r_info);
        void **slot = (void **)(file->dlpi_addr + entry->r_offset);
        if ((type != CALL_SLOT && type != ADDRESS_SLOT && type != POINTER) || !has_thunk(*slot)) continue;
        /* The address may have been another function's, in a file that has since been unloaded. */
        const struct signature *signature = signature_of(names + symbols[ELF64_R_SYM(entry->r_info)].st_name, true);
        if (!signature || !set_writable(file, slot, slot + 1, true)) continue;
        *slot = thunk_for(*slot, signature, NULL);
        set_writable(file, slot, slot + 1, false);
    }
}

/* ---- All files ---- */

struct search {
    /* An address in the file that is new, or NULL if any may be. */
    const void *address;
    bool has_found;
};

/* These two are callbacks of dl_iterate_phdr. */
static int redefine_file(struct dl_phdr_info *file, size_t size, void *data) {
    (void)size;
    struct search *search = data;
    if (segment_at(file, PT_LOAD, search->address)) search->has_found |= redefine(file);
    return 0;
}

static int rebind_file(struct dl_phdr_info *file, size_t size, void *unused) {
    (void)size, (void)unused;
    rebind_table(file, DT_RELA, DT_RELASZ);
    rebind_table(file, DT_JMPREL, DT_PLTRELSZ);
    return 0;
}

static bool redefine_files(const void *address) {
    struct search search = {address, false};
    dl_iterate_phdr(redefine_file, &search);
    return search.has_found;
}

static void watch_files(const void *address) {
    int saved = errno;
    if (redefine_files(address)) dl_iterate_phdr(rebind_file, NULL);
    errno = saved;
}

__attribute__((constructor)) static void watch_loaded_files(void) { watch_files(NULL); }

/* If this function of gprof's exists, glibc's start-up code in each library calls it, after the library is bound and
 * before its constructors. A hook on dlopen would instead change whose search path applies. */
EXPORT void __gmon_start__(void) { watch_files(__builtin_return_address(0)); }

/* A library may lack glibc's start-up code, and a program that is built for gprof has that function itself. */
bool gorun_has_missed_calls(void) { return redefine_files(NULL) || lacks_thunks; }
