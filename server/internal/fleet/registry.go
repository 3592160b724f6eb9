// Package fleet records what each agent and stock OPA says that it enforces.
//
// The cluster in a record is always that of the token that sent it, and every
// text is cut to a fixed length, so one cluster can neither speak for another
// nor fill the database.
package fleet

import (
	"context"
	"fmt"
	"net/http"

	"github.com/remit/remit/internal/api"
	"github.com/remit/remit/server/internal/httpapi"
	"github.com/remit/remit/server/internal/store"
)

// Registry takes reports.
type Registry struct {
	db *store.Store
}

// NewRegistry returns a registry on the database.
func NewRegistry(db *store.Store) *Registry { return &Registry{db: db} }

// Routes returns the routes that take reports.
func (r *Registry) Routes() []httpapi.Route {
	return []httpapi.Route{
		{Method: http.MethodPost, Path: "/status", Access: httpapi.Report, MaxBodyBytes: maxStatusBytes, Handle: r.takeOPAStatus},
		// OPA adds a slash, and then its partition_name if it has one.
		{Method: http.MethodPost, Path: "/status/*", Access: httpapi.Report, MaxBodyBytes: maxStatusBytes, Handle: r.takeOPAStatus},
	}
}

func putMembers(ctx context.Context, tx *store.Tx, members ...api.Member) error {
	for _, m := range members {
		if err := tx.Lock(ctx, "cluster/"+m.Cluster); err != nil {
			return err
		}
		for _, text := range []*string{&m.Instance, &m.Bundle, &m.Version, &m.Channel, &m.Revision, &m.KeyID} {
			*text = fmt.Sprintf("%.253s", *text)
		}
		m.Error = fmt.Sprintf("%.1000s", m.Error)
		if err := tx.PutMember(ctx, m); err != nil {
			return err
		}
	}
	return nil
}
