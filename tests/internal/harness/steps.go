package harness

import (
	"strings"
	"testing"
)

// What testdata/steps.c prints for a team of two: how many CPUs each thread has, and how many they have together.
const (
	PinnedTeam   = "team 1+1=2"
	FloatingTeam = "team 2+2=2"
)

// A StepsCase is the arguments of steps.c, and the lines that it must print, joined by commas.
type StepsCase struct{ steps, want string }

// Steps returns the case in which steps.c takes these steps and must print these lines.
func Steps(steps, want string) StepsCase { return StepsCase{steps, want} }

// EveryKind starts each kind of thread and child between two parallel regions.
var EveryKind = Steps(
	"team pool pthread thrd fork vfork posix_spawn system popen team",
	PinnedTeam+", pool 2, pthread 2, thrd 2, fork 2, vfork 2, posix_spawn 2, system 2, popen 2, "+PinnedTeam,
)

// SomeKinds is a shorter EveryKind, for runs that are slow.
var SomeKinds = Steps("team pthread fork team", PinnedTeam+", pthread 2, fork 2, "+PinnedTeam)

// TwoTeams starts a second team from another thread. Only the first team is pinned.
var TwoTeams = Steps("team in_thread team", PinnedTeam+", "+FloatingTeam)

// CompileSteps builds testdata/steps.c, which starts the threads and children that its arguments name, and prints how
// many CPUs each has.
func CompileSteps(t *testing.T, runtime Runtime, flags ...string) string {
	t.Helper()
	return runtime.Compile(t, "tests/testdata/steps.c", append([]string{"-pthread"}, flags...)...)
}

// ForEachStepsProgram runs a subtest with steps.c built for each of OpenMPRuntimes.
func ForEachStepsProgram(t *testing.T, body func(t *testing.T, program string)) {
	t.Helper()
	for _, runtime := range OpenMPRuntimes(t) {
		t.Run(runtime.Name, func(t *testing.T) { body(t, CompileSteps(t, runtime)) })
	}
}

// Check appends the steps to a command whose last word is the program, runs it, and compares what it prints.
func (c StepsCase) Check(t *testing.T, cmd *Cmd) Result {
	t.Helper()
	result := cmd.Then(strings.Fields(c.steps)...).Run().WantStatus(0)
	if want := strings.ReplaceAll(c.want, ", ", "\n") + "\n"; result.Stdout != want {
		t.Errorf("want\n%s%s", want, result)
	}
	return result
}

// CheckSteps checks each case in a rank of TwoPlaces, and that nothing is printed on stderr.
func CheckSteps(t *testing.T, program string, cases ...StepsCase) {
	t.Helper()
	for _, c := range cases {
		c.Check(t, TwoPlaces(t, program)).WantSilence()
	}
}

// Unaided is what steps.c does when libgorun.so is not loaded. The program then gets no places, so no thread is
// pinned.
var Unaided = Steps("team pthread fork", FloatingTeam+", pthread 2, fork 2")
