// Loads libpmix, and calls it for Go.

#define _GNU_SOURCE
#include "binding.h"

#include <dlfcn.h>
#include <signal.h>
#include <unistd.h>

static void *library;

static void ignore_status(pmix_status_t status, void *request) {}

void bind_release_array(void *array) {
    call_PMIx_Data_array_destruct(array);
    free(array);
}

static void release_after_event(pmix_status_t status, void *array) { bind_release_array(array); }

#define DEFINE(result, name, parameters, arguments) \
    static __typeof__(name) *loaded_##name; \
    result call_##name parameters { return loaded_##name arguments; }
FUNCTIONS(DEFINE)

const char *bind_load(const char *file) {
    if (library != NULL) // an earlier try found too old a version
        dlclose(library);
    library = dlopen(file, RTLD_LAZY | RTLD_LOCAL);
    if (library == NULL)
        return dlerror();
#define RESOLVE(result, name, parameters, arguments) \
    if ((loaded_##name = dlsym(library, #name)) == NULL) \
        return dlerror();
    FUNCTIONS(RESOLVE)
    return NULL;
}

// If libpmix is given no topology, it discovers the machine, which takes most of its start-up time. So it gets a stub,
// which it does not pass on to its clients.
pmix_status_t bind_list_add_stub_topology(void *list) {
    hwloc_topology_t stub;
    if (call_hwloc_topology_init(&stub) != 0)
        return PMIX_ERR_NOMEM;
    pmix_status_t status = PMIX_ERR_INIT;
    if (call_hwloc_topology_set_synthetic(stub, "pu:1") == 0 && call_hwloc_topology_load(stub) == 0) {
        pmix_topology_t topology = {.source = "hwloc", .topology = stub};
        status = call_PMIx_Info_list_add(list, PMIX_TOPOLOGY2, &topology, PMIX_TOPO);
    }
    call_hwloc_topology_destroy(stub);
    return status;
}

pmix_status_t bind_server_init(pmix_data_array_t *info) {
    if (!bind_redirect_calls(library)) // the server would admit other users
        return PMIX_ERR_NO_PERMISSIONS;
    // libpmix's threads inherit this signal mask. Without it, a write to a dead client would raise SIGPIPE on a thread
    // that is not Go's, which is fatal.
    sigset_t broken_pipe, previous;
    sigemptyset(&broken_pipe);
    sigaddset(&broken_pipe, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &broken_pipe, &previous);
    pmix_status_t status = call_PMIx_server_init(bind_callbacks(), info);
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    return status;
}
