/* libgorun-summary.so adds up how long each thread of a process works, waits in OpenMP and is inside MPI. The sums are
 * in memory that the rank's agent owns, so they outlast a process that is killed. internal/observe/summary/waits
 * mirrors these structs. Times are nanoseconds of CLOCK_MONOTONIC. */
#ifndef GORUN_SUMMARY_H
#define GORUN_SUMMARY_H

#include "../calls/calls.h"

/* A WORKER is a thread that an OpenMP runtime has started. The PRIMARY thread is the one that has started MPI. */
enum role { UNUSED, PRIMARY, WORKER, OTHER };

/* In a team whose threads sleep when they wait, so many tasks or critical sections cost about as much as a barrier. */
#define BARRIER_PARTS 16

/* A thread that ends leaves its account to the next one with its role. */
struct account {
    _Alignas(128) _Atomic int32_t role;
    int16_t activity, in_region;
    /* When the present activity began, or 0 if no thread has the account. */
    _Atomic int64_t since;
    /* By in_region, which is 1 during a parallel region that the thread has started, and by activity. */
    int64_t spent[2][ACTIVITIES];
    int64_t barrier_parts;
    /* The work that was done in short pieces between polls that found nothing, and so may have been a wait. */
    int64_t between_polls;
};

#define THREADS 1023
#define PROCESSES 64

struct record {
    _Atomic int64_t begun;
    int64_t ended;
    /* The CPU time of the primary thread, if it is the one that ends the process. */
    int64_t primary_ran;
    /* Not 0 if some threads or calls were not timed. */
    int64_t is_incomplete;
    struct account threads[THREADS];
};

/* The memory of one rank. */
struct records {
    /* A random number that tells this memory from any other. */
    int64_t mark;
    struct record processes[PROCESSES];
};

/* ---- records.c ---- */

/* When this process began. */
extern int64_t begun;

void start_records_anew(void);
/* Returns NULL if the process or the thread finds no room. */
struct account *open_account(enum role role, bool has_mpi);
/* `own` is the calling thread's account, or NULL. */
void close_record(const struct account *own);

#endif
