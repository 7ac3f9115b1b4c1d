/* Prints what library.c and the kernel say of this rank. */
#define _GNU_SOURCE
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

void join_world(int *rank, int *size, int *app);

int main(void) {
    int rank, size, app;
    char host[256];
    cpu_set_t mask;
    join_world(&rank, &size, &app);
    if (gethostname(host, sizeof host) != 0 || sched_getaffinity(0, sizeof mask, &mask) != 0) return 1;
    printf("%d/%d app=%d %s cpus=", rank, size, app, host);
    for (int cpu = 0; cpu < CPU_SETSIZE; cpu++) {
        if (CPU_ISSET(cpu, &mask)) printf("%d,", cpu);
    }
    const char *threads = getenv("OMP_NUM_THREADS");
    printf(" threads=%s\n", threads ? threads : "unset");
    return 0;
}
