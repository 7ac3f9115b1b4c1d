/* Things that ordinary programs do, and that a preloaded library could disturb. The argument names one. What each
 * prints is the same in every run. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <setjmp.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static void *nothing(void *argument) { return argument; }

static void start_and_join(void *(*function)(void *), size_t stack) {
    pthread_t thread;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    if (stack) pthread_attr_setstacksize(&attributes, stack);
    if (pthread_create(&thread, &attributes, function, NULL) != 0) exit(1);
    pthread_join(thread, NULL);
}

/* Makes each kind of call that gorun's library takes, and none fails. */
static void call_hooks(void) {
    cpu_set_t set;
    pid_t child;
    sched_getaffinity(0, sizeof set, &set);
    sched_setaffinity(0, sizeof set, &set);
    pthread_getaffinity_np(pthread_self(), sizeof set, &set);
    pthread_setaffinity_np(pthread_self(), sizeof set, &set);
    syscall(SYS_sched_setaffinity, 0, sizeof set, &set);
    sigaction(SIGSEGV, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
    signal(SIGBUS, SIG_DFL);
    start_and_join(nothing, 0);
    posix_spawn(&child, "/bin/true", NULL, NULL, (char *[]){"true", NULL}, environ);
    waitpid(child, NULL, 0);
}

static void keep_dlerror(void) {
    dlopen("libnothere.so", RTLD_NOW);
    const char *text = dlerror();
    call_hooks();
    fprintf(stderr, "cannot load: %s\n", text);
    dlopen("libnorhere.so", RTLD_NOW);
    call_hooks();
    puts(dlerror());
}

static void keep_errno(void) {
    errno = EDOM;
    call_hooks();
    printf("after calls %d\n", errno);
    int result = sched_setaffinity(0, sizeof(cpu_set_t), &(cpu_set_t){0});
    printf("no CPU %d %d\n", result, errno);
    result = execlp("no-such-program", "", (char *)NULL);
    printf("no program %d %d\n", result, errno);
    result = execl("/etc/passwd", "", (char *)NULL);
    printf("no permission %d %d\n", result, errno);
}

/* None of these calls is a cancellation point. */
static void *call_while_cancelled(void *unused) {
    cpu_set_t set;
    pid_t child;
    pthread_cancel(pthread_self());
    sched_getaffinity(0, sizeof set, &set);
    sched_setaffinity(0, sizeof set, &set);
    execl("/etc/passwd", "", (char *)NULL);
    posix_spawnp(&child, "true", NULL, NULL, (char *[]){"true", NULL}, environ);
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, NULL);
    waitpid(child, NULL, 0);
    puts("not cancelled");
    return unused;
}

static void *print_for_ever(void *unused) {
    while (puts("step") >= 0) pthread_testcancel();
    return unused;
}

static void cancel_printer(void) {
    pthread_t thread;
    pthread_create(&thread, NULL, print_for_ever, NULL);
    pthread_cancel(thread);
    pthread_join(thread, NULL);
    fputs("done\n", stderr);
    puts("done");
}

static sigjmp_buf recovery;
static volatile sig_atomic_t children;

static void recover(int number) {
    signal(number, recover);
    siglongjmp(recovery, 1);
}

static void count_child(int number) { children += number == SIGCHLD; }

static void survive_faults(void) {
    static int *volatile nowhere;
    signal(SIGCHLD, count_child);
    signal(SIGSEGV, recover);
    for (volatile int i = 0; i < 100; i++) {
        if (!sigsetjmp(recovery, 1)) *nowhere = 1;
    }
    printf("%d SIGCHLD\n", children);
}

static void list_handlers(void) {
    for (int i = 0; i < 20000; i++) printf("line %d\n", i);
    for (int number = 1; number < 32; number++) {
        struct sigaction action;
        if (sigaction(number, NULL, &action) == 0) printf("%d: %d\n", number, action.sa_handler == SIG_DFL);
    }
    printf("%d\n", signal(SIGTERM, count_child) == SIG_DFL && signal(SIGTERM, SIG_DFL) == count_child);
    fflush(stdout);
    raise(SIGTERM);
}

