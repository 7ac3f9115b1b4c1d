/* A site's Slurm plugin, for tests. Like pyxis, it moves a task to another root directory just before the task's
 * program starts. --container-image=DIR does so under a name that gorun knows, and --root=DIR under one that it does
 * not. --greet only sets GREETED in the task. The user must be root. */
#define _GNU_SOURCE
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <slurm/spank.h>

SPANK_PLUGIN(root, 1)

enum { ROOT, IMAGE, GREET };

static char *root;
static int greets;

static int choose(int id, const char *value, int remote) {
    (void)remote;
    if (id == GREET) {
        greets = 1;
    } else {
        root = strdup(value);
    }
    return ESPANK_SUCCESS;
}

int slurm_spank_init(spank_t spank, int argc, char *argv[]) {
    (void)argc, (void)argv;
    static struct spank_option options[] = {
        {"root", "DIR", "The tasks' root directory.", 1, ROOT, choose},
        {"container-image", "DIR", "The same as --root.", 1, IMAGE, choose},
        {"greet", NULL, "Set GREETED in the tasks.", 0, GREET, choose},
    };
    for (size_t i = 0; i < sizeof options / sizeof *options; i++) spank_option_register(spank, &options[i]);
    return ESPANK_SUCCESS;
}

/* The task stays in a working directory of the same name, if the new root has one. */
int slurm_spank_task_init(spank_t spank, int argc, char *argv[]) {
    (void)argc, (void)argv;
    char dir[PATH_MAX];
    if (greets) spank_setenv(spank, "GREETED", "yes", 1);
    if (!root) return ESPANK_SUCCESS;
    if (!getcwd(dir, sizeof dir) || chroot(root) != 0 || (chdir(dir) != 0 && chdir("/") != 0)) {
        slurm_error("cannot enter %s: %m", root);
        _exit(1);
    }
    return ESPANK_SUCCESS;
}
