/* What the hooks in openmpi.c and ucx.c share. internal/rank/tuning decides what the job's nodes lack, and says so in
 * variables of gorun's own. The hooks apply them as a library starts, since only then is it known which installation
 * the rank has loaded, and what a script, Python or a container has set. */
#include <dlfcn.h>
#include <sys/utsname.h>

#include "preload.h"

const char *tuning(const char *name) {
    struct utsname host;
    bool is_here = uname(&host) == 0 && strcmp(host.nodename, value_of(environ, "GORUN_TUNED_HOST")) == 0;
    return is_here ? value_of(environ, name) : "";
}

void *symbol_for(const void *caller, const char *name) {
    const char *path = object_at(caller).path;
    void *object = *path ? dlopen(path, RTLD_LAZY | RTLD_NOLOAD) : NULL;
    void *symbol = dlsym(object ? object : RTLD_NEXT, name);
    if (object) dlclose(object);
    dlerror();
    return symbol;
}

void *hidden_function(const void *caller, const char *name) {
    /* Python loads MPI outside the global scope, which is all that RTLD_NEXT searches. */
    void *function = dlsym(RTLD_NEXT, name);
    return function && !strstr(object_at(function).path, LIBRARY_NAME) ? function : symbol_for(caller, name);
}

const char *path_beside(const void *symbol, const char *name, char path[static PATH_MAX]) {
    const char *library = object_at(symbol).path;
    snprintf(path, PATH_MAX, "%.*s%s", (int)(basename(library) - library), library, name);
    return path;
}
