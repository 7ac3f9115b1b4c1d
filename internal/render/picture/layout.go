package picture

import (
	"fmt"
	"slices"
	"strconv"

	"gorun/placement/cpuset"
)

const (
	// gutter holds a box's left edge and the names of its rows, and margin its right edge.
	gutter, margin = len("| rank "), len("|")
	// titleIndent is where a title starts on its rule.
	titleIndent = len("+- ")
	titleWidth  = columns - 2*titleIndent
)

// A grid lays out a node: a column for each core, and a row for each of its hardware threads.
type grid struct {
	page *Page
	// marks say what each hardware thread is used for, and groups among which ranks it is lent, if it is.
	marks, groups map[cpuset.CPU]mark
	// tile is the width of a core, without the space after it.
	tile int
	// split is true if the hardware threads of some core differ in use, so that each thread needs its own label.
	split bool
}

// Node adds the picture of a node and its legend. Packages stand side by side while they fit.
func (p *Page) Node(n Node) {
	g := grid{page: p, marks: n.marks(), groups: n.groupMarks(), tile: 2}
	for _, core := range n.Topology.Cores {
		labels := map[string]bool{}
		for cpu := range core.All() {
			labels[g.marks[cpu].label] = true
			g.tile = max(g.tile, len(g.marks[cpu].label), len(g.groups[cpu].label), len(strconv.Itoa(int(cpu))))
		}
		g.split = g.split || len(labels) > 1
	}
	top, left := len(p.lines), 0
	for _, sections := range packages(n.Topology) {
		width := g.width(sections)
		if left+width > columns {
			top, left = len(p.lines), 0
		}
		g.box(sections, top, left, width)
		left += width + 1
	}
	p.legend(n, g.marks)
	if len(g.groups) > 0 {
		p.paragraph(2, "lend: ranks with the same letter borrow each other's cores during waits in MPI", caption)
	}
}

// perStrip returns how many cores stand side by side. Cores that do not fit on one line wrap into strips of even
// length.
func (g grid) perStrip(s section) int {
	room := (columns - gutter - margin) / (g.tile + 1)
	strips := (len(s.cores) + room - 1) / room
	return (len(s.cores) + strips - 1) / strips
}

func (g grid) width(sections []section) (width int) {
	for _, s := range sections {
		width = max(width, gutter+g.perStrip(s)*(g.tile+1)+margin, min(len(s.title), titleWidth)+2*titleIndent)
	}
	return width
}

func (g grid) box(sections []section, line, left, width int) {
	b := box{left: left, right: left + width - 1}
	for _, s := range sections {
		for _, title := range wrap(s.title, titleWidth) {
			b.rules = append(b.rules, rule{line, title})
			line++
		}
		for cores := range slices.Chunk(s.cores, g.perStrip(s)) {
			line = g.strip(cores, line, left)
		}
	}
	b.bottom = line
	g.page.boxes = append(g.page.boxes, b)
	g.page.outline(b)
}

// strip draws cores side by side, and returns the line below them.
func (g grid) strip(cores [][]cpuset.CPU, line, left int) int {
	depth := len(slices.MaxFunc(cores, func(a, b []cpuset.CPU) int { return len(a) - len(b) }))
	row := func(name string, thread int, tile func(cpuset.CPU) mark) {
		if name != "" {
			g.page.put(line, span{left + 2, name, style{role: caption}})
		}
		for i, core := range cores {
			if thread < len(core) {
				m := tile(core[thread])
				g.page.put(line, span{left + gutter + i*(g.tile+1), fmt.Sprintf("%*s", g.tile, m.label), m.style})
			}
		}
		line++
	}
	uses := func(thread int) {
		row("rank", thread, g.useTile)
		if len(g.groups) > 0 {
			row("lend", thread, g.groupTile)
		}
	}
	for thread := range depth {
		name := ""
		if g.split || thread == 0 {
			name = "cpu"
		}
		row(name, thread, g.idTile)
		if g.split {
			uses(thread)
		}
	}
	if !g.split {
		uses(0)
	}
	return line
}

func (g grid) idTile(cpu cpuset.CPU) mark { return mark{strconv.Itoa(int(cpu)), g.marks[cpu].style} }

func (g grid) useTile(cpu cpuset.CPU) mark {
	m := g.marks[cpu]
	if m.style.role == ownedTile {
		m.style.role = rankTile
	} else {
		m.style.role = caption
	}
	return m
}
