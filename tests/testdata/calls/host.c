/* Runs the main function of a library, which it loads outside the global scope and leaves to be bound lazily. */
#include <dlfcn.h>
#include <stddef.h>

int MPI_Init(void);

int main(int argc, char **argv) {
#ifdef STARTS_MPI
    MPI_Init();
#endif
    void *library = dlopen(argv[argc - 1], RTLD_LAZY | RTLD_LOCAL);
    int (*run)(void) = library ? (int (*)(void))dlsym(library, "main") : NULL;
    return run ? run() : 2;
}
