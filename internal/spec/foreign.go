package spec

import (
	"fmt"
	"slices"
	"strings"

	"gorun/internal/spec/dialect/mpirun"
	opt "gorun/internal/spec/options"
)

// Treatment is what becomes of a flag that gorun knows but does not act on.
type Treatment string

// The treatments, as the manual words them.
const (
	Accepted Treatment = "accepted"
	Warned   Treatment = "warns"
	Refused  Treatment = "refused"
)

// Foreign is a group of other launchers' flags that gorun treats alike.
type Foreign struct {
	Treatment Treatment
	// flags holds names. One that ends in "=" takes a value; those of refused flags are never read.
	flags string
	// Reason says why the flags change nothing, or what to do instead.
	Reason string
}

// Names returns the group's flags, without dashes.
func (f Foreign) Names() []string { return strings.Fields(strings.ReplaceAll(f.flags, "=", "")) }

// ForeignFlags returns the flags of mpirun, hydra and srun that are not among the Sections.
func ForeignFlags() []Foreign {
	return []Foreign{
		{Accepted, "allow-run-as-root", "gorun runs as any user"},
		{Accepted, "mpi= pmi-port personality=", "every rank is offered PMIx, PMI-1 and PMI-2"},
		{Accepted, "noprefix no-app-prefix pmix-prefix= launch-agent= novm max-vm-size= hetero-nodes " +
			"use-regexp fwd-mpirun-port enable-instant-on-support do-not-resolve no-ready-msg demux= topolib= rmk= " +
			"localhost= disable-hostname-propagation", "they tune another launcher's daemons; gorun has its own agent"},
		{Accepted, "d debug-devel debug-daemons debug-daemons-file leave-session-attached show-progress slurmd-debug=",
			"they trace another launcher's own workings"},
		{Accepted, "no-vni single-node-vni no-transfer pmi= line-buffer no-line-buffer abort-on-failure shared " +
			"sstartup no-sstartup",
			"they ask of Cray's mpiexec what gorun does anyway, or has no need of"},
		{Accepted, "ordered-output silent-abort branch-count= pmi-connect= pmi-aggregate pmi-noaggregate",
			"they tune Intel MPI's launcher; gorun keeps lines whole and has its own agent"},
		{Accepted, "disable-recovery disable-x whole E preserve-env X disable-status quit-on-interrupt",
			"that is the default"},
		{Accepted, "J= job-name= comment=", "gorun keeps no record of jobs"},
		{Warned, "output-proctable", "`gorun inspect PID` shows a running job"},
		{Warned, "report-child-jobs-separately", "gorun reports the first rank to fail"},
		{Warned, "spawn-timeout=", "--host-timeout bounds the wait for a host"},
		{Warned, "wait= W=", "the job ends when a rank fails, or when all have exited"},
		{Warned, "rlimits= propagate", "ranks on other hosts have the limits that ssh or Slurm gives them"},
		{Warned, "accel-bind=", "use --gpu-bind closest"},
		{Warned, "tmpdir=", "set TMPDIR"},
		{Warned, "iface=", "tell the MPI library, as in -x UCX_NET_DEVICES=NAME or -x FI_TCP_IFACE=NAME"},
		{Warned, "enable-x", "use --ssh 'ssh -X'"},
		{Warned, "mem= mem-per-cpu= mem-per-gpu= p= partition= A= account= qos= C= constraint= reservation= " +
			"sockets-per-node= cores-per-socket= B= extra-node-info= mincpus= tmp= L= licenses= M= clusters= " +
			"switches= contiguous spread-job use-min-nodes time-min= begin= deadline= dependency= prefer= wckey= " +
			"mail-type= mail-user= signal= gres-flags= cpu-freq= gpu-freq= acctg-freq= network= " +
			"mcs-label= nice immediate",
			"gorun asks the scheduler for nothing; give it to sbatch or salloc"},
		{Refused, "nolocal skip-launch-node add-host add-hostfile order-nodes",
			"name the hosts to use, in order, with -H or --hostfile"},
		{Refused, "rankmap cartofile cf", "place each rank with --rankfile"},
		{Refused, "gpu-support", "use --gpus-per-task"},
		{Refused, "am", "name the file's path with --tune"},
		{Refused, "gtool gtoolfile aps mps trace check_mpi check-mpi ilp64",
			"put Intel's tool before the program with --wrap, or load its library with -x LD_PRELOAD=FILE"},
		{Refused, "genvexcl envexcl", "use --unset-env NAME"},
		{Refused, "path gpath prepend-env append-env prepend-envar append-envar app-pmix-prefix",
			"set the whole variable, as in -x PATH=DIR:$PATH"},
		{Refused, "s preload-binary preload-files transfer bcast hybrid-hosts",
			"gorun copies no files and uses the same paths on every host; copy them first"},
		{Refused, "container container-image container-mounts container-name container-workdir container-env",
			"gorun starts no container; put the runtime before the program, as in --wrap 'apptainer exec IMAGE'"},
		{Refused, "set-cwd-to-session-dir", "name a directory with --wdir"},
		{Refused, "xml xml-file prepend-pattern", "mark lines with --tag-output, --prepend-rank or --timestamp-output"},
		{Refused, "xterm pty debug debugger gdb tv stop-on-exec stop-in-init stop-in-app",
			"start ranks under a debugger with --wrap, as in --wrap 'xterm -e gdb'"},
		{Refused, "continuous", mpirun.NoRestarts},
		{Refused, "dvm hnp terminate system-server singleton keepalive ompi-server nameserver report-uri report-events",
			"no server outlives or joins jobs; run the programs as one job, joined by a colon"},
		{Refused, "report-pid set-sid", "use the shell's $! or setsid"},
		{Refused, "index-argv-by-rank pset", "a rank finds its number in GORUN_RANK"},
		{Refused, "soft arch file display-comm display-comm-finalize",
			"gorun passes no such hint to MPI; set the library's own parameter with --mca or -x"},
		{Refused, "task-prolog task-epilog prolog epilog", "put a script before the program with --wrap"},
		{Refused, "info", "use --version"},
	}
}

// optionalValues are the foreign flags that take a value only after an equals sign.
var optionalValues = strings.Fields("immediate nice propagate")

// findOption returns the option of that name, one that stands for a foreign flag, or nil.
// A refusal comes at once, since such a flag may well be used without a program.
func findOption(name, spelling string) (*opt.Option, error) {
	if option := Options[name]; option != nil {
		return option, nil
	}
	for _, group := range ForeignFlags() {
		for flag := range strings.FieldsSeq(group.flags) {
			known, takesValue := strings.CutSuffix(flag, "=")
			if known != name {
				continue
			}
			if group.Treatment == Refused {
				return nil, fmt.Errorf("%s is not supported: %s", spelling, group.Reason)
			}
			option := &opt.Option{Name: name, OptionalValue: slices.Contains(optionalValues, name)}
			if takesValue {
				option.Value = "VALUE"
			}
			if group.Treatment == Warned {
				option.NoEffect = group.Reason
			}
			return option, nil
		}
	}
	return nil, nil
}
