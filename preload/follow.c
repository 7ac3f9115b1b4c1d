/* A mask that somebody has set on purpose, as with taskset, is respected. gorun's places and its default thread count
 * were meant for the rank's planned mask, so they are worked out again for the new one. Variables that the user has set
 * stay as they are. */
#include <fcntl.h>
#include <sys/param.h>

#include "preload.h"

/* Reads the hwthreads of the core that a CPU belongs to. The mask is left empty if sysfs does not list them. */
static void read_core(struct mask *core, int cpu) {
    char path[96], list[128] = "";
    strcpy(format_number(stpcpy(path, "/sys/devices/system/cpu/cpu"), cpu), "/topology/thread_siblings_list");
    long fd = KERNEL(SYS_openat, AT_FDCWD, (long)path, O_RDONLY | O_CLOEXEC);
    KERNEL(SYS_read, fd, (long)list, sizeof list - 1);
    KERNEL(SYS_close, fd);
    parse_mask(core, list);
}

/* Writes a place for each core or hwthread of a mask, and returns their number. */
static int list_places(char *text, const struct mask *mask, bool by_core) {
    int count = 0;
    for (int cpu = 0; cpu < MAX_CPUS; cpu++) {
        if (!has_cpu(mask, cpu)) continue;
        struct mask place = {0};
        if (by_core) read_core(&place, cpu);
        CPU_SET_S(cpu, sizeof place, place.sets);
        CPU_AND_S(sizeof place, place.sets, place.sets, mask->sets);
        int first = 0;
        while (!has_cpu(&place, first)) first++;
        if (first == cpu) text = stpcpy(format_mask(stpcpy(text, count++ ? ",{" : "{"), &place), "}");
    }
    return count;
}

/* A script that widens one rank's mask, for example to a NUMA node, does so for the neighbouring ranks too. This
 * estimates how many ranks then share the mask. */
static int count_sharers(char *const env[], const struct mask *mask) {
    struct mask job;
    parse_mask(&job, value_of(env, JOB_CPUS));
    long ranks = atoi(value_of(env, "GORUN_LOCAL_SIZE"));
    return MAX(MIN(ranks * cpus_in(mask) / MAX(cpus_in(&job), 1), ranks), 1);
}

static bool is_nested(char *const env[]) { return strchr(value_of(env, NUM_THREADS), ','); }

/* Takes "GORUN_OWN_NAME=VALUE", which notes that the value is gorun's. The tail of the same string sets NAME itself. */
static void give_variable(char *env[], char *own_variable) {
    replace_variable(env, own_variable);
    replace_variable(env, own_variable + strlen(OWN));
}

/* Puts back a variable's planned value, if this library has changed it since. */
static void restore(char *env[], const char *own, char *unchanged, const char *planned) {
    char **slot = find_variable(env, planned);
    if (!slot || !*value_of(env, own)) return;
    replace_variable(env, *slot + strlen(PLANNED));
    replace_variable(env, unchanged);
}

#define RESTORE(env, name) restore(env, OWN name, WRITABLE(OWN name "="), PLANNED name)

/* Works out the places and the thread count for a mask other than the planned one. It is not inlined, so that the usual
 * case, in which the mask is as planned, needs little stack. */
__attribute__((noinline)) static void fit(char *env[], const struct mask *mask, const struct mask *planned,
                                          bool unaided, char *text) {
    bool our_places = IS_OURS(env, PLACES), our_count = IS_OURS(env, NUM_THREADS), inside = is_within(mask, planned);
    int planned_count = atoi(value_of(env, PLANNED NUM_THREADS)), count = atoi(value_of(env, NUM_THREADS));
    bool by_hwthread = find_variable(env, OWN NUM_THREADS) && planned_count == cpus_in(planned);
    /* env may still point into this buffer from an earlier call, so each variable has a fixed position in it. */
    char *own_count = text, *own_places = text + 64, *places = stpcpy(own_places, OWN PLACES "=");
    int room = list_places(places, mask, !by_hwthread && cpus_in(mask) > 1);
    int sharers = inside ? 1 : count_sharers(env, mask);
    if (our_count) count = MAX(inside ? MIN(room, planned_count) : room / sharers, 1);
    /* Ranks that share a mask would all pin their first threads to its first core. A single place that covers the whole
     * mask lets the threads float. */
    if ((count == 1 && !is_nested(env)) || sharers > 1 || (unaided && !inside)) {
        strcpy(format_mask(stpcpy(places, "{"), mask), "}");
    }
    format_number(stpcpy(own_count, OWN NUM_THREADS "="), count);
    if (our_places) give_variable(env, own_places);
    if (our_count) give_variable(env, own_count);
}

void follow_mask(char *env[], const struct mask *mask, bool unaided, char *text) {
    if (has_vendors_binding(env)) withdraw_places(env);
    bool our_places = IS_OURS(env, PLACES), our_count = IS_OURS(env, NUM_THREADS);
    if ((!our_places && !our_count) || cpus_in(mask) == 0) return;
    /* If a script asks for nested levels, as in OMP_NUM_THREADS=2,4, the inner teams would overlap under "close". */
    if (is_nested(env) && IS_OURS(env, PROC_BIND)) give_variable(env, WRITABLE(OWN PROC_BIND "=spread"));

    struct mask planned;
    parse_mask(&planned, value_of(env, PLANNED_CPUS));
    /* With --no-guard, a wider mask may come from a profiler. The planned places then stay, and keep the threads on the
     * rank's CPUs. */
    if (find_variable(env, NO_GUARD) ? !is_within(&planned, mask) : !same_mask(&planned, mask)) {
        fit(env, mask, &planned, unaided, text);
        return;
    }
    if (our_places) RESTORE(env, PLACES);
    if (our_count) RESTORE(env, NUM_THREADS);
}

bool has_vendors_binding(char *const env[]) {
    const char *intel = value_of(env, "KMP_AFFINITY");
    return *value_of(env, "GOMP_CPU_AFFINITY") ||
           (*intel && strcmp(intel, "verbose") != 0 && strcmp(intel, value_of(env, PLANNED "KMP_AFFINITY")) != 0);
}

void withdraw_places(char *env[]) {
    if (!IS_OURS(env, PLACES) || (find_variable(env, PROC_BIND) && !IS_OURS(env, PROC_BIND))) return;
    remove_variable(env, PLACES);
    remove_variable(env, PROC_BIND);
}
