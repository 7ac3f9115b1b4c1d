/* MPI libraries move large messages by reading a peer's memory, and UCX opens a peer's segments through /proc. Neither
 * works between ranks that have user or PID namespaces of their own, as in rootless containers. Such ranks get the
 * libraries' own settings for plain shared memory. The entry module uses this file too, so it calls little of libc. */
#include <fcntl.h>

#include "preload.h"

static ino_t inode_of(const char *path) {
    struct stat file = {0};
    stat_at(AT_FDCWD, path, &file);
    return file.st_ino;
}

struct namespaces own_namespaces(void) {
    return (struct namespaces){inode_of("/proc/self/ns/user"), inode_of("/proc/self/ns/pid")};
}

void adapt_mpi(char *env[], struct namespaces before) {
    const char *ranks = value_of(env, "GORUN_LOCAL_SIZE");
    if (!*ranks || strcmp(ranks, "1") == 0) return;
    struct namespaces now = own_namespaces();
    if (now.user == before.user && now.pid == before.pid) return;

    add_variable(env, WRITABLE("MPIR_CVAR_CH4_CMA_ENABLE=0"));
    add_variable(env, WRITABLE("OMPI_MCA_smsc=^cma"));
    /* Open MPI 4 cannot exclude one mechanism. It must be given another, and finds these two by itself. */
    if (!inode_of("/dev/xpmem") && !inode_of("/dev/knem")) {
        add_variable(env, WRITABLE("OMPI_MCA_btl_vader_single_copy_mechanism=emulated"));
    }
    add_variable(env, WRITABLE("UCX_MODULES=^cma"));
    add_variable(env, WRITABLE("UCX_POSIX_USE_PROC_LINK=n"));
    /* UCX's segments then have names, which a killed rank would leave behind anywhere but in the job's directory. */
    char **directory = find_variable(env, SEGMENT_DIR);
    if (directory && inode_of(value_of(env, SEGMENT_DIR))) add_variable(env, *directory + strlen("GORUN_"));
    /* Without cma, UCX would send a node's large messages over TCP, whose put looks like direct access to it. */
    add_variable(env, WRITABLE("UCX_TCP_PUT_ENABLE=n"));
    /* Which of these settings UCX reads depends on its version and on the transports in use. */
    add_variable(env, WRITABLE("UCX_WARN_UNUSED_ENV_VARS=n"));
}
