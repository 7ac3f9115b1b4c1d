//go:build system

package system

import (
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"runtime"
	"strings"
	"sync"
	"testing"

	"gorun/internal/testutil/testenv"
	"gorun/tests/internal/harness"
)

var (
	serveFlag = flag.Bool("guest.serve", false, "run the named tests and print their outcomes (used inside a machine)")
	bodyFlag  = flag.Bool("guest.body", false, "run the tests' bodies here (used inside a machine)")
)

// bootSeconds limits one boot with all its tests, so that it ends before "go test" gives up.
const bootSeconds = "540"

// A machine is the flags of tests/tools/vm that give it its shape.
type machine string

type outcome struct {
	Log             string
	Failed, Skipped bool
}

type request struct {
	test    string
	outcome chan outcome
}

var (
	queueLock sync.Mutex
	queues    = map[machine][]request{}
	hostCores = make(chan struct{}, runtime.NumCPU()) // each emulated machine keeps one core busy
)

// run runs body inside the machine. Call it once, last, from a top-level test.
func (m machine) run(t *testing.T, body func(t *testing.T)) {
	t.Helper()
	if *bodyFlag {
		body(t)
		return
	}
	if strings.Contains(t.Name(), "/") {
		t.Fatal("only a top-level test can go to a machine; put subtests in the body")
	}
	testenv.Need(t, "qemu-system-x86_64")
	harness.Binary(t)

	done := m.enqueue(t.Name())
	t.Parallel() // returns once every test has come this far
	bootQueued()
	result := <-done
	fmt.Fprint(t.Output(), result.Log)
	switch {
	case result.Failed:
		t.Fail()
	case result.Skipped:
		t.SkipNow()
	}
}

func (m machine) enqueue(test string) <-chan outcome {
	queueLock.Lock()
	defer queueLock.Unlock()
	r := request{test: test, outcome: make(chan outcome, 1)}
	queues[m] = append(queues[m], r)
	return r.outcome
}

func bootQueued() {
	queueLock.Lock()
	defer queueLock.Unlock()
	for m, requests := range queues {
		go m.boot(requests)
	}
	clear(queues)
}

// boot runs serve inside the machine and answers every request.
func (m machine) boot(requests []request) {
	hostCores <- struct{}{}
	defer func() { <-hostCores }()

	args := append(strings.Fields(string(m)), "-T", bootSeconds, "--", "env", "TMPDIR=/run",
		"GOMAXPROCS=2") // the emulated CPUs take turns on one real one, so idle spinning is costly
	for _, name := range []string{"CI", "LD_LIBRARY_PATH", harness.BinaryVariable, harness.BuildsVariable} {
		if value, ok := os.LookupEnv(name); ok {
			args = append(args, name+"="+value)
		}
	}
	args = append(args, os.Args[0], "-guest.serve", "-test.run="+flagValue("test.run"),
		"-test.skip="+flagValue("test.skip"), "-test.short="+flagValue("test.short"))
	for _, r := range requests {
		args = append(args, r.test)
	}

	var stderr bytes.Buffer
	vm := exec.Command(harness.Path("tests/tools/vm"), args...)
	vm.Stderr = &stderr
	stdout, err := vm.Output()
	outcomes := json.NewDecoder(bytes.NewReader(stdout))
	for _, r := range requests {
		var result outcome
		if outcomes.Decode(&result) != nil {
			result = outcome{Failed: true, Log: fmt.Sprintf("the machine stopped before this test ended: %v\n%s",
				err, &stderr)}
		}
		r.outcome <- result
	}
}

// serve runs each test in a process of its own, so that a panic or a hang costs only that test.
func serve(tests []string) {
	_, subtests, _ := strings.Cut(flagValue("test.run"), "/")
	outcomes := json.NewEncoder(os.Stdout)
	for _, test := range tests {
		log, err := exec.Command(os.Args[0], "-guest.body", "-test.v", "-test.timeout=4m",
			"-test.run=^"+regexp.QuoteMeta(test)+"$/"+subtests,
			"-test.skip="+flagValue("test.skip"), "-test.short="+flagValue("test.short")).CombinedOutput()
		result := outcome{Log: string(log), Skipped: bytes.Contains(log, []byte("--- SKIP: "+test+" "))}
		passed := bytes.Contains(log, []byte("--- PASS: "+test+" "))
		result.Failed = err != nil || (!passed && !result.Skipped)
		if err := outcomes.Encode(result); err != nil {
			panic(err)
		}
	}
}

func flagValue(name string) string { return flag.Lookup(name).Value.String() }