static void *wait_for_ever(void *unused) { return pause(), unused; }

static void start_small_threads(void) {
    setrlimit(RLIMIT_AS, &(struct rlimit){100 << 20, 100 << 20});
    pthread_t thread;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 128 << 10);
    int count = 0;
    while (count < 650 && pthread_create(&thread, &attributes, wait_for_ever, NULL) == 0) count++;
    printf("%d threads\n", count);
}

static void *call_hooks_there(void *unused) { return call_hooks(), unused; }

static void *load_and_fork(void *unused) {
    for (int i = 0; i < 20; i++) {
        void *library = dlopen("libresolv.so.2", RTLD_NOW);
        call_hooks();
        pid_t child = fork();
        if (child == 0) {
            cpu_set_t set;
            _exit(sched_getaffinity(0, sizeof set, &set) || sched_setaffinity(0, sizeof set, &set));
        }
        waitpid(child, NULL, 0);
        if (library) dlclose(library);
    }
    return unused;
}

static void do_all_at_once(void) {
    pthread_t threads[6];
    for (int i = 0; i < 6; i++) pthread_create(&threads[i], NULL, load_and_fork, NULL);
    for (int i = 0; i < 6; i++) pthread_join(threads[i], NULL);
}

static void start_debugger(int number) {
    if (fork() == 0) execl("/bin/echo", "echo", "debugger", (char *)NULL);
    wait(&number);
}

static void exec_from_small_stack(void) {
    stack_t stack = {.ss_size = (size_t)sysconf(_SC_MINSIGSTKSZ) + 5000}, old;
    char *memory = mmap(NULL, 1 << 20, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    stack.ss_sp = memory + (1 << 19);
    mprotect(stack.ss_sp, 1 << 19, PROT_READ | PROT_WRITE);
    sigaltstack(&stack, &old);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = start_debugger, .sa_flags = SA_ONSTACK}, NULL);
    raise(SIGUSR1);
    printf("had a stack %d\n", !(old.ss_flags & SS_DISABLE));
}

/* Go's handlers do this on a thread that is not Go's. */
static void bring_stack(int number) {
    static char room[1 << 16];
    stack_t found, own = {.ss_sp = room, .ss_size = sizeof room};
    sigaltstack(NULL, &found);
    dprintf(STDOUT_FILENO, "signal %d found %zu set %d\n", number, found.ss_size, sigaltstack(&own, NULL));
}

static void bring_stack_in_handler(void) {
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = bring_stack, .sa_flags = SA_ONSTACK}, NULL);
    raise(SIGUSR1);
}

static void print_to_log(void) {
    setvbuf(stdout, NULL, _IOLBF, 0);
    dup2(creat("log", 0600), STDOUT_FILENO);
    puts("a line");
    dprintf(STDERR_FILENO, "written %ld\n", (long)lseek(STDOUT_FILENO, 0, SEEK_END));
}

int main(int argc, char **argv) {
#define IS(name) (argc == 2 && strcmp(argv[1], name) == 0)
    dprintf(STDOUT_FILENO, "at the start %d %d\n", errno, dlerror() != NULL);
#pragma omp parallel
    nothing(NULL);
    if (IS("dlerror")) keep_dlerror();
    else if (IS("errno")) keep_errno();
    else if (IS("pending-cancel")) start_and_join(call_while_cancelled, 0);
    else if (IS("cancel-printer")) cancel_printer();
    else if (IS("faults")) survive_faults();
    else if (IS("handlers")) list_handlers();
    else if (IS("small-threads")) start_small_threads();
    else if (IS("small-stack")) start_and_join(call_hooks_there, (size_t)sysconf(_SC_THREAD_STACK_MIN) + (16 << 10));
    else if (IS("all-at-once")) do_all_at_once();
    else if (IS("debugger")) exec_from_small_stack();
    else if (IS("late-stack")) bring_stack_in_handler();
    else if (IS("log")) print_to_log();
    else return 1;
    return 0;
}
