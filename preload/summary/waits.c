/* libgorun-summary.so adds up how long each thread of a process works, waits in OpenMP and is inside MPI. The sums are
 * in memory that the rank's agent owns, so they outlast a process that is killed. internal/observe/summary/usage
 * mirrors these structs. */
#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <sys/mman.h>

#include "../calls/calls.h"

/* A WORKER is a thread that an OpenMP runtime has started. The PRIMARY thread is the one that has started MPI. */
enum role { UNUSED, PRIMARY, WORKER, OTHER };

/* Times are nanoseconds of CLOCK_MONOTONIC. A thread that ends leaves its account to the next one with its role. */
struct account {
    _Atomic int32_t role;
    int32_t activity;
    /* When the present activity began, or 0 if no thread has the account. */
    _Atomic int64_t since;
    int64_t spent[ACTIVITIES];
    int64_t in_regions, barriers;
};

#define THREADS 1023
#define PROCESSES 64

struct record {
    _Atomic int64_t begun;
    int64_t ended;
    /* The last account is shared by all the threads that find no other, and so voids the record. */
    _Alignas(sizeof(struct account)) struct account threads[THREADS];
};

static int64_t begun;
static struct record *_Atomic record;
static pthread_key_t has_account;

PER_THREAD struct {
    struct account *account;
    /* Whether the thread has been refused an account. */
    bool is_ignored;
    bool is_coarse;
    int64_t readings;
    int regions;
    int64_t region_begun;
    /* How many polls in a row have found nothing, when the last of them that was timed returned, and whether the next
     * call followed that one at once. */
    unsigned vain_polls;
    int64_t polled;
    bool is_tight;
    /* The thread's CPU time at `polled`, or 0 near the start of a loop, where reading it would cost too much. */
    int64_t ran;
} self;

/* ---- Finding the memory ---- */

