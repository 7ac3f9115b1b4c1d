/* The Slurm plugin. Just before a task starts its program, it asks gorun where the task belongs, and applies the
 * answer. No hook ever returns an error, for which Slurm could drain the node. */
#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <slurm/spank.h>

#include "plugin.h"

SPANK_PLUGIN(gorun, 1)

/* The batch, extern and interactive steps have numbers from here on. */
#define FIRST_RESERVED_STEP 0xfffffff0u
#define MAX_TIMEOUT 3600
#define MAX_FLAGS 65536

static bool on_by_default = true;
static int timeout_seconds = 5;
/* The value of --gorun, or NULL. */
static char *choice;
/* Shared by the step's tasks on this node, so that only one of them reports a failure. */
static atomic_flag *reported;
/* The root directory before any plugin has changed it. */
static struct stat node_root;
static bool has_others_option;

static bool starts_with(const char *text, const char *prefix) { return strncmp(text, prefix, strlen(prefix)) == 0; }

static int choose(int, const char *, int);

static struct spank_option option = {
    .name = "gorun", .arginfo = "on|off|FLAGS", .has_arg = 1, .cb = choose,
    .usage = "Whether gorun places each task and its threads, or flags as `gorun exec` takes them.",
};

static int choose(int id, const char *value, int remote) {
    (void)id;
    if (!value) return ESPANK_SUCCESS;
    if (!remote && strlen(value) > MAX_FLAGS) {
        slurm_error("gorun: --gorun takes at most %d bytes", MAX_FLAGS);
        return -1; /* this stops srun, and no node has seen the step */
    }
    free(choice);
    choice = strdup(value);
    return ESPANK_SUCCESS;
}

static bool configure(const char *argument) {
    int seconds = 0, length = 0;
    if (strcmp(argument, "default=on") == 0) {
        on_by_default = true;
    } else if (strcmp(argument, "default=off") == 0) {
        on_by_default = false;
    } else if (sscanf(argument, "timeout=%4d%n", &seconds, &length) == 1 && argument[length] == '\0' &&
               seconds > 0 && seconds <= MAX_TIMEOUT) {
        timeout_seconds = seconds;
    } else {
        return false;
    }
    return true;
}

/* Slurm removes the variables for a step's options as soon as all plugins are initialized. */
static bool finds_others_option(spank_t spank) {
    static const char prefix[] = "_SLURM_SPANK_OPTION_";
    char **env;
    if (spank_get_item(spank, S_JOB_ENV, &env) != ESPANK_SUCCESS) return false;
    for (; env && *env; env++) {
        if (starts_with(*env, prefix) && !starts_with(*env + strlen(prefix), "gorun_gorun=")) return true;
    }
    return false;
}

