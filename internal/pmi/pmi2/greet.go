package pmi2

import (
	"bufio"
	"cmp"
	"strconv"

	"gorun/internal/pmi/kvs"
)

// Greet reports whether a program that has connected to PMI_PORT begins by naming a PMI_ID for which identify has a
// client. The request must fit in the reader's buffer, and is left there for Serve.
func Greet(in *bufio.Reader, identify func(id int) *kvs.Client) (identified bool) {
	header, err := in.Peek(headerLength)
	if err != nil {
		return false
	}
	length, err := bodyLength(header)
	if err != nil {
		return false
	}
	message, err := in.Peek(headerLength + length)
	if err != nil {
		return false
	}
	fields := parse(string(message[headerLength:])).fields
	id, err := strconv.Atoi(cmp.Or(fields["pmirank"], fields["srcid"])) // MPICH's field, and Slurm's
	return err == nil && fields["cmd"] == "fullinit" && identify(id) != nil
}
