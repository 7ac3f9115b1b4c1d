package program

import (
	"fmt"
	"strconv"
	"strings"
)

// A Role is the command of some of a program's ranks, as a line of srun's --multi-prog gives it.
type Role struct {
	// Ranks is nil for the role that takes every rank that no earlier role has.
	Ranks []Range
	Words []Word
}

// A Range of ranks includes both ends.
type Range struct{ First, Last int }

// A Word is an argument, in which %t stands for the rank, %o for its index among the role's ranks, and %% for %.
type Word string

// offset returns a rank's index among the role's ranks, and whether the role has that rank. For the role that takes all
// remaining ranks, the index is the rank itself.
func (r Role) offset(rank int) (offset int, has bool) {
	if r.Ranks == nil {
		return rank, true
	}
	for _, ranks := range r.Ranks {
		if ranks.First <= rank && rank <= ranks.Last {
			return offset + rank - ranks.First, true
		}
		offset += ranks.Last - ranks.First + 1
	}
	return 0, false
}

func (r Role) args(rank, offset int) (args []string) {
	fields := strings.NewReplacer("%%", "%", "%t", strconv.Itoa(rank), "%o", strconv.Itoa(offset))
	for _, word := range r.Words {
		args = append(args, fields.Replace(string(word)))
	}
	return args
}

// ForRank returns the program with one rank's command as its Args.
func ForRank(p Program, rank int) Program {
	for _, role := range p.Roles {
		if offset, has := role.offset(rank); has {
			p.Args, p.Roles = role.args(rank, offset), nil
			break
		}
	}
	return p
}

// ByRole lists every command that the programs run: a program with roles is replaced by one program for each role.
func ByRole(programs ...Program) (all []Program) {
	for _, p := range programs {
		roles := p.Roles
		if roles == nil {
			all = append(all, p)
		}
		for _, role := range roles {
			first := 0
			if role.Ranks != nil {
				first = role.Ranks[0].First
			}
			p.Args, p.Roles = role.args(first, 0), nil
			all = append(all, p)
		}
	}
	return all
}

// CheckRoles refuses roles that do not give each of a job's size ranks exactly one command.
func CheckRoles(roles []Role, size int) error {
	if roles == nil {
		return nil
	}
	taken, rest := make([]bool, size), false
	for _, role := range roles {
		rest = rest || role.Ranks == nil
		for _, ranks := range role.Ranks {
			if ranks.Last >= size {
				return fmt.Errorf("the file of --multi-prog names rank %d, and the last rank is %d", ranks.Last, size-1)
			}
			for rank := ranks.First; rank <= ranks.Last; rank++ {
				if taken[rank] {
					return fmt.Errorf("the file of --multi-prog names rank %d twice", rank)
				}
				taken[rank] = true
			}
		}
	}
	for rank, has := range taken {
		if !has && !rest {
			return fmt.Errorf("the file of --multi-prog has no command for rank %d of %d; "+
				"a last line that starts with * serves all the other ranks", rank, size)
		}
	}
	return nil
}
