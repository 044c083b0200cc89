// Package other has an implementation that no wrapper's generator reads.
package other

import (
	"context"
	"net"
	"os"
)

// Shop writes a line, and then tells a server.
type Shop struct {
	File   *os.File
	Server string
}

func (s *Shop) Place(ctx context.Context) error {
	if _, err := s.File.WriteString("a"); err != nil {
		return err
	}
	_, err := new(net.Dialer).DialContext(ctx, "tcp", s.Server)
	return err
}
