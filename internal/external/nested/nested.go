// Package nested recognizes the commands that start ranks themselves, and that must be left free to place them. The
// rule is in C, since the Slurm plugin and the preloaded library need it too.
package nested

/*
#cgo CFLAGS: -D_GNU_SOURCE
#include <stdlib.h>
#include "nested.h"
*/
import "C"
import "unsafe"

// IsLauncher reports whether a command runs a launcher or one of its daemons.
func IsLauncher(command []string) bool {
	words := make([]*C.char, len(command))
	for i, word := range command {
		words[i] = C.CString(word)
		defer C.free(unsafe.Pointer(words[i]))
	}
	return len(words) > 0 && bool(C.is_launcher(C.int(len(words)), &words[0]))
}
