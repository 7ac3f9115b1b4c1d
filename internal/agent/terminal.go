package agent

import (
	"errors"
	"os"

	"github.com/creack/pty"
	"golang.org/x/sys/unix"

	"gorun/internal/protocol"
)

// openTerminal is like os.Pipe, but opens a pseudo-terminal that passes every byte on unchanged.
func openTerminal(size protocol.Terminal) (ourEnd, rankEnd *os.File, err error) {
	if ourEnd, rankEnd, err = pty.Open(); err != nil {
		return nil, nil, err
	}
	master := int(ourEnd.Fd())
	modes, err := unix.IoctlGetTermios(master, unix.TCGETS)
	if err == nil {
		modes.Oflag &^= unix.OPOST
		err = errors.Join(
			unix.IoctlSetTermios(master, unix.TCSETS, modes),
			pty.Setsize(ourEnd, &pty.Winsize{Rows: size.Rows, Cols: size.Columns}),
			// This comes last, because package pty makes the file blocking, which would defeat read deadlines.
			unix.SetNonblock(master, true))
	}
	if err != nil {
		return nil, nil, errors.Join(err, ourEnd.Close(), rankEnd.Close())
	}
	return ourEnd, rankEnd, nil
}
