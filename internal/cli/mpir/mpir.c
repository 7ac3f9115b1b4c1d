// The symbols that a tool looks up. Their names and types are fixed by the MPI Forum's document.
#include "mpir.h"

volatile int MPIR_being_debugged;
volatile int MPIR_debug_state;
MPIR_PROCDESC *MPIR_proctable;
int MPIR_proctable_size;

// Only the presence of these two counts. The first says that gorun is no rank itself. The second says that gorun lets
// the ranks go, so that the tool need not attach to each and set MPIR_debug_gate.
int MPIR_i_am_starter;
int MPIR_partial_attach_ok;

// The empty assembly keeps the compiler from dropping the call, or moving a store to the table past it.
__attribute__((noinline, used)) void MPIR_Breakpoint(void) { __asm__ volatile("" ::: "memory"); }

void gorun_publish_table(MPIR_PROCDESC *table, int size) {
    enum { MPIR_DEBUG_SPAWNED = 1 };
    MPIR_proctable = table;
    __atomic_store_n(&MPIR_proctable_size, size, __ATOMIC_RELEASE); // a tool that attaches trusts any size but 0
    MPIR_debug_state = MPIR_DEBUG_SPAWNED;
    MPIR_Breakpoint();
}

int gorun_being_debugged(void) { return MPIR_being_debugged; }
