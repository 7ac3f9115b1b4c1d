package mpirun

import (
	"slices"
	"strings"
)

// outputWords start a value of Open MPI's --output, even one that gorun refuses.
var outputWords = strings.Fields("tag tag-detailed tag-fullname rank timestamp merge merge-stderr-to-stdout xml " +
	"dir= directory= file=")

// setOutputs reads --output, which takes keywords under Open MPI and the name of a file under srun.
func (f *flags) setOutputs(values ...string) error {
	word := strings.ToLower(values[0])
	if end := strings.IndexAny(word, ",:="); end >= 0 {
		word = strings.TrimRight(word[:end+1], ",:")
	}
	if slices.Contains(outputWords, word) {
		return eachItem(f.setOutput)(values...)
	}
	return f.Set("stdout-file", values...)
}
