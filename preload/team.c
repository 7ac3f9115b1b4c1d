/* An OpenMP runtime pins the main thread to the first place, and all that the thread then starts would inherit that
 * place. So the library pins as little as it can: one team's workers, and the thread that leads them once it does.
 *
 * A thread counts as pinned for just as long as the kernel has it on the place that a runtime chose. No other state
 * records what the program does to masks, so a library that visits each CPU and comes back changes nothing. */
#include <errno.h>
#include <stdarg.h>

#include "preload.h"

#define CALLER __builtin_return_address(0)

/* Not NULL if the program came with its runtime. An interpreter loads one later, and its main thread, which does
 * much besides OpenMP, is never pinned. */
extern int omp_get_level(void) __attribute__((weak));

PER_THREAD struct thread {
    /* Where a runtime wants the thread, the start of that runtime's object, and whether it may have its wish. */
    struct mask place;
    const char *runtime;
    bool may_pin;
    /* Whether the thread has been told the process's mask in place of its own. */
    bool misled;
    bool is_worker;
    pid_t tid;
    /* The last child of vfork that set its own mask. */
    pid_t bound_child;
    struct thread *next_worker;
} self;

static struct {
    /* Held only for a runtime's calls and the leader's. */
    pthread_mutex_t lock;
    /* The mask that the places are for. It follows the main thread's until a runtime has read them. */
    struct mask home;
    enum { NO_RUNTIME, OUR_PLACES, OTHER_PLACES } state;
    enum { UNCLAIMED, CLAIMED, FLOATS } claim;
    struct thread *main, *leader, *workers;
    /* Home, or the mask to which the leader has taken its workers. */
    struct mask shared;
    pthread_key_t member;
} team = {.lock = PTHREAD_MUTEX_INITIALIZER};

static pid_t thread_id(void) { return KERNEL(SYS_gettid); }

static bool is_pinned(const struct thread *thread) { return thread->may_pin && runs_on(thread->tid, &thread->place); }

/* Whether the program has left the calling thread where it was. */
static bool is_unmoved(void) { return is_pinned(&self) || runs_on(0, &team.home); }

bool unpin(void) {
    if (!self.may_pin || self.bound_child == getpid() || !runs_on(0, &self.place)) return false;
    set_mask(0, &team.home);
    return true;
}

void repin(bool unpinned) {
    if (unpinned) set_mask(0, &self.place);
}

static void settle_home(void) {
    static char text[FOLLOW_TEXT(MAX_CPUS)];
    team.home = team.shared = mask_of(0);
    follow_mask(environ, &team.home, false, text);
}

void start_team(void) {
    team.main = &self;
    self.tid = getpid();
    settle_home();
}

void forget_team(void) {
    unpin();
    self.may_pin = self.is_worker = false;
    self.runtime = NULL;
    self.tid = getpid();
    pthread_mutex_init(&team.lock, NULL);
    team.main = &self;
    team.leader = team.workers = NULL;
    if (team.state == NO_RUNTIME) return; /* a shell or a profiler, which must hand the places on */
    team.claim = FLOATS;
    team.home = team.shared = mask_of(0);
    /* libomp reads its variables again, and versions 14 and 15 then crash on a list of places. */
    if (team.state == OTHER_PLACES) return;
    remove_variable(environ, PLACES);
    remove_variable(environ, PROC_BIND);
}

/* ---- The team ---- */

static void leave_team(void *unused) {
    (void)unused;
    pthread_mutex_lock(&team.lock);
    if (team.leader == &self) team.leader = NULL;
    struct thread **link = &team.workers;
    while (*link && *link != &self) link = &(*link)->next_worker;
    if (*link) *link = self.next_worker;
    pthread_mutex_unlock(&team.lock);
}

/* Reports whether the places are gorun's. The user's own are pinned as the runtime likes. */
static bool meet_runtime(void) {
    if (team.state != NO_RUNTIME) return team.state == OUR_PLACES;
    pthread_mutex_lock(&team.lock);
    if (team.state == NO_RUNTIME) {
        bool ours = IS_OURS(environ, PLACES) && pthread_key_create(&team.member, leave_team) == 0;
        team.state = ours ? OUR_PLACES : OTHER_PLACES;
    }
    pthread_mutex_unlock(&team.lock);
    return team.state == OUR_PLACES;
}

