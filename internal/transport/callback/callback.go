// Package callback connects an agent to its coordinator where the scheduler carries no standard streams.
//
// They speak TLS. The agent recognizes the coordinator by a newly made public key, which it may get on its command
// line. Only then does it prove itself, with a secret that both have in their environments. So the command line, which
// anybody can read, holds nothing that lets anybody in.
package callback

import (
	"cmp"
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"crypto/tls"
	"crypto/x509"
	"encoding/hex"
	"errors"
	"io"
	"net"
	"strconv"
	"syscall"
	"time"
)

// timeout bounds the time in which the two ends must authenticate each other, and the wait in Finish.
const timeout = 20 * time.Second

// maxCallers bounds the callers that are authenticating at a time: a caller is cut off once this many more have called.
const maxCallers = 32

// A Listener waits for agents.
type Listener struct {
	// Port and Key are what Dial needs. Neither is secret.
	Port, Key string

	socket net.Listener
	config *tls.Config
	proof  [sha256.Size]byte
}

// Listen opens a port on a host's address, or on all addresses if host is empty.
func Listen(host, secret string) (*Listener, error) {
	socket, err := net.Listen("tcp", net.JoinHostPort(host, "0"))
	if err != nil {
		return nil, err
	}
	return ListenOn(socket, secret)
}

// ListenOn is Listen for a TCP socket that is open already. It closes the socket if it fails.
func ListenOn(socket net.Listener, secret string) (_ *Listener, err error) {
	defer func() {
		if err != nil {
			socket.Close()
		}
	}()
	if secret == "" {
		return nil, errors.New("without a secret, anybody could call")
	}
	public, private, err := ed25519.GenerateKey(nil)
	if err != nil {
		return nil, err
	}
	blank := &x509.Certificate{}
	certificate, err := x509.CreateCertificate(rand.Reader, blank, blank, public, private)
	if err != nil {
		return nil, err
	}
	address, _ := socket.Addr().(*net.TCPAddr)
	key := hex.EncodeToString(public)
	return &Listener{
		Port: strconv.Itoa(address.Port), Key: key, socket: socket, proof: proofOf(key, secret),
		config: &tls.Config{
			MinVersion:   tls.VersionTLS13,
			Certificates: []tls.Certificate{{Certificate: [][]byte{certificate}, PrivateKey: private}},
		},
	}, nil
}

func proofOf(key, secret string) [sha256.Size]byte { return sha256.Sum256([]byte(key + secret)) }

// Accept returns the first caller that knows the secret, or an error once ctx ends. It closes the port,
// and hangs up on all other callers.
func (l *Listener) Accept(ctx context.Context) (*tls.Conn, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer l.socket.Close()
	proven, failed := make(chan *tls.Conn), make(chan error, 1)
	go func() { failed <- l.Serve(ctx, 1, proven) }()
	select {
	case conn := <-proven:
		return conn, nil
	case err := <-failed:
		return nil, cmp.Or(ctx.Err(), err)
	}
}

// Serve delivers the callers that know the secret, of which so many are expected at most, until ctx ends. It then
// closes the port. Callers are heard side by side, so that a silent one, such as a port scanner, holds nobody up.
func (l *Listener) Serve(ctx context.Context, expected int, proven chan<- *tls.Conn) error {
	context.AfterFunc(ctx, func() { l.socket.Close() })
	var hangUps []context.CancelFunc
	for {
		caller, err := l.socket.Accept()
		if errors.Is(err, syscall.EMFILE) { // another caller may yet hang up
			time.Sleep(100 * time.Millisecond)
			continue
		} else if err != nil {
			return err
		}
		if len(hangUps) == maxCallers+expected-1 {
			hangUps[0]()
			hangUps = hangUps[1:]
		}
		call, hangUp := context.WithTimeout(ctx, timeout)
		hangUps = append(hangUps, hangUp)
		go l.hear(call, tls.Server(caller, l.config), proven)
	}
}

func (l *Listener) hear(ctx context.Context, caller *tls.Conn, proven chan<- *tls.Conn) {
	keep := context.AfterFunc(ctx, func() { caller.NetConn().Close() })
	var proof [sha256.Size]byte
	_, err := io.ReadFull(caller, proof[:])
	if err == nil && subtle.ConstantTimeCompare(proof[:], l.proof[:]) == 1 && keep() {
		select {
		case proven <- caller:
			return
		case <-ctx.Done():
		}
	}
	caller.NetConn().Close()
}

// Dial calls a Listener.
func Dial(host, port, key, secret string) (*tls.Conn, error) {
	config := &tls.Config{
		MinVersion:         tls.VersionTLS13,
		InsecureSkipVerify: true, // VerifyConnection checks the key, in place of a certificate authority
		VerifyConnection: func(state tls.ConnectionState) error {
			if public, _ := state.PeerCertificates[0].PublicKey.(ed25519.PublicKey); hex.EncodeToString(public) != key {
				return errors.New("something other than the coordinator answered")
			}
			return nil
		},
	}
	conn, err := tls.DialWithDialer(&net.Dialer{Timeout: timeout}, "tcp", net.JoinHostPort(host, port), config)
	if err != nil {
		return nil, err
	}
	proof := proofOf(key, secret)
	if _, err := conn.Write(proof[:]); err != nil {
		conn.Close()
		return nil, err
	}
	return conn, nil
}

// Finish waits until the other end has read everything and hung up. To exit with input unread would reset
// the connection, and lose what is still on its way.
func Finish(conn *tls.Conn) {
	if conn.CloseWrite() == nil && conn.SetReadDeadline(time.Now().Add(timeout)) == nil {
		_, _ = io.Copy(io.Discard, conn) // however it ends
	}
}
