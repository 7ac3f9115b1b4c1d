/* stdio buffers what a program prints into a pipe, and a crash loses it. Open MPI gives a rank a terminal, which stdio
 * writes to after each line. This file makes the launcher's pipe line-buffered too, and leaves a script's own pipes as
 * they are. */
#include "preload.h"

void start_streams(void) {
    if (find_variable(environ, "_STDBUF_O")) return; /* stdbuf has chosen the buffering */
    /* 0, 1 or 2, as --stream-buffering takes them. */
    char chosen = *value_of(environ, "GORUN_STREAM_BUFFERING");
    if (chosen) {
        int mode = chosen == '0' ? _IONBF : chosen == '1' ? _IOLBF : _IOFBF;
        setvbuf(stdout, NULL, mode, 0);
        setvbuf(stderr, NULL, mode, 0);
        return;
    }
    struct stat output, launchers_pipe;
    char *inode;
    launchers_pipe.st_dev = strtoull(value_of(environ, "GORUN_STDOUT"), &inode, 10);
    launchers_pipe.st_ino = *inode ? strtoull(inode + 1, NULL, 10) : 0;
    if (fstat(STDOUT_FILENO, &output) == 0 && same_file(&output, &launchers_pipe)) setvbuf(stdout, NULL, _IOLBF, 0);
}