static bool has_claim(void) {
    if (team.claim == UNCLAIMED) team.claim = claim_places(&team.home) ? CLAIMED : FLOATS;
    return team.claim == CLAIMED;
}

/* Reports whether the calling thread's team has the places. They go to the first thread that asks, while it lives:
 * libgomp would put every team on the same ones. */
static bool lead(void) {
    pthread_mutex_lock(&team.lock);
    if (!team.leader && has_claim()) {
        team.leader = &self;
        self.tid = thread_id();
        pthread_setspecific(team.member, &self);
    }
    bool leads = team.leader == &self;
    pthread_mutex_unlock(&team.lock);
    if (leads && !self.may_pin && self.runtime && omp_get_level && runs_on(0, &team.home)) {
        self.may_pin = true;
        set_mask(0, &self.place);
    }
    return leads;
}

bool enlist_worker(const void *function, struct worker *worker) {
    if (team.state == NO_RUNTIME || !is_known_runtime(object_at(function))) return false;
    if (team.state == OTHER_PLACES) {
        announce_team();
        return false;
    }
    worker->has_places = self.is_worker ? self.may_pin : lead();
    worker->inherited = is_unmoved() ? team.home : mask_of(0);
    if (worker->has_places && is_unmoved()) announce_team();
    return true;
}

void join_team(const struct worker *worker) {
    /* libgomp's workers start on their places, and libomp's ask for them later. */
    self.place = runs_on(0, &worker->inherited) ? team.home : mask_of(0);
    self.is_worker = true;
    self.may_pin = worker->has_places;
    self.tid = thread_id();
    if (!self.may_pin || !same_mask(&worker->inherited, &team.home)) set_mask(0, &worker->inherited);
    if (!self.may_pin) return;
    pthread_setspecific(team.member, &self);
    pthread_mutex_lock(&team.lock);
    self.next_worker = team.workers;
    team.workers = &self;
    pthread_mutex_unlock(&team.lock);
}

static const struct mask *part_of(const struct mask *shared, const struct thread *worker) {
    return same_mask(shared, &team.home) ? &worker->place : shared;
}

/* A program that re-binds itself between phases takes its workers along. To a smaller mask it does not: that is a
 * visit, or the main thread's own pin. */
static void take_workers_along(void) {
    struct mask to = is_unmoved() ? team.home : mask_of(0);
    if (cpus_in(&to) < cpus_in(&team.home) || same_mask(&to, &team.shared)) return;
    pthread_mutex_lock(&team.lock);
    for (struct thread *worker = team.workers; worker; worker = worker->next_worker) {
        if (runs_on(worker->tid, part_of(&team.shared, worker))) set_mask(worker->tid, part_of(&to, worker));
    }
    team.shared = to;
    pthread_mutex_unlock(&team.lock);
}

/* ---- Setting a mask ---- */

static long set_own(size_t size, const cpu_set_t *set) { return KERNEL(SYS_sched_setaffinity, 0, size, (long)set); }

static long pin(size_t size, const cpu_set_t *set) {
    long result = set_own(size, set);
    if (result != 0) return result;
    self.place = mask_of(0);
    self.may_pin = true;
    self.tid = thread_id();
    return 0;
}

static long wish(size_t size, const cpu_set_t *set) {
    if (self.may_pin && is_unmoved()) return pin(size, set);
    memset(&self.place, 0, sizeof self.place);
    memcpy(&self.place, set, size < sizeof self.place ? size : sizeof self.place);
    /* No worker will come to make a team of one thread known. */
    if (&self == team.main && strcmp(value_of(environ, PLANNED NUM_THREADS), "1") == 0) lead();
    return 0;
}

/* A runtime that shares its file with other code pins a thread before that code does, or by the bare system call. */
static enum runtime pinning_runtime(struct object caller, bool bare) {
    if (is_known_runtime(caller)) return KNOWN;
    return (self.may_pin && !bare) || !find_variable(environ, PLACES) ? NONE : runtime_in(caller);
}

static long pin_for(enum runtime runtime, size_t size, const cpu_set_t *set) {
    bool ours = meet_runtime();
    if (ours && runtime == KNOWN) return wish(size, set);
    if (ours && !has_claim() && runtime == EMBEDDED && &self == team.main) return 0;
    if (runtime != KNOWN) announce_team();
    return pin(size, set);
}

