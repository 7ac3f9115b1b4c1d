/* Which functions are watched. Each takes at most 13 arguments, except for LLVM_REGION, and neither takes nor returns a
 * floating-point number. */
#include "calls.h"

#define CALL(prefix) {prefix, MPI_CALL, 0}
/* An exception to a later prefix. */
#define NOT(prefix) {prefix, .argument = -1}

/* The first prefix that matches counts, so a prefix covers the large-count and persistent forms too. The calls that are
 * missing neither wait nor move data. */
static const struct signature mpi[] = {
    NOT("Initialized"), {"Init", MPI_START, 0}, {"Session_init", MPI_START, 0},

    NOT("Test_cancelled"), {"Testall", MPI_POLL, 3}, {"Testany", MPI_POLL, 4}, {"Testsome", MPI_POLL, 3},
    {"Test", MPI_POLL, 2}, {"Iprobe", MPI_POLL, 4}, {"Improbe", MPI_POLL, 4}, {"Parrived", MPI_POLL, 3},
    {"Win_test", MPI_POLL, 2}, {"Request_get_status_any", MPI_POLL, 4}, {"Request_get_status_", MPI_POLL, 3},
    {"Request_get_status", MPI_POLL, 2},

    CALL("Send"), CALL("Ssend"), CALL("Bsend"), CALL("Rsend"), CALL("Recv"), CALL("Mrecv"), CALL("Probe"),
    CALL("Mprobe"), CALL("Start"), CALL("Wait"), CALL("Pready"), CALL("Buffer_"), CALL("Pack"), CALL("Unpack"),
    CALL("Isend"), CALL("Issend"), CALL("Ibsend"), CALL("Irsend"), CALL("Irecv"), CALL("Imrecv"),

    CALL("Barrier"), CALL("Bcast"), CALL("All"), CALL("Gather"), CALL("Scatter"), CALL("Reduce"), CALL("Scan"),
    CALL("Exscan"), CALL("Neighbor_"), CALL("Ibarrier"), CALL("Ibcast"), CALL("Iall"), CALL("Igather"),
    CALL("Iscatter"), CALL("Ireduce"), CALL("Iscan"), CALL("Iexscan"), CALL("Ineighbor_"),

    CALL("Get_accumulate"), NOT("Get_"), CALL("Get"), CALL("Put"), CALL("Accumulate"),
    CALL("Fetch_and_op"), CALL("Compare_and_swap"), CALL("Rget"), CALL("Rput"), CALL("Raccumulate"), CALL("Win_"),
    CALL("File_"),

    CALL("Comm_create"), CALL("Comm_dup"), CALL("Comm_idup"), CALL("Comm_split"), CALL("Comm_free"),
    CALL("Comm_spawn"), CALL("Comm_accept"), CALL("Comm_connect"), CALL("Comm_join"), CALL("Comm_disconnect"),
    CALL("Intercomm_"), CALL("Cart_create"), CALL("Cart_sub"), CALL("Graph_create"), CALL("Dist_graph_create"),
    CALL("Finalize"), CALL("Session_finalize"),
    {NULL},
};

static const struct signature gnu[] = {
    /* A region with task reductions has the runtime look into its body's argument, which thunks.c replaces. */
    NOT("parallel_reductions"), NOT("parallel_end"), {"parallel", REGION, 1},
    NOT("loop_end_nowait"), NOT("sections_end_nowait"),
    {"barrier", BARRIER, 0}, {"loop_end", BARRIER, 0}, {"sections_end", BARRIER, 0}, {"single_copy", BARRIER, 0},
    {"critical_start", RUNTIME, 0}, {"critical_name_start", RUNTIME, 0}, {"ordered_start", RUNTIME, 0},
    {"loop_ordered", RUNTIME, 0}, {"loop_ull_ordered", RUNTIME, 0}, {"taskwait", RUNTIME, 0},
    {"taskgroup_end", RUNTIME, 0}, {"taskloop", RUNTIME, 1},
    {NULL},
};

static const struct signature llvm[] = {
    {"barrier", BARRIER, 0}, {"cancel_barrier", BARRIER, 0}, NOT("end_reduce_nowait"),
    {"end_reduce", BARRIER, 0}, {"copyprivate", BARRIER, 0}, {"reduce", RUNTIME, 0}, {"critical", RUNTIME, 0},
    {"ordered", RUNTIME, 0}, {"omp_taskwait", RUNTIME, 0}, {"omp_wait_deps", RUNTIME, 0},
    {"end_taskgroup", RUNTIME, 0}, {"taskloop", RUNTIME, 0}, {"omp_task_alloc", RUNTIME, 6},
    {NULL},
};

/* These are whole names. */
static const struct signature others[] = {
    {LLVM_REGION, REGION, 3}, {"GOMP_task", RUNTIME, 1}, {"omp_set_lock", RUNTIME, 0}, {"omp_set_lock_", RUNTIME, 0},
    {"sleep", SLEEP, 0}, {"usleep", SLEEP, 0}, {"nanosleep", SLEEP, 0}, {"clock_nanosleep", SLEEP, 0},
    {"select", SLEEP, 0}, {"sched_yield", YIELD, 0}, {"ucp_worker_progress", PROGRESS, 0},
};

static const struct signature *find(const struct signature *table, const char *name) {
    while (table->prefix && !starts_with(name, table->prefix)) table++;
    return table->prefix && table->argument >= 0 ? table : NULL;
}

const struct signature *signature_of(const char *name) {
    for (size_t i = 0; i < COUNT(others); i++) {
        if (*name == *others[i].prefix && strcmp(name, others[i].prefix) == 0) return &others[i];
    }
    if (starts_with(name, "MPI_") || starts_with(name, "PMPI_")) return find(mpi, strchr(name, '_') + 1);
    if (starts_with(name, "__kmpc_")) return find(llvm, name + strlen("__kmpc_"));
    if (!starts_with(name, "GOMP_")) return NULL;
    /* Before version 4.9, GCC started a region with a call that returned while the body was still needed. */
    if (starts_with(name, "GOMP_parallel") && strstr(name, "_start")) return NULL;
    return find(gnu, name + strlen("GOMP_"));
}
