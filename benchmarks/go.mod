module github.com/resilgen/resilgen/benchmarks

go 1.26.0

require (
	github.com/resilgen/resilgen v0.1.0
	github.com/resilgen/resilgen/runtime/resilgrpc v0.1.0
	github.com/resilgen/resilgen/runtime/resilotel v0.1.0
	github.com/resilgen/resilgen/runtime/resilprom v0.1.0
	github.com/resilgen/resilgen/runtime/resilredis v0.1.0
)

require (
	github.com/bits-and-blooms/bitset v1.24.4 // indirect
	github.com/cespare/xxhash/v2 v2.3.0 // indirect
	github.com/failsafe-go/failsafe-go v0.9.8 // indirect
	github.com/go-redis/redis_rate/v10 v10.0.1 // indirect
	github.com/influxdata/tdigest v0.0.1 // indirect
	github.com/redis/go-redis/v9 v9.24.0 // indirect
	github.com/sony/gobreaker/v2 v2.4.0 // indirect
	go.uber.org/atomic v1.12.0 // indirect
	golang.org/x/sync v0.25.0 // indirect
	golang.org/x/sys v0.50.0 // indirect
	golang.org/x/time v0.16.0 // indirect
)

replace github.com/resilgen/resilgen => ..

replace github.com/resilgen/resilgen/runtime/resilprom => ../runtime/resilprom

replace github.com/resilgen/resilgen/runtime/resilotel => ../runtime/resilotel

replace github.com/resilgen/resilgen/runtime/resilgrpc => ../runtime/resilgrpc

replace github.com/resilgen/resilgen/runtime/resilredis => ../runtime/resilredis
