package stores

import (
	"context"
	"fmt"
	"net"
	"os"
	"time"
)

// Orders has writes of which the generator sees no body.
//
//resil:protect
type Orders interface {
	PlaceOrder(ctx context.Context) error
	PlaceBlindly() error
}

// Tally has writes that each make one request, by their own directives.
type Tally interface {
	//resil:retry preset=protect onlyIf=neverSent
	Add(ctx context.Context) error
	//resil:retry preset=protect onlyIf=neverSent
	AddBlindly() error
	//resil:retry preset=protect retryErrors=resil.NeverSent
	AddByList(ctx context.Context) error
	//resil:retry preset=protect retryErrors=resil.NeverSent
	AddBlindlyByList() error
}

// Journal writes a file, which no context shows, and then tells a server.
//
//resil:protect
type Journal struct {
	file   *os.File
	server string
}

// Append adds a line, and announces it.
func (j *Journal) Append(ctx context.Context, line string) error {
	if _, err := fmt.Fprintln(j.file, line); err != nil {
		return err
	}
	return j.announce(ctx, line)
}

// Announce only tells the server.
func (j *Journal) Announce(ctx context.Context, line string) error { return j.announce(ctx, line) }

func (j *Journal) announce(ctx context.Context, line string) error {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	var dialer net.Dialer
	conn, err := dialer.DialContext(ctx, "tcp", j.server)
	if err != nil {
		return fmt.Errorf("announcing: %w", err)
	}
	defer conn.Close()
	_, err = fmt.Fprintln(conn, line)
	return err
}
