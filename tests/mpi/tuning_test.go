package mpi

import (
	"encoding/json"
	"errors"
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
	noHooks = "GORUN_UCX_MEM_EVENTS=no"
	// printTuning prints a rank's settings on one line.
	printTuning = `echo $(env | grep -E '^GORUN_(OMPI_MCA|UCX_MEM)_' | sort)`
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
	words = append(words, "--unshare-net")
	return cmd.Env("OMPI_MCA_btl_tcp_if_include=lo", "UCX_NET_DEVICES=lo", "FI_TCP_IFACE=lo").
		Under(words[0], words[1:]...)
}

func isOpenMPI(library harness.MPILibrary) bool { return strings.HasPrefix(library.Name, "OpenMPI") }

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
		if strings.Contains(strings.Join(strings.Fields(plan.Stdout), " "), fullTuning) != isShown {
			t.Error(plan)
		}
	}
}

func TestAnInnerJobDoesNotInheritTheTuning(t *testing.T) {
	t.Parallel()
	inner := []string{harness.Binary(t), "--no-mpi-tuning", "-np", "1", "sh", "-c", printTuning + " inner"}
	onNodeWith(t, harness.Gorun(t, inner...).Flags("-np", "1")).Run().WantStatus(0).WantLines("inner")
}

// These variables are what an MPI program that starts gorun has, after its user has changed the mtl.
func TestTheListsOfAnOuterRankAreNotTakenForTheUsers(t *testing.T) {
	t.Parallel()
	cmd := harness.Gorun(t, "-np", "1", "sh", "-c", "echo btl $OMPI_MCA_btl mtl $OMPI_MCA_mtl $GORUN_OMPI_MCA_btl").
		Env("OMPI_MCA_btl=^usnic", "GORUN_SET_OMPI_MCA_btl=^usnic", "OMPI_MCA_mtl=psm", "GORUN_SET_OMPI_MCA_mtl=^psm")
	onNodeWith(t, cmd).Run().WantStatus(0).WantLines("btl mtl psm ^ofi,usnic")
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
	spared := regexp.MustCompile(`found loaded component (ofi|psm2?|usnic)\n`)
	harness.ForEachMPI(t, func(t *testing.T, library harness.MPILibrary) {
		run := func(flags ...string) (transports []string, searched bool) {
			cmd := harness.Gorun(t, "-np", "2", library.Compile(t, "settings")).Flags(flags...).
				Env("OMPI_MCA_pml_base_verbose=10", "OMPI_MCA_btl_base_verbose=10", "OMPI_MCA_mtl_base_verbose=10",
					"UCX_LOG_LEVEL=info", "I_MPI_DEBUG=1", "MPIR_CVAR_NOLOCAL=1", "UCX_TLS=self,sm")
			result := onNodeWith(t, cmd).Run().WantStatus(0)
			text := result.Stdout + result.Stderr
			return slices.Sorted(slices.Values(lists.Unique(chosen.FindAllString(text, -1)))), spared.MatchString(text)
		}
		tuned, tunedSearched := run()
		plain, plainSearched := run("--no-mpi-tuning")
		if len(plain) == 0 || !slices.Equal(tuned, plain) || tunedSearched || plainSearched != isOpenMPI(library) {
			t.Errorf("tuned: %q, searched: %t\nuntuned: %q, searched: %t", tuned, tunedSearched, plain, plainSearched)
		}
	})
}

