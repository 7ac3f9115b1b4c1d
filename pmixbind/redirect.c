// libpmix offers no hook into how it treats its clients' sockets and help texts, so its own calls of some functions are
// redirected. The rest of the program is not affected.

#define _GNU_SOURCE
#include "binding.h"
#include "clients.h"

#include <dlfcn.h>
#include <link.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

// libpmix drops repeated help texts, but only within a node, and reports how many it dropped too late for a short job.
// So it is told that no text is a repeat, and the host drops the repeats.
static pmix_status_t find_no_duplicate(const char *file, const char *topic) { return PMIX_ERR_NOT_FOUND; }

// dynamic_value returns an entry of a library's dynamic section, or 0.
static ElfW(Addr) dynamic_value(const struct link_map *library, ElfW(Sxword) tag) {
    for (const ElfW(Dyn) *entry = library->l_ld; entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == tag)
            return entry->d_un.d_ptr;
    return 0;
}

// dynamic_table is dynamic_value for an address, which the loader relocates on most architectures.
static const void *dynamic_table(const struct link_map *library, ElfW(Sxword) tag) {
    ElfW(Addr) address = dynamic_value(library, tag);
    return (const void *)(address < library->l_addr ? address + library->l_addr : address);
}

// redirect overwrites the slots of the library's global offset table that hold a function's address.
// It reports whether there was one.
static bool redirect(const struct link_map *library, const char *function, void *replacement) {
    bool done = false;
    const ElfW(Sym) *symbols = dynamic_table(library, DT_SYMTAB);
    const char *names = dynamic_table(library, DT_STRTAB);
    const ElfW(Sxword) tables[][2] = {{DT_JMPREL, DT_PLTRELSZ}, {DT_RELA, DT_RELASZ}};
    for (size_t t = 0; t < 2; t++) {
        const ElfW(Rela) *relocations = dynamic_table(library, tables[t][0]);
        size_t count = dynamic_value(library, tables[t][1]) / sizeof *relocations;
        for (size_t i = 0; i < count; i++) {
            size_t symbol = ELF64_R_SYM(relocations[i].r_info); // most relocations have none
            if (symbol == STN_UNDEF || strcmp(names + symbols[symbol].st_name, function) != 0)
                continue;
            ElfW(Addr) slot = library->l_addr + relocations[i].r_offset;
            if (mprotect((void *)(slot - slot % getpagesize()), 1, PROT_READ | PROT_WRITE) != 0)
                return false;
            *(void **)slot = replacement;
            done = true;
        }
    }
    return done;
}

bool bind_redirect_calls(void *handle) {
    struct link_map *library;
    dlinfo(handle, RTLD_DI_LINKMAP, &library);
    redirect(library, "send", bind_send_even_to_dead);
    redirect(library, "recv", bind_receive_greeting);
    redirect(library, "writev", bind_writev_even_to_dead);
    redirect(library, "read", bind_read_from_client);
    if (redirect(library, "event_base_loop", bind_run_round)) { // not if libevent is built into libpmix
        bind_libevent.event_base_loop = dlsym(handle, "event_base_loop");
        bind_libevent.event_active = dlsym(handle, "event_active");
        redirect(library, "event_active", bind_queue_work);
    }
    redirect(library, "pmix_help_check_dups", find_no_duplicate);
    redirect(library, "PMIx_server_IOF_deliver", bind_log_own_text);
    return redirect(library, "accept", bind_accept_own_user);
}
