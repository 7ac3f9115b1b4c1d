/* Keeps UCX from patching libc, on a node where nothing needs its memory events. */
#include <fcntl.h>

#include "preload.h"

/* The start of ucm_global_config_t, which is part of UCX's public interface. */
struct ucm_options {
    int log_level, enable_events, hook_mode;
};

/* The hook_mode that patches the functions' code. */
#define BISTRO 2

/* Whether a variable or a line of ucx.conf configures the events, or insists on a cache that needs them. A variable may
 * have a library's prefix, as in MPI_UCX_RCACHE_ENABLE. */
static bool is_about_events(const char *setting) {
    static const char *const names[] = {"UCX_MEM_", "UCX_RCACHE_ENABLE", "UCX_MEMTYPE_CACHE"};
    if (starts_with(setting, "GORUN_")) return false;
    for (size_t i = 0; i < COUNT(names); i++) {
        if (memmem(setting, strcspn(setting, "=#;"), names[i], strlen(names[i]))) return true;
    }
    return false;
}

static bool is_steered_from(const char *directory) {
    char text[PATH_MAX];
    snprintf(text, sizeof text, "%s/ucx.conf", directory);
    struct stat info;
    FILE *file = *directory && stat_at(AT_FDCWD, text, &info) && S_ISREG(info.st_mode) ? fopen(text, "re") : NULL;
    bool steers = false;
    while (file && !steers && fgets(text, sizeof text, file)) steers = is_about_events(text);
    if (file) fclose(file);
    return steers;
}

static bool is_steered(const void *library) {
    for (char **variable = environ; *variable; variable++) {
        if (is_about_events(*variable)) return true;
    }
    char own[PATH_MAX], older[PATH_MAX];
    const char *directories[] = {
        "/etc/ucx", path_beside(library, "../etc/ucx", own),
        "/etc", path_beside(library, "../etc", older), /* UCX 1.16 and earlier */
        value_of(environ, "HOME"), value_of(environ, "UCX_CONFIG_DIR"), ".",
    };
    for (size_t i = 0; i < COUNT(directories); i++) {
        if (is_steered_from(directories[i])) return true;
    }
    return false;
}

/* libucs's constructor calls this function of libucm with the settings that it has read into a local variable. */
EXPORT void ucm_set_global_opts(struct ucm_options *options) {
    const void *caller = __builtin_return_address(0);
    __typeof__(ucm_set_global_opts) *real = hidden_function(caller, "ucm_set_global_opts");
    bool has_defaults = options->enable_events == 1 && options->hook_mode == BISTRO;
    bool is_from_ucx = starts_with(basename(object_at(caller).path), "libucs");
    if (has_defaults && is_from_ucx && *tuning("GORUN_UCX_MEM_EVENTS") && !is_steered(real)) options->enable_events = 0;
    if (real) real(options);
}
