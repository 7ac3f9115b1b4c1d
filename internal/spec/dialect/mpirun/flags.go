package mpirun

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"gorun/internal/hostlist"
	"gorun/internal/output"
	"gorun/internal/spec/dialect"
	opt "gorun/internal/spec/options"
	"gorun/placement"
)

// faultTolerance holds the values of --with-ft.
var faultTolerance = map[string]bool{
	"ulfm": true, "mpi": true, "yes": true, "true": true, "1": true, "no": false, "false": false, "0": false,
}

// flags is what mpirun's flags have said about a program.
type flags struct {
	dialect.BaseFlags
	*opt.ProgramDraft
	mapping mapping
	binding binding
	ranking *ranking
	// The older flags are kept apart from --map-by, so that their order does not matter.
	perPackage, cpusPerRank int
	// card is the device of --map-by dist, and kernelIDs says that the rankfile's numbers are kernel ids.
	card      string
	kernelIDs bool

	searchPath string
	extensions []extension
}

func (f *flags) AddOptions(t opt.Table) {
	t.In(opt.Ranks)("N N", "--npernode; on a line written for srun, --nodes",
		opt.Number(&f.PerNode, 1, placement.MaxRanksPerNode),
		Name, opt.Inherited, opt.RankCount|opt.RanksPerNode, opt.LauncherChoosesRanks)

	add := t.In(traits.Heading, Name, opt.Inherited)
	add("map-by,mapby POLICY",
		"slot, node, seq, dist, an OBJECT (hwthread, core, l1cache, l2cache, l3cache, numa, package) "+
			"or ppr:N:OBJECT; then any of :pe=N, :span, :hwtcpus, :pe-list=LIST, :ordered and :oversubscribe",
		f.setMapBy, opt.Mapping, opt.Implies(mapByTopics), opt.Overrides(mapByOverrides))
	add("rank-by,rankby ORDER", "number the ranks by slot, node, fill, span or an OBJECT",
		opt.Store(&f.ranking, parseRankBy), opt.Ranking)
	add("bind-to,bindto OBJECT", "an OBJECT, none or cpulist:ordered; :overload-allowed lets ranks share CPUs",
		f.setBindTo, opt.Binding)
	add("rankfile,rf FILE", "place each rank as a file says, with lines such as: rank 0=a slot=1:0-2",
		opt.FromFile(&f.Rankfile, f.Files, hostlist.ReadRankfile),
		opt.WholeJob, opt.HostList|opt.Mapping|opt.Binding|opt.Ranking, opt.LauncherChoosesRanks)
	add("rankfile-kernel-ids", "read the rankfile's numbers as kernel ids", opt.Assign(&f.kernelIDs, true))
	add("dist-device NAME", "the network card, such as mlx5_0, that --map-by dist puts ranks near", opt.Text(&f.card))
	add("npersocket N", "--map-by ppr:N:package", opt.Number(&f.perPackage, 1, placement.MaxRanksPerNode),
		opt.Mapping|opt.RanksPerObject)
	add("cpus-per-proc,cpus-per-rank N", "--map-by :pe=N", opt.Number(&f.cpusPerRank, 1, opt.MaxCPUs),
		opt.CPUCount, opt.Overrides(cpuCountOverrides))
	older := func(name, newer, value string, topic opt.Topic) {
		add(name, opt.Flag(newer)+" "+value, f.Means(newer, value), topic)
	}
	older("byslot", "map-by", "slot", opt.Mapping)
	older("bynode", "map-by", "node", opt.Mapping)
	older("bycore", "map-by", "core", opt.Mapping)
	older("bysocket", "map-by", "package", opt.Mapping)
	older("bind-to-core", "bind-to", "core", opt.Binding)
	older("bind-to-socket", "bind-to", "package", opt.Binding)
	older("bind-to-none", "bind-to", "none", opt.Binding)

	add = t.In(opt.OtherEnviron, opt.ForLauncherInFront)
	add("unset-env NAME", "keep a variable from the ranks; NAME* is a prefix", f.unsetEnv, opt.Repeated)
	add("prefix DIR", "put DIR/bin first in the ranks' PATH, and DIR/lib in LD_LIBRARY_PATH", f.setPrefix)
	add("prepend-env,prepend-envar NAME[:] VALUE", "put a value and the separator in brackets before a variable's own",
		f.extendVariable(true), opt.Inherited, opt.Exports(extended))
	add("append-env,append-envar NAME[:] VALUE", "the same, after it",
		f.extendVariable(false), opt.Inherited, opt.Exports(extended))
	add("path DIRS", "look for the program in these directories before those of PATH", opt.Text(&f.searchPath),
		opt.OneProgram)
	pair := func(usage, help string, to *opt.Variables, prefix string, scope opt.Scope) {
		add(usage+" KEY VALUE", help, f.ExportPair(to, prefix), opt.ExportsPair(prefix), opt.ExecOnlyExports, scope)
	}
	pair("mca,omca", "set OMPI_MCA_KEY; gorun itself obeys those for placement and ssh",
		&f.OwnEnv, ompiPrefix, opt.Inherited)
	pair("gmca,gomca", "the same for every program", &f.SharedEnv, ompiPrefix, opt.WholeJob)
	pair("prtemca,gprtemca", "the same, as PRTE_MCA_KEY", &f.SharedEnv, prtePrefix, opt.WholeJob)
	add("tune,am,amca FILES", "read more of --mca and -x from files, which are joined by commas", nil, opt.Repeated)
	pair("pmixmca,gpmixmca", "set PMIX_MCA_KEY", &f.SharedEnv, "PMIX_MCA_", opt.WholeJob)

	t.In(opt.Running, opt.LauncherRunsJob)("tag-output", "start each line with [1,RANK]<stdout>: or [1,RANK]<stderr>:",
		opt.Assign(&f.Tag, output.OpenMPITag), opt.LineTags)

	add = t.In(opt.OtherSpellings, opt.ForLauncherInFront)
	add("ppr N:OBJECT", "--map-by ppr:N:OBJECT", func(values ...string) error { return f.setMapBy("ppr:" + values[0]) },
		opt.Inherited, Name, opt.Mapping|opt.RanksPerObject)
	add("with-ft MODE", "ulfm or mpi is --no-kill; no is the default", opt.OneOf(&f.NoKill, faultTolerance))
	add("max-restarts N", "0, which is the default; any other count is refused", refuseRestarts)
	parameter := func(name, key string) {
		add(name+" VALUE", "--gmca "+key+" VALUE",
			func(values ...string) error { return f.Export(&f.SharedEnv, ompiPrefix+key, values[0]) })
	}
	parameter("initial-errhandler", "mpi_initial_errhandler")
	parameter("memory-alloc-kinds", "mpi_memory_alloc_kinds")
	displayComm := func(name, when string) {
		add(name, "--gmca ompi_display_comm "+when, f.Means("gmca", "ompi_display_comm", when))
	}
	displayComm("display-comm", "mpi_init")
	displayComm("display-comm-finalize", "mpi_finalize")
	add("output LIST", "any of tag, rank, timestamp, merge-stderr-to-stdout and dir=DIR; else as -o", f.setOutputs)
	add("display LIST", "bindings is --report-bindings; map, allocation, cpus and topo are --display-map",
		eachItem(f.setDisplay))
	add("runtime-options,rtos LIST",
		"any of donotlaunch, recoverable, timeout=TIME, get-stack-traces, report-state-on-timeout "+
			"and exec-agent=COMMAND",
		eachItem(f.setRuntimeOption), opt.Inherited)
}

