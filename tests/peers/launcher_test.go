//go:build system

package peers

import (
	"os"
	"slices"
	"strings"
	"testing"

	"gorun/internal/testutil/testenv"
	"gorun/tests/internal/harness"
)

// A launcher is a real one, which gorun must match.
type launcher struct {
	name string
	// command is found in PATH, which begins with the programs of the library, if scripts/install-mpi installs it.
	command, library string
	// env holds the variables without which the launcher does not work in the settings.
	env  []string
	draw func(*draw)
	// inItsPlace, if set, are the words that gorun is given in place of the command.
	inItsPlace []string
	// only, if set, is the one setting for the launcher's lines.
	only setting
	// page is the file of docs/reference whose table "Where gorun differs" explains the differences.
	page        string
	differences []difference
}

// A difference excuses the lines to which it applies. It must look at the line and at both outcomes, so that it
// hides nothing else.
type difference struct {
	// row is the first cell of the row that gives the reason.
	row     string
	applies func(comparison) bool
}

var launchers = []launcher{openMPI4, openMPI5, hydra4, hydra5, intel, srun, srunsPolicy}

// environment returns the launcher's variables, PATH among them.
func (l launcher) environment(t *testing.T) []string {
	t.Helper()
	path := os.Getenv("PATH")
	if l.library == "" {
		testenv.Need(t, l.command)
	} else {
		path = harness.Prefix(t, l.library) + "/bin:" + path
	}
	return append([]string{"PATH=" + path}, l.env...)
}

// excuse returns the row that explains a difference, or "" if none does.
func (l launcher) excuse(c comparison) string {
	for _, d := range l.differences {
		if d.applies(c) {
			return d.row
		}
	}
	return ""
}

func TestEachListedDifferenceIsInTheManual(t *testing.T) {
	for _, l := range launchers {
		for _, d := range l.differences {
			if !slices.Contains(rowsOfDifferences(t, l.page), d.row) {
				t.Errorf("%s: no row of \"Where gorun differs\" in %s has the first cell %q", l.name, l.page, d.row)
			}
		}
	}
}

func rowsOfDifferences(t *testing.T, page string) (firstCells []string) {
	t.Helper()
	text, err := os.ReadFile(harness.Path("docs/reference/" + page))
	if err != nil {
		t.Fatal(err)
	}
	_, section, _ := strings.Cut(string(text), "\n## Where gorun differs\n")
	section, _, _ = strings.Cut(section, "\n## ")
	_, table, _ := strings.Cut(section, "\n|---")
	for row := range strings.Lines(table) {
		if cells, isRow := strings.CutPrefix(row, "| "); isRow {
			first, _, _ := strings.Cut(cells, " | ")
			firstCells = append(firstCells, first)
		}
	}
	return firstCells
}
