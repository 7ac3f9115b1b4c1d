//go:build system

package cluster

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"gorun/tests/internal/harness"
)

// sharingPrelude is for a script that starts jobs in the background. Each rank notes its host and its mask in
// NAME.ran, and stays until NAME.end exists. A rank that finds its CPU taken says so on its standard output.
const sharingPrelude = `set -e; gorun=$1; hosts=$2
	rank='at=$(hostname):$(sed -n "s/^Cpus_allowed_list:\t//p" /proc/self/status)
		exec 9>"$at.lock"; flock -n 9 || echo "$0 shares $at"
		echo "$at" >>"$0.ran"; until test -e "$0.end"; do sleep 0.05 9>&-; done'
	job() {
		name=$1; shift
		"$gorun" --exact -c1 $hosts "$@" sh -c "$rank" $name 2>$name.err & echo $! >$name.pid
	}
	await() {
		for try in $(seq 600); do eval "$1" && return; sleep 0.05; done
		echo "never: $1"; tail *.err; finish_all; exit 1
	}
	ran() { await "test \$(cat $1.ran 2>/dev/null | wc -l) = ${2:-1}"; }
	waits() { await "grep -qs waiting $1.err"; }
	# holder names the one-rank job that runs at a host and CPU.
	holder() { basename $(grep -l "$1" fill*.ran | head -1) .ran; }
	fill() { for i in 1 2 3 4 5 6; do job fill$i -n1; done; for i in 1 2 3 4 5 6; do ran fill$i; done; }
	finish_all() { for pid in *.pid; do touch ${pid%.pid}.end; done; }
	finish() { finish_all; wait; }
`

// share runs a script in an allocation of three nodes with two CPUs each, and returns a function that reads the files
// that the script wrote.
func (via transport) share(t *testing.T, script string) (read func(pattern string) []string) {
	t.Helper()
	dir, hosts := t.TempDir(), "-H n1,n2,n3"
	if via.slurm {
		hosts = ""
	}
	cmd := harness.Command(t, "bash", "-c", sharingPrelude+script, "bash", harness.Binary(t), hosts).Dir(dir)
	if via.slurm {
		cmd.Under("salloc", "-Q", "-N3", "-n6")
	}
	if result := via.On("head", cmd).Run().WantStatus(0); result.Stdout != "" {
		t.Errorf("want no output\n%s", result)
	}
	return func(pattern string) (lines []string) {
		paths, _ := filepath.Glob(filepath.Join(dir, pattern))
		for _, path := range paths {
			text, _ := os.ReadFile(path)
			lines = slices.AppendSeq(lines, strings.Lines(string(text)))
		}
		return lines
	}
}

func TestJobsShareAnAllocation(t *testing.T) {
	forEachTransport(t, func(t *testing.T, via transport) {
		t.Run("they fill every node, and then start in order", func(t *testing.T) {
			read := via.share(t, `fill
				for i in $(seq 10); do job next$i -n1; waits next$i; done
				pgrep -cx 'srun|ssh' >channels
				previous=$(holder n3)
				for i in $(seq 10); do touch $previous.end; ran next$i; previous=next$i; done
				finish`)
			if places := slices.Compact(slices.Sorted(slices.Values(read("fill*.ran")))); len(places) != 6 {
				t.Errorf("six jobs ran at %q", places)
			}
			if places := slices.Compact(read("next*.ran")); len(places) != 1 || !strings.HasPrefix(places[0], "n3:") {
				t.Errorf("the jobs that took turns at one CPU of n3 ran at %q", places)
			}
			if said := read("next*.err"); len(said) != 10 {
				t.Errorf("ten jobs that waited said %q", said)
			}
			// Six jobs run, and eight more are connected and wait. Each connection through srun takes two processes.
			most := map[bool]int{true: 2, false: 3}[via.slurm] * (6 + 8)
			if channels, _ := strconv.Atoi(strings.TrimSpace(read("channels")[0])); channels > most {
				t.Errorf("with six jobs running, %d processes led to agents", channels)
			}
		})
		t.Run("a wide job keeps its turn, and stopped or killed jobs lose theirs", func(t *testing.T) {
			read := via.share(t, `fill
				job stopped -n1 --host-timeout 2; waits stopped; kill -TSTP $(cat stopped.pid)
				job killed -n1; waits killed
				job wide -N3 -n3; waits wide
				job small -n1; waits small
				hosts= job named -n1 -w n1; waits named
				kill -KILL $(cat killed.pid)
				sleep 3 # the stopped job's agents give up
				kill -KILL $(cat $(holder n1).pid); touch $(holder n2).end; sleep 0.5
				ls small.ran named.ran 2>/dev/null || true
				touch $(holder n3).end; ran wide 3
				touch wide.end; ran small; touch small.end; ran named
				kill -CONT $(cat stopped.pid); ran stopped
				finish`)
			if ran := read("killed.ran"); ran != nil {
				t.Errorf("a job that was killed as it waited ran at %q", ran)
			}
		})
		t.Run("cores are free once nothing of a job runs", func(t *testing.T) {
			via.share(t, `job stalled -n1 -c2; ran stalled
				for i in 1 2; do job fill$i -n1 -c2; ran fill$i; done
				job heir -n1 -c2; waits heir
				kill -STOP $(cat stalled.pid); touch stalled.end; ran heir; kill -CONT $(cat stalled.pid)
				# A child that holds the output open has time to finish, and keeps the cores until then.
				rank='(trap "" TERM; sleep 0.5; touch child.done) & sleep 0.1; exit 1' job failed -n1 -c2
				waits failed
				rank='test -e child.done || echo it shares with a child; echo >$0.ran' job last -n1 -c2; waits last
				touch heir.end; ran last
				finish`)
		})
		t.Run("jobs of several nodes do not deadlock", func(t *testing.T) {
			read := via.share(t, `for i in 1 2; do touch {a,b,c,d}$i.end
					hosts= job a$i -n4 -w n1,n2; hosts= job b$i -n4 -w n3,n2; hosts= job c$i -n4 -w n3,n1
					job d$i -N2 -n3
				done; wait`)
			if ranks := read("*.ran"); len(ranks) != 2*(3*4+3) {
				t.Errorf("ranks ran at %q, and the jobs said %q", ranks, read("*.err"))
			}
		})
		via.AwaitNothingLeft(t)
	})
}

