package libraries_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/containerd/errdefs"
	consul "github.com/hashicorp/consul/api"
	vault "github.com/hashicorp/vault/api"
	docker "github.com/moby/moby/client"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"

	"github.com/resilgen/resilgen/tests/internal/treatment"
)

func TestErrorsOfDocker(t *testing.T) {
	remove := func(host string) error {
		client := must(docker.New(docker.WithHost(host), docker.WithAPIVersion(docker.MaxAPIVersion)))
		defer client.Close()
		return treatment.Err(client.NetworkRemove(t.Context(), "a", docker.NetworkRemoveOptions{}))
	}
	const body = `{"message": "no"}`
	expectReplies(t, func(url string) error { return remove(strings.Replace(url, "http", "tcp", 1)) }, map[string]reply{
		"not found":       {404, `{"message": "network a not found"}`, "", want{Class: answer, Cause: "not found"}},
		"bad request":     {400, body, "", want{Class: answer, Cause: "errdefs InvalidArgument"}},
		"unauthorized":    {401, body, "", want{Class: answer, Cause: "errdefs Unauthorized"}},
		"forbidden":       {403, body, "", want{Class: answer, Cause: "errdefs PermissionDenied"}},
		"conflict":        {409, body, "", want{Class: answer, Cause: "errdefs Conflict"}},
		"precondition":    {412, body, "", want{Class: answer, Cause: "errdefs FailedPrecondition"}},
		"throttled":       {429, body, "", want{Class: failure, Cause: "errdefs ResourceExhausted"}},
		"daemon's fault":  {500, `{"message": "No such image: a"}`, "", want{Class: failure, Cause: "errdefs Internal"}},
		"not implemented": {501, body, "", want{Class: invalid, Cause: "errdefs NotImplemented"}},
	})
	treatment.Expect(t, "no socket", remove("unix://"+filepath.Join(t.TempDir(), "none")), want{Class: failure, Cause: "no such file or directory", NeverSent: true})
}

func TestErrorsOfContainerd(t *testing.T) {
	for err, want := range map[error]want{
		errdefs.ErrNotFound: {Class: answer, Cause: "not found"},
		errdefs.ErrNotFound.WithMessage("no such image"):    {Class: answer, Cause: "not found"},
		fmt.Errorf("image a: %w", errdefs.ErrAlreadyExists): {Class: answer, Cause: "errdefs AlreadyExists"},
		errdefs.ErrResourceExhausted:                        {Class: failure, Cause: "errdefs ResourceExhausted"},
		errdefs.ErrUnavailable.WithMessage("shutting down"): {Class: failure, Cause: "errdefs Unavailable"},
	} {
		treatment.Expect(t, err.Error(), err, want)
	}
}

func TestErrorsOfConsul(t *testing.T) {
	expectReplies(t, func(url string) error {
		client := must(consul.NewClient(&consul.Config{Address: url, Token: "dummy", HttpClient: direct()}))
		_, _, err := client.Agent().Service("a", nil)
		return err
	}, map[string]reply{
		"not found": {404, "unknown service ID: a", "", want{Class: answer, Cause: "status 404"}},
		"throttled": {429, "rate limit exceeded", "", want{Class: failure, Cause: "status 429"}},
		"no leader": {500, "No cluster leader", "", want{Class: failure, Cause: "status 500"}},
	})
}

func TestErrorsOfVault(t *testing.T) {
	t.Setenv(vault.EnvVaultAgentAddr, "") // It would win over the address.
	const body = `{"errors": ["no"]}`
	expectReplies(t, func(url string) error {
		client := must(vault.NewClient(&vault.Config{Address: url, HttpClient: direct()}))
		client.SetToken("dummy")
		return treatment.Err(client.KVv2("kv").Get(t.Context(), "a"))
	}, map[string]reply{
		"not found": {404, `{"errors": []}`, "", want{Class: answer, Cause: "not found"}},
		"denied":    {403, body, "", want{Class: answer, Cause: "status 403"}},
		"throttled": {429, body, "", want{Class: failure, Cause: "status 429"}},
		"sealed":    {503, body, "", want{Class: failure, Cause: "status 503"}},
	})
}

func TestErrorsOfEtcd(t *testing.T) {
	for sent, want := range map[error]want{
		rpctypes.ErrGRPCLeaseNotFound:          {Class: answer, Cause: "grpc NotFound"},
		rpctypes.ErrGRPCCompacted:              {Class: answer, Cause: "grpc OutOfRange"},
		rpctypes.ErrGRPCRequestTooManyRequests: {Class: failure, Cause: "grpc ResourceExhausted"},
		rpctypes.ErrGRPCNoLeader:               {Class: failure, Cause: "grpc Unavailable"},
	} {
		treatment.Expect(t, sent.Error(), rpctypes.Error(sent), want) // The client passes each error through this.
	}
}
