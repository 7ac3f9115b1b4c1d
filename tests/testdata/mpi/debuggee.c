/* Rank 0 waits until a debugger sets "go", and the others wait for it in MPI. */
#include <mpi.h>
#include <stdio.h>
#include <unistd.h>

volatile int go;

static void await_debugger(void) {
    puts("awaiting the debugger");
    while (!go) usleep(1000);
}

int main(int argc, char **argv) {
    int rank, size;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    if (rank == 0) await_debugger();
    /* The ranks sleep between tests, since there may be more of them than CPUs. */
    MPI_Request barrier;
    MPI_Ibarrier(MPI_COMM_WORLD, &barrier);
    for (int done = 0; !done; usleep(1000)) MPI_Test(&barrier, &done, MPI_STATUS_IGNORE);
    if (rank == size - 1) printf("the last of %d ranks is done\n", size);
    return MPI_Finalize();
}
