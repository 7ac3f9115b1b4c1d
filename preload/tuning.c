/* The part of MPI tuning that only the rank can do. internal/rank/tuning decides what the job's nodes lack.
 *
 * A variable such as OMPI_MCA_btl replaces the list in the site's files, and behind a script, Python or a container
 * gorun cannot tell which files those are. So it puts its exclusions in GORUN_OMPI_MCA_btl, and they are added to the
 * site's own here, once Open MPI has found its files and before it loads any transport. */
#include <dlfcn.h>
#include <limits.h>
#include <stdatomic.h>
#include <strings.h>

#include "preload.h"

#define MCA "OMPI_MCA_"

/* A list of components. Open MPI knows it by a short name and by a long one. */
static struct selection {
    const char *name, *long_name, *variable, *ours;
    /* The value from the files, or NULL. */
    char *configured;
    /* Whether it comes from the environment or the override file, and so must stay as it is. */
    bool is_fixed;
} selections[] = {
    {.name = "btl", .long_name = "opal_btl", .variable = MCA "btl", .ours = "GORUN_" MCA "btl"},
    {.name = "mtl", .long_name = "ompi_mtl", .variable = MCA "mtl", .ours = "GORUN_" MCA "mtl"},
};

/* Whether some setting asks for libfabric or PSM, which can be made to work over TCP, or brings in further files. */
static bool is_steered;
static bool reading_fixed_settings;

static bool starts_with(const char *text, const char *prefix) { return strncmp(text, prefix, strlen(prefix)) == 0; }

static void note_setting(const char *name, const char *value) {
    static const char *const steering[] = {"_ofi_", "_psm", "_usnic_", "_file_prefix"};
    value = value ? value : "";
    for (size_t i = 0; i < COUNT(steering); i++) is_steered |= strstr(name, steering[i]) != NULL;
    is_steered |= strstr(name, "pml") && (*value == '^' ? strstr(value, "ob1") : strstr(value, "cm"));
    for (struct selection *s = selections; s < selections + COUNT(selections); s++) {
        if (strcmp(name, s->name) != 0 && strcmp(name, s->long_name) != 0) continue;
        free(s->configured);
        s->configured = strdup(value);
        s->is_fixed |= reading_fixed_settings || !s->configured;
    }
}

static void note_environment(void) {
    for (char **variable = environ; *variable; variable++) {
        is_steered |= starts_with(*variable, "FI_PROVIDER");
        const char *equals = strchr(*variable, '=');
        if (!equals || !starts_with(*variable, MCA)) continue;
        char name[256];
        snprintf(name, sizeof name, "%.*s", (int)(equals - *variable - strlen(MCA)), *variable + strlen(MCA));
        note_setting(name, equals + 1);
    }
}

/* Has Open MPI's own parser read the files that one of its parameters lists, in which the first file wins. The three
 * functions are the same in all versions from 2 to 6. */
static void note_files(void *library, const char *parameter) {
    int (*find)(const char *name, int *index) = dlsym(library, "mca_base_var_find_by_name");
    int (*get)(int index, char ***value, void *source, void *file) = dlsym(library, "mca_base_var_get_value");
    int (*parse)(const char *path, __typeof__(note_setting) *) = dlsym(library, "opal_util_keyval_parse");
    int index;
    char **value, *paths;
    if (!find || !get || !parse || find(parameter, &index) || get(index, &value, NULL, NULL) || !*value ||
        !(paths = strdup(*value))) {
        is_steered = true;
        return;
    }
    for (char *comma; (comma = strrchr(paths, ',')); *comma = '\0') parse(comma + 1, note_setting);
    parse(paths, note_setting);
    free(paths);
}

/* PSM3 is the one provider of libfabric that Open MPI accepts without a fabric, since it can run over TCP. It is either
 * built in or a plugin. If Open MPI has not loaded libfabric yet, there is no telling. */
static bool may_have_psm3(void *library) {
    void *global = dlsym(RTLD_DEFAULT, "fi_version");
    struct object fabric = object_at(global ? global : dlsym(library, "fi_version"));
    if (!fabric.start || holds_text(fabric.start, "PSM3_NIC")) return true;
    char plugin[PATH_MAX];
    int directory = basename(fabric.path) - fabric.path;
    snprintf(plugin, sizeof plugin, "%.*slibfabric/libpsm3-fi.so", directory, fabric.path);
    return access(plugin, F_OK) == 0;
}

/* gorun's lists start with "^ofi,". A list without "^" names the only components that may be loaded, and so stays. */
static void extend(const struct selection *s, bool keeps_ofi) {
    const char *ours = value_of(environ, s->ours), *theirs = s->configured && *s->configured ? s->configured : "^";
    if (!starts_with(ours, "^ofi,") || s->is_fixed || *theirs != '^') return;
    ours += strlen(keeps_ofi ? "^ofi," : "^");
    char *both;
    if (asprintf(&both, "^%s%s%s", ours, theirs[1] ? "," : "", theirs + 1) < 0) return;
    setenv(s->variable, both, false);
    free(both);
}

static void exclude_components(void *library) {
    note_files(library, "mca_base_param_files");
    reading_fixed_settings = true;
    note_files(library, "mca_base_override_param_file");
    note_environment();
    bool keeps_ofi = may_have_psm3(library);
    for (struct selection *s = selections; s < selections + COUNT(selections); s++) {
        if (!is_steered) extend(s, keeps_ofi);
        free(s->configured);
    }
}

/* This is the first function of libopen-pal that MPI_Init calls, and it reads the files. */
EXPORT int opal_init_util(int *argc, char ***argv) {
    static atomic_flag done = ATOMIC_FLAG_INIT;
    /* Python loads the library outside the global scope, which is all that RTLD_NEXT searches. */
    const char *path = object_at(__builtin_return_address(0)).path;
    void *caller = dlopen(*path ? path : NULL, RTLD_LAZY | RTLD_NOLOAD);
    __typeof__(opal_init_util) *real = dlsym(RTLD_NEXT, "opal_init_util");
    if (!real && caller) real = dlsym(caller, "opal_init_util");
    int status = real && real != opal_init_util ? real(argc, argv) : -1;
    bool is_wanted = *value_of(environ, selections[0].ours) || *value_of(environ, selections[1].ours);
    /* mpirun calls it too, without having MPI, and would hand the lists on to other hosts. */
    if (status == 0 && is_wanted && caller && dlsym(caller, "PMPI_Init") && !atomic_flag_test_and_set(&done)) {
        exclude_components(caller);
    }
    if (caller) dlclose(caller);
    dlerror();
    return status;
}

void keep_ucx_cache(char *env[]) {
    const char *cache = value_of(env, "UCX_RCACHE_ENABLE");
    if (*cache && (strchr("yY1", *cache) || strcasecmp(cache, "on") == 0)) remove_variable(env, "UCX_MEM_EVENTS");
}
