/* Two ranks print the seconds that a short message, a long one, a reduction and a one-sided transfer take, each the
 * best of several batches. Rank N binds itself to CPU N, since a test cluster's nodes share their CPUs. */
#define _GNU_SOURCE
#include <mpi.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static double sent[1 << 17], received[1 << 17];
static int rank;
static MPI_Win window;

static void exchange(int count) {
    if (rank == 0) MPI_Send(sent, count, MPI_DOUBLE, 1, 0, MPI_COMM_WORLD);
    MPI_Recv(received, count, MPI_DOUBLE, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    if (rank == 1) MPI_Send(sent, count, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD);
}

static void reduce(int count) { MPI_Allreduce(sent, received, count, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD); }

static void put(int count) {
    if (rank == 0) MPI_Put(sent, count, MPI_DOUBLE, 1, 0, count, MPI_DOUBLE, window);
    MPI_Win_fence(0, window);
}

static void measure(void operation(int), int count, int repeats) {
    double best = 1e9;
    for (int batch = 0; batch < 15; batch++) {
        MPI_Barrier(MPI_COMM_WORLD);
        double start = MPI_Wtime();
        for (int i = 0; i < repeats; i++) operation(count);
        double each = (MPI_Wtime() - start) / repeats;
        if (each < best) best = each;
    }
    if (rank == 0) printf("%g\n", best);
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    cpu_set_t cpu;
    CPU_ZERO(&cpu);
    CPU_SET(rank, &cpu);
    if (sched_setaffinity(0, sizeof cpu, &cpu) != 0) MPI_Abort(MPI_COMM_WORLD, 1);
    memset(sent, 0, sizeof sent);
    measure(exchange, 1, 200);
    measure(exchange, 1 << 17, 10);
    measure(reduce, 1 << 10, 100);
    MPI_Win_create(received, sizeof received, sizeof *received, MPI_INFO_NULL, MPI_COMM_WORLD, &window);
    MPI_Win_fence(0, window);
    measure(put, 1 << 13, 50);
    MPI_Win_free(&window);
    fflush(stdout);
    usleep(100000); /* or MPICH 4 may hang in MPI_Finalize over TCP, under any launcher */
    return MPI_Finalize();
}