// A batch script and its steps need not have the same directories.
func TestJobsOfABatchScriptSeeEachOther(t *testing.T) {
	c, dir := harness.NewCluster(t, "CPUS=2"), t.TempDir()
	const script = `mount -t tmpfs tmpfs /dev/shm
		XDG_RUNTIME_DIR=$(mktemp -d -p .) job here -n1 -c2 -w n1; ran here
		XDG_RUNTIME_DIR=$(mktemp -d -p .) job anywhere -n1 -c2; ran anywhere
		cut -d: -f1 here.ran anywhere.ran; finish`
	if err := os.WriteFile(dir+"/script", []byte(sharingPrelude+script), 0o600); err != nil {
		t.Fatal(err)
	}
	// sbatch --wait would look only every few seconds.
	const submit = `sbatch -Q -N3 -n6 -o out --wrap 'unshare -m bash script "$GORUN"; touch done'
		until test -e done; do sleep 0.05; done; cat out`
	cmd := harness.Command(t, "sh", "-ec", submit).Env("GORUN=" + harness.Binary(t)).Dir(dir)
	c.On("head", cmd).Run().WantStatus(0).WantLines("n1", "n2")
}

// BenchmarkSweep starts 200 jobs of one CPU at once in an allocation of six, beside srun --exact. A job sleeps,
// since the nodes share their real CPUs, and the time from its first to its last instruction counts as used.
func BenchmarkSweep(b *testing.B) {
	const jobs, cpus = 200, 6
	const script = `job='begun=$EPOCHREALTIME; sleep 2; echo $begun $EPOCHREALTIME'; begun=$EPOCHREALTIME
		for i in $(seq $1); do "$0" --exact -N1 -n1 -c1 bash -c "$job" & done >times; wait
		awk -v begun=$begun -v ended=$EPOCHREALTIME '{ used += $2 - $1 } END { print NR, used, ended - begun }' times`
	c := harness.NewCluster(b, "CPUS=2")
	sweep := func(launcher string) (share, seconds float64) {
		// The sweep takes longer than the harness waits for a command.
		cmd := exec.CommandContext(b.Context(), harness.Path("tests/tools/cluster"), "run", c.Dir, "head",
			"salloc", "-Q", "-N3", fmt.Sprint("-n", cpus), "bash", "-c", script, launcher, fmt.Sprint(jobs))
		cmd.Dir, cmd.Env = b.TempDir(), append(os.Environ(), "LC_ALL=C")
		output, err := cmd.Output()
		var ran int
		var used float64
		if _, _ = fmt.Sscan(string(output), &ran, &used, &seconds); err != nil || ran != jobs {
			b.Fatalf("%s ran %d jobs: %v", launcher, ran, err)
		}
		return used / (cpus * seconds), seconds
	}
	for b.Loop() {
		ourShare, ours := sweep(harness.Binary(b))
		theirShare, theirs := sweep("srun")
		b.ReportMetric(0, "ns/op")
		b.ReportMetric(100*ourShare, "%-used")
		b.ReportMetric(100*theirShare, "%-used-by-srun")
		b.ReportMetric(ours/theirs, "of-srun")
	}
}