static bool is_in_parallel_region(void) { return omp_get_level && omp_get_level() > 0; }

/* Sets the calling thread's mask, and returns 0 or the negative of an error. */
static long set_for(const void *caller, size_t size, const cpu_set_t *set, bool bare) {
    if (is_child_of_vfork()) {
        self.bound_child = getpid();
        return set_own(size, set);
    }
    struct object object = object_at(caller);
    enum runtime runtime = pinning_runtime(object, bare);
    if (runtime != NONE) {
        self.runtime = object.start;
        return pin_for(runtime, size, set);
    }
    long result = set_own(size, set);
    /* hwloc and others put back the mask that they were told. */
    if (self.misled && self.may_pin && runs_on(0, &team.home) && !is_in_parallel_region()) repin(true);
    if (&self == team.leader) take_workers_along();
    if (&self == team.main && team.state == NO_RUNTIME) settle_home();
    return result;
}

static bool is_self(pid_t tid) { return tid == 0 || tid == thread_id(); }

static long with_errno(long result) { return result < 0 ? (errno = -result, -1) : result; }

EXPORT int sched_setaffinity(pid_t tid, size_t size, const cpu_set_t *set) {
    start();
    return is_self(tid) ? with_errno(set_for(CALLER, size, set, false)) : next.sched_setaffinity(tid, size, set);
}

EXPORT int pthread_setaffinity_np(pthread_t thread, size_t size, const cpu_set_t *set) {
    start();
    bool own = pthread_equal(thread, pthread_self());
    return own ? -set_for(CALLER, size, set, false) : next.pthread_setaffinity_np(thread, size, set);
}

/* ---- Reading a mask ---- */

/* Returns the mask to report in place of the true one, or NULL. */
static const struct mask *told_mask(struct object caller, pid_t tid, bool bare) {
    bool own = is_self(tid);
    if (is_child_of_vfork()) return NULL;
    /* A runtime finds the mask that its places are for, or it would complain of them, and then what it has set. */
    if (own && is_known_runtime(caller) && (meet_runtime() || is_pinned(&self))) {
        return caller.start == self.runtime ? &self.place : &team.home;
    }
    /* Pools size themselves by the main thread's mask, which outside parallel regions therefore seems unpinned. */
    if (bare || caller.start == self.runtime) return NULL;
    const struct thread *asked = own ? &self : tid == team.main->tid ? team.main : NULL;
    if (!asked || (asked != team.main && asked != team.leader) || !is_pinned(asked)) return NULL;
    if (own ? is_in_parallel_region() : self.may_pin) return NULL;
    self.misled = true;
    return &team.home;
}

static void correct_answer(const void *caller, pid_t tid, size_t size, cpu_set_t *set, bool bare) {
    const struct mask *mask = told_mask(object_at(caller), tid, bare);
    if (mask) memcpy(set, mask, size < sizeof *mask ? size : sizeof *mask);
}

EXPORT int sched_getaffinity(pid_t tid, size_t size, cpu_set_t *set) {
    start();
    int result = next.sched_getaffinity(tid, size, set);
    if (result == 0 && team.state != NO_RUNTIME) correct_answer(CALLER, tid, size, set, false);
    return result;
}

EXPORT int pthread_getaffinity_np(pthread_t thread, size_t size, cpu_set_t *set) {
    start();
    int error = next.pthread_getaffinity_np(thread, size, set);
    if (error == 0 && pthread_equal(thread, pthread_self())) correct_answer(CALLER, 0, size, set, false);
    return error;
}

/* libomp, MKL and libnuma make the system calls themselves. */
EXPORT long syscall(long number, ...) {
    long args[6];
    va_list list;
    va_start(list, number);
    for (size_t i = 0; i < COUNT(args); i++) args[i] = va_arg(list, long);
    va_end(list);

    start();
    cpu_set_t *set = (cpu_set_t *)args[2];
    if (number == SYS_sched_setaffinity && set && is_self(args[0])) {
        return with_errno(set_for(CALLER, (unsigned)args[1], set, true));
    }
    long result = next.syscall(number, args[0], args[1], args[2], args[3], args[4], args[5]);
    if (number == SYS_sched_getaffinity && result > 0) correct_answer(CALLER, args[0], result, set, true);
    return result;
}
