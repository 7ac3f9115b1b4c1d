package plan

import (
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"gorun/internal/spec"
	"gorun/internal/spec/dialect"
	"gorun/internal/testutil/testenv"
	"gorun/tests/internal/harness"
)

func TestNoFlagHasTwoMeanings(t *testing.T) {
	var names []string
	for _, section := range spec.Sections() {
		for _, option := range section.Options {
			names = append(append(names, option.Name), option.Aliases...)
		}
	}
	for _, group := range spec.ForeignFlags() {
		names = append(names, group.Names()...)
	}
	for i, name := range names {
		if slices.Contains(names[:i], name) {
			t.Errorf("%s is in the tables twice", name)
		}
	}
}

func TestForeignFlagsAreTreatedAsListed(t *testing.T) {
	for _, group := range spec.ForeignFlags() {
		for _, name := range group.Names() {
			_, stderr, status := call(nil, "plan", "--topology", server, spec.Flag(name), "word")
			named := strings.Contains(stderr, spec.Flag(name)+" ") && strings.Contains(stderr, group.Reason)
			refused, silent := group.Treatment == dialect.Refused, group.Treatment == dialect.Accepted
			if (status == 125) != refused || named == silent {
				t.Errorf("%s is listed as %s, but gives status %d and %q", name, group.Treatment, status, stderr)
			}
		}
	}
}

func TestEveryFlagInAnotherLaunchersHelpIsKnown(t *testing.T) {
	for _, command := range [][]string{{"mpiexec.hydra", "-h"}, {"orterun", "--allow-run-as-root", "--help", "all"}} {
		t.Run(command[0], func(t *testing.T) {
			testenv.Need(t, command[0])
			seen := 0
			for line := range strings.Lines(harness.Command(t, command[0], command[1:]...).Run().Stdout) {
				if !strings.HasPrefix(strings.TrimSpace(line), "-") || strings.HasPrefix(line, "        ") {
					continue
				}
				isSeparator := func(r rune) bool { return r == '|' || r == '/' }
				for _, name := range strings.FieldsFunc(strings.Fields(line)[0], isSeparator) {
					seen++
					_, err := spec.Scan(spec.Run, []string{name})
					if err != nil && strings.Contains(err.Error(), "unknown flag") {
						t.Error(err)
					}
				}
			}
			if seen < 30 {
				t.Errorf("the help has only %d flags", seen)
			}
		})
	}
}

func specOf(t *testing.T, mode spec.Mode, environ, flags string) *spec.Spec {
	t.Helper()
	line, err := spec.Scan(mode, strings.Fields(flags))
	if err != nil {
		t.Fatal(err)
	}
	spec, err := spec.Build(line, strings.Fields(environ))
	if err != nil {
		t.Fatal(err)
	}
	return spec
}