/* The path leads to a descriptor of the agent's. On another host it could lead to anything, hence the check. */
static struct record *map_records(void) {
    const char *path = getenv("GORUN_WAITS_FILE");
    char name[32] = "";
    if (!path || readlink(path, name, sizeof name - 1) < 0 || !starts_with(name, "/memfd:gorun-waits")) return NULL;
    int fd = open(path, O_RDWR | O_CLOEXEC);
    void *records = mmap(NULL, PROCESSES * sizeof(struct record), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    close(fd);
    return records == MAP_FAILED ? NULL : records;
}

/* Half of the records are kept for MPI programs, which a script may start after many others. */
static struct record *take_record(bool has_mpi) {
    struct record *records = map_records();
    for (int i = 0; records && i < (has_mpi ? PROCESSES : PROCESSES / 2); i++) {
        if (atomic_compare_exchange_strong(&records[i].begun, &(int64_t){0}, begun)) return &records[i];
    }
    if (records) munmap(records, PROCESSES * sizeof *records);
    return NULL;
}

static struct account *take_account(enum role role) {
    int64_t now = nanoseconds(CLOCK_MONOTONIC);
    struct account *account = record->threads;
    for (; account < &record->threads[THREADS - 1]; account++) {
        atomic_compare_exchange_strong(&account->role, &(int32_t){UNUSED}, role);
        int64_t since = role == WORKER || account != record->threads ? now : begun;
        if (account->role == (int32_t)role && atomic_compare_exchange_strong(&account->since, &(int64_t){0}, since)) {
            break;
        }
    }
    account->role = role;
    account->activity = role == WORKER ? IN_OPENMP : AT_WORK;
    return account;
}

static pthread_mutex_t joining = PTHREAD_MUTEX_INITIALIZER;

/* Gives the calling thread an account, if it can. `kind` is that of its first call. */
__attribute__((noinline)) static void join(enum kind kind) {
    int saved = errno;
    pthread_mutex_lock(&joining);
    if (!record) record = take_record(kind == MPI_START);
    pthread_mutex_unlock(&joining);
    self.is_ignored = !record;
    if (record) pthread_setspecific(has_account, self.account = take_account(kind == BODY ? WORKER : OTHER));
    errno = saved;
}

/* ---- Timing ---- */

/* The exact clock takes some 20 ns. A thread that has spent more than half a percent of its time on that changes for
 * good to the time of the kernel's last tick, which amounts to sampling its activity at each tick. */
static inline int64_t read_clock(void) {
    if (self.is_coarse) return nanoseconds(CLOCK_MONOTONIC_COARSE);
    int64_t now = nanoseconds(CLOCK_MONOTONIC);
    self.is_coarse = ++self.readings > 20000 + (now - begun) / (4 * MICROSECOND);
    return now;
}

/* One poll in so many is timed exactly, since a program may poll every few nanoseconds of real work. */
#define TIMED_POLL 64
/* A loop that does more than this between two polls is at work. */
#define TIGHT_GAP MICROSECOND

/* Reports whether the thread has done little but poll since the last poll that was timed. It may have lost its CPU. */
static bool has_only_polled(void) {
    int64_t polls = (self.vain_polls - 1) % TIMED_POLL + 1, longest = (polls + 10) * 5 * MICROSECOND;
    return nanoseconds(CLOCK_MONOTONIC) - self.polled < longest ||
           (self.ran && nanoseconds(CLOCK_THREAD_CPUTIME_ID) - self.ran < longest);
}

static inline void change(enum activity activity, bool may_have_waited) {
    struct account *account = self.account;
    int64_t now = read_clock(), passed = now - atomic_load_explicit(&account->since, memory_order_relaxed);
    if (passed > 0) {
        account->spent[may_have_waited && has_only_polled() ? IN_MPI : account->activity] += passed;
        atomic_store_explicit(&account->since, now, memory_order_relaxed);
    }
    account->activity = activity;
}

static void enters(enum kind kind, enum activity activity) {
    if (!self.account && (!self.is_ignored || kind == MPI_START)) join(kind);
    if (!self.account) return;
    if (self.vain_polls % TIMED_POLL == 1) self.is_tight = nanoseconds(CLOCK_MONOTONIC) - self.polled < TIGHT_GAP;
    if ((kind == SLEEP || kind == YIELD) && !(self.vain_polls && has_only_polled())) activity = self.account->activity;
    change(activity, self.vain_polls && self.is_tight);
    if (kind == MPI_START) self.account->role = PRIMARY;
    if (kind == REGION && self.regions++ == 0) self.region_begun = self.account->since;
    self.account->barriers += kind == REGION || kind == BARRIER;
}

static void leaves(enum kind kind, enum activity activity, bool in_vain) {
    if (!self.account) return;
    bool has_waited = in_vain && self.account->activity == IN_MPI;
    change(activity, false);
    if (kind == REGION && --self.regions == 0) self.account->in_regions += self.account->since - self.region_begun;
    self.vain_polls = !has_waited ? 0 : kind == MPI_POLL ? self.vain_polls + 1 : 1;
    if (self.vain_polls % TIMED_POLL != 1) return;
    self.ran = self.vain_polls > 1 && self.is_tight ? nanoseconds(CLOCK_THREAD_CPUTIME_ID) : 0;
    self.polled = nanoseconds(CLOCK_MONOTONIC);
}

/* ---- The life of a thread, and of the process ---- */

static void end_thread(void *unused) {
    (void)unused;
    if (!self.account) return;
    change(AT_WORK, false);
    self.account->since = 0;
    self.account = NULL;
    self.is_ignored = true;
}

static void start_child(void) {
    memset(&self, 0, sizeof self);
    pthread_mutex_init(&joining, NULL);
    record = NULL;
    begun = nanoseconds(CLOCK_MONOTONIC);
}

__attribute__((constructor)) static void start_process(void) {
    static const struct listener listener = {enters, leaves, NULL};
    begun = nanoseconds(CLOCK_MONOTONIC);
    if (pthread_key_create(&has_account, end_thread) != 0) return;
    pthread_atfork(NULL, NULL, start_child);
    gorun_listen(&listener);
}

__attribute__((destructor)) static void end_process(void) {
    if (record) record->ended = nanoseconds(CLOCK_MONOTONIC);
}
