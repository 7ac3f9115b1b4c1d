/* A program to attach to, with or without MPI. It prints its rank and pid, and ends once the file argv[1] exists. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
#if __has_include(<mpi.h>)
#include <mpi.h>
#else
#define MPI_Init(argc, argv) 0
#define MPI_Finalize() 0
#endif

static void begin_work(const char *rank) {
    printf("rank %s works as pid %d\n", rank, getpid());
    fflush(stdout);
}

int main(int argc, char **argv) {
    (void)MPI_Init(&argc, &argv);
    begin_work(getenv("GORUN_RANK") ? getenv("GORUN_RANK") : "?");
    while (argc > 1 && access(argv[1], F_OK) != 0) usleep(20000);
    return MPI_Finalize();
}
