/* The memory that a group's ranks share, and the moving of guests. */
#include <fcntl.h>
#include <linux/futex.h>
#include <stdatomic.h>
#include <sys/mman.h>

#include "lend.h"

/* At least the size of a group in internal/lend. */
#define SEATS 4
/* A rank's further places are not lent. */
#define MAX_PLACES 256
/* Two cache lines, since processors fetch them in pairs. */
#define APART _Alignas(128)

struct seat {
    APART _Atomic pid_t pid;
    /* A thread's id means nothing in another PID namespace. */
    ino_t pid_namespace;
    /* The ids of the rank's guests, by their places, with 0 for a place that has none. */
    _Atomic pid_t guests[MAX_PLACES];
    atomic_int guest_count;
    APART _Atomic int64_t waits_until;
    APART _Atomic int64_t barriers;
    atomic_int open_regions;
    /* The number, from 1, of the seat that has the guests, or 0 if they are at home. */
    APART atomic_int lender;
};

static struct group {
    /* A futex, which is 1 while a lender may be asleep. */
    atomic_int has_sleepers;
    struct seat seats[SEATS];
} *group;

static struct seat *own, *borrower;

static struct place {
    struct mask cpus;
    /* How many of this rank's own threads are there. */
    atomic_int threads;
    /* The borrower's thread that is there now, or 0, and the mask that it had before. */
    pid_t visitor;
    struct mask visitors_home;
} *places;
static int place_count;

/* Holds the place of each worker that has been offered. */
static pthread_key_t has_place;

static void withdraw_thread(void *its_place) {
    struct place *place = its_place;
    pid_t tid = KERNEL(SYS_gettid);
    place->threads--;
    own->guest_count -= atomic_compare_exchange_strong(&own->guests[place - places], &tid, 0);
}

void offer_thread(void) {
    struct mask mask;
    read_mask(0, &mask);
    for (int i = 0; i < place_count; i++) {
        if (!same_mask(&mask, &places[i].cpus) || pthread_setspecific(has_place, &places[i]) != 0) continue;
        if (places[i].threads++ == 0) continue;
        own->guest_count += atomic_compare_exchange_strong(&own->guests[i], &(pid_t){0}, KERNEL(SYS_gettid));
    }
}

void leave_busy_lender(void) {
    int lender = own->lender;
    if (!lender || group->seats[(lender - 1) % SEATS].waits_until > nanoseconds(CLOCK_MONOTONIC)) return;
    const struct place *place = pthread_getspecific(has_place);
    if (place && own->guests[place - places] == KERNEL(SYS_gettid)) set_mask(0, &place->cpus);
}

/* Reads a list such as 0,12:1,13. */
static bool read_places(const char *list) {
    places = calloc(MAX_PLACES, sizeof *places);
    for (; places && *list && place_count < MAX_PLACES; list += strcspn(list, ":"), list += *list == ':') {
        parse_mask(&places[place_count++].cpus, list);
    }
    if (places) places[0].threads = 1; /* the primary thread */
    return place_count > 0;
}

static struct group *map_group(const char *path) {
    int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600);
    if (fd < 0) return NULL;
    bool has_room = posix_fallocate(fd, 0, sizeof *group) == 0; /* or a full disk would raise SIGBUS */
    void *memory = has_room ? mmap(NULL, sizeof *group, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0) : MAP_FAILED;
    close(fd);
    return memory == MAP_FAILED ? NULL : memory;
}

bool join_group(void) {
    const char *path = getenv("GORUN_LEND_FILE"), *seat = getenv("GORUN_LEND_SEAT");
    const char *list = getenv("GORUN_LEND_PLACES");
    struct stat namespace;
    if (!path || !seat || !list || !stat_at(AT_FDCWD, "/proc/self/ns/pid", &namespace)) return false;
    if (!read_places(list) || !(group = map_group(path)) || pthread_key_create(&has_place, withdraw_thread) != 0) {
        return false;
    }
    own = &group->seats[(unsigned)atoi(seat) % SEATS];
    /* The seat is its first MPI program's for as long as that runs, and not that of a program which it starts. */
    pid_t holder = own->pid;
    if ((holder && kill(holder, 0) == 0) || !atomic_compare_exchange_strong(&own->pid, &holder, getpid())) return false;
    own->pid_namespace = namespace.st_ino;
    own->guest_count = own->open_regions = 0;
    for (int i = 0; i < place_count; i++) own->guests[i] = 0;
    return true;
}

