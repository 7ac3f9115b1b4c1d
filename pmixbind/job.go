package pmixbind

// #include "binding.h"
import "C"

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"unsafe"
)

// maxLocalRanks follows from PMIx's 16-bit local ranks, whose last value means "invalid".
const maxLocalRanks = math.MaxUint16

// A Job describes the processes that share a namespace, on all nodes. Namespace, Hosts and Processes are required.
type Job struct {
	// Namespace is PMIx's name for the job. It should be hard to guess, for the reason that [Server] gives.
	Namespace string
	// Hosts names the job's nodes, each of which must have a process. This server's node need not be among them.
	Hosts []string
	// Processes describes every process of the job, indexed by rank.
	Processes []Process
	// Universe is how many processes there is room for, including spawned ones. The default is the job's size.
	Universe int
	// Oversubscribed says that this node has more processes than CPUs, so that a process should yield when idle.
	Oversubscribed bool
	// Apps, if set, describes the job's programs for MPI_INFO_ENV, indexed by [Process.App]. Only their Args and Dir
	// are read.
	Apps []App
	// Parent, if set, is the process that spawned the job.
	Parent Proc
	// FirstGlobalRank is the number that rank 0 has among the processes of all jobs, which a spawned job continues.
	FirstGlobalRank Rank
	// Neighbors are the processes of other jobs that are running on this node.
	Neighbors []Proc
	// Topology, if set, describes this node in the XML of hwloc 2. Open MPI then reads that instead of discovering the
	// hardware.
	Topology string
}

// Process describes one process of a [Job].
type Process struct {
	// Node is an index into [Job.Hosts].
	Node int
	// App is the index of the process's program, counted from 0.
	App int
	// Locality lists the hardware that a local process may run on, in PMIx's notation:
	// "SK0:L30:L20-1:L10-1:CR0-1:HT0-3:NM0". Empty means unknown.
	Locality string
	// CPUs lists the kernel ids of the CPUs that a local process is bound to, such as "0-3,8". Empty means unbound.
	CPUs string
}

// Register tells the server about a job and lets its local processes connect.
func (s *Server) Register(job Job) error {
	if s.closed {
		return errClosed
	}
	client, err := cProc(Proc{Namespace: job.Namespace})
	if err != nil {
		return err
	}
	byNode, err := job.ranksByNode()
	if err != nil {
		return err
	}
	var local []Rank
	if node := slices.Index(job.Hosts, s.config.Hostname); node >= 0 {
		local = byNode[node]
	}
	onNode, err := job.processesOnNode(local)
	if err != nil {
		return err
	}
	apps, appRanks := job.countApps(local)
	info, err := newArray(slices.Concat(
		job.attributes(byNode), job.appAttributes(apps), job.nodeAttributes(local, onNode, s.config.Dir)))
	if err != nil {
		return err
	}
	defer C.bind_release_array(unsafe.Pointer(info))
	status := C.call_PMIx_server_register_nspace(client, C.int(len(local)), info)
	if err := check("register the job", status); err != nil {
		return err
	}
	s.namespaces = append(s.namespaces, client)
	for i, rank := range local { // libpmix works in order, so only the last registration is waited for
		client.rank = C.pmix_rank_t(rank)
		if err := store(client, job.processAttributes(rank, appRanks[i])); err != nil {
			return err
		}
		status = C.call_PMIx_server_register_client(client, C.bool(i == len(local)-1))
		if err := check("register a process", status); err != nil {
			return err
		}
	}
	return nil
}

func (job Job) ranksByNode() ([][]Rank, error) {
	byNode := make([][]Rank, len(job.Hosts))
	for rank, process := range job.Processes {
		if process.Node < 0 || process.Node >= len(job.Hosts) {
			return nil, fmt.Errorf("rank %d is on node %d of %d hosts", rank, process.Node, len(job.Hosts))
		}
		if process.App < 0 || process.App >= max(len(job.Apps), len(job.Processes)) {
			return nil, fmt.Errorf("rank %d belongs to program %d, which the job cannot have", rank, process.App)
		}
		if len(byNode[process.Node]) == maxLocalRanks {
			return nil, fmt.Errorf("PMIx allows at most %d ranks on %q", maxLocalRanks, job.Hosts[process.Node])
		}
		byNode[process.Node] = append(byNode[process.Node], Rank(rank))
	}
	if node := slices.IndexFunc(byNode, func(ranks []Rank) bool { return ranks == nil }); node >= 0 {
		return nil, fmt.Errorf("the job has no process on %q", job.Hosts[node])
	}
	return byNode, nil
}

// attributes returns those of the job's attributes that are the same on every node.
func (job Job) attributes(byNode [][]Rank) []attribute {
	rankLists := make([]string, len(byNode))
	for node, ranks := range byNode {
		rankLists[node] = rankList(ranks)
	}
	size := len(job.Processes)
	return []attribute{
		uint32Attr(C.PMIX_JOB_SIZE, size),
		uint32Attr(C.PMIX_UNIV_SIZE, cmp.Or(job.Universe, size)),
		uint32Attr(C.PMIX_MAX_PROCS, size),
		uint32Attr(C.PMIX_NUM_NODES, len(job.Hosts)),
		stringAttr(C.PMIX_JOBID, job.Namespace),
		rankAttr(C.PMIX_NPROC_OFFSET, job.FirstGlobalRank),
		stringAttr(C.PMIX_NODE_MAP, strings.Join(job.Hosts, ",")),
		stringAttr(C.PMIX_PROC_MAP, strings.Join(rankLists, ";")),
	}
}

