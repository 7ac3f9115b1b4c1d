// This file fits gorun into a limit on its address space, as `ulimit -v` and Grid Engine's h_vmem set one.
// It acts before Go's runtime starts, and only under such a limit.
#define _GNU_SOURCE
#include <pthread.h>
#include <sched.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { MiB = 1 << 20, STACK = MiB, TABLE = 512 * MiB, REFUSED = 125 };

// Only on these architectures does Go's runtime get its memory through C's mmap, so that the one below can save space.
#if defined(__x86_64__) || defined(__aarch64__)
#define LEAST_MIB 400
#else
#define LEAST_MIB 1500
#endif

// The address that mmap below hands out for the next table. It is 0 if there is no limit.
static uintptr_t unused_addresses;

__attribute__((constructor)) static void fit_into_limit(void) {
    struct rlimit limit;
    if (getrlimit(RLIMIT_AS, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY)
        return;
    cpu_set_t mask; // the runtime may start a thread for each CPU
    int cpus = sched_getaffinity(0, sizeof mask, &mask) == 0 ? CPU_COUNT(&mask) : CPU_SETSIZE;
    unsigned long long has = limit.rlim_cur / MiB, needs = LEAST_MIB + cpus * (STACK / MiB);
    if (has < needs) {
        fprintf(stderr, "gorun: needs %llu MiB of address space, and ulimit -v (or h_vmem) allows %llu\n", needs, has);
        _exit(REFUSED);
    }

    // By default each thread's stack is as large as `ulimit -s`, which Grid Engine sets to all of h_vmem.
    pthread_attr_t threads;
    pthread_attr_init(&threads);
    pthread_attr_setstacksize(&threads, STACK);
    pthread_setattr_default_np(&threads);

    // This is far below the stack and libraries, and above Go's heap.
    unused_addresses = (uintptr_t)&limit / 8 * 5 / TABLE * TABLE;
}

// Go's runtime reserves two tables of 512 MiB, and later maps the few pages that it uses. Addresses that nothing else
// will take serve as well as a reservation, and do not count against the limit. The symbol is hidden, so shared
// libraries keep libc's mmap.
__attribute__((visibility("hidden"))) void *mmap(void *at, size_t size, int access, int flags, int fd, off_t offset) {
    if (unused_addresses != 0 && at == NULL && size == TABLE && access == PROT_NONE)
        return (void *)__atomic_fetch_add(&unused_addresses, TABLE, __ATOMIC_RELAXED);
    return (void *)syscall(SYS_mmap, at, size, (long)access, (long)flags, (long)fd, offset);
}
