package docs

import (
	"maps"
	"os"
	"os/exec"
	"path"
	"regexp"
	"strings"
	"testing"

	"gorun/tests/internal/harness"
)

var packageName = regexp.MustCompile("(\\*\\*)?`([^`]+)`")

// layers returns the row that each folder has in the table of packages, by import path.
func layers(t *testing.T) map[string]int {
	t.Helper()
	page, err := os.ReadFile(harness.Path("docs/architecture.md"))
	if err != nil {
		t.Fatal(err)
	}
	_, table, _ := strings.Cut(string(page), "| Packages | Do |\n")
	table, _, _ = strings.Cut(table, "\n\n")
	rows := map[string]int{}
	for row, line := range strings.Split(table, "\n") {
		for _, name := range packageName.FindAllStringSubmatch(strings.Split(line, "|")[1], -1) {
			if isPublic := name[1] != ""; isPublic {
				rows["gorun/"+name[2]] = row
			} else {
				rows["gorun/internal/"+name[2]] = row
			}
		}
	}
	return rows
}

func TestImportsPointDownTheTableOfPackages(t *testing.T) {
	rows := layers(t)
	folderOf := func(importPath string) string {
		for folder := importPath; folder != "."; folder = path.Dir(folder) {
			if _, listed := rows[folder]; listed {
				return folder
			}
		}
		t.Fatalf("docs/architecture.md has no row for %s", importPath)
		return ""
	}
	const format = `{{.ImportPath}} {{join .Imports " "}}`
	list := exec.Command("go", "list", "-buildvcs=false", "-deps", "-f", format, "./internal/cli", "./launcher")
	list.Dir = harness.Path(".")
	listing, err := list.Output()
	if err != nil {
		t.Fatal(err)
	}
	unused := maps.Clone(rows)
	for line := range strings.Lines(string(listing)) {
		if !strings.HasPrefix(line, "gorun/") {
			continue
		}
		importer, imports, _ := strings.Cut(line, " ")
		from := folderOf(importer)
		delete(unused, from)
		for _, imported := range strings.Fields(imports) {
			if !strings.HasPrefix(imported, "gorun/") {
				continue
			}
			if to := folderOf(imported); to != from && rows[to] <= rows[from] {
				t.Errorf("%s imports %s, which is not below it", importer, imported)
			}
		}
	}
	if len(unused) > 0 {
		t.Errorf("the table lists packages that gorun does not have: %v", unused)
	}
}
