//go:build !amd64

package unwind

var olderCalls map[int]string
