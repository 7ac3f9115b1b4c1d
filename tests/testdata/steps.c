/*
 * An OpenMP program that takes the steps that its arguments name. Most print how many CPUs some thread or child has,
 * as "STEP COUNT". A team of two prints each thread's count and that of their union: 1+1=2 if it is pinned.
 */
#define _GNU_SOURCE
#include <omp.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <spawn.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

/* One test builds this program for a glibc that lacks these. */
int thrd_create(pthread_t *thread, int (*function)(void *), void *argument) __attribute__((weak));
int pthread_setattr_default_np(const pthread_attr_t *attributes) __attribute__((weak));

#define CHECK(condition) ((condition) ? (void)0 : (dprintf(2, "steps: not %s\n", #condition), _exit(1)))

static char *program;

static cpu_set_t true_mask(void) {
    cpu_set_t set = {0};
    CHECK(syscall(SYS_sched_getaffinity, 0, sizeof set, &set) > 0);
    return set;
}

static cpu_set_t told_mask(void) {
    cpu_set_t set;
    CHECK(sched_getaffinity(0, sizeof set, &set) == 0);
    return set;
}

static void print(const char *step, cpu_set_t set) { dprintf(1, "%s %d\n", step, CPU_COUNT(&set)); }

static cpu_set_t no_mask(void) { return (cpu_set_t){0}; }

static void team(const char *step, cpu_set_t (*mask)(void)) {
    cpu_set_t sets[2] = {0}, all;
#pragma omp parallel num_threads(2)
    sets[omp_get_thread_num()] = mask();
    CPU_OR(&all, &sets[0], &sets[1]);
    dprintf(1, "%s %d+%d=%d\n", step, CPU_COUNT(&sets[0]), CPU_COUNT(&sets[1]), CPU_COUNT(&all));
}

static void *report(void *step) {
    print(step, true_mask());
    return NULL;
}

static int report_c11(void *step) { return report(step) != NULL; }

static void run_thread(void *(*start)(void *), void *argument, const cpu_set_t *mask) {
    pthread_t thread;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    if (mask) pthread_attr_setaffinity_np(&attributes, sizeof *mask, mask);
    CHECK(pthread_create(&thread, &attributes, start, argument) == 0);
    pthread_join(thread, NULL);
    pthread_attr_destroy(&attributes);
}

#define STACK_SIZE (1 << 20)

static void *report_with_stack(void *step) {
    pthread_attr_t attributes;
    size_t size;
    CHECK(pthread_getattr_np(pthread_self(), &attributes) == 0);
    CHECK(pthread_attr_getstacksize(&attributes, &size) == 0 && size == STACK_SIZE);
    pthread_attr_destroy(&attributes);
    return report(step);
}

/* Starts a thread with a stack of a chosen size, at an address unless that is NULL. */
static void run_with_stack(char *step, void *stack, bool by_default) {
    pthread_t thread;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_SIZE);
    if (stack) pthread_attr_setstack(&attributes, stack, STACK_SIZE);
    if (by_default) CHECK(pthread_setattr_default_np(&attributes) == 0);
    CHECK(pthread_create(&thread, by_default ? NULL : &attributes, report_with_stack, step) == 0);
    pthread_join(thread, NULL);
    pthread_attr_destroy(&attributes);
}

static void run_with_default_mask(char *step, const cpu_set_t *mask) {
    pthread_t thread;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setaffinity_np(&attributes, sizeof *mask, mask);
    CHECK(pthread_setattr_default_np(&attributes) == 0);
    CHECK(pthread_create(&thread, NULL, report, step) == 0);
    pthread_join(thread, NULL);
    pthread_attr_destroy(&attributes);
}

static void await_child(void) {
    int status;
    CHECK(wait(&status) > 0 && status == 0);
}

static void vfork_shell(char *script, const cpu_set_t *mask) {
    if (vfork() == 0) {
        if (mask) sched_setaffinity(0, sizeof *mask, mask);
        execlp("sh", "sh", "-c", script, (char *)NULL);
        _exit(1);
    }
    await_child();
}

static void spawn(char **argv) {
    pid_t child;
    CHECK(posix_spawnp(&child, argv[0], NULL, NULL, argv, environ) == 0);
    await_child();
}

/* What hwloc does to examine a CPU. */
static void visit(const cpu_set_t *cpu) {
    cpu_set_t saved = told_mask();
    CHECK(sched_setaffinity(0, sizeof *cpu, cpu) == 0 && sched_setaffinity(0, sizeof saved, &saved) == 0);
}

