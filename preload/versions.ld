/* A tool that wraps one of libc's functions, as gprofng does, may ask dlvsym for the next definition. dlvsym passes
 * over a symbol that has no version, so the tool would call libc past our hook, and the new thread or program would
 * inherit its creator's place. These hooks therefore also answer to glibc's versions. The oldest version is 2.2.5 on
 * x86-64, and 2.17 on aarch64 and ppc64le. */
VERSION {
    GLIBC_2.2.5 {};
    GLIBC_2.15 {};
    GLIBC_2.17 {};
    GLIBC_2.34 {};
}

"pthread_create@GLIBC_2.2.5" = pthread_create;
"pthread_create@GLIBC_2.17" = pthread_create;
"pthread_create@GLIBC_2.34" = pthread_create;
"posix_spawn@GLIBC_2.15" = posix_spawn;
"posix_spawn@GLIBC_2.17" = posix_spawn;
"posix_spawnp@GLIBC_2.15" = posix_spawnp;
"posix_spawnp@GLIBC_2.17" = posix_spawnp;
"popen@GLIBC_2.2.5" = popen;
"popen@GLIBC_2.17" = popen;
