/* Loads the libraries behind --summary and --lend, which lie beside this one. They are not in LD_PRELOAD, so that a
 * program which cannot load them, or a container which lacks them, simply runs without. */
#include <dlfcn.h>

#include "preload.h"

static void load_module(const char *name, size_t length) {
    const char *library = library_path();
    char path[strlen(library) + length + sizeof "libgorun-.so"];
    char *end = mempcpy(path, library, basename(library) - library);
    strcpy(mempcpy(stpcpy(end, "libgorun-"), name, length), ".so");
    if (!dlopen(path, RTLD_NOW | RTLD_GLOBAL)) dlerror();
}

void load_modules(void) {
    const char *names = value_of(environ, "GORUN_MODULES");
    /* They all need this one. If they found it by $ORIGIN, valgrind would report errors in the dynamic loader. */
    if (*names) load_module("calls", strlen("calls"));
    for (size_t length; (length = strcspn(names, ":")) > 0; names += length + (names[length] == ':')) {
        load_module(names, length);
    }
}