// An appCount is the number of a program's processes, and the first one's rank.
type appCount struct {
	size  int
	first Rank
}

// countApps returns the count of each program, and the rank that each local process has within its program.
func (job Job) countApps(local []Rank) (apps []appCount, appRanks []Rank) {
	apps = make([]appCount, len(job.Apps))
	for rank, process := range job.Processes {
		if process.App >= len(apps) { // Apps may be left out
			apps = slices.Grow(apps, process.App+1-len(apps))[:process.App+1]
		}
		app := &apps[process.App]
		if app.size == 0 {
			app.first = Rank(rank)
		}
		if next := len(appRanks); next < len(local) && local[next] == Rank(rank) {
			appRanks = append(appRanks, Rank(app.size))
		}
		app.size++
	}
	return apps, appRanks
}

func (job Job) appAttributes(counts []appCount) []attribute {
	attributes := []attribute{uint32Attr(C.PMIX_JOB_NUM_APPS, max(len(job.Apps), 1))}
	for i, app := range job.Apps {
		attributes = append(attributes, arrayAttr(C.PMIX_APP_INFO_ARRAY,
			uint32Attr(C.PMIX_APPNUM, i), // must be first
			uint32Attr(C.PMIX_APP_SIZE, counts[i].size),
			rankAttr(C.PMIX_APPLDR, counts[i].first),
			stringAttr(C.PMIX_WDIR, app.Dir),
			stringAttr(C.PMIX_APP_ARGV, strings.Join(app.Args, " "))))
	}
	return attributes
}

// processesOnNode returns the neighbors, and then the job's own local processes.
func (job Job) processesOnNode(local []Rank) ([]C.pmix_proc_t, error) {
	procs := slices.Clone(job.Neighbors)
	for _, rank := range local {
		procs = append(procs, Proc{Namespace: job.Namespace, Rank: rank})
	}
	converted := make([]C.pmix_proc_t, len(procs))
	for i, proc := range procs {
		one, err := cProc(proc)
		if err != nil {
			return nil, err
		}
		converted[i] = *one
	}
	return converted, nil
}

func (job Job) nodeAttributes(local []Rank, onNode []C.pmix_proc_t, dir string) []attribute {
	attributes := []attribute{
		uint32Attr(C.PMIX_LOCAL_SIZE, len(local)),
		uint32Attr(C.PMIX_NODE_SIZE, len(onNode)),
		// Without these three, Open MPI makes a directory of its own and leaves it behind.
		stringAttr(C.PMIX_TMPDIR, dir),
		stringAttr(C.PMIX_NSDIR, dir),
		flagAttr(C.PMIX_TDIR_RMCLEAN),
	}
	if len(local) > 0 { // Open MPI crashes on an empty list of peers
		attributes = append(attributes, rankAttr(C.PMIX_LOCALLDR, local[0]),
			stringAttr(C.PMIX_LOCAL_PEERS, rankList(local)), procsAttr(C.PMIX_LOCAL_PROCS, onNode))
	}
	if job.Topology != "" {
		attributes = append(attributes, stringAttr(C.PMIX_HWLOC_XML_V2, job.Topology))
	}
	if job.Oversubscribed { // Open MPI 5 takes the key's presence for true, whatever its value
		attributes = append(attributes, flagAttr(C.PMIX_NODE_OVERSUBSCRIBED))
	}
	return attributes
}

// processAttributes returns the attributes of a local process, other than its host, node id, local rank and node rank.
//
// libpmix derives those four from the job's maps, for the processes of every node, in a quarter of the memory that
// listing them would take. Open MPI needs them to reorder a graph. But libpmix derives them only if the job is
// registered with no attribute of any process, so Register stores the attributes from here afterwards.
func (job Job) processAttributes(rank, appRank Rank) []attribute {
	process := job.Processes[rank]
	attributes := []attribute{
		uint32Attr(C.PMIX_APPNUM, process.App),
		rankAttr(C.PMIX_APP_RANK, appRank),
		rankAttr(C.PMIX_GLOBAL_RANK, job.FirstGlobalRank+rank),
	}
	if process.Locality != "" {
		attributes = append(attributes, stringAttr(C.PMIX_LOCALITY_STRING, process.Locality))
	}
	if process.CPUs != "" {
		attributes = append(attributes, stringAttr(C.PMIX_CPUSET, process.CPUs))
	}
	if parent, _ := cProc(job.Parent); parent != nil {
		attributes = append(attributes, procAttr(C.PMIX_PARENT_ID, parent), flagAttr(C.PMIX_SPAWNED))
	}
	return attributes
}

func store(proc *C.pmix_proc_t, attributes []attribute) error {
	array, err := newArray(attributes)
	if err != nil {
		return err
	}
	defer C.bind_release_array(unsafe.Pointer(array))
	infos := unsafe.Slice((*C.pmix_info_t)(array.array), array.size)
	for i := range infos {
		if err := check("describe a process", C.call_PMIx_Store_internal(proc, &infos[i])); err != nil {
			return err
		}
	}
	return nil
}

func rankList(ranks []Rank) string {
	words := make([]string, len(ranks))
	for i, rank := range ranks {
		words[i] = strconv.Itoa(int(rank))
	}
	return strings.Join(words, ",")
}
