package plan

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"gorun/internal/cli"
	"gorun/internal/testutil/testenv"
	"gorun/tests/internal/harness"
)

// siteWith returns a directory of executable scripts, such as sites put in front of their launchers.
func siteWith(t *testing.T, scripts map[string]string) string {
	t.Helper()
	dir := t.TempDir()
	for name, script := range scripts {
		if err := os.WriteFile(filepath.Join(dir, name), []byte("#!/bin/sh\n"+script+"\n"), 0o700); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func link(t *testing.T, target, name string) (dir string) {
	t.Helper()
	return filepath.Dir(harness.Symlink(t, target, name))
}

// wordingOf returns the launcher that a line's wording is taken for.
func wordingOf(t *testing.T, path, line string) string {
	t.Helper()
	result := harness.Gorun(t, append([]string{"plan", "-v", "--topology", server}, strings.Fields(line)...)...).
		Env("PATH=" + path).Run().WantStatus(0)
	_, after, _ := strings.Cut(result.Stderr, "of=wording is=")
	return strings.Fields(after)[0]
}

func TestTheLauncherThatWouldHaveRunTellsWhoseLineItIs(t *testing.T) {
	t.Parallel()
	openMPI := link(t, testenv.Need(t, "mpirun.openmpi"), "mpiexec")
	mpich := link(t, testenv.Need(t, "mpiexec.mpich"), "mpiexec")
	gorun := link(t, harness.Binary(t), "mpiexec")
	script := func(text string) string { return siteWith(t, map[string]string{"mpiexec": text}) }
	saying := func(version string) string { return script("echo '" + version + "'") }
	callsGorun := script("exec " + gorun + `/mpiexec "$@"`)
	for _, c := range []struct{ path, line, want string }{
		{openMPI + ":" + mpich, "mpiexec -n 2", "mpirun"},
		{mpich + ":" + openMPI, "mpiexec -n 2", "hydra"},
		{gorun + ":" + mpich, "mpiexec -n 2", "hydra"},
		{openMPI, mpich + "/mpiexec -n 2", "hydra"},
		{mpich, gorun + "/mpiexec -n 2", "hydra"},
		{callsGorun + ":" + mpich, "mpiexec -n 2", "hydra"},
		{saying("mpiexec (Open MPI) 5.0.3"), "mpiexec -n 2", "mpirun"},
		{saying("HYDRA build details:"), "mpiexec -n 2", "hydra"},
		{saying("Intel(R) MPI Library for Linux* OS, Version 2021.9"), "mpiexec -n 2", "intel"},
		{saying("mpiexec version 1.2.12 revision d3dd612"), "mpiexec -n 2", "pals"},
		{saying("slurm 23.02.7"), "mpiexec -n 2", "srun"},
		{saying("somebody's launcher"), "mpiexec -n 2 -hosts a", "hydra"},
		{"", "mpiexec -n 2", "gorun"},
		{"", "mpiexec.mpich -n 2", "hydra"},
		{mpich, "/absent/mpiexec -n 2", "gorun"},
		{"", "srun -n 2", "srun"},
		{mpich, "--dialect mpirun mpiexec -n 2", "mpirun"},
		{mpich, "--verify -x A=1 mpiexec -n 2", "hydra"},
		{mpich, "-np 1 mpiexec -n 2", "gorun"},
		{mpich, "-H a mpiexec -n 2", "gorun"},
		{mpich, "--cpu-set 0 mpiexec -n 2", "gorun"},
		{mpich, "-- mpiexec -n 2", "gorun"},
		{mpich, "./srun.sh -n 2", "gorun"},
		{siteWith(t, map[string]string{"mpiexec.job": "echo HYDRA build details"}), "mpiexec.job -n 2", "gorun"},
		{link(t, testenv.Need(t, "mpiexec.mpich"), "mpiexec.old"), "mpiexec.old -n 2", "hydra"},
	} {
		if got := wordingOf(t, c.path, c.line); got != c.want {
			t.Errorf("PATH=%s gorun plan %s is read as %s's, want %s's", c.path, c.line, got, c.want)
		}
	}
}

func TestANameDoesNotChooseABinding(t *testing.T) {
	want := planOf(t, nil, "--topology", server, "-n", "4").Ranks
	for _, name := range []string{"srun", "mpirun.openmpi", "mpiexec.mpich"} {
		for i, rank := range planOf(t, nil, "--topology", server, name, "-n", "4").Ranks {
			if rank.CPUs != want[i].CPUs {
				t.Errorf("under %s, rank %d has %s, want %s", name, i, rank.CPUs, want[i].CPUs)
			}
		}
	}
}

func TestUnderANameOtherLaunchersHaveNoSay(t *testing.T) {
	for _, c := range []struct{ variable, name string }{
		{"OMPI_MCA_hwloc_base_binding_policy=core", "mpiexec.mpich"}, {"HYDRA_BINDING=core", "mpirun.openmpi"},
		{"SLURM_CPU_BIND=cores", "mpirun.openmpi"}, {"I_MPI_PIN_DOMAIN=core", "srun"}, {"PALS_DEPTH=1", "srun"},
	} {
		args := []string{"--topology", server, c.name, "-n", "2"}
		got, want := planOf(t, []string{c.variable}, args...), planOf(t, nil, args...)
		if len(got.Warnings) > 0 || got.Ranks[0].CPUs != want.Ranks[0].CPUs {
			t.Errorf("%+v: got %s and %q, want %s", c, got.Ranks[0].CPUs, got.Warnings, want.Ranks[0].CPUs)
		}
	}
	wantRefusal(t, nil, strings.Fields("mpirun.openmpi -n 1 --cpus-per-task 1"), "--cpus-per-task is srun's",
		"the line is for mpirun.openmpi")
	harness.Gorun(t, "autotune", "mpirun", "-n", "2", "true").Run().WantStatus(125).WantStderr("leave out mpirun")
}

func TestUnderANameAMalformedThreadCountIsTheRuntimesAffair(t *testing.T) {
	plan := planOf(t, []string{"OMP_NUM_THREADS=0"}, "--topology", server, "mpiexec.mpich", "-n", "2")
	if len(plan.Warnings) > 0 || plan.Ranks[0].Env["OMP_PLACES"] != "" {
		t.Errorf("got %v and %q", plan.Ranks[0].Env, plan.Warnings)
	}
}

func TestUnderANameALineIsAsQuietAsUnderItsLauncher(t *testing.T) {
	for _, c := range []struct{ variable, line string }{
		{"OMP_NUM_THREADS=4", "mpirun.openmpi -n 1 --bind-to core"},
		{"A=1", "mpirun.openmpi -n 1 --mca pmix ^s1 --mca rmaps_base_inherit 1 -x UNSET"},
		{"KMP_AFFINITY=disabled", "srun -n 1 -c 4 --export=ALL,OMP_NUM_THREADS=1 -m block:cyclic:fcyclic"},
	} {
		environ := []string{c.variable, "PATH=" + filepath.Dir(testenv.Need(t, "mpirun.openmpi"))}
		plan := planOf(t, environ, append([]string{"--topology", server}, strings.Fields(c.line)...)...)
		if len(plan.Warnings) > 0 || len(plan.Advice) == 0 {
			t.Errorf("%+v: the warnings are %q, and the advice is %q", c, plan.Warnings, plan.Advice)
		}
	}
}

func TestNolocalHoldsForAProgramThatRunsOnTheFirstOnesHosts(t *testing.T) {
	plan := planOnServers(t, "--nolocal -H localhost:2,a:2 -np 1 x : -np 1 y")
	if len(plan.Ranks) != 2 || plan.Ranks[0].Host != "a" || plan.Ranks[1].Host != "a" {
		t.Errorf("got %+v", plan.Ranks)
	}
	wantRefusal(t, nil, []string{"--nolocal", "-np", "1"}, "need hosts to choose from")
}

func TestUnderMpirunsNameItsInstallationsHostfileCounts(t *testing.T) {
	path := "PATH=" + filepath.Dir(testenv.Need(t, "mpirun.openmpi"))
	for hosts, want := range map[string]int{"# none\n": 12, "a slots=0\nb slots=5\n": 5} {
		etc := "OPAL_SYSCONFDIR=" + testenv.Tree(t, map[string]string{"openmpi-default-hostfile": hosts})
		if got := planOf(t, []string{path, etc}, "--topology", server, "mpirun.openmpi").Ranks; len(got) != want {
			t.Errorf("%q gives %d ranks, want %d", hosts, len(got), want)
		}
	}
}

func TestVersionUnderANameStartsWithTheLaunchers(t *testing.T) {
	for _, launcher := range []string{"mpirun.openmpi", "mpiexec.mpich"} {
		dir := link(t, testenv.Need(t, launcher), "mpirun")
		want := harness.Command(t, dir+"/mpirun", "--version").Run().Stdout + "gorun "
		for _, args := range [][]string{{"mpirun", "--version"}, {"/opt/bin/mpirun", "-V"}, {"gorun", "mpirun", "-V"}} {
			var out bytes.Buffer
			status := cli.Main(args, cli.System{Environ: []string{"PATH=" + dir}, Stdout: &out, Stderr: &out})
			if status != 0 || !strings.HasPrefix(out.String(), want) {
				t.Errorf("%q gives status %d and %q, want it to start with %q", args, status, &out, want)
			}
		}
	}
}

func TestASuggestionKeepsTheName(t *testing.T) {
	dir := link(t, harness.Binary(t), "mpirun.openmpi")
	harness.Command(t, dir+"/mpirun.openmpi", "-np", "9999", "true").Run().WantStatus(125).
		WantStderr("this would work: mpirun.openmpi -np ")
	harness.Gorun(t, "mpirun.openmpi", "-np", "9999", "true").Run().WantStatus(125).
		WantStderr("this would work: gorun mpirun.openmpi -np ")
	harness.Gorun(t, "plan", "-x", "A=1", "srun", "-n", "9999", "-oout").Run().WantStatus(125).
		WantStderr("this would work: gorun plan srun --ntasks ", "--set-env A=1 -oout")
}

func TestTheForecastOfALineForSrun(t *testing.T) {
	plan := planOf(t, nil, "srun", "--topology", server, "-lN2", "-n4", "-c4", "--mem", "1G", "--site=a", "./app")
	var got []string
	for _, rank := range plan.Ranks {
		got = append(got, rank.Host+":"+rank.CPUs.String())
	}
	const want = "node1:0-1,12-13 node1:6-7,18-19 node2:0-1,12-13 node2:6-7,18-19"
	if strings.Join(got, " ") != want || len(plan.Warnings) > 0 ||
		!slices.Contains(plan.Advice, "the plan takes no account of --mem and --site") {
		t.Errorf("got %q, with %q and %q", got, plan.Warnings, plan.Advice)
	}
	wantRefusal(t, nil, []string{"srun", "-N2"}, "yet to be chosen")
	wantRefusal(t, nil, []string{"srun", "--site", "a"}, "unknown flag --site")
}
