// Tells whose a connection is, decides who may connect to libpmix, and ends the connections.

#define _GNU_SOURCE
#include "clients.h"

#include <errno.h>
#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <netinet/in.h>
#include <stdatomic.h>
#include <string.h>
#include <unistd.h>

// owner_of returns the user who holds the TCP socket with these two ends, or -1.
static long owner_of(const struct sockaddr_in *near, const struct sockaddr_in *far) {
    struct {
        struct nlmsghdr header;
        struct inet_diag_req_v2 body;
    } request = {
        .header = {.nlmsg_len = sizeof request, .nlmsg_type = SOCK_DIAG_BY_FAMILY, .nlmsg_flags = NLM_F_REQUEST},
        .body = {.sdiag_family = AF_INET,
                 .sdiag_protocol = IPPROTO_TCP,
                 .idiag_states = ~0u,
                 .id = {.idiag_sport = near->sin_port,
                        .idiag_dport = far->sin_port,
                        .idiag_src = {near->sin_addr.s_addr},
                        .idiag_dst = {far->sin_addr.s_addr},
                        .idiag_cookie = {INET_DIAG_NOCOOKIE, INET_DIAG_NOCOOKIE}}},
    };
    struct {
        struct nlmsghdr header;
        struct inet_diag_msg body;
    } reply;
    int kernel = socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG);
    if (kernel < 0)
        return -1;
    bool answered = send(kernel, &request, sizeof request, 0) == sizeof request &&
                    recv(kernel, &reply, sizeof reply, MSG_DONTWAIT) == sizeof reply &&
                    reply.header.nlmsg_type == SOCK_DIAG_BY_FAMILY;
    close(kernel);
    // A socket that has been closed has no inode, and passes for root's.
    return answered && reply.body.idiag_inode != 0 ? (long)reply.body.idiag_uid : -1;
}

enum bind_peer bind_peer_of(int connection) {
    struct sockaddr_in ours = {0}, theirs = {0};
    socklen_t length = sizeof ours;
    if (getsockname(connection, (struct sockaddr *)&ours, &length) != 0 || ours.sin_family != AF_INET)
        return BIND_UNKNOWN_PEER;
    if (getpeername(connection, (struct sockaddr *)&theirs, &length) != 0)
        return BIND_OTHER_USER;
    if (owner_of(&theirs, &ours) == (long)geteuid())
        return BIND_OWN_USER;
    return owner_of(&ours, &theirs) >= 0 ? BIND_OTHER_USER : BIND_UNKNOWN_PEER;
}

// local_address is all zeros for a descriptor that is no socket.
static struct sockaddr_storage local_address(int descriptor) {
    struct sockaddr_storage address = {0};
    getsockname(descriptor, (struct sockaddr *)&address, &(socklen_t){sizeof address});
    return address;
}

// The accepted connections have the listener's address, and descriptors below descriptor_limit. The address is kept,
// since libpmix closes its listener if descriptors run out.
static int listening_socket;
static struct sockaddr_storage listening_address;
static atomic_int descriptor_limit;

// libpmix believes a client about which user it is, and serves nobody while a client stays silent. It also does not set
// close-on-exec, so one rank's connection would leak into the ranks that are forked later.
int bind_accept_own_user(int listener, struct sockaddr *address, socklen_t *length) {
    int connection = accept4(listener, address, length, SOCK_CLOEXEC);
    // Where the peer is unknown, only the job's secret namespace keeps other users out.
    if (connection >= 0 && bind_peer_of(connection) == BIND_OTHER_USER) {
        close(connection);
        errno = EAGAIN; // on most other errors, libpmix stops listening
        return -1;
    }
    if (descriptor_limit == 0) {
        listening_socket = listener;
        listening_address = local_address(listener);
    }
    if (connection >= descriptor_limit)
        descriptor_limit = connection + 1;
    return connection;
}

// A client's greeting holds its user and group ids, and libpmix refuses any but the server's. In a user namespace, as
// in a rootless container, the job's own user has other ids. So where the kernel vouches for the user, they are
// replaced. libpmix calls recv only for the two parts of a greeting, of which the second begins with the credential.
ssize_t bind_receive_greeting(int connection, void *data, size_t size, int flags) {
    const struct __attribute__((packed)) {
        char module[sizeof "native"];
        uint32_t length;
        struct __attribute__((packed)) {
            uid_t user;
            gid_t group;
        } ids;
    } own = {"native", htonl(sizeof own.ids), {geteuid(), getegid()}};
    ssize_t count = recv(connection, data, size, flags);
    if (count >= (ssize_t)sizeof own && memcmp(data, &own, sizeof own - sizeof own.ids) == 0 &&
        memcmp(data, &own, sizeof own) != 0 && bind_peer_of(connection) == BIND_OWN_USER)
        memcpy(data, &own, sizeof own);
    return count;
}

void bind_shut_connections(void) {
    for (int descriptor = 0; descriptor < descriptor_limit; descriptor++) {
        struct sockaddr_storage found = local_address(descriptor);
        if (descriptor != listening_socket && memcmp(&found, &listening_address, sizeof found) == 0)
            shutdown(descriptor, SHUT_RDWR);
    }
}
