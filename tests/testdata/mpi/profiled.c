/* An MPI+OpenMP program for profilers to measure. solve_step takes some processor time, and keep_block allocates once.
 * Each thread prints its mask as examples/hello.c does. */
#define _GNU_SOURCE
#include <mpi.h>
#include <omp.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { BLOCK_BYTES = 7654321, WORK_NANOSECONDS = 100000000 };

char *volatile block;

__attribute__((noinline)) void keep_block(void)
{
	block = calloc(1, BLOCK_BYTES);
}

static long used_nanoseconds(void)
{
	struct timespec now;
	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return now.tv_sec * 1000000000 + now.tv_nsec;
}

/* It goes by the thread's own processor time, so that a sampler gets as many samples on a busy machine. */
__attribute__((noinline)) void solve_step(void)
{
	for (long start = used_nanoseconds(); used_nanoseconds() - start < WORK_NANOSECONDS;)
		for (volatile int i = 0; i < 3000000; i++)
			continue;
}

/* Inside a parallel region, sched_getaffinity gives the kernel's own mask. */
static void print_mask(int rank, int ranks)
{
	cpu_set_t mask;
	char cpus[CPU_SETSIZE * sizeof "1023"] = "", *end = cpus;
	if (sched_getaffinity(0, sizeof mask, &mask) != 0)
		abort();
	for (int cpu = 0; cpu < CPU_SETSIZE; cpu++)
		if (CPU_ISSET(cpu, &mask))
			end += sprintf(end, end > cpus ? ",%d" : "%d", cpu);
	dprintf(1, "rank %d of %d, thread %d of %d, on here, CPUs %s\n", rank, ranks, omp_get_thread_num(),
		omp_get_num_threads(), cpus);
}

int main(int argc, char **argv)
{
	int provided, rank, ranks;
	MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Comm_size(MPI_COMM_WORLD, &ranks);
	keep_block();
#pragma omp parallel
	{
		solve_step();
		print_mask(rank, ranks);
	}
	MPI_Barrier(MPI_COMM_WORLD);
	MPI_Finalize();
	return 0;
}
