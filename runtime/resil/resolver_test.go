package resil_test

import (
	"context"
	"encoding/binary"
	"net"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"github.com/resilgen/resilgen/runtime/resil"
)

// Record types and response codes, from RFC 1035, 2782 and 3596.
const (
	dnsA, dnsAAAA, dnsSRV = 1, 28, 33

	dnsServerFailure, dnsNoSuchName = 2, 3
)

type dnsQuestion struct {
	name string
	kind uint16
}

type dnsAnswer struct {
	code    byte
	records [][]byte
}

func dnsIPs(ips ...string) (answer dnsAnswer) {
	for _, ip := range ips {
		answer.records = append(answer.records, netip.MustParseAddr(ip).AsSlice())
	}
	return answer
}

func dnsService(priority, port uint16, target string) []byte {
	record, _ := binary.Append(nil, binary.BigEndian, []uint16{priority, 1, port})
	for label := range strings.SplitSeq(target, ".") { // A name ends with an empty label.
		if record = append(append(record, byte(len(label))), label...); label == "" {
			break
		}
	}
	return record
}

// serveDNS starts a server on loopback, and returns a resolver that asks no other.
func serveDNS(t *testing.T, zone map[dnsQuestion]dnsAnswer) *net.Resolver {
	conn, err := net.ListenPacket("udp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close() })
	go func() {
		query := make([]byte, 1500)
		for {
			n, from, err := conn.ReadFrom(query)
			if err != nil {
				return
			}
			_, _ = conn.WriteTo(answerDNS(zone, query[:n]), from)
		}
	}()
	return &net.Resolver{PreferGo: true, Dial: func(ctx context.Context, _, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "udp", conn.LocalAddr().String())
	}}
}

func answerDNS(zone map[dnsQuestion]dnsAnswer, query []byte) []byte {
	const header = 12
	var q dnsQuestion
	at := header
	for ; query[at] != 0; at += int(query[at]) + 1 {
		q.name += string(query[at+1:][:query[at]]) + "."
	}
	q.kind = binary.BigEndian.Uint16(query[at+1:])
	answer := zone[q]
	reply := []byte{query[0], query[1], 0x85, 0x80 | answer.code, 0, 1, 0, byte(len(answer.records)), 0, 0, 0, 0}
	reply = append(reply, query[header:at+5]...)
	for _, record := range answer.records {
		// The name points back at the question's; then the type, class IN, a TTL and the length.
		reply, _ = binary.Append(reply, binary.BigEndian, []uint16{0xC000 | header, q.kind, 1, 0, 60, uint16(len(record))})
		reply = append(reply, record...)
	}
	return reply
}

func TestResolvers(t *testing.T) {
	dns := serveDNS(t, map[dnsQuestion]dnsAnswer{
		{"both.test.", dnsA}:    dnsIPs("127.0.0.2", "127.0.0.3"),
		{"both.test.", dnsAAAA}: dnsIPs("::1"),
		{"four.test.", dnsA}:    dnsIPs("127.0.0.4"),
		{"half.test.", dnsA}:    {code: dnsServerFailure},
		{"half.test.", dnsAAAA}: dnsIPs("::1"),
		{"gone.test.", dnsA}:    {code: dnsNoSuchName},
		{"gone.test.", dnsAAAA}: {code: dnsNoSuchName},
		{"gone.test.", dnsSRV}:  {code: dnsNoSuchName},
		{"_http._tcp.orders.test.", dnsSRV}: {records: [][]byte{
			dnsService(20, 80, "standby.test."), dnsService(10, 8080, "a.test."), dnsService(10, 8081, "b.test."),
		}},
		{"mixed.test.", dnsSRV}: {records: [][]byte{dnsService(10, 80, "<bad>.test."), dnsService(10, 80, "a.test.")}},
		{"none.test.", dnsSRV}:  {records: [][]byte{dnsService(0, 0, ".")}},
	})
	tests := []struct {
		name     string
		resolver resil.Resolver
		want     []string
		wantErr  string
	}{
		{"static", resil.StaticResolver("b", "a"), []string{"a", "b"}, ""},
		{"A and AAAA", resil.DNSResolver(dns, "both.test.:443"), []string{"127.0.0.2:443", "127.0.0.3:443", "[::1]:443"}, ""},
		{"A alone", resil.DNSResolver(dns, "four.test.:80"), []string{"127.0.0.4:80"}, ""},
		{"an IP address", resil.DNSResolver(dns, "[::1]:80"), []string{"[::1]:80"}, ""},
		{"half an answer", resil.DNSResolver(dns, "half.test.:80"), nil, "server misbehaving"},
		{"no such host", resil.DNSResolver(dns, "gone.test.:80"), nil, "no such host"},
		{"no port", resil.DNSResolver(dns, "both.test."), nil, "want host:port"},
		{"SRV", resil.SRVResolver(dns, "_http._tcp.orders.test."), []string{"a.test:8080", "b.test:8081"}, ""},
		{"SRV with a malformed record", resil.SRVResolver(dns, "mixed.test."), []string{"a.test:80"}, ""},
		{"SRV that denies the service", resil.SRVResolver(dns, "none.test."), nil, ""},
		{"no such service", resil.SRVResolver(dns, "gone.test."), nil, "no such host"},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			got, err := test.resolver(t.Context())
			slices.Sort(got)
			if !slices.Equal(got, test.want) || (err == nil) != (test.wantErr == "") || err != nil && !strings.Contains(err.Error(), test.wantErr) {
				t.Errorf("got %v, %v; want %v, %q", got, err, test.want, test.wantErr)
			}
		})
	}
}
