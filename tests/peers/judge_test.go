//go:build system

package peers

import "testing"

func TestEachKindOfDifferenceIsNoticed(t *testing.T) {
	const first, second = "rank=0 program=0 host=n1 cpus=0,8,\n", "rank=1 program=1 host=n2 cpus=1,\n"
	for name, test := range map[string]struct {
		status        int
		stdout        string
		binds, agrees bool
	}{
		"labels and order":    {stdout: "[1] " + second + "[0] " + first, binds: true, agrees: true},
		"a mask not asked":    {stdout: first + "rank=1 program=1 host=n2 cpus=2,\n", agrees: true},
		"a mask":              {stdout: first + "rank=1 program=1 host=n2 cpus=2,\n", binds: true},
		"a host":              {stdout: first + "rank=1 program=1 host=n3 cpus=1,\n"},
		"a program":           {stdout: first + "rank=1 program=0 host=n2 cpus=1,\n"},
		"a rank too few":      {stdout: first},
		"a rank twice":        {stdout: first + second + second},
		"a refusal":           {status: 125},
		"a failure":           {status: 1, stdout: first + second},
		"a hang":              {status: timedOut, stdout: first + second},
		"success but no rank": {},
	} {
		c := comparison{
			theirs: readOutcome(0, first+second, "", test.binds),
			ours:   readOutcome(test.status, test.stdout, "", test.binds),
		}
		if c.agrees() != test.agrees {
			t.Errorf("%s: agrees is %t\n%s", name, c.agrees(), c)
		}
	}
}

func TestAPanicIsNoRefusal(t *testing.T) {
	c := comparison{
		theirs: readOutcome(1, "", "not enough slots", false),
		ours:   readOutcome(2, "", "panic: oops\n\ngoroutine 1 [running]:", false),
	}
	if c.agrees() {
		t.Errorf("a panic passes for a refusal\n%s", c)
	}
}
