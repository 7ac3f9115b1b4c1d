// A bare PMIx client that prints its place in the job, from PMIx's standard keys. With an argument, rank 0 then spawns
// two more of itself, and every rank stays until those have started.
#include <pmix.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define FLAG(name) {.key = name, .value = {.type = PMIX_BOOL, .data.flag = true}}

static void check(pmix_status_t status, const char *action) {
    if (status != PMIX_SUCCESS) {
        fprintf(stderr, "%s: %s\n", action, PMIx_Error_string(status));
        exit(1);
    }
}

static pmix_value_t *get(const pmix_proc_t *of, const char *key, pmix_data_type_t type) {
    pmix_value_t *value;
    check(PMIx_Get(of, key, &(pmix_info_t)FLAG(PMIX_IMMEDIATE), 1, &value), key);
    check(value->type == type ? PMIX_SUCCESS : PMIX_ERR_TYPE_MISMATCH, key);
    return value;
}

static void spawn(char *program) {
    pmix_app_t app = {.cmd = program, .argv = (char *[]){program, NULL}, .maxprocs = 2};
    pmix_nspace_t children;
    check(PMIx_Spawn(NULL, 0, &app, 1, children), "spawn");
}

int main(int argc, char **argv) {
    pmix_proc_t self, job;
    check(PMIx_Init(&self, NULL, 0), "init");
    job = self;
    job.rank = PMIX_RANK_WILDCARD;
    printf("global=%u in-app=%u on-node=%u", get(&self, PMIX_GLOBAL_RANK, PMIX_PROC_RANK)->data.rank,
           get(&self, PMIX_APP_RANK, PMIX_PROC_RANK)->data.rank, get(&job, PMIX_NODE_SIZE, PMIX_UINT32)->data.uint32);
    pmix_data_array_t *local = get(&job, PMIX_LOCAL_PROCS, PMIX_DATA_ARRAY)->data.darray;
    for (size_t i = 0; i < local->size; i++) {
        pmix_proc_t *proc = (pmix_proc_t *)local->array + i;
        printf(" %s:%u", strcmp(proc->nspace, self.nspace) == 0 ? "own" : "other", proc->rank);
    }
    puts("");
    if (argc > 1 && self.rank == 0)
        spawn(argv[0]);
    check(PMIx_Fence(NULL, 0, NULL, 0), "fence");
    return PMIx_Finalize(NULL, 0) != PMIX_SUCCESS;
}
