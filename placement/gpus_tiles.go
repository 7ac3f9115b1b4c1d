package placement

import "fmt"

// A Tile is a part of one Intel GPU. The zero value stands for the whole device.
type Tile struct {
	// Chosen says that only the tile with this Number is meant. A device's tiles count from 0.
	Chosen bool
	Number int
}

// listedTile returns the tile that a list names for a local rank. The tile's number cannot be checked, since the
// topology does not say how many tiles a GPU has.
func (h *host) listedTile(tiles []Tile, local int) (Tile, error) {
	if len(tiles) == 0 {
		return Tile{}, nil
	}
	if h.Topology.GPUVendor != Intel {
		return Tile{}, fmt.Errorf("only Intel's GPUs have tiles, and %s has none of those; list whole GPUs", h.Name)
	}
	return tiles[local%len(tiles)], nil
}
