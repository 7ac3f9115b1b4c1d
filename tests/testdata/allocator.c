/* An allocator that, like jemalloc, makes system calls at its first use and with its lock held. As a library, it is
 * first used by its own constructor. */
#define _GNU_SOURCE
#include <sched.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);

static void start(void) {
    static enum { NEW, LOCKED, READY } state;
    cpu_set_t set;
    if (state == LOCKED) _exit(99);
    if (state == READY) return;
    state = LOCKED;
    syscall(SYS_getpid);
    sched_getaffinity(0, sizeof set, &set);
    state = READY;
}

void *malloc(size_t size) { return start(), __libc_malloc(size); }
void *calloc(size_t count, size_t size) { return start(), __libc_calloc(count, size); }

__attribute__((constructor)) static void allocate(void) { start(); }
