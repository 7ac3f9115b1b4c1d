/* libgorun-lend.so lets a rank that waits in MPI lend its cores to a neighbour. internal/lend forms the groups of
 * neighbours, and gives each rank two OpenMP threads on each of its places. One of the two is a "guest": a lender moves
 * a neighbour's guests to its own places, sleeps, and moves them back when its call of MPI returns. A team's size thus
 * never changes, and in a job where nobody waits, no thread moves. */
#ifndef GORUN_LEND_H
#define GORUN_LEND_H

#include "../calls/calls.h"

/* ---- group.c ---- */

/* Takes the rank's seat in its group. The other functions may be called only if this has succeeded. */
bool join_group(void);
/* For a worker of the rank's team. It becomes a guest unless it is alone on its place. */
void offer_thread(void);
/* For such a worker, before a region. It goes home if its lender has stopped polling, and works. */
void leave_busy_lender(void);

/* Tells the group until when this rank counts as waiting, and so has no use for more cores. */
void wait_until(int64_t time);
/* Tell the group when this rank's team has begun or ended a region, and when it has reached a barrier. */
void count_regions(int more);
void count_barrier(void);
/* Sees to it that the guests of a busy neighbour are on this rank's places. Returns false if none are. */
bool invite_guests(int64_t now);
void send_guests_home(void);

/* Sleeps for so many nanoseconds, or until a neighbour calls wake_group. */
void nap(int64_t longest);
void wake_group(void);

#endif
