/* Spends its time in standin.c, by a direct call and through a pointer. It fails if anything is bound wrongly. */
#include <stddef.h>

typedef int longest(long, long, long, long, long, long, long, long, long, long, long, long, long);

int MPI_Init(void);
longest MPI_Rget_accumulate;
/* As in mpi4py, which falls back on the older function. */
extern int MPI_Allreduce_c(void) __attribute__((weak));

int main(void) {
    longest *volatile pointer = MPI_Rget_accumulate;
    return MPI_Allreduce_c != NULL || MPI_Init() != 0 ||
           MPI_Rget_accumulate(1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13) != 42 ||
           pointer(1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13) != 42;
}
