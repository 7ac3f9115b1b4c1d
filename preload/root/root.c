/* libgorun-root.so, which gorun preloads into elfutils to read the stack of a rank in a container. elfutils opens the
 * paths in a process's memory map, which on the host name other files or none. With this library it looks under
 * $GORUN_ROOT first. */
#include <fcntl.h>
#include <limits.h>

#include "../preload.h"

static const char *locate(const char *path, char inside[static PATH_MAX]) {
    const char *root = getenv("GORUN_ROOT");
    /* A container may number its processes in its own way. */
    if (!root || *path != '/' || strncmp(path, "/proc/", strlen("/proc/")) == 0) return path;
    return snprintf(inside, PATH_MAX, "%s%s", root, path) < PATH_MAX && access(inside, F_OK) == 0 ? inside : path;
}

/* The hooks get their names from the assembler, since libc's headers define some of these names in other ways. */
EXPORT int open_inside(const char *path, int flags, mode_t mode) __asm__("open");
EXPORT int stat_inside(const char *path, struct stat *file) __asm__("stat");
EXPORT int stat_inside_before_glibc_2_33(int version, const char *path, struct stat *file) __asm__("__xstat");

int open_inside(const char *path, int flags, mode_t mode) {
    return openat(AT_FDCWD, locate(path, (char[PATH_MAX]){0}), flags, mode);
}

int stat_inside(const char *path, struct stat *file) {
    return fstatat(AT_FDCWD, locate(path, (char[PATH_MAX]){0}), file, 0);
}

int stat_inside_before_glibc_2_33(int version, const char *path, struct stat *file) {
    (void)version;
    return stat_inside(path, file);
}
