package mpi

import (
	"encoding/json"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"gorun/internal/lists"
	"gorun/internal/testutil/testenv"
	"gorun/tests/internal/harness"
)

const (
	noBTLs  = "GORUN_OMPI_MCA_btl=^ofi,usnic"
	noMTLs  = "GORUN_OMPI_MCA_mtl=^ofi,psm,psm2"
	noHooks = "UCX_MEM_EVENTS=no"
	// printTuning prints a rank's settings on one line.
	printTuning = `echo $(env | grep -E '^(GORUN_OMPI_MCA|UCX_MEM)_' | sort)`
	fullTuning  = noBTLs + " " + noMTLs + " " + noHooks
)

// nodeWith returns the start of a command that hides this machine's cards, and shows these files instead.
func nodeWith(t *testing.T, files ...string) []string {
	t.Helper()
	testenv.Need(t, "bwrap")
	words := strings.Fields("bwrap --dev-bind / / --dev /dev --tmpfs /proc/driver " +
		"--tmpfs /sys/class --ro-bind /sys/class/net /sys/class/net")
	for _, file := range files {
		words = append(words, "--dir", file)
	}
	return words
}

// onNodeWith also keeps the libraries' traffic on loopback.
func onNodeWith(t *testing.T, cmd *harness.Cmd, files ...string) *harness.Cmd {
	t.Helper()
	words := nodeWith(t, files...)
	return cmd.Env("OMPI_MCA_btl_tcp_if_include=lo", "UCX_NET_DEVICES=lo", "FI_TCP_IFACE=lo").
		Under(words[0], words[1:]...)
}

func forEachOpenMPI(t *testing.T, test func(*testing.T, harness.MPILibrary)) {
	harness.ForEachMPIThat(t, func(library harness.MPILibrary) bool { return library.ReadsLocality }, test)
}

func TestOnlyAbsentHardwareIsRuledOut(t *testing.T) {
	t.Parallel()
	for file, want := range map[string]string{
		"/dev/dri/card0":               fullTuning,
		"/sys/class/infiniband/mlx5_0": "",
		"/dev/cxi0":                    "",
		"/proc/driver/nvidia/gpus":     noBTLs + " " + noMTLs,
		"/dev/xpmem":                   noBTLs + " " + noMTLs,
	} {
		run := onNodeWith(t, harness.Gorun(t, "-v", "-np", "1", "sh", "-c", printTuning), file).Run()
		run.WantStatus(0).WantStderr(`msg="MPI tuning"`, want)
		var plan struct {
			Tuning []string `json:"mpi_tuning"`
		}
		text := onNodeWith(t, harness.Gorun(t, "plan", "--json", "-np", "1"), file).Run().WantStatus(0).Stdout
		if err := json.Unmarshal([]byte(text), &plan); err != nil {
			t.Fatal(err)
		}
		got, planned := strings.TrimSpace(run.Stdout), strings.Join(plan.Tuning, " ")
		if got != want || planned != want {
			t.Errorf("with %s, a rank gets %q and the plan says %q, want %q", file, got, planned, want)
		}
	}
}

func TestAPlanShowsTheTuningUnlessItIsOff(t *testing.T) {
	t.Parallel()
	for flags, isShown := range map[string]bool{"": true, "--no-mpi-tuning": false, "--topology pu:2": false} {
		plan := onNodeWith(t, harness.Gorun(t, strings.Fields("plan -np 1 "+flags)...)).Run().WantStatus(0)
		if strings.Contains(plan.Stdout, fullTuning) != isShown {
			t.Error(plan)
		}
	}
}

func TestAnInnerJobDoesNotInheritTheTuning(t *testing.T) {
	t.Parallel()
	inner := []string{harness.Binary(t), "--no-mpi-tuning", "-np", "1", "sh", "-c", printTuning + " inner"}
	onNodeWith(t, harness.Gorun(t, inner...).Flags("-np", "1")).Run().WantStatus(0).WantLines("inner")
}

