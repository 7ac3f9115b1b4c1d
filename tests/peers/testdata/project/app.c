// Usage: app sum|threads|complain|read|exit|abort|crash
// A small MPI program for a project's tests. Each line that it prints begins with "app:".
#include <mpi.h>
#include <omp.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>

int main(int argc, char **argv) {
  int rank, ranks, provided, sum = 0, total = 0;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
  static char buffer[BUFSIZ];
  setvbuf(stdout, buffer, _IOFBF, sizeof buffer); // MPICH turns buffering off, and the ranks' lines would then mix
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  const char *action = argc > 1 ? argv[1] : "";
  const int is_last = rank == ranks - 1;

#pragma omp parallel for reduction(+ : sum)
  for (int i = rank; i <= 100; i += ranks) sum += i;
  MPI_Reduce(&sum, &total, 1, MPI_INT, MPI_SUM, 0, MPI_COMM_WORLD);
  if (rank == 0) printf("app: %d ranks make %d\n", ranks, total);

  char word[32];
  if (!strcmp(action, "threads")) printf("app: rank %d has %d threads\n", rank, omp_get_max_threads());
  if (!strcmp(action, "complain")) fprintf(stderr, "app: warning from rank %d\n", rank);
  if (!strcmp(action, "read") && rank == 0 && scanf("%31s", word) == 1) printf("app: read %s\n", word);
  if (is_last && (!strcmp(action, "exit") || !strcmp(action, "abort") || !strcmp(action, "crash")))
    puts("app: the last rank will fail");
  fflush(stdout);
  MPI_Barrier(MPI_COMM_WORLD);

  if (!strcmp(action, "abort") && is_last) MPI_Abort(MPI_COMM_WORLD, 4);
  if (!strcmp(action, "crash") && is_last) raise(SIGKILL);
  MPI_Finalize();
  return !strcmp(action, "exit") && is_last ? 3 : 0;
}
