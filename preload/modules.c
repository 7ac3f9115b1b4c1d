/* Loads the libraries behind --summary and --lend, which lie beside this one. They are not in LD_PRELOAD, so that a
 * program which cannot load them, or a container which lacks them, simply runs without. */
#include <dlfcn.h>

#include "preload.h"

void load_modules(void) {
    const char *names = value_of(environ, "GORUN_MODULES"), *library = library_path();
    for (size_t length; (length = strcspn(names, ":")) > 0; names += length + (names[length] == ':')) {
        char path[strlen(library) + length + sizeof "libgorun-.so"];
        char *end = mempcpy(path, library, basename(library) - library);
        strcpy(mempcpy(stpcpy(end, "libgorun-"), names, length), ".so");
        if (!dlopen(path, RTLD_NOW | RTLD_GLOBAL)) dlerror();
    }
}
