package srun

import (
	"cmp"
	"errors"
	"fmt"
	"math/big"
	"slices"
	"strings"

	opt "gorun/internal/spec/options"
	"gorun/placement"
	"gorun/placement/cpuset"
)

// MaxGPUs bounds the GPUs of a rank or a node.
const MaxGPUs = 1024

// ParseGPUs adds up a list of [TYPE:]N. A type is the site's own name, by which Slurm chose the job's nodes.
func ParseGPUs(list string, most int) (sum int, err error) {
	for item := range strings.SplitSeq(list, ",") {
		n, err := opt.ParseNumber(item[strings.LastIndexAny(item, ":=")+1:], 0, most)
		if err != nil {
			return 0, err
		}
		sum += n
	}
	if sum > most {
		return 0, fmt.Errorf("%d GPUs are past the limit of %d", sum, most)
	}
	return sum, nil
}

// withoutGRES drops the prefix that some versions of Slurm put before a resource's name.
func withoutGRES(item string) string {
	return strings.TrimPrefix(strings.TrimPrefix(item, "gres/"), "gres:")
}

// SplitResources divides a list such as gpu:a100:2,nvme:1 or cpu=8,gres/gpu=1 into the GPUs' counts, as
// ParseGPUs takes them, and the other items.
func SplitResources(list string) (gpus string, others []string) {
	var counts []string
	for item := range strings.SplitSeq(list, ",") {
		fields := strings.Split(strings.ReplaceAll(withoutGRES(item), "=", ":"), ":")
		last := fields[len(fields)-1]
		switch {
		case item == "":
		case fields[0] != "gpu":
			others = append(others, item)
		case len(fields) < 3 && strings.Trim(last, "-0123456789") != "": // no count
			counts = append(counts, "1")
		default:
			counts = append(counts, cmp.Or(last, item))
		}
	}
	return strings.Join(counts, ","), others
}

// GPUPartOfBind returns what a value of --tres-bind, such as gres/gpu:closest+gres/nic:none, says of GPUs.
func GPUPartOfBind(value string) string {
	for item := range strings.SplitSeq(value, "+") {
		if bind, ok := strings.CutPrefix(withoutGRES(item), "gpu:"); ok {
			return bind
		}
	}
	return ""
}

// GPUBind is what --gpu-bind said.
type GPUBind struct {
	Verbose, None, Closest bool
	Single, PerTask        int
	Sets                   []cpuset.GPUs
	Tiles                  []placement.Tile
}

// Chosen reports whether a type of binding was given.
func (b GPUBind) Chosen() bool { return b.None || b.Closest || b.Single+b.PerTask+len(b.Sets) > 0 }

// ParseGPUBind reads [verbose,]TYPE.
func ParseGPUBind(value string) (b GPUBind, err error) {
	items := strings.Split(strings.ToLower(value), ",")
	rest := slices.DeleteFunc(slices.Clone(items), func(item string) bool { return item == "verbose" })
	b.Verbose = len(rest) < len(items)
	if len(rest) == 0 {
		return b, nil
	}
	kind, list, hasList := strings.Cut(strings.Join(rest, ","), ":")
	switch kind {
	case "none", "closest":
		b.None, b.Closest = kind == "none", kind == "closest"
		if hasList {
			err = fmt.Errorf("%s takes no list", kind)
		}
	case "single":
		b.Single, err = opt.ParseNumber(list, 1, placement.MaxRanksPerNode)
	case "per_task":
		b.PerTask, err = opt.ParseNumber(list, 1, MaxGPUs)
	case "map_gpu", "map":
		b.Sets, err = parseGPUSets(strings.Split(list, ","), parseGPUID)
	case "mask_gpu", "mask":
		b.Sets, err = parseGPUSets(strings.Split(list, ","), parseGPUMask)
	case "list": // as Cray's mpiexec writes it
		if items := strings.Split(list, ":"); strings.Contains(list, ".") {
			b.Sets, b.Tiles, err = parseTiles(items)
		} else {
			b.Sets, err = parseGPUSets(items, parseGPUList)
		}
	default:
		err = &opt.KeywordError{Word: kind, Known: strings.Fields("closest list map_gpu mask_gpu none per_task single")}
	}
	return b, err
}

// parseGPUSets reads a list whose items may be repeated, as in 0*4,1*4.
func parseGPUSets(items []string, parse func(string) (cpuset.GPUs, error)) (sets []cpuset.GPUs, err error) {
	for _, item := range items {
		text, repeats, repeated := strings.Cut(item, "*")
		set, err := parse(text)
		times := 1
		if err == nil && repeated {
			times, err = opt.ParseNumber(repeats, 1, placement.MaxRanksPerNode)
		}
		if err != nil {
			return nil, err
		}
		if len(sets)+times > placement.MaxRanksPerNode {
			return nil, fmt.Errorf("the list is past the limit of %d ranks", placement.MaxRanksPerNode)
		}
		sets = append(sets, slices.Repeat([]cpuset.GPUs{set}, times)...)
	}
	return sets, nil
}

func parseGPUID(text string) (cpuset.GPUs, error) {
	id, err := opt.ParseNumber(text, 0, MaxGPUs-1)
	return cpuset.Of(cpuset.GPU(id)), err
}

func parseGPUList(text string) (cpuset.GPUs, error) {
	set, err := cpuset.Parse[cpuset.GPU](text)
	if err == nil && set.Empty() {
		err = opt.ErrEmpty
	}
	return set, err
}

// parseTiles reads a GPU.TILE for each rank of a node.
func parseTiles(items []string) (sets []cpuset.GPUs, tiles []placement.Tile, err error) {
	if len(items) > placement.MaxRanksPerNode {
		return nil, nil, fmt.Errorf("the list is past the limit of %d ranks", placement.MaxRanksPerNode)
	}
	for _, item := range items {
		gpu, tile, _ := strings.Cut(item, ".")
		set, badGPU := parseGPUID(gpu)
		number, badTile := opt.ParseNumber(tile, 0, MaxGPUs-1)
		if badGPU != nil || badTile != nil {
			return nil, nil, fmt.Errorf("%.40q is not one GPU.TILE, as every entry must be if one is", item)
		}
		sets, tiles = append(sets, set), append(tiles, placement.Tile{Chosen: true, Number: number})
	}
	return sets, tiles, nil
}

var errGPUMask = errors.New("a mask is a hexadecimal number with at least one of its first 1024 bits set, and no other")

func parseGPUMask(text string) (cpuset.GPUs, error) {
	mask, ok := new(big.Int).SetString(strings.TrimPrefix(text, "0x"), 16)
	if !ok || mask.Sign() <= 0 || mask.BitLen() > MaxGPUs {
		return cpuset.GPUs{}, errGPUMask
	}
	var ids []cpuset.GPU
	for bit := range mask.BitLen() {
		if mask.Bit(bit) == 1 {
			ids = append(ids, cpuset.GPU(bit))
		}
	}
	return cpuset.Of(ids...), nil
}
