package main

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"runtime/pprof"
	"slices"
	"syscall"
	"time"
)

// measureArgument makes this program run another and report what it used. A
// child's peak memory starts at its parent's, so the parent must be a fresh process.
const measureArgument = "measure-child"

// anyExit stands for whichever exit code a program gives.
const anyExit = -2

// usage is what one run of a program took.
type usage struct {
	Wall, CPU time.Duration
	PeakBytes int64
	Exit      int
	stdout    []byte
}

func (u usage) figure() figure { return figure{u.Wall, fmt.Sprintf("%d MiB", u.PeakBytes>>20)} }

func measureChild(args []string) int {
	report, child := args[0], exec.Command(args[1], args[2:]...)
	child.Stdout, child.Stderr = os.Stdout, os.Stderr
	start := time.Now()
	err := child.Run()
	if _, exited := errors.AsType[*exec.ExitError](err); err == nil || exited {
		used := usage{Wall: time.Since(start), PeakBytes: child.ProcessState.SysUsage().(*syscall.Rusage).Maxrss, Exit: child.ProcessState.ExitCode()}
		used.CPU = child.ProcessState.UserTime() + child.ProcessState.SystemTime()
		if runtime.GOOS == "linux" {
			used.PeakBytes <<= 10
		}
		text, _ := json.Marshal(used) // Numbers always encode.
		err = os.WriteFile(report, text, 0o600)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	return 0
}

// measure runs a program three times, each with an empty cache folder, and returns the run of
// median time. Each must end with the given exit code.
func (b *bench) measure(ctx context.Context, exit int, command ...string) (usage, error) {
	return medianRun(3, func(used *usage) error {
		home, err := os.MkdirTemp(b.dir, "home")
		if err != nil {
			return err
		}
		return b.measureOnce(ctx, used, exit, home, command)
	})
}

// measureWarm is measure for five runs that share a cache folder, which a run before them has filled.
func (b *bench) measureWarm(ctx context.Context, exit int, command ...string) (usage, error) {
	home, err := os.MkdirTemp(b.dir, "home")
	if err != nil {
		return usage{}, err
	}
	run := func(used *usage) error { return b.measureOnce(ctx, used, exit, home, command) }
	if err := run(&usage{}); err != nil {
		return usage{}, err
	}
	return medianRun(5, run)
}

func medianRun(count int, run func(*usage) error) (usage, error) {
	runs := make([]usage, count)
	for i := range runs {
		if err := run(&runs[i]); err != nil {
			return usage{}, err
		}
	}
	slices.SortFunc(runs, func(a, b usage) int { return cmp.Compare(a.Wall, b.Wall) })
	return runs[count/2], nil
}

// measureOnce runs a program whose home folder, and so its cache folder, is home.
func (b *bench) measureOnce(ctx context.Context, used *usage, exit int, home string, command []string) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	var stderr bytes.Buffer
	report := b.path("usage.json")
	parent := exec.CommandContext(ctx, self, append([]string{measureArgument, report}, command...)...)
	parent.Stderr, parent.Env = &stderr, append(os.Environ(), "HOME="+home, "XDG_CACHE_HOME="+home)
	if used.stdout, err = parent.Output(); err != nil {
		return fmt.Errorf("%s: %w: %.500s", command[0], err, stderr.String())
	}
	text, err := os.ReadFile(report)
	if err == nil {
		err = json.Unmarshal(text, used)
	}
	if err == nil && used.Exit != exit && exit != anyExit {
		err = fmt.Errorf("%s: exit code %d, want %d: %.500s%.500s", command[0], used.Exit, exit, stderr.String(), used.stdout)
	}
	return err
}

func withProfile(path string, work func() error) error {
	if path == "" {
		return work()
	}
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	defer file.Close()
	if err := pprof.StartCPUProfile(file); err != nil {
		return err
	}
	defer pprof.StopCPUProfile()
	return work()
}