int slurm_spank_init(spank_t spank, int argc, char *argv[]) {
    for (int i = 0; i < argc; i++) {
        if (!configure(argv[i]) && spank_context() == S_CTX_LOCAL) {
            slurm_error("gorun: ignoring \"%.80s\" in plugstack.conf; the plugin takes default=on, default=off "
                        "and timeout=SECONDS, from 1 to %d", argv[i], MAX_TIMEOUT);
        }
    }
    spank_option_register(spank, &option);
    if (spank_context() == S_CTX_REMOTE) {
        void *shared = mmap(NULL, sizeof *reported, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
        reported = shared == MAP_FAILED ? NULL : shared;
        (void)stat("/", &node_root);
        has_others_option = finds_others_option(spank);
    }
    return ESPANK_SUCCESS;
}

/* Reports whether this step is srun --pty. Only the step's first task has the terminal. All its tasks have
 * SLURM_PTY_PORT, but so do the steps that are started from them. So the port is copied to GORUN_PTY_PORT, and a step
 * that finds the two equal has only inherited the variable. */
static bool note_terminal(spank_t spank) {
    char port[16], seen[16] = "";
    if (spank_getenv(spank, "SLURM_PTY_PORT", port, sizeof port) != ESPANK_SUCCESS) return false;
    spank_getenv(spank, "GORUN_PTY_PORT", seen, sizeof seen);
    spank_setenv(spank, "GORUN_PTY_PORT", port, 1);
    return strcmp(port, seen) != 0;
}

static bool is_wanted(spank_t spank) {
    bool terminal = note_terminal(spank);
    uint32_t step;
    if (spank_get_item(spank, S_JOB_STEPID, &step) != ESPANK_SUCCESS || step >= FIRST_RESERVED_STEP) return false;
    return choice ? strcmp(choice, "off") != 0 : on_by_default && !terminal;
}

/* Finds PREFIX/bin/gorun from the plugin's own path, which with links resolved is PREFIX/lib/gorun/spank_gorun.so. */
static void find_gorun(char path[static PATH_MAX]) {
    Dl_info self;
    char prefix[PATH_MAX];
    if (!dladdr(&option, &self) || !realpath(self.dli_fname, prefix)) prefix[0] = '\0';
    for (int level = 0; level < 3 && strchr(prefix, '/'); level++) *strrchr(prefix, '/') = '\0';
    snprintf(path, PATH_MAX, "%.*s/bin/gorun", PATH_MAX - (int)sizeof "/bin/gorun", prefix);
}

/* Reports whether a plugin such as pyxis has moved this task into a container. */
static bool has_new_root(void) {
    struct stat root;
    return stat("/", &root) == 0 && (root.st_dev != node_root.st_dev || root.st_ino != node_root.st_ino);
}

/* Reports whether another plugin will act on the task after this one. Slurm loads and calls them in the same order. */
static bool is_followed(void) {
    Dl_info self;
    struct link_map *own;
    if (!dladdr1(&option, &self, (void **)&own, RTLD_DL_LINKMAP)) return false;
    for (const struct link_map *later = own->l_next; later; later = later->l_next) {
        void *plugin = dlopen(later->l_name, RTLD_LAZY | RTLD_NOLOAD);
        if (plugin && dlsym(plugin, "slurm_spank_task_init")) return true;
    }
    return false;
}

static void set_variables(spank_t spank, const struct answer *answer) {
    /* A task that is yet to move into a container would not find gorun's library there. */
    bool may_move = has_others_option && is_followed();
    FOR_EACH_RECORD(record, answer) {
        char *equals = strchr(record, '=');
        if (may_move && starts_with(record + 1, "LD_PRELOAD=")) continue;
        if (*record == RECORD_UNSET) spank_unsetenv(spank, record + 1);
        if (*record != RECORD_SET || !equals) continue;
        *equals = '\0';
        spank_setenv(spank, record + 1, equals + 1, 1);
        *equals = '=';
    }
}

static void pass_on_messages(const struct answer *answer) {
    char text[4096];
    ssize_t count;
    for (off_t at = 0; (count = pread(answer->messages, text, sizeof text, at)) > 0; at += count) {
        if (write(STDERR_FILENO, text, (size_t)count) != count) return;
    }
}

static bool is_first_to_report(void) { return !reported || !atomic_flag_test_and_set(reported); }

/* Only the first line of gorun's standard error is shown, since a crash prints hundreds. */
static void warn(spank_t spank, const struct answer *answer, const char *gorun, const char *failure) {
    if (!is_first_to_report()) return;
    char node[HOST_NAME_MAX + 1] = "this node", said[512] = "";
    spank_getenv(spank, "SLURMD_NODENAME", node, sizeof node);
    if (pread(answer->messages, said, sizeof said - 1, 0) > 0) said[strcspn(said, "\n")] = '\0';
    const char *words = starts_with(said, "gorun: ") ? said + strlen("gorun: ") : said;
    dprintf(STDERR_FILENO, "gorun: warning: tasks on %s run as Slurm placed them, because %s %s%s%s\n", node, gorun,
            failure, *words ? ": " : "", words);
}

static void apply(spank_t spank, const struct answer *answer, const char *gorun, bool has_flags) {
    /* When the tasks are refused together, gorun gives the reason in only one of them. */
    bool has_reason = lseek(answer->messages, 0, SEEK_END) > 0;
    if (answer->verdict == RECORD_REFUSED && has_flags) {
        if (has_reason && is_first_to_report()) pass_on_messages(answer);
        _exit(STATUS_REFUSED); /* to Slurm, this is the program's own status */
    } else if (answer->verdict == RECORD_REFUSED) {
        if (has_reason) warn(spank, answer, gorun, "cannot place them");
    } else if (answer->verdict != RECORD_PLACED) {
        warn(spank, answer, gorun, answer->failure);
    } else if (!bind_task(answer->records, answer->size)) {
        warn(spank, answer, gorun, "chose a binding that the kernel refused");
    } else {
        set_variables(spank, answer);
        pass_on_messages(answer);
    }
}

/* This runs in the task's own process, as the job's user, with the mask and the cgroup that Slurm gave it. */
int slurm_spank_task_init(spank_t spank, int plugin_argc, char *plugin_argv[]) {
    (void)plugin_argc, (void)plugin_argv;
    int argc = 0;
    char **argv, **env;
    if (!is_wanted(spank) || spank_get_item(spank, S_JOB_ARGV, &argc, &argv) != ESPANK_SUCCESS || argc < 1 ||
        spank_get_item(spank, S_JOB_ENV, &env) != ESPANK_SUCCESS || is_launcher(argc, argv)) {
        return ESPANK_SUCCESS;
    }
    char gorun[PATH_MAX], sibling_wait[32];
    find_gorun(gorun);
    if (!choice && has_new_root() && access(gorun, X_OK) != 0) return ESPANK_SUCCESS; /* few containers have gorun */
    snprintf(sibling_wait, sizeof sibling_wait, "%d.%d", timeout_seconds / 2, timeout_seconds % 2 * 5);
    char *flags = choice && strcmp(choice, "on") != 0 ? choice : "";
    char *const start[] = {gorun, "--gorun-role=spank", sibling_wait, flags};
    const size_t start_count = sizeof start / sizeof *start;
    char **command = calloc(start_count + (size_t)argc + 1, sizeof *command);
    if (!command) return ESPANK_SUCCESS;
    memcpy(command, start, sizeof start);
    memcpy(command + start_count, argv, (size_t)argc * sizeof *argv);

    struct answer answer = ask(command, env, timeout_seconds);
    apply(spank, &answer, gorun, *flags != '\0');
    discard(&answer);
    free(command);
    return ESPANK_SUCCESS;
}