func (f *flags) unsetEnv(values ...string) error {
	if values[0] == "" {
		return opt.ErrEmpty
	}
	prefix, isPrefix := strings.CutSuffix(values[0], "*")
	if !isPrefix {
		prefix += "="
	}
	f.Unset = append(f.Unset, prefix)
	return nil
}

func (f *flags) setPrefix(values ...string) error {
	if !filepath.IsAbs(values[0]) {
		return errors.New("the directory must be an absolute path")
	}
	f.Prefix = values[0]
	return nil
}

// eachItem returns the Setter of a list whose items are joined by commas.
func eachItem(set func(item string) error) opt.Setter {
	return func(values ...string) error {
		for item := range strings.SplitSeq(values[0], ",") {
			if err := set(item); err != nil {
				return err
			}
		}
		return nil
	}
}

// setSwitch turns on the switch that a word stands for.
func (f *flags) setSwitch(word string, switches map[string]string) error {
	name, err := opt.Keyword(word, switches)
	if err != nil {
		return err
	}
	return f.Set(name)
}

func (f *flags) setDisplay(item string) error {
	const bindings, plan = "report-bindings", "display-map"
	return f.setSwitch(item, map[string]string{
		"bind": bindings, "bindings": bindings, "map": plan,
		"map-devel": plan, "devel-map": plan, "alloc": plan, "allocation": plan, "cpus": plan, "topo": plan,
	})
}

func (f *flags) setOutput(item string) (err error) {
	item, qualifier, _ := strings.Cut(item, ":")
	name, dir, _ := strings.Cut(item, "=")
	switch {
	case qualifier != "" && !strings.EqualFold(qualifier, "copy") && !strings.EqualFold(qualifier, "raw"):
		err = fmt.Errorf("%.40q is not copy or raw", qualifier)
	case strings.EqualFold(name, "dir") || strings.EqualFold(name, "directory"):
		err = f.Set("output-filename", dir)
	default:
		err = f.setSwitch(item, map[string]string{
			"tag": "tag-output", "rank": "prepend-rank", "timestamp": "timestamp-output",
			"merge": "merge-stderr-to-stdout", "merge-stderr-to-stdout": "merge-stderr-to-stdout",
		})
	}
	if err != nil {
		return fmt.Errorf("%w; for files, use dir=DIR or redirect gorun's output", err)
	}
	return nil
}

func (f *flags) setRuntimeOption(item string) (err error) {
	name, value, hasValue := strings.Cut(item, "=")
	name = strings.ToLower(name)
	on := !hasValue || opt.IsTrue(value)
	switch name {
	case "donotlaunch":
		f.DoNotLaunch = on
	case "recoverable":
		f.NoKill = on
	case "get-stack-traces":
		f.StackTraces = on
	case "report-state-on-timeout":
		f.ReportState = on
	case "timeout":
		f.Timeout, err = opt.ParseClock(value, 0)
	case "exec-agent":
		err = f.Set("wrap", value)
	case "show-progress", "aggregate-help", "aggregate-help-messages", "default-exec-agent":
	case "output-proctable":
		f.Warn("--runtime-options %s has no effect", name)
	case "spawn-timeout", "report-child-jobs-separately":
		f.Advise("--runtime-options %s has no effect", name)
	default:
		if always := name == "error-nonzero-status" || name == "fwd-environment"; on != always {
			err = fmt.Errorf("%.40q is not donotlaunch, recoverable, timeout=TIME, get-stack-traces, "+
				"report-state-on-timeout or exec-agent=COMMAND", item)
		}
	}
	return err
}

func refuseRestarts(values ...string) error {
	if values[0] != "0" {
		return errors.New(noRestarts)
	}
	return nil
}
