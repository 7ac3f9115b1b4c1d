/* Holds a rank before main while a parallel debugger attaches. The agent chooses which process of the rank to hold,
 * and lets a process go by sending it a byte. internal/observe/debugger is the other end. */
#include <errno.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "preload.h"

void wait_for_debugger(void) {
    const char *gate = value_of(environ, "GORUN_DEBUGGER_GATE");
    struct sockaddr_un name = {.sun_family = AF_UNIX};
    size_t length = strlen(gate);
    if (length == 0 || length >= sizeof name.sun_path) return;
    memcpy(name.sun_path + 1, gate, length); /* an abstract name, which containers with the host's network see too */

    /* Yama lets only ancestors trace a process, and the debugger's daemon is none. Other users remain shut out. */
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY, 0, 0, 0);

    long fd = KERNEL(SYS_socket, AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC), result;
    do result = KERNEL(SYS_connect, fd, (long)&name, offsetof(struct sockaddr_un, sun_path) + 1 + length);
    while (result == -EINTR);
    if (result == 0) {
        char permission;
        do result = KERNEL(SYS_read, fd, (long)&permission, 1);
        while (result == -EINTR);
        if (result != 1) raise(SIGKILL); /* the job has ended, and the program must not start */
    }
    KERNEL(SYS_close, fd);
}
