package environ

// The variables by which OpenMP runtimes count and place threads.
const (
	Places      = "OMP_PLACES"
	NumThreads  = "OMP_NUM_THREADS"
	ProcBind    = "OMP_PROC_BIND"
	InitAtFork  = "KMP_INIT_AT_FORK"
	KMPAffinity = "KMP_AFFINITY"
)

// OwnPrefix is put before the name of an OpenMP variable to name a marker, which says that gorun chose that variable
// and the user did not. The marker is empty until libgorun.so changes the variable to follow another mask, and then
// holds the new value.
const OwnPrefix = "GORUN_OWN_"

// Followed reports whether a variable has the value that libgorun.so gave it to follow another mask.
func Followed(env []string, name string) bool {
	value := Get(env, OwnPrefix+name)
	return value != "" && value == Get(env, name)
}

// VendorPlacing lists the vendors' variables that override OMP_PLACES in some OpenMP runtime.
var VendorPlacing = []string{KMPAffinity, "GOMP_CPU_AFFINITY", "KMP_HW_SUBSET", "KMP_PLACE_THREADS"}
