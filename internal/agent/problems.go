package agent

import (
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/remit/remit/internal/diag"
	"github.com/remit/remit/internal/report"
)

const maxSummaryBytes = 2000

// problems holds what is wrong at present, by component. It logs each when it
// begins and ends, however often it is retried in between.
type problems struct {
	log     *slog.Logger
	mu      sync.Mutex
	current map[string]string
}

func newProblems(log *slog.Logger) *problems {
	return &problems{log: log, current: map[string]string{}}
}

// set records how a component's last attempt went.
func (p *problems) set(component string, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	before, known := p.current[component]
	if err == nil {
		if delete(p.current, component); known {
			p.log.Info("recovered", "component", component)
		}
		return
	}
	text, details := err.Error(), []any{"component", component}
	if hint := diag.Hint(err); hint != "" {
		text, details = text+" (hint: "+hint+")", append(details, "hint", hint)
	}
	if p.current[component] = text; text != before {
		p.log.Error(err.Error(), details...)
	}
}

func (p *problems) forget(components ...string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, component := range components {
		delete(p.current, component)
	}
}

func (p *problems) components() []string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Sorted(maps.Keys(p.current))
}

func (p *problems) summary() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	var lines []string
	for _, component := range slices.Sorted(maps.Keys(p.current)) {
		lines = append(lines, component+": "+p.current[component])
	}
	return report.Clip(strings.Join(lines, "\n"), maxSummaryBytes)
}
