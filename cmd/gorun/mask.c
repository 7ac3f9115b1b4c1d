// With OMP_PROC_BIND or OMP_PLACES set, libgomp binds the first thread to one place as it loads. If LD_PRELOAD brings
// it into gorun, that place would pass for all the CPUs that the job may use. This file undoes the binding.
#define _GNU_SOURCE
#include <sched.h>
#include <stdbool.h>

// gorun is linked to no OpenMP runtime, so this is null unless one is preloaded.
extern int omp_get_max_threads(void) __attribute__((weak));

static cpu_set_t inherited[8192 / CPU_SETSIZE]; // the most CPUs that Linux can be built for
static bool is_noted;

static void note_mask(void) {
    is_noted = omp_get_max_threads && sched_getaffinity(0, sizeof inherited, inherited) == 0;
}

// The loader calls a program's preinit functions before the constructors of its libraries, and its own after them.
__attribute__((section(".preinit_array"), used)) static void (*const before_libraries)(void) = note_mask;

__attribute__((constructor)) static void restore_mask(void) {
    if (is_noted)
        sched_setaffinity(0, sizeof inherited, inherited);
}
