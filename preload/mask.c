#include "preload.h"

void read_mask(pid_t tid, struct mask *mask) {
    memset(mask, 0, sizeof *mask);
    KERNEL(SYS_sched_getaffinity, tid, sizeof *mask, (long)mask);
}

bool runs_on(pid_t tid, const struct mask *mask) {
    struct mask now;
    read_mask(tid, &now);
    return same_mask(&now, mask);
}

bool set_mask(pid_t tid, const struct mask *mask) {
    return KERNEL(SYS_sched_setaffinity, tid, sizeof *mask, (long)mask) == 0;
}

bool same_mask(const struct mask *a, const struct mask *b) { return memcmp(a, b, sizeof *a) == 0; }

bool is_within(const struct mask *part, const struct mask *whole) {
    const unsigned char *a = (const void *)part, *b = (const void *)whole;
    for (size_t i = 0; i < sizeof *part; i++) {
        if (a[i] & ~b[i]) return false;
    }
    return true;
}

/* strtoul would set errno, and needs the locale. */
static unsigned parse_cpu(const char **text) {
    unsigned cpu = 0;
    while (**text >= '0' && **text <= '9' && cpu < MAX_CPUS) cpu = 10 * cpu + (*(*text)++ - '0');
    return cpu;
}

void parse_mask(struct mask *mask, const char *list) {
    memset(mask, 0, sizeof *mask);
    for (; *list >= '0' && *list <= '9'; list += *list == ',') {
        unsigned cpu = parse_cpu(&list), last = *list == '-' ? (list++, parse_cpu(&list)) : cpu;
        for (; cpu <= last; cpu++) CPU_SET_S(cpu, sizeof *mask, mask->sets);
    }
}

char *format_number(char *text, unsigned number) {
    if (number >= 10) text = format_number(text, number / 10);
    *text++ = '0' + number % 10;
    *text = '\0';
    return text;
}

char *format_mask(char *text, const struct mask *mask) {
    char *end = text;
    for (int cpu = 0, left = cpus_in(mask); left > 0; cpu++) {
        if (!has_cpu(mask, cpu)) continue;
        end = format_number(end > text ? stpcpy(end, ",") : end, cpu);
        left--;
    }
    return end;
}
