/* Workarounds for particular programs. They are here, and not in the launcher, since a script often hides from the
 * launcher which program will run. */
#include <ctype.h>
#include <dlfcn.h>
#include <sys/auxv.h>
#include <sys/param.h>

#include "../internal/external/nested/nested.h"
#include "preload.h"

static bool is_named(const char *path, const char *name) { return strcmp(basename(path), name) == 0; }

bool runs_command(int argc, char **argv, const char *name) {
    return (argc > 0 && is_named(argv[0], name)) || is_named((const char *)getauxval(AT_EXECFN), name);
}

bool has_word(char **argv, const char *name) {
    while (*argv && !is_named(*argv, name)) argv++;
    return *argv;
}

/* ---- Programs that take OMP_NUM_THREADS for the user's wish ---- */

/* If this process is Python, returns what it runs: the script's name, the module of -m or the code of -c. Else "". */
static const char *python_target(char **argv) {
    if (strncmp(basename(argv[0]), "python", strlen("python")) != 0) return "";
    for (argv++; *argv && **argv == '-' && (*argv)[1]; argv++) {
        const char *option = (*argv)[1] == '-' ? NULL : strpbrk(*argv, "cmWX");
        const char *value = !option ? NULL : option[1] ? option + 1 : *++argv;
        if (option && (!value || islower(*option))) return value ? value : "";
    }
    return *argv ? basename(*argv) : "";
}

/* These programs choose their workers' thread count only if OMP_NUM_THREADS is unset. */
static bool counts_threads_itself(int argc, char **argv) {
    static const char *const python_launchers[] = {
        "torchrun", "torch.distributed.run", "torch.distributed.launch", "accelerate",
    };
    for (size_t i = 0; i < COUNT(python_launchers); i++) {
        if (strcmp(python_target(argv), python_launchers[i]) == 0) return true;
    }
    return runs_command(argc, argv, "raylet") || runs_command(argc, argv, "likwid-pin") ||
           (runs_command(argc, argv, "likwid-perfctr") && has_word(argv, "-C"));
}

/* joblib, too, sets its workers' OMP_NUM_THREADS only if it is unset. But it runs inside a program that may read the
 * variable, so the variable is corrected in each worker instead of being hidden. joblib puts the same count into the
 * variable of every thread pool that the user has not sized, and on Linux nobody sizes that of Apple's vecLib. */
static void take_joblibs_count(char **argv) {
    static char count[64];
    const char *share = value_of(environ, "VECLIB_MAXIMUM_THREADS");
    if (!*share || !strstr(python_target(argv), "popen_loky_posix")) return;
    snprintf(count, sizeof count, NUM_THREADS "=%s", share);
    replace_variable(environ, count);
}

/* In an MPI job MKL runs one thread unless it is given a count. With gorun's OMP_NUM_THREADS, each worker of a process
 * pool would fill the rank, and under libgomp a forked worker would hang. So limit_mkl_in_pool keeps MKL at one thread
 * in a worker that Python's multiprocessing spawns, and adapt_forked_child does so in the child of a fork. */
static void limit_mkl_in_pool(char **argv) {
    if (strstr(python_target(argv), "from multiprocessing.")) setenv("MKL_NUM_THREADS", "1", false);
}

void adapt_forked_child(void) {
    if (!IS_OURS(environ, NUM_THREADS) || find_variable(environ, "MKL_NUM_THREADS")) return;
    if (_r_debug.r_state != RT_CONSISTENT) return; /* another thread was loading a library, and dlopen would abort */
    for (const struct link_map *object = _r_debug.r_map; object; object = object->l_next) {
        /* Look for MKL's interface layer, such as libmkl_intel_lp64. A call through libmkl_rt might have to load all
         * the other layers first. */
        if (!strstr(object->l_name, "/libmkl_") || !strstr(basename(object->l_name), "lp64")) continue;
        void *layer = dlopen(object->l_name, RTLD_LAZY | RTLD_NOLOAD);
        void (*set_threads)(int) = layer ? dlsym(layer, "MKL_Set_Num_Threads") : NULL;
        if (set_threads) set_threads(1);
        return;
    }
}

/* ---- GROMACS ---- */

extern int omp_get_max_threads(void) __attribute__((weak));
/* Only a thread-MPI build of GROMACS, which starts its own ranks as threads, has this. Other builds refuse -nt. */
extern int thread_mpi(void) __asm__("_Z13tMPI_Finalizev") __attribute__((weak));

static bool is_flag(const char *word, const char *name) {
    return *word == '-' && strcmp(word + strspn(word, "-"), name) == 0;
}

