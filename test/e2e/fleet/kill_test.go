//go:build e2e

package fleet

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/api"
	"github.com/remit/remit/internal/signedpair"
	"github.com/remit/remit/test/harness"
	"github.com/remit/remit/test/stage"
)

// awaitTold waits until each of the first n refusals has been delivered, and fails if one came under two ids.
// It returns how many deliveries were repeated.
func awaitTold(t *testing.T, chat *stage.Chat, n int) (repeats int) {
	t.Helper()
	harness.Eventually(t, "every acknowledged denial to be delivered", func() error {
		deliveryOf, seen := map[string]string{}, map[string]bool{}
		repeats = 0
		for _, message := range chat.Messages("search", "") {
			if seen[message.ID] {
				repeats++
			}
			seen[message.ID] = true
			for _, d := range message.Denials {
				if earlier := deliveryOf[d.Object.Name]; earlier != "" && earlier != message.ID {
					t.Fatalf("%s was told twice, as %s and %s", d.Object, earlier, message.ID)
				}
				deliveryOf[d.Object.Name] = message.ID
			}
		}
		for i := range n {
			if deliveryOf[fmt.Sprint("app-", i)] == "" {
				return fmt.Errorf("app-%d of %d is missing", i, n)
			}
		}
		return nil
	})
	return repeats
}

func TestAHundredKills(t *testing.T) {
	onEachStore(t, func(t *testing.T, s *site) {
		chat := stage.NewChat(t)
		server := s.serve(t, "--trust", s.key.PublicFile, "--routing", routeTo(t, chat.URL, stage.ChatKey))
		url := server.URL
		ctx, stop := context.WithCancel(t.Context())
		var load sync.WaitGroup
		defer load.Wait()
		defer stop()
		repeat := func(step func()) {
			load.Go(func() {
				for ctx.Err() == nil {
					step()
					time.Sleep(10 * time.Millisecond)
				}
			})
		}

		var acknowledged []uint64
		var highest atomic.Uint64
		sequence := uint64(0)
		repeat(func() {
			if sequence++; s.publish(t, url, fmt.Sprint(sequence), sequence) == nil {
				acknowledged = append(acknowledged, sequence)
				highest.Store(sequence)
			}
		})
		denials := 0
		repeat(func() { // As an agent does, it sends an event until it is acknowledged.
			if api.NewClient(url, s.agent, nil).Do(ctx, http.MethodPost, api.ReportsPath, refusal(denials), nil) == nil {
				denials++
			}
		})
		pulled, pulls := uint64(0), 0
		repeat(func() {
			for _, gate := range []bundles.Gate{bundles.GateCluster, bundles.GateForge} {
				promised := highest.Load()
				raw, err := harness.Request(http.MethodGet, fmt.Sprintf("%s/bundles/stable/%s.tar.gz", url, gate), "", "")
				if err != nil {
					continue
				}
				bundle, err := bundles.Open(raw, bundles.Expect{Trust: s.key.Trust(), Gate: gate, Channel: "stable"})
				if err != nil || bundle.Info().Sequence < max(pulled, promised) {
					t.Errorf("after sequence %d was pulled and %d acknowledged, the %s bundle is %+v, %v", pulled, promised, gate, bundle, err)
					return
				}
				pulled, pulls = bundle.Info().Sequence, pulls+1
			}
		})

		random := rand.New(rand.NewPCG(8, 100))
		for range 100 {
			time.Sleep(time.Duration(random.IntN(250)) * time.Millisecond)
			server.Kill()
			server.Restart(t)
		}
		stop()
		load.Wait()

		client := api.NewClient(url, "", nil)
		for _, sequence := range acknowledged {
			id := api.ReleaseID{Channel: "stable", Sequence: sequence}
			archives, err := client.Archives(t.Context(), id)
			if err == nil {
				_, err = signedpair.OpenRelease(archives, s.key.Trust(), id)
			}
			if err != nil {
				t.Errorf("the acknowledged release %s: %v", id, err)
			}
		}
		repeats := awaitTold(t, chat, denials)
		if len(acknowledged) < 50 || denials < 50 || pulls < 50 {
			t.Error("too little happened between the kills to prove anything")
		}
		t.Logf("%d releases and %d denials acknowledged, %d pulls, %d deliveries repeated under their id", len(acknowledged), denials, pulls, repeats)
	})
}
