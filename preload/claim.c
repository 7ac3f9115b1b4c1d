/* Two processes with the same places, such as a pool's workers, would pin their threads on top of each other. So only
 * the first may. It holds a name in the kernel's abstract socket namespace, which needs no file and ends with it. */
#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "preload.h"

/* Above the descriptors that programs choose by number. */
#define HIGH_DESCRIPTOR 200

bool claim_places(const struct mask *mask) {
    /* The plan's places are the rank's. Those that follow a mask are contested by all the job's ranks. */
    char cpu[16] = "";
    if (*value_of(environ, OWN PLACES)) {
        int first = 0;
        while (first < MAX_CPUS && !has_cpu(mask, first)) first++;
        format_number(cpu, first);
    }
    struct sockaddr_un name = {.sun_family = AF_UNIX};
    snprintf(name.sun_path + 1, sizeof name.sun_path - 1, "gorun/%.64s/%s/%.16s", value_of(environ, "GORUN_JOB_KEY"),
             *cpu ? "cpu" : "rank", *cpu ? cpu : value_of(environ, "GORUN_RANK_KEY"));

    long fd = KERNEL(SYS_socket, AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC);
    bool taken = KERNEL(SYS_bind, fd, (long)&name, sizeof name) == -EADDRINUSE;
    if (taken || KERNEL(SYS_fcntl, fd, F_DUPFD_CLOEXEC, HIGH_DESCRIPTOR) >= 0) KERNEL(SYS_close, fd);
    return !taken;
}

/* Nothing else tells a team that has left its places from a pool that never had any. internal/verify finds the name
 * among the process's mappings. */
void announce_team(void) {
    static pid_t announcer;
    if (announcer == getpid()) return;
    announcer = getpid();
    long fd = KERNEL(SYS_memfd_create, (long)"gorun-team", 1 /* MFD_CLOEXEC */);
    long page = KERNEL(SYS_mmap, 0, 1, PROT_NONE, MAP_PRIVATE, fd);
    KERNEL(SYS_madvise, page, 1, MADV_DONTFORK);
    KERNEL(SYS_close, fd);
}
