package main

import (
	"context"
	"fmt"
	"io/fs"
	"os/exec"
	"strings"
	"testing/fstest"

	"github.com/remit/remit/rego"
)

func init() { register("rules", (*bench).manyRules) }

// manyRules lints and builds policies made of copies of a shipped rule, each with its tests and fixtures.
func (b *bench) manyRules(ctx context.Context) error {
	if out, err := exec.CommandContext(ctx, b.remit, "keygen", "--out", b.path("keys")).CombinedOutput(); err != nil {
		return fmt.Errorf("%w: %s", err, out)
	}
	var lint, build [2]usage
	most := 10 * b.amount(50)
	for i, count := range []int{most / 10, most} {
		files, err := copiesOfRule(count)
		if err != nil {
			return err
		}
		dir, err := b.write(fmt.Sprintf("rules-%d", count), files)
		if err != nil {
			return err
		}
		if lint[i], err = b.measure(ctx, 0, b.remit, "lint", dir); err != nil {
			return err
		}
		if build[i], err = b.measure(ctx, 0, b.remit, "build", dir, "--key", b.path("keys/signing.key"), "--out", b.path("built")); err != nil {
			return err
		}
	}
	b.table.growth(fmt.Sprintf("`remit lint`, %d rules", most), lint[0], lint[1])
	b.table.growth(fmt.Sprintf("`remit build`, %d rules and their tests", most), build[0], build[1])
	return nil
}

func copiesOfRule(count int) (fstest.MapFS, error) {
	files := fstest.MapFS{}
	return files, fs.WalkDir(rego.Policy, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		text, err := fs.ReadFile(rego.Policy, name)
		if strings.HasPrefix(name, "lib/") {
			files[name] = &fstest.MapFile{Data: text}
		}
		if strings.HasPrefix(name, "cluster/resources_required/") {
			for n := range count {
				rename := strings.NewReplacer("resources_required", fmt.Sprintf("rule_%d", n), "resources-required", fmt.Sprintf("rule-%d", n))
				files[rename.Replace(name)] = &fstest.MapFile{Data: []byte(rename.Replace(string(text)))}
			}
		}
		return err
	})
}
