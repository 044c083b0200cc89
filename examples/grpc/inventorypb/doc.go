// Package inventorypb is what protoc makes of inventory.proto. After changing that, run here:
//
//	protoc --go_out=paths=source_relative:. --go-grpc_out=paths=source_relative:. inventory.proto
package inventorypb