void wait_until(int64_t time) { atomic_store_explicit(&own->waits_until, time, memory_order_relaxed); }

void count_regions(int more) { own->open_regions += more; }

void count_barrier(void) { atomic_store_explicit(&own->barriers, own->barriers + 1, memory_order_relaxed); }

/* Threads that meet more often than this lose more by waking each other across cores than a second core gains them. */
#define SHORTEST_STRIDE (100 * MICROSECOND)

static bool takes_long_strides(const struct seat *seat, int64_t now) {
    static struct look {
        int64_t at, barriers;
        bool were_long;
    } looks[SEATS];
    struct look *last = &looks[seat - group->seats];
    if (now - last->at >= 4 * SHORTEST_STRIDE) {
        int64_t barriers = seat->barriers;
        *last = (struct look){now, barriers, (barriers - last->barriers) * SHORTEST_STRIDE <= now - last->at};
    }
    return last->were_long;
}

static bool is_busy(const struct seat *seat, int64_t now) {
    return seat->open_regions > 0 && seat->guest_count > 0 && seat->waits_until < now &&
           seat->pid_namespace == own->pid_namespace;
}

/* A team may gain threads while this rank waits, so this is repeated before each nap. Returns false if no guest has
 * come, as when the kernel does not let this process move another's threads. */
static bool fetch_guests(void) {
    bool has_visitors = false;
    for (int i = 0; i < place_count; i++) {
        pid_t tid = borrower->guests[i];
        /* If the borrower has been killed, the id may have gone to another process. */
        if (tid && tid != places[i].visitor && KERNEL(SYS_tgkill, borrower->pid, tid, 0) == 0) {
            read_mask(tid, &places[i].visitors_home);
            places[i].visitor = set_mask(tid, &places[i].cpus) ? tid : 0;
        }
        has_visitors |= places[i].visitor != 0;
    }
    return has_visitors;
}

/* Returns a busy neighbour whose guests are now this rank's to move, or NULL. */
static struct seat *claim_borrower(int64_t now) {
    for (int i = 1; i < SEATS; i++) {
        struct seat *seat = &group->seats[(own - group->seats + i) % SEATS];
        bool wants_cores = is_busy(seat, now) && takes_long_strides(seat, now);
        if (!wants_cores || seat->lender) continue;
        if (atomic_compare_exchange_strong(&seat->lender, &(int){0}, own - group->seats + 1)) return seat;
    }
    return NULL;
}

bool invite_guests(int64_t now) {
    if (borrower && !takes_long_strides(borrower, now)) send_guests_home();
    /* The guests of a borrower that is no longer busy stay until their places are needed. */
    if (!borrower || !is_busy(borrower, now)) {
        struct seat *next_borrower = claim_borrower(now);
        if (!next_borrower) return false;
        send_guests_home();
        borrower = next_borrower;
    }
    return fetch_guests();
}

void send_guests_home(void) {
    if (!borrower) return;
    for (struct place *place = places; place < places + place_count; place++) {
        /* If the program has moved the thread meanwhile, it stays where it is. */
        if (place->visitor && runs_on(place->visitor, &place->cpus)) set_mask(place->visitor, &place->visitors_home);
        place->visitor = 0;
    }
    borrower->lender = 0;
    borrower = NULL;
}

void nap(int64_t longest) {
    group->has_sleepers = 1;
    KERNEL(SYS_futex, (long)&group->has_sleepers, FUTEX_WAIT, 1, (long)&(struct timespec){.tv_nsec = longest});
}

void wake_group(void) {
    if (group->has_sleepers && atomic_exchange(&group->has_sleepers, 0)) {
        KERNEL(SYS_futex, (long)&group->has_sleepers, FUTEX_WAKE, SEATS);
    }
}
