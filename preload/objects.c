/* Tells which loaded file holds an address, and whether that is an OpenMP runtime. */
#include <dlfcn.h>
#include <unwind.h>

#include "preload.h"

/* glibc's struct dl_find_object, as it is on 64-bit machines. Headers before 2.35 lack it. */
struct found {
    unsigned long long flags;
    const char *start, *end;
    struct link_map *map;
    const void *unwind_table;
    const char *path; /* our addition, in the first word that glibc reserves */
    unsigned long long reserved[6];
};

/* glibc's _dl_find_object, or NULL before 2.35. It takes no lock, whereas dl_iterate_phdr takes one that the child of a
 * fork may never get. */
static int (*libc_find_object)(const void *address, struct found *found);

/* The start address of a tracer or sanitizer whose pthread_create is called before this library's, or NULL. */
static const char *interposer;

void start_objects(void) {
    libc_find_object = dlsym(RTLD_NEXT, "_dl_find_object");
    void *first = dlsym(RTLD_DEFAULT, "pthread_create");
    if (object_at(first).start == object_at(&interposer).start) return;
    Dl_info unused;
    const ElfW(Sym) *symbol = NULL;
    dladdr1(first, &unused, (void **)&symbol, RTLD_DL_SYMENT);
    /* A program that only takes pthread_create's address may hold a stub for it, which is no interposer. The stub's
     * symbol is undefined. */
    if (!symbol || symbol->st_shndx != SHN_UNDEF) interposer = object_at(first).start;
}

/* A callback of dl_iterate_phdr. The caller passes the address to look for in the field "end" of a struct found. */
static int match_object(struct dl_phdr_info *object, size_t size, void *data) {
    (void)size;
    struct found *found = data, candidate = {.path = object->dlpi_name};
    for (const ElfW(Phdr) *segment = object->dlpi_phdr; segment < object->dlpi_phdr + object->dlpi_phnum; segment++) {
        const char *start = (const char *)(object->dlpi_addr + segment->p_vaddr);
        if (segment->p_type == PT_GNU_EH_FRAME) candidate.unwind_table = start;
        if (segment->p_type == PT_LOAD && !candidate.start) candidate.start = start - segment->p_offset;
        if (segment->p_type == PT_LOAD && (size_t)(found->end - start) < segment->p_memsz) candidate.end = found->end;
    }
    if (candidate.end) *found = candidate;
    return candidate.end != NULL;
}

/* Finds the object that holds an address. The linker's --wrap also sends here the calls that libgcc's unwinder makes to
 * _dl_find_object, since a reference to that symbol would keep this library from loading under an older glibc. */
int __wrap__dl_find_object(const void *address, struct found *found) {
    if (libc_find_object) return libc_find_object(address, found);
    found->end = address;
    return dl_iterate_phdr(match_object, found) ? 0 : -1;
}

struct object object_at(const void *address) {
    struct found found = {0};
    if (__wrap__dl_find_object(address, &found) != 0) return (struct object){NULL, ""};
    return (struct object){found.start, found.map ? found.map->l_name : found.path};
}

struct walk {
    struct object frame;
    int frames_left;
};

/* A callback of _Unwind_Backtrace that stops at the interposer's caller. An interposer that is linked into the
 * executable, whose path is empty, shares its object with that caller, and is taken to have a single frame. */
static _Unwind_Reason_Code pass_interposer(struct _Unwind_Context *context, void *data) {
    struct walk *walk = data;
    struct object callee = walk->frame;
    walk->frame = object_at((const char *)_Unwind_GetIP(context) - 1);
    if (callee.start == interposer && (walk->frame.start != interposer || !*callee.path)) return _URC_END_OF_STACK;
    if (--walk->frames_left == 0) walk->frame = (struct object){NULL, ""};
    return walk->frames_left ? _URC_NO_REASON : _URC_END_OF_STACK;
}

struct object thread_starter(const void *function) {
    struct object owner = object_at(function);
    if (!interposer || is_known_runtime(owner)) return owner;
    /* The interposer may have replaced the thread's function with one of its own, so the stack must tell who called. */
    struct walk walk = {.frames_left = 12};
    _Unwind_Backtrace(pass_interposer, &walk);
    return walk.frame;
}

bool is_known_runtime(struct object object) {
    static const char *const names[] = {"libgomp", "libomp", "libiomp5"};
    const char *file = basename(object.path);
    for (size_t i = 0; i < COUNT(names); i++) {
        size_t length = strlen(names[i]);
        /* Python's wheels rename their copies, as in libgomp-a34b3233.so.1. */
        if (strncmp(file, names[i], length) == 0 && (file[length] == '.' || file[length] == '-')) return true;
    }
    return false;
}

/* A search by hand, since AddressSanitizer's memmem and memcmp would stop the program for reading the gaps between its
 * constants. */
static bool contains(const unsigned char *data, size_t size, const char *text) {
    bool in_text[256] = {false};
    size_t length = 0;
    for (; text[length]; length++) in_text[(unsigned char)text[length]] = true;
    for (size_t end = length; end <= size;) {
        size_t same = 0;
        while (same < length && data[end - 1 - same] == text[length - 1 - same]) same++;
        if (same == length) return true;
        end += in_text[data[end - 1]] ? 1 : length;
    }
    return false;
}

bool holds_text(const void *start, const char *text) {
    const ElfW(Ehdr) *header = start;
    const ElfW(Phdr) *segments = (const void *)((const char *)header + header->e_phoff);
    const unsigned char *base = NULL;
    for (const ElfW(Phdr) *segment = segments; segment < segments + header->e_phnum; segment++) {
        if (segment->p_type != PT_LOAD) continue;
        if (!base) base = (const unsigned char *)header + segment->p_offset - segment->p_vaddr;
        bool constant = (segment->p_flags & (PF_R | PF_W)) == PF_R;
        if (constant && contains(base + segment->p_vaddr, segment->p_filesz, text)) return true;
    }
    return false;
}

static enum runtime search_for_runtime(const void *header) {
    /* The OpenMP standard prescribes this text for OMP_DISPLAY_ENV, so every runtime that knows of places holds it. */
    if (memcmp(header, ELFMAG, SELFMAG) != 0 || !holds_text(header, "OPENMP DISPLAY ENVIRONMENT BEGIN")) return NONE;
    return holds_text(header, "\nlibgomp: ") || holds_text(header, "__KMP_REGISTERED_LIB_") ? EMBEDDED : UNKNOWN;
}

enum runtime runtime_in(struct object object) {
    /* A cache of recent results. Each entry is an object's start address, with its enum runtime in the two low bits. */
    static _Atomic uintptr_t answers[31];
    if (!object.start) return NONE;
    uintptr_t start = (uintptr_t)object.start, slot = start % COUNT(answers), answer = answers[slot];
    if ((answer & ~3ul) != start) answers[slot] = answer = start | search_for_runtime(object.start);
    return answer & 3;
}
