// Package direct is the second way to start a job: the site's launcher starts each rank as a task of its own and serves
// MPI, and gorun gives the rank its mask, variables and library as it starts.
//
// A line with srun's name goes to srun as it stands, and each node divides what Slurm gave it: see [OfLine]. Any other
// line is planned as ever, and gorun writes a line for the launcher that puts the ranks on the plan's nodes: see
// [Start.OfPlan]. Either way the result is a [Launch]. Package task is the part on the nodes.
package direct

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"gorun/internal/direct/mpitype"
	"gorun/internal/hostlist"
	"gorun/internal/lists"
	"gorun/internal/output"
	"gorun/internal/phrase"
	"gorun/internal/planner"
	"gorun/internal/scheduler"
	"gorun/internal/spec"
	"gorun/internal/spec/dialect/pals"
	"gorun/internal/sys/environ"
	"gorun/placement"
)

// A Start says who is to start a job's ranks.
type Start struct {
	// By names the site's launcher, or is empty for gorun's own start.
	By      string
	Because string
	// OfPlan returns the launch for the job's plan. It is nil for gorun's own start.
	OfPlan func(*planner.Layout) (*Launch, error)
}

// Past mostRanks, each agent of gorun's own start needs more than 80 MiB. That start also copies every rank's address
// to every node, and past mostAddresses the copies come to 1.7 GB. docs/performance.md derives both.
const mostRanks, mostAddresses = 1 << 15, 1 << 23

// Choose decides who starts the ranks of a line that is not srun's own. It adds to the job's warnings what that costs.
// debugged says that a parallel debugger expects the ranks from this process.
func Choose(job *spec.Spec, env []string, debugged bool) (Start, error) {
	need := needOf(job)
	start, obstacle := Start{Because: "nothing calls for a direct launch"}, error(nil)
	switch {
	case debugged:
		obstacle = errors.New("a debugger that has started gorun gets the ranks only from gorun's own start")
		start.Because = obstacle.Error()
	case job.Direct.When == spec.DirectNever:
		start.Because, obstacle = "--direct-launch never", errors.New("--direct-launch is never")
	case need.reason != "":
		if start, obstacle = bySiteLauncher(job, env, need); obstacle == nil {
			return start, nil
		}
		start = Start{Because: fmt.Sprintf("%s, but %v", need.reason, obstacle)}
	}
	if need.required {
		return start, fmt.Errorf("%s, which takes a direct launch, but %w", need.reason, obstacle)
	}
	job.Warnings = append(job.Warnings, losses(job)...)
	if need.loss != "" {
		job.Warnings = append(job.Warnings, fmt.Sprintf("%s: %s, which takes a direct launch, but %v",
			need.loss, need.reason, obstacle))
	}
	return start, nil
}

// losses returns the warnings for a job that srun does not start.
func losses(job *spec.Spec) []string {
	return lists.Map(job.Direct.Flags, func(flag spec.SrunFlag) string { return flag.Loss })
}

// A need is why a job should have a direct launch. If it is required, the job cannot run in any other way.
type need struct {
	reason   string
	required bool
	// loss, if set, is what the job risks under gorun's own start.
	loss string
}

func needOf(job *spec.Spec) need {
	flags := job.Direct.Flags
	indispensable := slices.IndexFunc(flags, func(flag spec.SrunFlag) bool { return flag.Loss == "" })
	switch {
	case indispensable >= 0:
		return need{reason: "only srun can serve --" + flags[indispensable].Name, required: true}
	case job.Direct.When == spec.DirectAlways && !job.Direct.BySite:
		return need{reason: "the line has --direct-launch always", required: true}
	case (job.InBatchJob || mayBeCray(job)) && mpitype.NeedsCray(job.Programs):
		// It is not required, since Cray's compilers also link it to programs that never call it.
		return need{reason: "the program needs Cray's PMI", loss: "each rank may fail or run as a world of one"}
	case job.Direct.When == spec.DirectNever || !job.InBatchJob:
		return need{}
	case job.PTY: // srun's own --pty serves it less well
		return need{}
	case job.Direct.When == spec.DirectAlways:
		return need{reason: "the site's defaults ask for a direct launch"}
	case flags != nil:
		return need{reason: "only srun can serve --" + flags[0].Name}
	}
	ranks := cmp.Or(countedRanks(job), hostlist.TotalSlots(job.Hosts))
	if nodes := min(len(job.Hosts), ranks); job.Slurm != nil && (ranks > mostRanks || ranks*nodes > mostAddresses) {
		return need{reason: fmt.Sprintf("gorun's own start would be slow for %d ranks on %d nodes", ranks, nodes)}
	}
	return need{}
}