func TestOneNodeWithAFabricLeavesAllRanksUntuned(t *testing.T) {
	t.Parallel()
	for card, want := range map[string]string{"/dev/other": " " + fullTuning, "/dev/infiniband/uverbs0": ""} {
		ssh := harness.WriteFile(t, t.TempDir(), "ssh", "#!/bin/sh\n"+
			"[ $1 = "+harness.HostB+" ] && card='--dir "+card+"'\n"+
			"exec "+strings.Join(nodeWith(t), " ")+" $card "+harness.Path("tests/testdata/ssh")+` "$@"`)
		if err := os.Chmod(ssh, 0o700); err != nil {
			t.Fatal(err)
		}
		hosts := harness.NewTwoHosts(t)
		hosts.GorunOn(harness.HostA+","+harness.HostB, "--ssh", ssh, "sh", "-c", "echo $GORUN_RANK $("+printTuning+")").
			Run().WantStatus(0).WantLines("0"+want, "1"+want)
	}
}

// The libraries say which transports have started, and Open MPI also which components it has loaded.
func TestALibraryChoosesTheTransportsThatItWouldHaveAnyway(t *testing.T) {
	chosen := regexp.MustCompile(`component \w+ (returned success|selected)|\b(tag|am|rma)\([^)]*\)|provider: .*`)
	spared := regexp.MustCompile(`found loaded component (ofi|psm2?|usnic)\n|UCX_MEM_EVENTS=\n`)
	harness.ForEachMPI(t, func(t *testing.T, library harness.MPILibrary) {
		run := func(flags ...string) (transports []string, searched bool) {
			cmd := harness.Gorun(t, "-np", "2", library.Compile(t, "settings"), "UCX_MEM_EVENTS").Flags(flags...).
				Env("OMPI_MCA_pml_base_verbose=10", "OMPI_MCA_btl_base_verbose=10", "OMPI_MCA_mtl_base_verbose=10",
					"UCX_LOG_LEVEL=info", "I_MPI_DEBUG=1", "MPIR_CVAR_NOLOCAL=1", "UCX_TLS=self,sm")
			result := onNodeWith(t, cmd).Run().WantStatus(0)
			text := result.Stdout + result.Stderr
			return slices.Sorted(slices.Values(lists.Unique(chosen.FindAllString(text, -1)))), spared.MatchString(text)
		}
		tuned, tunedSearched := run()
		plain, plainSearched := run("--no-mpi-tuning")
		if len(plain) == 0 || !slices.Equal(tuned, plain) || tunedSearched || !plainSearched {
			t.Errorf("tuned: %q, searched: %t\nuntuned: %q, searched: %t", tuned, tunedSearched, plain, plainSearched)
		}
	})
}

