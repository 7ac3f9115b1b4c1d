package hwloc_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"gorun/internal/node/hwloc"
	"gorun/internal/testutil/testenv"
	"gorun/internal/testutil/testmachine"
	"gorun/placement/cpuset"
)

func TestDiscoverFindsTheOnlineCPUsWhateverTheEnvironmentSays(t *testing.T) {
	t.Setenv("HWLOC_SYNTHETIC", "package:3 core:5 pu:7")
	topology, cgroup, err := hwloc.Discover()
	if err != nil {
		t.Fatal(err)
	}
	online, err := os.ReadFile("/sys/devices/system/cpu/online")
	if err != nil {
		t.Fatal(err)
	}
	if all := topology.All(); all != testmachine.CPUs(string(online)) || cgroup.Empty() || !cgroup.Within(all) {
		t.Errorf("found %s with cgroup %s; online are %s", all, cgroup, online)
	}
}

func TestSyntheticPast1024CPUs(t *testing.T) {
	topology, err := hwloc.FromSynthetic("package:4 numa:2 core:128 pu:2(indexes=2*1024:1*2)")
	if err != nil {
		t.Fatal(err)
	}
	got := topology.Cores[1023].String() + " " + topology.NUMANodes[7].CPUs.String()
	if want := "1023,2047 896-1023,1920-2047"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestXMLWithSparseIDsCgroupAndCPULessMemory(t *testing.T) {
	xml, err := exec.Command(testenv.Need(t, "lstopo-no-graphics"), "--of", "xml", "--disallowed", "--allow",
		"0x00000100,0x00000030",
		"--input", "package:2 [numa] [numa] core:2 pu:1(indexes=4,5,40,1500)").Output()
	if err != nil {
		t.Fatal(err)
	}
	topology, cgroup, err := hwloc.FromFile(save(t, string(xml)))
	if err != nil {
		t.Fatal(err)
	}
	if got, want := topology.All().String()+" "+cgroup.String(), "4-5,40,1500 4-5,40"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	if got := topology.LocalMemory(cpuset.Of[cpuset.CPU](1500)); len(topology.NUMANodes) != 4 || got.Len() != 1 {
		t.Errorf("CPU 1500 is local to NUMA nodes %s of %v, want one of four", got, topology.NUMANodes)
	}
}

func TestRefusals(t *testing.T) {
	for description, want := range map[string]string{
		"package:1000 core:1000 pu:1000":                        "past the limit",
		"99999999999999999999 2":                                "past the limit",
		"core:2 pu:1(indexes=0,4000000000)":                     "past the limit",
		"package:100core:100pu:100":                             "hardware threads past the limit",
		"package:100[numa] core:100[numa] pu:100":               "hardware threads past the limit",
		"package:0x100 core:+0400 pu: 2":                        "hardware threads past the limit",
		"pu(:100000":                                            "hardware threads past the limit",
		"pu:-4294967295":                                        "hardware threads past the limit",
		"core:8192 " + strings.Repeat("group:1 ", 100) + "pu:1": "past the limit",
		"package:2 banana:6":                                    "not a description",
		"package:2(memory=1) core:9000 pu:1 ":                   "past the limit",
	} {
		if _, err := hwloc.FromSynthetic(description); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", description, err, want)
		}
	}
}

func save(t *testing.T, xml string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "topology.xml")
	if err := os.WriteFile(path, []byte(xml), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestDamagedXMLIsRefused(t *testing.T) {
	damaged, err := os.ReadFile("testdata/damaged.xml")
	if err != nil {
		t.Fatal(err)
	}
	sound := strings.ReplaceAll(string(damaged), ` cpuset="0x1"`, ` cpuset="0x1" complete_cpuset="0x1"`)
	if _, _, err := hwloc.FromFile(save(t, sound)); err != nil {
		t.Fatalf("the mended file: %v", err)
	}
	const pu, depth = `<object type="PU" os_index="0"`, 100_000
	const group = `<object type="Group" cpuset="0x1" complete_cpuset="0x1" nodeset="0x1" complete_nodeset="0x1">`
	opening, closing := strings.Repeat(group, depth), strings.Repeat("</object>", depth)
	nested := strings.NewReplacer(pu, opening+pu, "</object>", closing+"</object>")
	// Whether libhwloc crashes or an allocation fails first, the message names the limit on memory.
	const notXML, exhausting = "not a topology as `lstopo FILE.xml` writes one", "takes memory past the limit"
	hugeNUMA := strings.Replace(sound, `"NUMANode" os_index="0"`, `"NUMANode" os_index="4000000000"`, 1)
	for name, c := range map[string]struct{ xml, cause string }{
		"HTML":           {"<html>", notXML},
		"nothing":        {"", notXML},
		"missing masks":  {string(damaged), "it is damaged"},
		"deep nesting":   {nested.Replace(sound), exhausting},
		"a huge CPU id":  {strings.Replace(sound, pu, `<object type="PU" os_index="4000000000"`, 1), exhausting},
		"a huge NUMA id": {hugeNUMA, exhausting},
	} {
		if _, _, err := hwloc.FromFile(save(t, c.xml)); err == nil || !strings.Contains(err.Error(), c.cause) {
			t.Errorf("a file with %s gives %v, want %q", name, err, c.cause)
		}
	}
	var children syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_CHILDREN, &children); err != nil || children.Maxrss > 300<<10 {
		t.Errorf("a reader took %d KiB (%v)", children.Maxrss, err)
	}
}
