//go:build e2e && linux

package main

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/api"
	"github.com/remit/remit/internal/releasetest"
	"github.com/remit/remit/internal/signedpair"
	"github.com/remit/remit/rego"
	"github.com/remit/remit/test/harness"
)

func BenchmarkLongPolls(b *testing.B) {
	const clients = 5000
	key, address := releasetest.NewKey(b), harness.FreeAddr(b)
	server := &harness.Server{URL: "http://" + address, Data: b.TempDir()}
	server.Command = harness.Remit(b, "serve", "--trust", key.PublicFile, "--data", server.Data, "--listen", address)
	secret, token := server.Token(b, "pipeline", "publisher"), server.Token(b, "prod", "agent")
	publisher := api.NewClient(server.URL, secret, nil)
	server.Restart(b)
	policy, _ := bundles.Compile(rego.Policy)
	release := func(sequence uint64) api.Upload {
		archives, err := signedpair.Of(policy).Sign(key.SigningKey, bundles.Release{Channel: "stable", Sequence: sequence})
		check(b, err)
		return api.Upload{Archives: archives}
	}
	_, err := publisher.Publish(b.Context(), release(1))
	check(b, err)
	empty := memory(b, server.Process, "VmRSS")

	connections, tags := make([]*http.Client, clients), make([]string, clients)
	pullAll := func(limit int, wait bool) *errgroup.Group {
		var group errgroup.Group
		group.SetLimit(limit)
		for i := range connections {
			if connections[i] == nil {
				connections[i] = &http.Client{Transport: &http.Transport{}}
				b.Cleanup(connections[i].CloseIdleConnections)
			}
			group.Go(func() (err error) {
				tags[i], err = pull(b.Context(), connections[i], server.URL, token, map[bool]string{true: tags[i]}[wait])
				return err
			})
		}
		return &group
	}
	check(b, pullAll(50, false).Wait()) // Opens the connections, which neither side is timed for.

	var plain, polled []time.Duration
	var idle int64
	for round := range uint64(5) {
		upload, waiting := release(2+round), pullAll(clients, true)
		server.Await(b, "all to wait", func() error {
			metrics, err := harness.Request(http.MethodGet, server.URL+"/metrics", secret, "")
			if !strings.Contains(string(metrics), fmt.Sprint("remit_long_polls ", clients)) {
				return fmt.Errorf("they do not yet: %w", err)
			}
			return nil
		})
		if round == 0 {
			idle = (memory(b, server.Process, "VmRSS") - empty) / clients
		}
		start := time.Now()
		_, err := publisher.Publish(b.Context(), upload)
		check(b, err)
		check(b, waiting.Wait())
		polled, start = append(polled, time.Since(start)), time.Now()
		check(b, pullAll(clients, false).Wait())
		plain = append(plain, time.Since(start))
	}
	ratio := float64(median(polled)) / float64(median(plain))
	rows.row(fmt.Sprintf("A new release reaching %d long polls, from its upload", clients), "plain downloads: "+short(median(plain)),
		fmt.Sprintf("%s (%d KiB for each idle client)", short(median(polled)), idle>>10), fmt.Sprintf("%.2f× the time", ratio),
		outcome("1.5× at most, under 50 KiB", ratio <= 1.5 && idle < 50<<10))
}

// pull downloads the cluster bundle and returns its ETag. Given the last one, it waits for the next.
func pull(ctx context.Context, client *http.Client, url, token, tag string) (string, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, url+"/bundles/stable/cluster.tar.gz", nil)
	if err != nil {
		return "", err
	}
	if req.Header.Set("Authorization", "Bearer "+token); tag != "" {
		req.Header.Set("If-None-Match", tag)
		req.Header.Set("Prefer", "wait=120")
	}
	resp, err := client.Do(req)
	if err != nil {
		return "", err
	}
	defer resp.Body.Close()
	if n, err := io.Copy(io.Discard, resp.Body); err != nil || resp.StatusCode != http.StatusOK || n != resp.ContentLength {
		return "", fmt.Errorf("%s after %d bytes: %w", resp.Status, n, err)
	}
	return resp.Header.Get("ETag"), nil
}
