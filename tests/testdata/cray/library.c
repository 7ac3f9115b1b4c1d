/* Stands in for Cray MPICH, which learns of its job only from the file that Cray's launcher names. */
#include <stdio.h>
#include <stdlib.h>

void join_world(int *rank, int *size, int *app) {
    const char *path = getenv("PALS_APINFO"), *id = getenv("PALS_RANKID");
    FILE *file = path && id ? fopen(path, "r") : NULL;
    if (!file || fscanf(file, "%d", size) != 1) {
        fputs("PMI: no launcher of Cray's has started this process\n", stderr);
        exit(1);
    }
    *rank = atoi(id);
    for (int i = 0; i <= *rank; i++) {
        if (fscanf(file, "%d", app) != 1) exit(1);
    }
    fclose(file);
}
