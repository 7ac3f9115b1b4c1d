/* The thunks, which pass a call on whatever its arguments are, and tell the listeners. */
#include <stdatomic.h>

#include "calls.h"

/* Every integer or pointer argument takes one word. The first are in registers, and the rest on the caller's stack.
 * Passing on more words than a function has does no harm. */
#if defined __x86_64__
#define IN_REGISTERS long a, long b, long c, long d, long e, long f
#define REGISTERS a, b, c, d, e, f
#define STACKED(s) s[0], s[1], s[2], s[3], s[4], s[5], s[6]
#else
#define IN_REGISTERS long a, long b, long c, long d, long e, long f, long g, long h
#define REGISTERS a, b, c, d, e, f, g, h
#define STACKED(s) s[0], s[1], s[2], s[3], s[4]
#endif
#if defined __powerpc64__
#define STACK ((const long *)__builtin_dwarf_cfa() + 12) /* past the frame's header and the room for the registers */
#else
#define STACK ((const long *)__builtin_dwarf_cfa())
#endif

typedef long any_function(long, ...);

/* A large MPI library has about 400 functions to watch, and each OpenMP task construct takes a thunk too. */
#define THUNKS 1024

static struct target {
    any_function *_Atomic function;
    const struct signature *_Atomic signature;
} targets[THUNKS];

static const struct listener *listeners[2];

void gorun_listen(const struct listener *listener) { listeners[listeners[0] != NULL] = listener; }

#define EACH_LISTENER(name) for (size_t i = 0; i < COUNT(listeners) && listeners[i]; i++) listeners[i]->name

PER_THREAD enum activity activity;
PER_THREAD bool is_polling;

/* Returns the activity that `leave` is to restore. */
static inline enum activity enter(enum kind kind) {
    static const enum activity during[] = {
        [MPI_START] = STARTING_MPI, [MPI_CALL] = IN_MPI,   [MPI_POLL] = IN_MPI,   [SLEEP] = IN_MPI, [YIELD] = IN_MPI,
        [REGION] = IN_OPENMP,       [BARRIER] = IN_OPENMP, [RUNTIME] = IN_OPENMP, [BODY] = AT_WORK,
    };
    enum activity before = activity;
    activity = during[kind];
    EACH_LISTENER(enters(kind, during[kind]));
    return before;
}

static inline void leave(enum kind kind, enum activity before, bool in_vain) {
    EACH_LISTENER(leaves(kind, before, in_vain));
    activity = before;
    is_polling = in_vain;
}

static bool idle(enum kind kind) {
    bool has_waited = false;
    for (size_t i = 0; i < COUNT(listeners) && listeners[i]; i++) {
        has_waited |= listeners[i]->idles && listeners[i]->idles(kind);
    }
    return has_waited;
}

/* ---- Parallel regions, whose bodies are too many to get a thunk each ---- */

struct region {
    void *body;
    int count;
    long *arguments;
};

static void run_gnu_body(const struct region *region) {
    enter(BODY);
    ((any_function *)region->body)(*region->arguments);
    leave(BODY, IN_OPENMP, false);
}

__typeof__(invoke_microtask) invoke_microtask;

static void run_llvm_body(const int *global_id, const int *id, const struct region *region) {
    enter(BODY);
    invoke_microtask(region->body, *global_id, *id, region->count, region->arguments, &(void *){NULL});
    leave(BODY, IN_OPENMP, false);
}

/* The call is __kmpc_fork_call(location, count, body, arguments...). */
static void run_llvm_region(any_function *fork_call, IN_REGISTERS, const long *stack) {
    const long registers[] = {REGISTERS};
    size_t count = (int)b;
    long arguments[count + 1];
    for (size_t i = 3; i < 3 + count; i++) {
        arguments[i - 3] = i < COUNT(registers) ? registers[i] : stack[i - COUNT(registers)];
    }
    fork_call(a, 1L, run_llvm_body, &(struct region){(void *)c, count, arguments});
}

