/* Runs gorun and collects its answer, in bounded time whatever gorun does. */
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "plugin.h"

/* gorun writes its answer here, and not to standard output, on which a library that the user preloads may print. */
#define ANSWER_DESCRIPTOR 3
/* The task's standard output. gorun never writes to it, and only tells libgorun.so which pipe to line-buffer. */
#define STDOUT_DESCRIPTOR 4
/* Twice what the kernel usually allows an environment. Only the pages that are written cost anything. */
#define MAX_ANSWER (4 << 20)
/* How long to wait for a killed child. It can be stuck in a file system, and must not hold up the task. */
#define REAP_MILLISECONDS 1000

static long long milliseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000LL + now.tv_nsec / 1000000;
}

static _Noreturn void become(char *const command[], char *const env[], int answer, int messages) {
    setpgid(0, 0);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    int output = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, STDOUT_DESCRIPTOR + 1);
    dup2(messages, STDERR_FILENO);
    int null = open("/dev/null", O_RDWR | O_CLOEXEC); /* the task's input and output are not gorun's */
    dup2(null, STDIN_FILENO);
    dup2(null, STDOUT_FILENO);
    dup2(answer, ANSWER_DESCRIPTOR);
    fcntl(ANSWER_DESCRIPTOR, F_SETFD, 0);
    dup2(output < 0 ? STDOUT_FILENO : output, STDOUT_DESCRIPTOR);
    execve(command[0], command, env);
    dprintf(STDERR_FILENO, "%s\n", strerror(errno));
    _exit(127);
}

/* Reads until the pipe ends or the answer is too long. It returns false if the deadline comes first. */
static bool collect(struct answer *answer, int pipe, long long deadline) {
    for (long long left; (left = deadline - milliseconds()) > 0;) {
        if (poll(&(struct pollfd){.fd = pipe, .events = POLLIN}, 1, (int)left) <= 0) continue;
        ssize_t count = read(pipe, answer->records + answer->size, MAX_ANSWER - answer->size);
        if (count <= 0) return true;
        answer->size += (size_t)count;
    }
    return false;
}

/* Ends the child and what it started, and returns its wait status. The task's program must not inherit a child. */
static int reap(pid_t child) {
    kill(-child, SIGKILL);
    int status = 0;
    long long deadline = milliseconds() + REAP_MILLISECONDS;
    while (waitpid(child, &status, WNOHANG) == 0 && milliseconds() < deadline) usleep(100);
    return status;
}

static void await(struct answer *answer, pid_t child, int pipe, int timeout_seconds) {
    setpgid(child, child); /* in case the child is killed before its own setpgid */
    bool ended = collect(answer, pipe, milliseconds() + 1000LL * timeout_seconds);
    int status = reap(child);
    const char *verdict = verdict_of(answer->records, answer->size);
    answer->verdict = verdict ? *verdict : 0;
    if (!ended) {
        snprintf(answer->failure, sizeof answer->failure, "gave no answer within %d s", timeout_seconds);
    } else if (WIFSIGNALED(status)) {
        snprintf(answer->failure, sizeof answer->failure, "died of signal %d", WTERMSIG(status));
    } else {
        snprintf(answer->failure, sizeof answer->failure, "ended with status %d and no answer", WEXITSTATUS(status));
    }
}

struct answer ask(char *const command[], char *const env[], int timeout_seconds) {
    struct answer answer = {.records = malloc(MAX_ANSWER), .messages = memfd_create("gorun", MFD_CLOEXEC)};
    int ends[2] = {-1, -1};
    bool ready = answer.records && answer.messages >= 0 && pipe2(ends, O_CLOEXEC) == 0;
    pid_t child = ready ? fork() : -1; /* posix_spawn would wait for an exec that hangs */
    if (child == 0) become(command, env, ends[1], answer.messages);
    if (child < 0) snprintf(answer.failure, sizeof answer.failure, "could not be started (%s)", strerror(errno));
    close(ends[1]);
    if (child > 0) await(&answer, child, ends[0], timeout_seconds);
    close(ends[0]);
    return answer;
}

void discard(struct answer *answer) {
    free(answer->records);
    close(answer->messages);
}
