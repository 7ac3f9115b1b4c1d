/* A stand-in for a vendor's OpenMP runtime, as a library. Each of its two threads pins itself to its own place, by a
 * call that neither libgomp nor libomp uses for that. */
#define _GNU_SOURCE
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

const char display_heading[] = "OPENMP DISPLAY ENVIRONMENT BEGIN";

static __thread int number;
static void (*region)(void *);
static void *shared;

int omp_get_thread_num(void) { return number; }

static void pin(void) {
    const char *places = getenv("OMP_PLACES");
    cpu_set_t set = {0};
    CPU_SET(atoi((number ? strrchr(places, '{') : places) + 1), &set);
    if (pthread_setaffinity_np(pthread_self(), sizeof set, &set) != 0) abort();
}

static void *work(void *unused) {
    number = 1;
    pin();
    region(shared);
    return unused;
}

void GOMP_parallel(void (*function)(void *), void *data, unsigned threads, unsigned flags) {
    (void)threads, (void)flags;
    static int started;
    pthread_t worker;
    if (!started++) pin();
    region = function, shared = data;
    pthread_create(&worker, NULL, work, NULL);
    function(data);
    pthread_join(worker, NULL);
}
