/* Rank 0 prints, as NAME=VALUE, the variables that its arguments name, as they are once MPI has started. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv) {
    int rank;
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Barrier(MPI_COMM_WORLD);
    for (int i = 1; rank == 0 && i < argc; i++) {
        const char *value = getenv(argv[i]);
        printf("%s=%s\n", argv[i], value ? value : "");
    }
    fflush(stdout);
    return MPI_Finalize();
}
