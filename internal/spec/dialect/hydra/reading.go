package hydra

import (
	"errors"
	"fmt"
	"slices"

	opt "gorun/internal/spec/options"
)

// readAsHydra rewrites a line in flags that mean to gorun what the given ones mean to hydra.
func readAsHydra(job *opt.JobDraft, line opt.Segments) (opt.Segments, error) {
	if foreign := line.Find(opt.Spelled("c", "d")); foreign != nil {
		return nil, fmt.Errorf("MPICH's mpiexec has no %s; give each rank several cores with -bind-to core:N",
			foreign[0].Spelling)
	}
	for i := range line {
		if one := line[i : i+1]; one.Find(opt.Spelled("N")) != nil && len(one.Find(opt.Named("np"))) > 1 {
			return nil, errors.New("to MPICH's mpiexec, -N is the same as -n, so give only one; " +
				"-ppn counts the ranks on each host")
		}
	}
	line = line.Without(func(s opt.Setting) bool { return s.Name == "np" && s.Values[0] == "0" })
	// hydra's proxy hands its own environment to the ranks whatever these flags say. Only a login has a smaller one.
	if line.Find(opt.About(opt.HostList)) == nil && (job.Allocation == nil || job.InSlurmJob()) {
		line = line.Without(opt.Named("envlist", "envnone", "genvlist", "genvnone"))
	}
	for _, segment := range line {
		for i, s := range segment.Settings {
			if s.Name == "iface" {
				s.Option, s.Values = job.Index["genv"], []string{"MPIR_CVAR_NEMESIS_TCP_NETWORK_IFACE", s.Values[0]}
				segment.Settings[i] = s
			}
		}
	}
	keepDirectoriesApart(line)
	shareHosts(line)
	for _, name := range []string{"npernode", "bind-to", "map-by"} {
		if global := line.Find(opt.Named(name)); global != nil && !line[:1].Has(name) {
			line = line.WithWeaker(global[0])
		}
	}
	return line, nil
}

// keepDirectoriesApart takes from the later programs the -wdir that they have inherited from the first.
func keepDirectoriesApart(line opt.Segments) {
	isWdir := opt.Spelled("wdir")
	for range line[:1].Find(isWdir) {
		for i := 1; i < len(line); i++ {
			if inherited := slices.IndexFunc(line[i].Settings, isWdir); inherited >= 0 {
				line[i].Settings = slices.Delete(line[i].Settings, inherited, inherited+1)
			}
		}
	}
}

// shareHosts gives the first program the job's one list of hosts, wherever it is written, so that the others go on
// round it. hydra refuses several lists; gorun lets each program keep its own.
func shareHosts(line opt.Segments) {
	isList := opt.Named("host", "hosts", "hostfile")
	lists := line.Find(isList)
	differs := func(s opt.Setting) bool { return s.Option != lists[0].Option || s.Values[0] != lists[0].Values[0] }
	if lists == nil || slices.ContainsFunc(lists, differs) {
		return
	}
	for i := range line {
		line[i].Settings = slices.DeleteFunc(line[i].Settings, isList)
	}
	line[0].Settings = append(line[0].Settings, lists[0])
}
