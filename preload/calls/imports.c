/* Points the imports of every loaded file at thunks. The dynamic loader's lock is held throughout. */
#include <dlfcn.h>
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

static const ElfW(Phdr) *segment_at(const struct dl_phdr_info *file, ElfW(Word) type, const void *address) {
    for (const ElfW(Phdr) *segment = file->dlpi_phdr; segment < file->dlpi_phdr + file->dlpi_phnum; segment++) {
        bool holds = (uintptr_t)address - file->dlpi_addr - segment->p_vaddr < segment->p_memsz;
        if (segment->p_type == type && (holds || !address)) return segment;
    }
    return NULL;
}

/* Searches a file and the libraries that it needs. */
static void *look_in(const char *path, const char *name) {
    void *handle = *path ? dlopen(path, RTLD_LAZY | RTLD_NOLOAD) : NULL;
    void *function = handle ? dlsym(handle, name) : NULL;
    if (handle) dlclose(handle);
    return function;
}

/* Returns what the loader would bind a file's call to, or NULL. */
static void *resolve(const struct dl_phdr_info *file, const char *name) {
    void *function = dlsym(RTLD_DEFAULT, name);
    if (!function) return look_in(file->dlpi_name, name);
    Dl_info holder;
    const ElfW(Sym) *symbol = NULL;
    dladdr1(function, &holder, (void **)&symbol, RTLD_DL_SYMENT);
    if (!symbol || symbol->st_shndx != SHN_UNDEF) return function;
    /* A program that takes a function's address may hold a stub for it, which would lead back to the thunk. */
    for (const struct link_map *library = _r_debug.r_map; library; library = library->l_next) {
        function = look_in(library->l_name, name);
        if (function && dladdr(function, &holder) && strcmp(holder.dli_fname, library->l_name) == 0) return function;
    }
    return NULL;
}

static void write_slot(const struct dl_phdr_info *file, void **slot, void *value) {
    /* The loader has made the whole pages of this segment read-only. */
    const ElfW(Phdr) *sealed = segment_at(file, PT_GNU_RELRO, slot);
    uintptr_t size = getpagesize(), page = (uintptr_t)slot & -size;
    bool is_sealed = sealed && page + size <= file->dlpi_addr + sealed->p_vaddr + sealed->p_memsz;
    if (is_sealed && mprotect((void *)page, size, PROT_READ | PROT_WRITE) != 0) return;
    *slot = value;
    if (is_sealed) mprotect((void *)page, size, PROT_READ);
}

static void rebind(const struct dl_phdr_info *file, void **slot, unsigned type, const char *name) {
    const struct signature *signature = signature_of(name);
    if (!signature || !*slot || !(segment_at(file, PT_LOAD, slot)->p_flags & PF_W)) return;
    if (type == POINTER && *slot != resolve(file, name)) return; /* a variable, which a constructor has changed */
    /* Until its first call, a lazily bound slot points to the file's own stub. */
    void *function = type == CALL_SLOT && segment_at(file, PT_LOAD, *slot) ? resolve(file, name) : *slot;
    if (strcmp(name, LLVM_REGION) == 0 && !invoke_microtask) {
        invoke_microtask = resolve(file, "__kmp_invoke_microtask");
        if (!invoke_microtask) return;
    }
    if (function) write_slot(file, slot, thunk_for(function, signature));
}

/* The entries of a file's dynamic section, by their tags. */
struct dynamic {
    uintptr_t entry[DT_NUM];
};

static const void *table_of(const struct dl_phdr_info *file, const struct dynamic *dynamic, int tag) {
    uintptr_t address = dynamic->entry[tag]; /* which the loader has made absolute, unless the section is read-only */
    return (const void *)(address < file->dlpi_addr ? address + file->dlpi_addr : address);
}

static void rebind_table(const struct dl_phdr_info *file, const struct dynamic *dynamic, int tag, int size_tag) {
    const ElfW(Rela) *first = table_of(file, dynamic, tag);
    const ElfW(Sym) *symbols = table_of(file, dynamic, DT_SYMTAB);
    const char *names = table_of(file, dynamic, DT_STRTAB);
    for (const ElfW(Rela) *entry = first; entry < first + dynamic->entry[size_tag] / sizeof *entry; entry++) {
        unsigned type = ELF64_R_TYPE(entry->r_info);
        if (type != CALL_SLOT && type != ADDRESS_SLOT && type != POINTER) continue;
        const ElfW(Sym) *symbol = &symbols[ELF64_R_SYM(entry->r_info)];
        bool is_function = ELF64_ST_TYPE(symbol->st_info) == STT_FUNC || ELF64_ST_TYPE(symbol->st_info) == STT_NOTYPE;
        if (is_function) rebind(file, (void **)(file->dlpi_addr + entry->r_offset), type, names + symbol->st_name);
    }
}

/* A callback of dl_iterate_phdr. Unless `address` is NULL, only the file that holds it is treated. */
static int rebind_file(struct dl_phdr_info *file, size_t size, void *address) {
    (void)size;
    const ElfW(Phdr) *section = segment_at(file, PT_DYNAMIC, NULL);
    if (!section || !segment_at(file, PT_LOAD, address)) return 0;
    struct dynamic dynamic = {0};
    for (const ElfW(Dyn) *entry = (void *)(file->dlpi_addr + section->p_vaddr); entry->d_tag != DT_NULL; entry++) {
        if (entry->d_tag < DT_NUM) dynamic.entry[entry->d_tag] = entry->d_un.d_val;
    }
    rebind_table(file, &dynamic, DT_RELA, DT_RELASZ);
    rebind_table(file, &dynamic, DT_JMPREL, DT_PLTRELSZ);
    return address != NULL;
}

static void rebind_files(void *address) {
    int saved = errno;
    dl_iterate_phdr(rebind_file, address);
    dlerror();
    errno = saved;
}

__attribute__((constructor)) static void rebind_loaded_files(void) { rebind_files(NULL); }

/* If this function of gprof's exists, glibc's start-up code in each library calls it, after the library is bound and
 * before its constructors. A hook on dlopen would instead change whose search path applies. */
EXPORT void __gmon_start__(void) { rebind_files(__builtin_return_address(0)); }
