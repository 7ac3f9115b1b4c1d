typedef struct MPIR_PROCDESC {
    char *host_name;
    char *executable_name;
    int pid;
} MPIR_PROCDESC;

// Shows the tool a complete table, and calls the breakpoint. Sites' files for LaunchMON know gorun by this name.
void gorun_publish_table(MPIR_PROCDESC *table, int size);
int gorun_being_debugged(void);
