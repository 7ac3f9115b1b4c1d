package transport

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"syscall"
	"time"

	"gorun/internal/rank/slurmenv"
	"gorun/internal/sys/reexec"
	"gorun/internal/sys/signals"
)

// Slurm signals only steps. So where the ranks are a batch script's descendants, an idle step listens for them.

var listener = reexec.Define("listener", func([]string) error {
	received, _ := signals.Subscribe(signals.All())
	hungUp := make(chan struct{})
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin)
		close(hungUp)
	}()
	for {
		select {
		case <-hungUp:
			return nil
		case got := <-received:
			sig, _ := got.(syscall.Signal)
			if sig != syscall.SIGTSTP && sig != syscall.SIGCONT { // Slurm suspends the script's processes too
				fmt.Fprintln(os.Stdout, int(sig))
			}
			if sig == syscall.SIGTERM { // an srun that is killed next never hangs up
				return nil
			}
		}
	}
})

// ListenToSlurm passes on the signals that Slurm sends to the job's steps, until stop is called. It does not wait for
// its step, and does without one that Slurm refuses. The path may not start with a dash.
func ListenToSlurm(node, agentPath string, to chan<- os.Signal) (stop func()) {
	env := slurmenv.ForAgents(slurmenv.OnTheHost(os.Environ()), os.Getenv, false)
	task := []string{agentPath, string(listener)}
	step, err := startStep([]string{node}, []string{"--quiet"}, env, task, func(string) {})
	if err != nil {
		return func() {}
	}
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		for lines := bufio.NewScanner(step); lines.Scan(); {
			var sig syscall.Signal
			if _, err := fmt.Sscan(lines.Text(), &sig); err == nil {
				signals.Offer(to, sig)
			}
		}
		step.Wait(true)
	}()
	return func() {
		step.Close()
		defer time.AfterFunc(time.Second, step.Stop).Stop() // srun may still be looking for its controller
		<-ended
	}
}
