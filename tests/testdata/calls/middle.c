/* A library that is linked with standin.c, and calls whichever MPI_Init the loader finds first. */
int MPI_Init(void);

int call_init(void) { return MPI_Init() == 7 && MPI_Init() == 7 ? 7 : 0; }
