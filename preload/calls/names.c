/* Which functions are watched. Each takes at most 13 arguments, except for the one with an LLVM_BODY, and neither takes
 * nor returns a floating-point number. Programs do give names such as MPI_Allsum to functions of their own, so a name
 * must match in full, unless its prefix belongs to a compiler. */
#include "calls.h"

/* Names are separated by blanks, and one that ends in '*' is a prefix. The first row that has a name counts. */
struct row {
    struct signature signature;
    const char *names;
};

/* A name here also stands for its nonblocking, persistent and large-count forms. The calls that are missing neither
 * wait nor move data. */
static const struct row mpi[] = {
    {{MPI_START, PLAIN}, "Init Init_thread Session"}, /* MPI_Session_init has lost its suffix by now */
    {{MPI_POLL, TESTS_REQUEST}, "Test"},
    {{MPI_POLL, ANSWER_2}, "Win_test Request_get_status"},
    {{MPI_POLL, ANSWER_3}, "Testall Testsome Parrived Request_get_status_all Request_get_status_some"},
    {{MPI_POLL, ANSWER_4}, "Testany Iprobe Improbe Request_get_status_any"},
    {{MPI_POLL, PLAIN}, "Win_sync"},
    {{MPI_CALL, PLAIN},
     "Send Ssend Bsend Rsend Recv Mrecv Sendrecv Sendrecv_replace Probe Mprobe Start Startall Wait Waitall Waitany "
     "Waitsome Pready Pready_list Pready_range Buffer_detach Buffer_flush Pack Unpack "
     "Barrier Bcast Gather Gatherv Scatter Scatterv Allgather Allgatherv Alltoall Alltoallv Alltoallw Reduce Allreduce "
     "Reduce_scatter Reduce_scatter_block Reduce_local Scan Exscan Neighbor_allgather Neighbor_allgatherv "
     "Neighbor_alltoall Neighbor_alltoallv Neighbor_alltoallw "
     "Put Get Accumulate Get_accumulate Fetch_and_op Compare_and_swap Rput Rget Raccumulate Rget_accumulate "
     "Win_create Win_create_dynamic Win_allocate Win_allocate_shared Win_free Win_fence Win_post Win_start "
     "Win_complete Win_wait Win_lock Win_lock_all Win_unlock Win_unlock_all Win_flush Win_flush_all Win_flush_local "
     "Win_flush_local_all "
     "File_open File_close File_delete File_sync File_set_view File_set_size File_set_info File_set_atomicity "
     "File_preallocate File_seek_shared File_read File_read_at* File_read_all* File_read_ordered* File_read_shared "
     "File_write File_write_at* File_write_all* File_write_ordered* File_write_shared File_iread* File_iwrite* "
     "Comm_create Comm_create_group Comm_create_from_group Comm_dup Comm_dup_with_info Comm_split Comm_split_type "
     "Comm_free Comm_spawn Comm_spawn_multiple Comm_accept Comm_connect Comm_join Comm_disconnect Intercomm_create "
     "Intercomm_merge Cart_create Cart_sub Graph_create Dist_graph_create Dist_graph_create_adjacent "
     "Finalize Session_finalize"},
    {.names = NULL},
};

static const struct row gnu[] = {
    {{REGION, GNU_BODY_WITH_REDUCTIONS}, "parallel_reductions"},
    {{REGION, GNU_BODY}, "parallel parallel_sections parallel_loop_*"},
    {{BARRIER, PLAIN}, "barrier* loop_end loop_end_cancel sections_end sections_end_cancel single_copy_* "
                       "ordered_start doacross_wait doacross_ull_wait"},
    {{RUNTIME, GNU_TASK}, "task taskloop taskloop_ull"},
    {{RUNTIME, PLAIN}, "critical_start critical_name_start loop_ordered_* loop_ull_ordered_* taskwait* taskgroup_end"},
    {.names = NULL},
};

static const struct row llvm[] = {
    {{REGION, LLVM_BODY}, "fork_call"},
    {{BARRIER, PLAIN}, "barrier cancel_barrier end_reduce copyprivate ordered doacross_wait"},
    {{RUNTIME, LLVM_TASK}, "omp_task_alloc"},
    {{RUNTIME, PLAIN}, "reduce* critical* omp_taskwait* omp_wait_deps end_taskgroup taskloop*"},
    {.names = NULL},
};

static const struct row libc[] = {
    {{SLEEP, PLAIN}, "sleep usleep nanosleep clock_nanosleep"},
    {{TIMED_WAIT, PLAIN}, "select poll epoll_wait sem_timedwait sem_clockwait pthread_cond_timedwait"},
    {{YIELD, PLAIN}, "sched_yield"},
    {{DLADDR, PLAIN}, "dladdr dladdr1"},
    {.names = NULL},
};

static const struct signature *find(const struct row *row, const char *name) {
    for (; row->names; row++) {
        for (const char *word = row->names, *end; *word; word = end + (*end == ' ')) {
            end = strchrnul(word, ' ');
            size_t length = end - word - (end[-1] == '*');
            if (strncmp(name, word, length) == 0 && (word[length] == '*' || !name[length])) return &row->signature;
        }
    }
    return NULL;
}

static void cut_suffix(char *name, const char *suffix) {
    size_t stem = strlen(name) - strlen(suffix);
    if (strlen(name) > strlen(suffix) && strcmp(name + stem, suffix) == 0) name[stem] = '\0';
}

static const struct signature *find_in_mpi(const char *name) {
    char plain[48] = "";
    strncat(plain, name, sizeof plain - 1);
    cut_suffix(plain, "_c");
    cut_suffix(plain, "_init");
    const struct signature *found = find(mpi, plain);
    if (found || plain[0] != 'I' || plain[1] < 'a' || plain[1] > 'z') return found;
    plain[1] += 'A' - 'a';
    return find(mpi, plain + 1);
}

const struct signature *signature_of(const char *name, bool is_libcs) {
    static const struct signature progress = {PROGRESS, PLAIN};
    if (starts_with(name, "MPI_") || starts_with(name, "PMPI_")) return find_in_mpi(strchr(name, '_') + 1);
    if (starts_with(name, "__kmpc_")) return find(llvm, name + strlen("__kmpc_"));
    /* Before version 4.9, GCC started a region with a call that returned while the body was still needed. */
    if (starts_with(name, "GOMP_parallel") && strstr(name, "_start")) return NULL;
    if (starts_with(name, "GOMP_")) return find(gnu, name + strlen("GOMP_"));
    if (strcmp(name, "ucp_worker_progress") == 0) return &progress;
    /* A program may have a "select" of its own. Another file's "nanosleep" wraps libc's, as a sanitizer's does. */
    return *name != '_' && (is_libcs || strstr(name, "sleep")) ? find(libc, name) : NULL;
}