// countedRanks returns 0 if the plan is left to count them.
func countedRanks(job *spec.Spec) int {
	return lists.Sum(job.Request.Apps, func(app placement.App) int { return app.Ranks })
}

// mayBeCray spares a launch on any other workstation the reading of its program.
func mayBeCray(job *spec.Spec) bool {
	_, err := os.Stat("/opt/cray")
	return err == nil || job.Direct.Launcher.Dialect == pals.Name || environ.Has(job.Programs[0].Env, "CRAYPE_VERSION")
}

func bySiteLauncher(job *spec.Spec, env []string, need need) (Start, error) {
	if flags := needingAgents(job); flags != nil {
		return Start{}, fmt.Errorf("only gorun's own start can serve %s", phrase.List(flags))
	}
	if mpiexec, found := findPALS(job, env); found {
		return byPALS(job, mpiexec, env, need)
	}
	srun := scheduler.Srun()
	switch {
	case job.Slurm == nil:
		return Start{}, errors.New("the hosts are not those of a Slurm job around gorun, " +
			"and neither the line nor a batch job has Cray's mpiexec")
	case srun == "":
		return Start{}, errors.New("srun is not in PATH")
	}
	mpi, err := chooseMPI(job.Direct.MPI, mpitype.Request{
		Programs: job.Programs, Ranks: countedRanks(job), Srun: srun, Environ: env,
		Launcher: string(job.Direct.Launcher.Dialect),
	})
	if err != nil {
		return Start{}, err
	}
	if !mpi.Sure && !need.required {
		return Start{}, errors.New(mpi.Why)
	}
	return Start{By: "srun", Because: need.reason, OfPlan: func(layout *planner.Layout) (*Launch, error) {
		return stepOfPlan(job, layout, srun, env, mpi)
	}}, nil
}

// chooseMPI returns the user's --mpi, or else the one that the programs need.
func chooseMPI(given string, request mpitype.Request) (mpitype.Choice, error) {
	if given != "" {
		return mpitype.Choice{Type: given, Sure: true, Why: "the line says so"}, nil
	}
	return mpitype.Choose(request)
}

// needingAgents lists what a job asks for that takes gorun's agents between the ranks and the user.
func needingAgents(job *spec.Spec) (flags []string) {
	files := job.OutputFiles
	redirects := job.NoStdin || job.StdinRank != 0 || job.Input.Text+files.Stdout.Text+files.Stderr.Text != ""
	for flag, asked := range map[string]bool{
		"labels other than --label's":         job.Tag != output.NoTag && job.Tag != output.SlurmTag,
		"--timestamp-output":                  job.Timestamp,
		"--output-filename":                   job.OutputDir != "",
		"hydra's patterns for output":         files.Stdout.Hydra || files.Stderr.Hydra,
		"--pty with --stdin, -i, -o or -e":    job.PTY && redirects,
		"--print-all-exitcodes":               job.ListStatuses,
		"--report-state-on-timeout":           job.ReportState,
		"--pmi-port":                          job.PMIPort,
		"a size of MPI's universe":            job.UniverseSize > 0,
		"--ssh " + strings.Join(job.SSH, " "): job.SSH != nil,
	} {
		if asked {
			flags = append(flags, flag)
		}
	}
	slices.Sort(flags)
	return flags
}

func getenvOf(env []string) func(string) string {
	return func(name string) string { return environ.Get(env, name) }
}
