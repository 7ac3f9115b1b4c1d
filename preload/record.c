/* Writes the record of a crash, which internal/observe/crash reads: lines of a key and a value, and among them the
 * process's memory map. It allocates nothing, and keeps its buffers off the signal's stack, which may be small. */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <sys/resource.h>

#include "preload.h"

#define HEADER "signal %x\npid "

/* The file that the agent reads. It is empty in a rank that reports its own crash. */
static char path[PATH_MAX];
static char buffer[PATH_MAX + 64];

/* The process's last crash. */
static struct {
    pid_t pid, thread;
    siginfo_t info;
    struct trace trace;
    /* The signal that ends the process, or 0 while a handler of the program's may still recover. */
    int fatal;
} crash;

/* An agent names a file. It comes first, since the agent may be that of a gorun within an unattended rank. */
bool start_records(void) {
    const char *file = value_of(environ, "GORUN_CRASH_FILE");
    if (!*file) return start_reporter();
    if (strlen(file) >= sizeof path) return false;
    strcpy(path, file);
    return true;
}

/* Errors are ignored, since nothing can be done about a full disk. */
static void put(int fd, const char *text, ssize_t length) {
    if (length > 0) KERNEL(SYS_write, fd, (long)text, length);
}

__attribute__((format(printf, 2, 3))) static void put_line(int fd, const char *format, ...) {
    va_list list;
    va_start(list, format);
    put(fd, buffer, vsnprintf(buffer, sizeof buffer, format, list));
    va_end(list);
}

static void put_link(int fd, const char *key, const char *link) {
    put_line(fd, "%s ", key);
    put(fd, buffer, KERNEL(SYS_readlinkat, AT_FDCWD, (long)link, (long)buffer, sizeof buffer));
    put(fd, "\n", 1);
}

/* A profiler's hooks on open and read may want a lock that another thread holds. */
static void put_file(int fd, const char *name) {
    long from = KERNEL(SYS_openat, AT_FDCWD, (long)name, O_RDONLY | O_CLOEXEC);
    for (long length; (length = KERNEL(SYS_read, from, (long)buffer, sizeof buffer)) > 0;) put(fd, buffer, length);
    KERNEL(SYS_close, from);
}

/* The line "frame 0" stands for the frames that were dropped from the middle of a deep stack. */
static void put_frames(int fd, const struct trace *trace) {
    put_line(fd, "stack %jx\n", (uintmax_t)trace->stack);
    for (size_t i = 0; i < trace->depth; i++) {
        if (i == KEPT_FRAMES && trace->depth > 2 * KEPT_FRAMES) {
            put_line(fd, "frame 0\n");
            i = trace->depth - KEPT_FRAMES;
        }
        put_line(fd, "frame %jx\n", (uintmax_t)trace->frames[frame_slot(i)]);
    }
}

static void put_fate(int fd) {
    if (crash.fatal) put_line(fd, "fatal %x\n", crash.fatal);
}

static void put_record(int fd) {
    const siginfo_t *info = &crash.info;
    struct rlimit core = {0};
    getrlimit(RLIMIT_CORE, &core);
    put_line(fd, HEADER "%x\n", info->si_signo, crash.pid);
    put_line(fd, "thread %x\ncore-limit %jx\n", crash.thread, (uintmax_t)core.rlim_cur);
    if (info->si_code > 0 && info->si_code != SI_KERNEL) put_line(fd, "address %jx\n", (uintmax_t)info->si_addr);
    put_fate(fd);
    put_link(fd, "program", "/proc/thread-self/exe");
    put_link(fd, "directory", "/proc/thread-self/cwd");
    put_frames(fd, &crash.trace);
    put_file(fd, "/proc/thread-self/maps");
}

/* The record is written to a draft, so that it replaces that of an earlier crash in the rank only once it is whole. */
static void replace_file(void) {
    static char draft[sizeof path + 16];
    snprintf(draft, sizeof draft, "%s.%d", path, getpid());
    int fd = open(draft, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC | O_NOFOLLOW, 0600);
    if (fd < 0) return;
    put_record(fd);
    close(fd);
    rename(draft, path);
}

static void append_fate(void) {
    int fd = open(path, O_WRONLY | O_APPEND | O_CLOEXEC | O_NOFOLLOW);
    if (fd < 0) return;
    put_fate(fd);
    close(fd);
}

/* Wrappers such as strace and timeout end by sending themselves the signal that their program has died of. This reports
 * whether the signal was sent, not caused by a fault, and another process of the rank has recorded the same. Without a
 * file to look in, it reports whether a process that has had children has sent itself the signal out of the blue. */
static bool echoes_child(const siginfo_t *info, const struct trace *trace) {
    if (info->si_code > 0) return false;
    if (!*path) return info->si_pid == getpid() && !trace->has_cause && has_had_children();
    char found[32] = "";
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW);
    if (fd < 0) return false;
    ssize_t length = read(fd, found, sizeof found - 1);
    close(fd);
    int header = snprintf(buffer, sizeof buffer, HEADER, info->si_signo);
    return length > header && !strncmp(found, buffer, header) && strtol(found + header, NULL, 16) != getpid();
}

/* Whether the kernel will find no room for a signal's frame below this stack pointer, and so end the process. The call
 * is invalid, and changes nothing, but it first reads from the address. */
static bool is_used_up(uintptr_t stack) {
    const int least_frame = 1024;
    return stack && KERNEL(SYS_rt_sigprocmask, -1, stack - least_frame, 0, sizeof(uint64_t)) == -EFAULT;
}

bool record_crash(const siginfo_t *info, ucontext_t *context, const struct sigaction *action) {
    static struct trace trace;
    if (crash.pid != getpid()) crash.trace.stack = 0;
    trace_crash(&trace, &crash.trace, info, context);
    bool fatal = action->sa_handler == SIG_DFL || (!(action->sa_flags & SA_ONSTACK) && is_used_up(trace.stack));
    crash.fatal = fatal ? info->si_signo : 0;
    /* When a program's handler raises a recorded crash again, the first record says more about it, and stays. */
    bool is_new = !trace.repeats && !echoes_child(info, &trace);
    if (is_new) crash.pid = getpid(), crash.thread = KERNEL(SYS_gettid), crash.info = *info, crash.trace = trace;

    if (*path) {
        is_new ? replace_file() : append_fate();
        return false;
    }
    if (!fatal || !(is_new || trace.repeats)) return false;
    run_reporter(info->si_signo, put_record);
    return true;
}
