// Hands what libpmix asks of its host to Go, and takes the replies back.
//
// libpmix's thread does not call into Go, because such a call waits until every Go package is
// initialised, and an agent runs before that (see package reexec). A goroutine waits here instead.

#include "binding.h"

#include <string.h>

static pthread_mutex_t one_at_a_time = PTHREAD_MUTEX_INITIALIZER;
static sem_t posted, finished;
static const struct upcall *current;
static pmix_status_t result;

void bind_await(sem_t *semaphore) {
    while (sem_wait(semaphore) != 0) { // a signal has interrupted it
    }
}

static pmix_status_t hand_over(const struct upcall *call) {
    pthread_mutex_lock(&one_at_a_time);
    current = call;
    sem_post(&posted);
    bind_await(&finished);
    pmix_status_t status = result;
    pthread_mutex_unlock(&one_at_a_time);
    return status;
}

#define UPCALL(...) hand_over(&(struct upcall){.kind = __VA_ARGS__})
#define WITH_INFO_AND_REPLY .info = info, .ninfo = ninfo, .done = done, .request = request

void bind_init_upcalls(void) {
    sem_init(&posted, 0, 0);
    sem_init(&finished, 0, 0);
}

const struct upcall *bind_next_upcall(void) {
    bind_await(&posted);
    return current;
}

void bind_finish_upcall(pmix_status_t status) {
    result = status;
    sem_post(&finished);
}

static pmix_status_t on_connected(const pmix_proc_t *proc, void *object, pmix_op_cbfunc_t done, void *request) {
    return UPCALL(CONNECTED, proc);
}

static pmix_status_t on_finalized(const pmix_proc_t *proc, void *object, pmix_op_cbfunc_t done, void *request) {
    return UPCALL(FINALIZED, proc);
}

static pmix_status_t on_abort(const pmix_proc_t *proc, void *object, int code, const char message[],
                              pmix_proc_t procs[], size_t nprocs, pmix_op_cbfunc_t done, void *request) {
    return UPCALL(ABORT, proc, .code = code, .data = message, .done = done, .request = request);
}

static pmix_status_t on_fence(const pmix_proc_t procs[], size_t nprocs, const pmix_info_t info[], size_t ninfo,
                              char *data, size_t size, pmix_modex_cbfunc_t done, void *request) {
    return UPCALL(FENCE, .procs = procs, .nprocs = nprocs, .data = data, .size = size, WITH_INFO_AND_REPLY);
}

static pmix_status_t on_direct_modex(const pmix_proc_t *proc, const pmix_info_t info[], size_t ninfo,
                                     pmix_modex_cbfunc_t done, void *request) {
    return UPCALL(FETCH, proc, WITH_INFO_AND_REPLY);
}

void bind_on_fetched(pmix_status_t status, char *data, size_t size, void *handle) {
    UPCALL(FETCHED, .code = status, .data = data, .size = size, .handle = (uintptr_t)handle);
}

static pmix_status_t on_spawn(const pmix_proc_t *proc, const pmix_info_t info[], size_t ninfo,
                              const pmix_app_t apps[], size_t napps, pmix_spawn_cbfunc_t done, void *request) {
    return UPCALL(SPAWN, proc, .apps = apps, .napps = napps, WITH_INFO_AND_REPLY);
}

static pmix_status_t on_publish(const pmix_proc_t *proc, const pmix_info_t info[], size_t ninfo,
                                pmix_op_cbfunc_t done, void *request) {
    return UPCALL(PUBLISH, proc, WITH_INFO_AND_REPLY);
}

static pmix_status_t on_lookup(const pmix_proc_t *proc, char **keys, const pmix_info_t info[], size_t ninfo,
                               pmix_lookup_cbfunc_t done, void *request) {
    return UPCALL(LOOKUP, proc, .keys = keys, WITH_INFO_AND_REPLY);
}

static pmix_status_t on_unpublish(const pmix_proc_t *proc, char **keys, const pmix_info_t info[], size_t ninfo,
                                  pmix_op_cbfunc_t done, void *request) {
    return UPCALL(UNPUBLISH, proc, .keys = keys, WITH_INFO_AND_REPLY);
}

