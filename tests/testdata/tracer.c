/* A library to preload that wraps calls as Darshan does, one of which gorun's wraps too. It names each that it sees. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>

#define NEXT(name) (dprintf(2, "traced " #name "\n"), (__typeof__(&name))dlsym(RTLD_NEXT, #name))

int pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*start)(void *), void *argument) {
    return NEXT(pthread_create)(thread, attributes, start, argument);
}

int puts(const char *text) { return NEXT(puts)(text); }
