package admission

import (
	"errors"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/remit/remit/internal/decide"
)

func TestReviewsBeyondTheCapacityAreRefusedQuickly(t *testing.T) {
	h := handler(t, decide.Options{})
	judge := h.Judge()
	large := ask("CREATE", "null", configMap("", `"filler": "`+strings.Repeat("x", 850<<10)+`"`))
	synctest.Test(t, func(t *testing.T) {
		var judging, busy, passed atomic.Int64
		h.Judge = func() *decide.Judge {
			judging.Add(1)
			time.Sleep(2 * time.Second)
			return judge
		}
		h.OnResult = func(result Result) {
			if errors.Is(result.Err, ErrBusy) && result.Took <= longestWait {
				busy.Add(1)
			}
		}
		var reviews sync.WaitGroup
		send := func(body string) {
			reviews.Go(func() {
				if code, _ := post(t, h, body); code == http.StatusOK {
					passed.Add(1)
				}
			})
		}
		expect := func(when string, wantJudging, wantBusy, wantPassed int64) {
			synctest.Wait()
			if judging.Load() != wantJudging || busy.Load() != wantBusy || passed.Load() != wantPassed {
				t.Errorf("%s: %d were judged, %d refused and %d passed, want %d, %d and %d",
					when, judging.Load(), busy.Load(), passed.Load(), wantJudging, wantBusy, wantPassed)
			}
		}
		for range 100 {
			send(large)
		}
		expect("at once", 2, 23, 0)
		send(ask("CREATE", "null", configMap("", "")))
		expect("with a small review", 3, 23, 0)
		reviews.Wait()
		expect("in the end", 3, 98, 3)
		send(ask("CREATE", "null", configMap("", `"filler": "`+strings.Repeat("x", 3*judgedBytes)+`"`)))
		reviews.Wait()
		expect("with one that takes the whole lane", 4, 98, 4)
	})
}
