/* Charges each thread's time to its activities. */
#include <stdatomic.h>

#include "summary.h"

static pthread_key_t has_account;

PER_THREAD struct {
    struct account *account;
    /* Whether the thread has been refused an account. */
    bool is_ignored;
    bool is_coarse;
    int64_t readings;
    int open_regions;
} self;

/* The exact clock takes some 20 ns. A thread that has spent more than half a percent of its time on that changes for
 * good to the time of the kernel's last tick, which amounts to sampling its activity at each tick. */
static inline int64_t read_clock(void) {
    if (self.is_coarse) return nanoseconds(CLOCK_MONOTONIC_COARSE);
    int64_t now = nanoseconds(CLOCK_MONOTONIC);
    self.is_coarse = ++self.readings > 20000 + (now - begun) / (4 * MICROSECOND);
    return now;
}

/* Charges the time since the last call to the account's present activity, and returns it. */
static inline int64_t charge(struct account *account) {
    int64_t now = read_clock(), passed = now - atomic_load_explicit(&account->since, memory_order_relaxed);
    if (passed <= 0) return 0;
    account->spent[account->in_region][account->activity] += passed;
    atomic_store_explicit(&account->since, now, memory_order_relaxed);
    return passed;
}

/* ---- Loops that poll ---- */

/* One poll in so many is timed exactly, since a program may poll every few nanoseconds of real work. */
#define TIMED_POLL 64
/* A loop that does more than this between two polls is at work, though up to SHORT_GAP that is in doubt. */
#define TIGHT_GAP MICROSECOND
#define SHORT_GAP (100 * MICROSECOND)

PER_THREAD struct {
    /* How many polls in a row have found nothing. */
    unsigned vain_polls;
    /* When the last of them that was timed returned, and how soon the next call followed. */
    int64_t polled, gap;
    /* The thread's CPU time at `polled`, or 0 near the start of a loop, where reading it would cost too much. */
    int64_t ran;
    /* The time since the last poll that was a wait, if another poll follows. */
    int64_t paused;
} loop;

/* Reports whether the thread has spent at most so long on each poll since the one that was timed. It may have lost its
 * CPU meanwhile. */
static bool has_polled_every(int64_t period) {
    int64_t longest = ((loop.vain_polls - 1) % TIMED_POLL + 1) * period + 50 * MICROSECOND;
    return nanoseconds(CLOCK_MONOTONIC) - loop.polled < longest ||
           (loop.ran && nanoseconds(CLOCK_THREAD_CPUTIME_ID) - loop.ran < longest);
}

/* Decides what the time that has passed since a vain poll was, now that a call of this kind follows. */
static void end_gap(struct account *account, enum kind kind, int64_t passed) {
    if (loop.vain_polls % TIMED_POLL == 1) loop.gap = nanoseconds(CLOCK_MONOTONIC) - loop.polled;
    if (passed && loop.gap < TIGHT_GAP && has_polled_every(5 * MICROSECOND)) {
        loop.paused += passed;
    } else if (passed && loop.gap < SHORT_GAP && has_polled_every(SHORT_GAP)) {
        account->between_polls += passed;
    }
    if (is_pause(kind)) {
        if (!has_polled_every(5 * MICROSECOND)) loop.vain_polls = loop.paused = 0;
        return;
    }
    if (kind == MPI_POLL) {
        account->spent[account->in_region][AT_WORK] -= loop.paused;
        account->spent[account->in_region][IN_MPI] += loop.paused;
    }
    loop.paused = 0;
}

static void begin_gap(enum kind kind, int64_t passed) {
    if (is_pause(kind) && !loop.vain_polls) return;
    if (is_pause(kind)) loop.paused += passed, loop.vain_polls = 0;
    if (++loop.vain_polls % TIMED_POLL != 1) return;
    loop.ran = loop.vain_polls > 1 && loop.gap < TIGHT_GAP ? nanoseconds(CLOCK_THREAD_CPUTIME_ID) : 0;
    loop.polled = nanoseconds(CLOCK_MONOTONIC);
}

/* ---- The listener ---- */

__attribute__((noinline)) static void join(enum kind kind) {
    self.account = open_account(kind == BODY ? WORKER : OTHER, kind == MPI_START);
    self.is_ignored = !self.account;
    pthread_setspecific(has_account, self.account);
}

static void enters(enum kind kind, enum activity activity) {
    if (!self.account && (!self.is_ignored || kind == MPI_START)) join(kind);
    struct account *account = self.account;
    if (!account) return;
    if (account->activity >= IN_MPI) account->activity = AT_WORK; /* an exception has left that call, at some time */
    int64_t passed = charge(account);
    if (loop.vain_polls) end_gap(account, kind, passed);
    account->activity = activity;
    if (kind == MPI_START) account->role = PRIMARY;
    if (kind == REGION) account->in_region = ++self.open_regions > 0;
    account->barrier_parts += kind == REGION || kind == BARRIER ? BARRIER_PARTS : kind == RUNTIME;
}

static void leaves(enum kind kind, enum activity activity, bool in_vain) {
    struct account *account = self.account;
    if (!account) return;
    int64_t passed = charge(account);
    account->activity = activity;
    if (kind == REGION) account->in_region = --self.open_regions > 0;
    if (in_vain) {
        begin_gap(kind, passed);
    } else {
        loop.vain_polls = 0;
    }
}

/* ---- The life of a thread, and of the process ---- */

static void end_thread(void *account) {
    if (account != self.account) return; /* the thread is a forked child's */
    charge(account);
    self.account->since = 0;
    self.account = NULL;
    self.is_ignored = true;
}

static void start_child(void) {
    memset(&self, 0, sizeof self);
    memset(&loop, 0, sizeof loop);
    start_records_anew();
}

__attribute__((constructor)) static void start_process(void) {
    static const struct listener listener = {enters, leaves, NULL};
    if (pthread_key_create(&has_account, end_thread) != 0) return;
    start_records_anew();
    pthread_atfork(NULL, NULL, start_child);
    gorun_listen(&listener);
}

__attribute__((destructor)) static void end_process(void) { close_record(self.account); }