/* ---- Passing a call on ---- */

static long call_openmp(IN_REGISTERS, const long *stack, any_function *function, const struct signature *signature) {
    static const struct signature task_body = {"", BODY, 0};
    enum activity before = enter(signature->kind);
    long result = 0;
    if (signature->kind == REGION && signature->argument == 3) {
        run_llvm_region(function, REGISTERS, stack);
    } else if (signature->kind == REGION) {
        struct region region = {(void *)a, 1, &(long){b}};
        a = (long)run_gnu_body, b = (long)&region;
        function(REGISTERS, STACKED(stack));
    } else {
        if (signature->argument == 1) a = (long)thunk_for((void *)a, &task_body);
        if (signature->argument == 6) f = (long)thunk_for((void *)f, &task_body);
        result = function(REGISTERS, STACKED(stack));
    }
    leave(signature->kind, before, false);
    return result;
}

__attribute__((noinline)) static long call(IN_REGISTERS, const long *stack, const struct target *target) {
    any_function *function = target->function;
    const struct signature *signature = target->signature;
    enum kind kind = signature->kind;
    bool pauses = kind == SLEEP || kind == YIELD;
    if (activity >= IN_MPI || kind == PROGRESS || (pauses && !is_polling)) {
        bool is_mpis = activity == IN_MPI;
        if (is_mpis && pauses && idle(kind) && kind == YIELD) return 0;
        long result = function(REGISTERS, STACKED(stack));
        if (is_mpis && kind == PROGRESS && (int)result == 0) idle(kind);
        return result;
    }
    if (kind >= REGION) return call_openmp(REGISTERS, stack, function, signature);

    enum activity before = enter(kind);
    long result = function(REGISTERS, STACKED(stack));
    const int *found = (const int *)(signature->argument == 2 ? b : signature->argument == 3 ? c : d);
    leave(kind, before, pauses || (kind == MPI_POLL && (int)result == 0 && *found == 0));
    return result;
}

/* Applies a macro to the octal numbers from 00000 to 01777. */
#define TIMES_8(X, n) X(n##0) X(n##1) X(n##2) X(n##3) X(n##4) X(n##5) X(n##6) X(n##7)
#define TIMES_64(X, n)                                                                                          \
    TIMES_8(X, n##0) TIMES_8(X, n##1) TIMES_8(X, n##2) TIMES_8(X, n##3) TIMES_8(X, n##4) TIMES_8(X, n##5)       \
    TIMES_8(X, n##6) TIMES_8(X, n##7)
#define TIMES_512(X, n)                                                                                         \
    TIMES_64(X, n##0) TIMES_64(X, n##1) TIMES_64(X, n##2) TIMES_64(X, n##3) TIMES_64(X, n##4) TIMES_64(X, n##5) \
    TIMES_64(X, n##6) TIMES_64(X, n##7)
#define EACH_THUNK(X) TIMES_512(X, 00) TIMES_512(X, 01)

#define DEFINE(n) static long thunk_##n(IN_REGISTERS) { return call(REGISTERS, STACK, &targets[n]); }
EACH_THUNK(DEFINE)
#define LIST(n) thunk_##n,
static void *const thunks[THUNKS] = {EACH_THUNK(LIST)};

/* `targets` is a hash table, so that a function has one thunk, and its address is the same in every file. */
void *thunk_for(void *function, const struct signature *signature) {
    for (size_t tries = 0, i = (uintptr_t)function / 16 % THUNKS; tries < THUNKS; tries++, i = (i + 1) % THUNKS) {
        any_function *holder = targets[i].function;
        if (!holder && atomic_compare_exchange_strong(&targets[i].function, &holder, function)) {
            targets[i].signature = signature;
        }
        if (targets[i].function == function && targets[i].signature == signature) return thunks[i];
    }
    return function;
}
