package main

import (
	"errors"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/remit/remit/test/rendertest"
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"remit": main, "helm": rendertest.Helm})
}

// scriptCommands are the commands that scripts may use beside testscript's own.
// A test file adds to them from its init function.
var scriptCommands = map[string]func(ts *testscript.TestScript, negated bool, args []string){
	"exits": scriptExits,
}

func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir:                 "testdata/script",
		Cmds:                scriptCommands,
		RequireExplicitExec: true,
		RequireUniqueNames:  true,
		UpdateScripts:       os.Getenv("UPDATE_SCRIPTS") != "",
		Setup: func(env *testscript.Env) error {
			for _, setting := range []string{
				"HOME=" + env.WorkDir + "/.home", "GIT_CONFIG_NOSYSTEM=1", "GIT_CEILING_DIRECTORIES=" + env.WorkDir + "/..",
				"GIT_AUTHOR_NAME=Test Author", "GIT_AUTHOR_EMAIL=author@example.com",
				"GIT_COMMITTER_NAME=Test Author", "GIT_COMMITTER_EMAIL=author@example.com",
			} {
				name, value, _ := strings.Cut(setting, "=")
				env.Setenv(name, value)
			}
			return nil
		},
	})
}

// scriptExits is "exits CODE PROGRAM ARG...": exec, with the exact exit code.
func scriptExits(ts *testscript.TestScript, negated bool, args []string) {
	if negated || len(args) < 2 {
		ts.Fatalf("usage: exits CODE PROGRAM ARG...")
	}
	want, err := strconv.Atoi(args[0])
	ts.Check(err)
	got := 0
	err = ts.Exec(args[1], args[2:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		got = exit.ExitCode()
	} else {
		ts.Check(err)
	}
	if got != want {
		ts.Fatalf("exit code %d, want %d", got, want)
	}
}