func TestOtherSpellingsAskForTheSameJob(t *testing.T) {
	inDirectoryWith(t, map[string]string{
		"hosts": "a:2\nb:2\n",
		"apps":  "# don't mind this\n-genv A 1\n-np 1 one # nor this'\n\n-np 2 'two' : -np 3 three\n",
	})
	const mapping, binding = "OMPI_MCA_rmaps_base_mapping_policy=", "OMPI_MCA_hwloc_base_binding_policy="
	for _, c := range []struct{ environ, flags, same string }{
		{"", "--mca rmaps_base_mapping_policy ppr:2:socket:pe=3 p", "--map-by ppr:2:socket:pe=3 p"},
		{"", "--prtemca hwloc_default_cpu_list 2-5 p", "--cpu-set 2-5 p"},
		{"", "--bind-to numa --mca hwloc_base_binding_policy core p", "--bind-to numa p"},
		{"", "--cpu-set 1 p : --mca hwloc_base_cpu_set 2 q", "--cpu-set 1 p : q"},
		{mapping + "numa", "p : q", "--map-by numa p : q"},
		{mapping + "numa", "--mca rmaps_base_schedule_policy core p", "--map-by core p"},
		{mapping + "numa", "--npersocket 2 p", "--npersocket 2 p"},
		{mapping + "core:pe-list=1,2", "--map-by numa p", "--map-by numa p"},
		{binding + "none", "--map-by slot:pe=2 p", "--map-by slot:pe=2 p"},
		{"PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe", "p", "--oversubscribe p"},
		{"PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe", "--map-by core p", "--oversubscribe --map-by core p"},
		{"OMPI_MCA_rmaps_base_oversubscribe=true", "p", "--oversubscribe p"},
		{"OMPI_MCA_rmaps_base_oversubscribe=0", "p", "p"},
		{"OMPI_MCA_rmaps_base_oversubscribe=1", "--nooversubscribe p : q", "p : q"},
		{"OMPI_MCA_hwloc_base_use_hwthreads_as_cpus=1", "p", "--use-hwthread-cpus p"},
		{binding + "core OMPI_MCA_rmaps_base_oversubscribe=1", "--cpus-per-task 2 p", "--cpus-per-task 2 p"},
		{binding + "core OMPI_MCA_hwloc_base_cpu_set=9 GORUN_RANK=0", "p", "p"},
		{"HYDRA_BINDING=core:2 HYDRA_HOST_FILE=hosts MPIEXEC_TIMEOUT=9", "p",
			"--bind-to core:2 -f hosts --timeout 9 p"},
		{"HYDRA_HOST_FILE=hosts", "-H c p", "-H c p"},
		{"", "--mca plm_rsh_agent rsh p", "-launcher-exec rsh p"},
		{"", "-launcher rsh -H a p", "--ssh rsh -H a p"},
		{"", "-bind-to socket -membind firsttouch -gpus-per-proc 2 p", "--bind-to package --gpus-per-task 2 p"},
		{"", "--output tag,dir=d:copy --display bind --rtos timeout=1:30 p",
			"--tag-output --output-filename d --report-bindings --timeout 90 p"},
		{"", "--runtime-options get-stack-traces,report-state-on-timeout=true p",
			"--get-stack-traces --report-state-on-timeout p"},
		{"", "-t 1-2:03 -K1 --kill-on-bad-exit --mpi=pmix -J name -u --overlap p",
			"--timeout 93780 --lease off --mpi pmix p"},
		{"", "--app apps --wdir /", "--wdir / -np 1 one : -np 2 two : -np 3 three"},
	} {
		t.Run(c.environ+" "+c.flags, func(t *testing.T) {
			got, want := specOf(t, spec.Run, c.environ, c.flags), specOf(t, spec.Run, "", c.same)
			for _, spec := range []*spec.Spec{got, want} {
				for i := range spec.Programs {
					spec.Programs[i].Env, spec.Programs[i].Keep = nil, nil
				}
			}
			if !reflect.DeepEqual(got, want) {
				t.Errorf("got  %+v\nwant %+v", got, want)
			}
		})
	}
	if specOf(t, spec.Exec, binding+"core", "p").ChoosesCPUs() {
		t.Error("gorun exec obeys its launcher's variable")
	}
	spec := specOf(t, spec.Run, "", "-usize 7 -t 2 --mca plm_rsh_args -4 --ssh login p")
	if spec.UniverseSize != 7 || spec.Timeout != 2*time.Minute || !slices.Equal(spec.SSH, []string{"login", "-4"}) {
		t.Errorf("got %+v", spec)
	}
}

func TestWhatOtherLaunchersFlagsCannotDoIsRefused(t *testing.T) {
	inDirectoryWith(t, map[string]string{
		"empty": "# nothing\n", "loop": "--app loop\n", "bad": "a\n--bogus b\n", "many": strings.Repeat("p\n", 4097),
		"wide": strings.Repeat("-q p\n", 2000),
	})
	for flags, cause := range map[string]string{
		"--app empty":                            "does not end with a program",
		"--app loop":                             "cannot name another",
		"--app bad":                              "bad:2: unknown flag",
		"--app many":                             "at most 4096",
		"--app wide":                             "past the limit",
		"--app /dev/zero":                        "past the limit",
		"--app bad p":                            "no other program",
		"--mca -np 2":                            "a name and a value",
		"--mca hwloc_base_binding_policy banana": "--mca hwloc_base_binding_policy banana",
		"--output file=x":                        "dir=DIR",
		"--output dir=x:nocopy":                  "nocopy",
		"--rtos continuous":                      "is not donotlaunch",
		"--rtos error-nonzero-status=0":          "is not donotlaunch",
		"--kill-on-bad-exit=2":                   "0 or 1",
		"-t 1:2:3:4:5":                           "not a time",
		"-bind-to user:0,1 --rank-by node":       "hydra's binding",
		"-membind bind:0":                        "--mem-bind",
		"-launcher fork -hosts a,b":              "-H localhost",
	} {
		_, stderr, status := call(nil, append([]string{"plan", "--topology", server}, strings.Fields(flags)...)...)
		if status != 125 || !strings.Contains(stderr, cause) {
			t.Errorf("%s: status %d and %q, want %q", flags, status, stderr, cause)
		}
	}
}
