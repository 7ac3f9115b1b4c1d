/* A plugin for host.c that brings an MPI_Init of its own, and so takes the place of standin.c's for what it loads. */
int MPI_Init(void) { return 7; }

/* A function that only looks like one of MPI's. */
double MPI_Test_result(double value) { return value; }

int call_init(void);

int main(void) { return call_init() != 7 || MPI_Test_result(1.5) != 1.5; }
