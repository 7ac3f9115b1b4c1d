/*
 * A program that keeps threads busy, well or badly. It prints "ready", then does what its
 * arguments say, in order:
 *
 *   for=S     make each later step last S seconds, or longer on a loaded machine
 *   serial    work in the main thread
 *   team      work in a parallel region; team=N asks for N threads
 *   widen     the same, after each thread has opened its mask to every CPU
 *   stack     the same, after each thread has moved to the main thread's mask
 *   guest     start a thread that leads a team for a moment, and ends
 *   pool=N    work in N POSIX threads, which inherit the main thread's mask
 *   idle      leave a sleeping thread behind, as MPI libraries do
 *   aside=N   leave a busy thread behind on CPU N, as MPICH does for progress
 *   sleep     do no work until --verify has taken several samples
 *   away      sleep with a mask of every CPU, and come back
 *   visit     run on every CPU for a moment, as topology libraries do
 *
 * Built without OpenMP, a team is the main thread.
 */
#define _GNU_SOURCE
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/inotify.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>
#ifdef _OPENMP
#include <omp.h>
#endif

enum { MAX_POOL = 64, SAMPLES = 8 };

static double seconds = 1;

static double now(clockid_t clock)
{
	struct timespec time;
	clock_gettime(clock, &time);
	return time.tv_sec + time.tv_nsec / 1e9;
}

/* gorun judges a thread by the CPU time that it has used, so each gets at least a third of the step's length. */
static void *work(void *unused)
{
	double end = now(CLOCK_MONOTONIC) + seconds, enough = now(CLOCK_THREAD_CPUTIME_ID) + seconds / 3;
	while (now(CLOCK_MONOTONIC) < end || now(CLOCK_THREAD_CPUTIME_ID) < enough)
		;
	return unused;
}

static void *idle(void *unused)
{
	pause();
	return unused;
}

/* A count of 0 is the default, and a mask of NULL leaves the threads where they are. */
static void team(int count, const cpu_set_t *mask)
{
	(void)count;
#ifdef _OPENMP
#pragma omp parallel num_threads(count ? count : omp_get_max_threads())
#endif
	{
		if (mask)
			sched_setaffinity(0, sizeof *mask, mask);
		work(NULL);
	}
}

static void stack(void)
{
	/* gorun's library would answer the C library's function with the rank's whole mask. */
	cpu_set_t mask;
	CPU_ZERO(&mask);
	syscall(SYS_sched_getaffinity, 0, sizeof mask, &mask);
	team(0, &mask);
}

static void *lead_briefly(void *unused)
{
#ifdef _OPENMP
#pragma omp parallel
#endif
	usleep(300000);
	return unused;
}

static void guest(void)
{
	pthread_t thread;
	pthread_create(&thread, NULL, lead_briefly, NULL);
	pthread_join(thread, NULL);
}

static void pool(int count)
{
	pthread_t threads[MAX_POOL];
	for (int i = 0; i < count; i++)
		pthread_create(&threads[i], NULL, work, NULL);
	for (int i = 0; i < count; i++)
		pthread_join(threads[i], NULL);
}

static void start_aside(int cpu)
{
	pthread_t thread;
	cpu_set_t one = {0};
	CPU_SET(cpu, &one);
	pthread_create(&thread, NULL, work, NULL);
	pthread_setaffinity_np(thread, sizeof one, &one);
}

static void visit_every_cpu(const cpu_set_t *home)
{
	for (int cpu = 0; cpu < CPU_SETSIZE; cpu++) {
		cpu_set_t one;
		CPU_ZERO(&one);
		CPU_SET(cpu, &one);
		if (sched_setaffinity(0, sizeof one, &one) == 0)
			usleep(10000);
	}
	sched_setaffinity(0, sizeof *home, home);
}

static void sleep_away(const cpu_set_t *away, const cpu_set_t *home)
{
	sched_setaffinity(0, sizeof *away, away);
	usleep(400000);
	sched_setaffinity(0, sizeof *home, home);
}

/* Each sample reads the thread's stat file once. */
static void sleep_until_sampled(void)
{
	char path[64];
	struct inotify_event event;
	int events = inotify_init();
	snprintf(path, sizeof path, "/proc/%d/task/%d/stat", getpid(), getpid());
	if (inotify_add_watch(events, path, IN_CLOSE_NOWRITE) < 0) {
		perror(path);
		exit(EXIT_FAILURE);
	}
	for (int seen = 0; seen < SAMPLES && read(events, &event, sizeof event) > 0;)
		seen++;
	close(events);
}

int main(int argc, char **argv)
{
	cpu_set_t own, all;
	memset(&all, 0xff, sizeof all);
	puts("ready");
	fflush(stdout);
	for (int i = 1; i < argc; i++) {
		const char *step = argv[i];
		int count = 0;
		pthread_t thread;
		sched_getaffinity(0, sizeof own, &own);
		if (sscanf(step, "for=%lf", &seconds) == 1)
			continue;
		if (strcmp(step, "serial") == 0)
			work(NULL);
		else if (strcmp(step, "team") == 0 || sscanf(step, "team=%d", &count) == 1)
			team(count, NULL);
		else if (strcmp(step, "widen") == 0)
			team(0, &all);
		else if (strcmp(step, "stack") == 0)
			stack();
		else if (sscanf(step, "pool=%d", &count) == 1 && count <= MAX_POOL)
			pool(count);
		else if (strcmp(step, "guest") == 0)
			guest();
		else if (strcmp(step, "idle") == 0)
			pthread_create(&thread, NULL, idle, NULL);
		else if (sscanf(step, "aside=%d", &count) == 1)
			start_aside(count);
		else if (strcmp(step, "visit") == 0)
			visit_every_cpu(&own);
		else if (strcmp(step, "sleep") == 0)
			sleep_until_sampled();
		else if (strcmp(step, "away") == 0)
			sleep_away(&all, &own);
		else
			return EXIT_FAILURE;
	}
	return EXIT_SUCCESS;
}
