package kube

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	kubejson "k8s.io/apimachinery/pkg/util/json"

	"github.com/remit/remit/bundles"
)

// An API server spends longer on each page the longer the whole list is, so
// pages are as large as memory comfortably allows, and are decoded an object at a time.
const (
	fewestPerPage = 250
	mostPerPage   = 5000
	// pageBytes is what a page aims at. One that passes maxPageBytes is asked for again with fewestPerPage.
	pageBytes    = 4 << 20
	maxPageBytes = 4 * pageBytes
)

var errPageTooLarge = errors.New("the page is too large")

type page struct {
	metav1.TypeMeta
	Metadata metav1.ListMeta   `json:"metadata"`
	Items    []json.RawMessage `json:"items"`
	bytes    int
}

// Each visits every live object of a resource, a page at a time.
func (c *Client) Each(ctx context.Context, resource schema.GroupVersionResource, visit func(bundles.Object)) error {
	limit, next := fewestPerPage, ""
	for {
		p, err := c.page(ctx, resource, limit, next)
		if status, ok := err.(apierrors.APIStatus); ok && apierrors.IsResourceExpired(err) && status.Status().Continue != "" {
			// The snapshot was compacted away. Going on from the same key still visits all that stayed in place.
			next = status.Status().Continue
			continue
		}
		if errors.Is(err, errPageTooLarge) {
			limit = fewestPerPage
			continue
		}
		if err != nil {
			return Explain(err, resource.GroupResource(), "list")
		}
		if err := p.each(visit); err != nil {
			return err
		}
		if next = p.Metadata.Continue; next == "" {
			return ctx.Err()
		}
		limit = min(max(len(p.Items)*pageBytes/p.bytes, fewestPerPage), mostPerPage)
	}
}

func (c *Client) page(ctx context.Context, resource schema.GroupVersionResource, limit int, next string) (*page, error) {
	root := "/apis/" + resource.Group
	if resource.Group == "" {
		root = "/api"
	}
	request := c.raw.Get().AbsPath(root, resource.Version, resource.Resource).
		SetHeader("Accept", "application/json").Param("limit", strconv.Itoa(limit))
	if next != "" {
		request = request.Param("continue", next)
	}
	stream, err := request.Stream(ctx)
	if err != nil {
		return nil, err
	}
	defer stream.Close()
	bounded, reader := limit > fewestPerPage, io.Reader(stream)
	if bounded {
		reader = io.LimitReader(stream, maxPageBytes+1)
	}
	body, err := io.ReadAll(reader)
	if err != nil {
		return nil, err
	}
	if bounded && len(body) > maxPageBytes {
		return nil, errPageTooLarge
	}
	p := &page{bytes: len(body)}
	if err := kubejson.Unmarshal(body, p); err != nil {
		return nil, fmt.Errorf("the answer is not a list: %w", err)
	}
	if p.Kind == "" || p.Kind == "Status" {
		return nil, fmt.Errorf("the answer is not a list: its kind is %q", p.Kind)
	}
	return p, nil
}

func (p *page) each(visit func(bundles.Object)) error {
	for _, item := range p.Items {
		var object map[string]any
		if err := kubejson.Unmarshal(item, &object); err != nil || object == nil {
			return fmt.Errorf("read an item of a %s: %w", p.Kind, cmp.Or(err, errors.New("it is null")))
		}
		if object["kind"] == nil { // Built-in kinds name theirs only on the list.
			object["apiVersion"], object["kind"] = p.APIVersion, strings.TrimSuffix(p.Kind, "List")
		}
		visit(object)
	}
	return nil
}
