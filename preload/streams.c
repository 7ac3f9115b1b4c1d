/* C holds back what a program prints into a pipe, and a crash loses it. Open MPI gives a rank a terminal, to which
 * libc writes each line. This does the same for the launcher's pipe, and leaves a script's own pipes as they are. */
#include "preload.h"

static bool is_launchers_pipe(void) {
    struct stat output;
    char identity[48];
    if (fstat(STDOUT_FILENO, &output) != 0) return false;
    snprintf(identity, sizeof identity, "%ju:%ju", (uintmax_t)output.st_dev, (uintmax_t)output.st_ino);
    return strcmp(identity, value_of(environ, "GORUN_STDOUT")) == 0;
}

void start_streams(void) {
    if (find_variable(environ, "_STDBUF_O")) return; /* stdbuf has chosen */
    /* 0, 1 or 2, as --stream-buffering takes them. */
    char chosen = *value_of(environ, "GORUN_STREAM_BUFFERING");
    if (chosen) {
        int mode = chosen == '0' ? _IONBF : chosen == '1' ? _IOLBF : _IOFBF;
        setvbuf(stdout, NULL, mode, 0);
        setvbuf(stderr, NULL, mode, 0);
    } else if (is_launchers_pipe()) {
        setvbuf(stdout, NULL, _IOLBF, 0);
    }
}