/* Returns the number after a flag, or 0, which to GROMACS also means that it should choose. */
static long flag_value(char **argv, const char *name) {
    for (char **word = argv; word[0] && word[1]; word++) {
        if (is_flag(*word, name)) return MAX(atoi(word[1]), 0);
    }
    return 0;
}

static bool is_mdrun(char **argv) {
    char **command = argv + 1;
    while (*command && (**command == '-' || isdigit(**command))) command++; /* as in "gmx -nice 0 mdrun" */
    bool is_program = strncmp(basename(*argv), "mdrun", strlen("mdrun")) == 0;
    bool is_command = *command && strcmp(*command, "mdrun") == 0;
    return (is_program || is_command) && omp_get_max_threads; /* a wrapper has the same words, but no OpenMP */
}

/* Starts the program again with "-nt THREADS", since a library cannot lengthen main's arguments. */
static void restart_with_total(int argc, char **argv, long threads) {
    if (is_under_valgrind()) return; /* the restarted program would run outside valgrind */
    char total[24], *words[argc + 3], **end = words;
    format_number(total, threads);
    for (int i = 0; i < argc; i++) {
        if (is_flag(argv[i], "nt") && i + 1 < argc) i++; /* "-nt 0" */
        else *end++ = argv[i];
    }
    memcpy(end, (char *[]){"-nt", total, NULL}, 3 * sizeof *end);
    execve((const char *)getauxval(AT_EXECFN), words, environ);
}

/* GROMACS stops if OMP_NUM_THREADS contradicts its flags, and gives that many threads to each thread-MPI rank. With or
 * without the variable, it starts enough thread-MPI ranks to fill the node, whatever its mask is. */
static void fit_mdrun_to_rank(int argc, char **argv) {
    long threads = atol(value_of(environ, NUM_THREADS));
    long total = flag_value(argv, "nt"), ranks = flag_value(argv, "ntmpi"), team = flag_value(argv, "ntomp");
    if (!thread_mpi && !total && !ranks && !team) return;
    remove_variable(environ, NUM_THREADS);
    if (total || (ranks && team) || !(ranks || thread_mpi)) return;

    struct mask mask;
    read_mask(0, &mask);
    if (cpus_in(&mask) < sysconf(_SC_NPROCESSORS_ONLN)) {
        long divisor = MAX(MAX(ranks, team), 1);
        restart_with_total(argc, argv, MAX(threads - threads % divisor, divisor));
    }
}

/* ---- numactl ---- */

/* The CPUs that libnuma takes this process to have. It refuses a list that names any other. */
extern struct {
    unsigned long bits, *words;
} *numa_all_cpus_ptr __attribute__((weak));

/* Whether numactl's -C or --physcpubind has absolute CPU numbers. Lists such as "all" and "+0-1" are relative to the
 * present mask, which must then stay as libnuma found it. */
static bool names_cpus_by_number(char **argv) {
    for (; *argv; argv++) {
        const char *letter = **argv == '-' && (*argv)[1] != '-' ? strchr(*argv, 'C') : NULL;
        const char *value = letter ? letter + 1 : NULL;
        if (strncmp(*argv, "--phys", strlen("--phys")) == 0) value = strchr(*argv, '=') ? strchr(*argv, '=') + 1 : "";
        if (value && (*value || argv[1])) return isdigit(*value ? *value : *argv[1]);
    }
    return false;
}

/* Lets numactl accept any of the job's CPUs, as it does under a launcher that binds nothing. */
static void show_numactl_the_job(char **argv) {
    if (!&numa_all_cpus_ptr || !numa_all_cpus_ptr || !names_cpus_by_number(argv)) return;
    struct mask job;
    parse_mask(&job, value_of(environ, JOB_CPUS));
    for (size_t cpu = 0; cpu < numa_all_cpus_ptr->bits; cpu++) {
        if (has_cpu(&job, cpu)) numa_all_cpus_ptr->words[cpu / 64] |= 1ul << cpu % 64;
    }
}

void adapt_program(int argc, char **argv) {
    if (argc == 0) return;
    adapt_container_runtime(argc, argv);
    if (is_launcher(1, argv)) hide_segment_directory();
    if (runs_command(argc, argv, "numactl")) show_numactl_the_job(argv);
    if (!IS_OURS(environ, NUM_THREADS)) return;
    if (is_mdrun(argv)) fit_mdrun_to_rank(argc, argv);
    if (counts_threads_itself(argc, argv)) remove_variable(environ, NUM_THREADS);
    take_joblibs_count(argv);
    limit_mkl_in_pool(argv);
}
