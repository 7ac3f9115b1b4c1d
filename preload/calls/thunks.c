/* The thunks, which pass a call on whatever its arguments are, and tell the listeners. */
#include <stdatomic.h>

#include "calls.h"

/* Every integer or pointer argument takes one word. The first are in registers, and the rest on the caller's stack.
 * A function ignores the words that it has no use for. */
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

/* Each function takes a thunk, as does each lazily bound slot and each of OpenMP's task constructs. A large MPI library
 * has about 400 functions to watch, and as many slots in its Fortran bindings. */
#define THUNKS 2048

static struct target {
    /* The function, or the lazily bound slot, that the thunk was made for. */
    void *_Atomic key;
    const struct signature *_Atomic signature;
    struct callee callee;
} targets[THUNKS];

static const struct listener *listeners[2];

void gorun_listen(const struct listener *listener) { listeners[listeners[0] != NULL] = listener; }

#define EACH_LISTENER(name) for (size_t i = 0; i < COUNT(listeners) && listeners[i]; i++) listeners[i]->name

PER_THREAD enum activity activity;
PER_THREAD bool is_polling;

/* Returns the activity that `leave` is to restore. */
static inline enum activity enter(enum kind kind, enum activity during) {
    enum activity before = activity;
    activity = during;
    EACH_LISTENER(enters(kind, during));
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

/* ---- Passing a call on ---- */

/* call_with_hint takes a struct callee from behind the STACKED words, and jumps to its function. */
#if defined __x86_64__
#define JUMP "mov 72(%rsp), %r11\n jmp *64(%rsp)"
#elif defined __aarch64__
#define JUMP "ldp x17, x16, [sp, #40]\n br x17"
#endif
#ifdef JUMP
__attribute__((visibility("hidden"))) any_function call_with_hint;
__asm__(".pushsection .text\n .balign 4\n call_with_hint: " JUMP "\n .popsection");
#else
#define call_with_hint ((any_function *)function)
#endif

static inline long pass(IN_REGISTERS, const long *stack, const struct target *target) {
    void *function = target->callee.function;
    return call_with_hint(REGISTERS, STACKED(stack), function, target->callee.hint);
}

/* ---- OpenMP ---- */

/* The bodies of regions are too many to get a thunk each. */
struct region {
    /* Where libgomp looks for a region's task reductions. */
    void *reductions;
    void *body;
    int count;
    long *arguments;
};

static void run_gnu_body(const struct region *region) {
    enter(BODY, AT_WORK);
    ((any_function *)region->body)(*region->arguments);
    leave(BODY, IN_OPENMP, false);
}

__typeof__(invoke_microtask) invoke_microtask;

static void run_llvm_body(const int *global_id, const int *id, const struct region *region) {
    enter(BODY, AT_WORK);
    invoke_microtask(region->body, *global_id, *id, region->count, region->arguments, &(void *){NULL});
    leave(BODY, IN_OPENMP, false);
}

static const long no_words[8];

/* The call is __kmpc_fork_call(location, count, body, arguments...). */
static long run_llvm_region(IN_REGISTERS, const long *stack, const struct target *target) {
    const long registers[] = {REGISTERS};
    size_t count = (int)b;
    long arguments[count + 1];
    for (size_t i = 3; i < 3 + count; i++) {
        arguments[i - 3] = i < COUNT(registers) ? registers[i] : stack[i - COUNT(registers)];
    }
    struct region region = {NULL, (void *)c, count, arguments};
    b = 1, c = (long)run_llvm_body, d = (long)&region;
    return pass(REGISTERS, no_words, target);
}

static long call_openmp(IN_REGISTERS, const long *stack, const struct target *target, struct signature signature) {
    static const struct signature task = {BODY, PLAIN};
    struct region region = {NULL, (void *)a, 1, &(long){b}};
    if (signature.arguments == GNU_BODY_WITH_REDUCTIONS) region.reductions = *(void **)b;
    if (signature.kind == REGION && signature.arguments != LLVM_BODY) a = (long)run_gnu_body, b = (long)&region;
    if (signature.arguments == GNU_TASK) a = (long)thunk_for((void *)a, &task);
    if (signature.arguments == LLVM_TASK) f = (long)thunk_for((void *)f, &task);

    enum activity before = enter(signature.kind, signature.kind == BODY ? AT_WORK : IN_OPENMP);
    long result = signature.arguments == LLVM_BODY ? run_llvm_region(REGISTERS, stack, target)
                                                   : pass(REGISTERS, stack, target);
    leave(signature.kind, before, false);
    return result;
}

/* ---- MPI ---- */

/* While the thread is inside MPI, this points to a word in the frame of call_mpi that holds its own address. */
PER_THREAD const volatile uintptr_t *mpi_frame;

static inline long call_mpi(IN_REGISTERS, const long *stack, const struct target *target, struct signature signature) {
    volatile uintptr_t mark = (uintptr_t)&mark;
    mpi_frame = &mark;
    int request = signature.arguments == TESTS_REQUEST && a ? *(const int *)a : 0;
    enter(signature.kind, signature.kind == MPI_START ? STARTING_MPI : IN_MPI);
    long result = pass(REGISTERS, stack, target);

    bool in_vain = signature.kind == MPI_POLL && (int)result == 0;
    const int *found = (const int *)(signature.arguments == ANSWER_4 ? d : signature.arguments == ANSWER_3 ? c : b);
    if (in_vain && signature.arguments != PLAIN && *found) {
        /* A loop may test a request again after it has finished. Only its finishing changes the handle. */
        in_vain = signature.arguments == TESTS_REQUEST && is_polling && *(const int *)a == request;
    }
    leave(signature.kind, AT_WORK, in_vain);
    mpi_frame = NULL;
    return result;
}

/* An error handler may have left MPI by an exception or a longjmp, and so have given up the frame. */
static inline bool is_inside_mpi(const void *stack) {
    if (activity < IN_MPI) return false;
    if (stack < (const void *)mpi_frame && *mpi_frame == (uintptr_t)mpi_frame) return true;
    activity = AT_WORK;
    return false;
}

__attribute__((noinline)) static long call(IN_REGISTERS, const long *stack, const struct target *target) {
    struct signature signature = *target->signature;
    enum kind kind = signature.kind;
    bool is_mpis = is_inside_mpi(stack);
    /* A coroutine's stack may end just above its first frame, so nothing is read there without need. */
    if (kind != MPI_CALL && (kind < REGION || kind == BODY)) stack = no_words;

    if (is_mpis || kind == PROGRESS || (is_pause(kind) && !is_polling)) {
        bool may_idle = is_mpis && activity == IN_MPI;
        if (may_idle && (kind == SLEEP || kind == YIELD) && idle(kind) && kind == YIELD) return 0;
        long result = pass(REGISTERS, stack, target);
        if (may_idle && kind == PROGRESS && (int)result == 0) idle(kind);
        return result;
    }
    if (kind >= REGION) return call_openmp(REGISTERS, stack, target, signature);
    if (!is_pause(kind)) return call_mpi(REGISTERS, stack, target, signature);
    enter(kind, activity);
    long result = pass(REGISTERS, stack, target);
    leave(kind, activity, true);
    return result;
}

/* ---- The thunks themselves ---- */

/* These apply a macro to octal numbers, which they form by appending digits. */
#define TIMES_8(X, n) X(n##0) X(n##1) X(n##2) X(n##3) X(n##4) X(n##5) X(n##6) X(n##7)
#define TIMES_64(X, n)                                                                                          \
    TIMES_8(X, n##0) TIMES_8(X, n##1) TIMES_8(X, n##2) TIMES_8(X, n##3) TIMES_8(X, n##4) TIMES_8(X, n##5)       \
    TIMES_8(X, n##6) TIMES_8(X, n##7)
#define TIMES_512(X, n)                                                                                         \
    TIMES_64(X, n##0) TIMES_64(X, n##1) TIMES_64(X, n##2) TIMES_64(X, n##3) TIMES_64(X, n##4) TIMES_64(X, n##5) \
    TIMES_64(X, n##6) TIMES_64(X, n##7)
#define EACH_THUNK(X) TIMES_512(X, 00) TIMES_512(X, 01) TIMES_512(X, 02) TIMES_512(X, 03)

#define DEFINE(n) static long thunk_##n(IN_REGISTERS) { return call(REGISTERS, STACK, &targets[n]); }
EACH_THUNK(DEFINE)
#define LIST(n) thunk_##n,
static void *const thunks[THUNKS] = {EACH_THUNK(LIST)};

bool lacks_thunks;

bool is_thunk(const void *function) {
    for (size_t i = 0; i < THUNKS; i++) {
        if (thunks[i] == function) return true;
    }
    return false;
}

/* `targets` is a hash table, so that a function has one thunk, however many files import it. */
static struct target *target_for(void *key, void *function, const struct signature *signature) {
    for (size_t tries = 0, i = (uintptr_t)key / 8 * 2654435761u % (THUNKS - 1); tries < THUNKS; tries++) {
        struct target *target = &targets[(i + tries) % THUNKS];
        if (!target->key && atomic_compare_exchange_strong(&target->key, &(void *){NULL}, key)) {
            target->callee.function = function;
            target->signature = signature;
        }
        if (target->key == key && target->signature == signature) return target;
    }
    lacks_thunks = true;
    return NULL;
}

void *thunk_for(void *function, const struct signature *signature) {
    const struct target *target = target_for(function, function, signature);
    return target ? thunks[target - targets] : function;
}

void *thunk_for_slot(void **slot, const struct signature *signature, struct callee **callee) {
    struct target *target = target_for(slot, *slot, signature);
    if (!target) return NULL;
    *callee = &target->callee;
    return thunks[target - targets];
}