static void visit_nested(const cpu_set_t *cpu) {
    cpu_set_t saved = told_mask();
    visit(cpu);
    CHECK(sched_setaffinity(0, sizeof saved, &saved) == 0);
}

/* What MKL does: unlike hwloc, it is told the truth. */
static void count_cores(const cpu_set_t *saved) {
    for (int cpu = 0; cpu < 8; cpu++) {
        cpu_set_t one = {0};
        CPU_SET(cpu, &one);
        syscall(SYS_sched_setaffinity, 0, sizeof one, &one);
    }
    CHECK(syscall(SYS_sched_setaffinity, 0, sizeof *saved, saved) == 0);
}

#pragma weak omp_pause_resource_all
static void restart_runtime(void) { CHECK(omp_pause_resource_all(omp_pause_hard) == 0); }

static void move_to(char *list) {
    cpu_set_t set = {0};
    for (char *cpu = strtok(list, ","); cpu; cpu = strtok(NULL, ",")) CPU_SET(atoi(cpu), &set);
    CHECK(sched_setaffinity(0, sizeof set, &set) == 0);
}

static void take_step(char *step) {
#define IS(name) (strcmp(step, name) == 0)
    if (strncmp(step, "to=", 3) == 0) { /* without having asked where it is */
        move_to(step + 3);
        return;
    }
    cpu_set_t own = true_mask();
    char script[64];
    snprintf(script, sizeof script, "echo %s $(env -i nproc)", step);
    pthread_t thread;

    if (IS("team")) team(step, true_mask);
    else if (IS("team_asks")) team(step, told_mask);
    else if (IS("blind_team")) team(step, no_mask);
    else if (IS("self")) report(step);
    else if (IS("pool")) print(step, told_mask());
    else if (IS("pthread")) run_thread(report, step, NULL);
    else if (IS("bound_pthread")) run_thread(report, step, &own);
    else if (IS("stack_size")) run_with_stack(step, NULL, false);
    else if (IS("own_stack")) run_with_stack(step, malloc(STACK_SIZE), false);
    else if (IS("default_stack")) run_with_stack(step, NULL, true);
    else if (IS("default_mask")) run_with_default_mask(step, &own);
    else if (IS("thrd")) CHECK(!thrd_create(&thread, report_c11, step) && !pthread_join(thread, NULL));
    else if (IS("fork")) fork() == 0 ? _exit(report_c11(step)) : await_child();
    else if (IS("vfork")) vfork_shell(script, NULL);
    else if (IS("bound_vfork")) vfork_shell(script, &own);
    else if (IS("posix_spawn")) spawn((char *[]){"sh", "-c", script, NULL});
    else if (IS("system")) CHECK(system(script) == 0);
    else if (IS("popen")) CHECK(pclose(popen(script, "w")) == 0);
    else if (IS("failed_exec")) CHECK(execl("/", "/", (char *)NULL) == -1);
    else if (IS("bind")) CHECK(sched_setaffinity(0, sizeof own, &own) == 0);
    else if (IS("pthread_bind")) CHECK(pthread_setaffinity_np(pthread_self(), sizeof own, &own) == 0);
    else if (IS("visit")) visit(&own);
    else if (IS("visit_nested")) visit_nested(&own);
    else if (IS("await_reader")) poll(&(struct pollfd){.fd = 1}, 1, -1); /* until it closes the pipe */
    else if (IS("restart")) restart_runtime();
    else if (IS("count")) dprintf(1, "count %s\n", getenv("OMP_NUM_THREADS"));
    else if (IS("count_cores")) count_cores(&own);
    else if (IS("bind_here")) {
        CPU_ZERO(&own);
        CPU_SET(sched_getcpu(), &own);
        CHECK(sched_setaffinity(0, sizeof own, &own) == 0);
    } else CHECK(!"a step");
}

/* A step that begins with "in_" hands the rest to another thread or process. */
static void *take_steps(void *words) {
    for (char **rest = words; *rest; rest++) {
        char *step = *rest;
        if (strncmp(step, "in_", 3) != 0) {
            take_step(step);
            continue;
        }
        *rest = program;
        if (IS("in_thread")) run_thread(take_steps, rest + 1, NULL);
        else if (IS("in_fork")) fork() == 0 ? _exit(take_steps(rest + 1) != NULL) : await_child();
        else if (IS("in_spawn")) spawn(rest);
        else CHECK(IS("in_exec") && execv(program, rest) == 0);
        break;
    }
    return NULL;
}

#ifdef ASAN_DEFAULTS
const char *__asan_default_options(void) { return ASAN_DEFAULTS; }
#endif

int main(int argc, char **argv) {
    program = argv[0];
    return argc < 2 || take_steps(argv + 1);
}
