/* Hooks on starting a program, which is where its binding is settled. The program gets the process's mask and not the
 * calling thread's place, OpenMP places that fit that mask, and either this library or no places at all. The hooks may
 * run between vfork and exec, so they change no memory but their stack. */
#include <errno.h>
#include <stdarg.h>

#include "preload.h"

/* The arguments of a call of exec or posix_spawn, except for the environment. */
struct launch {
    enum { EXEC, EXEC_FD, SPAWN } kind;
    const char *name;
    bool search;
    int fd;
    char *const *argv;
    pid_t *pid;
    const posix_spawn_file_actions_t *actions;
    const posix_spawnattr_t *attributes;
};

static int hand_over(const struct launch *l, char *const env[]) {
    if (l->kind == EXEC_FD) return next.fexecve(l->fd, l->argv, env);
    if (l->kind == EXEC) return (l->search ? next.execvpe : next.execve)(l->name, l->argv, env);
    return (l->search ? next.posix_spawnp : next.posix_spawn)(l->pid, l->name, l->actions, l->attributes, l->argv, env);
}

/* hand_over_on and examine_program are not inlined, so that their large frames take up stack only while they run. A
 * signal handler, with little stack, may start a debugger. */
__attribute__((noinline)) static int hand_over_on(const struct mask *mask, const struct launch *launch, char *env[]) {
    struct mask before;
    read_mask(0, &before);
    set_mask(0, mask);
    int result = hand_over(launch, env);
    set_mask(0, &before);
    return result;
}

__attribute__((noinline)) static enum linkage examine_program(const struct launch *launch, struct stat *file) {
    int saved = errno, fd = launch->kind == EXEC_FD ? launch->fd : open_program(launch->name, launch->search);
    fstat(fd, file);
    enum linkage linkage = linkage_of(fd);
    if (launch->kind != EXEC_FD) KERNEL(SYS_close, fd);
    errno = saved;
    return linkage;
}

static int settle_and_start(const struct launch *launch, char *const given[]) {
    size_t count = 0;
    while (given && given[count]) count++;
    char *env[count + GUARD_VARIABLES + CONTAINER_VARIABLES + 2];
    if (given) memcpy(env, given, count * sizeof *env);
    env[count] = NULL;

    struct stat file = {0};
    enum linkage linkage = examine_program(launch, &file);
    struct mask mask;
    read_mask(0, &mask);
    guard_program(env, &mask, &file, launch->argv);
    adapt_contained_program(env, linkage == FOREIGN);
    /* A script that sets LD_PRELOAD to a library of its own rarely means to lose ours, so ours is put back. A script
     * that empties or unsets the variable does mean to. */
    bool listed = linkage != FOREIGN && (*value_of(env, PRELOAD) || is_wrapper());
    char libraries[preload_text(env)], variables[FOLLOW_TEXT(cpus_in(&mask))];
    if (!listed || find_variable(env, PLANNED_CPUS)) list_library(env, listed, libraries);
    follow_mask(env, &mask, linkage != LOADS_LIBRARY || !listed, variables);
    if (!listed && linkage != STATIC) withdraw_places(env);
    return runs_on(0, &mask) ? hand_over(launch, env) : hand_over_on(&mask, launch, env);
}

static int start_program(struct launch launch, char *const env[]) {
    look_up();
    /* An environment with neither gorun's variables nor LD_PRELOAD is not the rank's, and is left as it is, unless it
     * comes from the command of --wrap. */
    bool ours = find_variable(env, PLANNED_CPUS) || find_variable(env, PRELOAD) || is_wrapper();
    bool unpinned = unpin();
    int result = ours && launch.name && launch.argv ? settle_and_start(&launch, env) : hand_over(&launch, env);
    repin(unpinned);
    return result;
}

/* glibc's variants of exec call each other internally, past any hook, so each needs a hook of its own. */

EXPORT int execve(const char *path, char *const argv[], char *const env[]) {
    return start_program((struct launch){.kind = EXEC, .name = path, .argv = argv}, env);
}

EXPORT int execv(const char *path, char *const argv[]) {
    return start_program((struct launch){.kind = EXEC, .name = path, .argv = argv}, environ);
}

EXPORT int execvpe(const char *name, char *const argv[], char *const env[]) {
    return start_program((struct launch){.kind = EXEC, .name = name, .search = true, .argv = argv}, env);
}

EXPORT int execvp(const char *name, char *const argv[]) {
    return start_program((struct launch){.kind = EXEC, .name = name, .search = true, .argv = argv}, environ);
}

EXPORT int fexecve(int fd, char *const argv[], char *const env[]) {
    return start_program((struct launch){.kind = EXEC_FD, .name = "", .fd = fd, .argv = argv}, env);
}

static int start_list(struct launch launch, const char *first, va_list rest, bool has_env) {
    va_list counting;
    va_copy(counting, rest);
    size_t count = 0;
    for (const char *word = first; word; word = va_arg(counting, const char *)) count++;
    va_end(counting);
    char *argv[count + 1];
    argv[0] = (char *)first;
    for (size_t i = 1; i <= count; i++) argv[i] = va_arg(rest, char *);
    launch.argv = argv;
    return start_program(launch, has_env ? va_arg(rest, char **) : environ);
}

#define EXEC_LIST(function, searches, has_env)                                                                  \
    EXPORT int function(const char *name, const char *first, ...) {                                             \
        va_list rest;                                                                                           \
        va_start(rest, first);                                                                                  \
        int result = start_list((struct launch){.kind = EXEC, .name = name, .search = searches}, first, rest,   \
                                has_env);                                                                       \
        va_end(rest);                                                                                           \
        return result;                                                                                          \
    }

EXEC_LIST(execl, false, false)
EXEC_LIST(execlp, true, false)
EXEC_LIST(execle, false, true)

EXPORT int posix_spawn(pid_t *pid, const char *path, const posix_spawn_file_actions_t *actions,
                       const posix_spawnattr_t *attributes, char *const argv[], char *const env[]) {
    return start_program((struct launch){SPAWN, path, false, -1, argv, pid, actions, attributes}, env);
}

EXPORT int posix_spawnp(pid_t *pid, const char *name, const posix_spawn_file_actions_t *actions,
                        const posix_spawnattr_t *attributes, char *const argv[], char *const env[]) {
    return start_program((struct launch){SPAWN, name, true, -1, argv, pid, actions, attributes}, env);
}

/* system and popen start a shell with environ, past the hooks above. This library then loads into the shell and does
 * the rest there. If the program has taken it out of LD_PRELOAD, or the shell cannot load it, the shell must get no
 * places. */
static bool before_shell(void) {
    look_up();
    char *listed = strstr(value_of(environ, PRELOAD), library_path());
    struct stat file;
    if (listed && examine_program(&(struct launch){.kind = EXEC, .name = "/bin/sh"}, &file) == FOREIGN) {
        memset(listed, ':', strlen(library_path()));
    }
    if (!listed || *listed == ':') withdraw_places(environ);
    return unpin();
}

EXPORT int system(const char *command) {
    bool unpinned = before_shell();
    int status = next.system(command);
    repin(unpinned);
    return status;
}

EXPORT FILE *popen(const char *command, const char *mode) {
    bool unpinned = before_shell();
    FILE *stream = next.popen(command, mode);
    repin(unpinned);
    return stream;
}
