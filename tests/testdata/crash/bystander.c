/* Crashes in company, as the first argument says, and exits with a status of its own if it notices the reporter. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

static int *volatile nowhere;
static pthread_barrier_t ready;

static void store(void) { *nowhere = 1; }

/* Sees even a child that sends no signal, and so must have been stopped before there is one. */
static void *run_on(void *unused) {
    pthread_barrier_wait(&ready);
    while (waitpid(-1, NULL, WNOHANG | __WALL) < 0) usleep(100);
    _exit(7);
    return unused;
}

/* Blocks every signal, and so cannot be stopped. */
static void *watch_children(void *unused) {
    sigset_t signals;
    sigfillset(&signals);
    pthread_sigmask(SIG_BLOCK, &signals, NULL);
    pthread_barrier_wait(&ready);
    do {
        usleep(100);
        sigpending(&signals);
    } while (!sigismember(&signals, SIGCHLD) && waitpid(-1, NULL, WNOHANG) < 0);
    _exit(8);
    return unused;
}

static void start_threads(void) {
    pthread_t thread;
    pthread_barrier_init(&ready, NULL, 3);
    pthread_create(&thread, NULL, run_on, NULL);
    pthread_create(&thread, NULL, watch_children, NULL);
    pthread_barrier_wait(&ready);
}

static void use_up_resources(void) {
    struct rlimit space;
    getrlimit(RLIMIT_AS, &space);
    setrlimit(RLIMIT_AS, &(struct rlimit){100 << 20, space.rlim_max});
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){64, 64});
    while (open("/dev/null", O_RDONLY) >= 0) continue;
    clearenv();
}

/* Returns 0 if a child crashes, which runs this program anew if there is a path. */
static int test_death(const char *path) {
    if (fork() == 0) {
        if (path) execl(path, path, "alone", NULL);
        store();
    }
    int status;
    return !(wait(&status) > 0 && WIFSIGNALED(status) && WTERMSIG(status) == SIGSEGV);
}

int main(int argc, char **argv) {
    const char *how = argc > 1 ? argv[1] : "";
    if (!strcmp(how, "fork")) return test_death(NULL);
    if (!strcmp(how, "exec")) return test_death(argv[0]);
    if (!strcmp(how, "threads")) start_threads();
    if (!strcmp(how, "spent")) use_up_resources();
    store();
}
