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

/* Any libomp's routine will do, so this need not be the one that the file is bound to. It must then stay loaded. */
static void find_invoker(const struct dl_phdr_info *file) {
    void *handle = dlopen(*file->dlpi_name ? file->dlpi_name : NULL, RTLD_LAZY | RTLD_NOLOAD);
    void *invoker = dlsym(handle, "__kmp_invoke_microtask");
    Dl_info runtime;
    if (invoker && dladdr(invoker, &runtime) && dlopen(runtime.dli_fname, RTLD_LAZY | RTLD_NOLOAD)) {
        invoke_microtask = invoker;
    }
    if (handle) dlclose(handle);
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

static void rebind(const struct dl_phdr_info *file, void **slot, unsigned type, const struct signature *signature) {
    if (!*slot || !(segment_at(file, PT_LOAD, slot)->p_flags & PF_W)) return;
    if (signature->arguments == LLVM_BODY && !invoke_microtask) find_invoker(file);
    if (signature->arguments == LLVM_BODY && !invoke_microtask) return;
    /* Until its first call, a lazily bound slot points to a stub in the file itself. Only the loader can tell what that
     * will find, with all its scopes and versions. */
    bool may_be_lazy = type == CALL_SLOT && segment_at(file, PT_LOAD, *slot);
    write_slot(file, slot, thunk_for(*slot, signature, may_be_lazy ? slot : NULL));
}

/* The entries of a file's dynamic section, by their tags. DT_VERSYM's is kept as VERSIONS. */
enum { VERSIONS = DT_NUM };
struct dynamic {
    uintptr_t entry[VERSIONS + 1];
};

static const void *table_of(const struct dl_phdr_info *file, const struct dynamic *dynamic, int tag) {
    uintptr_t address = dynamic->entry[tag]; /* which the loader has made absolute, unless the section is read-only */
    return (const void *)(address < file->dlpi_addr ? address + file->dlpi_addr : address);
}

static void rebind_table(const struct dl_phdr_info *file, const struct dynamic *dynamic, int tag, int size_tag) {
    const ElfW(Rela) *first = table_of(file, dynamic, tag);
    const ElfW(Sym) *symbols = table_of(file, dynamic, DT_SYMTAB);
    const char *names = table_of(file, dynamic, DT_STRTAB);
    const ElfW(Versym) *versions = dynamic->entry[VERSIONS] ? table_of(file, dynamic, VERSIONS) : NULL;
    for (const ElfW(Rela) *entry = first; entry < first + dynamic->entry[size_tag] / sizeof *entry; entry++) {
        unsigned type = ELF64_R_TYPE(entry->r_info);
        if (type != CALL_SLOT && type != ADDRESS_SLOT && type != POINTER) continue;
        const ElfW(Sym) *symbol = &symbols[ELF64_R_SYM(entry->r_info)];
        bool is_function = ELF64_ST_TYPE(symbol->st_info) == STT_FUNC || ELF64_ST_TYPE(symbol->st_info) == STT_NOTYPE;
        bool has_version = versions && versions[symbol - symbols] > VER_NDX_GLOBAL;
        const struct signature *signature = is_function ? signature_of(names + symbol->st_name, has_version) : NULL;
        if (signature) rebind(file, (void **)(file->dlpi_addr + entry->r_offset), type, signature);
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
        if (entry->d_tag == DT_VERSYM) dynamic.entry[VERSIONS] = entry->d_un.d_val;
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
