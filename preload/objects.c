/* Tells which loaded file holds an address, and whether that is an OpenMP runtime. */
#include <dlfcn.h>

#include "preload.h"

/* glibc's struct dl_find_object, as it is on 64-bit machines. Headers before 2.35 lack it. */
struct found {
    unsigned long long flags;
    const char *start, *end;
    struct link_map *map;
    const void *unwind_table;
    const char *path; /* in the place of a reserved word */
    unsigned long long reserved[6];
};

/* This takes no lock, which the child of a fork may never get. */
static int (*libc_find_object)(const void *address, struct found *found);

static bool has_interposer;

void start_objects(void) {
    libc_find_object = dlsym(RTLD_NEXT, "_dl_find_object");
    has_interposer = object_at(dlsym(RTLD_DEFAULT, "pthread_create")).start != object_at(&has_interposer).start;
}

bool sees_thread_functions(void) { return !has_interposer; }

/* The address to look for is in "end". */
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

/* Also takes the unwinder's calls of _dl_find_object, which would keep the library from loading under older glibcs. */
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

static bool holds_text(const ElfW(Ehdr) *header, const char *text) {
    const ElfW(Phdr) *segments = (const void *)((const char *)header + header->e_phoff);
    const char *base = NULL;
    for (const ElfW(Phdr) *segment = segments; segment < segments + header->e_phnum; segment++) {
        if (segment->p_type != PT_LOAD) continue;
        if (!base) base = (const char *)header + segment->p_offset - segment->p_vaddr;
        bool constant = (segment->p_flags & (PF_R | PF_W)) == PF_R;
        if (constant && memmem(base + segment->p_vaddr, segment->p_filesz, text, strlen(text))) return true;
    }
    return false;
}

static enum runtime search_for_runtime(const void *header) {
    /* The standard prescribes this text, so every runtime that knows of places holds it. */
    if (memcmp(header, ELFMAG, SELFMAG) != 0 || !holds_text(header, "OPENMP DISPLAY ENVIRONMENT BEGIN")) return NONE;
    return holds_text(header, "\nlibgomp: ") || holds_text(header, "__KMP_REGISTERED_LIB_") ? EMBEDDED : UNKNOWN;
}

enum runtime runtime_in(struct object object) {
    /* Recent answers, each in the low bits of its object's start. */
    static _Atomic uintptr_t answers[31];
    if (!object.start) return NONE;
    uintptr_t start = (uintptr_t)object.start, slot = start % COUNT(answers), answer = answers[slot];
    if ((answer & ~3ul) != start) answers[slot] = answer = start | search_for_runtime(object.start);
    return answer & 3;
}
