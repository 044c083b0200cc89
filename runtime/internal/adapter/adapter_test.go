package adapter_test

import (
	"context"
	"fmt"
	"go/build"
	"os/exec"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/resilgen/resilgen/runtime/internal/adapter"
	"github.com/resilgen/resilgen/runtime/internal/adapter/share"
	"github.com/resilgen/resilgen/runtime/internal/callopt"
)

const runtime = "github.com/resilgen/resilgen/runtime/"

// Released adapters are written against what follows. If it stops compiling, read the package's comment.
var (
	_ func() callopt.Option                      = adapter.Once
	_ func(adapter.Repeater) callopt.Option      = adapter.RepeatIf
	_ func(error) adapter.Reading                = adapter.Read
	_ func(error, adapter.Reading) error         = adapter.With
	_ func(error, error) bool                    = adapter.Is
	_ func(error, func(error) bool) error        = adapter.Find
	_ func([]string) time.Duration               = adapter.Pushback
	_ func(context.Context, time.Duration) error = share.Sleep
	_ func() time.Duration                       = share.NewClock().Now

	_ func(func(context.Context, *int, func(context.Context) (struct{}, error), ...callopt.Option) (struct{}, error), *int) bool = adapter.RunsInPlace

	_ = adapter.Reading{Class: adapter.Answer, Wait: time.Second, Unsent: true}
	_ = share.Instance{Name: "", Scope: "", Key: "", PerKey: true, Health: func(error) {}}
	_ = share.Rate{Limit: 1, Period: time.Second, LocalShare: 0.5}
	_ = share.Move{To: share.Open, Wait: time.Second, ByHand: true}
)

// An interface that an adapter implements cannot even grow.
func TestWhatAdaptersImplementIsAsReleased(t *testing.T) {
	var got strings.Builder
	for _, contract := range []reflect.Type{
		reflect.TypeFor[adapter.Repeater](), reflect.TypeFor[share.Store](), reflect.TypeFor[share.Limiter](), reflect.TypeFor[share.Breaker](),
	} {
		for method := range contract.Methods() {
			fmt.Fprintf(&got, "%s.%s %v\n", contract.Name(), method.Name, method.Type)
		}
	}
	for state := share.State(0); state <= share.MetricsOnly; state++ {
		fmt.Fprintln(&got, state)
	}
	const want = `Repeater.MayRepeat func() bool
Store.Breaker func(share.Instance, func()) share.Breaker
Store.Limiter func(share.Instance, share.Rate) share.Limiter
Limiter.Acquire func(context.Context, int64, time.Duration, share.Sleeper) (time.Duration, bool, error)
Limiter.Close func()
Limiter.Configure func(share.Rate)
Limiter.Idle func() bool
Limiter.Status func() (limiter.Status, int)
Breaker.Close func()
Breaker.News func() (breaker.Move, bool)
Breaker.Tell func(breaker.Move)
CLOSED
OPEN
HALF_OPEN
DISABLED
FORCED_OPEN
METRICS_ONLY
`
	if got.String() != want {
		t.Errorf("the contract has changed; read the package's comment. It is:\n%s", &got)
	}
}

func TestAdaptersImportNoOtherInternalPackage(t *testing.T) {
	files, err := filepath.Glob("../../*/go.mod")
	if err != nil || len(files) == 0 {
		t.Skip("the adapters are not part of this copy of the module")
	}
	for _, file := range files {
		pkg, err := build.ImportDir(filepath.Dir(file), 0)
		if err != nil {
			t.Fatal(err)
		}
		for _, path := range pkg.Imports {
			if strings.Contains(path, "/internal/") && !strings.HasPrefix(path, runtime+"internal/adapter") && !strings.HasPrefix(path, runtime+pkg.Name+"/") {
				t.Errorf("%s imports %s", pkg.Name, path)
			}
		}
	}
}

func TestARetiredPackageSaysWhatToUpgrade(t *testing.T) {
	for retired, importer := range map[string]string{"share": "resilredis", "metrics": "resilprom or resilotel"} {
		out, err := exec.CommandContext(t.Context(), "go", "build", runtime+"internal/"+retired).CombinedOutput()
		if err == nil || !strings.Contains(string(out), importer+" is older than resilgen: go get") {
			t.Errorf("%s: %v\n%s", retired, err, out)
		}
	}
}
