// Package picture draws which ranks hold which hardware threads. A Page is laid
// out once, on a grid of characters, and can be written for a terminal or as SVG.
package picture

import (
	"strconv"
	"strings"
	"unicode/utf8"

	"gorun/placement"
)

// columns is the width that no line of a page exceeds.
const columns = 80

// A Page is text, nodes and tables, one below another. The zero value is empty.
type Page struct {
	// Title is the title of the SVG image. The default is "Ranks and their CPUs".
	Title string
	lines [][]span
	boxes []box
}

// A span is a piece of a line, in one style.
type span struct {
	column int
	text   string
	style  style
}

func (s span) width() int { return utf8.RuneCountInString(s.text) }

// A box is the outline of a package. Its rules are the horizontal lines that carry a title, the first of which is its
// top edge.
type box struct {
	left, right, bottom int
	rules               []rule
}

type rule struct {
	line  int
	title string
}

type style struct {
	role role
	// rank gives its colour to an ownedTile or a rankTile.
	rank placement.RankID
}

type role uint8

const (
	body role = iota
	heading
	caption
	// border is a box drawn in characters.
	border
	idleTile
	excludedTile
	// commonTile is a hardware thread that ranks may run on and none owns.
	commonTile
	ownedTile
	rankTile
)

// palette holds the ranks' colours, which are light enough for black text. Its length is prime, so that the ranks of a
// node still differ in colour when ranks are distributed round-robin over the nodes.
var palette = [...]struct {
	index int // among a terminal's 256
	hex   string
}{
	{75, "#5fafff"}, {215, "#ffaf5f"}, {114, "#87d787"}, {211, "#ff87af"}, {141, "#af87ff"}, {221, "#ffd75f"},
	{80, "#5fd7d7"}, {209, "#ff875f"}, {149, "#afd75f"}, {183, "#d7afff"}, {180, "#d7af87"},
}

// A look is a terminal's SGR parameters, and the SVG attributes of the text and of any tile under it.
type look struct{ sgr, text, tile string }

func (s style) look() look {
	const normal, bold = `fill="#1f2328"`, `fill="#1f2328" font-weight="bold"`
	colour := palette[int(s.rank)%len(palette)]
	onColour, fill := "38;5;16;48;5;"+strconv.Itoa(colour.index), `fill="`+colour.hex+`"`
	return [...]look{
		body:         {"", normal, ""},
		heading:      {"1", bold, ""},
		caption:      {"2", `fill="#59636e"`, ""},
		border:       {"2", normal, ""},
		idleTile:     {"", normal, `fill="` + paper + `" stroke="` + edgeInk + `"`},
		excludedTile: {"2", `fill="#8c959f"`, `fill="#eaeef2"`},
		commonTile:   {"38;5;16;48;5;252", normal, `fill="#d0d0d0"`},
		ownedTile:    {onColour, normal, fill + ` fill-opacity=".45"`},
		rankTile:     {"1;" + onColour, bold, fill},
	}[s.role]
}

// Heading adds a title.
func (p *Page) Heading(text string) { p.paragraph(0, text, heading) }

// Note adds a remark.
func (p *Page) Note(text string) { p.paragraph(0, text, caption) }

// Text adds a paragraph, indented as its first line is.
func (p *Page) Text(text string) {
	words := strings.TrimLeft(text, " ")
	p.paragraph(min(len(text)-len(words), columns/2), words, body)
}

// Gap adds an empty line.
func (p *Page) Gap() { p.lines = append(p.lines, nil) }

func (p *Page) paragraph(indent int, text string, role role) {
	for _, line := range wrap(printable(text), columns-indent) {
		p.put(len(p.lines), span{indent, line, style{role: role}})
	}
}

func (p *Page) put(line int, s span) {
	for len(p.lines) <= line {
		p.Gap()
	}
	p.lines[line] = append(p.lines[line], s)
}

// printable escapes text so that each byte takes one column, and none is a control character.
func printable(text string) string {
	quoted := strconv.QuoteToASCII(text)
	return unescapeQuoting.Replace(quoted[1 : len(quoted)-1])
}

var unescapeQuoting = strings.NewReplacer(`\"`, `"`, `\\`, `\`)

// wrap breaks text into lines of at most width bytes. It breaks after an OpenMP place such as "{0,1}," if it can, else
// after a word or an item of a list, else at the width.
func wrap(text string, width int) []string {
	var lines []string
	for len(text) > width {
		end := width
		if i := strings.LastIndex(text[:width], "},"); i > 0 {
			end = i + len("},")
		} else if i := strings.LastIndexAny(text[:width], " ,"); i > 0 {
			end = i + 1
		}
		lines, text = append(lines, strings.TrimRight(text[:end], " ")), strings.TrimLeft(text[end:], " ")
	}
	return append(lines, text)
}
