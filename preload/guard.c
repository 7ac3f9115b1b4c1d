/* Two kinds of command change a program's mask without anybody having asked: likwid-perfctr, and whatever the user has
 * given to --wrap. For each, a variable is passed down, so that the program gets its mask back however many scripts lie
 * between the command and the program. */
#include <errno.h>
#include <fcntl.h>
#include <sys/auxv.h>

#include "preload.h"

/* The mask that likwid-perfctr started with. */
#define PROFILED_CPUS "GORUN_PROFILED_CPUS"
/* Identifies the program behind --wrap, as "ARGC PATH". It has the program's name in place of the path if the wrapper
 * may find another file of that name, as in a container. */
#define WRAPPED "GORUN_WRAPPED"

/* The variable PROFILED_CPUS for this process's children. It is empty unless this process is likwid-perfctr. */
static char profiled[sizeof PROFILED_CPUS "=" + CPU_TEXT * MAX_CPUS];
/* Copies of gorun's variables, in case a wrapper clears its environment. It is empty unless this is a wrapper. */
static char *remembered[GUARD_VARIABLES - 8];

bool is_wrapper(void) { return remembered[0] != NULL; }

void start_guard(int argc, char **argv) {
    if (runs_command(argc, argv, "likwid-perfctr") && !find_variable(environ, NO_GUARD)) {
        struct mask mask;
        read_mask(0, &mask);
        format_mask(stpcpy(profiled, PROFILED_CPUS "="), &mask);
    }
    if (!find_variable(environ, WRAPPED)) return;
    static const char *const prefixes[] = {WRAPPED, PLANNED_CPUS, OWN, "GORUN_JOB_"};
    size_t count = 0;
    for (char **variable = environ; *variable; variable++) {
        for (size_t i = 0; i < COUNT(prefixes) && count < COUNT(remembered) - 1; i++) {
            if (strncmp(*variable, prefixes[i], strlen(prefixes[i])) == 0) remembered[count++] = strdup(*variable);
        }
    }
}

static bool stat_program(const char *name, struct stat *file) {
    int saved = errno, fd = open_program(name, true);
    bool found = stat_at(fd, "", file);
    KERNEL(SYS_close, fd);
    errno = saved;
    return found;
}

/* A wrapper may be the same file as the program, as when both are shells, but then it has more arguments. */
static bool is_wrapped_program(char *const env[], const struct stat *file, int words) {
    const char *wrapped = value_of(env, WRAPPED), *path = strchr(wrapped, ' ');
    struct stat program;
    return path && words == atoi(wrapped) && stat_program(path + 1, &program) && same_file(&program, file);
}

/* Puts back the rank's planned mask and OpenMP variables. env grows by at most `room` variables. */
static void restore_plan(char *env[], struct mask *mask, int room) {
    static const char *const planned[] = {
        PLANNED NUM_THREADS, PLANNED PLACES, PLANNED PROC_BIND, PLANNED "KMP_AFFINITY", PLANNED "GOMP_CPU_AFFINITY",
        PLANNED "KMP_HW_SUBSET", PLANNED "KMP_PLACE_THREADS",
    };
    parse_mask(mask, value_of(env, PLANNED_CPUS));
    if (!find_variable(env, PLANNED NUM_THREADS)) return; /* gorun set no OpenMP variables */
    for (size_t i = 0; i < COUNT(planned); i++) {
        room += find_variable(env, planned[i] + strlen(PLANNED)) != NULL;
        remove_variable(env, planned[i] + strlen(PLANNED));
        char **slot = find_variable(env, planned[i]);
        if (slot && room > 0) put_variable(env, *slot + strlen(PLANNED)), room--;
    }
    replace_variable(env, WRITABLE(OWN PLACES "="));
    replace_variable(env, WRITABLE(OWN NUM_THREADS "="));
    replace_variable(env, WRITABLE(OWN PROC_BIND "="));
}

/* likwid-perfctr's fault is to give its child the whole node. Any other mask that is found further down was set on
 * purpose, by a command between likwid-perfctr and the program, and stays. */
static void undo_widening(char *env[], struct mask *mask) {
    struct mask job;
    parse_mask(&job, value_of(env, JOB_CPUS));
    if (*profiled || is_within(&job, mask)) parse_mask(mask, value_of(env, PROFILED_CPUS));
    /* LIKWID_FILEPATH shows that likwid's marker library is in use. With LIKWID_IGNORE_CPUSET, that library would widen
     * the mask again from within the program. */
    if (find_variable(env, "LIKWID_FILEPATH")) remove_variable(env, "LIKWID_IGNORE_CPUSET");
}

static void guard(char *env[], struct mask *mask, const struct stat *file, int words, int room) {
    bool arrives = is_wrapped_program(env, file, words);
    if (arrives) remove_variable(env, WRAPPED);
    if (*value_of(env, "LIKWID_PIN")) { /* likwid is asked to pin the threads itself */
        if (IS_OURS(env, PLACES)) remove_variable(env, PLACES);
        if (IS_OURS(env, PROC_BIND)) remove_variable(env, PROC_BIND);
        return;
    }
    if (find_variable(env, PROFILED_CPUS)) undo_widening(env, mask);
    if (arrives) restore_plan(env, mask, room + 1);
}

void guard_program(char *env[], struct mask *mask, const struct stat *file, char *const argv[]) {
    for (char **variable = remembered; *variable; variable++) add_variable(env, *variable);
    if (*profiled) put_variable(env, profiled);
    int words = 0;
    while (argv[words]) words++;
    guard(env, mask, file, words, GUARD_VARIABLES - COUNT(remembered) - 1);
}

/* Returns this process's argc from /proc, because an OpenMP runtime may call a hook before our constructor is given the
 * arguments. For a script, the words of its interpreter are not counted. */
static int count_own_words(const char *path) {
    char text[512] = "";
    long fd = KERNEL(SYS_openat, AT_FDCWD, (long)"/proc/self/cmdline", O_RDONLY | O_CLOEXEC);
    long length = KERNEL(SYS_read, fd, (long)text, sizeof text - 1);
    int words = 0;
    for (long at = 0, index = 0; at < length && index < 3; at += strlen(text + at) + 1, index++) {
        if (index > 0 && strcmp(text + at, path) == 0 && strcmp(text, path) != 0) words = -index;
    }
    for (; length > 0; length = KERNEL(SYS_read, fd, (long)text, sizeof text)) {
        for (long i = 0; i < length; i++) words += text[i] == '\0';
    }
    KERNEL(SYS_close, fd);
    return words;
}

/* This is needed when the parent started the program without calling our exec hooks, as a parent written in Go does. */
void guard_process(void) {
    if (!find_variable(environ, WRAPPED) && !find_variable(environ, PROFILED_CPUS)) return;
    const char *path = (const char *)getauxval(AT_EXECFN);
    struct stat file = {0};
    struct mask mask;
    read_mask(0, &mask);
    stat_program(path, &file); /* valgrind gives the name as it was typed */
    guard(environ, &mask, &file, count_own_words(path), 0);
    set_mask(0, &mask);
}
