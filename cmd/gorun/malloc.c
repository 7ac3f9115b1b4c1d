#include <malloc.h>

// glibc maps an arena for each thread, and extends it a page at a time. Nearly all of gorun's C memory is allocated by
// one thread of libpmix, so one arena is enough. This is a constructor because Go's threads start before main does.
__attribute__((constructor)) static void use_one_arena(void) {
#ifdef M_ARENA_MAX
    mallopt(M_ARENA_MAX, 1);
#endif
}
