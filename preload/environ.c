#include "preload.h"

char **find_variable(char *const env[], const char *name) {
    size_t length = strchrnul(name, '=') - name;
    for (; env && *env; env++) {
        if (**env == *name && strncmp(*env, name, length) == 0 && (*env)[length] == '=') return (char **)env;
    }
    return NULL;
}

const char *value_of(char *const env[], const char *name) {
    char **slot = find_variable(env, name);
    return slot ? *slot + strlen(name) + 1 : "";
}

void replace_variable(char *env[], char *variable) {
    char **slot = find_variable(env, variable);
    if (slot) *slot = variable;
}

void put_variable(char *env[], char *variable) {
    char **slot = find_variable(env, variable);
    if (!slot) {
        for (slot = env; *slot;) slot++;
        slot[1] = NULL;
    }
    *slot = variable;
}

void add_variable(char *env[], char *variable) {
    if (!find_variable(env, variable)) put_variable(env, variable);
}

void remove_variable(char *env[], const char *name) {
    for (char **slot = find_variable(env, name); slot && *slot; slot++) slot[0] = slot[1];
}

bool is_ours(char *const env[], const char *name, const char *own, const char *planned) {
    const char *present = value_of(env, name), *given = value_of(env, own);
    return *present && find_variable(env, own) && strcmp(present, *given ? given : value_of(env, planned)) == 0;
}

static const char *noted;

void note_environ(void) { noted = value_of(environ, PLANNED_CPUS); }

bool may_edit_environ(void) { return noted == value_of(environ, PLANNED_CPUS); }
