/* An OpenMP runtime pins the main thread to the first place, and every thread and process that it then starts would
 * inherit that place. So this file lets the runtime pin as little as it can: one team's workers, and the team's leader
 * (the thread that starts them) once it has started one. Other threads "float" on the process's whole mask, which is
 * called "home".
 *
 * A thread counts as pinned for just as long as the kernel has it on the place that a runtime chose. So a library that
 * moves a thread to each CPU in turn, and then back, changes nothing. */
#include <limits.h>
#include <stdarg.h>

#include "preload.h"

#define CALLER __builtin_return_address(0)

/* Not NULL if the program is linked with its OpenMP runtime. An interpreter loads the runtime later, and its main
 * thread, which does much besides OpenMP, is never pinned. */
extern int omp_get_level(void) __attribute__((weak));

PER_THREAD struct thread {
    /* The mask that a runtime wants for the thread, the start address of that runtime's object, and whether the thread
     * may really be pinned there. */
    struct mask place;
    const char *runtime;
    bool may_pin;
    /* Whether a query for a thread's mask was answered with home, whatever the true mask was. `misled` is for a query
     * by the program, and `runtime_misled` for one by a runtime since it last set the mask. */
    bool misled, runtime_misled;
    /* Whether the program has read the thread's place as its mask, and whether it has set that mask without having read
     * it. Then it cannot be restoring an earlier mask: it has chosen the place, and what the thread starts inherits
     * it. */
    bool place_told, place_chosen;
    bool is_worker;
    pid_t tid;
    /* The last child of vfork that set its own mask. */
    pid_t bound_child;
    struct thread *next_worker;
} self;

static struct {
    /* Taken only in calls by a runtime or its threads, or by the leader. */
    pthread_mutex_t lock;
    /* The mask that the places were made for. It follows the main thread's mask until a runtime has read the places. */
    struct mask home;
    enum { NO_RUNTIME, OUR_PLACES, OTHER_PLACES } state;
    enum { UNCLAIMED, CLAIMED, FLOATS } claim;
    struct thread *main, *leader, *workers;
    /* Equal to home, unless the leader has moved to another mask and taken its workers along: then that mask. */
    struct mask shared;
    pthread_key_t member;
} team = {.lock = PTHREAD_MUTEX_INITIALIZER};

static pid_t thread_id(void) { return KERNEL(SYS_gettid); }

static bool may_be_pinned(const struct thread *thread) { return thread->may_pin && !thread->place_chosen; }

static bool is_pinned(const struct thread *thread) {
    return may_be_pinned(thread) && runs_on(thread->tid, &thread->place);
}

/* Whether the program has left the calling thread where it was. */
static bool is_unmoved(void) { return is_pinned(&self) || runs_on(0, &team.home); }

/* Whether the calling thread, which has this mask, is on its place or on one that a neighbour has lent it. */
static bool is_placed(const struct mask *mask) {
    return same_mask(mask, &self.place) ||
           (self.is_worker && !is_within(mask, &team.home) && find_variable(environ, "GORUN_LEND_FILE"));
}

/* Not inlined, so that its mask takes up stack only while it runs. */
__attribute__((noinline)) static bool runs_on_a_place(void) {
    struct mask mask;
    read_mask(0, &mask);
    return is_placed(&mask);
}

static void read_unpinned(struct mask *mask) {
    read_mask(0, mask);
    if (may_be_pinned(&self) && is_placed(mask)) *mask = team.home;
}

bool unpin(void) {
    if (!may_be_pinned(&self) || self.bound_child == getpid() || !runs_on_a_place()) return false;
    set_mask(0, &team.home);
    return true;
}

void repin(bool unpinned) {
    if (unpinned) set_mask(0, &self.place);
}

static void make_home_here(void) {
    read_mask(0, &team.home);
    team.shared = team.home;
}

static void settle_home(void) {
    static char text[FOLLOW_TEXT(MAX_CPUS)];
    make_home_here();
    follow_mask(environ, &team.home, false, text);
}

void start_team(void) {
    team.main = &self;
    self.tid = getpid();
    note_environ();
    settle_home();
}

void forget_team(void) {
    unpin();
    self.may_pin = self.place_chosen = self.is_worker = false;
    self.runtime = NULL;
    self.runtime_misled = false;
    self.tid = getpid();
    pthread_mutex_init(&team.lock, NULL);
    team.main = &self;
    team.leader = team.workers = NULL;
    if (team.state == NO_RUNTIME) return; /* a shell or a profiler, which must hand the places on to its child */
    team.claim = FLOATS;
    make_home_here();
    /* In a forked child libomp reads its variables again, and versions 14 and 15 then crash on a list of places. */
    if (!find_variable(environ, OWN PLACES)) return;
    remove_variable(environ, PLACES);
    remove_variable(environ, PROC_BIND);
}

/* ---- The team ---- */

