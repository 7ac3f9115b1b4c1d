/* Prints the mask of each thread of two levels of OpenMP. */
#define _GNU_SOURCE
#include <sched.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

int main(void) {
#pragma omp parallel
#pragma omp parallel
    {
        cpu_set_t set = {0};
        syscall(SYS_sched_getaffinity, 0, sizeof set, &set);
#pragma omp critical
        for (int cpu = 0, left = CPU_COUNT(&set); left > 0; cpu++) {
            if (CPU_ISSET(cpu, &set)) printf("%d%c", cpu, --left ? ',' : '\n');
        }
    }
    return 0;
}
