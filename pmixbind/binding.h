// The C half of the binding. All of it needs a successful bind_load first.

#include <hwloc.h>
#include <pmix.h>
#include <pmix_server.h>
#include <semaphore.h>
#include <stdlib.h>

// These are the functions of libpmix that are in use, with their parameters and arguments. hwloc's are
// looked up through libpmix, so that the topology comes from the copy that will read it.
#define FUNCTIONS(X) \
    X(const char *, PMIx_Get_version, (void), ()) \
    X(const char *, PMIx_Error_string, (pmix_status_t status), (status)) \
    X(void *, PMIx_Info_list_start, (void), ()) \
    X(int, PMIx_Info_list_add, (void *list, char *key, void *value, pmix_data_type_t type), (list, key, value, type)) \
    X(int, PMIx_Info_list_xfer, (void *list, pmix_info_t *info), (list, info)) \
    X(int, PMIx_Info_list_convert, (void *list, pmix_data_array_t *array), (list, array)) \
    X(void, PMIx_Info_list_release, (void *list), (list)) \
    X(void, PMIx_Data_array_destruct, (pmix_data_array_t *array), (array)) \
    X(int, PMIx_Data_pack, (pmix_data_buffer_t *to, void *from, pmix_data_type_t type), (NULL, to, from, 1, type)) \
    X(int, PMIx_Data_unpack, (pmix_data_buffer_t *from, void *to, pmix_data_type_t type), \
      (NULL, from, to, &(int32_t){1}, type)) \
    X(void, PMIx_Value_destruct, (pmix_value_t *value), (value)) \
    X(int, PMIx_server_init, (pmix_server_module_t *host, pmix_data_array_t *info), (host, info->array, info->size)) \
    X(int, PMIx_server_register_nspace, (pmix_proc_t *job, int local_size, pmix_data_array_t *info), \
      (job->nspace, local_size, info->array, info->size, NULL, NULL)) \
    X(int, PMIx_Store_internal, (pmix_proc_t *proc, pmix_info_t *info), (proc, info->key, &info->value)) \
    X(void, PMIx_server_deregister_nspace, (pmix_proc_t *job), (job->nspace, NULL, NULL)) \
    X(int, PMIx_server_register_client, (pmix_proc_t *proc, bool wait), \
      (proc, geteuid(), getegid(), NULL, wait ? NULL : ignore_status, NULL)) \
    X(void, PMIx_server_deregister_client, (pmix_proc_t *proc, pmix_op_cbfunc_t done, void *request), \
      (proc, done, request)) \
    X(int, PMIx_Notify_event, (pmix_status_t event, pmix_proc_t *source, pmix_data_array_t *info), \
      (event, source, PMIX_RANGE_LOCAL, info->array, info->size, release_after_event, info)) \
    X(int, PMIx_server_setup_fork, (pmix_proc_t *proc, char ***env), (proc, env)) \
    X(int, PMIx_server_dmodex_request, (pmix_proc_t *proc, uintptr_t handle), (proc, bind_on_fetched, (void *)handle)) \
    X(int, hwloc_topology_init, (hwloc_topology_t *topology), (topology)) \
    X(int, hwloc_topology_set_synthetic, (hwloc_topology_t topology, char *text), (topology, text)) \
    X(int, hwloc_topology_load, (hwloc_topology_t topology), (topology)) \
    X(void, hwloc_topology_destroy, (hwloc_topology_t topology), (topology))

// Go cannot call through a pointer, so each function has a wrapper whose name starts with call_.
#define DECLARE(result, name, parameters, arguments) result call_##name parameters;
FUNCTIONS(DECLARE)

// bind_load returns NULL, or the reason why it failed, which lasts until the thread's next call.
const char *bind_load(const char *file);
pmix_status_t bind_server_init(pmix_data_array_t *info);
pmix_status_t bind_list_add_stub_topology(void *list);
bool bind_redirect_calls(void *handle);
pmix_server_module_t *bind_callbacks(void);
void bind_on_fetched(pmix_status_t status, char *data, size_t size, void *handle);
__typeof__(PMIx_server_IOF_deliver) bind_log_own_text;

// bind_drop_clients ends every connection, and returns once libpmix has noticed each.
void bind_drop_clients(void);

// bind_await is sem_wait, except that a signal does not interrupt it.
void bind_await(sem_t *semaphore);

// bind_release_array frees an array that is from malloc, and what it holds.
void bind_release_array(void *array);

enum upcall_kind {
    CONNECTED, FINALIZED, ABORT, FENCE, FETCH, FETCHED, SPAWN, PUBLISH, LOOKUP, UNPUBLISH, CONNECT,
    LOG, GROUP, QUERY, UNSERVED,
};

// An upcall holds the arguments of one of libpmix's calls to its host, which last until it is finished.
struct upcall {
    enum upcall_kind kind;
    const pmix_proc_t *proc, *procs;
    const pmix_info_t *info, *entries;
    const pmix_query_t *queries;
    const pmix_app_t *apps;
    size_t nprocs, ninfo, nentries, nqueries, napps, size;
    const char *data;
    char **keys;
    int code;
    void *done; // for one of the bind_reply functions, with request
    void *request;
    uintptr_t handle; // as given to PMIx_server_dmodex_request
};

void bind_init_upcalls(void);
const struct upcall *bind_next_upcall(void);
void bind_finish_upcall(pmix_status_t status);

// bind_reply_data takes over data, which is from malloc.
void bind_reply_data(void *done, pmix_status_t status, char *data, size_t size, void *request);
void bind_reply_status(void *done, pmix_status_t status, void *request);
// bind_reply_info takes over info, as bind_release_array does.
void bind_reply_info(void *done, pmix_status_t status, pmix_data_array_t *info, void *request);
void bind_reply_spawn(void *done, pmix_status_t status, pmix_proc_t *job, void *request);
// bind_reply_lookup takes over data, which is from malloc and holds records from bind_pack_record, one after another.
void bind_reply_lookup(void *done, char *data, size_t size, size_t most, void *request);
pmix_status_t bind_pack_record(const pmix_proc_t *publisher, const pmix_info_t *info, pmix_data_buffer_t *packed);
// bind_number returns a value as a number: -1 for false, and 0 for true or any other value that is not a number.
long bind_number(const pmix_value_t *value);
