/* Two processes with the same places, such as a pool's workers, would pin their threads on top of each other. So only
 * the first process may pin. Its claim is a name in the kernel's abstract socket namespace, which needs no file and is
 * released when the process ends. */
#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "preload.h"

static long claim = -1;
static struct sockaddr_un claimed;

bool claim_places(void) {
    /* A script may give several ranks the same mask. So the name is made of the job and the first CPU of the places,
     * and all the job's processes on the node contend for it, whatever their rank. */
    const char *places = value_of(environ, PLACES);
    struct sockaddr_un name = {.sun_family = AF_UNIX};
    snprintf(name.sun_path + 1, sizeof name.sun_path - 1, "gorun/%.64s/%d", value_of(environ, JOB_KEY),
             atoi(places + strspn(places, "{")));

    long fd = KERNEL(SYS_socket, AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC);
    bool taken = KERNEL(SYS_bind, fd, (long)&name, sizeof name) == -EADDRINUSE;
    claim = taken ? -1 : KERNEL(SYS_fcntl, fd, F_DUPFD_CLOEXEC, HIGH_DESCRIPTOR);
    if (taken || claim >= 0) KERNEL(SYS_close, fd);
    claimed = name;
    return !taken;
}

/* valgrind's --track-fds would report the descriptor as the program's leak. The program may have reused its number. */
__attribute__((destructor)) static void release_claim(void) {
    struct sockaddr_un name = {0};
    if (claim < 0 || KERNEL(SYS_getsockname, claim, (long)&name, (long)&(socklen_t){sizeof name}) != 0) return;
    if (memcmp(&name, &claimed, sizeof name) == 0) KERNEL(SYS_close, claim);
}

/* The child of a fork pins nothing, and must not keep the places from others once its parent has ended. */
__attribute__((constructor)) static void keep_claim_from_children(void) { pthread_atfork(NULL, NULL, release_claim); }

static pid_t announcer;
static long page;

/* Maps a page named "gorun-team", which --verify looks for among the process's mappings. It has no other way to tell an
 * OpenMP team that has left its places from a thread pool that never had any. */
void announce_team(void) {
    if (announcer == getpid()) return;
    announcer = getpid();
    long fd = KERNEL(SYS_memfd_create, (long)"gorun-team", 1 /* MFD_CLOEXEC */);
    page = KERNEL(SYS_mmap, 0, 1, PROT_NONE, MAP_PRIVATE, fd);
    KERNEL(SYS_madvise, page, 1, MADV_DONTFORK);
    KERNEL(SYS_close, fd);
}

void retract_team(void) {
    if (announcer == getpid()) KERNEL(SYS_munmap, page, 1);
    announcer = 0;
}
