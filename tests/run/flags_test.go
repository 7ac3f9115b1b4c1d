package run

import (
	"reflect"
	"slices"
	"strings"
	"testing"

	"gorun/internal/testutil/testenv"
	"gorun/tests/internal/harness"
)

func TestExportedVariablesReachTheRanks(t *testing.T) {
	result := harness.Gorun(t, "-np", "1", "-x", "A=b c=d", "-x", "KEPT", "-x", "UNSET", "printenv", "A", "KEPT").
		Env("A=old", "KEPT=1").Run()
	if result.Stdout != "b c=d\n1\n" || result.Stderr != "" {
		t.Errorf("got %+v", result)
	}
}

func TestReportedBindingIsTheKernels(t *testing.T) {
	result := harness.Gorun(t, "-np", "1", "--cpu-set", "1", "--report-bindings", "awk",
		"/^Cpus_allowed_list/ {printf $2}", "/proc/self/status").Run()
	want := "gorun: rank 0 on " + harness.Hostname() + " bound to " + result.Stdout + " ["
	if result.Status != 0 || !strings.HasPrefix(result.Stderr, want) {
		t.Errorf("got %+v, want %q", result, want)
	}
}

func TestAParameterBindsTheThreads(t *testing.T) {
	masks := func(cmd *harness.Cmd) harness.Masks { return cmd.Run().WantStatus(0).Masks() }
	probe := harness.Libgomp.Probe(t)
	want := masks(harness.Gorun(t, "-np", "1", "--cpu-set", "1", probe))
	harness.Gorun(t, "-np", "1", probe).Env("OMPI_MCA_hwloc_base_cpu_list=1").Run().WantMasks(want)
	if reflect.DeepEqual(want, masks(harness.Gorun(t, "-np", "1", probe))) {
		t.Error("the CPU set changes nothing")
	}
}

func TestVariablesOfOtherLaunchersReachTheRanks(t *testing.T) {
	for flags, want := range map[string]string{
		"--mca btl self,tcp --pmixmca a 1 --prtemca b 2 printenv OMPI_MCA_btl PMIX_MCA_a PRTE_MCA_b": "self,tcp 1 2",
		"-env A own -genv A=all printenv A : -n 1 printenv A":                                        "own all",
		"-envlist B -x C printenv A B C":                                                             "b c",
		"-genvnone -envall printenv A":                                                               "a",
		"--export=B,D=d printenv A B D":                                                              "b d",
		"--export=ALL,D=d --unset-env B printenv A B D":                                              "a d",
		"--mca mca_base_env_list A=1;D=2 printenv A D":                                               "1 2",
		"-x LD_LIBRARY_PATH=/old --prefix /mpi printenv LD_LIBRARY_PATH":                             "/mpi/lib:/old",
	} {
		result := harness.Gorun(t, strings.Fields("--oversubscribe -n 1 "+flags)...).Env("A=a", "B=b", "C=c").Run()
		if !slices.Equal(slices.Sorted(strings.FieldsSeq(result.Stdout)), slices.Sorted(strings.FieldsSeq(want))) {
			t.Errorf("%s: want %q, got %v", flags, want, result)
		}
	}
}

func TestAParameterThatRanksDoNotGetWarns(t *testing.T) {
	for _, name := range []string{
		"PMIX_MCA_gds", "PMIX_MCA_psec", "PMIX_MCA_ptl",
		"OMPI_MCA_ess", "OMPI_MCA_pmix", "OMPI_MCA_schizo", "OMPI_MCA_pmix_base_x",
	} {
		option := map[string]string{"PMIX": "--pmixmca", "OMPI": "--mca"}[name[:4]]
		result := harness.Gorun(t, "-n", "1", option, name[len("OMPI_MCA_"):], "mine", "printenv", name).Run()
		if (result.Stdout == "mine\n") == strings.Contains(result.Stderr, name+" has no effect") {
			t.Errorf("%s: %v", name, result)
		}
	}
	harness.Gorun(t, "-n", "1", "--mca", "rmaps", "seq", "true").Run().WantStderr("--mca rmaps has no effect")
}

func TestOutputFlags(t *testing.T) {
	for flags, want := range map[string][2]string{
		"-l":                       {"[0] out\n", "[0] err\n"},
		"--label":                  {"0: out\n", "0: err\n"},
		"--merge-stderr-to-stdout": {"err\nout\n", ""},
		"-q -x UNSET":              {"out\n", "err\n"},
	} {
		result := harness.Gorun(t, "-n", "1", "sh", "-c", "echo out; echo err >&2").
			Flags(strings.Fields(flags)...).Run()
		stdout := strings.Join(slices.Sorted(strings.Lines(result.Stdout)), "")
		if [2]string{stdout, result.Stderr} != want {
			t.Errorf("%s: %v", flags, result)
		}
	}
	harness.Gorun(t, "-q", "-n", "1", "--report-bindings", "false").Run().WantStatus(1).WantStderr("bound to").
		WantMessages(2)
	plan := harness.Gorun(t, "plan", "-n", "1").Run().Stdout
	for option, want := range map[string]string{"--display-map": plan + "ran\n", "--do-not-launch": plan} {
		result := harness.Gorun(t, option, "-n", "1", "echo", "ran").Run()
		if result.Stdout != want {
			t.Errorf("%s: %v", option, result)
		}
	}
}

func TestARefusedMemoryPolicyIsNamed(t *testing.T) {
	forbid := harness.Compile(t, "gcc", "tests/testdata/no_mempolicy.c")
	for _, args := range [][]string{{"-np", "1"}, {"exec"}} {
		harness.Gorun(t, append(args, "--mem-bind", "local", "echo", "ran")...).Under(forbid).Run().WantStatus(125).
			WantStderr("memory policy")
		harness.Gorun(t, append(args, "--mem-bind", "none", "true")...).Under(forbid).Run().WantStatus(0)
	}
}

func TestThreadsRunInTheirOwnProgramsCPUSet(t *testing.T) {
	probe := harness.Libgomp.Probe(t)
	masks := func(args ...string) harness.Masks { return harness.Gorun(t, args...).Run().WantStatus(0).Masks() }
	want := masks("--bind-to", "cpulist:ordered", "--cpu-set", "1,0", probe)
	harness.Gorun(t, "-n", "1", "--cpu-set", "1", probe, ":", "-n", "1", "--cpu-set", "0", probe).Run().WantMasks(want)
}

func TestATuneFilesVariablesReachTheRanks(t *testing.T) {
	dir := testenv.Tree(t, map[string]string{"tuned": "--mca rmaps_base_mapping_policy slot:pe=5 -x A=1\nbtl = self\n"})
	got := harness.Gorun(t, "-n", "1", "--map-by", "core", "--tune", "tuned", "printenv", "A", "OMPI_MCA_btl").
		Dir(dir).Run()
	if got.Stdout != "1\nself\n" {
		t.Errorf("got %v", got)
	}
}