// A script names the site's files, so gorun itself cannot have read them.
func TestOpenMPIsOwnSettingsWin(t *testing.T) {
	harness.ForEachMPIThat(t, isOpenMPI, func(t *testing.T, library harness.MPILibrary) {
		btl, mtl := "^ofi,usnic", "^ofi,psm,psm2"
		if library == harness.OpenMPI4 { // its ofi is a plugin
			btl, mtl = "^usnic", "^psm,psm2"
		}
		program, plugins := library.Compile(t, "settings"), t.TempDir()
		psm3 := harness.Compile(t, "gcc", "tests/testdata/environ.c", "-shared", "-fPIC") // any library will do
		harness.CopyFile(t, psm3, plugins+"/libpsm3-fi.so")
		const noOFI = "btl = ^ofi\nmtl = ^ofi,psm,psm2\n" // spares the test the library's waits
		for name, c := range map[string]struct{ site, override, users, env, btl, mtl string }{
			"nothing":      {btl: btl, mtl: mtl},
			"exclusions":   {site: "btl = ^^tcp,ofi\nompi_mtl=^ofi", btl: btl + ",tcp,ofi", mtl: mtl + ",ofi"},
			"lists":        {site: "btl = self,tcp\nmtl = none"},
			"a comment":    {site: "/*\nbtl = ^tcp\n*/\n# mtl_ofi_verbose = 1", btl: btl, mtl: mtl},
			"user's file":  {site: "btl = self,tcp", users: "--mca btl ^ofi", btl: btl + ",ofi", mtl: mtl},
			"override":     {override: noOFI},
			"variable":     {site: "btl = ^tcp", env: "OMPI_MCA_btl=^ofi", btl: "^ofi", mtl: mtl},
			"libfabric":    {site: noOFI + "mtl_ofi_verbose = 0"},
			"its provider": {site: noOFI, env: "FI_PROVIDER=tcp"},
			"more files":   {site: noOFI, env: "OMPI_MCA_mca_param_files=/dev/null"},
			"another host": {site: noOFI, env: "GORUN_TUNED_HOST=login"},
			"PSM3":         {site: "btl=^ofi", env: "LD_LIBRARY_PATH=" + plugins, btl: "^usnic,ofi", mtl: "^psm,psm2"},
			"an outer job": {
				site: "btl = ^ofi", env: "OMPI_MCA_btl=^tcp GORUN_SET_OMPI_MCA_btl=^tcp", btl: btl + ",ofi", mtl: mtl,
			},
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
				script := harness.WriteFile(t, dir, "script", "export OPAL_SYSCONFDIR=$PWD HOME=$PWD "+c.env+"\n"+
					program+" OMPI_MCA_btl OMPI_MCA_mtl\n")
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
	harness.ForEachMPIThat(t, isOpenMPI, func(t *testing.T, library harness.MPILibrary) {
		module := library.CompileFile(t, "tests/testdata/mpi/settings.c", "-shared", "-fPIC")
		cmd := harness.Gorun(t, "-np", "2", testenv.Need(t, "python3"), "-c", script, module)
		if result := onNodeWith(t, cmd).Run().WantStatus(0); !strings.Contains(result.Stdout, "psm,psm2") {
			t.Error(result)
		}
	})
}

// The rank changes its settings itself, and then loads UCX and prints whether its memory events are on.
func TestUCXsOwnSettingsWin(t *testing.T) {
	t.Parallel()
	const script = `import ctypes, os, sys
os.environ.update(setting.split("=") for setting in sys.argv[1:])
os.chdir("case")
print((ctypes.c_int * 2).in_dll(ctypes.CDLL("libucs.so.0"), "ucm_global_opts")[1])`
	const insists, isOn, isOff = "[All]\r\n  UCX_RCACHE_ENABLE = y\r\n", "1", "0"
	for _, c := range []struct{ setting, dir, text, want string }{
		{"A=UCX_MEM_", "case", "# UCX_MEM_EVENTS=yes\nUCX_RCACHE_OVERHEAD=360ns", isOff},
		{"A=1", "other", insists, isOff},
		{"A=1", "case", insists, isOn},
		{"HOME=../other", "other", "UCX_MEM_EVENTS=yes", isOn},
		{"UCX_CONFIG_DIR=../other", "other", insists, isOn},
		{"UCX_MEM_EVENTS=yes", "other", "", isOn},
		{"MPI_UCX_RCACHE_ENABLE=y", "other", "", isOn},
		{"GORUN_TUNED_HOST=login", "other", "", isOn},
	} {
		dir := t.TempDir()
		if err := errors.Join(os.Mkdir(dir+"/case", 0o700), os.Mkdir(dir+"/other", 0o700)); err != nil {
			t.Fatal(err)
		}
		harness.WriteFile(t, dir+"/"+c.dir, "ucx.conf", c.text)
		cmd := harness.Gorun(t, "-np", "1", testenv.Need(t, "python3"), "-c", script, c.setting).Dir(dir)
		onNodeWith(t, cmd).Run().WantStatus(0).WantLines(c.want)
	}
}

// An MPI program has UCX loaded before gorun's library has started.
func TestUCXIsTunedInAProgramThatIsLinkedToIt(t *testing.T) {
	t.Parallel()
	const script = `import ctypes; print((ctypes.c_int * 2).in_dll(ctypes.CDLL(None), "ucm_global_opts")[1])`
	for file, events := range map[string]string{"/dev/other": "0", "/dev/knem": "1"} {
		cmd := harness.Gorun(t, "-np", "1", "-x", "LD_PRELOAD=libucs.so.0", testenv.Need(t, "python3"), "-c", script)
		onNodeWith(t, cmd, file).Run().WantStatus(0).WantLines(events)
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
		"-q": fullTuning + " ", "--no-mpi-tuning": "", "--no-preload": "",
	} {
		onNodeWith(t, harness.Gorun(t, flag, "-np", "1", "sh", "-c", spawn).Dir(dir)).
			Run().WantStatus(0).WantLines(want + "child")
	}
}
