/* What the files of spank_gorun.so, the Slurm plugin, share. plugin.c says what the plugin does. */
#ifndef GORUN_SPANK_H
#define GORUN_SPANK_H

#include <stdbool.h>
#include <stddef.h>

/* gorun answers with records: one of these letters, a text and a NUL. internal/cli/spank.go writes them. */
enum record {
    RECORD_CPU = 'c',    /* a CPU of the task's mask */
    RECORD_POLICY = 'p', /* the kernel's number for a memory policy */
    RECORD_NODE = 'n',   /* a NUMA node of that policy */
    RECORD_SET = 's',    /* NAME=VALUE */
    RECORD_UNSET = 'u',  /* NAME */
    /* The verdict. One of these two comes last, so that an answer that was cut short is not taken for whole. */
    RECORD_PLACED = 'P',
    RECORD_REFUSED = 'R',
};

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

/* Reports whether a command starts ranks itself. The plugin leaves such a command alone, free to place its ranks. */
bool is_launcher(int argc, char *const argv[]);

#endif
