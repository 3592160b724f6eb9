package bundles_test

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"testing/fstest"
	"time"

	"github.com/remit/remit/bundles"
)

// A program embeds the evaluator by pulling a bundle and asking it about objects.
func ExampleClient() {
	server, publicKey := exampleServer() // Stands in for remit serve and its signing.pub.
	defer server.Close()
	stateDir, err := os.MkdirTemp("", "remit-example")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(stateDir)

	trust, err := bundles.ParseTrust(publicKey)
	if err != nil {
		log.Fatal(err)
	}
	client, err := bundles.NewClient(bundles.ClientOptions{
		Server:  server.URL,
		Trust:   trust,
		State:   bundles.DirState(stateDir),
		OnError: func(err error) { log.Print(err) },
	})
	if err != nil {
		log.Fatal(err)
	}

	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	if err := client.Pull(ctx); err != nil {
		log.Print(err) // With the server down, the saved bundle is active all the same.
	}
	go client.Run(ctx)

	bundle := client.Active()
	if bundle == nil {
		log.Fatal("no verified policy, so nothing can be allowed")
	}
	verdict := bundle.Review(ctx, bundles.Review{Now: time.Now(), Object: bundles.Object{
		"apiVersion": "v1",
		"kind":       "Pod",
		"metadata":   map[string]any{"namespace": "shop", "name": "api"},
		"spec":       map[string]any{"hostNetwork": true},
	}})
	fmt.Println("allowed:", verdict.Allowed())
	for _, f := range verdict.Findings {
		fmt.Printf("%s: %s: %s: %s\n", f.Rule, f.Object, f.Field, f.Message)
	}
	// Output:
	// allowed: false
	// no-host-network: Pod shop/api: spec.hostNetwork: hostNetwork is true
}

// A rule that reads a value which is not known yet neither denies nor allows.
func ExampleVerdict_Undecided() {
	policy, report := bundles.Compile(fstest.MapFS{"cluster/no-host-network/rule.rego": {Data: []byte(exampleRule)}})
	if policy == nil {
		log.Fatal(report.Problems)
	}
	verdict := policy.Bundle(bundles.GateCluster).Review(context.Background(), bundles.Review{
		Object:  bundles.Object{"apiVersion": "v1", "kind": "Pod", "spec": map[string]any{"hostNetwork": "${HOST_NETWORK}"}},
		Unknown: [][]string{{"spec", "hostNetwork"}},
	})
	fmt.Println("allowed:", verdict.Allowed(), "denied:", verdict.Denied(), "undecided:", verdict.Undecided())
	for _, f := range verdict.Unchecked {
		fmt.Printf("%s: %s\n", f.Rule, f.Message)
	}
	// Output:
	// allowed: false denied: false undecided: true
	// no-host-network: the value of spec.hostNetwork is not known before it is applied
}

const exampleRule = `# METADATA
# title: Pods stay off the host network
# custom:
#   id: no-host-network
#   kinds: [Pod]
#   fix: Remove hostNetwork.
package remit.cluster.no_host_network

violation contains {"msg": "hostNetwork is true", "path": ["spec", "hostNetwork"]} if {
	input.review.object.spec.hostNetwork
}
`

func exampleServer() (server *httptest.Server, publicKey []byte) {
	policy, report := bundles.Compile(fstest.MapFS{"cluster/no-host-network/rule.rego": {Data: []byte(exampleRule)}})
	if policy == nil {
		log.Fatal(report.Problems)
	}
	privateKey, publicKey, err := bundles.GenerateKey()
	if err != nil {
		log.Fatal(err)
	}
	key, err := bundles.ParseSigningKey(privateKey)
	if err != nil {
		log.Fatal(err)
	}
	signed, err := policy.Bundle(bundles.GateCluster).Sign(key, bundles.Release{Sequence: bundles.NextSequence(time.Now(), 0)})
	if err != nil {
		log.Fatal(err)
	}
	return httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(signed) })), publicKey
}
