package isolate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing/fstest"
	"time"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/api"
	"github.com/remit/remit/internal/diag"
	"github.com/remit/remit/internal/policytest"
	"github.com/remit/remit/internal/report"
	"github.com/remit/remit/internal/signedpair"
)

const (
	buildTime = 30 * time.Minute
	// MinMemoryMiB is what a child needs to start.
	MinMemoryMiB          = 256
	defaultBuildMemoryMiB = 1024

	// The most that is kept of a failed build.
	maxProblems     = 100
	maxProblemBytes = 2000
)

// ErrNoChild marks a build that never began, because this program could not be started again.
var ErrNoChild = errors.New("no child process could be started")

// BuildRequest is a policy to lint, test and compile.
type BuildRequest struct {
	Files      map[string][]byte
	TestBudget time.Duration
}

// Built is the outcome of a build that ran to its end. It has a Pair, or else a Failure.
type Built struct {
	Pair     *signedpair.Pair
	Failure  string
	Problems []diag.Problem
}

// BuildReply is [Built] on its way from the child. The bundles travel as archives,
// signed with a key that exists for that alone: the child never sees the server's.
type BuildReply struct {
	Archives  api.Archives
	PublicKey []byte
	Failure   string
	Problems  []diag.Problem
}

// Build builds a policy in a child of its own. A memory limit of zero is the default.
func Build(ctx context.Context, request BuildRequest, memoryMiB int) (Built, error) {
	containerLimit, _ := os.ReadFile("/sys/fs/cgroup/memory.max") // Outside a container there is none.
	c, err := startChild(limits{
		Time: buildTime, Memory: int64(cmp.Or(memoryMiB, defaultMemoryMiB(string(containerLimit)))) << 20, Stopped: errors.New("the build was stopped"),
		TimeHint: "look for tests that run until --test-budget ends them", MemoryHint: "look for a rule or a test that makes large values, or raise --build-memory-mib",
	}, "")
	if err != nil {
		return Built{}, fmt.Errorf("%w: %w", ErrNoChild, err)
	}
	defer c.stop()
	if err := c.greet(ctx); err != nil {
		return Built{}, cmp.Or(ctx.Err(), fmt.Errorf("%w: %w", ErrNoChild, err))
	}
	var reply BuildReply
	if err := c.call(ctx, "Build", request, &reply); err != nil || reply.Failure != "" {
		return Built{Failure: reply.Failure, Problems: reply.Problems}, err
	}
	trust, err := bundles.ParseTrust(reply.PublicKey)
	if err != nil {
		return Built{}, err
	}
	pair, err := signedpair.Open(reply.Archives, trust, "")
	return Built{Pair: &pair}, err
}

// defaultMemoryMiB leaves the server half of a small container, because the
// kernel would end the whole container if the child filled it.
func defaultMemoryMiB(containerLimit string) int {
	limit, err := strconv.ParseInt(strings.TrimSpace(containerLimit), 10, 64)
	if err != nil {
		return defaultBuildMemoryMiB
	}
	return int(max(MinMemoryMiB, min(limit>>20/2, defaultBuildMemoryMiB)))
}

// BuildHere is [Build] in this process, with no limit on its memory.
func BuildHere(ctx context.Context, request BuildRequest) Built {
	files := fstest.MapFS{}
	for name, content := range request.Files {
		files[name] = &fstest.MapFile{Data: content, Mode: 0o444}
	}
	outcome := policytest.Run(ctx, files, policytest.Options{Budget: request.TestBudget})
	if err := outcome.Err(); err != nil {
		return Built{Failure: err.Error(), Problems: problemsOf(outcome)}
	}
	return Built{Pair: new(signedpair.Of(outcome.Policy))}
}

// Build is the child's side of [Build].
func (*Worker) Build(request BuildRequest, reply *BuildReply) error {
	built := BuildHere(context.Background(), request)
	if reply.Failure, reply.Problems = built.Failure, built.Problems; built.Pair == nil {
		return nil
	}
	private, public, err := bundles.GenerateKey()
	if err != nil {
		return err
	}
	key, err := bundles.ParseSigningKey(private)
	if err != nil {
		return err
	}
	reply.PublicKey = public
	if reply.Archives, err = built.Pair.Sign(key, bundles.Release{}); err != nil {
		reply.Failure = err.Error() // A bundle is over its limits.
	}
	return nil
}

func problemsOf(outcome policytest.Outcome) []diag.Problem {
	var problems []diag.Problem
	for _, p := range outcome.Report.Problems {
		if p.Level == diag.Error {
			problems = append(problems, p)
		}
	}
	for _, test := range outcome.Tests {
		if !test.Bad() {
			continue
		}
		said := []string{test.Name + " failed"}
		for _, reason := range test.Reasons {
			said = append(said, reason.Error())
		}
		problems = append(problems, diag.Problem{Position: test.Position, Check: "test", Level: diag.Error, Message: strings.Join(said, "; ")})
	}
	problems = problems[:min(len(problems), maxProblems)]
	for i := range problems {
		problems[i].Message = report.Clip(problems[i].Message, maxProblemBytes)
	}
	return problems
}
