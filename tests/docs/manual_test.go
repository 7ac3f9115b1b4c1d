package docs

import (
	"cmp"
	"fmt"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/kballard/go-shellquote"

	"gorun/tests/internal/harness"
)

var (
	consoleBlock = regexp.MustCompile("(?ms)^```console\n(.*?)^```$")
	// promptLine matches a command, which a backslash continues on the next line.
	promptLine   = regexp.MustCompile(`(?m)^\$ ((?:.*\\\n)*.*)\n`)
	assignment   = regexp.MustCompile(`^\w+=`)
	markdownLink = regexp.MustCompile(`\]\(([^)#:]*)(?:#([^)]+))?\)`)
)

// pages returns the path of each page in docs and its folders.
func pages(t *testing.T) (paths []string) {
	t.Helper()
	err := filepath.WalkDir(harness.Path("docs"), func(path string, _ fs.DirEntry, err error) error {
		if filepath.Ext(path) == ".md" {
			paths = append(paths, path)
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return paths
}

// manual yields the path and text of each page, and of the README.
func manual(t *testing.T) iter.Seq2[string, []byte] {
	t.Helper()
	return func(yield func(string, []byte) bool) {
		for _, page := range append(pages(t), harness.Path("README.md")) {
			text, err := os.ReadFile(page)
			if err != nil {
				t.Fatal(err)
			}
			if !yield(page, text) {
				return
			}
		}
	}
}

// TestDocs runs every "$ [NAME=VALUE...] gorun ..." in the manual's console blocks, with no shell,
// and compares stdout and stderr together with the lines shown. A line "..." stands for any lines.
func TestDocs(t *testing.T) {
	ran := 0
	for page, text := range manual(t) {
		for _, block := range consoleBlock.FindAllStringSubmatch(string(text), -1) {
			outputs := promptLine.Split(block[1], -1)[1:]
			for i, prompt := range promptLine.FindAllStringSubmatch(block[1], -1) {
				words, err := shellquote.Split(prompt[1])
				if err != nil {
					t.Fatalf("%s: %s: %v", page, prompt[1], err)
				}
				program := slices.IndexFunc(words, func(word string) bool { return !assignment.MatchString(word) })
				if program < 0 || words[program] != "gorun" {
					continue
				}
				ran++
				t.Run(filepath.Base(page), func(t *testing.T) {
					checkExample(t, words[:program], words[program+1:], outputs[i])
				})
			}
		}
	}
	if ran == 0 {
		t.Fatal("the manual has no examples")
	}
}

func checkExample(t *testing.T, environ, args []string, shown string) {
	t.Helper()
	// Examples may read the project's examples directory, and what they write stays out of the checkout.
	dir := t.TempDir()
	if err := os.Symlink(harness.Path("examples"), filepath.Join(dir, "examples")); err != nil {
		t.Fatal(err)
	}
	var output strings.Builder
	cmd := harness.Gorun(t, args...).Env(environ...).Dir(dir)
	cmd.Exec.Stdout, cmd.Exec.Stderr = &output, &output
	status := cmd.Run().Status
	// A line "..." must not hide a failure. An example that is meant to fail shows gorun's message.
	hidden := status != 0 && !strings.Contains(shown, "gorun:")
	if hidden || !shownPattern(shown).MatchString(output.String()) {
		t.Errorf("gorun %s\nends with status %d and prints\n%s\nbut the page shows\n%s", shellquote.Join(args...),
			status, &output, shown)
	}
}

func shownPattern(shown string) *regexp.Regexp {
	var pattern strings.Builder
	for line := range strings.Lines(shown) {
		if line == "...\n" {
			pattern.WriteString(`(?:.*\n)*`)
		} else {
			pattern.WriteString(regexp.QuoteMeta(line))
		}
	}
	return regexp.MustCompile(fmt.Sprintf(`\A%s\z`, &pattern))
}

func TestTheReadmesLinesRunAnMPIProgram(t *testing.T) {
	readme, err := os.ReadFile(harness.Path("README.md"))
	lines := regexp.MustCompile(`(?m)^gorun (.*)\./app`).FindAllStringSubmatch(string(readme), -1)
	if len(lines) == 0 {
		t.Fatalf("the README has no command line: %v", err)
	}
	for _, line := range lines {
		if strings.HasPrefix(line[1], "autotune") {
			continue // it prints no program's output, and has tests of its own
		}
		harness.Gorun(t, append(strings.Fields(line[1]), harness.Hello(t, "mpicc.openmpi"))...).Run().
			WantStatus(0).Masks()
	}
}

// TestTheManualsOtherLinesCanBePlanned covers the commands that are shown without output, in blocks and tables.
// They need likwid, hosts or a program of the reader's, so they are planned for a made-up machine and not run.
func TestTheManualsOtherLinesCanBePlanned(t *testing.T) {
	command := regexp.MustCompile("(?m)(?:^|`)(?:\\w+=\\w+ )?gorun (-[^`\n]*(?:\\./app|\\.py))")
	planned := 0
	for _, page := range pages(t) {
		text, _ := os.ReadFile(page)
		for _, line := range command.FindAllStringSubmatch(string(text), -1) {
			words, err := shellquote.Split(line[1])
			if err != nil {
				t.Fatalf("%s: %s: %v", page, line[1], err)
			}
			machine := []string{"--topology", "package:2 core:8 pu:2"}
			switch {
			case slices.Contains(words, "--gpus-per-task"):
				machine[1] = harness.Path("examples/four-gpus.xml")
			case slices.Contains(words, "--nodes") || slices.Contains(words, "--cpus-per-task"):
				machine = append(machine, "-H", "a,b")
			}
			planned++
			t.Run(filepath.Base(page), func(t *testing.T) {
				harness.Gorun(t, slices.Concat([]string{"plan"}, machine, words)...).Run().WantStatus(0)
			})
		}
	}
	if planned == 0 {
		t.Fatal("the manual has no such lines")
	}
}

func TestTheManualHasNoConflictMarkers(t *testing.T) {
	marker := regexp.MustCompile(`(?m)^(<{7}|>{7}) .*`)
	for page, text := range manual(t) {
		if line := marker.Find(text); line != nil {
			t.Errorf("%s has the line %q", page, line)
		}
	}
}

func TestTheManualsLinksLeadSomewhere(t *testing.T) {
	for page, text := range manual(t) {
		for _, link := range markdownLink.FindAllStringSubmatch(string(text), -1) {
			target := filepath.Join(filepath.Dir(page), cmp.Or(link[1], filepath.Base(page)))
			content, _ := os.ReadFile(target)
			headings := strings.NewReplacer(" ", "-", "'", "", "`", "", ",", "").
				Replace(strings.ToLower(string(content)))
			_, err := os.Stat(target)
			if err != nil || link[2] != "" && !strings.Contains(headings, "#-"+link[2]+"\n") {
				t.Errorf("%s: %s leads nowhere", page, link[0])
			}
		}
	}
}
