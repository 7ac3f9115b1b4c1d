/* Tells whether a program that is about to start can load this library, and edits LD_PRELOAD to match. */
#include <fcntl.h>
#include <limits.h>

#include "preload.h"

/* The paths by which this library and the dynamic loader were loaded. A program with another loader may have another
 * libc, which this library was not built for. */
static const char *library, *loader;
static struct stat loader_file;
/* The library's own file, if its path is that of a descriptor, whose number a program may close and use again. */
static struct stat library_file;

void start_loader(void) {
    library = object_at(&library).path;
    if (strncmp(library, "/proc/", strlen("/proc/")) == 0) stat_at(AT_FDCWD, library, &library_file);
    loader = object_at((void *)_r_debug.r_ldbase).path;
    if (stat(loader, &loader_file) != 0) loader = NULL;
}

const char *library_path(void) { return library; }

static bool is_our_loader(const char *path) {
    struct stat file;
    return !loader || (stat(path, &file) == 0 && same_file(&file, &loader_file));
}

static int open_executable(const char *path) {
    return access(path, X_OK) ? -1 : KERNEL(SYS_openat, AT_FDCWD, (long)path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
}

int open_program(const char *name, bool search) {
    if (!search || strchr(name, '/')) return open_executable(name);
    for (const char *dir = find_variable(environ, "PATH") ? value_of(environ, "PATH") : "/bin:/usr/bin";; dir++) {
        size_t length = strcspn(dir, ":"), size = length + strlen(name) + 2;
        if (size <= PATH_MAX) {
            char path[size];
            strcpy(stpcpy(mempcpy(path, dir, length), length ? "/" : ""), name);
            int fd = open_executable(path);
            if (fd >= 0) return fd;
        }
        dir += length;
        if (!*dir) return -1;
    }
}

static bool read_at(int fd, void *to, size_t size, size_t offset) {
    return KERNEL(SYS_pread64, fd, (long)to, size, offset) > 0;
}

static bool changes_identity(int fd) {
    struct stat file;
    return fstat(fd, &file) == 0 &&
           ((file.st_mode & S_ISUID && file.st_uid != getuid()) || (file.st_mode & S_ISGID && file.st_gid != getgid()));
}

/* A file that cannot be read is taken for an ordinary program, which loads the library. */
static enum linkage examine(int fd, bool may_be_script) {
    union {
        ElfW(Ehdr) header;
        char text[256]; /* as much as the kernel reads of a script */
    } file = {.text = ""};
    read_at(fd, &file, sizeof file - 1, 0);
    if (may_be_script && strncmp(file.text, "#!", 2) == 0) {
        char *name = file.text + 2 + strspn(file.text + 2, " \t");
        name[strcspn(name, " \t\n")] = '\0';
        int interpreter = open_executable(name);
        enum linkage linkage = examine(interpreter, false);
        KERNEL(SYS_close, interpreter);
        return linkage;
    }
    if (memcmp(file.header.e_ident, ELFMAG, SELFMAG) != 0) return LOADS_LIBRARY;
    if (file.header.e_ident[EI_CLASS] != ELFCLASS64 || changes_identity(fd)) return FOREIGN;
    ElfW(Phdr) segment;
    for (size_t i = 0; i < file.header.e_phnum; i++) {
        if (!read_at(fd, &segment, sizeof segment, file.header.e_phoff + i * sizeof segment)) break;
        if (segment.p_type != PT_INTERP) continue;
        read_at(fd, file.text, sizeof file - 1, segment.p_offset);
        return is_our_loader(file.text) ? LOADS_LIBRARY : FOREIGN;
    }
    return STATIC;
}

static bool can_open_library(void) {
    struct stat file;
    if (library_file.st_ino) return stat_at(AT_FDCWD, library, &file) && same_file(&file, &library_file);
    return *library != '/' || access(library, R_OK) == 0;
}

enum linkage linkage_of(int fd) {
    /* Once a container tool has changed the root directory, the library's file may be missing, or the loader's path may
     * lead to another loader. */
    if (!can_open_library() || !is_our_loader(loader)) return FOREIGN;
    enum linkage linkage = examine(fd, true);
    /* In a container, nobody could warn of a static program's places, and its children may well have another libc. */
    return linkage == STATIC && find_variable(environ, CONTAINED) ? FOREIGN : linkage;
}

bool is_under_valgrind(void) { return strstr(value_of(environ, PRELOAD), "vgpreload"); }

size_t preload_text(char *const env[]) {
    return sizeof PRELOAD "=:" + strlen(value_of(env, PRELOAD)) + strlen(library);
}

void list_library(char *env[], bool listed, char *text) {
    char *start = stpcpy(text, PRELOAD "="), *end = start;
    bool found = false, has_other_copy = false; /* an inner gorun may have listed its own copy instead */
    size_t length;
    for (const char *rest = value_of(env, PRELOAD); *rest; rest += length + (rest[length] != '\0')) {
        length = strcspn(rest, " :");
        if (length == strlen(library) && strncmp(rest, library, length) == 0) {
            found = true;
        } else if (length > 0) {
            has_other_copy = has_other_copy || memmem(rest, length, LIBRARY_NAME, strlen(LIBRARY_NAME));
            end = mempcpy(stpcpy(end, end > start ? ":" : ""), rest, length);
        }
    }
    if (listed ? has_other_copy : !found) return;
    strcpy(stpcpy(end, listed && end > start ? ":" : ""), listed ? library : "");
    *start ? put_variable(env, text) : remove_variable(env, PRELOAD);
}
