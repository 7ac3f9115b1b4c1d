/* System calls without libc. An allocator such as jemalloc calls our syscall hook while it starts, with its lock held.
 * Asking the dynamic loader for libc's syscall then would allocate, and wait for that lock for ever. */
#include <errno.h>
#include <fcntl.h>

#include "preload.h"

long kernel(const long call[static 7]) {
#if defined __x86_64__
    register long d __asm__("r10") = call[4], e __asm__("r8") = call[5], f __asm__("r9") = call[6];
    long result = call[0];
    __asm__ volatile("syscall"
                     : "+a"(result)
                     : "D"(call[1]), "S"(call[2]), "d"(call[3]), "r"(d), "r"(e), "r"(f)
                     : "rcx", "r11", "memory");
#elif defined __aarch64__
    register long number __asm__("x8") = call[0], result __asm__("x0") = call[1], b __asm__("x1") = call[2],
        c __asm__("x2") = call[3], d __asm__("x3") = call[4], e __asm__("x4") = call[5], f __asm__("x5") = call[6];
    __asm__ volatile("svc 0" : "+r"(result) : "r"(number), "r"(b), "r"(c), "r"(d), "r"(e), "r"(f) : "memory");
#elif defined __powerpc64__
    register long number __asm__("r0") = call[0], result __asm__("r3") = call[1], b __asm__("r4") = call[2],
        c __asm__("r5") = call[3], d __asm__("r6") = call[4], e __asm__("r7") = call[5], f __asm__("r8") = call[6];
    __asm__ volatile("sc\n bns 1f\n neg %0, %0\n1:"
                     : "+r"(result), "+r"(number), "+r"(b), "+r"(c), "+r"(d), "+r"(e), "+r"(f)
                     :
                     : "r9", "r10", "r11", "r12", "cr0", "ctr", "xer", "memory");
#else
#error "libgorun.so is for x86-64, aarch64 and ppc64le"
#endif
    return result;
}

long with_errno(long result) { return result < 0 && result > -4096 ? (errno = -result, -1) : result; }

bool stat_at(int dir, const char *path, struct stat *file) {
    return KERNEL(SYS_newfstatat, dir, (long)path, (long)file, AT_EMPTY_PATH) == 0;
}

bool same_file(const struct stat *a, const struct stat *b) { return a->st_dev == b->st_dev && a->st_ino == b->st_ino; }
