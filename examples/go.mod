module github.com/resilgen/resilgen/examples

go 1.26.0

require (
	github.com/resilgen/resilgen v0.1.0
	github.com/resilgen/resilgen/runtime/resilgrpc v0.1.0
	github.com/resilgen/resilgen/runtime/resilotel v0.1.0
	github.com/resilgen/resilgen/runtime/resilprom v0.1.0
	github.com/resilgen/resilgen/runtime/resilredis v0.1.0
)

replace github.com/resilgen/resilgen => ..

replace github.com/resilgen/resilgen/runtime/resilprom => ../runtime/resilprom

replace github.com/resilgen/resilgen/runtime/resilotel => ../runtime/resilotel

replace github.com/resilgen/resilgen/runtime/resilgrpc => ../runtime/resilgrpc

replace github.com/resilgen/resilgen/runtime/resilredis => ../runtime/resilredis
