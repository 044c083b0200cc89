module github.com/resilgen/resilgen/examples

go 1.26.0

require (
	github.com/resilgen/resilgen v0.1.0
	github.com/resilgen/resilgen/runtime/resilgrpc v0.1.0
	github.com/resilgen/resilgen/runtime/resilotel v0.1.0
	github.com/resilgen/resilgen/runtime/resilprom v0.1.0
	github.com/resilgen/resilgen/runtime/resilredis v0.1.0
)

require (
	github.com/cespare/xxhash/v2 v2.3.0 // indirect
	github.com/dustin/go-humanize v1.1.0 // indirect
	github.com/google/uuid v1.6.0 // indirect
	github.com/mattn/go-isatty v0.0.24 // indirect
	github.com/ncruces/go-strftime v1.1.0 // indirect
	github.com/prometheus/client_golang v1.25.0 // indirect
	github.com/redis/go-redis/v9 v9.24.0 // indirect
	github.com/remyoudompheng/bigfft v0.0.0-20230129092748-24d4a6f8daec // indirect
	go.uber.org/atomic v1.12.0 // indirect
	golang.org/x/net v0.60.0 // indirect
	golang.org/x/sys v0.50.0 // indirect
	golang.org/x/text v0.42.0 // indirect
	google.golang.org/genproto/googleapis/rpc v0.0.0-20260817212433-ac3dfec99bb1 // indirect
	google.golang.org/grpc v1.85.0 // indirect
	google.golang.org/protobuf v1.36.12 // indirect
	modernc.org/libc v1.80.1 // indirect
	modernc.org/mathutil v1.7.1 // indirect
	modernc.org/memory v1.12.1 // indirect
	modernc.org/sqlite v1.63.0 // indirect
)

replace github.com/resilgen/resilgen => ..

replace github.com/resilgen/resilgen/runtime/resilprom => ../runtime/resilprom

replace github.com/resilgen/resilgen/runtime/resilotel => ../runtime/resilotel

replace github.com/resilgen/resilgen/runtime/resilgrpc => ../runtime/resilgrpc

replace github.com/resilgen/resilgen/runtime/resilredis => ../runtime/resilredis
