//go:build system

package peers

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"gorun/tests/internal/harness"
)

// defaultLines keeps the test within three minutes on two cores.
var defaultLines = map[setting]int{cluster: 10, machine: 3}

func TestDrawnLines(t *testing.T) {
	chosen := slices.DeleteFunc(slices.Clone(launchers), func(l launcher) bool {
		return !strings.HasPrefix(l.name, *launcherFlag)
	})
	settings := slices.DeleteFunc([]setting{cluster, machine}, func(s setting) bool {
		return !strings.HasPrefix(string(s), *settingFlag)
	})
	if len(chosen) == 0 || len(settings) == 0 {
		t.Fatalf("-launcher=%s -setting=%s chooses nothing", *launcherFlag, *settingFlag)
	}
	gorun, probe := harness.Binary(t), buildProbe(t)
	for _, s := range settings {
		t.Run(string(s), func(t *testing.T) {
			if !*insideFlag {
				t.Parallel()
				s.enter(t)
				return
			}
			slurmConf := sync.OnceValue(func() string { return s.slurmConf(t) })
			for _, l := range chosen {
				if cmp.Or(l.only, s) != s {
					continue
				}
				t.Run(l.name, func(t *testing.T) {
					r := runner{t: t, gorun: gorun, probe: probe, env: l.environment(t), slurmConf: slurmConf}
					(&trial{runner: r, launcher: l, setting: s}).run()
				})
			}
		})
	}
}

// A trial is the lines of one launcher in one setting.
type trial struct {
	runner
	launcher launcher
	setting  setting

	// Each line counts as one of these.
	same, bothRefused, listed, unlisted, unallocated int
	// accepted counts the lines that the real launcher ran, and sameMasks those of same that ask for a binding.
	accepted, sameMasks int
}

func (tr *trial) run() {
	defer func() {
		tr.t.Logf("%s in the %s, seed %d: %d same (%d with masks), %d refused by both, %d listed, %d unlisted, "+
			"%d without an allocation", tr.launcher.name, tr.setting, *seedFlag,
			tr.same, tr.sameMasks, tr.bothRefused, tr.listed, tr.unlisted, tr.unallocated)
	}()
	if *lineFlag != 0 {
		if tr.try(*lineFlag); tr.unallocated > 0 {
			tr.t.Error("the line did not run")
		}
		return
	}
	lines := cmp.Or(*linesFlag, defaultLines[tr.setting])
	for number := 1; !tr.hasEnough(lines); number++ {
		if number > 2*lines+10 {
			tr.t.Fatalf("too few lines ran alike: of %d, the real launcher accepted %d", number-1, tr.accepted)
		}
		tr.try(number)
	}
}

// hasEnough keeps a trial from passing because a launcher is broken, or because the listed differences excuse most
// lines. A trial that has failed already needs no such guard.
func (tr *trial) hasEnough(lines int) bool {
	showsLikeness := 2*tr.same >= lines && (tr.setting != machine || 4*tr.sameMasks >= lines)
	return tr.accepted >= lines && (showsLikeness || tr.unlisted > 0)
}

func (tr *trial) try(number int) {
	l := drawLine(tr.launcher, tr.setting, *seedFlag, number)
	name := fmt.Sprintf("-launcher %s -setting %s -seed %d -line %d", l.launcher, l.setting, *seedFlag, number)
	c, err := tr.compare(l, tr.launcher.inItsPlace)
	// Some real launchers trip now and then over ranks that exit at once. A fault of gorun's gets no second try.
	if c.theirs.ending.wentWrong() && !c.ours.ending.wentWrong() {
		c, err = tr.compare(l, tr.launcher.inItsPlace)
	}
	if err != nil {
		tr.unallocated++
		tr.t.Logf("no allocation: %s\n%v", name, err)
		return
	}
	if c.theirs.ending == ran {
		tr.accepted++
	}
	switch verdict := tr.judge(c); {
	case verdict == "":
		tr.t.Errorf("DIFFERS: %s\n%s", name, c)
	case *showFlag || *lineFlag != 0:
		tr.t.Logf("%s: %s\n%s", verdict, name, c)
	}
}

// judge counts a line, and says why it passes. It returns "" if it does not.
func (tr *trial) judge(c comparison) string {
	switch {
	case c.agrees() && c.ours.ending != ran:
		tr.bothRefused++
		return "refused by both"
	case c.agrees():
		tr.same++
		if c.binds {
			tr.sameMasks++
		}
		return "same"
	}
	if row := tr.launcher.excuse(c); row != "" {
		tr.listed++
		return fmt.Sprintf("listed as %q", row)
	}
	tr.unlisted++
	return ""
}
