package docs

import (
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"

	"gorun/internal/spec"
	"gorun/internal/spec/dialect"
	opt "gorun/internal/spec/options"
	"gorun/tests/internal/harness"
)

var updateFlags = flag.Bool("update-flags", false, "rewrite the table in docs/flags.md")

func flagTable() string {
	code := func(names []string, spell func(string) string) string {
		var cells []string
		for _, name := range names {
			cells = append(cells, "`"+spell(name)+"`")
		}
		return strings.Join(cells, " ")
	}
	parameters := map[string][]string{}
	for _, parameter := range spec.Parameters() {
		parameters[parameter.Option] = strings.Fields(parameter.Names)
	}
	var table strings.Builder
	table.WriteString("| Flags | Treatment | Meaning, reason or alternative | Also set by |\n|---|---|---|---|\n")
	escape := strings.NewReplacer("<", `\<`, "|", `\|`, "*", `\*`)
	for _, section := range spec.Sections() {
		for _, o := range section.Options {
			treatment := "works"
			if o.NoEffect != "" {
				treatment = string(dialect.Advised)
			}
			if strings.HasPrefix(o.Help, "refused") {
				treatment = string(dialect.Refused)
			}
			fmt.Fprintf(&table, "| %s | %s | %s | %s |\n", code(append([]string{o.Name}, o.Aliases...), spec.Flag),
				treatment, escape.Replace(o.Help), code(parameters[o.Name], strings.TrimSpace))
		}
	}
	for _, group := range spec.ForeignFlags() {
		handover := map[opt.Handover]string{opt.PassedOn: ", or passed on", opt.NeedsSrun: ", or direct"}
		fmt.Fprintf(&table, "| %s | %s%s | %s | |\n", code(group.Names(), spec.Flag), group.Treatment,
			handover[group.Handover], escape.Replace(group.Reason))
	}
	return table.String()
}

func TestFlagsPageMatchesTheOptionTable(t *testing.T) {
	const heading = "## The table\n\n"
	path := harness.Path("docs/flags.md")
	page, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	prose, table, _ := strings.Cut(string(page), heading)
	if *updateFlags {
		if err := os.WriteFile(path, []byte(prose+heading+flagTable()), 0o600); err != nil {
			t.Fatal(err)
		}
	} else if table != flagTable() {
		t.Error("docs/flags.md is out of date; run go test ./tests/docs -update-flags")
	}
}
