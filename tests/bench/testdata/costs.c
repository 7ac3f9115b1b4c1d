/*
 * Repeats what its argument names, and prints the median time in seconds on standard error:
 *
 *   process   start /bin/true and wait for it
 *   thread    create a thread and join it
 *   printf    print 100,000 lines
 *
 * Built with OpenMP, it has a pinned main thread.
 */
#include <pthread.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>

extern char **environ;

static double now(void)
{
	struct timespec time;
	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec + time.tv_nsec / 1e9;
}

static void start_process(void)
{
	pid_t pid;
	if (posix_spawn(&pid, "/bin/true", NULL, NULL, (char *[]){"true", NULL}, environ) != 0)
		exit(EXIT_FAILURE);
	waitpid(pid, NULL, 0);
}

static void *do_nothing(void *unused) { return unused; }

static void create_thread(void)
{
	pthread_t thread;
	if (pthread_create(&thread, NULL, do_nothing, NULL) != 0)
		exit(EXIT_FAILURE);
	pthread_join(thread, NULL);
}

static void print_lines(void)
{
	for (int line = 0; line < 100000; line++)
		printf("step %d of a long run, which has much to say\n", line);
}

static int ascending(const void *a, const void *b)
{
	double difference = *(const double *)a - *(const double *)b;
	return (difference > 0) - (difference < 0);
}

static int measure(void (*action)(void), int repeats)
{
	double times[repeats];
	for (int i = 0; i < repeats; i++) {
		double start = now();
		action();
		times[i] = now() - start;
	}
	qsort(times, repeats, sizeof *times, ascending);
	fprintf(stderr, "%.9f\n", times[repeats / 2]);
	return EXIT_SUCCESS;
}

int main(int argc, char **argv)
{
#ifdef _OPENMP
#pragma omp parallel /* the main thread is pinned once it has led a team */
	now();
#endif
	if (argc == 2 && strcmp(argv[1], "process") == 0)
		return measure(start_process, 101);
	if (argc == 2 && strcmp(argv[1], "thread") == 0)
		return measure(create_thread, 2001);
	if (argc == 2 && strcmp(argv[1], "printf") == 0)
		return measure(print_lines, 15);
	return EXIT_FAILURE;
}
