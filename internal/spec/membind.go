package spec

import (
	"fmt"
	"strings"

	"gorun/internal/spec/dialect/srun"
	opt "gorun/internal/spec/options"
	"gorun/placement"
)

var memoryPolicies = map[string]placement.MemoryPolicy{
	"local": placement.LocalMemory, "preferred": placement.PreferredMemory,
	"interleave": placement.InterleavedMemory, "none": placement.InheritMemory,
}

// setMemBind takes srun's words beside the policy.
func (p *programDraft) setMemBind(values ...string) (err error) {
	prefer := false
	var list []string
	for word := range strings.SplitSeq(strings.ToLower(values[0]), ",") {
		switch word = strings.TrimSpace(word); word {
		case "verbose", "v":
			err = p.Set("report-bindings")
		case "quiet", "q", "sort", "nosort":
		case "prefer", "p":
			prefer = true
		case "no":
			p.Request.Memory = placement.InheritMemory
		default:
			if list != nil || strings.Contains(word, ":") {
				list = append(list, word)
			} else {
				p.Request.Memory, err = opt.Keyword(word, memoryPolicies)
			}
		}
		if err != nil {
			return err
		}
	}
	p.Request.MemoryNodes = nil
	if list != nil {
		if p.Mode.External() {
			return fmt.Errorf("`%s` takes no list of NUMA nodes; give it to the launcher in front", p.Mode)
		}
		p.Request.Memory = placement.LocalMemory
		p.Request.MemoryNodes, err = srun.ParseMemoryList(strings.Join(list, ","))
	}
	if prefer {
		p.Request.Memory = placement.PreferredMemory
	}
	return err
}

// withMemBindVariable adds the user's SLURM_MEM_BIND to a line that srun could have been given.
func (d *draft) withMemBindVariable(line opt.Segments) opt.Segments {
	const name = "SLURM_MEM_BIND"
	value := d.Getenv(name)
	reported := d.Getenv(name+"_VERBOSE") != "" // by the step from which the job was submitted
	if value == "" || reported || !d.readsSrunVariables() || line.Has("mem-bind") ||
		d.Dialect != opt.Neutral && d.Dialect != opt.Srun {
		return line
	}
	return withWeaker(line, opt.Setting{Option: Options["mem-bind"], Spelling: name, Values: []string{value}})
}
