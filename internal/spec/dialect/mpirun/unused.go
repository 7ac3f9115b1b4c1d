package mpirun

import "gorun/internal/spec/dialect"

const noRestarts = "gorun restarts no rank; --no-kill lets the others go on"

var unused = []dialect.Unused{
	dialect.Accept("allow-run-as-root", "gorun runs as any user"),
	dialect.Accept("personality=", dialect.AllPMIsOffered),
	dialect.Accept("noprefix no-app-prefix pmix-prefix= launch-agent= novm max-vm-size= hetero-nodes hetero-apps "+
		"use-regexp fwd-mpirun-port enable-instant-on-support do-not-resolve no-ready-msg", dialect.TunesDaemons),
	dialect.Accept("d debug-devel debug-daemons debug-daemons-file leave-session-attached show-progress "+
		"no-aggregate-help parseable parsable", dialect.TracesLauncher),
	dialect.Accept("disable-recovery fwd-environment=? set-sid", dialect.IsDefault),
	dialect.WarnOf("output-proctable", "`gorun inspect PID` shows a running job"),
	dialect.AdviseOf("report-child-jobs-separately", "gorun reports the first rank to fail"),
	dialect.AdviseOf("spawn-timeout=", "--host-timeout bounds the wait for a host"),
	dialect.AdviseOf("tmpdir=", "set TMPDIR"),
	dialect.AdviseOf("gpu-support=", "the MPI library decides whether it supports GPUs"),
	dialect.Refuse("add-host add-hostfile", dialect.NameHosts),
	dialect.Refuse("cartofile cf", dialect.UseRankfile),
	dialect.Refuse("app-pmix-prefix", dialect.SetVariable),
	dialect.Refuse("s preload-binary preload-files", dialect.CopiesNoFiles),
	dialect.Refuse("set-cwd-to-session-dir", "name a directory with --wdir"),
	dialect.Refuse("xml xml-file", dialect.MarkLines),
	dialect.Refuse("xterm debug debugger tv stop-on-exec stop-in-init stop-in-app", dialect.WrapDebugger),
	dialect.Refuse("continuous", noRestarts),
	dialect.Refuse("dvm hnp terminate system-server singleton keepalive ompi-server report-uri report-events",
		dialect.NoServer),
	dialect.Refuse("index-argv-by-rank pset", "a rank finds its number in GORUN_RANK"),
}
