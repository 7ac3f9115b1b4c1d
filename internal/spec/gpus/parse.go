package gpus

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	opt "gorun/internal/spec/options"
	"gorun/placement"
	"gorun/placement/cpuset"
)

// maxGPUs bounds the GPUs of a rank or a node.
const maxGPUs = 1024

// parseCount adds up a list of [TYPE:]N. A type is the site's own name, by which Slurm chose the job's nodes.
func parseCount(list string, most int) (sum int, err error) {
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

// splitResources divides a list such as gpu:a100:2,nvme:1 or cpu=8,gres/gpu=1 into the GPUs' counts, as
// parseCount takes them, and the other items.
func splitResources(list string) (gpus string, others []string) {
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

// gpuPartOfBind returns what a value of --tres-bind, such as gres/gpu:closest+gres/nic:none, says of GPUs.
func gpuPartOfBind(value string) string {
	for item := range strings.SplitSeq(value, "+") {
		if bind, ok := strings.CutPrefix(withoutGRES(item), "gpu:"); ok {
			return bind
		}
	}
	return ""
}

// binding is what --gpu-bind said.
type binding struct {
	Verbose, None, Closest bool
	Single, PerTask        int
	Sets                   []cpuset.GPUs
	Tiles                  []placement.Tile
}

// Chosen reports whether a type of binding was given.
func (b binding) Chosen() bool { return b.None || b.Closest || b.Single+b.PerTask+len(b.Sets) > 0 }

// parseBinding reads [verbose,]TYPE.
func parseBinding(value string) (b binding, err error) {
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
		b.PerTask, err = opt.ParseNumber(list, 1, maxGPUs)
	case "map_gpu", "map":
		b.Sets, err = opt.ParseMaskList(list, opt.StarredList, parseGPUID)
	case "mask_gpu", "mask":
		b.Sets, err = opt.ParseMaskList(list, opt.StarredList, parseGPUMask)
	case "list": // as Cray's mpiexec writes it
		if strings.Contains(list, ".") {
			b.Sets, b.Tiles, err = parseTiles(list)
		} else {
			b.Sets, err = opt.ParseMaskList(list, opt.ListSyntax{Separator: ":", Repeat: "*"}, opt.ParseIDs[cpuset.GPU])
		}
	default:
		err = &opt.KeywordError{Word: kind, Known: strings.Fields("closest list map_gpu mask_gpu none per_task single")}
	}
	return b, err
}

func parseGPUID(text string) (cpuset.GPUs, error) {
	id, err := opt.ParseNumber(text, 0, maxGPUs-1)
	return cpuset.Of(cpuset.GPU(id)), err
}

// parseTiles reads a GPU.TILE for each rank of a node.
func parseTiles(list string) (sets []cpuset.GPUs, tiles []placement.Tile, err error) {
	sets, err = opt.ParseMaskList(list, opt.ListSyntax{Separator: ":"}, func(item string) (cpuset.GPUs, error) {
		gpu, tile, _ := strings.Cut(item, ".")
		set, badGPU := parseGPUID(gpu)
		number, badTile := opt.ParseNumber(tile, 0, maxGPUs-1)
		if badGPU != nil || badTile != nil {
			return set, fmt.Errorf("%.40q is not one GPU.TILE, as every entry must be if one is", item)
		}
		tiles = append(tiles, placement.Tile{Chosen: true, Number: number})
		return set, nil
	})
	return sets, tiles, err
}

var errGPUMask = errors.New("a mask is a hexadecimal number with at least one of its first 1024 bits set, and no other")

func parseGPUMask(text string) (cpuset.GPUs, error) {
	mask, err := opt.ParseHexMask[cpuset.GPU](text)
	if err != nil || slices.Max(slices.Collect(mask.All())) >= maxGPUs {
		return cpuset.GPUs{}, errGPUMask
	}
	return mask, nil
}
