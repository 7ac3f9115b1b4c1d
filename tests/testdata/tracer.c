/* A library to preload that wraps calls as TAU does, one of which gorun's wraps too. It names each that it sees. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#define NEXT(name) (dprintf(2, "traced " #name "\n"), (__typeof__(&name))dlsym(RTLD_NEXT, #name))

struct start {
    void *(*function)(void *), *argument;
};

static void *run(void *data) {
    struct start start = *(struct start *)data;
    free(data);
    return start.function(start.argument);
}

int pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*function)(void *), void *argument) {
    struct start *start = malloc(sizeof *start);
    *start = (struct start){function, argument};
    return NEXT(pthread_create)(thread, attributes, run, start);
}

int puts(const char *text) { return NEXT(puts)(text); }
