// Waits for ever, or with an argument crashes, in a function of its own.
#include <stdio.h>
#include <unistd.h>

static void wait_for_input(int *volatile input, int crashes) {
    if (crashes) *input = 0;
    dprintf(1, "waiting\n");
    for (;;) pause();
}

int main(int argc, char **argv) {
    (void)argv;
    wait_for_input(NULL, argc > 1);
}
