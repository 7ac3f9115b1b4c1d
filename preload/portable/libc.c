/* Names that a new glibc's headers give to what an old glibc exports under others, or not at all. Only the portable
 * build of the library has this file. */
#include <errno.h>
#include <fcntl.h>

#include "../preload.h"

#if __GLIBC_PREREQ(2, 33)
int stat(const char *path, struct stat *file) {
    return with_errno(KERNEL(SYS_newfstatat, AT_FDCWD, (long)path, (long)file));
}

int fstat(int fd, struct stat *file) { return with_errno(KERNEL(SYS_fstat, fd, (long)file)); }
#endif

/* Since glibc 2.38. The old functions differ only in not reading a prefix "0b". */
long old_strtol(const char *text, char **end, int base) __asm__("strtol");
unsigned long long old_strtoull(const char *text, char **end, int base) __asm__("strtoull");

long __isoc23_strtol(const char *text, char **end, int base) { return old_strtol(text, end, base); }
unsigned long long __isoc23_strtoull(const char *text, char **end, int base) { return old_strtoull(text, end, base); }
