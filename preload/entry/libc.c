/* The little of libc that the entry module needs. It cannot link the real one, which might not load. */
#include <string.h>

size_t strlen(const char *text) { return strchrnul(text, '\0') - text; }

char *strchrnul(const char *text, int wanted) {
    while (*text && *text != wanted) text++;
    return (char *)text;
}

int strncmp(const char *a, const char *b, size_t length) {
    while (length > 0 && *a && *a == *b) a++, b++, length--;
    return length > 0 ? (unsigned char)*a - (unsigned char)*b : 0;
}

int strcmp(const char *a, const char *b) { return strncmp(a, b, strlen(a) + 1); }

void *memcpy(void *to, const void *from, size_t size) {
    for (size_t i = 0; i < size; i++) ((char *)to)[i] = ((const char *)from)[i];
    return to;
}

void *memset(void *to, int value, size_t size) {
    for (size_t i = 0; i < size; i++) ((char *)to)[i] = value;
    return to;
}

char *stpcpy(char *to, const char *from) { return (char *)memcpy(to, from, strlen(from) + 1) + strlen(from); }
