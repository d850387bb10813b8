package task_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"log/slog"
	"os"
	"time"

	"github.com/pilfer/pilfer/runtime"
	"github.com/pilfer/pilfer/task"
)

func must[T any](v T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return v
}

func ExampleFuture_Cancel() {
	ctx, rt := context.Background(), must(runtime.New(runtime.Config{}))
	defer rt.Close()

	reminder := must(runtime.Submit(ctx, rt, func(context.Context) (string, error) {
		return "time is up", nil
	}, task.WithDelay(time.Hour)))
	fmt.Println(reminder.Cancel(), reminder.Outcome())
	// Output: true canceled
}

func ExampleWithTimeout() {
	ctx, rt := context.Background(), must(runtime.New(runtime.Config{}))
	defer rt.Close()

	f := must(runtime.Submit(ctx, rt, func(ctx context.Context) (int, error) {
		<-ctx.Done()
		return 0, ctx.Err()
	}, task.WithTimeout(time.Millisecond)))
	_, err := f.Wait(ctx)
	fmt.Printf("%v: %v\n", f.Outcome(), err)
	// Output: timed out: context deadline exceeded
}

func ExampleWithRetry() {
	ctx, rt := context.Background(), must(runtime.New(runtime.Config{}))
	defer rt.Close()

	errBusy, attempts := errors.New("busy"), 0
	f := must(runtime.Submit(ctx, rt, func(context.Context) (string, error) {
		if attempts++; attempts < 3 {
			return "", errBusy
		}
		return fmt.Sprint("sent on attempt ", attempts), nil
	}, task.WithRetry(task.Retry{
		Attempts: 5,
		Backoff:  time.Millisecond,
		Jitter:   0.5,
		If:       func(err error) bool { return errors.Is(err, errBusy) },
	})))
	fmt.Println(f.Wait(ctx))
	// Output: sent on attempt 3 <nil>
}

func ExampleWithPeriod() {
	rt := must(runtime.New(runtime.Config{}))
	defer rt.Close()

	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	beats := 0
	heart := must(runtime.Submit(ctx, rt, func(context.Context) (struct{}, error) {
		if beats++; beats == 3 {
			stop()
		}
		return struct{}{}, nil
	}, task.WithPeriod(time.Millisecond)))
	<-heart.Done()
	fmt.Println(beats, heart.Outcome())
	// Output: 3 canceled
}

func ExampleAfter() {
	ctx, rt := context.Background(), must(runtime.New(runtime.Config{}))
	defer rt.Close()

	name := must(runtime.Submit(ctx, rt, func(context.Context) (string, error) { return "apples", nil }))
	count := must(runtime.Submit(ctx, rt, func(context.Context) (int, error) { return 3, nil }))
	label := must(runtime.Submit(ctx, rt, func(ctx context.Context) (string, error) {
		what, _ := name.Wait(ctx) // both have completed, or this would not run
		n, _ := count.Wait(ctx)
		return fmt.Sprint(n, " ", what), nil
	}, task.After(name, count)))
	fmt.Println(label.Wait(ctx))
	// Output: 3 apples <nil>
}

func ExamplePanicError() {
	rt := must(runtime.New(runtime.Config{
		OnPanic: func(e *task.PanicError) { fmt.Println("reported:", e.Value) },
	}))
	defer rt.Close()

	err := rt.Run(context.Background(), func(*runtime.Worker) error { panic("out of paper") })
	fmt.Println(err)
	// Output:
	// reported: out of paper
	// pilfer: task panicked: out of paper
}

func ExampleLogEvents() {
	logger := slog.New(slog.NewTextHandler(os.Stdout, &slog.HandlerOptions{
		ReplaceAttr: func(_ []string, a slog.Attr) slog.Attr {
			if a.Key == slog.TimeKey || a.Key == "id" || a.Key == "age" {
				return slog.Attr{} // these differ from run to run
			}
			return a
		},
	}))
	rt := must(runtime.New(runtime.Config{Observer: task.LogEvents(logger)}))
	defer rt.Close()

	_ = rt.Run(context.Background(), func(*runtime.Worker) error { return errors.New("offline") },
		task.WithName("sync"), task.WithRetry(task.Retry{Attempts: 2}))
	// Output:
	// level=WARN msg="task retried" name=sync queue=default priority=normal attempt=1 error=offline
	// level=ERROR msg="task ended" name=sync queue=default priority=normal attempt=2 outcome=failed error=offline
}
