/*
 * Prints as many numbered lines as its first argument says, then a last one by the call that the second names. It
 * never flushes. Then it says "ready" on the standard error, and ends as the third argument says.
 */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static void print_last(const char *call) {
    const char *volatile line = "last\n"; /* keeps the compiler from choosing another call */
    if (!strcmp(call, "printf")) printf("%.5s", line);
    if (!strcmp(call, "fprintf")) fprintf(stdout, "%.5s", line);
    if (!strcmp(call, "puts")) puts("last");
    if (!strcmp(call, "fputs")) fputs(line, stdout);
    if (!strcmp(call, "fwrite")) fwrite(line, 1, 5, stdout);
    if (!strcmp(call, "putchar"))
        while (*line) putchar(*line++);
    if (!strcmp(call, "more")) printf("%sand more", line);
    if (!strcmp(call, "unended")) printf("%.4s", line);
    if (!strcmp(call, "isatty")) printf("terminal %d\n", isatty(1));
}

int main(int argc, char **argv) {
    if (argc != 4) return 1;
    for (long i = 0, lines = atol(argv[1]); i < lines; i++) printf("%ld\n", i);
    print_last(argv[2]);
    dprintf(2, "ready\n");

    const char *end = argv[3];
    if (!strcmp(end, "fault")) *(volatile int *)0 = 1;
    if (!strcmp(end, "abort")) abort();
    if (!strcmp(end, "_exit")) _exit(3);
    if (!strcmp(end, "kill")) raise(SIGKILL);
    if (!strcmp(end, "hang")) pause();
    if (!strcmp(end, "_Exit")) _Exit(3);
    if (!strcmp(end, "usr1")) raise(SIGUSR1);
    if (!strcmp(end, "exec")) execlp("true", "true", (char *)NULL);
    if (!strcmp(end, "fork") && fork() > 0) wait(NULL);
    return 0;
}
