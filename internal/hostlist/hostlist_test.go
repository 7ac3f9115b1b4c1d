package hostlist

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"testing"
)

var (
	goodLists = map[string]string{
		"a":                "[{a 0 0 false}]",
		"a:4, b,a":         "[{a 4 0 false} {b 0 0 false} {a 0 0 false}]",
		"n[09-10,7]:2":     "[{n09 2 0 false} {n10 2 0 false} {n7 2 0 false}]",
		"r[1-2]n[1]-ib":    "[{r1n1-ib 0 0 false} {r2n1-ib 0 0 false}]",
		"a:2,b,":           "[{a 2 0 false} {b 0 0 false}]",
		"ann@10.0.0.1:3":   "[{ann@10.0.0.1 3 0 false}]",
		"::1,[fd00::7]:4":  "[{::1 0 0 false} {fd00::7 4 0 false}]",
		"ann@[fe80::1%e0]": "[{ann@fe80::1%e0 0 0 false}]",
	}
	goodFiles = map[string]string{
		"a slots=4 max_slots=8\nb\na":              "[{a 4 8 false} {b 0 0 false} {a 0 0 false}]",
		"# nodes\n\n\ta  SLOTS = 4 max-slots=4 #x": "[{a 4 4 false}]",
		"a:4 user=ann\n[::1] username=bo":          "[{ann@a 4 0 true} {bo@::1 0 0 false}]",
		"a,b,\nn[1-2] cpu=2":                       "[{a 0 0 false} {b 0 0 false} {n1 2 0 false} {n2 2 0 false}]",
	}
	goodRankfiles = map[string]string{
		"rank 1=b slot=3\nrank 0=a slot=0-2": "[{a 0 [{node 0 [0 1 2] }]} {b 0 [{node 0 [3] }]}]",
		"RANK 0 = a SLOT = 1:0, 2 # two":     "[{a 0 [{package 1 [0 2] }]}]",
		"rank 0=+n1 slot=0:*;1:0":            "[{ 1 [{package 0 [] } {package 1 [0] }]}]",
		"rank 0=a slot=0:1,1:2;3":            "[{a 0 [{package 0 [1] } {package 1 [2] } {node 0 [3] }]}]",
	}
)

func checkReads[T any](t *testing.T, read func(string) (T, error), good, bad map[string]string) {
	t.Helper()
	for text, want := range good {
		if got, err := read(text); err != nil || fmt.Sprint(got) != want {
			t.Errorf("%q gives %v and %v, want %s", text, got, err, want)
		}
	}
	for text, cause := range bad {
		if _, err := read(text); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%.60q gives %v, want %q", text, err, cause)
		}
	}
}

func TestLists(t *testing.T) {
	checkReads(t, ParseList, goodLists, map[string]string{
		"":                       "empty",
		",":                      "empty",
		"a,,b":                   "empty",
		"a:0":                    "not a number from 1",
		"-v":                     "not a host name",
		"ann@-v":                 "not a host name",
		"a b":                    "not a host name",
		"a;b":                    "not a host name",
		"n[1-":                   "closing ]",
		"n[3-1]":                 "reversed",
		"n[a]":                   "not a number or a range",
		"n[0-99999999999]":       "past the limit",
		"n[0-999][0-999][0-999]": "past the limit",
		strings.Repeat("[1]", 9): "limit of 8 ranges",
		strings.Repeat("a", 256): "limit of 255",
	})
}

func TestHostfiles(t *testing.T) {
	checkReads(t, func(text string) ([]Entry, error) { return parseFile("f", text) }, goodFiles, map[string]string{
		"# none\n":                          "names no host",
		"a\n\nb slot=2":                     `f:3: "slot=2" is not slots=N`,
		"a:2 slots=2":                       "given twice",
		"a slots=":                          "not a number",
		"a slots=4 max_slots=2":             "less than",
		"a:2 ifhn=a-ib":                     "ifhn= is not supported",
		"a:2 binding=user:0,1":              "binding= is not supported",
		"a port=22":                         "port= is not supported",
		"a user=-l":                         "not a user's name",
		"ann@a user=bo":                     "given twice",
		strings.Repeat(",", maxLineBytes+1): "f:1: the line is past the limit",
	})
}

func TestRankfiles(t *testing.T) {
	read := func(text string) ([]Pin, error) { return parseRankfile("f", text) }
	checkReads(t, read, goodRankfiles, map[string]string{
		"":                                 "names no rank",
		"rank 0=a":                         "the form of a line",
		"rank 1=a slot=0":                  "no line for rank 0",
		"rank 0=a slot=0\nrank 0=a slot=1": "f:2: rank 0 is already placed on line 1",
		"rank -1=a slot=0":                 "not a number from 0",
		"rank 0=-v slot=0":                 "not a host name",
		"rank 0=+nx slot=0":                "not a number from 0",
		"rank 0=a slot=":                   "missing",
		"rank 0=a slot=0 1":                "slot=0 1",
		"rank 0=a slot=3-1":                "reversed",
		"rank 0=a slot=x:1":                "package",
		"rank 0=a slot=" + strings.Repeat("0-65535;", 65): "past the limit",
	})
}

