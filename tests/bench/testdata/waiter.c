/* A rank that says that it has started, and ends with its input. */
#include <unistd.h>

int main(void) {
    char nothing;
    return write(STDOUT_FILENO, "\n", 1) != 1 || read(STDIN_FILENO, &nothing, 1) != 0;
}
