// Prints its environment. It is for a libc whose own "env" is not at hand.
#include <stdio.h>

extern char **environ;

int main(void) {
    for (char **variable = environ; *variable; variable++) puts(*variable);
}
