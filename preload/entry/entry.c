/* The entry module, which brings libgorun.so into a container. ../container.c has the runtime name it in LD_AUDIT.
 * musl and static programs ignore that variable, and so run untouched. glibc's loader, of any version, runs the module
 * before it loads the program's libraries. The module links nothing, so it cannot fail to load.
 *
 * It tries each build of the library with the image's own loader, and starts the program again with the first that
 * loads, and with the rank's OpenMP places. If none loads, the program starts again with neither. */
#include <fcntl.h>
#include <limits.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "../preload.h"

static uintptr_t auxiliary(const ElfW(auxv_t) *vector, uintptr_t type) {
    while (vector->a_type != AT_NULL && vector->a_type != type) vector++;
    return vector->a_type == type ? vector->a_un.a_val : 0;
}

/* Returns NULL if the loader itself was run as the program. */
static char *loader_of(const ElfW(auxv_t) *vector) {
    const ElfW(Phdr) *segments = (void *)auxiliary(vector, AT_PHDR);
    char *base = NULL;
    for (size_t i = 0; auxiliary(vector, AT_BASE) && i < auxiliary(vector, AT_PHNUM); i++) {
        if (segments[i].p_type == PT_PHDR) base = (char *)segments - segments[i].p_vaddr;
        if (segments[i].p_type == PT_INTERP) return base + segments[i].p_vaddr;
    }
    return NULL;
}

static bool names_same_file(const char *a, const char *b) {
    struct stat first, second;
    return stat_at(AT_FDCWD, a, &first) && stat_at(AT_FDCWD, b, &second) && same_file(&first, &second);
}

/* Writes a path by which this process's descendants can load an open file, even after closing their descriptors. It
 * returns true if the path needs this process to keep the file open. */
static bool find_path(char path[static PATH_MAX], int fd) {
    char link[64];
    format_number(stpcpy(link, OWN_DESCRIPTORS), fd);
    long length = KERNEL(SYS_readlinkat, AT_FDCWD, (long)link, (long)path, PATH_MAX - 1);
    path[length > 0 ? length : 0] = '\0';
    bool is_plain = !*strchrnul(path, ' ') && !*strchrnul(path, ':') && !*strchrnul(path, '$');
    if (is_plain && names_same_file(path, link)) return false;

    /* The parent is usually the runtime, which keeps the descriptor for as long as the container lives. */
    char *pid = stpcpy(path, "/proc/");
    format_number(stpcpy(format_number(pid, KERNEL(SYS_getppid)), "/fd/"), fd);
    if (names_same_file(path, link)) return false;

    /* /proc may number processes as another PID namespace does. */
    length = KERNEL(SYS_readlinkat, AT_FDCWD, (long)"/proc/self", (long)pid, 16);
    format_number(stpcpy(pid + (length > 0 ? length : 0), "/fd/"), fd);
    return true;
}

/* Runs the library as a program. The loader then does all that could fail, and the library exits with 0. */
static bool loads(char *loader, char *library, char *const env[]) {
    long child = KERNEL(SYS_clone, SIGCHLD);
    if (child == 0) {
        char **search_path = find_variable(env, "LD_LIBRARY_PATH");
        KERNEL(SYS_close, STDERR_FILENO);
        KERNEL(SYS_execve, (long)loader, (long)(char *[]){loader, library, NULL},
               (long)(char *[]){search_path ? *search_path : NULL, NULL});
        KERNEL(SYS_exit_group, 1);
    }
    int status = 1;
    if (child > 0) KERNEL(SYS_wait4, child, (long)&status);
    return status == 0;
}

/* Returns the descriptor that must stay open for the path to hold, or -1. The path is empty if no build loads. */
static int choose_build(char path[static PATH_MAX], int luggage, char *loader, char *const env[]) {
    for (int fd = luggage + NATIVE_BUILD; fd <= luggage + PORTABLE_BUILD; fd++) {
        bool needs_descriptor = find_path(path, fd);
        if (loads(loader, path, env)) return needs_descriptor ? fd : -1;
    }
    *path = '\0';
    return -1;
}

/* Repeats the exec that started this process. For a script, the kernel has put the interpreter's words in front. */
static void restart(char *file, char **argv, char **env) {
    if (!names_same_file(file, "/proc/self/exe")) {
        while (*argv && strcmp(*argv, file) != 0) argv++;
    }
    if (*argv) KERNEL(SYS_execve, (long)file, (long)argv, (long)env);
}

/* The ranks of an instance, or of --sharens, are in one set of namespaces. */
static bool has_joined_instance(char *const env[]) {
    return find_variable(env, "APPTAINER_INSTANCE") || find_variable(env, "SINGULARITY_INSTANCE");
}

static void enter(int luggage, char *loader, char *file, char **argv, char **given, size_t count) {
    struct stat parcel;
    if (!stat_at(luggage + PARCEL, "", &parcel)) return;
    char contents[parcel.st_size], *end = contents + parcel.st_size;
    if (KERNEL(SYS_pread64, luggage + PARCEL, (long)contents, sizeof contents, 0) != parcel.st_size) return;
    struct namespaces outside;
    char *variables = contents + sizeof outside;
    memcpy(&outside, contents, sizeof outside);

    size_t room = 2 + MPI_SETTINGS;
    for (char *variable = variables; variable < end; variable += strlen(variable) + 1) room++;
    char *env[count + room + 1];
    memcpy(env, given, (count + 1) * sizeof *env);
    if (!has_joined_instance(env)) adapt_mpi(env, outside);

    char library[PATH_MAX], preload[sizeof PRELOAD "=:" + strlen(value_of(env, PRELOAD)) + sizeof library];
    int kept = choose_build(library, luggage, loader, env);
    if (*library) {
        const char *others = value_of(env, PRELOAD);
        stpcpy(stpcpy(stpcpy(stpcpy(preload, PRELOAD "="), others), *others ? ":" : ""), library);
        put_variable(env, preload);
        put_variable(env, WRITABLE(CONTAINED "=1"));
        /* What the image or the runtime's flags have set wins, as it does over any variable from outside. */
        for (char *variable = variables; variable < end; variable += strlen(variable) + 1) {
            add_variable(env, variable);
        }
    }
    for (int fd = luggage; fd < luggage + LUGGAGE; fd++) {
        if (fd != kept) KERNEL(SYS_close, fd);
    }
    restart(file, argv, env);
}

__attribute__((constructor)) static void start_entry(int argc, char **argv, char **env) {
    (void)argc;
    size_t count = 0;
    while (env[count]) count++;
    const ElfW(auxv_t) *vector = (void *)(env + count + 1);
    const char *self = value_of(env, AUDIT);
    if (strncmp(self, OWN_DESCRIPTORS, strlen(OWN_DESCRIPTORS)) != 0) return;
    int luggage = 0;
    for (self += strlen(OWN_DESCRIPTORS); *self >= '0' && *self <= '9'; self++) luggage = 10 * luggage + *self - '0';
    /* Each runtime passes the other's variable on, and a container within this one would obey it. */
    remove_variable(env, AUDIT);
    remove_variable(env, APPTAINER_AUDIT);
    remove_variable(env, SINGULARITY_AUDIT);
    char *loader = loader_of(vector);
    if (loader) enter(luggage, loader, (char *)auxiliary(vector, AT_EXECFN), argv, env, count);
}

/* A process that could not be started again goes on, with a module that audits nothing. */
EXPORT unsigned la_version(unsigned version) { return version; }