static pmix_status_t on_connect(const pmix_proc_t procs[], size_t nprocs, const pmix_info_t info[], size_t ninfo,
                                pmix_op_cbfunc_t done, void *request) {
    return UPCALL(CONNECT, .procs = procs, .nprocs = nprocs, WITH_INFO_AND_REPLY);
}

static void on_log(const pmix_proc_t *proc, const pmix_info_t entries[], size_t nentries, const pmix_info_t info[],
                   size_t ninfo, pmix_op_cbfunc_t done, void *request) {
    bind_reply_status(done, UPCALL(LOG, proc, .entries = entries, .nentries = nentries, WITH_INFO_AND_REPLY), request);
}

// libpmix 6.1 crashes as it prints a help text of its own, so the text goes to the host, as under earlier versions.
pmix_status_t bind_log_own_text(const pmix_proc_t *source, pmix_iof_channel_t channel, const pmix_byte_object_t *text,
                                const pmix_info_t info[], size_t ninfo, pmix_op_cbfunc_t done, void *request) {
    pmix_info_t entry = {.key = PMIX_LOG_STDERR, .value = {.type = PMIX_STRING, .data.string = text->bytes}};
    on_log(source, &entry, 1, info, ninfo, done, request);
    return PMIX_SUCCESS;
}

static pmix_status_t on_group(pmix_group_operation_t operation, char name[], const pmix_proc_t procs[], size_t nprocs,
                              const pmix_info_t info[], size_t ninfo, pmix_info_cbfunc_t done, void *request) {
    return UPCALL(GROUP, .code = operation, .data = name, .procs = procs, .nprocs = nprocs, WITH_INFO_AND_REPLY);
}

static pmix_status_t on_query(pmix_proc_t *proc, pmix_query_t *queries, size_t nqueries, pmix_info_cbfunc_t done,
                              void *request) {
    return UPCALL(QUERY, proc, .queries = queries, .nqueries = nqueries, .done = done, .request = request);
}

// libpmix itself removes the files that clients register for clean-up, but only if this callback
// exists. It is called for the other kinds of job control.
static pmix_status_t on_job_control(const pmix_proc_t *proc, const pmix_proc_t procs[], size_t nprocs,
                                    const pmix_info_t info[], size_t ninfo, pmix_info_cbfunc_t done, void *request) {
    return UPCALL(UNSERVED, proc, .data = "PMIx_Job_control");
}

static pmix_status_t on_allocate(const pmix_proc_t *proc, pmix_alloc_directive_t directive, const pmix_info_t info[],
                                 size_t ninfo, pmix_info_cbfunc_t done, void *request) {
    return UPCALL(UNSERVED, proc, .data = "PMIx_Allocation_request");
}

static pmix_status_t on_monitor(const pmix_proc_t *proc, const pmix_info_t *monitor, pmix_status_t error,
                                const pmix_info_t info[], size_t ninfo, pmix_info_cbfunc_t done, void *request) {
    return UPCALL(UNSERVED, proc, .data = "PMIx_Process_monitor");
}

static pmix_status_t on_fabric(const pmix_proc_t *proc, pmix_fabric_operation_t operation, const pmix_info_t info[],
                               size_t ninfo, pmix_info_cbfunc_t done, void *request) {
    return UPCALL(UNSERVED, proc, .data = "PMIx_Fabric_register");
}

static pmix_status_t on_get_credential(const pmix_proc_t *proc, const pmix_info_t info[], size_t ninfo,
                                       pmix_credential_cbfunc_t done, void *request) {
    return UPCALL(UNSERVED, proc, .data = "PMIx_Get_credential");
}

static pmix_status_t on_iof_pull(const pmix_proc_t procs[], size_t nprocs, const pmix_info_t info[], size_t ninfo,
                                 pmix_iof_channel_t channels, pmix_op_cbfunc_t done, void *request) {
    return UPCALL(UNSERVED, .data = "PMIx_IOF_pull");
}

static pmix_status_t on_push_stdin(const pmix_proc_t *proc, const pmix_proc_t procs[], size_t nprocs,
                                   const pmix_info_t info[], size_t ninfo, const pmix_byte_object_t *data,
                                   pmix_op_cbfunc_t done, void *request) {
    return UPCALL(UNSERVED, proc, .data = "PMIx_IOF_push");
}

