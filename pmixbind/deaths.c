// Lets libpmix learn of a client's death only in the way that it survives: from a read, while no work is queued.
//
// libpmix's thread works in rounds. In each, it polls its sockets, reads those that are ready, and does the work that
// this has queued.

#include "binding.h"
#include "clients.h"

#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <unistd.h>

struct bind_libevent bind_libevent;

static _Thread_local struct {
    bool has_work, has_read;
} this_round;

// This is posted after the next round in which no client is heard.
static _Thread_local sem_t *awaited_silence;

// libpmix 4.2 corrupts its heap when it cannot answer the greeting of a client that has just died. If it is told that
// the answer was sent, it learns of the death safely at its next read.
ssize_t bind_send_even_to_dead(int connection, const void *data, size_t size, int flags) {
    ssize_t sent = send(connection, data, size, flags);
    return sent < 0 && (errno == EPIPE || errno == ECONNRESET) ? (ssize_t)size : sent;
}

// The same goes for any later message, whose failure libpmix would also print.
ssize_t bind_writev_even_to_dead(int connection, const struct iovec *parts, int count) {
    ssize_t sent = writev(connection, parts, count);
    if (sent >= 0 || (errno != EPIPE && errno != ECONNRESET))
        return sent;
    for (sent = 0; count > 0; count--)
        sent += parts[count - 1].iov_len;
    return sent;
}

// libpmix completes a fence a second time, in freed memory, if it learns of a death while the first completion is still
// queued. That happens when the ranks of a failed job die together, so such a death waits for the next round.
ssize_t bind_read_from_client(int connection, void *data, size_t size) {
    ssize_t count = read(connection, data, size);
    int error = errno;
    // A client holds back its next message until the previous one is acknowledged, and TCP would delay that by 40 ms.
    bool is_client = (count >= 0 || error == ECONNRESET) &&
                     setsockopt(connection, IPPROTO_TCP, TCP_QUICKACK, &(int){1}, sizeof(int)) == 0;
    this_round.has_read |= is_client;
    if (is_client && count <= 0 && this_round.has_work) {
        errno = EAGAIN;
        return -1;
    }
    errno = error;
    return count;
}

void bind_queue_work(void *event, int kind, short calls) {
    this_round.has_work = true;
    bind_libevent.event_active(event, kind, calls);
}

int bind_run_round(void *loop, int flags) {
    enum { EVLOOP_NONBLOCK = 2 };
    sem_t *silence = awaited_silence;
    this_round.has_work = this_round.has_read = false;
    int result = bind_libevent.event_base_loop(loop, silence == NULL ? flags : flags | EVLOOP_NONBLOCK);
    if (silence != NULL && !this_round.has_read) {
        awaited_silence = NULL;
        sem_post(silence);
    }
    return result;
}

static void hang_up(pmix_status_t unused, void *silence) {
    bind_shut_connections();
    awaited_silence = silence;
}

void bind_drop_clients(void) {
    if (bind_libevent.event_base_loop == NULL)
        return;
    sem_t silence;
    sem_init(&silence, 0, 0);
    bind_reply_status(hang_up, PMIX_SUCCESS, &silence);
    bind_await(&silence);
    sem_destroy(&silence);
}
