/* spawner ROUNDS: spawns one copy of itself and lets it go, so many times, and prints the seconds of one round. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm link;
    MPI_Comm_get_parent(&link);
    if (link != MPI_COMM_NULL) {
        MPI_Comm_disconnect(&link);
    } else {
        int rounds = atoi(argv[1]);
        double begun = MPI_Wtime();
        for (int round = 0; round < rounds; round++) {
            MPI_Comm_spawn(argv[0], MPI_ARGV_NULL, 1, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &link, MPI_ERRCODES_IGNORE);
            MPI_Comm_disconnect(&link);
        }
        printf("%f\n", (MPI_Wtime() - begun) / rounds);
    }
    MPI_Finalize();
    return 0;
}
