package apis

import (
	"bytes"
	"context"
	"sync"
	"sync/atomic"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/google/go-github/v93/github"
	"github.com/openai/openai-go/v3"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/types/known/emptypb"
)

// Hooks is part of a *github.RepositoriesService.
//
//resil:protect
type Hooks interface {
	PingHook(ctx context.Context, owner, repo string, id int64) (*github.Response, error)
}

// Office has writes that each make one call of an SDK.
//
//resil:protect
type Office struct {
	files *s3.Client
	code  *github.Client
	chat  *openai.ChatCompletionService
	conn  grpc.ClientConnInterface
}

// Shred deletes a file.
func (o *Office) Shred(ctx context.Context) error {
	_, err := o.files.DeleteObject(ctx, &s3.DeleteObjectInput{Bucket: aws.String("bucket"), Key: aws.String("key")})
	return err
}

// Nudge sends an event to a hook.
func (o *Office) Nudge(ctx context.Context) error {
	_, err := o.code.Repositories.PingHook(ctx, "owner", "repo", 1)
	return err
}

// Greet asks for a completion.
func (o *Office) Greet(ctx context.Context) error {
	messages := []openai.ChatCompletionMessageParamUnion{openai.UserMessage("hello")}
	_, err := o.chat.New(ctx, openai.ChatCompletionNewParams{Model: "model", Messages: messages})
	return err
}

// Ring makes a call as a generated gRPC client does.
func (o *Office) Ring(ctx context.Context, options ...grpc.CallOption) error {
	options = append([]grpc.CallOption{grpc.StaticMethod()}, options...)
	return o.conn.Invoke(ctx, "/Office/Ring", new(emptypb.Empty), new(emptypb.Empty), options...)
}

// Outbox uploads files with an SDK that reads each to its end before it connects.
//
//resil:protect
type Outbox struct {
	files openai.FileService
	lines bytes.Buffer
}

// SendLines uploads what the outbox holds.
func (o *Outbox) SendLines(ctx context.Context) error {
	_, err := o.files.New(ctx, openai.FileNewParams{File: &o.lines, Purpose: openai.FilePurposeBatch})
	return err
}

// SendFile uploads the caller's file.
func (o *Outbox) SendFile(ctx context.Context, file openai.FileNewParams) error {
	_, err := o.files.New(ctx, file)
	return err
}

// Relay posts values of type any with an SDK that takes a reader among them for the body.
//
//resil:protect
type Relay struct {
	client openai.Client
	kept   any
	index  sync.Map
	latest atomic.Value
}

type bodyKey struct{}

// PostKept posts the value of a field.
func (r *Relay) PostKept(ctx context.Context) error { return r.post(ctx, r.kept) }

// PostCarried posts the context's value.
func (r *Relay) PostCarried(ctx context.Context) error { return r.post(ctx, bodyIn(ctx)) }

// PostLatest posts an atomic's value.
func (r *Relay) PostLatest(ctx context.Context) error { return r.post(ctx, r.latest.Load()) }

// PostIndexed posts a map's value.
func (r *Relay) PostIndexed(ctx context.Context) error {
	body, _ := r.index.Load(bodyKey{})
	return r.post(ctx, body)
}

// PostUnlessText posts the value of a field that is no string.
func (r *Relay) PostUnlessText(ctx context.Context) error {
	var body any
	switch kept := r.kept.(type) {
	case string:
	default:
		body = kept
	}
	return r.post(ctx, body)
}

// PostText posts the context's value if it is a string.
func (r *Relay) PostText(ctx context.Context) error {
	text, _ := ctx.Value(bodyKey{}).(string)
	return r.post(ctx, []byte(text))
}

func (r *Relay) post(ctx context.Context, body any) error {
	return r.client.Post(ctx, "relay", body, nil)
}

func bodyIn(ctx context.Context) any { return ctx.Value(bodyKey{}) }
