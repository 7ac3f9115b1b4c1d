/*
 * usage: borrow RANK SAMPLES
 *
 * One rank works in OpenMP regions while the others wait in MPI. Under --lend it first works until no two of its
 * threads share a mask, or for a minute. It prints "working", and goes on until it has been sampled so many times. Then
 * it prints each mask that each thread has had, and how many CPUs those are in all.
 */
#define _GNU_SOURCE
#include <mpi.h>
#include <omp.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/inotify.h>
#include <unistd.h>

enum { MAX_THREADS = 16, MAX_MASKS = 16, PATIENCE = 60 };

static struct {
	cpu_set_t now, masks[MAX_MASKS];
	int count;
} threads[MAX_THREADS];

static void note_mask(int id)
{
	sched_getaffinity(0, sizeof(cpu_set_t), &threads[id].now);
	for (int i = 0; i < threads[id].count; i++)
		if (CPU_EQUAL(&threads[id].now, &threads[id].masks[i]))
			return;
	if (threads[id].count < MAX_MASKS)
		threads[id].masks[threads[id].count++] = threads[id].now;
}

static void work(int team)
{
#pragma omp parallel num_threads(team)
	{
		for (double begun = omp_get_wtime(); omp_get_wtime() - begun < 0.01;)
			;
		note_mask(omp_get_thread_num());
	}
}

static int shares_a_mask(int team)
{
	for (int i = 0; i < team; i++)
		for (int j = 0; j < i; j++)
			if (CPU_EQUAL(&threads[i].now, &threads[j].now))
				return 1;
	return 0;
}

/* Each sample reads the main thread's stat file once. */
static void work_until_sampled(int team, int samples)
{
	char path[64];
	struct inotify_event event;
	int events = inotify_init1(IN_NONBLOCK);
	snprintf(path, sizeof path, "/proc/%d/task/%d/stat", getpid(), getpid());
	if (inotify_add_watch(events, path, IN_CLOSE_NOWRITE) < 0)
		MPI_Abort(MPI_COMM_WORLD, 2);
	for (; samples > 0; samples -= read(events, &event, sizeof event) > 0)
		work(team);
}

static void print_masks(int team)
{
	cpu_set_t all;
	CPU_ZERO(&all);
	for (int id = 0; id < team; id++)
		for (int i = 0; i < threads[id].count; i++) {
			const char *separator = " ";
			printf("thread %d on", id);
			for (int cpu = 0; cpu < CPU_SETSIZE; cpu++)
				if (CPU_ISSET(cpu, &threads[id].masks[i])) {
					printf("%s%d", separator, cpu);
					separator = ",";
					CPU_SET(cpu, &all);
				}
			printf("\n");
		}
	printf("reached %d CPUs\n", CPU_COUNT(&all));
}

int main(int argc, char **argv)
{
	int rank, provided, team = omp_get_max_threads();
	if (argc != 3 || team > MAX_THREADS)
		return 2;
	MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	if (rank == atoi(argv[1])) {
		double begun = omp_get_wtime();
		while (getenv("GORUN_LEND_FILE") && shares_a_mask(team) && omp_get_wtime() - begun < PATIENCE)
			work(team);
		puts("working");
		fflush(stdout);
		work_until_sampled(team, atoi(argv[2]));
		print_masks(team);
	}
	MPI_Barrier(MPI_COMM_WORLD);
	return MPI_Finalize();
}
