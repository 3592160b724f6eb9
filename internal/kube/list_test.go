package kube

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/remit/remit/bundles"
)

var configMaps = schema.GroupVersionResource{Version: "v1", Resource: "configmaps"}

func connectTo(t *testing.T, handler http.HandlerFunc) *Client {
	t.Helper()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		handler(w, r)
	}))
	t.Cleanup(server.Close)
	file := filepath.Join(t.TempDir(), "kubeconfig")
	config := fmt.Sprintf("{apiVersion: v1, kind: Config, current-context: a, contexts: [{name: a, context: {cluster: a}}], clusters: [{name: a, cluster: {server: %q}}]}", server.URL)
	if err := os.WriteFile(file, []byte("---\n"+config), 0o600); err != nil {
		t.Fatal(err)
	}
	client, err := Connect(file, "")
	if err != nil {
		t.Fatal(err)
	}
	return client
}

// Small objects let the page grow, large ones that follow shrink it again, and the snapshot expires on the way.
func TestEachVisitsEveryObjectOnce(t *testing.T) {
	const small, all = 5250, 5750
	var asked []string
	client := connectTo(t, func(w http.ResponseWriter, r *http.Request) {
		next := r.FormValue("continue")
		limit, _ := strconv.Atoi(r.FormValue("limit"))
		if asked = append(asked, fmt.Sprint(limit, " from ", next)); next == "5500" {
			w.WriteHeader(http.StatusGone)
			fmt.Fprint(w, `{"apiVersion":"v1","kind":"Status","status":"Failure","code":410,"reason":"Expired","metadata":{"continue":"05500"}}`)
			return
		}
		first, _ := strconv.Atoi(next)
		var items []string
		for n := first; n < min(first+limit, all); n++ {
			items = append(items, fmt.Sprintf(`{"metadata":{"name":"%d","generation":9007199254740993},"data":{"a":"%s"}}`, n, strings.Repeat("x", n/small*40_000)))
		}
		if next = ""; first+limit < all {
			next = strconv.Itoa(first + limit)
		}
		fmt.Fprintf(w, `{"kind":"ConfigMapList","apiVersion":"v1","metadata":{"continue":%q},"items":[%s]}`, next, strings.Join(items, ","))
	})
	visited := 0
	err := client.Each(t.Context(), configMaps, func(o bundles.Object) {
		metadata, _ := o["metadata"].(map[string]any)
		if want := (bundles.ObjectRef{APIVersion: "v1", Kind: "ConfigMap", Name: strconv.Itoa(visited)}); o.Ref() != want || metadata["generation"] != int64(9007199254740993) {
			t.Fatalf("got %v with %v, want %v", o.Ref(), metadata, want)
		}
		visited++
	})
	if err != nil || visited != all {
		t.Errorf("visited %d of %d: %v", visited, all, err)
	}
	if want := []string{"250 from ", "5000 from 250", "5000 from 5250", "250 from 5250", "250 from 5500", "250 from 05500"}; !slices.Equal(asked, want) {
		t.Errorf("asked for %q, want %q", asked, want)
	}
}

func TestEachFailsOnWhatIsNotAList(t *testing.T) {
	for _, tc := range []struct {
		status     int
		body, want string
	}{
		{http.StatusForbidden, `{"apiVersion":"v1","kind":"Status","status":"Failure","code":403,"reason":"Forbidden"}`, "lacks the RBAC grant to list configmaps"},
		{http.StatusOK, `{"kind":"ConfigMapList","items":[{`, "not a list"},
		{http.StatusOK, `{}`, "not a list"},
		{http.StatusOK, `{"kind":"Status","status":"Failure"}`, "not a list"},
		{http.StatusOK, `{"kind":"ConfigMapList","items":[null]}`, "it is null"},
	} {
		client := connectTo(t, func(w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(tc.status)
			fmt.Fprint(w, tc.body)
		})
		err := client.Each(t.Context(), configMaps, func(o bundles.Object) { t.Errorf("visited %v", o) })
		if err == nil || !strings.Contains(err.Error(), tc.want) {
			t.Errorf("%s: got %v, want %q", tc.body, err, tc.want)
		}
	}
}
