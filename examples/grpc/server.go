package main

import (
	"context"
	"net"
	"sync"
	"sync/atomic"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/resilgen/resilgen/examples/grpc/inventorypb"
)

const onlyItem = "teapot"

// warehouse is a server with one item, which can be told to fail.
type warehouse struct {
	inventorypb.UnimplementedInventoryServer
	// failures is how many of the next unary calls fail.
	failures atomic.Int32

	mu      sync.Mutex
	levels  []int32       // every count that the stock has had
	changed chan struct{} // closed and replaced at each change
}

// serve starts a warehouse with count items on a loopback port.
func serve(count int32) (w *warehouse, address string, stop func(), err error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, "", nil, err
	}
	w = &warehouse{levels: []int32{count}, changed: make(chan struct{})}
	server := grpc.NewServer()
	inventorypb.RegisterInventoryServer(server, w)
	go func() { _ = server.Serve(listener) }() // It ends when the server is stopped.
	return w, listener.Addr().String(), server.Stop, nil
}

func (w *warehouse) admit(ctx context.Context, item *inventorypb.Item) error {
	if w.failures.Add(-1) >= 0 {
		if err := grpc.SetTrailer(ctx, metadata.Pairs("grpc-retry-pushback-ms", "80")); err != nil {
			return err
		}
		return status.Error(codes.Unavailable, "restarting")
	}
	return find(item)
}

func find(item *inventorypb.Item) error {
	if item.GetSku() != onlyItem {
		return status.Error(codes.NotFound, "no such item")
	}
	return nil
}

func (w *warehouse) history() ([]int32, <-chan struct{}) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.levels, w.changed
}

func (w *warehouse) GetStock(ctx context.Context, item *inventorypb.Item) (*inventorypb.Stock, error) {
	if err := w.admit(ctx, item); err != nil {
		return nil, err
	}
	levels, _ := w.history()
	return &inventorypb.Stock{Count: levels[len(levels)-1]}, nil
}

func (w *warehouse) Reserve(ctx context.Context, item *inventorypb.Item) (*inventorypb.Stock, error) {
	if err := w.admit(ctx, item); err != nil {
		return nil, err
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	left := w.levels[len(w.levels)-1] - 1
	if left < 0 {
		return nil, status.Error(codes.FailedPrecondition, "sold out")
	}
	w.levels = append(w.levels, left)
	close(w.changed)
	w.changed = make(chan struct{})
	return &inventorypb.Stock{Count: left}, nil
}

func (w *warehouse) WatchStock(item *inventorypb.Item, stream grpc.ServerStreamingServer[inventorypb.Stock]) error {
	if err := find(item); err != nil {
		return err
	}
	levels, changed := w.history()
	for next := len(levels) - 1; ; levels, changed = w.history() {
		for ; next < len(levels); next++ {
			if err := stream.Send(&inventorypb.Stock{Count: levels[next]}); err != nil || levels[next] == 0 {
				return err
			}
		}
		select {
		case <-changed:
		case <-stream.Context().Done():
			return stream.Context().Err()
		}
	}
}
