package mpitype

import (
	"os"
	"slices"
	"strings"
	"testing"
)

// The list of 22.05 is recorded, and 24.11 has the same format. That of 20.11 follows the format in its source.
const (
	list2011 = `printf 'srun: MPI types are...\nsrun: none\nsrun: pmix_v3\nsrun: pmi2\n' >&2`
	list2205 = `printf 'MPI plugin types are...\n\tpmix\n\tnone\n\tcray_shasta\n\tpmi2\n` +
		`specific pmix plugin versions available: pmix_v4\n'`
	withoutPMIx = `printf 'MPI plugin types are...\n\tnone\n\tpmi2\n'`
)

func TestChoose(t *testing.T) {
	s := newSite(t).withPrograms()
	s.link("plain", "")
	const spawn = "int MPI_Comm_spawn(); int spawn() { return MPI_Comm_spawn(); }"
	s.link("spawning/libmpi.so.12", constant("MPIR_CVAR_ PMI_FD")+"int MPI_Comm_spawn() { return 0; }")
	s.link("cxx.so", "int _ZNK3MPI9Intracomm5SpawnE() { return 0; }")
	s.link("spawns", spawn, "spawning/libmpi.so.12")
	s.link("binds", spawn+"int _ZNK3MPI9Intracomm5SpawnE();int cxx() { return _ZNK3MPI9Intracomm5SpawnE(); }", "cxx.so",
		"spawning/libmpi.so.12")
	s.write("twice.sh", "#!/bin/sh\n$1; $1\n")
	s.write("module.sh", "#!/bin/sh\nmodule load mpi\n$1\n")
	s.write("hydra/mpiexec", "#!/bin/sh\necho HYDRA build details\n")
	const inStep = "SLURM_STEP_ID=0 "

	for _, c := range []struct {
		command, env, launcher string
		isSruns                bool
		ranks                  int
		// list is what srun does, and site is MpiDefault, or "fails".
		list, site string

		want                    string
		unsure, asksNothing     bool
		wantWarning, wantRefuse string
	}{
		{command: "./plain", asksNothing: true},
		{command: "./plain", isSruns: true, asksNothing: true},
		{command: "./mpich", site: "pmix", want: "pmi2"},
		{command: "./openmpi5", want: "pmix"},
		{command: "./openmpi5", list: list2011, want: "pmix_v3"},
		{command: "./cray", want: "cray_shasta"},
		{command: "./openmpi5", list: withoutPMIx, wantRefuse: "pmix, and `srun --mpi=list` has only none, pmi2"},
		{command: "./openmpi4", list: withoutPMIx, want: "pmi2", unsure: true},
		{command: "./mpich", list: "exit 1", want: "pmi2", unsure: true},
		{command: "./spawns", want: "pmi2", unsure: true, wantWarning: "MPI_Comm_spawn"},
		{command: "./binds", want: "pmi2"},
		{command: "./twice.sh ./mpich", want: "pmi2", unsure: true},
		{command: "./module.sh ./mpich", want: "pmi2", unsure: true},
		{command: "./module.sh ./openmpi5", list: withoutPMIx, unsure: true, wantWarning: "needs Slurm's MPI plugin"},
		{command: "./mpich : ./mpich", want: "pmi2", unsure: true},

		{command: "sh", launcher: "mpirun", want: "pmix", unsure: true, wantWarning: "has chosen pmix"},
		{command: "sh", env: "PATH=" + s.dir + "/hydra", want: "pmi2", unsure: true, wantWarning: "has chosen pmi2"},
		{command: "sh", launcher: "pals", list: withoutPMIx, unsure: true, wantWarning: "has chosen no plugin"},
		{command: "sh", launcher: "mpirun", ranks: 1, want: "pmix", unsure: true},
		{command: "sh", isSruns: true, unsure: true, asksNothing: true},

		{command: "./mpich", env: "SLURM_MPI_TYPE=pmi2", want: "pmi2", asksNothing: true},
		{command: "./mpich", env: "SLURM_MPI_TYPE=pmix", want: "pmix", unsure: true, wantWarning: "add --mpi=pmi2"},
		{command: "./mpich", env: inStep + "SLURM_MPI_TYPE=none", want: "none", unsure: true},
		{command: "./mpich", env: inStep + "SLURM_MPI_TYPE=pmix", want: "pmi2"},
		{command: "./mpich", env: inStep + "SLURM_MPI_TYPE=pmix", isSruns: true, unsure: true,
			wantWarning: "add --mpi=pmi2"},

		{command: "./mpich", isSruns: true, site: "none", want: "pmi2"},
		{command: "./openmpi5", isSruns: true, site: "(null)", want: "pmix"},
		{command: "./openmpi5", isSruns: true, site: "pmix_v4"},
		{command: "./mpich", isSruns: true, site: "pmix", unsure: true, wantWarning: "MpiDefault is pmix"},
		{command: "./mpich", isSruns: true, site: "fails", unsure: true, wantWarning: "scontrol show config: exit"},
		{command: "./openmpi5", isSruns: true, list: withoutPMIx, unsure: true, wantWarning: "has only none, pmi2"},
		{command: "./openmpi4", isSruns: true, list: withoutPMIx, unsure: true, wantWarning: "lacks the plugin"},
		{command: "./twice.sh ./mpich", isSruns: true, unsure: true, wantWarning: "more than once"},
		{command: "./mpich : ./plain", isSruns: true, unsure: true, wantWarning: "some tasks may run no MPI"},
		{command: "./mpich : ./mpich", env: "SLURM_JOB_ID=1", isSruns: true, unsure: true, wantWarning: "hangs"},
		{command: "./mpich : ./mpich", env: "SLURM_JOB_ID=1 SLURM_HET_SIZE=2", isSruns: true, unsure: true,
			want: "pmi2"},
		{command: "./mpich", isSruns: true, ranks: 1, asksNothing: true},
		{command: "./openmpi4", isSruns: true, ranks: 1, want: "pmix"},
	} {
		slurm := newSite(t)
		const noteIt = "#!/bin/sh\n: >\"${0%/*}/asked\"\n"
		if c.list == "" {
			c.list = list2205
		}
		slurm.write("scontrol", noteIt+"[ '"+c.site+"' != fails ] && echo 'MpiDefault   = "+c.site+"'")
		r := Request{Srun: slurm.write("srun", noteIt+c.list), Environ: strings.Fields(c.env), Ranks: c.ranks,
			SitesDefaultWins: c.isSruns, Launcher: c.launcher}
		for command := range strings.SplitSeq(c.command, ":") {
			r.Programs = slices.Concat(r.Programs, s.programs(command))
		}
		got, err := Choose(r)
		_, notAsked := os.Stat(slurm.dir + "/asked")
		switch {
		case c.wantRefuse != "" && err != nil && strings.Contains(err.Error(), c.wantRefuse):
		case c.wantRefuse != "" || err != nil, got.Type != c.want, got.Sure == c.unsure, got.Why == "",
			!strings.Contains(got.Warning, c.wantWarning), c.wantWarning == "" && got.Warning != "":
			t.Errorf("%+v\ngot %+v, %v", c, got, err)
		case c.asksNothing && notAsked == nil:
			t.Errorf("%+v started one of Slurm's commands", c)
		}
	}
}
