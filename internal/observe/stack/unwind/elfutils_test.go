package unwind

import (
	"os/exec"
	"testing"
)

func TestOnlySIGTERMEarnsAProgramAnotherTry(t *testing.T) {
	for first, want := range map[string]string{"kill -TERM $$": "second\n", "kill -KILL $$": "", "exit 1": ""} {
		script := first
		output, _ := despiteSIGTERM(func() ([]byte, error) {
			cmd := exec.Command("sh", "-c", script)
			script = "echo second"
			return cmd.Output()
		})
		if string(output) != want {
			t.Errorf("after %q: got %q, want %q", first, output, want)
		}
	}
}
