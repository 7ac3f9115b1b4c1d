package picture

import (
	"bufio"
	"cmp"
	"fmt"
	"html"
	"io"
	"strings"
)

// The grid in pixels. Monospace glyphs are 0.6 of the font's size wide.
const (
	fontSize   = 15
	cellWidth  = 9
	lineHeight = 24
	baseline   = 17
	padding    = 18
	// bleed is how far a tile reaches into the space on each side.
	bleed = 3
)

const paper, edgeInk = "#ffffff", "#afb8c1"

func x(column int) int { return padding + column*cellWidth }
func y(line int) int   { return padding + line*lineHeight }

// WriteSVG writes the page as an image on white, which reads the same on light and dark pages.
func (p *Page) WriteSVG(w io.Writer) error {
	out := bufio.NewWriter(w) // it keeps the first error, which Flush returns
	used := 0
	for _, line := range p.lines {
		for _, s := range line {
			used = max(used, s.column+s.width())
		}
	}
	fmt.Fprintf(out, `<svg xmlns="http://www.w3.org/2000/svg" width="%[1]d" height="%[2]d" `+
		`viewBox="0 0 %[1]d %[2]d" role="img" `+
		`font-family="DejaVu Sans Mono,Menlo,Liberation Mono,monospace" font-size="%[3]d">`+"\n",
		x(used)+padding, y(len(p.lines))+padding, fontSize)
	fmt.Fprintf(out, "<title>%s</title>\n"+
		`<rect width="100%%" height="100%%" rx="8" fill="%s"/>`+"\n",
		html.EscapeString(cmp.Or(p.Title, "Ranks and their CPUs")), paper)
	for _, b := range p.boxes {
		b.writeSVG(out)
	}
	for line, spans := range p.lines {
		for _, s := range spans {
			if s.style.role != border {
				s.writeSVG(out, line)
			}
		}
	}
	fmt.Fprintln(out, "</svg>")
	return out.Flush()
}

func (b box) writeSVG(w io.Writer) {
	left, width, top := x(b.left), x(b.right+1)-x(b.left), y(b.rules[0].line)-bleed
	fmt.Fprintf(w, `<rect x="%d" y="%d" width="%d" height="%d" rx="8" fill="#f6f8fa" stroke="%s"/>`+"\n",
		left, top, width, y(b.bottom)+lineHeight/2-top, edgeInk)
	for _, r := range b.rules[1:] {
		end := x(b.left + titleIndent + len(r.title) + 1)
		fmt.Fprintf(w, `<path d="M%d %dH%dM%d %[2]dH%[5]d" stroke="%s"/>`+"\n",
			left, y(r.line)+lineHeight/2, x(b.left+titleIndent-1), end, left+width, edgeInk)
	}
}

func (s span) writeSVG(w io.Writer, line int) {
	left, anchor := x(s.column), ""
	look := s.style.look()
	if look.tile != "" {
		fmt.Fprintf(w, `<rect x="%d" y="%d" width="%d" height="%d" rx="3" %s/>`,
			x(s.column)-bleed, y(line)+1, s.width()*cellWidth+2*bleed, lineHeight-2, look.tile)
	}
	if look.tile != "" || strings.HasPrefix(s.text, " ") {
		left, anchor = x(s.column)+s.width()*cellWidth/2, ` text-anchor="middle"`
	}
	fmt.Fprintf(w, `<text x="%d" y="%d"%s %s>%s</text>`+"\n",
		left, y(line)+baseline, anchor, look.text, html.EscapeString(strings.TrimSpace(s.text)))
}
