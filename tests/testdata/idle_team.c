/* An OpenMP program whose threads wait for one another in the way that its argument names. It times the work itself,
 * and prints the part of the team's time that was not work. */
#include <omp.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static double worked;

static void work(double seconds, int sleeps) {
    double begun = omp_get_wtime();
    if (sleeps) usleep(seconds * 1e6);
    while (omp_get_wtime() < begun + seconds) continue;
    double taken = omp_get_wtime() - begun;
#pragma omp atomic
    worked += taken;
}

static void take_turns(void) {
#pragma omp critical
    work(0.005, 0);
}

static void reduce_tasks(void) {
    int sum = 0;
#pragma omp parallel reduction(task, + : sum)
#pragma omp task in_reduction(+ : sum)
    work(0.004, 0), sum++;
    if (sum != omp_get_max_threads()) _exit(1);
}

static void give_tasks(void) {
#pragma omp single
    for (int task = 1; task <= 2; task++) {
#pragma omp task
        work(0.002 * task * task, 0);
    }
}

int main(int argc, char **argv) {
    const char *how = argv[argc - 1];
    /* More variables than fit in registers, since LLVM passes each that a region shares as an argument. */
    int a = 1, b = 2, c = 3, d = 4, e = 5, f = 6, g = 7, h = 8, i = 9, j = 10, k = 11, l = 12, m = 13, n = 14, sum = 0;
    double begun = omp_get_wtime();
    for (int step = 0; step < 100; step++) {
        if (strcmp(how, "serial") == 0) work(0.006, step % 2);
        if (strcmp(how, "tasks") == 0) reduce_tasks();
#pragma omp parallel
        {
            int is_first = omp_get_thread_num() == 0;
            if (strcmp(how, "critical") == 0) take_turns();
            else if (strcmp(how, "tasks") == 0) give_tasks();
            else if (strcmp(how, "uneven") == 0) work(is_first ? 0.002 : 0.008, step % 2);
            else work(strcmp(how, "serial") == 0 ? 0.003 : 0.008, 0);
#pragma omp barrier
            if (is_first) sum += a - b + c * d - e + f * g - h + i * j - k + l * m - n;
        }
    }
    printf("openmp %.3f\n", 1 - worked / (omp_get_wtime() - begun) / omp_get_max_threads());
    return sum != 100 * (1 - 2 + 12 - 5 + 42 - 8 + 90 - 11 + 156 - 14);
}
