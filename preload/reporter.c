/* A rank of a direct launch has no agent, and Slurm kills what is left of a step once its tasks have gone. So a process
 * that has crashed runs a copy of gorun, the reporter, before it dies.
 *
 * Whatever calls exec sends SIGCHLD when it ends, and can be waited for. So the reporter is the child of a go-between,
 * which does neither. Both share the crashed process's memory, which may be too large to fork. */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "preload.h"

#ifndef SYS_close_range
#define SYS_close_range 436
#endif

#define REPORTER "GORUN_CRASH_REPORTER"
#define STACK (32 << 10)

/* All that the reporter gets of the rank's environment. In particular, it must load no tool from LD_PRELOAD. */
static const char *const passed[] = {REPORTER, "GORUN_CRASH_NAME", "GORUN_CRASH_KEY", "PATH", "LD_LIBRARY_PATH"};
static char *env[COUNT(passed) + 1];

static void (*writer)(int fd);
static long faults_at_start;

/* Every process causes page faults, and the kernel adds them to those of the parent that waits for it. */
static long faults_of_children(void) {
    struct rusage usage = {0};
    KERNEL(SYS_getrusage, RUSAGE_CHILDREN, (long)&usage);
    return usage.ru_minflt;
}

bool has_had_children(void) { return faults_of_children() != faults_at_start; }

/* The variables are copied, since a program may change or overwrite its environment. */
bool start_reporter(void) {
    static char text[64 << 10];
    if (!*value_of(environ, REPORTER)) return false;
    for (size_t i = 0, count = 0, used = 0; i < COUNT(passed); i++) {
        char **variable = find_variable(environ, passed[i]);
        if (!variable || strlen(*variable) >= sizeof text - used) continue;
        env[count++] = strcpy(text + used, *variable);
        used += strlen(*variable) + 1;
    }
    faults_at_start = faults_of_children();
    return true;
}

/* Without this, another thread could spoil the core while the report is made, or exit with a status of its own. */
static void signal_other_threads(int number) {
    static _Alignas(struct dirent64) char entries[4096];
    long fd = KERNEL(SYS_openat, AT_FDCWD, (long)"/proc/self/task", O_RDONLY | O_CLOEXEC), self = KERNEL(SYS_gettid);
    for (long length; (length = KERNEL(SYS_getdents64, fd, (long)entries, sizeof entries)) > 0;) {
        for (char *at = entries; at < entries + length; at += ((struct dirent64 *)at)->d_reclen) {
            pid_t thread = atoi(((struct dirent64 *)at)->d_name);
            if (thread > 0 && thread != self) KERNEL(SYS_tgkill, getpid(), thread, number);
        }
    }
    KERNEL(SYS_close, fd);
}

static void lift_limit(int resource) {
    struct rlimit limit = {0};
    getrlimit(resource, &limit);
    limit.rlim_cur = limit.rlim_max;
    setrlimit(resource, &limit);
}

/* The reporter reads the record from its standard input, and has the rank's standard error as its standard output. It
 * has no standard error, so that it fails in silence. */
static int become_reporter(void *unused) {
    (void)unused;
    static const int limits[] = {RLIMIT_AS, RLIMIT_DATA, RLIMIT_FSIZE, RLIMIT_NOFILE, RLIMIT_NPROC};
    for (size_t i = 0; i < COUNT(limits); i++) lift_limit(limits[i]);
    KERNEL(SYS_close, 0);
    KERNEL(SYS_close, 1);
    /* A descriptor that is closed on exec is some other file, which the program opened after it had closed its own. */
    if (KERNEL(SYS_fcntl, 2, F_GETFD) == 0) KERNEL(SYS_dup3, 2, 1);
    KERNEL(SYS_close, 2);
    KERNEL(SYS_close_range, 3, ~0u);
    if (KERNEL(SYS_memfd_create, (long)"gorun-crash") != 0) return 1;
    writer(0);
    KERNEL(SYS_lseek, 0, 0, SEEK_SET);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0});
    const char *argv[] = {value_of(env, REPORTER), "--gorun-role=crash", NULL};
    return KERNEL(SYS_execve, (long)argv[0], (long)argv, (long)env);
}

static int go_between(void *unused) {
    static _Alignas(16) char stack[STACK];
    static const struct sigaction default_action; /* all zeros, which the kernel's layout reads in the same way */
    const uint64_t all = ~0ull, child = 1ull << (SIGCHLD - 1);
    KERNEL(SYS_rt_sigprocmask, SIG_SETMASK, (long)&all, 0, sizeof all);
    KERNEL(SYS_rt_sigaction, SIGCHLD, (long)&default_action, 0, sizeof all);
    pid_t reporter = clone(become_reporter, stack + STACK, CLONE_VM | SIGCHLD, unused);
    const struct timespec limit = {.tv_sec = REPORT_SECONDS};
    while (reporter > 0 && KERNEL(SYS_wait4, reporter, 0, WNOHANG) == 0) {
        if (KERNEL(SYS_rt_sigtimedwait, (long)&child, 0, (long)&limit, sizeof child) != -EAGAIN) continue;
        return KERNEL(SYS_kill, reporter, SIGKILL);
    }
    return 0;
}

void run_reporter(int number, void write_record(int fd)) {
    static _Alignas(16) char stack[STACK];
    writer = write_record;
    signal_other_threads(number);
    pid_t child = clone(go_between, stack + STACK, CLONE_VM | CLONE_VFORK | CLONE_UNTRACED, NULL);
    if (child > 0) KERNEL(SYS_wait4, child, 0, __WCLONE);
}