void bind_reply_data(void *done, pmix_status_t status, char *data, size_t size, void *request) {
    ((pmix_modex_cbfunc_t)done)(status, size > 0 ? data : NULL, size, request, free, data);
}

struct status_reply {
    pmix_op_cbfunc_t done;
    pmix_status_t status;
    void *request;
};

static void send_status(pmix_status_t unrelated, void *data) {
    struct status_reply *reply = data;
    reply->done(reply->status, reply->request);
    free(reply);
}

// A reply of this kind writes to the client's queue without a lock, so it must be sent from libpmix's own thread.
// Deregistering a client that does not exist is the only way to have a function called on that thread.
void bind_reply_status(void *done, pmix_status_t status, void *request) {
    struct status_reply *reply = malloc(sizeof *reply);
    *reply = (struct status_reply){done, status, request};
    call_PMIx_server_deregister_client(&(pmix_proc_t){.nspace = "none"}, send_status, reply);
}

void bind_reply_info(void *done, pmix_status_t status, pmix_data_array_t *info, void *request) {
    ((pmix_info_cbfunc_t)done)(status, info->array, info->size, request, bind_release_array, info);
}

void bind_reply_spawn(void *done, pmix_status_t status, pmix_proc_t *job, void *request) {
    ((pmix_spawn_cbfunc_t)done)(status, job->nspace, request);
}

pmix_status_t bind_pack_record(const pmix_proc_t *publisher, const pmix_info_t *info,
                               pmix_data_buffer_t *packed) {
    pmix_pdata_t record = {.proc = *publisher, .value = info->value};
    memcpy(record.key, info->key, sizeof record.key);
    return call_PMIx_Data_pack(packed, &record, PMIX_PDATA);
}

void bind_reply_lookup(void *done, char *data, size_t size, size_t most, void *request) {
    pmix_data_buffer_t packed = {data, data + size, data, size, size};
    pmix_pdata_t *records = calloc(most, sizeof *records);
    size_t found = 0;
    for (; records != NULL && found < most && packed.unpack_ptr < packed.pack_ptr; found++)
        if (call_PMIx_Data_unpack(&packed, &records[found], PMIX_PDATA) != PMIX_SUCCESS)
            break;
    ((pmix_lookup_cbfunc_t)done)(found > 0 ? PMIX_SUCCESS : PMIX_ERR_NOT_FOUND, records, found, request);
    while (found > 0)
        call_PMIx_Value_destruct(&records[--found].value);
    free(records);
    free(data);
}

long bind_number(const pmix_value_t *value) {
    switch (value->type) {
    case PMIX_BOOL:
        return value->data.flag ? 0 : -1;
    case PMIX_PERSIST:
    case PMIX_UINT8:
        return value->data.uint8;
    case PMIX_INT:
    case PMIX_UINT:
    case PMIX_INT32:
    case PMIX_UINT32:
        return value->data.int32;
    default:
        return 0;
    }
}

// libpmix refuses a request whose callback is NULL. It copies as many callbacks as its own
// version has, which may be more than our headers know.
static struct {
    pmix_server_module_t module;
    void *later_callbacks[32];
} callbacks = {.module = {
                   .client_connected = on_connected,
                   .client_finalized = on_finalized,
                   .abort = on_abort,
                   .fence_nb = on_fence,
                   .direct_modex = on_direct_modex,
                   .spawn = on_spawn,
                   .publish = on_publish,
                   .lookup = on_lookup,
                   .unpublish = on_unpublish,
                   .connect = on_connect,
                   .disconnect = on_connect,
                   .log = on_log,
                   .group = on_group,
                   .query = on_query,
                   .job_control = on_job_control,
                   .allocate = on_allocate,
                   .monitor = on_monitor,
                   .fabric = on_fabric,
                   .get_credential = on_get_credential,
                   .iof_pull = on_iof_pull,
                   .push_stdin = on_push_stdin,
               }};

pmix_server_module_t *bind_callbacks(void) { return &callbacks.module; }
