package callback

import (
	"context"
	"io"
	"net"
	"strings"
	"testing"
	"time"
)

const host = "127.0.0.1"

func TestOnlyTheAgentGetsInAndThenThePortCloses(t *testing.T) {
	l, err := Listen(host, "secret")
	if err != nil {
		t.Fatal(err)
	}
	go func() {
		if conn, err := l.Accept(t.Context()); err == nil {
			_, _ = io.WriteString(conn, "welcome")
			conn.Close()
		}
	}()
	call := func(key, secret string) (string, error) {
		conn, err := Dial(host, l.Port, key, secret)
		if err != nil {
			return "", err
		}
		defer conn.Close()
		heard, err := io.ReadAll(conn)
		return string(heard), err
	}
	silent, err := net.Dial("tcp", net.JoinHostPort(host, l.Port))
	if err != nil {
		t.Fatal(err)
	}
	defer silent.Close()
	if heard, _ := call(l.Key, "another job's"); heard != "" {
		t.Errorf("a caller without the secret heard %q", heard)
	}
	if _, err := call("00", "secret"); err == nil || !strings.Contains(err.Error(), "other than the coordinator") {
		t.Errorf("with another key: %v", err)
	}
	if heard, err := call(l.Key, "secret"); heard != "welcome" {
		t.Errorf("the agent heard %q, %v", heard, err)
	}
	if l.socket.Close() == nil {
		t.Error("the port was still open")
	}
}

func TestGivingUpClosesThePort(t *testing.T) {
	l, err := Listen(host, "secret")
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := l.Accept(ctx); err == nil || l.socket.Close() == nil {
		t.Errorf("got %v, or the port was still open", err)
	}
}

func TestIdleCallersAreBoundedAndDoNotKeepTheAgentOut(t *testing.T) {
	l, err := Listen(host, "secret")
	if err != nil {
		t.Fatal(err)
	}
	accepted := make(chan error, 1)
	go func() {
		conn, err := l.Accept(t.Context())
		if err == nil {
			conn.Close()
		}
		accepted <- err
	}()
	var idle []net.Conn
	for range maxCallers + 1 {
		conn, err := net.Dial("tcp", net.JoinHostPort(host, l.Port))
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { conn.Close() })
		idle = append(idle, conn)
	}
	wantHungUp := func(conn net.Conn) {
		t.Helper()
		_ = conn.SetReadDeadline(time.Now().Add(timeout / 2))
		if _, err := io.ReadAll(conn); err != nil {
			t.Fatalf("an idle caller was kept: %v", err)
		}
	}
	wantHungUp(idle[0])
	agent, err := Dial(host, l.Port, l.Key, "secret")
	if err != nil {
		t.Fatal(err)
	}
	defer agent.Close()
	if err := <-accepted; err != nil {
		t.Fatal(err)
	}
	for _, conn := range idle {
		wantHungUp(conn)
	}
}

func TestNoPortOpensWithoutASecret(t *testing.T) {
	if _, err := Listen(host, ""); err == nil || !strings.Contains(err.Error(), "without a secret") {
		t.Errorf("got %v", err)
	}
}
