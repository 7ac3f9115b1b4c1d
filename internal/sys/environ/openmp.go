package environ

// The variables by which OpenMP runtimes count and place threads.
const (
	Places      = "OMP_PLACES"
	NumThreads  = "OMP_NUM_THREADS"
	ProcBind    = "OMP_PROC_BIND"
	InitAtFork  = "KMP_INIT_AT_FORK"
	KMPAffinity = "KMP_AFFINITY"
)

// OwnPrefix goes before the name of one of those that gorun chose, and the user did not. The value is the one that
// libgorun.so has given it since to follow another mask, or else empty.
const OwnPrefix = "GORUN_OWN_"

// Followed reports whether libgorun.so has given a variable its value.
func Followed(env []string, name string) bool {
	value := Get(env, OwnPrefix+name)
	return value != "" && value == Get(env, name)
}

// VendorPlacing are those that beat OMP_PLACES in some runtime.
var VendorPlacing = []string{KMPAffinity, "GOMP_CPU_AFFINITY", "KMP_HW_SUBSET", "KMP_PLACE_THREADS"}
