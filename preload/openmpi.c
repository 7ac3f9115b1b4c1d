/* Adds gorun's exclusions to Open MPI's lists of components, once it has found its files and before it loads any. */
#include <dlfcn.h>
#include <stdatomic.h>

#include "preload.h"

#define MCA "OMPI_MCA_"

/* A list of components. Open MPI knows it by a short name and by a long one. */
static struct selection {
    const char *name, *long_name;
    /* Open MPI's variable, gorun's, and one that records what this library has put in the first. */
    const char *variable, *ours, *record;
    /* The value from the files, or NULL. */
    char *configured;
    /* Whether it comes from the environment or the override file, and so must stay as it is. */
    bool is_fixed;
} selections[] = {
    {"btl", "opal_btl", MCA "btl", "GORUN_" MCA "btl", "GORUN_SET_" MCA "btl", NULL, false},
    {"mtl", "ompi_mtl", MCA "mtl", "GORUN_" MCA "mtl", "GORUN_SET_" MCA "mtl", NULL, false},
};

#define EACH_SELECTION(s) for (struct selection *s = selections; s < selections + COUNT(selections); s++)

/* Whether some setting asks for libfabric or PSM, which can be made to work over TCP, or brings in further files. The
 * old name mca_param_files does that too: Open MPI then also reads its usual files, but no longer lists them. */
static bool is_steered;
static bool reading_fixed_settings;

static void note_setting(const char *name, const char *value) {
    static const char *const steering[] = {"_ofi_", "_psm", "_usnic_", "_file_prefix", "mca_param_files"};
    value = value ? value : "";
    for (size_t i = 0; i < COUNT(steering); i++) is_steered |= strstr(name, steering[i]) != NULL;
    is_steered |= strstr(name, "pml") && (*value == '^' ? strstr(value, "ob1") : strstr(value, "cm"));
    EACH_SELECTION(s) {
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
 * functions are the same in all versions from 3 to 6. */
static void note_files(const void *mpi, const char *parameter) {
    int (*find)(const char *name, int *index) = symbol_for(mpi, "mca_base_var_find_by_name");
    int (*get)(int index, char ***value, void *source, void *file) = symbol_for(mpi, "mca_base_var_get_value");
    int (*parse)(const char *path, __typeof__(note_setting) *) = symbol_for(mpi, "opal_util_keyval_parse");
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

/* Two of libfabric's providers run over TCP and may still be chosen: "net", which Open MPI refuses from version 4.1.5,
 * and PSM3, which may be built in or a plugin. If ofi is itself a plugin, and so not loaded, there is no telling. */
static bool may_choose_ofi(const void *mpi) {
    const void *fabric = symbol_for(mpi, "fi_version"), *ofi = symbol_for(mpi, "opal_common_ofi_open");
    if (!fabric || !ofi || !holds_text(object_at(ofi).start, "usnic,net")) return true;
    if (holds_text(object_at(fabric).start, "PSM3_NIC") || access("/etc/libfabric.conf", F_OK) == 0) return true;
    static const char *const signs[] = {"libfabric/libpsm3-fi.so", "libpsm3-fi.so", "../etc/libfabric.conf"};
    char path[PATH_MAX];
    for (size_t i = 0; i < COUNT(signs); i++) {
        if (access(path_beside(fabric, signs[i], path), F_OK) == 0) return true;
    }
    bool is_on_search_path = dlopen("libpsm3-fi.so", RTLD_LAZY) != NULL; /* libfabric is about to do the same */
    dlerror();
    return is_on_search_path;
}

/* gorun's lists start with "^ofi,". A list without "^" names the only components that may be loaded, and so stays. */
static void extend(const struct selection *s, bool keeps_ofi) {
    const char *ours = tuning(s->ours), *theirs = s->configured && *s->configured ? s->configured : "^";
    if (!starts_with(ours, "^ofi,") || s->is_fixed || *theirs != '^') return;
    ours += strlen(keeps_ofi ? "^ofi," : "^");
    theirs += strspn(theirs, "^");
    char *both;
    if (asprintf(&both, "^%s%s%s", ours, *theirs ? "," : "", theirs) < 0) return;
    if (setenv(s->record, both, true) == 0) setenv(s->variable, both, false);
    free(both);
}

static void exclude_components(const void *mpi) {
    note_files(mpi, "mca_base_param_files");
    reading_fixed_settings = true;
    note_files(mpi, "mca_base_override_param_file");
    note_environment();
    bool keeps_ofi = is_steered || may_choose_ofi(mpi);
    EACH_SELECTION(s) {
        if (!is_steered) extend(s, keeps_ofi);
        free(s->configured);
    }
}

/* An MPI program may launch another job, whose ranks must not take its lists for the user's. */
static void forget_inherited_lists(void) {
    EACH_SELECTION(s) {
        const char *recorded = value_of(environ, s->record);
        if (*recorded && strcmp(recorded, value_of(environ, s->variable)) == 0) unsetenv(s->variable);
    }
}

/* This is the first function of libopen-pal that MPI_Init calls, and it reads the files. */
EXPORT int opal_init_util(int *argc, char ***argv) {
    static atomic_flag called = ATOMIC_FLAG_INIT;
    const void *caller = __builtin_return_address(0);
    bool is_first = !atomic_flag_test_and_set(&called);
    /* mpirun calls it too, without having MPI, and would hand the variables on to other hosts. */
    bool starts_mpi = is_first && symbol_for(caller, "PMPI_Init");
    if (is_first) forget_inherited_lists();
    if (starts_mpi) restore_segment_directory();
    __typeof__(opal_init_util) *real = hidden_function(caller, "opal_init_util");
    int status = real ? real(argc, argv) : -1;
    bool is_wanted = *tuning(selections[0].ours) || *tuning(selections[1].ours);
    if (starts_mpi && status == 0 && is_wanted) exclude_components(caller);
    return status;
}
