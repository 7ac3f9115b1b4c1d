package process

import (
	"os/exec"
	"sync"
)

// helpers are the children, such as ssh, that lead a session and yet are no Group's.
var helpers = struct {
	sync.Mutex
	pids map[int]bool
}{pids: map[int]bool{}}

// StartHelper starts a command that leads a session, so that no Group takes it for a rank's orphan.
// WaitForHelper must collect it.
func StartHelper(cmd *exec.Cmd) error {
	helpers.Lock()
	defer helpers.Unlock()
	err := cmd.Start()
	if err == nil {
		helpers.pids[cmd.Process.Pid] = true
	}
	return err
}

// WaitForHelper waits for a helper to end, and leaves the result in cmd.ProcessState.
func WaitForHelper(cmd *exec.Cmd) {
	_ = cmd.Wait()
	helpers.Lock()
	defer helpers.Unlock()
	delete(helpers.pids, cmd.Process.Pid)
}

func isHelper(pid int) bool {
	helpers.Lock()
	defer helpers.Unlock()
	return helpers.pids[pid]
}