static void leave_team(void *unused) {
    (void)unused;
    pthread_mutex_lock(&team.lock);
    if (team.leader == &self) {
        team.leader = NULL;
        retract_team();
    }
    struct thread **link = &team.workers;
    while (*link && *link != &self) link = &(*link)->next_worker;
    if (*link) *link = self.next_worker;
    pthread_mutex_unlock(&team.lock);
}

/* Notes that a runtime has started, and reports whether the places that it found are gorun's. With the user's own
 * places, the runtime may pin as it likes. */
static bool meet_runtime(void) {
    if (team.state != NO_RUNTIME) return team.state == OUR_PLACES;
    pthread_mutex_lock(&team.lock);
    if (team.state == NO_RUNTIME) {
        bool ours = IS_OURS(environ, PLACES) && !has_vendors_binding(environ) &&
                    pthread_key_create(&team.member, leave_team) == 0;
        team.state = ours ? OUR_PLACES : OTHER_PLACES;
    }
    pthread_mutex_unlock(&team.lock);
    return team.state == OUR_PLACES;
}

static bool has_claim(void) {
    if (team.claim == UNCLAIMED) team.claim = claim_places() ? CLAIMED : FLOATS;
    return team.claim == CLAIMED;
}

/* Makes the calling thread the leader if there is none, and reports whether it is the leader. Only the first thread
 * that asks gets the places for its team, until it ends, because libgomp would put every team on the same places. */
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
    if (team.state == NO_RUNTIME || !is_known_runtime(thread_starter(function))) return false;
    if (team.state == OTHER_PLACES) {
        announce_team();
        return false;
    }
    worker->has_places = self.is_worker ? self.may_pin : lead();
    read_unpinned(&worker->inherited);
    if (worker->has_places && is_unmoved()) announce_team();
    return true;
}

