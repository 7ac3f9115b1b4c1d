/* C holds back what a program prints into a pipe, and a crash loses it. Open MPI gives a rank a terminal, to which
 * libc writes each line. This does the same for the launcher's pipe, and leaves a script's own pipes as they are. */
#include "preload.h"

static struct stat launchers_pipe;
/* The standard output, if its buffering is our choice. */
static FILE *stream;

static bool is_launchers_pipe(void) {
    struct stat output;
    return fstat(STDOUT_FILENO, &output) == 0 && same_file(&output, &launchers_pipe);
}

void start_streams(void) {
    if (find_variable(environ, "_STDBUF_O")) return; /* stdbuf has chosen */
    /* 0, 1 or 2, as --stream-buffering takes them. */
    char chosen = *value_of(environ, "GORUN_STREAM_BUFFERING");
    if (chosen) {
        int mode = chosen == '0' ? _IONBF : chosen == '1' ? _IOLBF : _IOFBF;
        setvbuf(stdout, NULL, mode, 0);
        setvbuf(stderr, NULL, mode, 0);
        return;
    }
    char *inode;
    launchers_pipe.st_dev = strtoull(value_of(environ, "GORUN_STDOUT"), &inode, 10);
    launchers_pipe.st_ino = *inode ? strtoull(inode + 1, NULL, 10) : 0;
    if (is_launchers_pipe() && setvbuf(stdout, NULL, _IOLBF, 0) == 0) stream = stdout;
}

/* libc chooses a stream's buffering at its first use, by when a program may have sent it to a log. setvbuf cannot take
 * a choice back, and takes a lock. */
EXPORT int dup2(int from, int to) {
    const int line_buffered = 0x200; /* glibc's _IO_LINE_BUF, which is part of its ABI */
    int result = next.dup2(from, to);
    if (result == STDOUT_FILENO && stream && !stream->_IO_buf_base && !is_child_of_vfork()) {
        stream->_flags = is_launchers_pipe() ? stream->_flags | line_buffered : stream->_flags & ~line_buffered;
    }
    return result;
}