// A script names the site's files, so gorun itself cannot have read them.
func TestOpenMPIsOwnSettingsWin(t *testing.T) {
	const btl, mtl = "^ofi,usnic", "^ofi,psm,psm2"
	forEachOpenMPI(t, func(t *testing.T, library harness.MPILibrary) {
		program := library.Compile(t, "settings")
		fabric := func(flags ...string) string {
			return "LD_PRELOAD=" + harness.Compile(t, "gcc", "tests/testdata/libfabric.c", append(flags, "-shared")...)
		}
		plain, withPSM3 := fabric(), fabric("-DPSM3")
		for name, c := range map[string]struct{ site, override, users, env, btl, mtl string }{
			"PSM3":         {site: "btl = ^ofi\nmtl = ^ofi", env: withPSM3, btl: "^usnic,ofi", mtl: "^psm,psm2,ofi"},
			"nothing":      {btl: btl, mtl: mtl},
			"exclusions":   {site: "btl = ^tcp\nompi_mtl=^portals4", btl: btl + ",tcp", mtl: mtl + ",portals4"},
			"a list":       {site: "btl = self,tcp", mtl: mtl},
			"a comment":    {site: "/*\nbtl = ^tcp\n*/\n# mtl_ofi_verbose = 1", btl: btl, mtl: mtl},
			"user's file":  {site: "btl = self,tcp", users: "--mca btl ^uct", btl: btl + ",uct", mtl: mtl},
			"override":     {override: "btl = ^ofi", mtl: mtl},
			"variable":     {site: "btl = ^tcp", env: "OMPI_MCA_btl=^ofi", btl: "^ofi", mtl: mtl},
			"libfabric":    {site: "btl = ^ofi\nmtl = ^psm,psm2\nmtl_ofi_verbose = 0"},
			"its provider": {site: "btl = ^ofi\nmtl = ^psm,psm2", env: "FI_PROVIDER=tcp"},
		} {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				dir := t.TempDir()
				if err := os.Mkdir(dir+"/.openmpi", 0o700); err != nil {
					t.Fatal(err)
				}
				harness.WriteFile(t, dir, "openmpi-mca-params.conf", "pml = ob1\nosc = sm\n"+c.site+"\n")
				harness.WriteFile(t, dir, "openmpi-mca-params-override.conf", c.override+"\n")
				harness.WriteFile(t, dir+"/.openmpi", "mca-params.conf", c.users+"\n")
				script := harness.WriteFile(t, dir, "script", "export OPAL_SYSCONFDIR=$PWD HOME=$PWD "+
					plain+" "+c.env+"\n"+program+" OMPI_MCA_btl OMPI_MCA_mtl\n")
				cmd := harness.Gorun(t, "-np", "1", "sh", script).Dir(dir).
					Env("OMPI_MCA_btl_base_warn_component_unused=0")
				onNodeWith(t, cmd).Run().WantStatus(0).WantLines("OMPI_MCA_btl="+c.btl, "OMPI_MCA_mtl="+c.mtl)
			})
		}
	})
}

// Like mpi4py, ctypes loads the library where no other object sees its symbols.
func TestOpenMPIIsTunedBehindPython(t *testing.T) {
	const script = `import ctypes, sys
sys.exit(ctypes.CDLL(sys.argv[1]).main(2, (ctypes.c_char_p * 2)(b"", b"OMPI_MCA_mtl")))`
	forEachOpenMPI(t, func(t *testing.T, library harness.MPILibrary) {
		module := library.CompileFile(t, "tests/testdata/mpi/settings.c", "-shared", "-fPIC")
		cmd := harness.Gorun(t, "-np", "2", testenv.Need(t, "python3"), "-c", script, module)
		if result := onNodeWith(t, cmd).Run().WantStatus(0); !strings.Contains(result.Stdout, "psm,psm2") {
			t.Error(result)
		}
	})
}

func TestAScriptThatInsistsOnUCXsCacheGetsTheHooksBack(t *testing.T) {
	t.Parallel()
	for value, want := range map[string]string{"y": "", "on": "", "n": "no", "off": "no", "try": "no"} {
		cmd := harness.Gorun(t, "-np", "1", "env", "UCX_RCACHE_ENABLE="+value, "sh", "-c", "echo is $UCX_MEM_EVENTS.")
		onNodeWith(t, cmd).Run().WantStatus(0).WantLines("is " + want + ".")
	}
}

func TestSpawnedRanksAreTunedAsTheirParentIs(t *testing.T) {
	t.Parallel()
	const spawn = `printf '%s\n' 'cmd=init pmi_version=1 pmi_subversion=1' mcmd=spawn nprocs=1 execname=./child \
		totspawns=1 spawnssofar=1 argcnt=0 preput_num=0 info_num=0 endcmd cmd=finalize >&3; head -n 3 <&3 >/dev/null`
	dir := t.TempDir()
	const child = "#!/bin/sh\n" + printTuning + ` child
		printf '%s\n' 'cmd=init pmi_version=1 pmi_subversion=1' cmd=finalize >&3; head -n 2 <&3 >/dev/null`
	if err := os.Chmod(harness.WriteFile(t, dir, "child", child), 0o700); err != nil {
		t.Fatal(err)
	}
	for flag, want := range map[string]string{
		"-q": fullTuning + " ", "--no-mpi-tuning": "", "--no-preload": noHooks + " ",
	} {
		onNodeWith(t, harness.Gorun(t, flag, "-np", "1", "sh", "-c", spawn).Dir(dir)).
			Run().WantStatus(0).WantLines(want + "child")
	}
}
