package picture

import (
	"fmt"
	"math"
	"strings"

	"gorun/placement"
)

// A Bar is a row of a table that ends in a bar.
type Bar struct {
	// Rank gives the bar its colour.
	Rank placement.RankID
	// Filled is from 0 to 1.
	Filled float64
	// Then has any parts that follow the filled one.
	Then []Segment
	// Cells has a short entry for each header.
	Cells []string
}

// A Segment is a part of a bar, with a symbol of its own so that it needs no colour.
type Segment struct {
	Symbol string
	// Rank gives the segment its colour.
	Rank placement.RankID
	// Length is from 0 to 1.
	Length float64
}

// Bars adds a table with a bar at the end of each row. The first column is aligned left, and the others right.
func (p *Page) Bars(headers []string, bars []Bar) {
	const shortest, readable, longest = 5, 10, 20
	widths, room := make([]int, len(headers)), columns
	for i, header := range headers {
		widths[i] = len(header)
		for _, bar := range bars {
			widths[i] = max(widths[i], len(printable(bar.Cells[i])))
		}
		room -= widths[i]
	}
	top, column, gap := len(p.lines), 0, columnGap
	if room-gap*len(headers) < readable {
		gap = 1
	}
	for i, header := range headers {
		padding := widths[i]
		if i == 0 {
			padding = 0
		}
		p.put(top, span{column, fmt.Sprintf("%*s", padding, header), style{role: heading}})
		for row, bar := range bars {
			p.put(top+1+row, span{column, fmt.Sprintf("%*s", padding, printable(bar.Cells[i])), style{role: body}})
		}
		column += widths[i] + gap
	}
	for row, bar := range bars {
		p.bar(top+1+row, column, min(max(columns-column, shortest), longest), bar)
	}
}

// bar rounds the segments' ends, not their lengths, so that parts which add up to 1 fill it.
func (p *Page) bar(line, column, length int, bar Bar) {
	filled, sum := 0, 0.0
	for _, segment := range append([]Segment{{"#", bar.Rank, bar.Filled}}, bar.Then...) {
		sum += segment.Length
		if end := int(math.Round(min(sum, 1) * float64(length))); end > filled {
			cells := strings.Repeat(segment.Symbol, end-filled)
			p.put(line, span{column + filled, cells, style{ownedTile, segment.Rank}})
			filled = end
		}
	}
	if filled < length {
		p.put(line, span{column + filled, strings.Repeat(".", length-filled), style{role: caption}})
	}
}