void join_team(const struct worker *worker) {
    /* libgomp's workers start on their places, and libomp's ask for them later. */
    read_mask(0, &self.place);
    if (same_mask(&self.place, &worker->inherited)) self.place = team.home;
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

/* Where a worker belongs while its team has the mask `shared`: on its place at home, and elsewhere on the whole
 * mask. */
static const struct mask *part_of(const struct mask *shared, const struct thread *worker) {
    return same_mask(shared, &team.home) ? &worker->place : shared;
}

/* When a program re-binds its leader between phases, the workers move too. They do not follow to a mask smaller than
 * home, which is either a short visit or the program's way of pinning the main thread alone. */
static void take_workers_along(void) {
    struct mask to;
    read_unpinned(&to);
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
    read_mask(0, &self.place);
    self.may_pin = true;
    self.tid = thread_id();
    return 0;
}

/* Handles a known runtime's wish to pin the calling thread. A thread that may not be pinned still goes there, because
 * libomp visits each CPU to examine it, but gets its former mask back at once. */
static long wish(size_t size, const cpu_set_t *set) {
    if (self.may_pin && is_unmoved()) return pin(size, set);
    struct mask before;
    read_mask(0, &before);
    long result = set_own(size, set);
    read_mask(0, &self.place);
    set_mask(0, &before);
    /* A thread usually becomes the leader by starting a worker, which a team of one thread never does. */
    if (&self == team.main && strcmp(value_of(environ, PLANNED NUM_THREADS), "1") == 0) lead();
    return result;
}

static bool is_binding_asked(void) {
    const char *policy = value_of(environ, PROC_BIND);
    return has_vendors_binding(environ) || (*policy ? strcasecmp(policy, "false") : *value_of(environ, PLACES));
}

/* How a mask is set or read: by sched_*affinity, by pthread_*affinity_np, or by the bare syscall(). */
enum call { SCHED_CALL, PTHREAD_CALL, BARE_CALL };

/* Tells which kind of runtime, if any, is setting the calling thread's mask. Where a runtime shares its file with other
 * code, a call is taken for the runtime's if no runtime has set this thread's mask yet, or if it is the bare system
 * call. Neither libgomp nor libomp calls sched_setaffinity. */
static enum runtime pinning_runtime(struct object caller, enum call call) {
    if (is_known_runtime(caller)) return KNOWN;
    enum runtime runtime = is_binding_asked() && (!self.runtime || call == BARE_CALL) ? runtime_in(caller) : NONE;
    return runtime == EMBEDDED && call == SCHED_CALL ? NONE : runtime;
}

static long pin_for(enum runtime runtime, size_t size, const cpu_set_t *set) {
    /* libomp saves the leader's mask while it starts a worker, and then puts it back. It was told home, which must not
     * be taken for the leader's new place. */
    if (self.runtime_misled && size <= sizeof team.home && memcmp(set, &team.home, size) == 0) return 0;
    self.runtime_misled = false;
    bool ours = meet_runtime();
    if (ours && runtime == KNOWN) return wish(size, set);
    if (!ours && !is_binding_asked()) return set_own(size, set);
    if (ours && !has_claim() && runtime == EMBEDDED && &self == team.main) return 0;
    if (runtime != KNOWN) announce_team();
    return pin(size, set);
}

static bool is_in_parallel_region(void) { return omp_get_level && omp_get_level() > 0; }

/* Sets the calling thread's mask, and returns 0 or the negative of an error. */
static long set_for(const void *caller, size_t size, const cpu_set_t *set, enum call call) {
    start();
    if (!set || !team.main) return set_own(size, set);
    if (is_child_of_vfork()) {
        self.bound_child = getpid();
        return set_own(size, set);
    }
    struct object object = object_at(caller);
    enum runtime runtime = pinning_runtime(object, call);
    if (runtime != NONE) {
        self.runtime = object.start;
        return pin_for(runtime, size, set);
    }
    long result = set_own(size, set);
    self.place_chosen = self.may_pin && !self.place_told && !self.is_worker && call != BARE_CALL &&
                        !is_in_parallel_region() && runs_on(0, &self.place);
    /* hwloc and others save a mask and put it back later. They were told home, so the thread returns to its place. */
    if (self.misled && self.may_pin && runs_on(0, &team.home) && !is_in_parallel_region()) repin(true);
    if (&self == team.leader) take_workers_along();
    if (&self == team.main && team.state == NO_RUNTIME && may_edit_environ()) settle_home();
    return result;
}

static bool is_self(pid_t tid) { return tid == 0 || tid == thread_id(); }

EXPORT int sched_setaffinity(pid_t tid, size_t size, const cpu_set_t *set) {
    if (is_self(tid)) return with_errno(set_for(CALLER, size, set, SCHED_CALL));
    return with_errno(KERNEL(SYS_sched_setaffinity, tid, size, (long)set));
}

EXPORT int pthread_setaffinity_np(pthread_t thread, size_t size, const cpu_set_t *set) {
    if (pthread_equal(thread, pthread_self())) return -set_for(CALLER, size, set, PTHREAD_CALL);
    look_up();
    return next.pthread_setaffinity_np(thread, size, set);
}

/* ---- Reading a mask ---- */

/* Whether a query for a thread's mask is answered with home, and not with the true mask. */
static bool is_told_home(struct object caller, pid_t tid, enum call call) {
    bool own = is_self(tid);
    /* A runtime must find the mask that its places were made for, or it would complain of them. */
    if (own && is_known_runtime(caller)) {
        start();
        if (!team.main || (!meet_runtime() && !is_pinned(&self))) return false;
        self.runtime_misled = self.runtime != NULL;
        return true;
    }
    /* Thread pools size themselves by the main thread's mask, so outside parallel regions it is reported unpinned. */
    if (team.state == NO_RUNTIME || call == BARE_CALL || caller.start == self.runtime) return false;
    const struct thread *asked = own ? &self : tid == team.main->tid ? team.main : NULL;
    if (!asked || (asked != team.main && asked != team.leader) || !is_pinned(asked)) return false;
    if (own ? is_in_parallel_region() : self.may_pin) return false;
    self.misled = true;
    return true;
}

/* Returns the size of the kernel's masks, or the negative of an error. */
static long get_for(const void *caller, pid_t tid, size_t size, cpu_set_t *set, enum call call) {
    long result = KERNEL(SYS_sched_getaffinity, tid, size < INT_MAX ? size : INT_MAX & ~7, (long)set);
    if (result < 0) return result;
    if (call != BARE_CALL) memset((char *)set + result, 0, size - result);
    if (is_child_of_vfork()) return result;
    if (is_told_home(object_at(caller), tid, call)) {
        memcpy(set, &team.home, (size_t)result < sizeof team.home ? (size_t)result : sizeof team.home);
    } else if (!self.place_told) {
        self.place_told = is_pinned(&self);
    }
    return result;
}

EXPORT int sched_getaffinity(pid_t tid, size_t size, cpu_set_t *set) {
    return with_errno(get_for(CALLER, tid, size, set, SCHED_CALL)) < 0 ? -1 : 0;
}

EXPORT int pthread_getaffinity_np(pthread_t thread, size_t size, cpu_set_t *set) {
    if (!pthread_equal(thread, pthread_self())) return look_up(), next.pthread_getaffinity_np(thread, size, set);
    long result = get_for(CALLER, 0, size, set, PTHREAD_CALL);
    return result < 0 ? -result : 0;
}

/* libomp, MKL and libnuma set and read masks through syscall(), not through the functions above. */
EXPORT long syscall(long number, ...) {
    long call[7] = {number};
    va_list list;
    va_start(list, number);
    for (size_t i = 1; i < COUNT(call); i++) call[i] = va_arg(list, long);
    va_end(list);

    pid_t tid = call[1];
    unsigned size = call[2];
    cpu_set_t *set = (cpu_set_t *)call[3];
    if (number == SYS_sched_setaffinity && is_self(tid)) return with_errno(set_for(CALLER, size, set, BARE_CALL));
    if (number == SYS_sched_getaffinity) return with_errno(get_for(CALLER, tid, size, set, BARE_CALL));
    /* A sanitizer may have a syscall() of its own behind ours, to watch some calls, so it must not be bypassed. */
    if (next.syscall) return next.syscall(number, call[1], call[2], call[3], call[4], call[5], call[6]);
    return with_errno(kernel(call));
}
