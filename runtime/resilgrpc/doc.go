// Package resilgrpc fits resil's policies to gRPC.
//
// For a generated wrapper around a gRPC client, [IsBusiness] and [ClassifyUnary] tell the policies
// which status codes are failures and when a server has pushed back. For a whole connection or
// server, the interceptors run each call through a pipeline.
package resilgrpc
