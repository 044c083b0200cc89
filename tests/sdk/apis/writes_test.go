package apis

import (
	"context"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/resilgen/resilgen/runtime/resil"
	"github.com/resilgen/resilgen/tests/internal/treatment"
)

func TestAnSDKsWriteIsRepeatedOnlyIfNoRequestWentOut(t *testing.T) {
	for name, write := range map[string]func(context.Context, *server) error{
		"AWS": func(ctx context.Context, s *server) error {
			return treatment.Err(newS3(s, 1).DeleteObject(ctx, &s3.DeleteObjectInput{Bucket: object.Bucket, Key: object.Key}))
		},
		"GitHub": func(ctx context.Context, s *server) error {
			return treatment.Err(newGitHub(s).Repositories.PingHook(ctx, "owner", "repo", 1))
		},
		"OpenAI": func(ctx context.Context, s *server) error {
			return treatment.Err(newChat(s, direct, 0).New(ctx, prompt))
		},
	} {
		up, down := replying(t, 200, "{}", "Content-Type", "application/json"), stopped(t)
		for want, servers := range map[int][]*server{3: {down}, 1: {up, down}} {
			p := must(registry().Pipeline("write", resil.UseRetry("onlyIf=noOtherWork", "waitDuration=0"), resil.UseTimeout("timeoutDuration=1m")))
			attempts := 0
			_, err := resil.Do(t.Context(), p, func(ctx context.Context) (_ int, err error) {
				attempts++
				for _, s := range servers {
					err = write(ctx, s)
				}
				return 0, err
			})
			if attempts != want || err == nil || resil.NeverSent(err) != (want > 1) {
				t.Errorf("%s with %d requests: %d attempts and %v, of which NeverSent says %v", name, len(servers), attempts, err, resil.NeverSent(err))
			}
		}
	}
}
