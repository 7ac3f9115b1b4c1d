/* Finds a record for this process, and an account in it for each thread. */
#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <sys/mman.h>

#include "summary.h"

int64_t begun;
static struct record *record;
static pthread_mutex_t lock;

void start_records_anew(void) {
    pthread_mutex_init(&lock, NULL);
    record = NULL;
    begun = nanoseconds(CLOCK_MONOTONIC);
}

/* The path leads to a descriptor of the agent's. On another host it could lead to anything, hence the check. */
static struct record *map_records(void) {
    const char *path = getenv("GORUN_WAITS_FILE");
    char name[32] = "";
    if (!path || readlink(path, name, sizeof name - 1) < 0 || !starts_with(name, "/memfd:gorun-waits")) return NULL;
    long fd = KERNEL(SYS_openat, AT_FDCWD, (long)path, O_RDWR | O_CLOEXEC);
    void *records = mmap(NULL, PROCESSES * sizeof(struct record), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    KERNEL(SYS_close, fd);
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
    for (struct account *account = record->threads; account < record->threads + THREADS; account++) {
        if (account->role != UNUSED && (account->role != (int32_t)role || account->since)) continue;
        account->activity = role == WORKER ? IN_OPENMP : AT_WORK;
        account->since = nanoseconds(CLOCK_MONOTONIC);
        account->role = role;
        return account;
    }
    record->is_incomplete = true;
    return NULL;
}

struct account *open_account(enum role role, bool has_mpi) {
    int saved = errno;
    pthread_mutex_lock(&lock);
    if (!record) record = take_record(has_mpi);
    struct account *account = record ? take_account(role) : NULL;
    pthread_mutex_unlock(&lock);
    errno = saved;
    return account;
}

void close_record(const struct account *own) {
    if (!record) return;
    record->ended = nanoseconds(CLOCK_MONOTONIC);
    if (!own || own->role != PRIMARY) return;
    record->is_incomplete |= gorun_has_missed_calls();
    record->primary_ran = nanoseconds(CLOCK_THREAD_CPUTIME_ID);
}
