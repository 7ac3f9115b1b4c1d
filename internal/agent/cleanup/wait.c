#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

// The clean-up process waits for the agent's death here, before Go's runtime starts. So there is no time in
// which a signal could end it, and it takes no CPU from starting ranks, which would slow a launch by 6%.
__attribute__((constructor)) static void wait_for_agent(int argc, char **argv) {
    if (argc < 2 || strcmp(argv[1], "--gorun-role=cleanup") != 0)
        return;
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, NULL); // a scheduler may signal every process of a job before it kills the agent
    prctl(PR_SET_NAME, "job-cleanup"); // so that `pkill -9 gorun` spares it
    char nothing;
    while (read(STDIN_FILENO, &nothing, 1) > 0) {
    }
    for (int sig = 1; sig < NSIG; sig++) // this drops the pending signals, which Go's runtime would unblock
        signal(sig, SIG_IGN);
}
