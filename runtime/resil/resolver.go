package resil

import (
	"context"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
)

// Resolver returns the addresses of a service's instances, in any order. An address means whatever
// the balancer's dial function makes of it. Any function of this shape will do, such as one that
// asks Consul or Eureka. After an error or an empty answer the balancer keeps the list it has.
type Resolver func(ctx context.Context) ([]string, error)

// StaticResolver always returns the given addresses.
func StaticResolver(addresses ...string) Resolver {
	addresses = slices.Clone(addresses)
	return func(context.Context) ([]string, error) { return slices.Clone(addresses), nil }
}

// DNSResolver looks up the A and AAAA records of the host in "host:port", and returns an "ip:port"
// for each. A nil dns means [net.DefaultResolver].
func DNSResolver(dns *net.Resolver, hostPort string) Resolver {
	return func(ctx context.Context) ([]string, error) {
		host, port, err := net.SplitHostPort(hostPort)
		if err != nil {
			return nil, fmt.Errorf("want host:port: %w", err)
		}
		ips, err := strictly(dns).LookupHost(ctx, host)
		if err != nil {
			return nil, err
		}
		for i, ip := range ips {
			ips[i] = net.JoinHostPort(ip, port)
		}
		return ips, nil
	}
}

// SRVResolver looks up the SRV records of a name such as "_http._tcp.orders.example.com", and
// returns a "target:port" for each of those with the lowest priority number. Weights are not used.
// A nil dns means [net.DefaultResolver].
func SRVResolver(dns *net.Resolver, name string) Resolver {
	return func(ctx context.Context) ([]string, error) {
		// The records come sorted by priority. An error beside some means that others were malformed.
		_, records, err := strictly(dns).LookupSRV(ctx, "", "", name)
		records = slices.DeleteFunc(records, func(r *net.SRV) bool { return r.Target == "." }) // "no such service"
		if len(records) == 0 {
			return nil, err
		}
		var addresses []string
		for _, r := range records {
			if r.Priority == records[0].Priority {
				addresses = append(addresses, net.JoinHostPort(strings.TrimSuffix(r.Target, "."), strconv.Itoa(int(r.Port))))
			}
		}
		return addresses, nil
	}
}

// strictly returns dns with StrictErrors set. Without it, a lookup whose A query fails for a moment
// returns only the AAAA records, and the balancer would drop every other instance.
func strictly(dns *net.Resolver) *net.Resolver {
	if dns == nil {
		dns = net.DefaultResolver
	}
	return &net.Resolver{PreferGo: dns.PreferGo, Dial: dns.Dial, StrictErrors: true}
}
