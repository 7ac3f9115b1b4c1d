/* What this library does in a container runtime's own process.
 *
 * LD_PRELOAD and the places never pass into an image as they are: it may lack the library's file, or have a libc that
 * cannot load it. The library travels as "luggage" instead: open descriptors, which need no mount and no permission
 * from the site. entry/entry.c unpacks them. */
#include <fcntl.h>
#include <limits.h>

#include "preload.h"

/* The namespaces in which this process started. */
static struct namespaces outside;
/* Whether this process enters namespaces that the other ranks enter too. */
static bool joins_others;
/* The first descriptor of luggage that waits for an exec, or -1, and the variable that announces it. */
static int luggage = -1;
static char audit[64];

void note_namespaces(void) { outside = own_namespaces(); }

/* Clear of 200 and 201, which scripts use for flock, and of bash's 255. */
#define FIRST_LUGGAGE (HIGH_DESCRIPTOR + 31)

/* Goes by the executable, since a site may reach it through a link of another name, or a script of the same name. */
static bool is_runtime(const char *executable, const char *name) {
    return strncmp(basename(executable), name, strlen(name)) == 0;
}

/* Whether the runtime starts a program that will find the descriptors under /proc/self/fd. If it did not, its dynamic
 * loader would print an error. */
static bool passes_descriptors(char **argv) {
    bool hides_proc = strstr(value_of(environ, "APPTAINER_NO_MOUNT"), "proc") ||
                      strstr(value_of(environ, "SINGULARITY_NO_MOUNT"), "proc");
    for (char **word = argv; word[0] && word[1]; word++) {
        hides_proc = hides_proc || (strstr(*word, "--no-mount") && (strstr(*word, "proc") || strstr(word[1], "proc")));
    }
    bool uses_oci_runtime = has_word(argv, "--oci") || find_variable(environ, "SINGULARITY_OCI");
    bool starts = has_word(argv, "exec") || has_word(argv, "run") || has_word(argv, "shell") || has_word(argv, "test");
    return starts && !hides_proc && !uses_oci_runtime;
}

static bool has_users_auditor(void) {
    return find_variable(environ, AUDIT) || find_variable(environ, APPTAINER_AUDIT) ||
           find_variable(environ, SINGULARITY_AUDIT);
}

static int open_beside_library(const char *name) {
    char path[PATH_MAX];
    const char *library = library_path();
    snprintf(path, sizeof path, "%.*s%s", (int)(basename(library) - library), library, name);
    return open(path, O_RDONLY | O_CLOEXEC);
}

/* The variables go in a file, since the runtime may clear the environment, and lets a shell expand what it passes. */
static int write_parcel(void) {
    static const char *const prefixes[] = {"GORUN_", NUM_THREADS "=", PLACES "=", PROC_BIND "="};
    int fd = KERNEL(SYS_memfd_create, (long)"gorun-parcel", 1 /* MFD_CLOEXEC */);
    bool whole = write(fd, &outside, sizeof outside) == sizeof outside;
    for (char **variable = environ; *variable; variable++) {
        ssize_t size = strlen(*variable) + 1;
        for (size_t i = 0; i < COUNT(prefixes); i++) {
            if (strncmp(*variable, prefixes[i], strlen(prefixes[i])) == 0) whole &= write(fd, *variable, size) == size;
        }
    }
    if (!whole) close(fd);
    return whole ? fd : -1;
}

/* Opens the luggage on consecutive descriptors. It returns the first of them, or -1. */
static int pack(void) {
    const int files[LUGGAGE] = {
        [ENTRY] = open_beside_library("libgorun-entry.so"),
        [PARCEL] = write_parcel(),
        [NATIVE_BUILD] = open_beside_library(LIBRARY_NAME),
        [PORTABLE_BUILD] = open_beside_library("libgorun-portable.so"),
    };
    int first = FIRST_LUGGAGE, packed = 0;
    for (int fd = first; fd < first + LUGGAGE; fd++) {
        if (fcntl(fd, F_GETFD) >= 0) first = fd + 1;
    }
    while (packed < LUGGAGE && dup3(files[packed], first + packed, O_CLOEXEC) >= 0) packed++;
    for (int i = 0; i < LUGGAGE; i++) {
        close(files[i]);
        if (i < packed && packed < LUGGAGE) close(first + i);
    }
    return packed == LUGGAGE ? first : -1;
}

static void keep_across_exec(int first) {
    for (int fd = first; fd < first + LUGGAGE; fd++) KERNEL(SYS_fcntl, fd, F_SETFD, 0);
}

static void hand_to_apptainer(void) {
    /* environ cannot grow, so the new variables take the slots of two that only this library reads. */
    char **apptainer = find_variable(environ, JOB_CPUS), **singularity = find_variable(environ, JOB_KEY);
    int first = apptainer && singularity ? pack() : -1;
    if (first < 0) return;
    keep_across_exec(first);
    static char text[2][64];
    format_number(stpcpy(*apptainer = text[0], APPTAINER_AUDIT "=" OWN_DESCRIPTORS), first);
    format_number(stpcpy(*singularity = text[1], SINGULARITY_AUDIT "=" OWN_DESCRIPTORS), first);
}

void adapt_container_runtime(int argc, char **argv) {
    joins_others = runs_command(argc, argv, "nsenter") || has_word(argv, "--join"); /* as in ch-run --join */
    if (runs_command(argc, argv, "bwrap") && (luggage = pack()) >= 0) {
        format_number(stpcpy(audit, AUDIT "=" OWN_DESCRIPTORS), luggage);
    }

    /* These runtimes are written in Go, whose exec no library can hook, so all must be settled now. */
    char executable[PATH_MAX] = "";
    KERNEL(SYS_readlinkat, AT_FDCWD, (long)"/proc/self/exe", (long)executable, sizeof executable - 1);
    bool apptainer = is_runtime(executable, "apptainer") || is_runtime(executable, "singularity");
    if (!apptainer && !is_runtime(executable, "podman")) return;
    if (apptainer && passes_descriptors(argv) && !has_users_auditor()) hand_to_apptainer();
    char *text = malloc(preload_text(environ));
    if (text) list_library(environ, false, text);
    withdraw_places(environ);
}

void adapt_contained_program(char *env[], bool lacks_library) {
    if (!joins_others) adapt_mpi(env, outside);
    struct stat entry;
    if (luggage < 0 || !lacks_library || !stat_at(AT_FDCWD, audit + strlen(AUDIT "="), &entry)) return;
    keep_across_exec(luggage);
    add_variable(env, audit);
}
