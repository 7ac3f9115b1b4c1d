/* Prints a Slurm task's rank, the CPUs that the kernel allows it, its thread count, and what each argument asks for:
 * "." is the working directory, a word in capitals is a variable, and any other word is itself. It reads no file, so
 * linked statically it runs in an empty root. */
#define _GNU_SOURCE
#include <ctype.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char *variable(const char *name) { return getenv(name) ? getenv(name) : "unset"; }

int main(int argc, char *argv[]) {
    cpu_set_t mask;
    if (sched_getaffinity(0, sizeof mask, &mask) != 0) return 1;
    printf("%s cpus", variable("SLURM_PROCID"));
    for (int cpu = 0, count = 0; cpu < CPU_SETSIZE; cpu++) {
        if (CPU_ISSET(cpu, &mask)) printf("%c%d", count++ ? ',' : '=', cpu);
    }
    printf(" threads=%s", variable("OMP_NUM_THREADS"));
    for (int i = 1; i < argc; i++) {
        printf(" %s", strcmp(argv[i], ".") == 0 ? getcwd(NULL, 0) : isupper(*argv[i]) ? variable(argv[i]) : argv[i]);
    }
    putchar('\n');
}
