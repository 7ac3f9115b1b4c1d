// checkpoint FILE SECONDS appends a line to FILE when it is ready, and for each signal that it gets. After the first
// that asks it to end, it takes SECONDS to write "saved", and exits.
#define _GNU_SOURCE
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

int main(int argc, char **argv) {
    int log = argc == 3 ? open(argv[1], O_WRONLY | O_CREAT | O_APPEND, 0666) : -1;
    if (log < 0) return 2;
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, NULL);
    dprintf(log, "ready\n");
    for (time_t done = 0; done == 0 || time(NULL) < done;) {
        int got = sigtimedwait(&all, NULL, &(struct timespec){.tv_nsec = 50 * 1000 * 1000});
        if (got > 0 && got != SIGCONT) dprintf(log, "signal %d\n", got);
        if (done == 0 && (got == SIGTERM || got == SIGINT)) done = time(NULL) + atoi(argv[2]);
    }
    dprintf(log, "saved\n");
    puts("saved");
    return 0;
}
