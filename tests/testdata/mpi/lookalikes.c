/* Two ranks that are equally busy for 1.6 s, although rank 1 does something that looks like waiting:
 *   jump       it first leaves a call of MPI by longjmp, as a C++ error handler does by an exception
 *   rest       where rank 0 sleeps, it polls once and then sleeps
 *   thread     a second thread works, while the first waits in MPI
 *   slow-loop  it polls every 20 microseconds */
#include <mpi.h>
#include <pthread.h>
#include <setjmp.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static jmp_buf escape;

static void jump(MPI_Comm *communicator, int *error, ...) {
    (void)communicator, (void)error;
    longjmp(escape, 1);
}

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + time.tv_nsec * 1e-9;
}

static void work(double seconds) {
    for (double end = now() + seconds; now() < end;) continue;
}

static void *work_apart(void *unused) { return work(1.6), unused; }

static void probe(void) { MPI_Iprobe(0, 0, MPI_COMM_WORLD, &(int){0}, MPI_STATUS_IGNORE); }

static void jump_out_of_mpi(void) {
    MPI_Errhandler handler;
    MPI_Comm_create_errhandler(jump, &handler);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, handler);
    if (!setjmp(escape)) MPI_Send(NULL, -1, MPI_INT, 0, 0, MPI_COMM_WORLD);
}

static void wait_beside_a_thread(void) {
    pthread_t thread;
    MPI_Request request;
    pthread_create(&thread, NULL, work_apart, NULL);
    MPI_Ibarrier(MPI_COMM_WORLD, &request);
    for (int done = 0; !done; usleep(1000)) MPI_Test(&request, &done, MPI_STATUS_IGNORE);
    pthread_join(thread, NULL);
}

int main(int argc, char **argv) {
    int rank;
    MPI_Request request;
    const char *how = argv[argc - 1];
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (rank == 1 && strcmp(how, "thread") == 0) return wait_beside_a_thread(), MPI_Finalize();
    if (rank == 1 && strcmp(how, "jump") == 0) jump_out_of_mpi();
    if (strcmp(how, "rest") == 0) {
        if (rank == 1) probe();
        usleep(1600000);
    }
    for (double end = now() + 1.6; strcmp(how, "rest") != 0 && now() < end; work(20e-6)) {
        if (rank == 1 && strcmp(how, "slow-loop") == 0) probe();
    }
    MPI_Ibarrier(MPI_COMM_WORLD, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    return MPI_Finalize();
}
