package pmixbind

// #include "clients.h"
import "C"

// A Peer says whose the other end of a connection is.
type Peer int

// The peers. A process in a user namespace counts as the user that it is mapped to.
const (
	UnknownPeer Peer = C.BIND_UNKNOWN_PEER // the kernel does not tell
	OwnUser     Peer = C.BIND_OWN_USER
	OtherUser   Peer = C.BIND_OTHER_USER // or nobody, if that end is closed or has not been accepted yet
)

// PeerOf asks the kernel about the descriptor of a TCP connection over IPv4's loopback, as a [Server] does for each of
// its clients. It is for a launcher that listens for other protocols too.
func PeerOf(connection uintptr) Peer { return Peer(C.bind_peer_of(C.int(connection))) }