func TestFilesSavedOnWindowsReadTheSame(t *testing.T) {
	save := func(text string) string {
		path := filepath.Join(t.TempDir(), "file")
		if err := os.WriteFile(path, []byte("\ufeff"+strings.ReplaceAll(text+"\n", "\n", "\r\n")), 0o600); err != nil {
			t.Fatal(err)
		}
		return path
	}
	checkReads(t, func(text string) ([]Entry, error) { return ReadFile(save(text)) }, goodFiles, nil)
	checkReads(t, func(text string) ([]Pin, error) { return ReadRankfile(save(text)) }, goodRankfiles, nil)
}

// checkName fails unless a name is one plain argument, which reads back as itself.
func checkName(t *testing.T, name string) {
	t.Helper()
	again, err := ParseList(name)
	if err != nil || !reflect.DeepEqual(again, []Entry{{Name: name}}) || name[0] == '-' ||
		strings.ContainsAny(name, " \t\n;&|$`'\"\\*?<>()[]") {
		t.Fatalf("accepted %q, which reads back as %v and %v", name, again, err)
	}
}

func fuzzEntries(f *testing.F, seeds map[string]string, read func(string) ([]Entry, error)) {
	for text := range seeds {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		entries, err := read(text)
		if (err == nil) == (len(entries) == 0) {
			t.Fatalf("%d entries and %v", len(entries), err)
		}
		for _, entry := range entries[:min(len(entries), 100)] {
			checkName(t, entry.Name)
			if entry.Slots < 0 || entry.MaxSlots != 0 && entry.MaxSlots < entry.Slots {
				t.Fatalf("accepted %v", entry)
			}
		}
	})
}

func FuzzList(f *testing.F) { fuzzEntries(f, goodLists, ParseList) }

func FuzzHostfile(f *testing.F) {
	fuzzEntries(f, goodFiles, func(text string) ([]Entry, error) { return parseFile("f", text) })
}

func FuzzRankfile(f *testing.F) {
	for text := range goodRankfiles {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		pins, err := parseRankfile("f", text)
		if (err == nil) == (len(pins) == 0) {
			t.Fatalf("%d pins and %v", len(pins), err)
		}
		for _, pin := range pins {
			if pin.Host != "" {
				checkName(t, pin.Host)
			}
			if len(pin.Locations) == 0 || pin.Relative < 0 {
				t.Fatalf("accepted %v", pin)
			}
		}
	})
}

func TestRefusingAFileDoesNotSpellOutItsRepeats(t *testing.T) {
	var shrinking strings.Builder
	for i := range 70 {
		fmt.Fprintf(&shrinking, "n[1-%d]\n", 65536-i)
	}
	for text, cause := range map[string]string{
		strings.Repeat("n[1-65536]\n", 1000):       "f:65: hosts are mentioned past the limit",
		strings.Repeat("n[1-65536]\n", 63) + "a:0": "f:64: the slots",
		shrinking.String():                         "f:65: hosts are mentioned past the limit",
	} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, err := parseFile("f", text)
		runtime.ReadMemStats(&after)
		if taken := after.TotalAlloc - before.TotalAlloc; !strings.Contains(fmt.Sprint(err), cause) || taken > 64<<20 {
			t.Errorf("%.30q gives %v after %d MiB, want %q", text, err, taken>>20, cause)
		}
	}
}

func TestListsShareTheLimits(t *testing.T) {
	small, large := ListReader{}.New(), ListReader{}.New()
	err := errors.Join(small.Add("a:2"), small.Add("n[1-2]"))
	if got, _ := small.Entries(); err != nil || fmt.Sprint(got) != "[{a 2 0 false} {n1 0 0 false} {n2 0 0 false}]" {
		t.Errorf("got %v and %v", got, err)
	}
	for i := range 65 {
		if err := large.Add("n[1-65536]"); (err != nil) != (i == 64) {
			t.Fatalf("list %d gives %v", i, err)
		}
	}
}

func TestListsThatBeginAlikeGetTheirOwnEntries(t *testing.T) {
	reader := ListReader{}
	for _, texts := range []string{"a b", "a b", "a", "a b c", "a c", "b", "a c", "a b c"} {
		lists := reader.New()
		for text := range strings.FieldsSeq(texts) {
			if err := lists.Add(text); err != nil {
				t.Fatal(err)
			}
		}
		want, _ := ParseList(strings.ReplaceAll(texts, " ", ","))
		if got, err := lists.Entries(); err != nil || !slices.Equal(got, want) {
			t.Errorf("%q gives %v and %v", texts, got, err)
		}
	}
	if lists := reader.New(); lists.Add("a") != nil || lists.Add("-b") == nil {
		t.Error("a bad name passes after a list that has been read before")
	}
}
