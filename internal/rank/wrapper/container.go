package wrapper

import (
	"path/filepath"
	"strings"

	"gorun/internal/sys/procfs"
)

// These commands run their program among other files than the host's, where neither it nor gorun need exist.
const containerRuntimes = "apptainer singularity podman podman-hpc docker bwrap ch-run enroot shifter sarus chroot"

// containerHelpers serve an image's files, or watch a container.
const containerHelpers = "squashfuse squashfuse_ll fuse2fs fuse-overlayfs gocryptfs conmon"

func isContainerRuntime(path string) bool { return listed(containerRuntimes, filepath.Base(path)) }

// servesContainer reports whether an executable is a container runtime, or a process that one keeps beside the program.
func servesContainer(path string) bool {
	isStarter := strings.HasPrefix(filepath.Base(path), "starter") && // as in libexec/apptainer/bin/starter-suid
		isContainerRuntime(filepath.Dir(filepath.Dir(path)))
	return isStarter || isContainerRuntime(path) || listed(containerHelpers, filepath.Base(path))
}

// IsContainerInstance reports whether a process is a container that "apptainer instance start" has left running, for
// later jobs to enter.
func IsContainerInstance(pid int) bool {
	title := procfs.Text(procfs.Path(pid, "cmdline"))
	return strings.HasPrefix(title, "Apptainer instance:") || strings.HasPrefix(title, "Singularity instance:")
}
