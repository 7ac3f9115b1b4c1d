// What libpmix calls in the place of some functions of the C library and libevent: see redirect.c.

#include <stdbool.h>
#include <sys/socket.h>
#include <sys/uio.h>

// admit.c
enum bind_peer { BIND_UNKNOWN_PEER, BIND_OWN_USER, BIND_OTHER_USER };
enum bind_peer bind_peer_of(int connection);
int bind_accept_own_user(int listener, struct sockaddr *address, socklen_t *length);
ssize_t bind_receive_greeting(int connection, void *data, size_t size, int flags);
// bind_shut_connections shuts down every connection that libpmix holds. Only libpmix's thread may call it.
void bind_shut_connections(void);

// deaths.c
ssize_t bind_send_even_to_dead(int connection, const void *data, size_t size, int flags);
ssize_t bind_writev_even_to_dead(int connection, const struct iovec *parts, int count);
ssize_t bind_read_from_client(int connection, void *data, size_t size);
int bind_run_round(void *loop, int flags);
void bind_queue_work(void *event, int kind, short calls);

// These are the functions that the last two stand in for, or NULL if libpmix does not call them.
extern struct bind_libevent {
    int (*event_base_loop)(void *loop, int flags);
    void (*event_active)(void *event, int kind, short calls);
} bind_libevent;
