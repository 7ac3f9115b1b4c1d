/* Points the imports of every loaded file at thunks. The dynamic loader's lock is held meanwhile. */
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
    dlerror();
}

/* Writes a word of a file, even if the loader has made it read-only. */
static bool overwrite(const struct dl_phdr_info *file, const void *address, uintptr_t word) {
    const ElfW(Phdr) *segment = segment_at(file, PT_LOAD, address), *sealed = segment_at(file, PT_GNU_RELRO, address);
    uintptr_t size = getpagesize(), page = (uintptr_t)address & -size;
    /* Only the whole pages of that segment are sealed. */
    bool is_sealed = sealed && page + size <= file->dlpi_addr + sealed->p_vaddr + sealed->p_memsz;
    bool is_writable = segment->p_flags & PF_W && !is_sealed;
    int access = PROT_READ | (segment->p_flags & PF_X ? PROT_EXEC : 0);
    if (!is_writable && mprotect((void *)page, size, access | PROT_WRITE) != 0) return false;
    memcpy((void *)address, &word, sizeof word);
    if (!is_writable) mprotect((void *)page, size, access);
    return true;
}

/* A watched function that a file imports. `index` is that of the relocation in its table. */
struct import {
    const struct dl_phdr_info *file;
    const struct signature *signature;
    const ElfW(Rela) *relocation;
    size_t index;
    void **slot;
};

/* Until its first call, a lazily bound slot points to a stub that asks the loader, and only the loader knows all the
 * scopes and versions that decide the answer. So the thunk calls that stub, and the relocation is changed to have the
 * answer stored in the thunk's callee, and not in the slot. */
static void rebind_lazily(const struct import *import) {
    struct callee *callee;
    void *thunk = thunk_for_slot(import->slot, import->signature, &callee);
    if (!thunk) return;
    callee->function = *import->slot;
#if defined __aarch64__
    callee->hint = (uintptr_t)import->slot;
#else
    callee->hint = import->index; /* for files that mold has linked */
#endif
    uintptr_t offset = (uintptr_t)&callee->function - import->file->dlpi_addr;
    if (overwrite(import->file, &import->relocation->r_offset, offset)) *import->slot = thunk;
}

static void rebind(const struct import *import) {
    const struct dl_phdr_info *file = import->file;
    if (import->signature->arguments == LLVM_BODY && !invoke_microtask) find_invoker(file);
    if (import->signature->arguments == LLVM_BODY && !invoke_microtask) return;
    if (ELF64_R_TYPE(import->relocation->r_info) == CALL_SLOT && segment_at(file, PT_LOAD, *import->slot)) {
        rebind_lazily(import);
    } else {
        overwrite(file, import->slot, (uintptr_t)thunk_for(*import->slot, import->signature));
    }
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

/* What to do with the imports of the file that holds `address`, or of all files if that is NULL. */
struct visit {
    void (*function)(const struct import *import);
    const void *address;
};

static void visit_table(const struct visit *visit, const struct dl_phdr_info *file, const struct dynamic *dynamic,
                        int tag, int size_tag) {
    const ElfW(Rela) *first = table_of(file, dynamic, tag);
    const ElfW(Sym) *symbols = table_of(file, dynamic, DT_SYMTAB);
    const char *names = table_of(file, dynamic, DT_STRTAB);
    const ElfW(Versym) *versions = dynamic->entry[VERSIONS] ? table_of(file, dynamic, VERSIONS) : NULL;
    for (const ElfW(Rela) *entry = first; entry < first + dynamic->entry[size_tag] / sizeof *entry; entry++) {
        unsigned type = ELF64_R_TYPE(entry->r_info);
        if (type != CALL_SLOT && type != ADDRESS_SLOT && type != POINTER) continue;
        const ElfW(Sym) *symbol = &symbols[ELF64_R_SYM(entry->r_info)];
        /* A file's calls of its own functions are left alone. On POWER they skip the code that finds its data. */
        if (symbol->st_shndx != SHN_UNDEF || ELF64_ST_TYPE(symbol->st_info) == STT_OBJECT) continue;
        bool has_version = versions && versions[symbol - symbols] > VER_NDX_GLOBAL;
        struct import import = {file, signature_of(names + symbol->st_name, has_version), entry, entry - first,
                                (void **)(file->dlpi_addr + entry->r_offset)};
        if (import.signature && segment_at(file, PT_LOAD, import.slot) && *import.slot) visit->function(&import);
    }
}

/* A callback of dl_iterate_phdr. */
static int visit_file(struct dl_phdr_info *file, size_t size, void *data) {
    (void)size;
    const struct visit *visit = data;
    const ElfW(Phdr) *section = segment_at(file, PT_DYNAMIC, NULL);
    if (!section || !segment_at(file, PT_LOAD, visit->address)) return 0;
    struct dynamic dynamic = {0};
    for (const ElfW(Dyn) *entry = (void *)(file->dlpi_addr + section->p_vaddr); entry->d_tag != DT_NULL; entry++) {
        if (entry->d_tag < DT_NUM) dynamic.entry[entry->d_tag] = entry->d_un.d_val;
        if (entry->d_tag == DT_VERSYM) dynamic.entry[VERSIONS] = entry->d_un.d_val;
    }
    visit_table(visit, file, &dynamic, DT_RELA, DT_RELASZ);
    visit_table(visit, file, &dynamic, DT_JMPREL, DT_PLTRELSZ);
    return visit->address != NULL;
}

static void rebind_files(const void *address) {
    int saved = errno;
    dl_iterate_phdr(visit_file, &(struct visit){rebind, address});
    errno = saved;
}

__attribute__((constructor)) static void rebind_loaded_files(void) { rebind_files(NULL); }

/* If this function of gprof's exists, glibc's start-up code in each library calls it, after the library is bound and
 * before its constructors. A hook on dlopen would instead change whose search path applies. */
EXPORT void __gmon_start__(void) { rebind_files(__builtin_return_address(0)); }

static bool has_missed;

static void check(const struct import *import) {
    bool is_variable = ELF64_R_TYPE(import->relocation->r_info) == POINTER;
    has_missed |= import->signature->kind <= MPI_POLL && !is_variable && !is_thunk(*import->slot);
}

/* A library may lack glibc's start-up code, and a program that is built for gprof has that function itself. */
bool gorun_has_missed_calls(void) {
    dl_iterate_phdr(visit_file, &(struct visit){check, NULL});
    return has_missed || lacks_thunks;
}
