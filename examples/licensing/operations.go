package main

import (
	"net"
	"net/http"
	"net/netip"
	"net/url"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/resilgen/resilgen/runtime/resil"
	"github.com/resilgen/resilgen/runtime/resilhttp"
	"github.com/resilgen/resilgen/runtime/resilprom"
)

// operations serves the status page, health and metrics.
func operations(reg *resil.Registry) http.Handler {
	metrics := prometheus.NewRegistry()
	metrics.MustRegister(resilprom.NewCollector(reg))

	mux := http.NewServeMux()
	mux.Handle("/actuator/", resilhttp.Handler(reg, resilhttp.WithAuthorizer(fromThisMachine)))
	mux.Handle("/metrics", promhttp.HandlerFor(metrics, promhttp.HandlerOpts{}))
	mux.Handle("/{$}", http.RedirectHandler("/actuator/", http.StatusFound))
	return mux
}

// fromThisMachine is enough for a demo; a real service checks credentials. It looks at the Host too,
// because another site can make its own name resolve to a loopback address.
func fromThisMachine(r *http.Request) bool {
	peer, err := netip.ParseAddrPort(r.RemoteAddr)
	host := (&url.URL{Host: r.Host}).Hostname()
	return err == nil && peer.Addr().IsLoopback() && (host == "localhost" || net.ParseIP(host).IsLoopback())
}

// onLoopback turns ":8080", which would mean every interface, into "127.0.0.1:8080".
func onLoopback(address string) string {
	if host, port, err := net.SplitHostPort(address); err == nil && host == "" {
		return net.JoinHostPort("127.0.0.1", port)
	}
	return address
}
