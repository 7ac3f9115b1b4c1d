/* What the files of spank_gorun.so, the Slurm plugin, share. plugin.c says what the plugin does. */
#ifndef GORUN_SPANK_H
#define GORUN_SPANK_H

#include <stdbool.h>
#include <stddef.h>

#include "../internal/external/nested/nested.h"
#include "../internal/external/stub/answer.h"

struct answer {
    char *records;
    size_t size;
    /* verdict is the last record's letter, or 0 if there is no whole answer; failure then says why. */
    char verdict;
    char failure[128];
    /* messages is a file that holds gorun's standard error, or -1. */
    int messages;
};

/* Runs a command as a child that is gone when this returns. The caller must pass the answer to discard. */
struct answer ask(char *const command[], char *const env[], int timeout_seconds);
void discard(struct answer *answer);

#endif
