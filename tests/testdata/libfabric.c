/* What gorun's library looks at in libfabric. With -DPSM3 it has a variable's name from that provider. */
#ifdef PSM3
const char psm3_variable[] = "PSM3_NIC";
#endif

unsigned fi_version(void) { return 1 << 16 | 17; }
