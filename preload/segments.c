/* internal/pmi points Open MPI at the job's directory in /dev/shm, which only this node has. A rank's own launcher
 * would take those variables to other nodes, where Open MPI then gets no shared memory. So the launcher loses them, and
 * a program gets them back if it finds the directory. */
#include "preload.h"

#define BACKING(component) "OMPI_MCA_" component "_backing_directory"

static const char *const variables[] = {
    BACKING("btl_vader"), BACKING("btl_sm"), BACKING("osc_sm"), BACKING("osc_rdma"), BACKING("osc_ucx"),
};

void hide_segment_directory(void) {
    const char *directory = value_of(environ, SEGMENT_DIR);
    for (size_t i = 0; *directory && i < COUNT(variables); i++) {
        if (strcmp(value_of(environ, variables[i]), directory) == 0) remove_variable(environ, variables[i]);
    }
}

void restore_segment_directory(void) {
    const char *directory = value_of(environ, SEGMENT_DIR);
    if (access(directory, W_OK) != 0) return;
    for (size_t i = 0; i < COUNT(variables); i++) setenv(variables[i], directory, false);
}
