package resilhttp

import (
	"bufio"
	"errors"
	"io"
	"net"
	"net/http"
)

// watchedWriter notes the status of an answer, and keeps the abilities of the writer inside it.
type watchedWriter struct {
	http.ResponseWriter
	status int // 0 until the answer has begun
}

func (w *watchedWriter) begin(status int) {
	if w.status == 0 {
		w.status = status
	}
}

func (w *watchedWriter) WriteHeader(status int) {
	w.ResponseWriter.WriteHeader(status)
	if status >= http.StatusOK || status == http.StatusSwitchingProtocols {
		w.begin(status)
	}
}

func (w *watchedWriter) Write(b []byte) (int, error) {
	w.begin(http.StatusOK)
	return w.ResponseWriter.Write(b)
}

// ReadFrom keeps the server's sendfile within reach of io.Copy.
func (w *watchedWriter) ReadFrom(r io.Reader) (int64, error) {
	n, err := io.Copy(w.ResponseWriter, r)
	if n > 0 {
		w.begin(http.StatusOK)
	}
	return n, err
}

func (w *watchedWriter) Flush() { _ = w.FlushError() }

func (w *watchedWriter) FlushError() error {
	err := http.NewResponseController(w.ResponseWriter).Flush()
	if !errors.Is(err, http.ErrNotSupported) {
		w.begin(http.StatusOK)
	}
	return err
}

func (w *watchedWriter) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	conn, buffers, err := http.NewResponseController(w.ResponseWriter).Hijack()
	if err == nil {
		w.begin(http.StatusSwitchingProtocols)
	}
	return conn, buffers, err
}

// CloseNotify is for frameworks that take it for granted in a writer.
func (w *watchedWriter) CloseNotify() <-chan bool {
	if notifier, ok := w.ResponseWriter.(interface{ CloseNotify() <-chan bool }); ok {
		return notifier.CloseNotify()
	}
	return nil
}

func (w *watchedWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }
