// Remit lints, signs, serves and enforces policy for GitOps.
//
// This package holds flags, wiring, printing and exit codes, and no logic. Each
// command has a file that calls [register]. A command writes to its cobra
// streams and returns an error: [errRefused] or [refused] for exit code 1, any
// other for exit code 2.
package main

import (
	"context"
	"io"
	"os"
	"os/signal"
	"syscall"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// The first signal asks for a clean stop. A second one ends the process at once.
	context.AfterFunc(ctx, stop)

	root := newRootCommand()
	root.SetIn(interruptibleReader{ctx, os.Stdin})
	os.Exit(execute(ctx, root))
}

// interruptibleReader lets a signal end a command that waits for standard input.
type interruptibleReader struct {
	ctx    context.Context
	source io.Reader
}

func (r interruptibleReader) Read(p []byte) (int, error) {
	var (
		n   int
		err error
	)
	// An abandoned read must not write to p after Read has returned.
	buffer := make([]byte, min(len(p), 1<<16))
	done := make(chan struct{})
	go func() {
		defer close(done)
		n, err = r.source.Read(buffer)
	}()
	select {
	case <-done:
		return copy(p, buffer[:n]), err
	case <-r.ctx.Done():
		return 0, r.ctx.Err()
	}
}
