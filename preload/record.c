/* Writes the record of a crash, which internal/observe/crash reads: lines of a key and a value, and among them the
 * process's memory map. It allocates nothing, and keeps its buffers off the signal's stack, which may be small. */
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <sys/resource.h>

#include "preload.h"

#define HEADER "signal %x\npid "

static char path[PATH_MAX];
static char buffer[PATH_MAX + 64];

bool set_record_path(const char *to) {
    if (strlen(to) >= sizeof path) return false;
    strcpy(path, to);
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
    put(fd, buffer, readlink(link, buffer, sizeof buffer));
    put(fd, "\n", 1);
}

static void put_file(int fd, const char *name) {
    int from = open(name, O_RDONLY | O_CLOEXEC);
    for (ssize_t length; (length = read(from, buffer, sizeof buffer)) > 0;) put(fd, buffer, length);
    close(from);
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

/* The record is written to a draft, so that it replaces that of an earlier crash in the rank only once it is whole. */
static void write_record(const siginfo_t *info, const struct trace *trace) {
    static char draft[sizeof path + 16];
    snprintf(draft, sizeof draft, "%s.%d", path, getpid());
    int fd = open(draft, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC | O_NOFOLLOW, 0600);
    if (fd < 0) return;
    struct rlimit core = {0};
    getrlimit(RLIMIT_CORE, &core);
    put_line(fd, HEADER "%x\n", info->si_signo, getpid());
    put_line(fd, "thread %lx\ncore-limit %jx\n", KERNEL(SYS_gettid), (uintmax_t)core.rlim_cur);
    if (info->si_code > 0 && info->si_code != SI_KERNEL) put_line(fd, "address %jx\n", (uintmax_t)info->si_addr);
    put_link(fd, "program", "/proc/thread-self/exe");
    put_link(fd, "directory", "/proc/thread-self/cwd");
    put_frames(fd, trace);
    put_file(fd, "/proc/thread-self/maps");
    close(fd);
    rename(draft, path);
}

/* Wrappers such as strace and timeout end by sending themselves the signal that their program has died of. This reports
 * whether the signal was sent, not caused by a fault, and another process of the rank has recorded the same. */
static bool echoes_child(const siginfo_t *info) {
    if (info->si_code > 0) return false;
    char found[32] = "";
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW);
    if (fd < 0) return false;
    ssize_t length = read(fd, found, sizeof found - 1);
    close(fd);
    int header = snprintf(buffer, sizeof buffer, HEADER, info->si_signo);
    return length > header && !strncmp(found, buffer, header) && strtol(found + header, NULL, 16) != getpid();
}

void record_crash(const siginfo_t *info, ucontext_t *context, bool fatal) {
    static struct trace trace, recorded;
    static pid_t recorder;
    if (recorder != getpid()) recorded.stack = 0;
    trace_crash(&trace, &recorded, info, context);
    /* When a program's handler raises a recorded crash again, the first record says more about it, and stays. */
    if (!trace.repeats && !echoes_child(info)) {
        write_record(info, &trace);
        recorded = trace;
        recorder = getpid();
    }
    int fd = fatal ? open(path, O_WRONLY | O_APPEND | O_CLOEXEC | O_NOFOLLOW) : -1;
    if (fd < 0) return;
    put_line(fd, "fatal %x\n", info->si_signo);
    close(fd);
}
