package picture

import (
	"bufio"
	"fmt"
	"io"
	"slices"
	"strings"
)

var toASCII = strings.NewReplacer("─", "-", "│", "|", "╭", "+", "╮", "+", "├", "+", "┤", "+", "╰", "+", "╯", "+")

// outline draws a box in characters, with its titles.
func (p *Page) outline(b box) {
	edge := func(line, column int, text string) { p.put(line, span{column, text, style{role: border}}) }
	across := func(r rule, left, right string) {
		if r.title == "" {
			edge(r.line, b.left, left+strings.Repeat("─", b.right-b.left-1)+right)
			return
		}
		end := b.left + titleIndent + len(r.title) + 1
		edge(r.line, b.left, left+"─")
		p.put(r.line, span{b.left + titleIndent, r.title, style{role: body}})
		edge(r.line, end, strings.Repeat("─", b.right-end)+right)
	}
	across(b.rules[0], "╭", "╮")
	for line, rules := b.rules[0].line+1, b.rules[1:]; line < b.bottom; line++ {
		if len(rules) > 0 && rules[0].line == line {
			across(rules[0], "├", "┤")
			rules = rules[1:]
		} else {
			edge(line, b.left, "│")
			edge(line, b.right, "│")
		}
	}
	across(rule{line: b.bottom}, "╰", "╯")
}

// WritePlain writes the page in ASCII.
func (p *Page) WritePlain(w io.Writer) error {
	return p.writeText(w, func(s span) string {
		if s.style.role == border {
			return toASCII.Replace(s.text)
		}
		return s.text
	})
}

// WriteColoured writes the page for a terminal of 256 colours.
func (p *Page) WriteColoured(w io.Writer) error {
	return p.writeText(w, func(s span) string {
		if code := s.style.look().sgr; code != "" {
			return "\x1b[" + code + "m" + s.text + "\x1b[0m"
		}
		return s.text
	})
}

func (p *Page) writeText(w io.Writer, paint func(span) string) error {
	out := bufio.NewWriter(w) // it keeps the first error, which Flush returns
	for _, line := range p.lines {
		slices.SortFunc(line, func(a, b span) int { return a.column - b.column })
		column := 0
		for _, s := range line {
			fmt.Fprintf(out, "%*s%s", s.column-column, "", paint(s))
			column = s.column + s.width()
		}
		fmt.Fprintln(out)
	}
	return out.Flush()
}
