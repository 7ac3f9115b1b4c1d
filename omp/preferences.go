package omp

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"gorun/internal/lists"
	"gorun/internal/sys/environ"
	"gorun/placement"
)

// maxThreads bounds OMP_NUM_THREADS, and with it the length of the list of places.
const maxThreads = 16384

// abstractPlaces are the abstract names that OMP_PLACES can hold.
var abstractPlaces = map[string]placement.Level{
	"threads":      placement.HWThread,
	"cores":        placement.Core,
	"ll_caches":    placement.L3Cache,
	"numa_domains": placement.NUMA,
	"sockets":      placement.Package,
}

// Preferences are what a user has said about OpenMP in a program's environment. [Parse] reads them. The zero value
// stands for an environment with no OpenMP variables.
type Preferences struct {
	numThreads, procBind, places string // the variables' values, as the user wrote them

	threads    int             // how many run at once: the product of the active levels of numThreads
	nested     bool            // whether numThreads has several levels
	limit      int             // the count that LimitThreads set
	placeLevel placement.Level // the level that places names, if it is an abstract name
	unbound    bool            // whether procBind is false
	vendor     []string        // the vendor variables that would override places
	// vendorChoosesCPUs says that those variables ask for more than to have threads bound in some order.
	vendorChoosesCPUs bool
	crowdingAccepted  bool
}

// Parse reads the preferences from an environment, given as NAME=VALUE strings. It returns an error for an
// OMP_NUM_THREADS or OMP_PROC_BIND that the runtimes would complain of and then ignore.
func Parse(env []string) (*Preferences, error) {
	lookup := func(name string) string { return strings.TrimSpace(environ.Get(env, name)) }
	p := &Preferences{numThreads: lookup(environ.NumThreads), procBind: lookup(environ.ProcBind)}
	p.places = lookup(environ.Places)
	p.placeLevel = abstractPlaces[strings.ToLower(p.places)]
	p.unbound = strings.EqualFold(p.procBind, "false")
	for _, name := range environ.VendorPlacing {
		value := lookup(name)
		onlyPrints := name == environ.KMPAffinity && allOf(value, "verbose", "noverbose", "warnings", "nowarnings")
		if value != "" && !onlyPrints {
			p.vendor = append(p.vendor, name)
			p.vendorChoosesCPUs = p.vendorChoosesCPUs || name != environ.KMPAffinity || !onlyOrders(value)
		}
	}
	if err := p.countThreads(activeLevels(lookup)); err != nil {
		return nil, err
	}
	isBoolean := p.unbound || strings.EqualFold(p.procBind, "true")
	if !isBoolean && !allOf(p.procBind, "close", "spread", "primary", "master") {
		return nil, fmt.Errorf("%s=%.40q is not true, false, or a list of close, spread and primary",
			environ.ProcBind, p.procBind)
	}
	return p, nil
}

// onlyOrders reports whether a KMP_AFFINITY binds threads without naming CPUs for them.
func onlyOrders(affinity string) bool {
	isOrder := func(word string) bool { return word == "compact" || word == "scatter" || word == "balanced" }
	return slices.ContainsFunc(words(affinity), isOrder)
}

// activeLevels returns how many levels of parallel regions may have more than one thread.
func activeLevels(lookup func(name string) string) int {
	if levels, err := strconv.Atoi(lookup("OMP_MAX_ACTIVE_LEVELS")); err == nil {
		return max(levels, 1)
	}
	if strings.EqualFold(lookup("OMP_NESTED"), "false") {
		return 1
	}
	return maxThreads
}

func (p *Preferences) countThreads(activeLevels int) error {
	levels := words(p.numThreads)
	p.nested = len(levels) > 1
	for _, word := range levels {
		n, err := strconv.Atoi(word)
		p.threads = max(p.threads, 1)
		if n > 1 && n <= maxThreads && activeLevels > 0 {
			p.threads, activeLevels = p.threads*n, activeLevels-1
		}
		if err != nil || n < 1 || max(n, p.threads) > maxThreads {
			return fmt.Errorf("%s=%.40q is not a count from 1 to %d, or a list of counts with such a product",
				environ.NumThreads, p.numThreads, maxThreads)
		}
	}
	return nil
}

// Threads returns the thread count in the user's OMP_NUM_THREADS, or 0 if there is none or p is nil. For nested teams,
// it is the number of threads in all the teams together.
func (p *Preferences) Threads() int { return cmp.Or(p, &Preferences{}).threads }

// AcceptCrowding makes it advice, and not a warning, if ranks run more threads than they own hardware threads.
func (p *Preferences) AcceptCrowding() { p.crowdingAccepted = true }

// words splits a variable's comma-separated list.
func words(value string) []string {
	if value == "" {
		return nil
	}
	return lists.Map(strings.Split(strings.ToLower(value), ","), strings.TrimSpace)
}

// allOf reports whether every word in a variable's list is one of those allowed.
func allOf(value string, allowed ...string) bool {
	return !slices.ContainsFunc(words(value), func(word string) bool { return !slices.Contains(allowed, word) })
}
