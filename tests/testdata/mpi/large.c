// Moves data in the ways for which a library would read its peer's memory: a large message, and a one-sided get.
// With an argument, it then dies of SIGKILL.
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>

enum { BYTES = 1 << 22 };

static const char *judge(char *buffer, int peer) {
    const char *verdict = buffer[0] == 'a' + peer && buffer[BYTES - 1] == 'a' + peer ? "right" : "wrong";
    memset(buffer, 0, BYTES);
    return verdict;
}

int main(int argc, char **argv) {
    static char own[BYTES], got[BYTES];
    int rank;
    MPI_Win window;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    int peer = rank ^ 1;
    memset(own, 'a' + rank, BYTES);

    MPI_Sendrecv(own, BYTES, MPI_CHAR, peer, 0, got, BYTES, MPI_CHAR, peer, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    const char *message = judge(got, peer);

    MPI_Win_create(own, BYTES, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &window);
    MPI_Win_fence(0, window);
    MPI_Get(got, BYTES, MPI_CHAR, peer, 0, BYTES, MPI_CHAR, window);
    MPI_Win_fence(0, window);
    MPI_Win_free(&window);

    if (argc > 1) raise(SIGKILL);
    printf("rank=%d message=%s get=%s\n", rank, message, judge(got, peer));
    return MPI_Finalize();
}
