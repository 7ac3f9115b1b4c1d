/* Finds a record for this process, and an account in it for each thread. */
#include <errno.h>
#include <stdatomic.h>
#include <sys/shm.h>

#include "summary.h"

int64_t begun;
static struct record *record;
static pthread_mutex_t lock;

void start_records_anew(void) {
    pthread_mutex_init(&lock, NULL);
    record = NULL;
    begun = nanoseconds(CLOCK_MONOTONIC);
}

/* The variable is "ID:MARK". On another host, or in another IPC namespace, the id could be anything's. */
static struct records *map_records(void) {
    char *rest = getenv("GORUN_WAITS");
    struct records *records = rest ? shmat(strtol(rest, &rest, 10), NULL, 0) : (void *)-1;
    if (records == (void *)-1) return NULL;
    if (*rest == ':' && records->mark == strtoll(rest + 1, NULL, 10)) return records;
    shmdt(records);
    return NULL;
}

/* Half of the records are kept for MPI programs, which a script may start after many others. */
static struct record *take_record(bool has_mpi) {
    struct records *records = map_records();
    for (int i = 0; records && i < (has_mpi ? PROCESSES : PROCESSES / 2); i++) {
        struct record *next_record = &records->processes[i];
        if (atomic_compare_exchange_strong(&next_record->begun, &(int64_t){0}, begun)) return next_record;
    }
    if (records) shmdt(records);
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
