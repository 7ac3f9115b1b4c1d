package pmi

import (
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"
	"hash/fnv"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"gorun/internal/lazy"
)

// An MPI library removes its shared memory only when its ranks end in good order.
// This file does it for the jobs that do not.

const (
	shmDir           = "/dev/shm"
	segmentDirPrefix = shmDir + "/gorun-"
	// ucxSegments is only offered, under a prefix. preload/namespaces.c sets it where UCX's segments need names.
	ucxSegments = "UCX_POSIX_DIR"
)

// A segmentDir is a private directory for the segments of Open MPI, Intel MPI and UCX. It also keeps jobs apart,
// since Open MPI 5 puts only 16 bits of the job's name into a segment's.
type segmentDir struct {
	path string // empty if there is no usable /dev/shm, which Open MPI copes with by itself
}

// create makes the directory, once it has told announce the path.
func (d *segmentDir) create(announce func(path string)) {
	path := segmentDirPrefix + rand.Text() // not the job's secret name: anyone can list /dev/shm
	announce(path)
	if os.Mkdir(path, 0o700) == nil {
		d.path = path
	}
}

// variables point Intel MPI, and each of Open MPI's users of shared memory, at the directory.
// preload/segments.c lists the same components.
func (d *segmentDir) variables() []string {
	if d.path == "" {
		return nil
	}
	variables := []string{intelMPISegments + "=" + d.path, "GORUN_" + ucxSegments + "=" + d.path}
	for _, component := range []string{"btl_vader", "btl_sm", "osc_sm", "osc_rdma", "osc_ucx"} {
		variables = append(variables, "OMPI_MCA_"+component+"_backing_directory="+d.path)
	}
	return variables
}

// namesSegmentDir reports whether a variable comes from the segmentDir of some job.
func namesSegmentDir(variable string) bool {
	name, value, _ := strings.Cut(variable, "=")
	namesDir := strings.HasSuffix(name, "_backing_directory") || name == intelMPISegments ||
		strings.HasSuffix(name, ucxSegments)
	return namesDir && strings.HasPrefix(value, segmentDirPrefix)
}

func (d *segmentDir) remove() error { return os.RemoveAll(d.path) }

// removeMPICHSegments finds the job's segments by name, because MPICH cannot be told where to put them.
func removeMPICHSegments(job string, published []string) error {
	var errs []error
	paths, _ := filepath.Glob(hashedSegments(job)) // the pattern is valid
	for _, path := range append(paths, published...) {
		if err := os.Remove(path); !errors.Is(err, fs.ErrNotExist) {
			errs = append(errs, err)
		}
	}
	return errors.Join(errs...)
}

// hashedSegments is a glob for the segments of MPICH 5, which are named after a hash of the job's name.
func hashedSegments(job string) string {
	hash := fnv.New32a()
	hash.Write([]byte(job))
	return fmt.Sprintf("%s/mpich_???_%x_*", shmDir, hash.Sum32())
}

var startupSegment = lazy.Regexp(`^/dev/shm/mpich_shar_tmp[[:alnum:]]{6}$`)

// publishedSegment recognises a start-up segment of MPICH 4. A rank picks a random name, publishes
// it in hexadecimal, and keeps the file until all the others have arrived.
func publishedSegment(value string) (path string, ok bool) {
	decoded, _ := hex.DecodeString(value) // most values are something else
	path, _, _ = strings.Cut(string(decoded), "\x00")
	return path, startupSegment().MatchString(path)
}
