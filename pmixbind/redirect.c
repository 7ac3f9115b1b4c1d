// Mends how libpmix treats its clients' sockets and help texts. It offers no hook there, so its own calls
// of five functions are redirected to this file. The rest of the program is not affected.

#define _GNU_SOURCE
#include "binding.h"

#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/uio.h>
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

// is_other_user reports whether a connection comes from another user. It is false where the kernel does not tell a
// socket's owner, and only the job's secret namespace then keeps other users out.
static bool is_other_user(int connection) {
    struct sockaddr_in ours = {0}, theirs = {0};
    socklen_t length = sizeof ours;
    if (getsockname(connection, (struct sockaddr *)&ours, &length) != 0 || ours.sin_family != AF_INET)
        return false;
    if (getpeername(connection, (struct sockaddr *)&theirs, &length) != 0)
        return true;
    return owner_of(&theirs, &ours) != (long)geteuid() && owner_of(&ours, &theirs) >= 0;
}

// libpmix believes a client about which user it is, and serves nobody while a client stays silent. It also does not set
// close-on-exec, so one rank's connection would leak into the ranks that are forked later.
static int accept_own_user(int listener, struct sockaddr *address, socklen_t *length) {
    int connection = accept4(listener, address, length, SOCK_CLOEXEC);
    if (connection < 0 || !is_other_user(connection))
        return connection;
    close(connection);
    errno = ECONNABORTED;
    return -1;
}

// libpmix 4.2 corrupts its heap when it cannot answer the greeting of a client that has just died. If it is told that
// the answer was sent, it learns of the death safely at its next read.
static ssize_t send_even_to_dead(int connection, const void *data, size_t size, int flags) {
    ssize_t sent = send(connection, data, size, flags);
    return sent < 0 && (errno == EPIPE || errno == ECONNRESET) ? (ssize_t)size : sent;
}

// The same goes for any later message, whose failure libpmix would also print.
static ssize_t writev_even_to_dead(int connection, const struct iovec *parts, int count) {
    ssize_t sent = writev(connection, parts, count);
    if (sent >= 0 || (errno != EPIPE && errno != ECONNRESET))
        return sent;
    for (sent = 0; count > 0; count--)
        sent += parts[count - 1].iov_len;
    return sent;
}

// Whether libpmix may still have work queued from an earlier read, and whether end_round is queued behind that work.
// Only libpmix's own thread reads from clients.
static bool round_has_work, round_is_ending;

static void end_round(pmix_status_t unused, void *nothing) { round_has_work = round_is_ending = false; }

// libpmix completes a fence a second time, in freed memory, if it learns of a client's death while the first completion
// is still queued. That happens when the ranks of a failed job die together. So a death is told only as the first news
// in a round of libpmix's event loop.
static ssize_t read_from_client(int connection, void *data, size_t size) {
    ssize_t count = read(connection, data, size);
    int error = errno;
    // A client holds back its next message until the previous one is acknowledged, and TCP would delay that by 40 ms.
    bool is_client = (count >= 0 || error == ECONNRESET) &&
                     setsockopt(connection, IPPROTO_TCP, TCP_QUICKACK, &(int){1}, sizeof(int)) == 0;
    if (is_client && count <= 0 && round_has_work) {
        if (!round_is_ending) {
            round_is_ending = true;
            bind_reply_status(end_round, PMIX_SUCCESS, NULL);
        }
        errno = EAGAIN;
        return -1;
    }
    if (is_client)
        round_has_work = true;
    errno = error;
    return count;
}

// libpmix drops repeated help texts, but only within a node, and reports how many it dropped too late for a short job.
// So it is told that no text is a repeat, and the host drops the repeats.
static pmix_status_t find_no_duplicate(const char *file, const char *topic) { return PMIX_ERR_NOT_FOUND; }

// dynamic_value returns an entry of a library's dynamic section, or 0.
static ElfW(Addr) dynamic_value(const struct link_map *library, ElfW(Sxword) tag) {
    for (const ElfW(Dyn) *entry = library->l_ld; entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == tag)
            return entry->d_un.d_ptr;
    return 0;
}

// dynamic_table is dynamic_value for an address, which the loader relocates on most architectures.
static const void *dynamic_table(const struct link_map *library, ElfW(Sxword) tag) {
    ElfW(Addr) address = dynamic_value(library, tag);
    return (const void *)(address < library->l_addr ? address + library->l_addr : address);
}

// redirect overwrites the slots of the library's global offset table that hold a function's address.
// It reports whether there was one.
static bool redirect(const struct link_map *library, const char *function, void *replacement) {
    bool done = false;
    const ElfW(Sym) *symbols = dynamic_table(library, DT_SYMTAB);
    const char *names = dynamic_table(library, DT_STRTAB);
    const ElfW(Sxword) tables[][2] = {{DT_JMPREL, DT_PLTRELSZ}, {DT_RELA, DT_RELASZ}};
    for (size_t t = 0; t < 2; t++) {
        const ElfW(Rela) *relocations = dynamic_table(library, tables[t][0]);
        for (size_t i = 0; i < dynamic_value(library, tables[t][1]) / sizeof *relocations; i++) {
            if (strcmp(names + symbols[ELF64_R_SYM(relocations[i].r_info)].st_name, function) != 0)
                continue;
            ElfW(Addr) slot = library->l_addr + relocations[i].r_offset;
            if (mprotect((void *)(slot - slot % getpagesize()), 1, PROT_READ | PROT_WRITE) != 0)
                return false;
            *(void **)slot = replacement;
            done = true;
        }
    }
    return done;
}

bool bind_redirect_calls(void *handle) {
    struct link_map *library;
    dlinfo(handle, RTLD_DI_LINKMAP, &library);
    redirect(library, "send", send_even_to_dead);
    redirect(library, "writev", writev_even_to_dead);
    redirect(library, "read", read_from_client);
    redirect(library, "pmix_help_check_dups", find_no_duplicate);
    return redirect(library, "accept", accept_own_user);
}
