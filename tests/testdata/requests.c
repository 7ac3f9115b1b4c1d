// A bare PMIx client that makes the request named by its argument, as Open MPI 5 would, and prints the outcome.
// A number is the code of an abort.
#include <pmix.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static pmix_proc_t self, job;
static sem_t told;

#define FLAG(name) {.key = name, .value = {.type = PMIX_BOOL, .data.flag = true}}
#define TEXT(name, text) {.key = name, .value = {.type = PMIX_STRING, .data.string = text}}

static pmix_status_t help(void) {
    char text[64];
    snprintf(text, sizeof text, "rank %u needs help\n", self.rank);
    pmix_info_t entry = TEXT(PMIX_LOG_STDERR, text);
    pmix_info_t topic[] = {FLAG(PMIX_LOG_AGG), TEXT(PMIX_LOG_KEY, "help.txt"), TEXT(PMIX_LOG_VAL, "trouble")};
    return PMIx_Log(&entry, 1, topic, 3);
}

// flood sends more than the 32 MiB that libpmix 6 takes, and waits to be killed.
static pmix_status_t flood(void) {
    static char text[33 << 20];
    signal(SIGPIPE, SIG_IGN);
    memset(text, 'x', sizeof text - 1);
    PMIx_Log(&(pmix_info_t)TEXT(PMIX_LOG_STDERR, text), 1, NULL, 0);
    return pause();
}

static pmix_status_t cpus(void) {
    pmix_info_t optional = FLAG(PMIX_OPTIONAL);
    pmix_value_t *found;
    bool bound = PMIx_Get(&self, PMIX_CPUSET, &optional, 1, &found) == PMIX_SUCCESS;
    printf("cpus=%s\n", bound ? found->data.string : "unbound");
    return PMIX_SUCCESS;
}

static pmix_status_t group(const char *name) {
    pmix_value_t *size;
    pmix_status_t status = PMIx_Get(&job, PMIX_JOB_SIZE, NULL, 0, &size);
    if (status != PMIX_SUCCESS)
        return status;
    pmix_proc_t members[size->data.uint32];
    for (pmix_rank_t rank = 0; rank < size->data.uint32; rank++) {
        members[rank] = self;
        members[rank].rank = rank;
    }
    pmix_info_t assign = FLAG(PMIX_GROUP_ASSIGN_CONTEXT_ID), *results = NULL;
    size_t count = 0;
    status = PMIx_Group_construct(name, members, size->data.uint32, &assign, 1, &results, &count);
    for (size_t i = 0; i < count; i++)
        if (strcmp(results[i].key, PMIX_GROUP_CONTEXT_ID) == 0)
            printf("context=%zu\n", results[i].value.data.size);
    return status == PMIX_SUCCESS ? PMIx_Group_destruct(name, NULL, 0) : status;
}

static void on_death(size_t id, pmix_status_t status, const pmix_proc_t *source, pmix_info_t info[], size_t count,
                     pmix_info_t results[], size_t result_count, pmix_event_notification_cbfunc_fn_t done, void *data) {
    (void)id, (void)status, (void)source, (void)results, (void)result_count;
    for (size_t i = 0; i < count; i++)
        if (strcmp(info[i].key, PMIX_EVENT_AFFECTED_PROC) == 0)
            printf("dead=%u\n", info[i].value.data.proc->rank);
    done(PMIX_EVENT_ACTION_COMPLETE, NULL, 0, NULL, NULL, data);
    sem_post(&told);
}

static pmix_status_t survive(void) {
    sem_init(&told, 0, 0);
    PMIx_Register_event_handler(&(pmix_status_t){PMIX_ERR_PROC_TERM_WO_SYNC}, 1, NULL, 0, on_death, NULL, NULL);
    pmix_status_t status = PMIx_Fence(NULL, 0, NULL, 0);
    if (self.rank == 1)
        raise(SIGKILL);
    sem_wait(&told);
    return status;
}

static pmix_status_t allocate(void) {
    pmix_info_t *results;
    size_t count;
    return PMIx_Allocation_request(PMIX_ALLOC_NEW, &(pmix_info_t)TEXT(PMIX_ALLOC_QUEUE, "q"), 1, &results, &count);
}

int main(int argc, char **argv) {
    pmix_status_t status = PMIx_Init(&self, NULL, 0);
    job = self;
    job.rank = PMIX_RANK_WILDCARD;
    for (int i = 1; i < argc && status == PMIX_SUCCESS; i++) {
        const char *request = argv[i];
        status = strcmp(request, "help") == 0       ? help()
                 : strcmp(request, "flood") == 0    ? flood()
                 : atoi(request) != 0               ? PMIx_Abort(atoi(request), "", NULL, 0)
                 : strcmp(request, "cpus") == 0     ? cpus()
                 : strcmp(request, "survive") == 0  ? survive()
                 : strcmp(request, "allocate") == 0 ? allocate()
                                                    : group(request);
    }
    if (status != PMIX_SUCCESS)
        puts(PMIx_Error_string(status));
    return PMIx_Finalize(NULL, 0) != PMIX_SUCCESS;
}
