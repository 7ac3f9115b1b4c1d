package wrappers

import (
	"regexp"
	"strings"
	"testing"

	"gorun/internal/testutil/testenv"
	"gorun/tests/internal/harness"
)

// wantNoDifference runs a rank with and without the library. Both runs must have this status, and print the same.
func wantNoDifference(t *testing.T, status int, args ...string) harness.Result {
	t.Helper()
	run := func(flags ...string) harness.Result {
		result := harness.TwoPlaces(t, args...).Flags(flags...).Dir(t.TempDir()).Run().WantStatus(status)
		// gorun's own account of a crash is meant to differ.
		result.Stderr = regexp.MustCompile(`(?ms)^gorun: rank 0 on .*`).ReplaceAllString(result.Stderr, "")
		return result
	}
	with, without := run(), run("--no-preload", "-x", "OMP_PROC_BIND=false")
	if with.Stdout != without.Stdout || with.Stderr != without.Stderr || with.Stdout == "" {
		t.Errorf("with the library\n%.3000s\nwithout\n%.3000s", with, without)
	}
	return with
}

func TestAProgramsHabitsAreNotDisturbed(t *testing.T) {
	t.Parallel()
	program := harness.Libgomp.Compile(t, "tests/testdata/habits.c", "-pthread", "-Wl,-z,now")
	for habit, want := range map[string]string{
		"dlerror": "libnorhere.so: cannot open", "errno": "no program -1 2", "pending-cancel": "not cancelled",
		"faults": "\n0 SIGCHLD", "small-threads": "650 threads", "small-stack": "start 0 0", "all-at-once": "start 0 0",
		"debugger": "debugger\nhad a stack 0", "log": "start 0 0", "late-stack": "found 0 set 0",
	} {
		t.Run(habit, func(t *testing.T) {
			if result := wantNoDifference(t, 0, program, habit); !strings.Contains(result.Stdout, want) {
				t.Errorf("want %q\n%s", want, result)
			}
		})
	}
	wantNoDifference(t, 143, program, "handlers")
	wantNoDifference(t, 143, "--get-stack-traces", program, "handlers")
	if result := harness.TwoPlaces(t, program, "cancel-printer").Run(); !strings.HasSuffix(result.Stdout, "done\n") {
		t.Errorf("the output is stuck\n%s", result)
	}
}

// installedPrograms are lines for bash with pipefail, by the program that each needs.
var installedPrograms = map[string]string{
	"lscpu": `for i in $(seq 40); do lscpu | head -1; done`,
	"bash": `trap 'echo got' USR1; for i in $(seq 200); do kill -USR1 $$; (echo $i) & wait; done; trap -p
		bash -c 'kill -SEGV $$' 2>&- & wait $! 2>&-; echo $?
		coproc cat; echo back >&${COPROC[1]}; head -1 <&${COPROC[0]}`,
	"dash":    `dash -c 'trap "echo bye" EXIT; i=0; while [ $i -lt 30000 ]; do echo $i; i=$((i+1)); done'`,
	"zsh":     `zsh -fc 'zmodload zsh/mathfunc; for i in {1..100}; print $((sqrt(i))) $(echo $i)'`,
	"awk":     `seq 50000 | awk '{ print $1 * 2 } END { fflush(); system("echo end"); "echo" | getline; print }'`,
	"sed":     `seq 50000 | sed 's/1/one/g' | tac | grep -v 7`,
	"sort":    `seq 300000 | sort --parallel=4 -S 1M -r | cksum`,
	"xargs":   `seq 200 | xargs -P 8 -n 1 echo | sort -n`,
	"find":    `mkdir -p a/b; touch a/b/{1..30}; find a -type f -exec basename {} \; | sort`,
	"xz":      `seq 500000 | xz -T4 -0 --block-size=100KiB | xz -d | cksum`,
	"tar":     `seq 9999 >f; tar czf t.tgz f; tar xzOf t.tgz`,
	"timeout": `timeout -s USR1 0.05 sleep 99; echo $?; yes | head -1; echo ${PIPESTATUS[0]}`,
	"env":     `env -i A=b env; env --list-signal-handling true; nice -n 1 nohup setsid -w stdbuf -oL echo deep`,
	"iconv":   `for to in UTF-16 KOI8-R EUC-JP; do echo text | iconv -t $to | iconv -f $to; done; getent passwd 0`,
	"make":    `printf 'all: a b c d\na b c d:\n\t@echo $@ >$@\n' >Makefile; make -j4; cat a b c d`,
	"git":     `git init -q -b x; seq 9999 >f; git add f; git write-tree; git grep --threads 4 -c 1; git fsck 2>&1`,
	"gcc":     `echo 'int main(){return 7;}' | gcc -O2 -flto -xc - -o a; ./a; echo $?`,
	"clang":   `echo 'int f(int x){return x*x;}' | clang -O2 -S -xc - -o -`,
	"go":      `go version; echo 'package p;var  x=1' | gofmt`,
	"gdb":     `gdb -nx -batch -ex 'catch syscall exit_group' -ex r true | grep -c point`,
	"busybox": `busybox sh -c 'seq 9999 | busybox sort -r; exec /bin/echo end'`,
	"strace":  `strace -f -qq -e trace=none -e signal=none sh -c 'echo traced | cat'`,
	"perl": `perl -Mthreads -MPOSIX -e '$| = 1; $0 = "renamed"; $ENV{A} = 1; $SIG{ALRM} = sub { print "alarm\n" };
		kill ALRM, $$; print $_->join, "\n" for map { threads->create(sub { $_[0] ** 2 }, $_) } 1 .. 8;
		fork or exec "echo", "child"; wait; print "$_\n" for 1 .. 20000'
		perl -e 'require "syscall.ph"; $ENV{A} = 1; syscall &SYS_sched_setaffinity, 0, 8, $mask = pack "Q", 2'`,
	"python3": `python3 -X faulthandler -c '
import concurrent.futures as f, ctypes, hashlib, multiprocessing, os, signal, sqlite3, subprocess
print([signal.getsignal(s) for s in range(1, 32)], flush=True)
try: ctypes.CDLL("libnothere.so")
except OSError as error: print(error, flush=True)
print(list(f.ThreadPoolExecutor(8).map(lambda i: subprocess.check_output(["echo", str(i)]), range(40))), flush=True)
print(multiprocessing.Pool(3).map(abs, range(-9, 9)), len(os.sched_getaffinity(0)), flush=True)
os.execvp("echo", ["echo", "replaced"])'`,
}

func TestInstalledProgramsAreNotDisturbed(t *testing.T) {
	t.Parallel()
	for program, line := range installedPrograms {
		t.Run(program, func(t *testing.T) {
			testenv.Need(t, program)
			wantNoDifference(t, 0, "bash", "-o", "pipefail", "-c", line)
		})
	}
}
