/* A stand-in for an MPI library that lacks the large-count functions. */
#include <setjmp.h>
#include <unistd.h>

int MPI_Init(void) { return 0; }

/* Given somewhere to jump to, it never returns, as if an error handler had thrown. */
int MPI_Wait(jmp_buf *escape) {
    if (escape) longjmp(*escape, 1);
    return usleep(100000);
}

/* A library may call its own functions through the loader too. */
int MPI_Barrier(void) { return MPI_Wait(NULL); }

/* No function of MPI has more arguments. */
int MPI_Rget_accumulate(long a, long b, long c, long d, long e, long f, long g, long h, long i, long j, long k, long l,
                        long m) {
    long arguments[] = {a, b, c, d, e, f, g, h, i, j, k, l, m};
    for (int n = 0; n < 13; n++) {
        if (arguments[n] != n + 1) return 1;
    }
    usleep(100000);
    return 42;
}

int is_longest(void *function) { return function == (void *)MPI_Rget_accumulate; }
