/* Two kinds of command change a program's mask without anybody having asked: likwid-perfctr, and whatever the user
 * has given to --wrap. Each leaves a variable, so that the program gets its mask back at any depth of scripts. */
#include "preload.h"

/* The mask that likwid-perfctr started with. */
#define PROFILED_CPUS "GORUN_PROFILED_CPUS"
/* The program behind --wrap, as the number of its words, a blank and its path. */
#define WRAPPED "GORUN_WRAPPED"

/* Empty unless this process is likwid-perfctr. */
static char profiled[sizeof PROFILED_CPUS "=" + CPU_TEXT * MAX_CPUS];
/* gorun's variables, in case a wrapper clears its environment. */
static char *remembered[GUARD_VARIABLES - 8];

bool is_wrapper(void) { return remembered[0] != NULL; }

void start_guard(int argc, char **argv) {
    if (runs_command(argc, argv, "likwid-perfctr") && !find_variable(environ, NO_GUARD)) {
        struct mask mask = mask_of(0);
        format_mask(stpcpy(profiled, PROFILED_CPUS "="), &mask);
    }
    if (!find_variable(environ, WRAPPED)) return;
    static const char *const prefixes[] = {WRAPPED, PLANNED_CPUS, OWN, "GORUN_JOB_", "GORUN_RANK_KEY"};
    size_t count = 0;
    for (char **variable = environ; *variable; variable++) {
        for (size_t i = 0; i < COUNT(prefixes) && count < COUNT(remembered) - 1; i++) {
            if (strncmp(*variable, prefixes[i], strlen(prefixes[i])) == 0) remembered[count++] = strdup(*variable);
        }
    }
}

/* A wrapper may be the same file as the program, as two shells are, but then has more words. */
static bool is_wrapped_program(const struct stat *file, char *const argv[]) {
    const char *wrapped = value_of(remembered, WRAPPED), *path = strchr(wrapped, ' ');
    int words = 0;
    while (argv[words]) words++;
    struct stat program;
    return path && words == atoi(wrapped) && stat(path + 1, &program) == 0 && same_file(&program, file);
}

static void restore_plan(char *env[], struct mask *mask) {
    static const char *const placing[] = {
        PLACES, NUM_THREADS, PROC_BIND, "KMP_AFFINITY", "GOMP_CPU_AFFINITY", "KMP_HW_SUBSET", "KMP_PLACE_THREADS",
    };
    parse_mask(mask, value_of(remembered, PLANNED_CPUS));
    if (!find_variable(remembered, PLANNED NUM_THREADS)) return; /* they are the user's own business */
    for (size_t i = 0; i < COUNT(placing); i++) remove_variable(env, placing[i]);
    for (char **variable = remembered; *variable; variable++) {
        if (strncmp(*variable, PLANNED, strlen(PLANNED)) == 0) put_variable(env, *variable + strlen(PLANNED));
    }
    replace_variable(env, OWN PLACES "=");
    replace_variable(env, OWN NUM_THREADS "=");
    replace_variable(env, OWN PROC_BIND "=");
}

/* likwid's fault is to hand on the whole node. Any other mask is that of a command behind it. */
static void undo_widening(char *env[], struct mask *mask) {
    struct mask job;
    parse_mask(&job, value_of(env, JOB_CPUS));
    if (*profiled || is_within(&job, mask)) parse_mask(mask, value_of(env, PROFILED_CPUS));
    /* With this, likwid's marker library would do the same from within the program. */
    if (find_variable(env, "LIKWID_FILEPATH")) remove_variable(env, "LIKWID_IGNORE_CPUSET");
}

void guard_program(char *env[], struct mask *mask, const struct stat *file, char *const argv[]) {
    for (char **variable = remembered; *variable; variable++) {
        if (!find_variable(env, *variable)) put_variable(env, *variable);
    }
    if (*profiled) put_variable(env, profiled);
    bool arrives = is_wrapper() && is_wrapped_program(file, argv);
    if (arrives) remove_variable(env, WRAPPED);

    if (*value_of(env, "LIKWID_PIN")) { /* likwid is asked to pin the threads itself */
        if (IS_OURS(env, PLACES)) remove_variable(env, PLACES);
        if (IS_OURS(env, PROC_BIND)) remove_variable(env, PROC_BIND);
        return;
    }
    if (find_variable(env, PROFILED_CPUS)) undo_widening(env, mask);
    if (arrives) restore_plan(env, mask);
}
