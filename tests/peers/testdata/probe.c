// Usage: probe PROGRAM
// Prints which rank this process is, which of a line's programs it runs, and on which host and CPUs.
#define _GNU_SOURCE
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

// Slurm's variable comes last, because the ranks of mpirun inherit it from the daemon that srun has started.
static const char *rank(void) {
  const char *names[] = {"OMPI_COMM_WORLD_RANK", "PMI_RANK", "PMIX_RANK", "SLURM_PROCID"};
  for (size_t i = 0; i < sizeof names / sizeof *names; i++)
    if (getenv(names[i])) return getenv(names[i]);
  return "-1";
}

int main(int argc, char **argv) {
  char host[256];
  cpu_set_t mask;
  if (argc != 2 || gethostname(host, sizeof host) || sched_getaffinity(0, sizeof mask, &mask)) return 1;
  printf("rank=%s program=%s host=%s cpus=", rank(), argv[1], host);
  for (int cpu = 0; cpu < CPU_SETSIZE; cpu++)
    if (CPU_ISSET(cpu, &mask)) printf("%d,", cpu);
  puts("");
  return 0;
}
