/* Spends 0.4 s in standin.c: in a direct call, in one through a pointer, in one through dlsym, and in a function whose
 * first call has not returned. It fails if anything is bound wrongly. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <setjmp.h>
#include <stddef.h>
#include <string.h>

typedef int longest(long, long, long, long, long, long, long, long, long, long, long, long, long);

int MPI_Init(void), MPI_Wait(jmp_buf *escape), is_longest(void *function);
longest MPI_Rget_accumulate;
/* As in mpi4py, which falls back on the older function. */
extern int MPI_Allreduce_c(void) __attribute__((weak));

int main(void) {
    longest *volatile pointer = MPI_Rget_accumulate;
    jmp_buf escape;
    if (MPI_Allreduce_c != NULL || MPI_Init() != 0) return 1;
    if (!is_longest((void *)pointer) || dlsym(RTLD_DEFAULT, "MPI_Rget_accumulate") != (void *)pointer) return 1;
    int (*looked_up)(void) = (int (*)(void))dlsym(RTLD_DEFAULT, "MPI_Barrier");
    /* Some of Python's extensions find their MPI library so, to open it again with RTLD_GLOBAL. */
    Dl_info found, library;
    if (!dladdr((void *)looked_up, &found) || !dladdr(dlsym(RTLD_DEFAULT, "is_longest"), &library)) return 1;
    if (found.dli_fbase != library.dli_fbase || strcmp(found.dli_sname, "MPI_Barrier") != 0) return 1;
    if (!setjmp(escape)) MPI_Wait(&escape);
    return MPI_Wait(NULL) != 0 || looked_up() != 0 ||
           MPI_Rget_accumulate(1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13) != 42 ||
           pointer(1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13) != 42;
}
