/* Decides when a rank is waiting, and for how long it sleeps. */
#include <errno.h>
#include <sys/param.h>

#include "lend.h"

/* A shorter wait would not repay moving the guests there and back. */
#define PATIENCE (100 * MICROSECOND)
/* A nap lasts for this part of the wait so far, which bounds how late the rank can notice a message. */
#define NAP_PART 2
#define LONGEST_NAP (2 * MILLISECOND)

static bool has_joined;

/* Only the thread that has started MPI lends, since others may well wait while the rank works. */
PER_THREAD bool is_primary, is_offered;
PER_THREAD int open_regions;

/* A wait is a series of rounds in which MPI has nothing to do. It may span the calls of a loop that polls. */
static struct {
    int64_t begun, last_round, woken;
    /* A longer time between two rounds means that MPI or the program has done some work. */
    int64_t longest_gap;
    /* When the last call of a loop that polls returned, or 0. */
    int64_t polled;
} wait;

/* Whether this thread has told the group that it waits. Any thread of the team may, since its rank then has no use for
 * more cores, and a lender may be what it is waiting for. */
PER_THREAD bool is_announced;

static void announce_wait(int64_t now) {
    wait_until(now + PATIENCE);
    if (!is_announced) wake_group();
    is_announced = true;
}

static void announce_return(void) {
    if (is_announced) wait_until(0);
    is_announced = false;
    wake_group(); /* the call may have sent what a lender is waiting for */
}

/* The gap is 2 microseconds on a usual machine, and longer on one that is slow to read its clock. */
static void choose_longest_gap(void) {
    int64_t quickest = MILLISECOND;
    for (int i = 0; i < 8; i++) {
        int64_t before = nanoseconds(CLOCK_MONOTONIC), taken = nanoseconds(CLOCK_MONOTONIC) - before;
        quickest = MIN(quickest, taken);
    }
    wait.longest_gap = MAX(2 * MICROSECOND, 50 * quickest);
}

static void end_wait(void) {
    send_guests_home();
    wait.last_round = wait.woken = wait.polled = 0;
    announce_return();
}

/* Returns false if the thread should yield: within a region, another thread of its team may be waiting for the core. */
static bool count_round(void) {
    int64_t now = nanoseconds(CLOCK_MONOTONIC);
    /* After a nap the caches are cold, and MPI gets a few rounds to look at everything that it polls. */
    int64_t waking = 4 * wait.longest_gap;
    if (now - wait.last_round > (wait.last_round - wait.woken < waking ? waking : wait.longest_gap)) {
        send_guests_home();
        wait.begun = now;
    }
    wait.last_round = now;
    int64_t waited = now - wait.begun;
    if (waited < wait.longest_gap) return true;

    announce_wait(now);
    if (waited < PATIENCE || now - wait.woken < waking) return true;
    if (!invite_guests(now)) return open_regions == 0;
    wait_until(INT64_MAX);
    nap(MIN(waited / NAP_PART, LONGEST_NAP));
    wait.last_round = wait.woken = nanoseconds(CLOCK_MONOTONIC);
    wait_until(wait.woken + PATIENCE);
    return true;
}

/* A program may do real work in tiny pieces between its polls, and a nap would hold that up. So a wait goes on only in
 * a loop that is about as quick as an empty one. Waking up, and any interrupt, make single rounds slower. */
static void judge_loop(void) {
    static int slow_rounds;
    bool is_slow = nanoseconds(CLOCK_MONOTONIC) - wait.polled > wait.longest_gap / 8;
    slow_rounds = is_slow ? MIN(slow_rounds + 1, 8) : MAX(slow_rounds - 1, 0);
    if (slow_rounds > 4) wait.last_round = wait.woken = 0;
}

static bool idles(enum kind kind) {
    if (has_joined && is_offered) announce_wait(nanoseconds(CLOCK_MONOTONIC));
    if (!is_primary) return false;
    if (kind != SLEEP) return count_round();
    int64_t now = nanoseconds(CLOCK_MONOTONIC);
    wait_until(now + LONGEST_NAP);
    is_announced = true;
    return invite_guests(now);
}

static void enters(enum kind kind, enum activity activity) {
    (void)activity;
    open_regions += kind == REGION;
    if (!has_joined) return;
    if (!is_primary) {
        if (kind == BODY && !is_offered) offer_thread();
        if (kind == BODY) is_offered = true, leave_busy_lender();
    } else if (kind == REGION || kind == BARRIER) {
        send_guests_home(); /* if the rank has given up polling */
        count_barrier();
        if (kind == REGION) count_regions(1);
    } else if (kind == SLEEP) {
        idles(SLEEP);
    } else if (kind == MPI_POLL && wait.polled) {
        judge_loop();
    }
}

static void leaves(enum kind kind, enum activity activity, bool in_vain) {
    (void)activity;
    open_regions -= kind == REGION;
    if (kind == MPI_START && !has_joined) {
        int saved = errno;
        choose_longest_gap();
        is_primary = has_joined = join_group();
        errno = saved;
    }
    if (is_primary && kind == REGION) count_regions(-1);
    if (!has_joined || kind >= REGION) return;
    if (!is_primary) {
        if (!in_vain) announce_return();
    } else if (kind == SLEEP) {
        send_guests_home();
    } else if (in_vain) {
        count_round();
        wait.polled = nanoseconds(CLOCK_MONOTONIC);
    } else {
        end_wait();
    }
}

static void start_child(void) { is_primary = has_joined = false; }

__attribute__((constructor)) static void start_process(void) {
    static const struct listener listener = {enters, leaves, idles};
    pthread_atfork(NULL, NULL, start_child);
    gorun_listen(&listener);
}
