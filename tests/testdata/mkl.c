/* Calls MKL, with the argument "team" after a parallel region of its own. Prints how many threads MKL would use, and
 * how many CPUs a thread and a child then have. Last, a forked child calls it. */
#define _GNU_SOURCE
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

/* Declared here, since the runtime's package has no headers. */
void dgemm(const char *, const char *, const int *, const int *, const int *, const double *, const double *,
           const int *, const double *, const int *, const double *, double *, const int *);
int MKL_Get_Max_Threads(void);

static void *report(void *unused) {
    cpu_set_t set = {0};
    syscall(SYS_sched_getaffinity, 0, sizeof set, &set);
    dprintf(1, "mkl %d thread %d ", MKL_Get_Max_Threads(), CPU_COUNT(&set));
    return unused;
}

int main(int argc, char **argv) {
    static double a[400 * 400], c[400 * 400];
    (void)argv;
#pragma omp parallel if (argc > 1)
    sched_yield();
    for (int order = 8; order <= 400; order *= 50) {
        pthread_t thread;
        dgemm("N", "N", &order, &order, &order, a, a, &order, a, &order, a, c, &order);
        pthread_create(&thread, NULL, report, NULL);
        pthread_join(thread, NULL);
        if (system("echo child $(env -i nproc)") != 0) return 1;
    }
    int order = 400, status;
    if (fork() > 0) return wait(&status) < 0 || status != 0;
    dgemm("N", "N", &order, &order, &order, a, a, &order, a, &order, a, c, &order);
    dprintf(1, "forked mkl %d count %s\n", MKL_Get_Max_Threads(), getenv("OMP_NUM_THREADS"));
    return 0;
}
