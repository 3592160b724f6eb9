package isolate

import (
	"errors"
	"strings"
	"testing"

	"github.com/remit/remit/internal/render"
	"github.com/remit/remit/internal/routing"
)

func TestTheChildIsStoppedAtItsMemoryLimit(t *testing.T) {
	var files []string
	for _, name := range []string{"a", "b", "c", "d", "e", "f"} {
		files = append(files, name+".yaml", "apiVersion: v1\nkind: Thing\nmetadata: {name: "+name+"}\nspec: ["+strings.Repeat("{a: 1},", 300_000)+"]\n")
	}
	_, err := open(t, routing.Render{MemoryLimitMiB: 256}).Commit(t.Context(), commit(t, files...), "HEAD", render.Options{})
	if !errors.Is(err, ErrStopped) || !strings.Contains(err.Error(), "memory limit of 256 MiB") {
		t.Errorf("got %v", err)
	}
}
