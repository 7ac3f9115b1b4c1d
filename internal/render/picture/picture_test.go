package picture

import (
	"encoding/xml"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"gorun/internal/testutil/testmachine"
	"gorun/placement"
)

func TestMain(m *testing.M) { testmachine.Main(m) }

func plain(t rapid.TB, page *Page) string {
	var text strings.Builder
	if err := page.WritePlain(&text); err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(text.String()) {
		if len(line) > columns+len("\n") {
			t.Fatalf("too wide: %s", line)
		}
	}
	return text.String()
}

func TestEveryUseIsReadableWithoutColour(t *testing.T) {
	cpus := testmachine.CPUs
	rank := func(id placement.RankID, mask, owned string) RankCPUs {
		return RankCPUs{ID: id, Mask: cpus(mask), Owned: cpus(owned)}
	}
	var page Page
	page.Node(Node{
		Topology: testmachine.Server(2, 4, 1).Topology,
		Ranks: []RankCPUs{
			rank(7, "0", "0"), rank(8, "1-3", "1"), rank(9, "1-3", "2"), rank(10, "4", "4"), rank(11, "4", "4"),
		},
		Excluded: []placement.Exclusion{{CPUs: cpus("6"), By: "the cgroup"}, {CPUs: cpus("7"), By: "the CPU set"}},
	})
	got := plain(t, &page)
	for _, line := range []string{
		"| cpu    0   1   2   3 | | cpu    4   5   6   7 |",
		"| rank   7  8+  9+   ~ | | rank 10!   .   x   y |",
		"  .  idle: 5",
		"  x  excluded by the cgroup: 6",
		"  y  excluded by the CPU set: 7",
	} {
		if !strings.Contains(got, line+"\n") {
			t.Errorf("no line %q in\n%s", line, got)
		}
	}
}

func TestAnyMachineFitsAndShowsEachThreadOnce(t *testing.T) {
	title, number := regexp.MustCompile(`\+-[^+]*\+`), regexp.MustCompile(`\d+`)
	rapid.Check(t, func(t *rapid.T) {
		topology := testmachine.Irregular(t).Topology
		var page Page
		page.Node(Node{Topology: topology})
		boxes, _, _ := strings.Cut(plain(t, &page), "  .  idle")
		var want []string
		for _, cpu := range topology.HWThreads {
			want = append(want, strconv.Itoa(int(cpu)))
		}
		got := number.FindAllString(title.ReplaceAllString(boxes, ""), -1)
		if !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))) {
			t.Fatalf("want the CPUs %v in\n%s", want, boxes)
		}
	})
}

func TestWideCellsWrapAndLoseNothing(t *testing.T) {
	host, places := strings.Repeat("h", 253), strings.Repeat("{10,138},", 60)
	var page Page
	page.Table([]string{"A", "B"}, []Row{{123456, []string{host, places}}})
	got := plain(t, &page)
	if strings.Count(got, "h") != len(host) || strings.Count(got, "{10,138},") != 60 {
		t.Errorf("got\n%s", got)
	}
}

func TestUsersTextStaysText(t *testing.T) {
	var page Page
	page.Heading("</text><a>&\x1b[2J\xff")
	const want = `</text><a>&\x1b[2J\xff`
	if got := plain(t, &page); got != want+"\n" {
		t.Errorf("the terminal gets %q", got)
	}
	var svg strings.Builder
	if err := page.WriteSVG(&svg); err != nil {
		t.Fatal(err)
	}
	var image struct {
		Text string `xml:"text"`
	}
	if err := xml.Unmarshal([]byte(svg.String()), &image); err != nil || image.Text != want {
		t.Errorf("the image says %q (%v)", image.Text, err)
	}
}
